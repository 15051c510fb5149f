"""The only code that replaces, moves or deletes a file in an output directory.

A file is replaced or deleted only if it can be made again from what still exists, or under
--overwrite. `OutputDirectory.choose_action` is that rule, for every command.
"""

import os
import shutil
import stat
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Literal, NamedTuple

from saliency_cli.batch.manifest import Entry, Manifest, Origin
from saliency_cli.errors import FileError
from saliency_cli.io.box_files import NO_HINT
from saliency_cli.io.digests import compute_digest, get_file_id, get_file_ids
from saliency_cli.io.edits import EditStore
from saliency_cli.io.files import rename_staged_file, stage_file
from saliency_cli.io.tags import Tag, verify_tag
from saliency_cli.log import log_warning

BACKUP_DIRECTORY_NAME = ".saliency-backup"

FileAction = Literal["replace", "delete", "move"]


class ExistingFile(NamedTuple):
    """A file in the output directory."""

    name: str
    origin: Origin | None = None
    """None unless this tool wrote the file and it is unmodified."""
    tag: Tag | None = None
    """The verified tag, if the file has one."""


@dataclass
class OutputDirectory:
    """An output directory with its manifest. Hold its lock to call `commit_files`."""

    path: Path
    input_paths: Iterable[Path | str]
    """The command's inputs, which are never replaced."""
    overwrite: bool
    allows_backup: bool = True
    """If false, a file that would be moved to the backup directory is kept instead."""

    def __post_init__(self) -> None:
        self.manifest = Manifest(self.path)
        self.edits = EditStore(self.path)

    def inspect_file(self, name: str) -> ExistingFile | None:
        """Return what exists at `name`, or None. Raise FileError if it is no regular file."""
        path = os.path.join(self.path, name)
        if not os.path.isfile(path):
            if os.path.exists(path):
                raise FileError(f"{path} is in the way, and is not a regular file")
            return ExistingFile(name) if os.path.lexists(path) else None
        try:
            with open(path, "rb", buffering=0) as file:
                content = file.read()
        except OSError:
            return ExistingFile(name)
        tag = verify_tag(content)
        entry = self.manifest.get_entry(name, tag.checksum if tag else compute_digest(content))
        if entry:
            return ExistingFile(name, entry.origin, tag)
        origin = Origin(tag.command, tag.source, hint=tag.hint) if tag else None
        return ExistingFile(name, origin, tag)

    def choose_action(self, file: ExistingFile, new: Origin, *, overwrite: bool) -> FileAction:
        """Return whether an output of origin `new` may replace `file`, or `file` must move first.

        Raises:
            FileError: `file` must stay where it is.
        """
        path, old = os.path.join(self.path, file.name), file.origin
        if get_file_id(path) in self._input_ids:
            raise FileError(f"{path} is an input of this run; choose another --out")
        if overwrite:
            return "replace"
        if old is None:
            reason = "was not written by saliency, or was edited or damaged since,"
        elif not os.stat(path).st_mode & stat.S_IWUSR:
            reason = "is read-only"
        elif old.command != new.command:
            reason = f"was written by saliency {old.command}"
        elif old.source == new.source:
            is_reproducible = old.hint in (NO_HINT, new.hint) or (
                # The undo history of a review holds the earlier hint.
                old.hint and self.edits.read_edit(new.image_name, new.source).history
            )
            return "replace" if is_reproducible else "move"
        elif not self.allows_backup:
            reason = "was made from other data or settings"
        elif old.image_name == new.image_name and old.directory.is_same_directory(new.directory):
            return "move"  # The input was edited, or replaced by another of the same name.
        else:
            reason = "was made from another image"
        raise FileError(f"{path} {reason} and is kept; --overwrite replaces it")

    def plan_changes(
        self, names: Iterable[str], superseded_names: Iterable[str], origin: Origin
    ) -> dict[str, FileAction]:
        """Return what writing `names` with this `origin` does to each existing file.

        Raises FileError if one of `names` must be kept. A superseded file that must be kept is
        omitted, even under --overwrite.
        """
        actions: dict[str, FileAction] = {
            name: self.choose_action(file, origin, overwrite=self.overwrite)
            for name in names
            if (file := self.inspect_file(name))
        }
        for name in superseded_names:
            with suppress(FileError):
                if name not in actions and (file := self.inspect_file(name)):
                    must_move = self.choose_action(file, origin, overwrite=False) == "move"
                    actions[name] = "move" if must_move and not self.overwrite else "delete"
        return actions

    def commit_files(
        self, staged_files: Mapping[Entry, Path], superseded_names: Iterable[str], origin: Origin
    ) -> dict[str, FileAction]:
        """Rename all of `staged_files` or none, remove the superseded ones, and return the actions.

        The plan is made again here, because a file may have changed while the work ran. The
        entries are stored first and the first file is renamed last, so a killed run can resume.
        """
        names = [entry.name for entry in staged_files]
        actions = self.plan_changes(names, superseded_names, origin)
        if staged_files:
            self.manifest.append_entries(staged_files)
        for entry, temporary_path in reversed(list(staged_files.items())):
            if actions.get(entry.name) == "move":
                self._remove_file(entry.name, "move")
            rename_staged_file(temporary_path, self.path / entry.name)
            self.manifest.set_entry(entry)
        for name in actions.keys() - names:
            self._remove_file(name, actions[name])
        return actions

    def withdraw_files(self, names: Iterable[str], origin: Origin) -> dict[str, FileAction]:
        """Move to the backup directory those of `names` that an output of `origin` may replace."""
        actions: dict[str, FileAction] = dict.fromkeys(self.plan_changes((), names, origin), "move")
        for name in actions:
            self._remove_file(name, "move")
        return actions

    @cached_property
    def backup_directory(self) -> Path:
        """The new directory for the files that this run moves."""
        paths = (self.path / BACKUP_DIRECTORY_NAME / str(number) for number in count(1))
        return next(path for path in paths if not os.path.lexists(path))

    @cached_property
    def _input_ids(self) -> set[object]:
        return set(get_file_ids(self.input_paths))

    def _remove_file(self, name: str, action: FileAction) -> None:
        try:
            if action == "delete":
                (self.path / name).unlink()
            else:
                if not self.backup_directory.exists():
                    log_warning(
                        f"Moving earlier outputs, such as {name}, to {self.backup_directory}"
                    )
                (self.backup_directory / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.move(self.path / name, self.backup_directory / name)
        except OSError as error:
            raise FileError(f"cannot {action} {self.path / name}: {error.strerror}") from error
        self.manifest.remove_entries(name)


def stage_output(directory: Path, name: str, content: bytes) -> Path:
    """Write `content` to a temporary file beside `directory / name`, and return its path."""
    with stage_file(directory / name, depth=name.count("/")) as temporary_path:
        temporary_path.write_bytes(content)
    return temporary_path
