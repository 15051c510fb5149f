"""PNG color keys and color chunks."""

import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image

from saliency_cli.io.masks import read_map
from saliency_cli.io.profiles import convert_to_srgb
from tests.helpers.image_files import (
    GAMMA_22,
    LINEAR_GAMMA,
    P3_CHRM,
    PNG,
    compute_max_difference,
    create_png,
    insert_png_chunk,
    load_small_image,
    open_with_pillow,
    pack_png_chunk,
)
from tests.helpers.scenes import create_swapped_profile


@pytest.mark.parametrize("channels", [1, 3])
def test_color_key_is_compared_at_16_bits(channels):
    samples = np.full((1, 2, channels), (40000, 2000, 300)[:channels], np.uint16)
    samples[0, 1, 0] += 1
    png = cv2.imencode(".png", samples[..., ::-1])[1].tobytes()
    image = load_small_image(insert_png_chunk(png, b"tRNS", samples[0, 0].astype(">u2").tobytes()))
    assert image.alpha.tolist() == [[0, 255]] and image.pixels[0, 1, 0] == 40001 >> 8


def test_color_key_applies_to_images_but_not_maps():
    header = pack_png_chunk(b"IHDR", struct.pack(">IIBBxxx", 4, 1, 2, 0)) + pack_png_chunk(
        b"tRNS", b"\0\1"
    )
    png = (
        PNG[:8]
        + header
        + pack_png_chunk(b"IDAT", zlib.compress(bytes([0, 0b00011011])))
        + PNG[-12:]
    )
    assert load_small_image(png).alpha.tolist() == [[255, 0, 255, 255]]
    assert read_map(png, 1).tolist() == [[0, 85, 170, 255]]


D50_CHRM = struct.pack(">8I", 34570, 35850, 73470, 26530, 15960, 84040, 3660, 10)
ICCP = b"icc\0\0" + zlib.compress(create_swapped_profile())
STORED, SWAPPED, FROM_LINEAR = (160, 100, 60), (100, 160, 60), (208, 168, 133)
# The chunks of a PNG whose pixels are STORED, and the sRGB color that Chromium renders.
PNG_COLORS = {
    "gAMA": ({"gAMA": LINEAR_GAMMA}, FROM_LINEAR),
    "gAMA of 2.2": ({"gAMA": GAMMA_22}, STORED),
    "gAMA and cHRM": ({"gAMA": GAMMA_22, "cHRM": P3_CHRM}, (172, 96, 47)),
    "cHRM with D50 white": ({"gAMA": GAMMA_22, "cHRM": D50_CHRM}, (207, 77, 44)),
    "cHRM alone": ({"cHRM": P3_CHRM}, STORED),
    "zero gAMA": ({"gAMA": bytes(4)}, STORED),
    "short gAMA": ({"gAMA": b"\1"}, STORED),
    "zero cHRM": ({"gAMA": LINEAR_GAMMA, "cHRM": bytes(32)}, STORED),
    "short cHRM": ({"gAMA": LINEAR_GAMMA, "cHRM": b"\1"}, FROM_LINEAR),
    "sRGB over gAMA": ({"gAMA": LINEAR_GAMMA, "sRGB": b"\0"}, STORED),
    "iCCP over gAMA": ({"gAMA": LINEAR_GAMMA, "iCCP": ICCP}, SWAPPED),
    "invalid iCCP": ({"gAMA": LINEAR_GAMMA, "iCCP": ICCP[:5] + zlib.compress(b"x")}, FROM_LINEAR),
    "cICP over iCCP": ({"cICP": bytes([1, 13, 0, 1]), "iCCP": ICCP}, STORED),
    "cICP over gAMA": ({"cICP": bytes([1, 13, 0, 1]), "gAMA": LINEAR_GAMMA}, STORED),
    "linear cICP": ({"cICP": bytes([1, 8, 0, 1])}, FROM_LINEAR),
    "unspecified cICP": ({"cICP": bytes([2, 2, 0, 1]), "iCCP": ICCP}, SWAPPED),
    "unspecified primaries": ({"cICP": bytes([2, 8, 0, 1]), "iCCP": ICCP}, SWAPPED),
    "unspecified transfer": ({"cICP": bytes([12, 2, 0, 1]), "iCCP": ICCP}, SWAPPED),
    "reserved primaries": ({"cICP": bytes([99, 13, 0, 1]), "iCCP": ICCP}, SWAPPED),
    "unspecified cICP, gAMA": ({"cICP": bytes([2, 2, 0, 1]), "gAMA": LINEAR_GAMMA}, FROM_LINEAR),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("mode", ["RGB", "P"])
@pytest.mark.parametrize("name", PNG_COLORS)
def test_color_chunks_match_chromium(name, mode):
    chunks, expected = PNG_COLORS[name]
    image = Image.new("RGB", (4, 4), STORED).quantize().convert(mode)
    assert (
        compute_max_difference(
            load_small_image(create_png(image, chunks)).resize_to_srgb((1, 1))[0, 0], expected
        )
        <= 1
    )


@pytest.mark.parametrize("create_source", [bytes, open_with_pillow])
@pytest.mark.parametrize("mode", ["L", "LA", "RGBA"])
def test_gamma_applies_to_gray_but_not_to_alpha(mode, create_source):
    original = Image.new("LA", (4, 4), (100, 128)).convert(mode)
    image = load_small_image(create_source(create_png(original, {"gAMA": LINEAR_GAMMA})))
    assert compute_max_difference(convert_to_srgb(image.pixels, image.profile), FROM_LINEAR[1]) <= 1
    assert image.alpha is None if mode == "L" else (image.alpha == 128).all()


@pytest.mark.parametrize("bit_depth", [1, 2, 4, 8])
def test_gray_color_key_matches_at_every_bit_depth(bit_depth):
    header = pack_png_chunk(b"IHDR", struct.pack(">IIBBxxx", 1, 1, bit_depth, 0))
    for value in range(2**bit_depth):
        key = pack_png_chunk(b"tRNS", value.to_bytes(2))
        data = pack_png_chunk(b"IDAT", zlib.compress(bytes([0, value << 8 - bit_depth])))
        assert load_small_image(PNG[:8] + header + key + data + PNG[-12:]).alpha.tolist() == [[0]]
