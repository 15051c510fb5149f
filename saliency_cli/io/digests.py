"""Identify text, bytes and files by their content, and files by their inode."""

import hashlib
import os
from collections.abc import Hashable, Iterable
from pathlib import Path

from saliency_cli.errors import FileError, UsageError

DIGEST_LENGTH = 32
"""The number of hexadecimal digits that are kept of a SHA-256."""


def compute_digest(prefix: str | bytes, *paths: Path | str | None) -> str:
    """Return the digest of `prefix` followed by the content of each of `paths` that is not None."""
    sha256 = hashlib.sha256(os.fsencode(prefix))
    for path in filter(None, paths):
        try:
            with open(path, "rb", buffering=0) as file:
                while block := file.read(1 << 18):
                    sha256.update(block)
        except OSError as error:
            raise FileError(f"cannot read {path}: {error.strerror}") from error
    return sha256.hexdigest()[:DIGEST_LENGTH]


def get_file_id(path: Path | str) -> Hashable | None:
    """Return a value that all links to one file share, or None if `path` does not exist."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    # WebDAV and SSHFS drives on Windows report inode 0 for every file.
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)


def get_file_ids(paths: Iterable[Path | str]) -> set[Hashable]:
    """Return the `get_file_id` of each of `paths` that exists."""
    return set(map(get_file_id, paths)) - {None}


def get_file_state(path: Path) -> tuple[int, int]:
    """Return the modification time and size of `path` as a cache key, or raise UsageError."""
    try:
        status = path.stat()
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from error
    return status.st_mtime_ns, status.st_size
