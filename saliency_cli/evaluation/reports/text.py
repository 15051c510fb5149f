"""The summary tables as text: aligned for the terminal, and as Markdown for `summary.md`."""

import re
import textwrap

from saliency_cli.evaluation.reports import tables, verdicts
from saliency_cli.evaluation.results import Evaluation, replace_unprintable


def format_terminal_summary(evaluation: Evaluation) -> str:
    """Return the headline metrics, the differences between methods, and the notes."""
    # The terminal's encoding may lack the arrows.
    metric_names = tables.list_headline_metrics(evaluation)
    summaries = tables.create_summary_tables(evaluation, metric_names, has_arrows=False)
    differences = tables.create_difference_table(evaluation, ("max_f", "mae"), has_arrows=False)
    blocks = [_align_table(table) + "\n" for table in (*summaries, differences) if table.rows]
    notes = [textwrap.fill(replace_unprintable(note), 100) for note in _list_notes(evaluation)]
    return "\n".join(blocks + notes)


def format_markdown_summary(evaluation: Evaluation) -> str:
    """Return a table of all metrics for each dataset, with the best values in bold."""
    blocks = []
    for table in tables.create_summary_tables(evaluation, evaluation.metric_names, has_arrows=True):
        rows = [table.header, [":--"] + ["--:"] * (len(table.header) - 1)]
        rows += [
            [
                (f"**{cell}**" if (index, column) in table.best_cells else _escape_markdown(cell))
                + r"\*" * ((index, column) in table.marked_cells)
                for column, cell in enumerate(row)
            ]
            for index, row in enumerate(table.rows)
        ]
        body = "\n".join(f"| {' | '.join(row)} |" for row in rows)
        blocks += [f"## {_escape_markdown(table.title)}", body]
    return "\n\n".join([*blocks, *map(_escape_markdown, _list_notes(evaluation))]) + "\n"


def _list_notes(evaluation: Evaluation) -> list[str]:
    """Return the paragraphs below the tables: the notes, the tests, the counts, the conventions."""
    counts = [
        f"{dataset.name}: {tables.format_counts(evaluation.get_summary_rows(dataset))}."
        for dataset in evaluation.datasets
    ]
    return [
        *evaluation.notes,
        *verdicts.describe_tests(evaluation),
        *counts,
        evaluation.metric_conventions_text,
    ]


def _align_table(table: tables.Table) -> str:
    rows = [[replace_unprintable(cell) for cell in row] for row in (table.header, *table.rows)]
    for column in {column for _, column in table.marked_cells}:
        for index, row in enumerate(rows, -1):
            row[column] += "*" if (index, column) in table.marked_cells else " "
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(
            cell.ljust(width) if column < table.text_column_count else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    ]
    return "\n".join([replace_unprintable(table.title), *lines])


def _escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&#~$])", r"\\\1", replace_unprintable(text))
