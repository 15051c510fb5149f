"""The metrics that compare individual pixels, without a threshold."""

from saliency_cli.evaluation.metrics.pair import Pair


def compute_mae(pair: Pair) -> float:
    """Return the mean absolute error between the normalized map and the mask, in [0, 1]."""
    (background, foreground), values = pair.histograms, pair.prediction.lookup_table
    return float(background @ values + foreground @ (1 - values)) / pair.prediction.pixels.size


def compute_auc(pair: Pair) -> float:
    """Return the area under the ROC curve, or 0.5 for an empty or a full mask.

    It is the probability that a foreground pixel exceeds a background pixel. Ties count half.
    """
    background, foreground = pair.histograms
    comparison_count = background.sum() * foreground.sum()
    concordant_count = foreground @ (background.cumsum() - background / 2)
    return float(concordant_count / comparison_count) if comparison_count else 0.5
