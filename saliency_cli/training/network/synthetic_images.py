"""Generate training images of the kinds that DUTS-TR lacks.

Every image there has one natural, well-lit object with a margin around it. These have drawn
objects, objects on a backdrop or filling the frame, low quality, or no object at all.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from saliency_cli.arrays import ColorImage, GrayImage, resize_image
from saliency_cli.config.schema import Config
from saliency_cli.geometry import get_size, limit_size
from saliency_cli.io.image import load_image
from saliency_cli.training.backdrops import Pair, crop_background, paste_on_backdrop
from saliency_cli.training.examples import Example
from saliency_cli.training.graphics import generate_graphic

_KIND_PROBABILITIES = {
    "graphic": 0.41,
    "cut-out": 0.07,
    "pasted": 0.1,
    "close-up": 0.06,
    "degraded": 0.11,
    "texture": 0.18,
    "background": 0.07,
}
_CANDIDATE_COUNT = 24
"""The examples to search for one that suits the kind. If none does, a graphic is drawn."""


@dataclass(frozen=True)
class SyntheticImage:
    """The index of a synthetic image, and the files that it may be generated from."""

    config: Config
    index: int
    examples: Sequence[Example]
    texture_path: Path | None
    cutout_path: Path | None

    @classmethod
    def choose_sources(
        cls,
        config: Config,
        index: int,
        examples: Sequence[Example],
        texture_paths: Sequence[Path],
        cutout_paths: Sequence[Path],
    ) -> SyntheticImage:
        """Choose the files at random. `texture_paths` and `cutout_paths` may be empty."""
        rng = np.random.default_rng([config.train_net.seed, 2, index])
        candidates = [examples[int(i)] for i in rng.integers(len(examples), size=_CANDIDATE_COUNT)]
        texture_path, cutout_path = (
            paths[int(rng.integers(len(paths)))] if paths else None
            for paths in (texture_paths, cutout_paths)
        )
        return cls(config, index, candidates, texture_path, cutout_path)

    @property
    def paths(self) -> list[Path | None]:
        """Every file that `generate_pair` may read."""
        paths = [path for e in self.examples for path in (e.image_path, e.mask_path)]
        return [self.texture_path, self.cutout_path, *paths]

    def generate_pair(self) -> Pair:
        """Return the image and its mask, which depend only on the index, the seed and the files."""
        rng = np.random.default_rng([self.config.train_net.seed, 3, self.index])
        kind = str(rng.choice(list(_KIND_PROBABILITIES), p=list(_KIND_PROBABILITIES.values())))
        texture = self._load_texture(rng)
        pixels, mask = self._generate_kind(kind, texture, rng) or paste_on_backdrop(
            generate_graphic(rng, 800), texture, rng
        )
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(60, 98))]
        jpeg = cv2.imencode(".jpg", pixels[..., ::-1], quality)[1]
        return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB)), mask

    def _generate_kind(self, kind: str, texture: ColorImage | None, rng: Generator) -> Pair | None:
        if kind == "texture" and texture is not None:
            return texture, np.zeros_like(texture[..., 0])
        if kind == "cut-out" and self.cutout_path:
            image = load_image(self.cutout_path, self.config.input.max_megapixels)
            if image.alpha is not None:
                rgba = np.dstack([image.resize_to_srgb(image.size), image.alpha])
                return paste_on_backdrop(rgba, texture, rng)
        for example in () if kind in ("graphic", "texture", "cut-out") else self.examples:
            image, mask = example.load_image_and_mask(self.config)
            pixels = image.resize_to_srgb(get_size(image.pixels))
            mask = resize_image(mask, get_size(pixels))
            if not mask.any():
                continue
            if kind in ("close-up", "degraded"):
                return (crop_to_object if kind == "close-up" else degrade_image)(pixels, mask, rng)
            if kind == "background" and (strip := crop_background(pixels, mask)) is not None:
                return strip, np.zeros_like(strip[..., 0])
            if kind == "pasted" and mask[2:-2, 2:-2].sum() == mask.sum():  # The object is whole.
                rgba = np.dstack([pixels, cv2.GaussianBlur(mask, (0, 0), 0.6)])
                return paste_on_backdrop(rgba, texture, rng)
        return None

    def _load_texture(self, rng: Generator) -> ColorImage | None:
        """Crop the center, since an image of a texture often shows its object's outline."""
        if not self.texture_path:
            return None
        image = load_image(self.texture_path, self.config.input.max_megapixels, min_long_edge=640)
        pixels = image.resize_to_srgb(get_size(image.pixels))
        x, y = (np.array(get_size(pixels)) * rng.uniform(0, 0.15)).astype(int)
        return pixels[y : -y or None, x : -x or None]


def crop_to_object(pixels: ColorImage, mask: GrayImage, rng: Generator) -> Pair:
    """Crop to the object's bounding box, or slightly inside it."""
    x, y, width, height = cv2.boundingRect(mask)
    insets = rng.uniform(-0.06, 0.14, 4) * np.repeat([width, height], 2)
    left, right, top, bottom = insets.astype(int)
    window = np.s_[max(y + top, 0) : y + height - bottom, max(x + left, 0) : x + width - right]
    return pixels[window], mask[window]


def degrade_image(pixels: ColorImage, mask: GrayImage, rng: Generator) -> Pair:
    """Lower the resolution and the exposure, so that neither predicts an empty mask."""
    small = resize_image(pixels, limit_size(get_size(pixels), int(rng.integers(110, 260))))
    exposed = small * rng.choice([1, 1, rng.uniform(0.2, 0.6)]) + rng.normal(0, 1.5, small.shape)
    return resize_image(exposed.clip(0, 255).astype(np.uint8), get_size(pixels)), mask
