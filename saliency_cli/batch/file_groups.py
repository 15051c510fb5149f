"""Write files that belong together, such as a report or a trained file with its plot."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from saliency_cli.batch.commit import OutputDirectory, stage_output
from saliency_cli.batch.locking import lock_directory
from saliency_cli.batch.manifest import Entry, Origin
from saliency_cli.errors import FileError, UsageError
from saliency_cli.io.digests import DIGEST_LENGTH, compute_digest
from saliency_cli.io.files import delete_staged_files


class FileGroup(NamedTuple):
    """The destination and the origin of a group of files. The fields are `OutputDirectory`'s."""

    path: Path
    origin: Origin
    input_paths: Sequence[Path]
    overwrite: bool
    allows_backup: bool = True

    def check_names(self, names: Iterable[str]) -> OutputDirectory:
        """Raise UsageError if `write_files` would reject `names`. Return the opened directory."""
        directory = OutputDirectory(self.path, self.input_paths, self.overwrite, self.allows_backup)
        for entry in _read_report_entries(self.path):
            if not directory.manifest.get_entry(entry.name, entry.checksum):
                directory.manifest.add_entry(entry)
        try:
            directory.plan_changes(names, (), self.origin)
        except FileError as error:
            raise UsageError(str(error)) from error
        ancestor = next(filter(os.path.exists, (self.path, *self.path.absolute().parents)))
        if not (ancestor.is_dir() and os.access(ancestor, os.W_OK)):
            raise UsageError(f"cannot write to {self.path}: {ancestor} is not a writable directory")
        return directory

    def write_files(self, files: Mapping[str, bytes]) -> None:
        """Write all of `files` or none. They supersede the group with the same first name."""
        group = next(iter(files))
        with lock_directory(self.path):
            directory = self.check_names(files)
            superseded_names = [entry.name for entry in directory.manifest if entry.group == group]
            directory.manifest.save_entries()
            try:
                staged_files = {
                    Entry("", name, compute_digest(content), self.origin, group): stage_output(
                        self.path, name, content
                    )
                    for name, content in files.items()
                }
                directory.commit_files(staged_files, superseded_names, self.origin)
            finally:
                delete_staged_files(self.path)
            directory.manifest.save_entries()


def _read_report_entries(directory: Path) -> Iterator[Entry]:
    """Yield entries from the checksums in `summary.json`, for a report without a manifest."""
    path, origin = directory / "summary.json", Origin("evaluate", "")
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        content = path.read_bytes() if path.is_file() else b""
        summary = json.loads(content)
        if summary["format"] != "saliency-evaluation":
            return
        stored_checksum, checksums = summary.pop("checksum"), dict(summary["files"])
        if stored_checksum.startswith(compute_digest(json.dumps(summary))):
            checksums[path.name] = compute_digest(content)
        for name, checksum in checksums.items():
            yield Entry("", name, checksum[:DIGEST_LENGTH], origin, path.name)
