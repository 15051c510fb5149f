"""The objective of the feature transform, and `train-transform`."""

from pathlib import Path

import numpy as np
import pytest

from saliency_cli import detect, lowrank
from saliency_cli.config.schema import TrainTransform
from saliency_cli.training.lowrank.transform import Sample, compute_objective, fit_transform
from saliency_cli.training.lowrank.unrolled import UnrolledRobustPca
from tests.helpers.scenes import LOW_RANK, create_scene, read_pixels, write_dataset
from tests.helpers.training import DATASET_ARGUMENTS, compute_numerical_gradient


@pytest.mark.parametrize("kind", ["paper", "contrast", "decomposition"])
def test_gradient_matches_finite_differences(kind):
    rng, settings = np.random.default_rng(0), TrainTransform(objective=kind)
    features, transform = rng.normal(size=(4, 20, 6)), rng.normal(size=(6, 6))
    prior, is_background = rng.uniform(0.3, 1, 20), np.arange(20) >= 5
    areas = np.array([~is_background / 5, is_background / 15])

    def compute_expected(t):
        if kind == "paper":
            background = np.linalg.norm(features[:, 5:] @ t.T, "nuc", axis=(1, 2))
            return background.mean() - settings.gamma * np.linalg.norm(t, "nuc")
        matrices = features @ t.T * prior[:, None]
        matrices /= np.linalg.norm(matrices, axis=(1, 2), keepdims=True)
        if kind == "decomposition":
            matrices = [UnrolledRobustPca(matrix, 0.25).sparse for matrix in matrices]
        s = np.abs(matrices).sum(axis=2) + 1e-3
        return np.log(1 + (s[:, None, 5:] / s[:, :5, None]) ** 2).mean()

    batch = [Sample(image_features, prior, areas, is_background) for image_features in features]
    value, gradient = compute_objective(transform, batch, settings, 0.25)
    assert value == pytest.approx(compute_expected(transform))
    assert np.allclose(gradient, compute_numerical_gradient(compute_expected, transform), atol=1e-5)


def test_unrolled_solver_approximates_robust_pca():
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(60, 2)) @ rng.normal(size=(2, 20))
    matrix += 10 * (rng.random(matrix.shape) < 0.03)
    matrix /= np.linalg.norm(matrix)
    expected = lowrank.robust_pca(matrix, sparsity=0.15).sparse
    assert np.linalg.norm(UnrolledRobustPca(matrix, 0.15).sparse - expected) < 0.05


def test_paper_objective_takes_plain_gradient_step():
    rng, settings = np.random.default_rng(0), TrainTransform(objective="paper", steps=1, step=0.01)
    samples = [Sample(f, None, None, np.ones(60, bool)) for f in rng.normal(size=(3, 60, 53))]
    expected = np.eye(53) - 0.01 * compute_objective(np.eye(53), samples, settings, 0)[1]
    result = fit_transform(settings, 0, samples).transform
    assert np.allclose(result, expected / np.linalg.norm(expected, 2), atol=1e-5)


def test_transform_is_seeded_and_valid_only_for_its_features(saliency):
    write_dataset(12)
    for name, seed, jobs in (("a", 0, 1), ("b", 0, 2), ("c", 1, 1)):
        options = ["--set", f"train_transform.seed={seed}", "--set", "train_transform.steps=3"]
        output = saliency(
            "train-transform", *DATASET_ARGUMENTS, "--out", f"{name}.npz", "--jobs", jobs, *options
        )
    assert "identity 0." in output.stdout and read_pixels("a.objective.png").std() > 0
    assert Path("a.npz").read_bytes() == Path("b.npz").read_bytes()
    assert not np.array_equal(np.load("a.npz")["transforms"], np.load("c.npz")["transforms"])
    image, mask = create_scene(99)
    for method in LOW_RANK:
        result = detect(image, method, settings={"decomposition.transform": "a.npz"})
        assert result[mask].mean() > 4 * result[~mask].mean()
    original = Path("a.npz").read_bytes()
    assert (
        "--overwrite"
        in saliency("train-transform", *DATASET_ARGUMENTS, "--out", "a.npz", status=2).stderr
    )
    assert Path("a.npz").read_bytes() == original
    other_settings = [
        "--set",
        "decomposition.transform=a.npz",
        "--set",
        "features.gabor_wavelength=12",
    ]
    message = saliency(
        "detect", "imgs", "--out", "out", "--method", "ulr", *other_settings, status=2
    ).stderr
    assert "a.npz" in message and "features.gabor_wavelength is 12.0 here and 8.0 there" in message
