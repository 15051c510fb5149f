"""TIFF orientation, and the rejection of camera raw files."""

import io
import struct

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from saliency_cli import FileError
from tests.helpers.image_files import (
    GRAY_PIXELS,
    JPEG,
    RGB_PIXELS,
    encode_tiff,
    encode_with_pillow,
    load_small_image,
    open_with_pillow,
    overwrite_tiff_tags,
    scale_to_uint16,
)


@pytest.mark.parametrize("max_image_pixels", [None, 100])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_once(monkeypatch, max_image_pixels, orientation):
    content = encode_with_pillow(
        RGB_PIXELS, "tiff", compression="tiff_lzw", tiffinfo={274: orientation}
    )
    expected = ImageOps.exif_transpose(open_with_pillow(content))
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", max_image_pixels)
    assert np.array_equal(load_small_image(content).pixels, expected)


def create_raw_tiff(photometric, *, subifds=0, subfiletype=0):
    """Return a TIFF with an RGB preview in IFD0, and sensor data in a SubIFD or in IFD1."""
    with tifffile.TiffWriter(buffer := io.BytesIO()) as writer:
        writer.write(RGB_PIXELS, subifds=subifds, subfiletype=subfiletype, metadata=None)
        writer.write(scale_to_uint16(GRAY_PIXELS), photometric="miniswhite", metadata=None)
    entry = struct.pack("<HHI", 262, 3, 1)
    return buffer.getvalue().replace(entry + bytes(2), entry + struct.pack("<H", photometric))


def create_preview_tiff(signature):
    """Return a TIFF with `signature` at offset 8, where libtiff starts the first strip."""
    content = encode_with_pillow(RGB_PIXELS, "tiff", compression="packbits")
    return content[:8] + signature + content[8 + len(signature) :]


RAW_FILES = {
    "CR2": create_preview_tiff(b"CR\2\0"),
    "IIQ": create_preview_tiff(b"IIIICwaR"),
    "reduced IFD0": create_raw_tiff(1, subifds=1, subfiletype=1),
    "CFA in a SubIFD": create_raw_tiff(32803, subifds=1),
    "linear raw in a SubIFD": create_raw_tiff(34892, subifds=1),
    "CFA in IFD1": create_raw_tiff(32803),
    "CFA in IFD0": overwrite_tiff_tags(
        encode_tiff(scale_to_uint16(GRAY_PIXELS)), PhotometricInterpretation=32803
    ),
    "ORF": b"IIRO" + encode_tiff(RGB_PIXELS)[4:],
    "RW2": b"IIU\0" + encode_tiff(RGB_PIXELS)[4:],
    "RAF": b"FUJIFILMCCD-RAW " + JPEG,
    "CR3": b"\0\0\0\x18ftypcrx \0\0\0\1crx isom",
}


@pytest.mark.parametrize("name", RAW_FILES)
def test_camera_raw_file_is_unsupported(name):
    with pytest.raises(FileError, match=r"^unsupported: a camera raw file"):
        load_small_image(RAW_FILES[name])


def test_tiff_with_other_subifds_is_not_raw():
    pyramid = create_raw_tiff(1, subifds=1)
    for content in (
        pyramid,
        overwrite_tiff_tags(pyramid, SubIFDs=10**8),
        overwrite_tiff_tags(pyramid, SubIFDs=9999),
    ):
        assert np.array_equal(load_small_image(content).pixels, RGB_PIXELS)
