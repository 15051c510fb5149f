"""Color spaces that are declared by H.273 code points."""

import io
import struct

import numpy as np
import pillow_heif
import pytest
from PIL import Image

from tests.helpers.image_files import (
    LINEAR_COLOR,
    SRGB_COLOR,
    compute_max_difference,
    create_png,
    encode_with_pillow,
    insert_png_chunk,
    load_small_image,
)

# Linear sRGB to other primaries: for BT.2020, the matrix of ITU-R BT.2087.
TO_P3 = [[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]]
TO_2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]
PQ_POWER = (TO_2020 @ LINEAR_COLOR * 203 / 10_000) ** (2610 / 16384)
SIGNAL_BY_CODES = {
    (1, 13): SRGB_COLOR / 255,
    (12, 13): 1.055 * (TO_P3 @ LINEAR_COLOR) ** (1 / 2.4) - 0.055,
    (9, 16): ((3424 + 2413 * 32 * PQ_POWER) / (4096 + 2392 * 32 * PQ_POWER)) ** (2523 / 32),
}


@pytest.mark.parametrize("codes", SIGNAL_BY_CODES)
@pytest.mark.parametrize("file_format", ["heic", "avif", "png"])
def test_code_points_are_converted_to_srgb(file_format, codes):
    signal = np.full((64, 64, 3), SIGNAL_BY_CODES[codes])
    pixels = np.rint(signal * 255).astype(np.uint8)
    if file_format == "heic":
        container = pillow_heif.from_bytes("RGB;16", (64, 64), np.uint16(signal * 65535).tobytes())
        options = {"color_primaries": codes[0], "transfer_characteristics": codes[1]}
        container.save(buffer := io.BytesIO(), quality=95, save_nclx_profile=True, **options)
        content = buffer.getvalue()
    elif file_format == "avif":
        content = encode_with_pillow(pixels, "avif", quality=100)
        offset = content.index(b"nclx") + 4
        content = content[:offset] + struct.pack(">HH", *codes) + content[offset + 4 :]
    else:
        content = insert_png_chunk(
            encode_with_pillow(pixels, "png"), b"cICP", bytes([*codes, 0, 1])
        )
    assert (
        compute_max_difference(load_small_image(content).resize_to_srgb((1, 1))[0, 0], SRGB_COLOR)
        <= 4
    )


@pytest.mark.parametrize("mode", ["L", "P", "RGB", "RGBA", "I;16"])
def test_narrow_range_is_expanded(mode):
    values = np.uint8([[0, 16, 126, 235, 255]])
    original = np.uint16(values) << 8 if mode == "I;16" else Image.fromarray(values).convert(mode)
    image = load_small_image(create_png(original, {"cICP": bytes([1, 13, 0, 0])}))
    assert image.pixels[0, :, 1].tolist() == [0, 0, 128, 255, 255] and image.alpha is None
