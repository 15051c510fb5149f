"""The edits of a review: one JSON file per image in the output directory. See docs/formats.md."""

import json
import os
import unicodedata
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Literal

import msgspec

from saliency_cli.errors import FileError
from saliency_cli.io.box_files import Hint
from saliency_cli.io.digests import compute_digest
from saliency_cli.io.files import write_file
from saliency_cli.io.stroke_store import EDIT_DIRECTORY_NAME

Status = Literal["unreviewed", "approved", "rejected"]


class Edit(msgspec.Struct, frozen=True):
    """What the user did to one image in a review."""

    version: Literal[1] = 1
    status: Status = "unreviewed"
    history: tuple[Hint, ...] = ()
    """The image's hints, oldest first. It is empty if only `status` was ever set."""
    undone: tuple[Hint, ...] = ()
    """The hints that undo removed from `history`, the next one to redo last."""
    revision: int = 0
    """The number of changes to `history`, by which a page notices that it is stale."""

    @property
    def hint(self) -> Hint | None:
        """The hint that overrides the hints file and the output's own, if there is one."""
        return self.history[-1] if self.history else None


class EditStore:
    """The edits in `output_directory`.

    An edit belongs to an image's `name` below its input directory and to its `source` digest.
    """

    def __init__(self, output_directory: Path) -> None:
        self._directory = output_directory / EDIT_DIRECTORY_NAME

    def has_name(self, name: str) -> bool:
        """Return whether an image of this `name` had an edit at the time of the first call."""
        return bool(self._name_digests) and _compute_name_digest(name) in self._name_digests

    def read_edit(self, name: str, source: str) -> Edit:
        """Return the saved edit, or an empty one. Raise FileError if its file is invalid."""
        path = self._get_path(name, source)
        try:
            return msgspec.convert(json.loads(path.read_bytes()), Edit)
        except FileNotFoundError:
            return Edit()
        except (OSError, ValueError) as error:
            raise FileError(
                f"its edit {path} is damaged or needs a later saliency-cli: {error}"
            ) from error

    def update_edit(self, name: str, source: str, change: Callable[[Edit], Edit]) -> Edit:
        """Save and return `change(edit)`. No concurrent update is lost, and no batch delays it."""
        from filelock import FileLock

        try:
            with FileLock(self._directory / "lock", mode=0o666):
                edit = change(self.read_edit(name, source))
                # Python's JSON, unlike msgspec's, accepts a name that is not UTF-8.
                content = json.dumps({"name": name, **msgspec.to_builtins(edit)})
                write_file(self._get_path(name, source), content.encode())
        except OSError as error:
            raise FileError(f"cannot write to {self._directory}: {error.strerror}") from error
        return edit

    @cached_property
    def _name_digests(self) -> set[str]:
        file_names = os.listdir(self._directory) if self._directory.is_dir() else ()
        return {file_name.partition("-")[0] for file_name in file_names}

    def _get_path(self, name: str, source: str) -> Path:
        return self._directory / f"{_compute_name_digest(name)}-{source}.json"


def _compute_name_digest(name: str) -> str:
    return compute_digest(unicodedata.normalize("NFC", name))
