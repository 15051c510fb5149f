"""Compare a summary with a stored one, as a regression check in CI."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import dropwhile, product, zip_longest
from pathlib import Path
from typing import NamedTuple

from saliency_cli.config.validation import find_closest_name
from saliency_cli.errors import UsageError
from saliency_cli.evaluation.metrics import METRICS
from saliency_cli.evaluation.results import COUNT_COLUMNS, Row, replace_unprintable
from saliency_cli.io.csv_files import parse_number, read_rows

_COMPARED_COLUMNS = ("images", *METRICS)
_KNOWN_COLUMNS = (
    "name",
    "dataset",
    *_COMPARED_COLUMNS,
    "seconds",
    "baseline",
    *COUNT_COLUMNS,
    "conventions",
)
_MAX_ROUNDING_ERROR = 5e-7  # `summary.csv` has six decimals.


class Deviation(NamedTuple):
    """A `column` of a summary `row` that deviates. `row` is None if there is no such value."""

    row: Row | None
    column: str
    message: str


def read_expected_rows(path: Path) -> list[Row]:
    """Return the rows of the `summary.csv` at `path`, which may omit rows, columns and cells.

    Anything that cannot be parsed raises UsageError, because an ignored value would always pass.
    """
    # Leading lines with a single cell are a title.
    lines = list(dropwhile(lambda line: not any(line[1][1:]), read_rows(path)))
    columns = _parse_header(path, lines[0][1] if lines else [])
    rows = []
    for line_number, cells in lines[1:]:
        row: Row = {"dataset": ""}
        for column, cell in zip_longest(columns, cells, fillvalue=""):
            if cell and not column:
                raise UsageError(f"{path}, line {line_number}: {cell!r:.40} has no column heading")
            try:
                if cell:
                    row[column] = parse_number(cell) if column in _COMPARED_COLUMNS else cell
            except ValueError as error:
                raise UsageError(f"{path}, line {line_number}, {column}: {error}") from None
        if "name" not in row:
            raise UsageError(f"{path}, line {line_number} has no name")
        rows.append(row)
    if not any(METRICS.keys() & row.keys() for row in rows):
        raise UsageError(f"{path} holds no metric to compare with")
    return rows


def find_violations(
    summary: Sequence[Row], expected_rows: Sequence[Row], tolerance: float, *, only_worse: bool
) -> Iterator[str]:
    """Yield the message of each of `find_deviations`."""
    for deviation in find_deviations(summary, expected_rows, tolerance, only_worse=only_worse):
        yield deviation.message


def find_deviations(
    summary: Sequence[Row], expected_rows: Sequence[Row], tolerance: float, *, only_worse: bool
) -> Iterator[Deviation]:
    """Yield each value of `expected_rows` from which `summary` deviates.

    If both have a single dataset, its name is not compared, because it comes from a directory name.

    Args:
        summary: The rows of `Evaluation.summary`.
        expected_rows: The result of `read_expected_rows`.
        tolerance: The maximum absolute deviation of a metric. The image count must be equal.
        only_worse: Whether to accept any improvement of a metric.
    """
    has_several_datasets = any(
        len({row["dataset"] for row in rows}) > 1 for rows in (summary, expected_rows)
    )
    for expected in expected_rows:
        rows = filter_rows(summary, "name", expected["name"])
        dataset_name = expected["dataset"] if has_several_datasets else ""
        if dataset_name:
            rows = filter_rows(rows, "dataset", dataset_name)
        if not rows:
            label = expected["name"] + f" on {dataset_name}" * bool(dataset_name)
            yield Deviation(None, "", f"{label} is in the stored summary, but was not evaluated")
        for row, column in product(rows, filter(expected.__contains__, _COMPARED_COLUMNS)):
            label = row["name"] + f" on {row['dataset']}" * has_several_datasets
            if row.get(column) is None:
                message = f"{label}: {column} is in the stored summary, but was not computed"
                yield Deviation(None, column, message)
                continue
            metric, deviation = METRICS.get(column), row[column] - expected[column]
            if metric and only_worse:
                error, relation = deviation if metric.lower_is_better else -deviation, "worse than"
            else:
                error, relation = abs(deviation), "not"
            max_error = tolerance if metric else 0
            if not error <= max_error + _MAX_ROUNDING_ERROR:  # NaN is a violation too.
                message = (
                    f"{label}: {column} is {row[column]:.6g}, {relation} the stored "
                    f"{expected[column]:.6g}" + f" (tolerance {max_error:g})" * bool(max_error)
                )
                yield Deviation(row, column, message)


def _parse_header(path: Path, header: Sequence[str]) -> list[str]:
    """Return the column name for each heading, which may be a metric's title or be empty."""
    aliases = {_normalize_heading(metric.title): name for name, metric in METRICS.items()}
    aliases |= {_normalize_heading(name): name for name in ("", *_KNOWN_COLUMNS)}
    if "name" not in map(_normalize_heading, header):
        raise UsageError(f"{path} is not a summary.csv: its header needs `name` and a metric")
    columns = []
    for heading in header:
        column = aliases.get(_normalize_heading(heading))
        if column is None:
            raise UsageError(
                f"{path}: unknown column {heading!r:.40}; delete it, or did you mean "
                f"{find_closest_name(heading.lower(), _KNOWN_COLUMNS)}?"
            )
        if column and column in columns:
            raise UsageError(f"{path} has the column {column} twice")
        columns.append(column)
    return columns


def filter_rows(rows: Sequence[Row], column: str, name: str) -> list[Row]:
    """Return the rows whose `column` is `name`. If there are none, ignore case."""
    name = normalize_name(name)
    return [row for row in rows if normalize_name(row[column]) == name] or [
        row for row in rows if normalize_name(row[column]).casefold() == name.casefold()
    ]


def _normalize_heading(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.casefold())


@lru_cache(maxsize=1024)
def normalize_name(name: str) -> str:
    """Return `name` in a form that is the same after a round trip through a spreadsheet."""
    # A spreadsheet may or may not have removed the apostrophe that escapes a formula.
    words = replace_unprintable(name).lstrip("'").split()
    return unicodedata.normalize("NFKC", " ".join(words))
