"""The manifest: the provenance of each file that this tool wrote to an output directory.

It is stored as `.saliency-ledger`, which docs/formats.md specifies. Only the process that holds
the directory's lock writes to it.
"""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import msgspec

from saliency_cli.errors import FileError, UsageError
from saliency_cli.io.box_files import NO_HINT, Hint
from saliency_cli.io.digests import compute_digest
from saliency_cli.io.files import write_file
from saliency_cli.io.run_record import get_relative_path

MANIFEST_NAME = ".saliency-ledger"
_HEADER = {"format": "saliency-ledger", "version": 2}


class DirectoryId(NamedTuple):
    """Identifies an input directory without revealing its path."""

    absolute: str = ""
    """A digest of its absolute path."""
    relative: str = ""
    """A digest of its path relative to the output directory."""
    inode: int = 0
    output_inode: int = 0

    @classmethod
    def from_paths(cls, directory: Path, output_directory: Path) -> Self:
        """Return the current id of the input `directory`."""
        paths = os.path.realpath(directory), get_relative_path(directory, output_directory)
        absolute, relative = (compute_digest(path)[:16] for path in paths)
        inode, output_inode = (
            os.stat(path).st_ino if os.path.exists(path) else 0
            for path in (directory, output_directory)
        )
        return cls(absolute, relative, inode, output_inode)

    def is_same_directory(self, other: DirectoryId) -> bool:
        """Return whether the directory stayed in place, or moved with the output directory."""
        has_output_moved_alone = (
            self.output_inode == other.output_inode and self.inode != other.inode
        )
        return self.absolute == other.absolute or (
            self.relative == other.relative and not has_output_moved_alone
        )


class Origin(NamedTuple):
    """What a file was made from."""

    command: str
    source: str
    """A digest of the source image, or of the inputs of a report or a training run."""
    image_name: str = ""
    """The source image's path relative to its input directory."""
    directory: DirectoryId = DirectoryId()
    hint: Hint | None = NO_HINT
    """None if it is unknown whether a hint or a manual edit went into the file."""


class Entry(NamedTuple):
    """The origin of the file `stem + suffix`, valid while the file has this `checksum`."""

    stem: str
    """An image's outputs share a stem. It is empty for other files."""
    suffix: str
    checksum: str
    origin: Origin
    group: str = ""
    """For a report or a trained file: the name of the first file that was written with it."""

    @property
    def name(self) -> str:
        return self.stem + self.suffix


class Manifest:
    """The entries of `directory`, oldest first. After a crash, one name may have several."""

    def __init__(self, directory: Path) -> None:
        self._path = directory / MANIFEST_NAME
        self._entries: dict[str, dict[str, Entry]] = {}
        header, *rows = _read_rows(self._path) or [{}]
        version = header.get("version") if isinstance(header, dict) else None
        if isinstance(version, int) and version > _HEADER["version"]:  # type: ignore[operator]
            raise UsageError(f"{self._path} has format version {version}; upgrade saliency-cli")
        self.is_migrated = version != _HEADER["version"]
        """If true, `save_entries` must precede `append_entries`."""
        if self.is_migrated:
            from saliency_cli.migrations.manifest import migrate_manifest

            rows = migrate_manifest(directory, [header, *rows])
        intern = cache(lambda value: value)  # Most entries repeat a few directory ids.
        for row in rows:
            with suppress(msgspec.ValidationError):
                entry = msgspec.convert(row, Entry)
                origin = entry.origin._replace(directory=intern(entry.origin.directory))
                self.add_entry(entry._replace(origin=origin))

    def __iter__(self) -> Iterator[Entry]:
        return (entry for entries in self._entries.values() for entry in entries.values())

    def get_entry(self, name: str, checksum: str) -> Entry | None:
        """Return the entry of the file `name` with this `checksum`."""
        return self._entries.get(name, {}).get(checksum)

    def add_entry(self, entry: Entry) -> None:
        """Add `entry` in memory as the newest, unless it names a file outside the directory."""
        if not (os.path.isabs(entry.name) or ".." in entry.name.replace("\\", "/").split("/")):
            others = self._entries.pop(entry.name, {})
            self._entries[entry.name] = others | {entry.checksum: entry}

    def set_entry(self, entry: Entry) -> None:
        """Make `entry` the only one for its name, in memory."""
        self.remove_entries(entry.name)
        self.add_entry(entry)

    def remove_entries(self, name: str) -> None:
        """Remove all entries for the file `name`, in memory."""
        self._entries.pop(name, None)

    def append_entries(self, entries: Iterable[Entry]) -> None:
        """Append `entries` to the stored manifest, or raise FileError."""
        try:
            with self._path.open("a", encoding="ascii") as file:
                file.write(_format_rows(entries))
        except OSError as error:
            raise FileError(f"cannot write {self._path}: {error.strerror}") from error

    def save_entries(self) -> None:
        """Rewrite the stored manifest. If that fails, as on a full disk, the old one is valid."""
        with suppress(FileError):
            write_file(self._path, (json.dumps(_HEADER) + _format_rows(self)).encode())


def _read_rows(path: Path) -> list[Any]:
    """Return the lines of `path` that are valid JSON."""
    rows = []
    with suppress(OSError):
        for line in path.read_bytes().splitlines() if path.is_file() else ():
            with suppress(ValueError):
                rows.append(json.loads(line))
    return rows


def _format_rows(entries: Iterable[Entry]) -> str:
    """The newline precedes each row, so that a truncated row damages no other."""
    return "".join(f"\n{json.dumps(entry)}" for entry in entries)
