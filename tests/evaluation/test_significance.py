"""Intervals, p-values, groups and the reference row."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from saliency_cli import UsageError, evaluate
from saliency_cli.evaluation.reports.html import render_page
from saliency_cli.evaluation.significance import adjust_holm, assign_groups, compare_methods
from tests.helpers.evaluation import MASK, create_shifted_maps, read_report_rows
from tests.helpers.scenes import save_image, to_gray

ICOSEG_GROUP_SIZES = (
    *(19, 25, 5, 18, 33, 11, 5, 5, 10, 15, 31, 25, 12, 39, 22, 33, 21, 18, 10),
    *(7, 11, 6, 4, 6, 11, 12, 36, 16, 17, 24, 41, 13, 13, 5, 18, 30, 11, 5),
)


def compare_with_zero(values, groups, resample_count=100, seed=0):
    """Return the row for the mean of `values`. The stubs omit the curves, which are slow."""
    methods = {
        name: SimpleNamespace(
            compute_summary=lambda _, scores=scores: {"mae": scores.mean()},
            compute_weighted_metrics=lambda weights, scores=scores: {"mae": weights @ scores},
        )
        for name, scores in (("a", values), ("b", 0 * values))
    }
    selection = np.ones(len(values), bool)
    [row] = compare_methods(methods, selection, groups, resample_count=resample_count, seed=seed)
    return row


@pytest.mark.parametrize("group_count", [38, 10, 5, 3, 2])
def test_intervals_cover_true_difference_of_grouped_scores(group_count):
    rng, is_covered = np.random.default_rng(0), []
    for seed in range(500):
        sizes = rng.choice(ICOSEG_GROUP_SIZES, group_count, replace=False)
        groups = np.repeat(np.arange(group_count), sizes)
        values = 0.3 + rng.normal(size=group_count)[groups] + rng.normal(size=len(groups))
        row = compare_with_zero(values, groups, seed=seed)
        is_covered.append(row["low"] <= 0.3 <= row["high"])
    print(f"{group_count} groups: {np.mean(is_covered):.1%}")
    assert 0.90 <= np.mean(is_covered) <= 0.98


@pytest.mark.parametrize("group_size", [1, 6])
def test_equal_groups_match_t_test_of_group_means(group_size):
    values = np.random.default_rng(0).normal(0.3, 1, (8, group_size))
    row = compare_with_zero(values.ravel(), np.repeat(np.arange(8), group_size), 20_000)
    expected = stats.ttest_1samp(values.mean(axis=1), 0)
    assert row["p_value"] == pytest.approx(expected.pvalue, rel=0.05)
    assert (row["low"], row["high"]) == pytest.approx(expected.confidence_interval(), abs=0.01)


def test_degenerate_scores_are_not_significant():
    single = compare_with_zero(np.ones(1), np.arange(1))
    assert (single["low"], single["high"], single["p_holm"]) == (None, None, 1)
    assert compare_with_zero(np.zeros(9), np.arange(9))["p_holm"] == 1


def test_holm_correction_steps_down_and_is_monotonic():
    assert adjust_holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert adjust_holm([0.9, 0.6]) == [1, 1]


@pytest.mark.parametrize(
    ("names", "expected_sizes"),
    [("a b c", [1, 1, 1]), ("x/a x/b", [1, 1]), ("x/a x/b x/y/a x z", [1, 1, 1, 2])],
)
def test_subdirectories_are_groups(names, expected_sizes):
    assert sorted(np.bincount(assign_groups(names.split()))) == expected_sizes


def test_tables_mark_rows_that_differ_from_reference(saliency):
    for index, offset in enumerate([1, 2, 3, 2, 1, 3, 2, 4]):
        name = f"group{index // 2}/{index}.png"
        save_image(f"masks/{name}", to_gray(MASK))
        offsets = {"far": offset + 20, "near": offset, "tie": offset + (index % 4 == 0)}
        for method, shift in offsets.items():
            save_image(f"{method}/{name}", *create_shifted_maps(shift))
    command = "evaluate far near tie --truth masks --out out --measures mae --no-plots".split()
    for reference, expected_names in ((None, ["far"]), ("far", ["near", "tie"])):
        stdout = saliency(*command, *["--reference", reference] * bool(reference)).stdout
        result = evaluate(
            list(offsets), "masks", measures=["mae"], reference=reference, grid_rows=0, jobs=1
        )
        texts = {
            "*": stdout,
            r"\*": Path("out/summary.md").read_text(encoding="utf-8"),
            "$^*$": Path("out/summary.tex").read_text(),
            '"mark"': render_page(result, {result.datasets[0].name: {}}),
        }
        for mark, text in texts.items():
            lines = [line for line in text.splitlines() if mark in line and " marks " not in line]
            assert [n for line in lines for n in offsets if n in line] == expected_names, mark
            assert "4 groups of images" in text
    rows = read_report_rows("differences.csv")
    assert [(row["first"], row["second"], row["groups"]) for row in rows] == [
        ("far", "near", "4"),
        ("far", "tie", "4"),
        ("near", "tie", "4"),
    ]
    p_values, corrected = ([float(row[key]) for row in rows] for key in ("p_value", "p_holm"))
    assert min(corrected) == pytest.approx(3 * min(p_values), rel=1e-4) and min(p_values) > 0


def test_default_reference_is_in_most_datasets(saliency):
    for name, offset in {"masks": 0, "best": 1, "good": 5, "poor": 9}.items():
        save_image(f"{name}/0.png", *create_shifted_maps(offset))
    datasets = {
        title: {"truth": "masks", "maps": {name: name for name in names.split()}}
        for title, names in (("validation", "poor good best"), ("test", "poor good"))
    }
    assert evaluate(datasets=datasets, measures=["mae"], jobs=1).reference == "good"
    evaluate(datasets=datasets, reference="best", out="out", plots=False, jobs=1)
    assert "test lacks the reference" in Path("out/summary.md").read_text(encoding="utf-8")


def test_unknown_reference_is_rejected_before_scoring():
    with pytest.raises(UsageError, match=r"--reference b: no method has that name\. They are a"):
        evaluate({"a": [b"not an image"]}, [MASK], reference="b")
