"""The tag inside each output image: its provenance, and a checksum of the file.

The tag is a private PNG chunk, a JPEG APP15 segment or a trailing WebP chunk. It holds no path and
no time, so equal inputs give equal bytes in any directory. docs/formats.md specifies it.
"""

import io
import os
import struct
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
from msgspec.structs import replace

from saliency_cli.io.box_files import Hint
from saliency_cli.io.digests import DIGEST_LENGTH, compute_digest

TAG_VERSION = 3

_CHUNK_TYPE = b"saLI"
_PNG_SIGNATURE, _PNG_HEADER_LENGTH = b"\x89PNG", 33
_APP15_MARKER = b"\xff\xef"
_PLACEHOLDER_CHECKSUM = "-" * DIGEST_LENGTH


class Tag(msgspec.Struct, omit_defaults=True):
    """A field that the tag's `version` lacks has its default."""

    version: int
    command: str
    fingerprint: str = msgspec.field(name="stamp")
    """A digest of everything that determined the file's content."""
    suffixes: list[str] = []
    """The suffixes of all outputs of the source image, if there are several."""
    metadata: dict[str, Any] = msgspec.field(name="facts", default_factory=dict)
    source: str = ""
    """A digest of the source image's file."""
    config: str = ""
    """A digest of the version, the settings and the weights."""
    hint: Hint | None = None
    """None if it is unknown whether the source image had a hint."""
    checksum: str = ""
    """A digest of the output's other bytes. It must remain the last field."""


PLOT_TAG = Tag(1, "evaluate", "plot")
"""Marks a plot, so that it is never read as an input image or a map."""


def embed_tag(content: bytes, tag: Tag) -> bytes:
    """Return the PNG, JPEG or WebP file `content` with `tag` inserted."""
    payload = msgspec.json.encode(tag)
    if content.startswith(_PNG_SIGNATURE):
        chunk = struct.pack(">I", len(payload)) + _CHUNK_TYPE + payload
        chunk += struct.pack(">I", zlib.crc32(_CHUNK_TYPE + payload))
        view = memoryview(content)
        return b"".join([view[:_PNG_HEADER_LENGTH], chunk, view[_PNG_HEADER_LENGTH:]])
    if content.startswith(b"RIFF"):
        payload += b" " * (len(payload) % 2)
        body = content[8:] + _CHUNK_TYPE + struct.pack("<I", len(payload)) + payload
        return b"RIFF" + struct.pack("<I", len(body)) + body
    offset = 4 + int.from_bytes(content[4:6])  # The JFIF segment must remain first.
    segment = _APP15_MARKER + struct.pack(">H", len(payload) + 6) + _CHUNK_TYPE + payload
    return content[:offset] + segment + content[offset:]


def embed_checksum(content: bytes, tag: Tag) -> tuple[bytes, str]:
    """Return `content` with a `tag` that holds the file's checksum, and that checksum."""
    draft = embed_tag(content, replace(tag, checksum=_PLACEHOLDER_CHECKSUM))
    checksum = _compute_checksum(draft, _PLACEHOLDER_CHECKSUM)
    return embed_tag(content, replace(tag, checksum=checksum)), checksum


def compute_tag_size(tag: Tag) -> int:
    """Return an upper bound on the number of bytes that `embed_checksum` adds for `tag`."""
    # 12 bytes are a PNG chunk's length, type and CRC.
    return len(msgspec.json.encode(replace(tag, checksum=_PLACEHOLDER_CHECKSUM))) + 12


def read_tag(path: Path | str) -> Tag | None:
    """Return the tag of the file at `path`, without verifying its checksum."""
    with suppress(OSError):
        if os.path.isfile(path):  # Opening a FIFO would block.
            with open(path, "rb", buffering=0) as file:
                return _parse_tag(file)
    return None


def verify_tag(content: bytes) -> Tag | None:
    """Return the tag of `content` if its checksum matches.

    A truncated file holds no user's edit, so its tag is returned too, without a fingerprint.
    """
    tag = _parse_tag(io.BytesIO(content))
    if not (tag and tag.checksum):
        return None
    if _compute_checksum(content, tag.checksum) == tag.checksum:
        return tag
    end_marker = b"IEND" if content.startswith(_PNG_SIGNATURE) else b"\xff\xd9"
    is_truncated = not content.startswith(b"RIFF") and end_marker not in content
    return replace(tag, fingerprint="") if is_truncated else None


def _compute_checksum(content: bytes, stored_checksum: str) -> str:
    """Return the digest of all bytes but the checksum field and, in a PNG, the CRC after it."""
    field = f'"checksum":"{stored_checksum}"}}'.encode()
    start, view = content.find(field), memoryview(content)
    end = start + len(field) + 4 * content.startswith(_PNG_SIGNATURE)
    return compute_digest(b"".join([view[:start], view[end:]]))


def _parse_tag(file: BinaryIO) -> Tag | None:
    header = file.read(_PNG_HEADER_LENGTH + 8)
    if header[_PNG_HEADER_LENGTH + 4 :] == _CHUNK_TYPE:
        length = int.from_bytes(header[-8:-4])
    elif header[20:22] == _APP15_MARKER and header[24:28] == _CHUNK_TYPE:
        file.seek(28)
        length = max(int.from_bytes(header[22:24]) - 6, 0)
    elif header[8:12] == b"WEBP":
        file.seek(12)
        while (chunk := file.read(8))[:4] not in (_CHUNK_TYPE, b""):
            file.seek((int.from_bytes(chunk[4:], "little") + 1) & ~1, os.SEEK_CUR)
        length = int.from_bytes(chunk[4:], "little")
    else:
        return None
    try:
        return msgspec.json.decode(file.read(min(length, 1 << 24)), type=Tag)
    except msgspec.DecodeError, UnicodeDecodeError:
        return None
