"""Pixels and encoded files for the tests of image decoding."""

import io
import struct
import zlib

import cv2
import numpy as np
import tifffile
from PIL import Image

import saliency_cli
from saliency_cli.io.image import load_image
from tests.helpers.scenes import create_scene

RGB_PIXELS, MASK = create_scene()
GRAY_PIXELS = RGB_PIXELS[..., 1].copy()
ALPHA = np.tile(np.linspace(96, 255, 160).astype(np.uint8), (120, 1))
RGBA_PIXELS = np.dstack([RGB_PIXELS, ALPHA])
SRGB_COLOR = np.array([200, 70, 50])
LINEAR_COLOR = ((SRGB_COLOR / 255 + 0.055) / 1.055) ** 2.4


def encode_with_pillow(pixels, file_format, **options):
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    image.save(buffer := io.BytesIO(), file_format, **options)
    return buffer.getvalue()


def open_with_pillow(content):
    return Image.open(io.BytesIO(content))


def load_small_image(content, **options):
    return load_image(content, 1, **options)


def compute_max_difference(first, second):
    return np.abs(np.atleast_3d(first).astype(int) - np.atleast_3d(second)).max()


def overwrite_tiff_tags(content, **tags):
    buffer = io.BytesIO(content)
    with tifffile.TiffFile(buffer) as file:
        for name, value in tags.items():
            file.pages.first.tags[name].overwrite(value)
    return buffer.getvalue()


def encode_tiff(samples, **options):
    tifffile.imwrite(buffer := io.BytesIO(), samples, **options)
    return buffer.getvalue()


def encode_lzw_tiff(samples, predictor=2):
    swapped = samples[..., [2, 1, 0, 3][: samples.shape[2]]] if samples.ndim == 3 else samples
    options = [cv2.IMWRITE_TIFF_COMPRESSION, 5, cv2.IMWRITE_TIFF_PREDICTOR, predictor]
    return cv2.imencode(".tif", swapped, options)[1].tobytes()


def scale_to_float(pixels):
    return np.float32(pixels / 255)


def scale_to_uint16(pixels):
    return pixels.astype(np.uint16) * 257


def pack_png_chunk(chunk_type, body):
    return len(body).to_bytes(4) + chunk_type + body + zlib.crc32(chunk_type + body).to_bytes(4)


def insert_png_chunk(png, chunk_type, body):
    return png[:33] + pack_png_chunk(chunk_type, body) + png[33:]


def insert_jpeg_segment(jpeg, marker, body):
    return jpeg[:2] + bytes([255, marker]) + (len(body) + 2).to_bytes(2) + body + jpeg[2:]


def create_png(pixels, chunks):
    content = encode_with_pillow(pixels, "png")
    for chunk_type, body in chunks.items():
        content = insert_png_chunk(content, chunk_type.encode(), body)
    return content


def detect_map(source, method="smd"):
    return saliency_cli.detect(source, method)


FAST_OPTIONS = ("--method", "smd", "--jobs", 1)
JPEG, PROGRESSIVE_JPEG = (
    encode_with_pillow(RGB_PIXELS, "jpeg"),
    encode_with_pillow(RGB_PIXELS, "jpeg", progressive=True),
)
PNG = encode_with_pillow(RGB_PIXELS, "png")
LINEAR_GAMMA, GAMMA_22 = (100_000).to_bytes(4), (45_455).to_bytes(4)
P3_CHRM = struct.pack(">8I", 31270, 32900, 68000, 32000, 26500, 69000, 15000, 6000)
