"""Atomic writes: a file appears whole or not at all, even across a power failure."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from saliency_cli.errors import FileError


@contextmanager
def stage_file(path: Path, depth: int = 0) -> Iterator[Path]:
    """Yield a hidden temporary path beside `path`. Sync it after the block, or delete it on error.

    `depth` is the number of directories between the locked output directory and `path`. It is
    part of the name, so that runs into nested output directories delete only their own files.
    """
    temporary_path = path.with_name(f".{os.urandom(8).hex()}{_format_extension(depth)}")
    with _delete_on_error(temporary_path, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary_path
        with open(temporary_path, "r+b", buffering=0) as file:
            os.fsync(file.fileno())


def rename_staged_file(temporary_path: Path, path: Path) -> None:
    """Give a file from `stage_file` its final name, or raise a FileError that names `path`."""
    with _delete_on_error(temporary_path, path):
        temporary_path.replace(path)


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to, and rename it to `path` if the block succeeds."""
    with stage_file(path) as temporary_path:
        yield temporary_path
    rename_staged_file(temporary_path, path)


def write_file(path: Path, content: bytes) -> None:
    """Write `content` to `path` atomically, or raise a FileError that names `path`."""
    with replace_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)


def delete_staged_files(directory: Path, depth: int = 0) -> None:
    """Delete the files that `stage_file` left in `directory` with this `depth`."""
    with suppress(OSError):
        for path in directory.glob(f".*{_format_extension(depth)}"):
            path.unlink()


def _format_extension(depth: int) -> str:
    return f".saliency-partial{depth or ''}"


@contextmanager
def _delete_on_error(temporary_path: Path, path: Path) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        with suppress(OSError):
            temporary_path.unlink()
        if isinstance(error, OSError):
            raise FileError(f"cannot write {path}: {error.strerror or error}") from error
        raise
