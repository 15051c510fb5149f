"""Decoding rules that hold for every format."""

import io
import struct
import sys
import warnings
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from saliency_cli import FileError
from tests.helpers.image_files import (
    ALPHA,
    FAST_OPTIONS,
    GRAY_PIXELS,
    JPEG,
    MASK,
    PNG,
    PROGRESSIVE_JPEG,
    RGB_PIXELS,
    RGBA_PIXELS,
    compute_max_difference,
    detect_map,
    encode_lzw_tiff,
    encode_tiff,
    encode_with_pillow,
    insert_jpeg_segment,
    insert_png_chunk,
    load_small_image,
    open_with_pillow,
    overwrite_tiff_tags,
    pack_png_chunk,
    scale_to_float,
    scale_to_uint16,
)
from tests.helpers.scenes import compute_iou, read_images, read_pixels, save_image, write_scenes

CMYK_PIXELS = np.dstack([255 - RGB_PIXELS, 0 * GRAY_PIXELS])
PREMULTIPLIED = np.dstack([RGB_PIXELS / 255 * ALPHA[..., None], ALPHA]) / 255


def create_12_bit_tiff():
    bits = np.unpackbits(scale_to_uint16(GRAY_PIXELS).astype(">u2").view(np.uint8)).reshape(
        120, 160, 16
    )
    packed = np.packbits(bits[..., :12].reshape(120, -1), axis=1)
    return overwrite_tiff_tags(encode_tiff(packed, metadata=None), BitsPerSample=12, ImageWidth=160)


JPEG_PIXELS = np.asarray(open_with_pillow(JPEG))
PLANAR_OPTIONS = {"photometric": "rgb", "planarconfig": "separate"}
VALID_SOURCES = {
    "float LZW": (encode_lzw_tiff(scale_to_float(RGB_PIXELS)), RGB_PIXELS, None),
    "float predictor": (encode_lzw_tiff(scale_to_float(RGB_PIXELS), predictor=3), RGB_PIXELS, None),
    "float gray LZW": (encode_lzw_tiff(scale_to_float(GRAY_PIXELS)), GRAY_PIXELS, None),
    "float RGBA LZW": (encode_lzw_tiff(scale_to_float(RGBA_PIXELS)), RGB_PIXELS, ALPHA),
    "16-bit RGBA LZW": (encode_lzw_tiff(scale_to_uint16(RGBA_PIXELS)), RGB_PIXELS, ALPHA),
    "RGB LZW": (encode_with_pillow(RGB_PIXELS, "tiff", compression="tiff_lzw"), RGB_PIXELS, None),
    "RGBA LZW": (
        encode_with_pillow(RGBA_PIXELS, "tiff", compression="tiff_lzw"),
        RGB_PIXELS,
        ALPHA,
    ),
    "fax": (
        encode_with_pillow(GRAY_PIXELS > 99, "tiff", compression="group4"),
        255 * (GRAY_PIXELS > 99),
        None,
    ),
    "planes": (
        encode_tiff(scale_to_uint16(RGB_PIXELS).transpose(2, 0, 1), **PLANAR_OPTIONS),
        RGB_PIXELS,
        None,
    ),
    "tiles": (
        encode_tiff(scale_to_uint16(RGB_PIXELS), tile=(32, 32), compression="zlib", byteorder=">"),
        RGB_PIXELS,
        None,
    ),
    "white is zero": (
        encode_tiff(scale_to_uint16(255 - GRAY_PIXELS), photometric="miniswhite"),
        GRAY_PIXELS,
        None,
    ),
    "white is zero LZW": (
        overwrite_tiff_tags(
            encode_lzw_tiff(scale_to_uint16(255 - GRAY_PIXELS)), PhotometricInterpretation=0
        ),
        GRAY_PIXELS,
        None,
    ),
    "12 bits": (create_12_bit_tiff(), GRAY_PIXELS, None),
    "float CMYK": (
        encode_tiff(scale_to_float(CMYK_PIXELS), photometric="separated"),
        RGB_PIXELS,
        None,
    ),
    "premultiplied": (
        encode_tiff(PREMULTIPLIED, photometric="rgb", extrasamples=[1]),
        RGB_PIXELS,
        ALPHA,
    ),
    "unspecified extra sample": (
        encode_tiff(scale_to_float(RGBA_PIXELS), photometric="rgb", extrasamples=[0]),
        RGB_PIXELS,
        None,
    ),
    "long text": (
        insert_png_chunk(PNG, b"zTXt", b"a\0\0" + zlib.compress(bytes(3 << 20))),
        RGB_PIXELS,
        None,
    ),
    "bad EXIF in PNG": (insert_png_chunk(PNG, b"eXIf", b"nonsense"), RGB_PIXELS, None),
    "bad EXIF in WebP": (
        encode_with_pillow(RGB_PIXELS, "webp", lossless=True, exif=b"nonsense"),
        RGB_PIXELS,
        None,
    ),
    "bad EXIF": (
        insert_jpeg_segment(JPEG, 0xE1, b"Exif\0\0II*\0\x08\0\0\0\xff\xff\1"),
        JPEG_PIXELS,
        None,
    ),
    "no end marker": (JPEG[:-2], JPEG_PIXELS, None),
    "progressive with no end marker": (PROGRESSIVE_JPEG[:-2], JPEG_PIXELS, None),
    "stray bytes": (JPEG.replace(b"\xff\xdb", b"abc\xff\xdb", 1), JPEG_PIXELS, None),
    "trailing data": (JPEG + b"motion photo video", JPEG_PIXELS, None),
    "pbm": (encode_with_pillow(GRAY_PIXELS > 99, "ppm"), 255 * (GRAY_PIXELS > 99), None),
    "uint16 array of 8-bit values": (RGB_PIXELS.astype(np.uint16), RGB_PIXELS, None),
    "uint16 array": (scale_to_uint16(RGB_PIXELS), RGB_PIXELS, None),
    "strided view": (RGB_PIXELS[::-1, :, ::-1], RGB_PIXELS[::-1, :, ::-1], None),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", VALID_SOURCES)
def test_valid_source_is_decoded_exactly(name):
    content, pixels, alpha = VALID_SOURCES[name]
    image = load_small_image(content)
    assert compute_max_difference(image.pixels, pixels) == 0 and not image.has_more_frames
    assert image.alpha is None if alpha is None else compute_max_difference(image.alpha, alpha) == 0


@pytest.mark.parametrize(
    "content",
    [
        overwrite_tiff_tags(
            encode_tiff(scale_to_float(RGB_PIXELS), photometric="rgb"), Compression=34887
        ),
        overwrite_tiff_tags(
            encode_tiff(scale_to_uint16(GRAY_PIXELS), photometric="miniswhite"), Compression=34887
        ),
        overwrite_tiff_tags(
            encode_lzw_tiff(scale_to_float(RGBA_PIXELS)), PhotometricInterpretation=5
        ),
        JPEG.replace(b"\xff\xc0\0\x11\x08", b"\xff\xc1\0\x11\x0c"),
    ],
    ids=["LERC", "LERC gray", "float CMYK LZW", "12-bit JPEG"],
)
def test_rare_layout_is_reported_as_unsupported(content):
    with pytest.raises(FileError, match=r"^unsupported"):
        load_small_image(content)


@pytest.mark.parametrize(
    "content",
    [JPEG[:-40], JPEG[:-400] + JPEG[-2:], PROGRESSIVE_JPEG[:-40], JPEG[:90], PNG[:-400]],
    ids=len,
)
def test_truncated_file_is_reported_as_damaged(content):
    with pytest.raises(FileError, match=r"^damaged"):
        load_small_image(content)


def test_all_formats_and_extensions_are_decoded(saliency):
    names = ["a.JPG", "b.jpeg", "c.jfif", "d.png", "e.bmp", "f.tif", "g.webp", "h.gif", "i.avif"]
    for name in names:
        save_image(f"in/{name}", RGB_PIXELS)
    pillow_heif.from_pillow(Image.fromarray(RGB_PIXELS)).save("in/j.heic")
    save_image("in/k.jpg", RGB_PIXELS, format="PNG")
    save_image("in/l.dat", RGB_PIXELS, format="JPEG")
    save_image("in/m.pbm", MASK)
    saliency("detect", "in", "--out", "out", *FAST_OPTIONS)
    assert len(read_images("out")) == 13
    for name in read_images("out"):
        assert compute_iou(read_pixels(f"out/{name}") > 127, MASK) > 0.9, name


@pytest.mark.parametrize("file_format", ["gif", "png", "webp", "tiff", "avif"])
def test_animation_sets_has_more_frames(file_format):
    first, second = (
        Image.fromarray(RGB_PIXELS[:16, :16]),
        Image.fromarray(255 - RGB_PIXELS[:16, :16]),
    )
    animation = encode_with_pillow(first, file_format, save_all=True, append_images=[second])
    assert load_small_image(animation).has_more_frames
    assert not load_small_image(encode_with_pillow(first, file_format)).has_more_frames


def test_concatenated_files_set_has_more_frames_but_previews_do_not():
    with_preview = encode_with_pillow(
        RGB_PIXELS, "mpo", save_all=True, append_images=[Image.fromarray(RGB_PIXELS)]
    )
    with_thumbnail = insert_jpeg_segment(JPEG, 0xE1, b"Exif\0\0" + JPEG)
    for content in (JPEG, PROGRESSIVE_JPEG, PNG, with_preview, with_thumbnail):
        assert load_small_image(content + content).has_more_frames
        assert not load_small_image(content).has_more_frames


@pytest.mark.parametrize("extension", ["gif", "tif", "webp", "png"])
def test_first_frame_is_used(tmp_path, extension):
    later_frames = [Image.fromarray(RGB_PIXELS[::-1, ::-1])]
    path = save_image(
        tmp_path / f"a.{extension}", RGB_PIXELS, save_all=True, append_images=later_frames
    )
    assert compute_iou(detect_map(path) > 0.5, MASK) > 0.9


@pytest.mark.filterwarnings("error")
def test_concurrent_decoding_changes_no_global_state(monkeypatch):
    files = [
        JPEG,
        PNG,
        encode_lzw_tiff(RGB_PIXELS),
        encode_tiff(RGB_PIXELS),
        *(encode_with_pillow(RGB_PIXELS, name) for name in ("bmp", "gif")),
    ]
    expected = [load_small_image(content).pixels for content in files]
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    filters, states = warnings.filters, set()
    before = list(filters)

    def record_global_state(*_):
        states.add((Image.MAX_IMAGE_PIXELS, warnings.filters is filters and filters == before))

    def decode_with_profiler(content):
        sys.setprofile(record_global_state)  # It runs at every call, to catch temporary changes.
        return load_small_image(content).pixels

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(decode_with_profiler, files * 4))
    assert all(map(np.array_equal, results, expected * 4, strict=True))
    assert states == {(100, True)}


SMALL_FILES = [
    encode_with_pillow(RGB_PIXELS[:24, :24], file_format)
    for file_format in ("jpeg", "png", "tiff", "gif", "webp", "bmp")
]


@pytest.mark.filterwarnings("ignore")
@given(st.sampled_from(SMALL_FILES), st.integers(0, 200), st.binary(min_size=1, max_size=3))
def test_corrupt_header_gives_image_or_file_error(content, offset, noise):
    with suppress(FileError):
        image = load_small_image(content[:offset] + noise + content[offset + len(noise) :])
        assert image.pixels.shape == (*image.size[::-1], 3)


def test_oversized_image_is_rejected_from_header(saliency):
    header = PNG[:8] + pack_png_chunk(
        b"IHDR", struct.pack(">IIBBBBB", 50_000, 50_000, 8, 2, 0, 0, 0)
    )
    Path("huge.png").write_bytes(header + b"\0\0\0\0IDAT")
    message = saliency("detect", "huge.png", "--out", "out", status=1).stderr
    assert "256 megapixels" in message and "input.max_megapixels" in message


def test_pillow_pixel_limit_is_neither_applied_nor_changed(tmp_path, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert detect_map(save_image(tmp_path / "a.png", RGB_PIXELS)).shape == MASK.shape
    assert Image.MAX_IMAGE_PIXELS == 100


def test_invalid_file_does_not_stop_batch(saliency):
    write_scenes("in/good.jpg", "in/truncated.jpg")
    Path("in/truncated.jpg").write_bytes(Path("in/truncated.jpg").read_bytes()[:1200])
    Path("in/empty.png").touch()
    Path("in/text.jpg").write_text("not an image")
    Path("in/link.jpg").symlink_to("nowhere")
    message = saliency("detect", "in", "--out", "out", "--quiet", *FAST_OPTIONS, status=1).stderr
    for expected in [
        "truncated.jpg: damaged",
        "empty.png: the file is empty",
        "text.jpg: not an",
        "link.jpg",
    ]:
        assert expected in message
    assert list(read_images("out")) == ["good.png"]


def test_all_source_types_give_same_map(saliency):
    path = save_image("a.png", RGB_PIXELS)
    saliency("detect", path, "--out", "out", *FAST_OPTIONS)
    expected = read_pixels("out/a.png") / np.float32(255)
    sources = [
        path,
        "a.png",
        Image.fromarray(RGB_PIXELS),
        RGB_PIXELS,
        RGB_PIXELS / 255,
        io.BytesIO(path.read_bytes()),
        path.read_bytes(),
    ]
    for source in sources:
        assert np.array_equal(detect_map(source), expected)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (np.zeros((3, 9, 9)), "expected an array of shape"),
        (np.zeros((0, 4, 3)), "expected an array of shape"),
        (RGB_PIXELS * 1.0, "float pixels must lie in"),
        ([1], "not list"),
        ("no.jpg", "No such file"),
    ],
)
def test_invalid_source_is_rejected(source, message):
    with pytest.raises(FileError, match=message):
        detect_map(source)
