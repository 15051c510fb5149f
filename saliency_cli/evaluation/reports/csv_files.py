"""The CSV files: every row of the results, with six decimals."""

import csv
import io
from collections.abc import Iterable, Iterator
from typing import Any

from saliency_cli.evaluation.results import Evaluation, Row, replace_unprintable


def format_csv_files(evaluation: Evaluation) -> Iterator[tuple[str, str]]:
    """Yield the name and the text of each CSV file of `evaluation`."""
    # A summary is often copied without the rest of the report, so it states its conventions.
    conventions = {"conventions": evaluation.metric_conventions_text}
    yield "summary.csv", format_csv(row | conventions for row in evaluation.summary)
    yield "per_image.csv", format_csv(evaluation.per_image)
    yield "curves.csv", format_csv(evaluation.curves)
    if evaluation.differences:
        yield "differences.csv", format_csv(map(_format_p_values, evaluation.differences))
    if evaluation.config.evaluate.by_folder:
        yield "by_folder.csv", format_csv(row | conventions for row in evaluation.by_folder)


def format_csv(rows: Iterable[Row]) -> str:
    """Return `rows` as CSV text. All must have the same keys, which become the header."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    for index, row in enumerate(rows):
        if index == 0:
            writer.writerow(row)
        writer.writerow(map(_format_cell, row.values()))
    return buffer.getvalue()


def _format_p_values(row: Row) -> Row:
    """Use significant digits, because six decimals would round a small p-value to 0."""
    return row | {key: f"{row[key]:.6g}" for key in ("p_value", "p_holm")}


def _format_cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.6f}"
    if isinstance(value, str):
        # A leading apostrophe prevents a spreadsheet from evaluating a name as a formula.
        return "'" * value.lstrip().startswith(("=", "+", "-", "@")) + replace_unprintable(value)
    return int(value) if isinstance(value, bool) else value
