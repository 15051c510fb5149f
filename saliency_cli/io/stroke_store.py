"""The strokes files of an output directory, named by their content. See docs/formats.md."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from saliency_cli.errors import FileError
from saliency_cli.io.digests import compute_digest
from saliency_cli.io.files import write_file

EDIT_DIRECTORY_NAME = ".saliency-edits"
POLYLINE_EXTENSION = ".json"

Coordinate = Annotated[float, msgspec.Meta(ge=-1e6, le=1e6)]


class Polyline(msgspec.Struct, frozen=True):
    """One stroke that was drawn in the review page, in pixels of the upright image."""

    action: Literal["keep", "erase"]
    radius: Annotated[float, msgspec.Meta(gt=0, le=10_000)]
    points: Annotated[
        list[tuple[Coordinate, Coordinate]], msgspec.Meta(min_length=1, max_length=20_000)
    ]
    version: Literal[1] = 1


def read_strokes_file(path: Path | str) -> bytes:
    """Return the content of the strokes file `path`, or raise FileError."""
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise FileError(f"cannot read its strokes {path}: {error.strerror}") from error


def read_polyline(path: Path | str) -> Polyline:
    """Return the stroke in the JSON file `path`, or raise FileError."""
    try:
        return msgspec.json.decode(read_strokes_file(path), type=Polyline)
    except msgspec.DecodeError as error:
        raise FileError(f"its strokes {path}: {error}") from error


def compute_stored_name(content: bytes) -> str:
    """Return the name in the store of a polyline's JSON or of an image file."""
    return compute_digest(content) + (POLYLINE_EXTENSION if content.startswith(b"{") else ".png")


def list_stored_paths(output_directory: Path, names: Iterable[str]) -> tuple[str, ...]:
    """Return the absolute paths of the stored files `names`."""
    parts = output_directory, EDIT_DIRECTORY_NAME, "strokes"
    return tuple(str(Path(*parts, os.path.basename(name)).absolute()) for name in names)


def store_strokes(output_directory: Path, content: bytes) -> str:
    """Add the file `content` to the store, and return its name. This needs no lock."""
    name = compute_stored_name(content)
    (path,) = list_stored_paths(output_directory, [name])
    if not os.path.exists(path):
        write_file(Path(path), content)
    return name
