"""The outputs of one image, which are framed, rendered and encoded on demand."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from PIL import Image

from saliency_cli.arrays import Array, GrayImage
from saliency_cli.compositing.background import load_background, parse_color
from saliency_cli.compositing.layout import Layout, compute_crop_box
from saliency_cli.compositing.objects import MAX_OBJECT_COUNT, Objects
from saliency_cli.compositing.rendering import Style, render_output
from saliency_cli.compositing.viewport import Viewport
from saliency_cli.config.schema import Config, Extract
from saliency_cli.errors import FileError, LowConfidenceError, UsageError
from saliency_cli.geometry import Size, get_size
from saliency_cli.io.encode import encode_image
from saliency_cli.io.image import InputImage
from saliency_cli.maps import SaliencyMap

FIRST_FRAME_WARNING = "only the first frame was used"


@dataclass(frozen=True)
class Cutouts:
    """The outputs of one image: one per selected object and size. They are rendered on demand."""

    _image: InputImage
    _objects: Objects
    _confidence: float
    _style: Style
    _config: Config
    _saliency: SaliencyMap

    def get_layers(self) -> tuple[InputImage, SaliencyMap, GrayImage]:
        """Return the decoded image, its map and its alpha, from which a review makes previews."""
        return self._image, self._saliency, self._objects.alpha

    def files(self, *, reserved_bytes: int = 0) -> dict[str, bytes]:
        """Return the encoded files by suffix. Each leaves `reserved_bytes` of `max_bytes` free."""
        settings = self._config.extract
        return {
            suffix: encode_image(
                pixels,
                settings.format,
                profile=self._profile,
                dpi=self._image.dpi,
                quality=settings.quality,
                max_bytes=settings.max_bytes,
                reserved_bytes=reserved_bytes,
            )
            for suffix, pixels in zip(self.suffixes, self._render_outputs(), strict=True)
        }

    def images(self) -> list[Image.Image]:
        """Return Pillow images in the order of `suffixes`, each with `facts` in its `info`."""
        images = [Image.fromarray(pixels) for pixels in self._render_outputs()]
        metadata = {"icc_profile": self._profile, "dpi": self._image.dpi}
        info = self.facts | {key: value for key, value in metadata.items() if value}
        for image in images:
            image.info.update(info.items())
        return images

    @property
    def suffixes(self) -> list[str]:
        """What each output's file name adds to the image's stem."""
        settings = self._config.extract
        count = max(self._objects.count, 1) if settings.objects == "each" else 1
        return [suffix for n in range(1, count + 1) for suffix in settings.list_suffixes(n)]

    @cached_property
    def facts(self) -> dict[str, Any]:
        """The image's size, each selected object's box and area, and the confidence."""
        selection, (width, height) = self._config.extract.objects, self._image.size
        objects = self._objects.measure_objects(self._image.size, selection)
        facts = {
            "width": width,
            "height": height,
            "objects": objects,
            "confidence": self._confidence,
        }
        warnings = [FIRST_FRAME_WARNING] * self._image.has_more_frames
        if (count := self._objects.total_count) > MAX_OBJECT_COUNT and selection != "largest":
            action = "written" if selection == "each" else "listed"
            warnings.append(f"of {count} objects, only the {MAX_OBJECT_COUNT} largest are {action}")
        return facts | ({"warning": "; ".join(warnings)} if warnings else {})

    @property
    def _profile(self) -> bytes | None:
        return self._style.get_profile(self._image)

    def _render_outputs(self) -> Iterator[Array]:
        settings = self._config.extract
        if self._confidence < settings.min_confidence:
            raise LowConfidenceError(self._confidence, settings.min_confidence)
        sizes: list[Size | None] = [*settings.sizes] or [None]
        for alpha in self._objects.select_alphas(
            settings.objects, trim_low_alpha=bool(settings.fill)
        ):
            for size in sizes:
                frame = compute_crop_box(alpha, create_layout(settings), size)
                viewport = Viewport(frame, get_size(alpha), size)
                _check_output_size(viewport.size, self._config, FileError)
                yield render_output(self._image, alpha, viewport, self._style)


def create_style(config: Config) -> Style:
    """Return how `config` renders an output. Raise UsageError if no output could be made."""
    settings = config.extract
    border = create_layout(settings).border
    for size in settings.sizes:
        _check_output_size(size, config, UsageError)
        if any(0 < length <= 2 * border / (settings.fill or 1) for length in size):
            raise UsageError(f"--size has no room for a border of {border} pixels around an object")
    name = settings.background_name
    if name == "keep":  # It only shows behind an image that is transparent itself.
        name = "white" if settings.format == "jpeg" else "transparent"
    is_composited = settings.show in ("cutout", "background")
    if name == "transparent" and settings.format == "jpeg" and is_composited:
        raise UsageError("JPEG cannot be transparent; choose a --background color, or png")
    limit = config.input.max_megapixels
    outline_width, outline_color = settings.parse_outline()
    return Style(
        show="thumbnail" if settings.keeps_background and is_composited else settings.show,
        background=load_background(name, settings.background_image, settings.shadow, limit),
        hard_edges=settings.hard_edges,
        grow=settings.grow,
        feather=settings.feather,
        outline_width=outline_width,
        outline_color=parse_color(outline_color, "the COLOR of --outline must be"),
        srgb=settings.srgb,
    )


def create_layout(settings: Extract) -> Layout:
    """Return how `settings` frame an object."""
    border = settings.grow + max(settings.feather, settings.parse_outline()[0])
    return Layout(
        crops=settings.is_cropped,
        margin=settings.margin if settings.crop or not settings.keeps_background else None,
        fill=settings.fill,
        aspect=settings.aspect,
        is_thumbnail=settings.keeps_background,
        shows_background=settings.background_name == "blur"
        or settings.show in ("overlay", "background"),
        border=0 if settings.show == "background" else max(border, 0),
    )


def _check_output_size(size: Size, config: Config, error_class: type[Exception]) -> None:
    if math.prod(size) > (limit := config.input.max_megapixels) * 1e6:
        raise error_class(
            f"an output of {size[0]}x{size[1]} exceeds the limit of {limit:g} megapixels; "
            "raise it with the setting input.max_megapixels"
        )
