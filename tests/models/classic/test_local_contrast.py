from scipy import ndimage

from saliency_cli import detect
from tests.helpers.scenes import create_scene


def test_outline_is_salient_and_interior_is_not():
    pixels, mask = create_scene()
    result = detect(pixels, "mz")
    interior = ndimage.binary_erosion(mask, iterations=10)
    outline = ndimage.binary_dilation(mask) & ~ndimage.binary_erosion(mask)
    assert result[outline].mean() > 0.5 and result[interior].mean() < 0.05
