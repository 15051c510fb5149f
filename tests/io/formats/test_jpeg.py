"""The JPEG decoder."""

import numpy as np
import pytest
from PIL import Image

from tests.helpers.image_files import encode_with_pillow, load_small_image, open_with_pillow
from tests.helpers.scenes import EXAMPLES


def test_unusual_sampling_factors_are_decoded():
    """Decode luma with sampling factors of 3 by 1, which TurboJPEG does not support."""
    flat = encode_with_pillow(np.full((8, 48, 3), 128, np.uint8), "jpeg", subsampling=0)
    head = flat[: flat.index(b"\xff\xda") + 14].replace(b"\3\1\x11\0", b"\3\1\x31\0")
    bits = ("001010" * 3 + "0000" * 2) * 2 + "1111"  # Zero coefficients, in Huffman codes.
    assert (load_small_image(head + int(bits, 2).to_bytes(7) + b"\xff\xd9").pixels == 128).all()


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
@pytest.mark.parametrize("min_long_edge", [None, 200, 70, 30])
def test_pixels_match_pillow_at_every_scale(mode, min_long_edge):
    content = encode_with_pillow(
        Image.open(EXAMPLES / "coffee.jpg").crop((0, 0, 333, 251)).convert(mode), "jpeg"
    )
    expected = open_with_pillow(content)
    expected.draft(None, min_long_edge and (min_long_edge, round(min_long_edge * 251 / 333)))
    image = load_small_image(content, min_long_edge=min_long_edge)
    assert image.size == (333, 251) and np.array_equal(image.pixels, expected.convert("RGB"))
