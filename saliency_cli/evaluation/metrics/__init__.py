"""The registry of metrics, by column name.

To add a metric, write a function of a `Pair` in this package, register it in `METRICS`, and allow
its name in `config/schema.py`. The tables, the bootstrap and `--expect` read `METRICS`.
The conventions are those of PySODMetrics: maps are min-max normalized, and masks are binarized.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from saliency_cli.arrays import Array
from saliency_cli.evaluation.metrics import boundary, matting, pixelwise
from saliency_cli.evaluation.metrics.boundary_accuracy import compute_mba
from saliency_cli.evaluation.metrics.confusion import compute_f_measure
from saliency_cli.evaluation.metrics.correction_efforts import compute_hce
from saliency_cli.evaluation.metrics.pair import Pair
from saliency_cli.evaluation.metrics.ssim import compute_ssim
from saliency_cli.evaluation.metrics.structure import compute_s_measure
from saliency_cli.evaluation.metrics.weighted_f import compute_weighted_f

# The properties of `ConfusionMatrix` that are stored at each of the 256 thresholds.
CURVES = ("precision", "recall", "f", "e", "false_positive_rate")

Group = Literal["headline", "default", "boundary", "matting", "high_resolution", "segments"]


class Metric(NamedTuple):
    """One column of the results. Exactly one of `from_pair` and `from_means` is set.

    Attributes:
        title: The column heading in tables.
        group: `headline` and `default` metrics are computed by default, `segments` metrics if the
            samples have images, and the others on request.
        from_pair: Computes the score of one sample. A dataset's score is the mean of those.
        from_means: Computes the score (...) from a mapping that holds, by name, the means of the
            `from_pair` metrics (...) and of the `CURVES` (..., 256).
        lower_is_better: Whether the metric is an error.
        decimals: The number of decimals in tables.
    """

    title: str
    group: Group
    from_pair: Callable[[Pair], Any] | None = None
    from_means: Callable[[Mapping[str, Array]], Array] | None = None
    lower_is_better: bool = False
    decimals: int = 3


def _create_boundary_metric(title: str, compare_masks: Callable[[Array, Array], float]) -> Metric:
    return Metric(
        title,
        "boundary",
        lambda pair: compare_masks(pair.prediction.mask, pair.ground_truth.mask.view(bool)),
    )


def _create_matting_metric(
    title: str, compare_alphas: Callable[[Array, Array], float], decimals: int
) -> Metric:
    return Metric(
        title,
        "matting",
        lambda pair: compare_alphas(pair.prediction.alpha, pair.ground_truth.alpha),
        lower_is_better=True,
        decimals=decimals,
    )


METRICS = {
    "max_f": Metric("max F", "headline", from_means=lambda means: means["f"].max(axis=-1)),
    "mean_f": Metric("mean F", "headline", from_means=lambda means: means["f"].mean(axis=-1)),
    "adaptive_f": Metric("adaptive F", "headline", lambda pair: pair.adaptive_confusion.f),
    "weighted_f": Metric("weighted F", "headline", compute_weighted_f),
    "mae": Metric("MAE", "headline", pixelwise.compute_mae, lower_is_better=True),
    "s_measure": Metric("S", "headline", compute_s_measure),
    "max_e": Metric("max E", "headline", from_means=lambda means: means["e"].max(axis=-1)),
    "ssim": Metric("SSIM", "headline", compute_ssim),
    "max_f_of_means": Metric(
        "max F of means",
        "default",
        from_means=lambda means: compute_f_measure(means["precision"], means["recall"]).max(-1),
    ),
    "adaptive_precision": Metric(
        "adaptive P", "default", lambda pair: pair.adaptive_confusion.precision
    ),
    "adaptive_recall": Metric("adaptive R", "default", lambda pair: pair.adaptive_confusion.recall),
    "mean_e": Metric("mean E", "default", from_means=lambda means: means["e"].mean(axis=-1)),
    "adaptive_e": Metric("adaptive E", "default", lambda pair: pair.adaptive_confusion.e),
    "iou": Metric("IoU", "default", lambda pair: pair.fixed_confusion.iou),
    "auc": Metric("AUC", "default", pixelwise.compute_auc),
    "dice": Metric("Dice", "default", lambda pair: pair.fixed_confusion.dice),
    "boundary_iou": _create_boundary_metric("boundary IoU", boundary.compute_boundary_iou),
    "boundary_f": _create_boundary_metric("boundary F", boundary.compute_boundary_f),
    "sad": _create_matting_metric("SAD", matting.compute_sad, 2),
    "mse": _create_matting_metric("MSE", matting.compute_mse, 4),
    "gradient": _create_matting_metric("gradient", matting.compute_gradient_error, 2),
    "connectivity": _create_matting_metric("connectivity", matting.compute_connectivity_error, 2),
    "mba": Metric("mBA", "high_resolution", compute_mba),
    "hce": Metric("HCE", "high_resolution", compute_hce, lower_is_better=True, decimals=1),
    "segment_precision": Metric(
        "segment P", "segments", lambda pair: pair.segment_confusion.precision
    ),
    "segment_recall": Metric("segment R", "segments", lambda pair: pair.segment_confusion.recall),
    "segment_f": Metric(
        "segment F",
        "segments",
        from_means=lambda means: compute_f_measure(
            means["segment_precision"], means["segment_recall"]
        ),
    ),
}
METRIC_TITLES = {name: metric.title for name, metric in METRICS.items()}


def list_metrics(*groups: Group) -> list[str]:
    """Return the names of the metrics that belong to any of `groups`."""
    return [name for name, metric in METRICS.items() if metric.group in groups]


_GROUP_ALIASES = {
    "default": list_metrics("headline", "default"),
    "boundary": list_metrics("boundary"),
    "matting": list_metrics("matting"),
    "all": list_metrics("headline", "default", "boundary", "matting", "high_resolution"),
}


def resolve_metric_names(selection: Sequence[str], *, has_images: bool = False) -> list[str]:
    """Return the metric names that `selection` stands for, in its order and without duplicates.

    Args:
        selection: Metric names and group aliases, as in `evaluate.measures`. Empty means `default`.
        has_images: Whether to append the segment metrics, which need the input images.
    """
    names = [name for key in selection or ["default"] for name in _GROUP_ALIASES.get(key, [key])]
    return [*dict.fromkeys(names), *list_metrics("segments") * has_images]
