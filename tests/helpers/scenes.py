"""Small generated images with known objects."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
DATA = ROOT.parent / "shared" / "data"
LOW_RANK = ["ulr", "smd", "smd-cbsp", "unified"]
OFFLINE = [*LOW_RANK, "net"]
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the data sets are not at ../shared/data")


def draw_disc(center, radius, shape=(120, 160)):
    y, x = np.indices(shape)
    return np.hypot(x - center[0], y - center[1]) < radius


def create_scene(seed=0, mask=None, color=(215, 50, 40)):
    """A colored object, off center, on a mottled green. Returns the image and its mask."""
    rng = np.random.default_rng(seed)
    if mask is None:
        mask = draw_disc(rng.integers((62, 47), (79, 64)), 26)
    texture = cv2.resize(rng.normal(0, 7, (9, 12, 3)), mask.shape[::-1])
    pixels = np.where(mask[..., None], color, (70, 130, 80)) + texture
    return np.clip(pixels + rng.normal(0, 2, pixels.shape), 0, 255).astype(np.uint8), mask


def save_image(path, pixels, **options):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)
    return path


def read_pixels(path):
    with Image.open(path) as image:
        return np.asarray(image)


def to_gray(mask):
    return mask.astype(np.uint8) * 255


def compute_iou(first, second):
    return (first & second).sum() / (first | second).sum()


def write_scenes(*names):
    for seed, name in enumerate(names):
        save_image(name, create_scene(seed)[0])


def write_dataset(count, color=(215, 50, 40)):
    for seed in range(count):
        image, mask = create_scene(seed, color=color)
        save_image(f"imgs/{seed}.png", image)
        save_image(f"masks/{seed}.png", to_gray(mask))


def read_images(directory):
    """Every image below a directory, by relative name, as bytes."""
    files = (
        path for path in Path(directory).rglob("*") if path.suffix in (".png", ".jpg", ".webp")
    )
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in files}


def create_swapped_profile():
    """An ICC profile whose red and green primaries have changed places."""
    from PIL import ImageCms

    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return srgb.replace(b"rXYZ", b"TEMP").replace(b"gXYZ", b"rXYZ").replace(b"TEMP", b"gXYZ")
