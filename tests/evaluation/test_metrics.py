"""The metrics against PySODMetrics, scikit-image, scikit-learn and their papers' definitions."""

from typing import get_args

import cv2
import numpy as np
import py_sod_metrics as reference
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage
from scipy.spatial.distance import cdist
from skimage.measure import label
from skimage.metrics import mean_squared_error, structural_similarity
from sklearn.metrics import f1_score, jaccard_score, roc_auc_score

from saliency_cli import evaluate
from saliency_cli.config.schema import MetricName
from saliency_cli.evaluation.metrics import METRICS, resolve_metric_names
from saliency_cli.evaluation.scoring import Scorer
from saliency_cli.evaluation.statistics import MethodScores
from saliency_cli.io.masks import read_map
from tests.helpers.scenes import DATA, draw_disc, needs_data, to_gray


def compute_metrics(saliency_map, mask, *selection, alpha=None):
    metrics = resolve_metric_names(selection)
    scores = MethodScores(1, metrics)
    scores.set_score(0, Scorer(mask, metrics, alpha=alpha).score_map(saliency_map))
    return scores.compute_summary(scores.is_scored)


def compute_reference_metrics(pairs):
    kinds = ["Fmeasure", "WeightedFmeasure", "Smeasure", "Emeasure", "MAE"]
    metrics, results = [getattr(reference, kind)() for kind in kinds], {}
    for saliency_map, mask in pairs:
        for metric in metrics:
            metric.step(saliency_map, mask)
    for metric in metrics:
        results |= metric.get_results()
    p, r = results["pr"]["p"], results["pr"]["r"]
    curves = {
        f"{name}_{letter}": value
        for letter, result in (("f", results["fm"]), ("e", results["em"]))
        for name, value in (
            ("max", result["curve"].max()),
            ("mean", result["curve"].mean()),
            ("adaptive", result["adp"]),
        )
    }
    scalars = {"weighted_f": results["wfm"], "s_measure": results["sm"], "mae": results["mae"]}
    return curves | scalars | {"max_f_of_means": (1.3 * p * r / (0.3 * p + r + 1e-20)).max()}


def compute_reference_ssim(normalized, mask):
    return structural_similarity(
        normalized, mask * 1.0, data_range=1, gaussian_weights=True, use_sample_covariance=False
    )


@st.composite
def generate_pairs(draw, min_size=2):
    shape = draw(st.tuples(st.integers(min_size, 40), st.integers(min_size - 1, 40)))
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    one_pixel = np.arange(shape[0] * shape[1]).reshape(shape) == rng.integers(shape[0] * shape[1])
    blob = draw_disc(rng.integers(0, shape[::-1]), rng.integers(2, 15), shape)
    masks = [
        np.zeros(shape, bool),
        np.ones(shape, bool),
        one_pixel,
        blob,
        rng.random(shape) < 0.05,
    ]
    mask = draw(st.sampled_from(masks) | arrays(bool, shape))
    maps = [to_gray(mask), np.full(shape, rng.integers(256)), rng.integers(30, 200, shape)]
    return draw(st.sampled_from(maps) | arrays(np.uint8, shape)).astype(np.uint8), mask


@settings(max_examples=250)
@given(generate_pairs())
@pytest.mark.filterwarnings("ignore::RuntimeWarning:numpy", "ignore::RuntimeWarning:py_sod_metrics")
def test_metrics_match_pysodmetrics(pair):
    saliency_map, mask = pair
    result = compute_metrics(saliency_map, mask)
    assert np.isfinite(list(result.values())).all()
    for name, expected in compute_reference_metrics([(saliency_map, to_gray(mask))]).items():
        if np.isfinite(expected):
            assert result[name] == pytest.approx(expected, abs=1e-4), name


@settings(max_examples=80)
@given(generate_pairs(min_size=12))
def test_metrics_match_scikit_image_and_scikit_learn(pair):
    saliency_map, mask = pair
    result, normalized = (
        compute_metrics(saliency_map, mask),
        reference.utils.prepare_data(saliency_map, to_gray(mask))[0],
    )
    assert result["ssim"] == pytest.approx(compute_reference_ssim(normalized, mask), abs=1e-4)
    if 0 < mask.mean() < 1:
        assert result["auc"] == pytest.approx(roc_auc_score(mask.ravel(), saliency_map.ravel()))
        assert result["iou"] == pytest.approx(jaccard_score(mask.ravel(), normalized.ravel() > 0.5))
        assert result["dice"] == pytest.approx(f1_score(mask.ravel(), normalized.ravel() > 0.5))


def test_multi_band_image_matches_references():
    mask = draw_disc((400, 600), 300, (1100, 1000))
    saliency_map = cv2.blur(to_gray(np.roll(mask, 40, 0)), (31, 31))
    saliency_map[500:560] = np.random.default_rng(0).integers(0, 256, (60, 1000))
    result = compute_metrics(saliency_map, mask)
    assert result["ssim"] == pytest.approx(
        compute_reference_ssim(saliency_map / 255, mask), abs=5e-5
    )
    assert result["weighted_f"] == pytest.approx(
        compute_reference_metrics([(saliency_map, to_gray(mask))])["weighted_f"], 1e-4
    )


@st.composite
def generate_alphas(draw):
    """Draw two soft alphas with holes and several components, up to 150 pixels in size."""
    shape = draw(st.tuples(st.integers(1, 150), st.integers(2, 150)))
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    base, noise = ndimage.gaussian_filter(rng.normal(size=(2, *shape)), (0, 6, 6))
    fields = base, base + draw(st.floats(0, 1)) * noise
    gain = draw(st.sampled_from([100, 255, 2000])) / max(np.abs(base).max(), 1e-9)
    return [np.clip(128 + gain * field, 0, 255).astype(np.uint8) for field in fields]


def find_inner_band(mask):
    width = max(round(0.02 * np.hypot(*mask.shape)), 1)
    return (mask & ~ndimage.binary_erosion(mask, np.ones((3, 3)), iterations=width)).ravel()


def find_contour_points(mask):
    blocks = np.lib.stride_tricks.sliding_window_view(np.pad(mask, (0, 1), "edge"), (2, 2))
    return np.argwhere(blocks.any(axis=(2, 3)) != blocks.all(axis=(2, 3)))


@given(generate_alphas())
def test_boundary_metrics_match_definitions(pair):
    saliency_map, mask = pair[0], pair[1] > 128
    prediction = reference.utils.prepare_data(saliency_map, to_gray(mask))[0] > 0.5
    result = compute_metrics(saliency_map, mask, "boundary")
    expected = jaccard_score(find_inner_band(mask), find_inner_band(prediction), zero_division=1)
    assert result["boundary_iou"] == pytest.approx(expected)
    near = cdist(find_contour_points(prediction), find_contour_points(mask)) <= np.ceil(
        np.hypot(*prediction.shape) / 125
    )
    if near.any():
        precision, recall = near.any(axis=1).mean(), near.any(axis=0).mean()
        assert result["boundary_f"] == pytest.approx(2 / (1 / precision + 1 / recall))
    else:
        assert result["boundary_f"] == np.array_equal(prediction, mask)


def compute_reference_hce(saliency_map, mask):
    metric = reference.HumanCorrectionEffortMeasure()
    metric.step(saliency_map, to_gray(mask))
    return metric.get_results()["hce"]


@settings(max_examples=150)
@given(generate_pairs() | generate_alphas().map(lambda pair: (pair[0], pair[1] > 128)))
def test_hce_matches_pysodmetrics(pair):
    assert compute_metrics(*pair, "hce")["hce"] == compute_reference_hce(*pair)


@pytest.mark.parametrize("seed", range(2))
def test_hce_matches_pysodmetrics_on_thin_structures(seed):
    shape = (260, 300)
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 2)
    # The second disc crosses the image border, and the noise adds thin structures.
    discs = draw_disc((110, 120), 90, shape) | draw_disc((270, 230), 80, shape)
    mask = discs | (noise > 0.12)
    for prediction in (discs, np.roll(mask, 9, 1), np.zeros(shape, bool)):
        pair = to_gray(prediction), mask
        assert compute_metrics(*pair, "hce")["hce"] == compute_reference_hce(*pair) > 0


def create_shifted_pair(shape, center, radius):
    """Return a shifted and enlarged disc as the map, and a disc with a slit as the mask."""
    mask = draw_disc(center, radius, shape)
    mask[center[1] : center[1] + 3, center[0] :] = False
    return to_gray(draw_disc(np.add(center, (3, -2)), radius + 1, shape)), mask


# The expected values are from `compute_boundary_acc` in util/compute_boundary_acc.py of the
# authors' repository, hkchengrex/CascadePSP, at commit 481847c.
@pytest.mark.parametrize(
    ("shape", "center", "radius", "expected"),
    [
        ((30, 40), (20, 15), 9, 0.5227272727),
        ((300, 400), (150, 140), 80, 0.5401748578),
        ((500, 700), (20, 480), 150, 0.5275105160),
        ((900, 1300), (600, 400), 250, 0.6585582903),
        ((200, 3800), (3700, 90), 120, 0.7566584347),
    ],
)
def test_mba_matches_cascadepsp(shape, center, radius, expected):
    result = compute_metrics(*create_shifted_pair(shape, center, radius), "mba")
    assert result["mba"] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("is_full", [False, True])
def test_mba_without_boundary_is_mask_equality(is_full):
    mask = np.full((20, 30), is_full)
    assert compute_metrics(to_gray(mask), mask, "mba") == {"mba": 1}
    assert compute_metrics(to_gray(draw_disc((9, 9), 4, mask.shape)), mask, "mba") == {"mba": 0}


def test_mba_and_hce_are_in_no_group_but_all():
    grouped_names = resolve_metric_names(["default", "boundary", "matting"])
    assert resolve_metric_names(["all"]) == [*grouped_names, "mba", "hce"]


def compute_gradient_magnitude(alpha):
    def apply_filter(image, **mode):
        return ndimage.gaussian_gradient_magnitude(image, 1.4, radius=4, **mode)

    # Both filters have unit norm.
    norm = np.linalg.norm(apply_filter(np.pad([[1.0]], 9))) / np.sqrt(2)
    return apply_filter((alpha - alpha.min()) / (np.ptp(alpha) or 1), mode="nearest") / norm


def compute_connectivity_error(alpha, ground_truth):
    last_threshold = np.full(alpha.shape, np.nan)
    for step in range(1, 11):
        labels = label((alpha >= step / 10) & (ground_truth >= step / 10), connectivity=1)
        largest = 1 + np.bincount(labels.ravel(), minlength=2)[1:].argmax()
        last_threshold[np.isnan(last_threshold) & (labels != largest)] = (step - 1) / 10
    differences = [
        values - np.nan_to_num(last_threshold, nan=1) for values in (alpha, ground_truth)
    ]
    return np.abs(
        np.subtract(*[1 - difference * (difference >= 0.15) for difference in differences])
    ).sum()


@given(generate_alphas().filter(lambda pair: pair[0].max() != 1))
def test_matting_metrics_match_definitions(pair):
    result = compute_metrics(pair[0], pair[1] > 128, "matting", alpha=pair[1])
    alpha, ground_truth = np.divide(pair, 255)
    expected = {
        "sad": np.abs(alpha - ground_truth).sum() / 1000,
        "mse": mean_squared_error(alpha, ground_truth),
        "gradient": (
            (compute_gradient_magnitude(alpha) - compute_gradient_magnitude(ground_truth)) ** 2
        ).sum()
        / 1000,
        "connectivity": compute_connectivity_error(alpha, ground_truth) / 1000,
    }
    assert result == pytest.approx(expected, rel=1e-4, abs=1e-8)


def test_config_accepts_exactly_the_registered_metrics():
    assert set(resolve_metric_names(get_args(MetricName), has_images=True)) == set(METRICS)


def test_degenerate_masks_have_defined_scores():
    corner = np.zeros((5, 5), bool)
    corner[-1, -1] = True
    assert compute_metrics(to_gray(corner), corner)["s_measure"] == pytest.approx(1)
    single = compute_metrics(np.full((1, 1), 255, np.uint8), np.ones((1, 1), bool))
    assert (single["max_e"], single["auc"], single["ssim"]) == pytest.approx((1, 0.5, 1))


@needs_data
@pytest.mark.parametrize("name", ["msra-1000", "icoseg", "pascal-s"])
def test_metrics_match_pysodmetrics_on_benchmark_subset(saliency, tmp_path, name):
    image_paths = sorted((DATA / name / "images").rglob("*.jpg"))[::90]
    saliency("detect", *image_paths, "--out", "maps", "--method", "smd", "--jobs", 1)
    (tmp_path / "masks").mkdir()
    for image_path in image_paths:
        mask = (
            DATA
            / name
            / "masks"
            / image_path.relative_to(DATA / name / "images").with_suffix(".png")
        )
        (tmp_path / "masks" / mask.name).symlink_to(mask)
    row = evaluate("maps", "masks", jobs=1).summary[0]
    files = (
        [read_map(f"{directory}/{p.stem}.png", 9) for directory in ("maps", "masks")]
        for p in image_paths
    )
    for metric, expected in compute_reference_metrics(files).items():
        assert row[metric] == pytest.approx(expected, abs=1e-4), metric
