"""The figures of a report: PR, F and ROC curves, the segment metrics, and the comparison grid."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes

from saliency_cli.evaluation.metrics import CURVES, list_metrics
from saliency_cli.evaluation.reports.grid import draw_grid, select_grid_samples
from saliency_cli.evaluation.results import Evaluation, Row, ScoredDataset, replace_unprintable
from saliency_cli.io.figures import (
    LINE_SPACING,
    add_legend,
    create_axes,
    disable_markup,
    get_line_height,
    render_figure,
    use_plot_style,
    wrap_label,
)
from saliency_cli.io.tags import PLOT_TAG, embed_tag

_LINE_STYLES = ("-", "--", "-.")
_BAR_WIDTH = 0.27
_MAX_BAR_LINE_LENGTH = 14  # Characters in a line of one label.
_BAR_AXIS_LENGTH = 82  # Characters that fit along the axis. For more, the figure is widened.
_MAX_SUFFIX_LENGTH = 50  # At four bytes per character, the file name still fits in 255 bytes.
_CURVE_PLOTS = {
    "pr": ("recall", "precision", "Recall", "Precision"),
    "f": ("threshold", "f", "Threshold", "F-measure"),
    "roc": ("false_positive_rate", "recall", "False positive rate", "True positive rate"),
}


def render_figures(evaluation: Evaluation) -> tuple[dict[str, bytes], dict[str, dict[str, bytes]]]:
    """Return the PNG and PDF files by file name, and the PNGs again by dataset name and kind."""
    datasets, files = evaluation.datasets, {}
    pngs: dict[str, dict[str, bytes]] = {dataset.name: {} for dataset in datasets}
    with use_plot_style(evaluation.config.evaluate.style):
        for dataset, suffix in zip(datasets, _create_file_suffixes(datasets), strict=True):
            for kind, axes in draw_figures(evaluation, dataset):
                png = embed_tag(render_figure(axes, "png"), PLOT_TAG)
                files[f"{kind}{suffix}.png"] = pngs[dataset.name][kind] = png
                files[f"{kind}{suffix}.pdf"] = render_figure(axes, "pdf")
    return files, pngs


def draw_figures(evaluation: Evaluation, dataset: ScoredDataset) -> Iterator[tuple[str, Axes]]:
    """Yield the kind and the axes of each figure of `dataset`. Call it inside `use_plot_style`."""
    title = replace_unprintable(dataset.name)
    curves = [
        dict(zip(CURVES, scores.compute_mean_curves(scores.is_scored), strict=True))
        | {"threshold": np.arange(256)}
        for scores in dataset.methods_and_baselines.values()
    ]
    for kind, (x, y, x_label, y_label) in _CURVE_PLOTS.items():
        axes, lines = create_axes(title, x_label, y_label), []
        for index, curve in enumerate(curves):
            # Precision is undefined at a threshold that selects nothing.
            points = curve["recall"] > 0 if kind == "pr" else slice(None)
            style = _get_line_style(index, len(dataset.methods))
            if len(curve[x][points]) == 1:
                style["marker"] = "o"
            lines += axes.plot(curve[x][points], curve[y][points], clip_on=False, **style)
        axes.set(xlim=(0, 255 if x == "threshold" else 1), ylim=(0, 1))
        add_legend(axes, lines, list(map(replace_unprintable, dataset.methods_and_baselines)))
        yield kind, axes
    if dataset.has_images:
        yield "segments", _draw_segment_bars(title, evaluation.get_summary_rows(dataset))
    if samples := select_grid_samples(dataset, evaluation.config):
        yield "grid", draw_grid(samples, dataset.method_names, evaluation.config)


def _draw_segment_bars(title: str, rows: Sequence[Row]) -> Axes:
    """Draw the segment metrics of the summary `rows` as a bar chart, as Shen and Wu do."""
    labels = [wrap_label(replace_unprintable(row["name"]), _MAX_BAR_LINE_LENGTH) for row in rows]
    line_length = max(8, *(len(line) for label in labels for line in label.split("\n")))
    width_scale = max(len(rows) * line_length / _BAR_AXIS_LENGTH, 1)
    # The margin has room for two lines.
    extra_line_count = max(max(label.count("\n") for label in labels) - 1, 0)
    padding = extra_line_count * LINE_SPACING * get_line_height("x-small")
    axes = create_axes(
        title, "", "Score by segments", width_scale=width_scale, bottom_padding=padding
    )
    positions = np.arange(len(rows))
    bars = [
        axes.bar(positions + (index - 1) * _BAR_WIDTH, [row[name] for row in rows], _BAR_WIDTH)
        for index, name in enumerate(list_metrics("segments"))
    ]
    axes.set_xticks(positions, labels, fontsize="x-small")
    axes.set_xticklabels([disable_markup(label).get_text() for label in axes.get_xticklabels()])
    axes.set_ylim(0, 1)
    axes.grid(False, axis="x")
    add_legend(axes, bars, ["Precision", "Recall", "F-measure"])
    return axes


def _get_line_style(index: int, method_count: int) -> dict[str, Any]:
    """Cycle through the style's colors, then through dash patterns. Baselines are thin and gray."""
    if index >= method_count:
        return {"color": "0.55", "linestyle": (":", "--")[index - method_count], "linewidth": 1}
    cycle = list(rcParams["axes.prop_cycle"])
    repetition, cycle_index = divmod(index, len(cycle))
    return {"linestyle": _LINE_STYLES[repetition % len(_LINE_STYLES)]} | cycle[cycle_index]


def _create_file_suffixes(datasets: Sequence[ScoredDataset]) -> list[str]:
    """Return a unique file name suffix from each dataset's name, or "" for a single dataset."""
    slugs = [
        re.sub(r"[^\w.]+", "-", dataset.name.lower()).strip(".")[:_MAX_SUFFIX_LENGTH]
        for dataset in datasets
    ]
    return [
        f"-{slug}" * (len(slugs) > 1) + f"-{number}" * (slugs.count(slug) > 1)
        for number, slug in enumerate(slugs, 1)
    ]
