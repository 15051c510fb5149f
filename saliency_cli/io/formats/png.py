"""Decode PNG with Pillow.

`PngImageFile` rejects a file with a long text or a malformed ancillary chunk, and omits cICP. It
therefore gets only the pixel chunks, and each metadata chunk is parsed separately.
"""

import io
import struct
import zlib
from contextlib import suppress
from typing import Any, BinaryIO

import cv2
import numpy as np
from PIL.PngImagePlugin import PngImageFile, PngStream

from saliency_cli.io import cicp, exif
from saliency_cli.io.formats import pillow
from saliency_cli.io.frames import DecodeOptions, Frame, create_unsupported_error

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_MAX_PROFILE_BYTES = 16 << 20


def decode_png(file: BinaryIO, options: DecodeOptions) -> Frame:
    """Decode a PNG, or the default image of an APNG."""
    chunk_type, width, height, bit_depth = struct.unpack(">12x4sIIB", file.read(25))
    if chunk_type != b"IHDR":
        raise create_unsupported_error("a PNG whose first chunk is not IHDR")
    options.check_size((width, height))
    content, chunks = _split_chunks(file)
    image = PngImageFile(io.BytesIO(content))
    image.info.update(_parse_metadata(chunks))
    frame = pillow.convert_image(image, options)
    if frame.key_alpha is not None and bit_depth == 16 and image.mode == "RGB":
        # The color key has 16 bits, but Pillow keeps only 8 bits of RGB samples.
        flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR_RGB
        samples: Any = cv2.imdecode(np.frombuffer(content, np.uint8), flags)
        frame.key_alpha = pillow.compute_key_alpha(samples, image.info["transparency"])
    if options.manage_color and len(codes := chunks.get(b"cICP", b"")) == 4:
        cicp.apply_cicp(codes[0], codes[1], frame, frame.samples, full_range=codes[3] != 0)
    # pHYs stores whole pixels per meter, so 300 dpi is read back as 299.9994.
    frame.dpi = frame.dpi and (round(frame.dpi[0], 1), round(frame.dpi[1], 1))
    exif.apply_exif(chunks.get(b"eXIf", b""), frame)
    frame_count = int.from_bytes(chunks.get(b"acTL", b"")[:4])
    frame.has_more_frames = frame_count > 1 or file.read(8) == _SIGNATURE
    return frame


def _split_chunks(file: BinaryIO) -> tuple[bytes, dict[bytes, bytes]]:
    """Return a PNG of only the pixel chunks, and the first body of each other chunk type."""
    max_length = file.seek(0, io.SEEK_END) - file.seek(len(_SIGNATURE))
    parts, chunks, chunk_type = [_SIGNATURE], dict[bytes, bytes](), b""
    while chunk_type != b"IEND" and len(header := file.read(8)) == 8 and header[4:].isalpha():
        length, chunk_type = struct.unpack(">I4s", header)
        body_and_crc = file.read(min(length + 4, max_length))
        if chunk_type in (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND"):
            parts += [header, body_and_crc]
        else:
            chunks.setdefault(chunk_type, body_and_crc[:-4])
    return b"".join(parts), chunks


def _parse_metadata(chunks: dict[bytes, bytes]) -> dict[Any, Any]:
    """Return the color space and resolution as in Pillow's `info`. Skip malformed chunks."""
    info: dict[Any, Any] = {}
    for chunk_type in chunks.keys() & {b"sRGB", b"gAMA", b"cHRM", b"pHYs"}:
        with suppress(ValueError), PngStream(io.BytesIO(chunks[chunk_type])) as stream:
            stream.call(chunk_type, 0, len(chunks[chunk_type]))
            info |= stream.im_info
    with suppress(KeyError, IndexError, zlib.error):  # Pillow's parser stops at 1 MiB.
        compressed = chunks[b"iCCP"].split(b"\0", 1)[1][1:]
        info["icc_profile"] = zlib.decompressobj().decompress(compressed, _MAX_PROFILE_BYTES)
    return info
