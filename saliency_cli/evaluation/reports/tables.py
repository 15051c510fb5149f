"""The human-readable tables, as cells of plain text. Each format escapes and highlights them."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from saliency_cli.evaluation.metrics import METRICS, Metric, list_metrics
from saliency_cli.evaluation.results import COUNT_COLUMNS, Evaluation, Row
from saliency_cli.evaluation.significance import SIGNIFICANCE_LEVEL

NUMERIC_COLUMNS = METRICS | {"seconds": Metric("time (s)", "default", lower_is_better=True)}


class Table(NamedTuple):
    """A table of formatted cells.

    Attributes:
        text_column_count: The number of leading columns that hold names. The others hold numbers.
        best_cells: The row and column index of each metric's best value among the methods.
        marked_cells: Those of each value that differs significantly from the reference's.
    """

    title: str
    header: list[str]
    rows: list[list[str]]
    text_column_count: int
    best_cells: Collection[tuple[int, int]] = ()
    marked_cells: Collection[tuple[int, int]] = ()


def format_value(row: Row, column: str) -> str:
    """Return `row[column]` with the decimals of its metric, or a dash if it is missing."""
    value = row.get(column)
    return "-" if value is None else f"{value:.{NUMERIC_COLUMNS[column].decimals}f}"


def format_heading(column: str, *, has_arrow: bool) -> str:
    """Return the title of `column`. The arrow points in the direction of better values."""
    metric = NUMERIC_COLUMNS[column]
    return metric.title + f"\N{NO-BREAK SPACE}{'↓' if metric.lower_is_better else '↑'}" * has_arrow


def differs_from_reference(evaluation: Evaluation, row: Row, column: str) -> bool:
    """Return whether `column` of the summary `row` differs significantly from the reference's."""
    difference = evaluation.get_difference(
        row.get("dataset", ""), row.get("name", ""), evaluation.reference, column
    )
    return difference is not None and difference["p_holm"] < SIGNIFICANCE_LEVEL


def rank_rows(rows: Sequence[Row], column: str) -> list[int | None]:
    """Return each row's rank by its rounded `column`: 0 is best, None is a baseline or no value."""
    sign = -1 if NUMERIC_COLUMNS[column].lower_is_better else 1
    values = {
        index: sign * float(format_value(row, column))
        for index, row in enumerate(rows)
        if row.get(column) is not None and not row.get("baseline")
    }
    ranked_values = sorted(values.values(), reverse=True)
    return [ranked_values.index(values[i]) if i in values else None for i in range(len(rows))]


def list_headline_metrics(evaluation: Evaluation) -> list[str]:
    """Return the metrics that the user selected or, by default, the headline ones."""
    if evaluation.config.evaluate.measures:
        return evaluation.metric_names
    headline_names = (*list_metrics("headline"), "segment_f")
    return [name for name in evaluation.metric_names if name in headline_names]


def list_numeric_columns(rows: Sequence[Row], metric_names: Sequence[str]) -> list[str]:
    """Return those of `metric_names` and `seconds` for which any of `rows` has a value."""
    names = (*metric_names, "seconds")
    return [name for name in names if any(row.get(name) is not None for row in rows)]


def create_summary_tables(
    evaluation: Evaluation, metric_names: Sequence[str], *, has_arrows: bool
) -> list[Table]:
    """Return one table of `metric_names` per dataset, with the methods' times if known."""
    return [
        create_summary_table(
            evaluation, rows, list_numeric_columns(rows, metric_names), has_arrows=has_arrows
        )
        for rows in map(evaluation.get_summary_rows, evaluation.datasets)
    ]


def create_summary_table(
    evaluation: Evaluation, rows: Sequence[Row], columns: Sequence[str], *, has_arrows: bool
) -> Table:
    """Return the table of one dataset's summary `rows`. `columns` are in `NUMERIC_COLUMNS`."""
    best_cells, marked_cells = set(), set()
    for column_index, name in enumerate(columns, 2):
        for row_index, (row, rank) in enumerate(zip(rows, rank_rows(rows, name), strict=True)):
            if rank == 0:
                best_cells.add((row_index, column_index))
            if differs_from_reference(evaluation, row, name):
                marked_cells.add((row_index, column_index))
    header = ["name", "images", *(format_heading(name, has_arrow=has_arrows) for name in columns)]
    cells = [
        [row["name"], str(row["images"]), *(format_value(row, name) for name in columns)]
        for row in rows
    ]
    return Table(rows[0]["dataset"], header, cells, 1, best_cells, marked_cells)


def create_difference_table(
    evaluation: Evaluation, metric_names: Sequence[str], *, has_arrows: bool
) -> Table:
    """Return each method minus the reference in `metric_names`, or else in the first metric."""
    computed_names, reference = evaluation.metric_names, evaluation.reference
    columns = [name for name in metric_names if name in computed_names] or computed_names[:1]
    rows = []
    for dataset in evaluation.datasets:
        for name in dataset.methods:
            differences = [
                evaluation.get_difference(dataset.name, name, reference, column)
                for column in columns
            ]
            if cells := [_format_difference(row) for row in differences if row]:
                rows.append([dataset.name, name, *cells])
    header = ["data set", "name", *(format_heading(name, has_arrow=has_arrows) for name in columns)]
    return Table(f"Each method minus {reference}, with 95 % intervals", header, rows, 2)


def _format_difference(row: Row) -> str:
    """Return a row of `differences` as a verdict, if significant, its value and its interval."""
    metric = METRICS[row["measure"]]
    text = f"{row['difference']:+.{metric.decimals}f}"
    if row["low"] is not None:
        text += f" [{row['low']:+.{metric.decimals}f}, {row['high']:+.{metric.decimals}f}]"
    verdict = "better" if (row["difference"] < 0) == metric.lower_is_better else "worse"
    return f"{verdict} {text}" if row["p_holm"] < SIGNIFICANCE_LEVEL else text


def create_subdirectory_table(evaluation: Evaluation) -> Table:
    """Return the headline metrics of each method on each subdirectory of masks."""
    columns = list_headline_metrics(evaluation)
    rows = [
        [row["dataset"], row["folder"], row["name"], str(row["images"])]
        + [format_value(row, name) for name in columns]
        for row in evaluation.by_folder
        if not row["baseline"]
    ]
    header = ["data set", "folder", "name", "images"]
    header += [format_heading(name, has_arrow=True) for name in columns]
    return Table("By subdirectory", header, rows, 3)


def format_counts(rows: Sequence[Row]) -> str:
    """Return the counts of empty masks, resized maps and so on in one dataset's summary `rows`."""
    rows = [row for row in rows if not row["baseline"]]
    # All methods have the same masks, but each has its own maps.
    totals = {
        key: (max if "masks" in key else sum)([row[key] for row in rows]) for key in COUNT_COLUMNS
    }
    return ", ".join(f"{count} {key.replace('_', ' ')}" for key, count in totals.items())
