"""`summary.tex`: one table with a row per method and a group of columns per dataset."""

import re
from collections.abc import Mapping, Sequence
from statistics import fmean

from saliency_cli.evaluation.metrics import resolve_metric_names
from saliency_cli.evaluation.reports import tables, verdicts
from saliency_cli.evaluation.results import Evaluation, Row, ScoredDataset, replace_unprintable

_COMPACT_METRICS = ("max_f", "weighted_f", "mae", "s_measure")  # For several datasets.
# These need no package, and remain visible in monochrome print.
_RANK_COMMANDS: dict[int | None, str] = {0: r"\textbf", 1: r"\underline", 2: r"\textit"}
_MARK = r"\rlap{$^*$}"  # It has no width, so that the digits stay aligned.
_SYMBOLS = {
    "max_f": r"$F_\beta^{\max}$",
    "mean_f": r"$F_\beta^{\mathrm{mean}}$",
    "adaptive_f": r"$F_\beta^{\mathrm{adp}}$",
    "weighted_f": r"$F_\beta^{w}$",
    "s_measure": r"$S_\alpha$",
    "max_e": r"$E_\xi^{\max}$",
    "mean_e": r"$E_\xi^{\mathrm{mean}}$",
    "adaptive_e": r"$E_\xi^{\mathrm{adp}}$",
}
_ESCAPES = {char: "\\" + char for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # At the start of a row, these two would be parsed as part of the line break.
    "*": "{*}",
}
_TEMPLATE = r"""%% Needs \usepackage{booktabs}. With graphicx too, a wide table shrinks to fit.
\begin{table*}
\centering\footnotesize
\setlength{\tabcolsep}{4pt}
\providecommand{\resizebox}[3]{#3}
\caption{%(caption)s}
\label{tab:%(label)s}
\smallskip
\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%%
\begin{tabular}{l*{%(columns)d}{c}}
\toprule
%(lines)s
\bottomrule
\end{tabular}}
\end{table*}
"""

# A key of `tables.NUMERIC_COLUMNS`, and the rows that hold its values, by method name.
_Column = tuple[str, dict[str, Row]]


def format_latex_table(evaluation: Evaluation) -> str:
    """Return the LaTeX source of the table. The baselines come last, and are not ranked."""
    datasets = evaluation.datasets
    groups = {
        dataset.name: columns
        for dataset in datasets
        if (columns := _create_metric_columns(evaluation, dataset))
    }
    columns = [column for group in groups.values() for column in group]
    columns += _create_time_columns(datasets)
    methods = list(dict.fromkeys(name for dataset in datasets for name in dataset.methods))
    lines = [
        *_format_group_headings(groups),
        _format_row(["Method", *(_format_heading(key) for key, _ in columns)]),
        *_format_section(evaluation, methods, columns, is_ranked=len(methods) > 1),
        *_format_section(evaluation, list(datasets[0].baselines), columns, is_ranked=False),
    ]
    return _TEMPLATE % {
        "caption": _format_caption(evaluation, is_ranked=len(methods) > 1),
        "label": "-".join(re.findall("[a-z0-9]+", " ".join(["saliency", *groups]).lower())),
        "columns": len(columns),
        "lines": "\n".join(lines),
    }


def _create_metric_columns(evaluation: Evaluation, dataset: ScoredDataset) -> list[_Column]:
    settings, rows = evaluation.config.evaluate, evaluation.get_summary_rows(dataset)
    metric_names: Sequence[str] = tables.list_headline_metrics(evaluation)
    if settings.latex_measures:
        metric_names = resolve_metric_names(settings.latex_measures)
    elif len(evaluation.datasets) > 1 and not settings.measures:
        metric_names = _COMPACT_METRICS
    rows_by_method = {row["name"]: row for row in rows}
    return [(name, rows_by_method) for name in metric_names if rows[0][name] is not None]


def _create_time_columns(datasets: Sequence[ScoredDataset]) -> list[_Column]:
    """Return a column of each method's mean time over `datasets`, or none if no time is known."""
    rows = {
        name: {"seconds": fmean(other.seconds[name] for other in datasets if name in other.seconds)}
        for dataset in datasets
        for name in dataset.seconds
    }
    return [("seconds", rows)] if rows else []


def _format_group_headings(groups: Mapping[str, list[_Column]]) -> list[str]:
    cells, rules, first_column = [""], [], 2
    for name, columns in groups.items():
        cells.append(rf"\multicolumn{{{len(columns)}}}{{c}}{{{_escape_latex(name)}}}")
        rules.append(rf"\cmidrule(lr){{{first_column}-{first_column + len(columns) - 1}}}")
        first_column += len(columns)
    return [_format_row(cells), " ".join(rules)]


def _format_heading(key: str) -> str:
    metric = tables.NUMERIC_COLUMNS[key]
    arrow = r"$\downarrow$" if metric.lower_is_better else r"$\uparrow$"
    return rf"{_SYMBOLS.get(key, metric.title)}\,{arrow}"


def _format_section(
    evaluation: Evaluation,
    method_names: Sequence[str],
    columns: Sequence[_Column],
    *,
    is_ranked: bool,
) -> list[str]:
    """Return a rule and one line per method. If `is_ranked`, highlight the best three values."""
    lines = [[_escape_latex(name)] for name in method_names]
    for key, rows_by_method in columns:
        rows = [rows_by_method.get(name, {}) for name in method_names]
        for cells, row, rank in zip(lines, rows, tables.rank_rows(rows, key), strict=True):
            text = "--" if row.get(key) is None else tables.format_value(row, key)
            is_highlighted = is_ranked and rank in _RANK_COMMANDS
            text = f"{_RANK_COMMANDS[rank]}{{{text}}}" if is_highlighted else text
            cells.append(text + _MARK * tables.differs_from_reference(evaluation, row, key))
    return [r"\midrule", *map(_format_row, lines)] if lines else []


def _format_caption(evaluation: Evaluation, *, is_ranked: bool) -> str:
    *others, last = (_escape_latex(dataset.name) for dataset in evaluation.datasets)
    sentences = [
        f"Results on {', '.join(others)}{' and ' * bool(others)}{last}.",
        r"$\uparrow$: higher is better; $\downarrow$: lower is better.",
    ]
    if is_ranked:
        sentences.append(
            r"The \textbf{best}, \underline{second} and \textit{third} methods are marked."
        )
    sentences += map(_escape_latex, (*verdicts.describe_tests(evaluation), *evaluation.notes))
    # A score on a subset of the images must not be mistaken for one on all of them.
    sentences += [
        f"{_escape_latex(row['name'])} is scored on {row['images']} of the "
        f"{row['images'] + row['missing_maps']} images of {_escape_latex(row['dataset'])}."
        for row in evaluation.summary
        if row["missing_maps"] and not row["baseline"]
    ]
    return " ".join(sentences)


def _format_row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _escape_latex(text: str) -> str:
    return "".join(_ESCAPES.get(char, char) for char in replace_unprintable(text))
