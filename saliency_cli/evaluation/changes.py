"""Explain a failed `--expect` by what changed since the report beside the stored summary."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from saliency_cli import __version__
from saliency_cli.errors import SaliencyError, format_truncated_list
from saliency_cli.evaluation.expectations import (
    filter_rows,
    find_deviations,
    find_violations,
    normalize_name,
)
from saliency_cli.evaluation.metrics import METRICS
from saliency_cli.evaluation.provenance import describe_dataset
from saliency_cli.evaluation.results import Evaluation, Row, replace_unprintable
from saliency_cli.io.csv_files import parse_number, read_rows

_MAX_IMAGE_COUNT = 5
_MAX_ROUNDING_ERROR = 1e-6  # `per_image.csv` has six decimals.
_DIGEST_LABELS = {
    "masks_digest": "the masks",
    "photos_digest": "the photos",
    "sources_digest": "the images that the maps were made from",
    "config_digest": "the digest of the release, settings and weights",
    "maps_digest": "the map files",
}
# What reading a truncated or edited file can raise.
_READ_ERRORS = (SaliencyError, OSError, ValueError, LookupError, TypeError, AttributeError)


def check_expectations(evaluation: Evaluation, expected_rows: Sequence[Row]) -> list[str]:
    """Return a message for each deviation from `expected_rows`, and then what changed.

    Call it before `write_report`, which may replace the files beside `evaluate.expect`.
    """
    settings = evaluation.config.evaluate
    deviations = list(
        find_deviations(
            evaluation.summary, expected_rows, settings.tolerance, only_worse=settings.only_worse
        )
    )
    messages = [deviation.message for deviation in deviations]
    # Each method is explained once, by its first deviating metric.
    columns: dict[tuple[str, str], str] = {}
    for row, column, _ in deviations:
        if row and columns.get(key := (row["dataset"], row["name"])) not in METRICS:
            columns[key] = column
    if not (columns and settings.expect):
        return messages
    for name, explain_rows in (
        ("summary.json", _compare_provenance),
        ("per_image.csv", _compare_images),
    ):
        if (path := Path(settings.expect).with_name(name)).is_file():
            try:
                messages += map(replace_unprintable, explain_rows(evaluation, columns, path))
            except _READ_ERRORS:
                messages.append(f"{path} cannot be read as part of a report, so it is not compared")
    if len(messages) > len(deviations) and _is_other_report(Path(settings.expect), expected_rows):
        messages.append(
            f"The values of {settings.expect} differ from the summary.json beside it, "
            "which may be of another run"
        )
    return messages


def _is_other_report(summary_path: Path, expected_rows: Sequence[Row]) -> bool:
    """Return whether the `summary.json` beside `summary_path` deviates from `expected_rows`."""
    try:
        summary = json.loads(summary_path.with_name("summary.json").read_bytes())["summary"]
        return any(find_violations(summary, expected_rows, 1e-3, only_worse=False))
    except _READ_ERRORS:
        return False


def _compare_provenance(
    evaluation: Evaluation, columns: Mapping[tuple[str, str], str], path: Path
) -> Iterator[str]:
    """Yield what differs from the `summary.json` at `path`, for each key of `columns`."""
    document = json.loads(path.read_bytes())
    if "datasets" not in document:
        yield f"{path} has format version {document['version']}, which records no provenance"
        return
    stored_rows = [
        {"dataset": dataset_name, "name": name, "values": _flatten_provenance(dataset, name)}
        for dataset_name, dataset in document["datasets"].items()
        for name in (*dataset["rows"], *evaluation.datasets[0].baselines)
    ]
    stored_common = {
        "the release": document["saliency-cli"],
        "masks.level": document["config"]["masks"]["level"],
    }
    common = {"the release": __version__, "masks.level": evaluation.config.masks.level}
    datasets = {dataset.name: describe_dataset(dataset) for dataset in evaluation.datasets}
    for dataset_name, name in columns:
        for row in _select_rows(stored_rows, evaluation, dataset_name, name):
            old = stored_common | row["values"]
            new = common | _flatten_provenance(datasets[dataset_name], name)
            if changes := _list_changes(old, new):
                text = f"changed since {path}: {format_truncated_list(changes, 20)}"
            else:
                text = f"the settings, weights and files are those of {path}"
            yield f"{_format_label(evaluation, dataset_name, name)}: {text}"


def _flatten_provenance(dataset: Mapping[str, Any], method_name: str) -> dict[str, Any]:
    """Return the values of `describe_dataset` that concern one method, by their label."""
    row = dict(dataset["rows"].get(method_name, {}))
    values = _flatten_mapping(row.pop("settings", None) or {})
    values |= {
        f"the weights {name}": value for name, value in (row.pop("weights", 0) or {}).items()
    }
    values |= row.pop("versions", None) or {}
    return values | {key: value for key, value in dataset.items() if key != "rows"} | row


def _flatten_mapping(mapping: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in mapping.items():
        name = prefix + key
        values |= _flatten_mapping(value, f"{name}.") if isinstance(value, dict) else {name: value}
    return values


def _list_changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """Describe each value that differs between two results of `_flatten_provenance`."""
    keys = [key for key in new if key in old and old[key] != new[key]]
    if "config_digest" in keys and set(keys) - _DIGEST_LABELS.keys():
        keys.remove("config_digest")  # A setting, a weights file or the release explains it.
    changes = [
        _DIGEST_LABELS.get(key) or f"{key} ({json.dumps(old[key])} -> {json.dumps(new[key])})"
        for key in keys
    ]
    if old.get("method") == new.get("method"):  # Another method has other keys throughout.
        changes += [f"{key} (added)" for key in new if key not in old]
        changes += [f"{key} (removed)" for key in old if key not in new]
    return changes


def _compare_images(
    evaluation: Evaluation, columns: Mapping[tuple[str, str], str], path: Path
) -> Iterator[str]:
    """Yield the images that are new, missing or changed since the `per_image.csv` at `path`."""
    (_, header), *lines = read_rows(path)
    stored_rows = [dict(zip(header, cells, strict=True)) for _, cells in lines]
    rows = list(evaluation.per_image)
    for (dataset_name, name), column in columns.items():
        old, new = (
            {
                normalize_name(row["image"]): row
                for row in _select_rows(table, evaluation, dataset_name, name)
            }
            for table in (stored_rows, rows)
        )
        if not (old and new):  # A baseline has no such rows.
            continue
        label = _format_label(evaluation, dataset_name, name)
        for kind, names in (("added", new.keys() - old), ("removed", old.keys() - new)):
            if names:
                yield f"{label}: images {kind}: {format_truncated_list(sorted(names))}"
        values = [
            (image, parse_number(old[image][column]), row[column])
            for image, row in new.items()
            if old.get(image, {}).get(column) and row.get(column) is not None
        ]
        values.sort(key=lambda value: -abs(value[2] - value[1]))
        changes = [
            f"{image} ({before:.4g} -> {after:.4g})"
            for image, before, after in values
            if abs(after - before) > _MAX_ROUNDING_ERROR
        ]
        if changes:
            images = format_truncated_list(changes, _MAX_IMAGE_COUNT)
            yield f"{label}: {column} changed most on {images}"


def _select_rows(
    rows: Sequence[Row], evaluation: Evaluation, dataset_name: str, name: str
) -> list[Row]:
    """Return the `rows` of one method. As in `find_deviations`, a sole dataset has any name."""
    if len(evaluation.datasets) > 1 or len({row["dataset"] for row in rows}) > 1:
        rows = filter_rows(rows, "dataset", dataset_name)
    return filter_rows(rows, "name", name)


def _format_label(evaluation: Evaluation, dataset_name: str, name: str) -> str:
    return name + f" on {dataset_name}" * (len(evaluation.datasets) > 1)
