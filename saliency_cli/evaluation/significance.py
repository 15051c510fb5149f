"""Test the differences between methods, with a paired bootstrap over groups of samples."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from saliency_cli.arrays import Array, Mask
from saliency_cli.evaluation.statistics import MethodScores

SIGNIFICANCE_LEVEL = 0.05
_RESAMPLE_BATCH_SIZE = 100
_MAX_ROUNDING_ERROR = 1e-9


def assign_groups(sample_names: Sequence[str]) -> Array:
    """Return the (N,) group index of each sample, from 0. The bootstrap resamples these groups.

    The samples of one subdirectory are a group, and any other sample is a group of its own. If
    one subdirectory holds all samples, each is a group of its own too.
    """
    keys = [name[: name.rfind("/") + 1] or name for name in sample_names]
    unique_keys, groups = np.unique(keys, return_inverse=True)
    return groups if len(unique_keys) > 1 else np.arange(len(keys))


def compare_methods(
    methods: Mapping[str, MethodScores],
    selection: Mask,
    groups: Array,
    *,
    resample_count: int,
    seed: int,
) -> list[dict[str, Any]]:
    """Return a row of `differences.csv`, without `dataset`, for each pair of methods and metric.

    Args:
        methods: The scores of N samples, by method name.
        selection: (N,): the samples to compare on.
        groups: The result of `assign_groups` for the samples in `selection`.
        resample_count: The number of bootstrap resamples.
        seed: The seed of the bootstrap.
    """
    group_sizes = np.bincount(groups)
    resamples = _bootstrap_metrics(methods, selection, groups, resample_count, seed)
    means = {name: scores.compute_summary(selection) for name, scores in methods.items()}
    rows: list[dict[str, Any]] = []
    for first, second in combinations(methods, 2):
        for metric in means[first]:
            difference = means[first][metric] - means[second][metric]
            deviation = np.std(resamples[first][metric] - resamples[second][metric], dtype=float)
            low, high, p_value = _test_difference(difference, float(deviation), group_sizes)
            rows.append(
                {
                    "first": first,
                    "second": second,
                    "measure": metric,
                    "difference": difference,
                    "low": low,
                    "high": high,
                    "images": len(groups),
                    "groups": len(group_sizes),
                    "p_value": p_value,
                }
            )
    for metric in {row["measure"] for row in rows}:
        family = [row for row in rows if row["measure"] == metric]
        for row, p_value in zip(family, adjust_holm([r["p_value"] for r in family]), strict=True):
            row["p_holm"] = p_value
    return rows


def adjust_holm(p_values: Sequence[float]) -> list[float]:
    """Return `p_values` after Holm's step-down correction, in their order."""
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return [min(float(value), 1.0) for value in adjusted[np.argsort(order)]]


def _test_difference(
    difference: float, deviation: float, group_sizes: Array
) -> tuple[float | None, float | None, float]:
    """Return the confidence interval and the two-sided p-value of `difference`, by Student's t.

    `deviation` is the standard deviation of its resamples. Their percentiles would give too narrow
    an interval with few groups, and no p-value small enough for a correction over many pairs.
    """
    from scipy.special import stdtr, stdtrit  # Slow to import, and one method does not need it.

    if len(group_sizes) == 1:
        return None, None, 1.0
    # Kish's effective count, which is below the number of groups if their sizes differ.
    group_count = max(group_sizes.sum() ** 2 / np.sum(group_sizes**2), 2)
    standard_error = deviation * np.sqrt(group_count / (group_count - 1))
    margin = float(standard_error * stdtrit(group_count - 1, 1 - SIGNIFICANCE_LEVEL / 2))
    statistic = abs(difference) / max(standard_error, _MAX_ROUNDING_ERROR)
    return difference - margin, difference + margin, float(2 * stdtr(group_count - 1, -statistic))


def _bootstrap_metrics(
    methods: Mapping[str, MethodScores],
    selection: Mask,
    groups: Array,
    resample_count: int,
    seed: int,
) -> dict[str, dict[str, Array]]:
    """Return each method's metrics as (resample_count,). All methods get the same resamples."""
    rng, group_count = np.random.default_rng(seed), groups.max() + 1
    batches: dict[str, list[dict[str, Array]]] = {name: [] for name in methods}
    for start in range(0, resample_count, _RESAMPLE_BATCH_SIZE):
        batch_size = min(_RESAMPLE_BATCH_SIZE, resample_count - start)
        counts = rng.multinomial(group_count, np.full(group_count, 1 / group_count), batch_size)
        weights = np.zeros((batch_size, len(selection)))
        weights[:, selection] = counts[:, groups]
        weights /= weights.sum(axis=1, keepdims=True)
        for name, scores in methods.items():
            batches[name].append(scores.compute_weighted_metrics(weights))
    return {
        name: {key: np.concatenate([batch[key] for batch in results]) for key in results[0]}
        for name, results in batches.items()
    }
