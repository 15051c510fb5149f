"""Plot the score of a sweep's variants against each swept value."""

from collections import defaultdict
from collections.abc import Sequence

from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from saliency_cli.evaluation.benchmark.variants import Variant
from saliency_cli.evaluation.metrics import METRICS
from saliency_cli.evaluation.results import Evaluation, replace_unprintable
from saliency_cli.io.figures import (
    add_legend,
    create_axes,
    disable_markup,
    render_figure,
    use_plot_style,
)

_MARKERS = "os^Dv"
_MIN_LOG_SCALE_RATIO = 20


def render_sweep_plots(evaluation: Evaluation, variants: Sequence[Variant]) -> dict[str, bytes]:
    """Return one PNG per swept key, by file name."""
    settings, files = evaluation.config, {}
    with use_plot_style(settings.evaluate.style):
        for key in settings.benchmark.sweep:
            name = f"sweep-{key}.png" if len(settings.benchmark.sweep) > 1 else "sweep.png"
            axes = draw_sweep(evaluation, variants, key)
            files[name] = render_figure(axes, "png")
    return files


def draw_sweep(evaluation: Evaluation, variants: Sequence[Variant], key: str) -> Axes:
    """Draw the first metric against `key`: one line per dataset, method and other swept values."""
    metric = evaluation.metric_names[0]
    variants_by_name = {variant.name: variant for variant in variants if key in variant.labels}
    series: dict[str, dict[str, float]] = defaultdict(dict)
    for row in evaluation.summary:
        if variant := variants_by_name.get(row["name"]):
            other_labels = {other: text for other, text in variant.labels.items() if other != key}
            name = f"{variant._replace(labels=other_labels).name} on {row['dataset']}"
            series[name][variant.labels[key]] = row[metric]
    labels = list(dict.fromkeys(label for scores in series.values() for label in scores))
    is_numeric = all(type(v) in (int, float) for v in evaluation.config.benchmark.sweep[key])
    positions = {label: float(label) if is_numeric else i for i, label in enumerate(labels)}

    axes, lines = create_axes("", key, METRICS[metric].title), []
    disable_markup(axes.xaxis.label)
    for index, scores in enumerate(series.values()):
        points = sorted((positions[label], score) for label, score in scores.items())
        marker = _MARKERS[index // len(rcParams["axes.prop_cycle"]) % len(_MARKERS)]
        linestyle = "-" if is_numeric else ":"
        lines += axes.plot(*zip(*points, strict=True), marker=marker, linestyle=linestyle)
    if not is_numeric:
        axes.set_xticks(range(len(labels)), map(replace_unprintable, labels))
        axes.set_xticklabels([disable_markup(text).get_text() for text in axes.get_xticklabels()])
        axes.margins(x=0.15)
    elif 0 < _MIN_LOG_SCALE_RATIO * min(positions.values()) <= max(positions.values()):
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
    # Close scores need long tick labels, for which the fixed margin of `create_axes` is too small.
    x, y, width, height = axes.get_position().bounds
    axes.set_position((x + 0.04, y, width - 0.04, height))
    axes.ticklabel_format(axis="y", useOffset=False)
    add_legend(axes, lines, list(map(replace_unprintable, series)))
    return axes
