"""The sentences that state the best method, and how the methods were compared."""

from collections.abc import Iterator

from saliency_cli.evaluation.metrics import METRICS
from saliency_cli.evaluation.results import Evaluation, ScoredDataset
from saliency_cli.evaluation.significance import SIGNIFICANCE_LEVEL

_MIN_PRECISE_GROUP_COUNT = 10


def describe_winner(evaluation: Evaluation, dataset: ScoredDataset) -> tuple[str, str]:
    """Return the best method's name, and the rest of a sentence on its score and its margin.

    The metric is max F or, if that was not computed, the first one.
    """
    metric_name = "max_f" if "max_f" in evaluation.metric_names else evaluation.metric_names[0]
    metric = METRICS[metric_name]
    sign, decimals = -1 if metric.lower_is_better else 1, metric.decimals
    # A method that lacks the hard images must not win by that.
    selection = dataset.is_scored_by_all
    values = {
        name: scores.compute_summary(selection if selection.any() else scores.is_scored)[
            metric_name
        ]
        for name, scores in dataset.methods.items()
    }
    best, *others = sorted(values, key=lambda name: -sign * values[name])
    score = f"{values[best]:.{decimals}f}"
    if not others:
        return best, f"has a {metric.title} of {score}."
    text = f"has the {'lowest' if sign < 0 else 'highest'} {metric.title}, {score}"
    # In this order the difference is not negative.
    first, second = (best, others[0])[::sign]
    if not (row := evaluation.get_difference(dataset.name, first, second, metric_name)):
        return best, f"{text}, but no image is scored for all methods."
    if not selection.all():
        text += f", on the images that all methods have ({row['images']})"
    text += f". Its margin over {others[0]} is {row['difference']:.{decimals}f}"
    if row["low"] is not None:
        text += f" (95 % interval {row['low']:.{decimals}f} to {row['high']:.{decimals}f})"
    negation = "not " * (row["p_holm"] >= SIGNIFICANCE_LEVEL)
    return best, f"{text}: {negation}significant, with a Holm-corrected p of {row['p_holm']:.2g}."


def describe_tests(evaluation: Evaluation) -> Iterator[str]:
    """Yield the meaning of the tables' mark, and each dataset's exceptions. None for one method."""
    if not evaluation.differences:
        return
    yield (
        f"* marks a score that differs from that of the reference, {evaluation.reference} (paired "
        f"bootstrap, Holm-corrected over all pairs of methods, at level {SIGNIFICANCE_LEVEL})."
    )
    rows = {row["dataset"]: row for row in evaluation.differences}
    for dataset in evaluation.datasets:
        if not (row := rows.get(dataset.name)):
            continue
        if evaluation.reference not in dataset.methods:
            yield f"{dataset.name} lacks the reference, so it has no marks."
        if row["groups"] < row["images"]:
            caveat = "; with so few, the tests are weak" * (
                row["groups"] < _MIN_PRECISE_GROUP_COUNT
            )
            yield f"On {dataset.name}, {row['groups']} groups of images are resampled{caveat}."
