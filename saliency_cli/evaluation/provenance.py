"""What produced the scores: each method's settings and weights, and digests of the input files."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from saliency_cli.batch.manifest import Manifest
from saliency_cli.errors import FileError, UsageError
from saliency_cli.evaluation.datasets import Dataset
from saliency_cli.io.decode import Source
from saliency_cli.io.digests import compute_digest
from saliency_cli.io.run_record import RunRecord
from saliency_cli.io.tags import Tag


def describe_method(tags: Mapping[Path, Tag], record: RunRecord | None) -> dict[str, Any]:
    """Return how this tool made one method's maps. It is empty for other tools' maps.

    Args:
        tags: The tag of each map that has one, by absolute path, in the order of the samples.
        record: The run record in the maps' directory.
    """
    # A map whose hint names a method was not made with the run's settings.
    unhinted = {path: tag for path, tag in tags.items() if not (tag.hint and tag.hint.method)}
    if not unhinted:
        return {}
    header = record.header if record and _has_recorded_map(record, unhinted) else {}
    return {
        "settings": header.get("config"),
        "weights": header.get("weights"),
        "versions": header.get("versions"),
        "config_digest": next(iter(unhinted.values())).config or None,
        "sources_digest": compute_digest("".join(tag.source for tag in tags.values())),
        "hinted_maps": sum(any(tag.hint or ()) for tag in tags.values()),
    }


def describe_dataset(dataset: Dataset) -> dict[str, Any]:
    """Return the entry of `dataset` in `summary.json`. docs/formats.md specifies it."""

    def compute_column_digest(sources: Sequence[Source | None]) -> str:
        names = (sample.name for sample in dataset.samples)
        digests = zip(names, map(compute_source_digest, sources), strict=True)
        return compute_digest(json.dumps(sorted(digests)))

    _, masks, maps, images = zip(*dataset.samples, strict=True)
    return {
        "masks_digest": compute_column_digest(masks),
        "photos_digest": compute_column_digest(images) if dataset.has_images else None,
        "rows": {
            name: {"settings": None, "weights": None}
            | dict(dataset.provenance.get(name, {}))
            | {"maps_digest": compute_column_digest(sources)}
            for name, sources in zip(dataset.method_names, zip(*maps, strict=True), strict=True)
        },
    }


def compute_source_digest(source: object) -> str:
    """Return the digest of a file or an in-memory image, or "" if it is None or unreadable."""
    with suppress(FileError):
        if isinstance(source, Path):
            return compute_digest("", source)
        return compute_digest(np.asarray(source).tobytes()) if source is not None else ""
    return ""


def _has_recorded_map(record: RunRecord, tags: Mapping[Path, Tag]) -> bool:
    """Return whether the run of `record` made any map in `tags`.

    The directory's latest run may have been on other images, or other maps may have been copied
    over its outputs, in which case the manifest has other checksums.
    """
    root, checksums = record.directory.absolute(), {}
    with suppress(UsageError):  # The manifest has a later format version.
        checksums = {entry.name: entry.checksum for entry in Manifest(root)}
    return any(
        (tag := tags.get(root / name)) and tag.checksum in ("", checksums.get(name, tag.checksum))
        for line in record.lines
        for name in line.get("outputs", ())
    )
