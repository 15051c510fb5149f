"""The run record: one JSON object per line, beside the outputs. docs/formats.md specifies it."""

import json
import os
import platform
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from saliency_cli import __version__
from saliency_cli.errors import FileError, UsageError
from saliency_cli.io.box_files import NO_HINT, Hint
from saliency_cli.io.files import replace_atomically, write_file

RecordLine = dict[str, Any]

RECORD_NAME = "saliency-run.jsonl"
PLAN_NAME = ".saliency-plan"
_FORMAT, _VERSION = "saliency-run", 2
_LIBRARIES = ("numpy", "scipy", "pillow", "opencv-python-headless", "scikit-image", "onnxruntime")


class RunRecord(NamedTuple):
    """The latest run into `directory`. `lines` has one item per image."""

    directory: Path
    header: RecordLine
    lines: list[RecordLine]
    is_complete: bool = True

    def get_image_path(self, line: RecordLine) -> Path:
        """Return the path of a line's image. Without the header's `directory`, it is as typed."""
        start = self.header.get("directory")
        base = os.path.join(os.path.realpath(self.directory), start) if start else ""
        return Path(os.path.normpath(base), line["image"])


def read_record(directory: Path, name: str = RECORD_NAME) -> RunRecord | None:
    """Return the record in `directory`, of any version, or None if there is no readable one."""
    path = directory / name
    with suppress(OSError, ValueError, LookupError, TypeError):
        header, *lines = map(json.loads, path.read_bytes().splitlines() if path.is_file() else ())
        if header["format"] == _FORMAT:
            is_complete = {"complete": True} in lines[-1:]
            return RunRecord(directory, header, [x for x in lines if "image" in x], is_complete)
    return None


@contextmanager
def write_record(
    directory: Path, header: RecordLine, pending_lines: Sequence[RecordLine]
) -> Iterator[Callable[[RecordLine], object]]:
    """Yield a function that appends a line. An interrupted run's record is marked incomplete.

    Until the run is complete, PLAN_NAME holds `pending_lines`, so that even a killed run can be
    reviewed. If the block raises UsageError, both files are left as they were.
    """
    header = {
        "format": _FORMAT,
        "version": _VERSION,
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": _get_versions(),
        "directory": get_relative_path(".", directory),
        **header,
    }
    plan_path = directory / PLAN_NAME
    previous_plan = plan_path.read_bytes() if plan_path.is_file() else None
    interruption: BaseException | None = None
    with (
        replace_atomically(directory / RECORD_NAME) as path,
        path.open("w", encoding="utf-8") as file,
    ):

        def append_line(line: RecordLine) -> None:
            file.write(_format_lines([line]))

        append_line(header)
        with suppress(FileError):  # On a full disk, each image reports its own failure.
            write_file(plan_path, _format_lines([header, *pending_lines]).encode())
        try:
            yield append_line
        except UsageError:
            if previous_plan:
                write_file(plan_path, previous_plan)
            else:
                plan_path.unlink(missing_ok=True)
            raise
        except BaseException as error:
            interruption = error
        append_line({"complete": interruption is None})
    if interruption:
        raise interruption
    plan_path.unlink(missing_ok=True)


def replace_line(directory: Path, header: RecordLine, line: RecordLine) -> None:
    """Put `line` in place of its image's, if the record has this `header`. Hold the lock."""
    if (record := read_record(directory)) and record.header == header:
        lines = [line if old["image"] == line["image"] else old for old in record.lines]
        content = _format_lines([header, *lines, {"complete": record.is_complete}])
        write_file(directory / RECORD_NAME, content.encode())


def format_hint(hint: Hint | None) -> RecordLine:
    """Return the keys that `hint` adds to a line."""
    return {"hint": hint._asdict()} if hint and any(hint) else {}


def parse_hint(line: RecordLine) -> Hint:
    """Return the hint in a `line` of any version."""
    return msgspec.convert(list(line["hint"].values()), Hint) if "hint" in line else NO_HINT


def _format_lines(lines: Iterable[RecordLine]) -> str:
    return "".join(json.dumps(line) + "\n" for line in lines)


def get_relative_path(path: Path | str, start: Path) -> str:
    """Return `path` relative to `start`, with links resolved; absolute if on another drive."""
    with suppress(ValueError):
        return os.path.relpath(os.path.realpath(path), os.path.realpath(start))
    return os.path.realpath(path)


def _get_versions() -> dict[str, str]:
    from importlib import metadata

    versions = {"saliency-cli": __version__, "python": platform.python_version()}
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions
