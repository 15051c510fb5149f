"""Build the rows of a version 2 manifest for a directory that release 0.1.0 or 0.2.0 wrote."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from saliency_cli.errors import FileError
from saliency_cli.io.digests import compute_digest
from saliency_cli.io.run_record import RECORD_NAME, RunRecord, read_record
from saliency_cli.io.tags import read_tag


def migrate_manifest(directory: Path, rows: list[Any]) -> list[Any]:
    """Return version 2 rows for the outputs in the run record, followed by `rows` in version 2.

    A version 1 row has no hint. The record has the hints of the latest run's outputs, and those
    of all other outputs are unknown.
    """
    record = read_record(directory) or RunRecord(directory, {}, [])
    migrated, hints = [], {}
    for line in record.lines:
        for name in line.get("outputs", ()):
            hints[name] = list(line.get("hint", {}).values())
            with suppress(FileError):
                migrated.append(
                    _build_row(directory, name, record.get_image_path(line), hints[name])
                )
    for row in rows:
        match row:
            case [str(stem), str(suffix), checksum, command, source, group, "", _]:
                row = [stem, suffix, checksum, [command, source], group]
            case [str(stem), str(suffix), checksum, command, source, _, image_name, directory_id]:
                hint = hints.get(stem + suffix)
                row = [stem, suffix, checksum, [command, source, image_name, directory_id, hint]]
        migrated.append(row)
    return migrated


def _build_row(directory: Path, name: str, image_path: Path, hint: list[Any]) -> list[Any]:
    """Return the row of the output `name` of `image_path`, or [] if its tag does not support one.

    A version 1 tag has no checksum, so its file may hold a manual edit. If the file is newer than
    the record, it gets no row. Otherwise its hint is unknown, so a run may only move it.
    """
    path = directory / name
    keeps_extension = path.name.startswith((f"{image_path.name}.", f"{image_path.name}-"))
    suffix = path.name.removeprefix(image_path.name if keeps_extension else image_path.stem)
    stem, tag = name.removesuffix(suffix), read_tag(path)
    image_name = name.removesuffix(path.name) + image_path.name
    if tag and tag.version == 2:
        return [stem, suffix, tag.checksum, [tag.command, tag.source, image_name, [], hint]]
    if (
        tag
        and tag.version == 1
        and path.stat().st_mtime <= (directory / RECORD_NAME).stat().st_mtime
    ):
        source = compute_digest("", image_path)
        return [stem, suffix, compute_digest("", path), [tag.command, source, image_name, [], None]]
    return []
