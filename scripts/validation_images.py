"""Read the validation set of DUTS-TR, on which no bundled weights were trained."""

from pathlib import Path

from saliency_cli.arrays import ColorImage, Mask
from saliency_cli.io.image import load_image
from saliency_cli.io.masks import read_mask
from saliency_cli.training.examples import is_held_out

MAX_MEGAPIXELS = 100
MASK_THRESHOLD = 128
VALIDATION_FRACTION = 0.05

PathPair = tuple[Path, Path]
"""The paths of an image and of its mask."""
Sample = tuple[ColorImage, Mask]
"""An (H, W, 3) uint8 RGB image and its (H, W) bool mask."""


def list_pairs(images: Path, masks: Path) -> list[PathPair]:
    """Return each `images/NAME.jpg` with `masks/NAME.png`, sorted by name."""
    return [(path, masks / f"{path.stem}.png") for path in sorted(images.glob("*.jpg"))]


def list_validation_pairs(
    images: Path, masks: Path, fraction: float = VALIDATION_FRACTION
) -> list[PathPair]:
    """Return the `fraction` of `list_pairs` that training holds out."""
    return [pair for pair in list_pairs(images, masks) if is_held_out(pair[0], fraction)]


def read_sample(paths: PathPair) -> Sample:
    """Decode an image and its mask."""
    image = load_image(paths[0], MAX_MEGAPIXELS).pixels
    return image, read_mask(paths[1], MAX_MEGAPIXELS, MASK_THRESHOLD)


def compute_iou(first: Mask, second: Mask) -> float:
    """Return the intersection over union of two masks, or 1 if both are empty."""
    union = (first | second).sum()
    return float((first & second).sum() / union) if union else 1.0
