"""The papers' presets are the papers' methods, and their solvers reach the optimum."""

import cvxpy
import numpy as np
import pytest
from msgspec.structs import replace

from saliency_cli import explain, lowrank
from saliency_cli.config.loading import load_config
from saliency_cli.models.lowrank.weights import load_weights
from tests.helpers.scenes import EXAMPLES

COFFEE = EXAMPLES / "coffee.jpg"


def test_ulr_recovers_low_rank_part_and_has_no_postprocessing():
    stages = explain(COFFEE, "ulr")
    transform = load_weights(load_config(None, {"method": "ulr"})).transform
    matrix = stages["features"] @ transform.T * stages["prior"][:, None]
    assert len(matrix) >= 100
    assert np.allclose(stages["low_rank"] + stages["sparse"], matrix, atol=1e-5)
    assert 1 <= np.linalg.matrix_rank(stages["low_rank"]) <= 12
    norms = np.abs(stages["sparse"]).sum(axis=1)
    assert np.allclose(stages["saliency"], (norms - norms.min()) / np.ptp(norms), atol=1e-5)


def test_smd_cbsp_differs_from_smd_only_in_prior_fusion():
    smd, cbsp = (load_config(None, {"method": method}) for method in ("smd", "smd-cbsp"))
    priors = replace(cbsp.priors, fusion="product", contour=smd.priors.contour)
    assert replace(cbsp, method="smd", priors=priors) == smd


def test_unnormalized_color_prior_is_histogram_difference():
    config = load_config(None, {"method": "ulr", "priors.color_normalized": False})
    histograms = np.load(EXAMPLES.parent / "saliency_cli/weights/color-prior.npz")
    expected = histograms["object"] - histograms["background"]
    assert np.allclose(load_weights(config).color_histogram_difference, expected)


@pytest.mark.parametrize("sparsity", [0.001, 0.02, 0.3])
def test_ulr_objective_is_within_two_percent_of_optimum(sparsity):
    stages = explain(COFFEE, "ulr", settings={"decomposition.sparsity": sparsity})
    matrix = stages["low_rank"] + stages["sparse"]
    low_rank, sparse = lowrank.robust_pca(matrix, sparsity=sparsity, tolerance=1e-4)
    optimum = np.linalg.norm(low_rank, "nuc") + sparsity * np.abs(sparse).sum()
    objective = (
        np.linalg.norm(stages["low_rank"], "nuc") + sparsity * np.abs(stages["sparse"]).sum()
    )
    assert objective == pytest.approx(optimum, rel=0.02)


@pytest.mark.parametrize("weight", [0.007, 0.07, 0.7])
@pytest.mark.parametrize("is_structured", [False, True])
def test_duality_gap_bounds_distance_from_convex_solver(is_structured, weight):
    rng = np.random.default_rng(0)
    matrix, prior = rng.normal(size=(12, 2)) @ rng.normal(size=(2, 6)), rng.random(12)
    matrix[:3] += rng.normal(size=(3, 6))
    tree, affinities = (
        np.array([np.arange(12), np.arange(12) // 4]),
        np.eye(12, k=1) + np.eye(12, k=-1),
    )
    variable = cvxpy.Variable(matrix.shape)
    objective = cvxpy.normNuc(matrix - variable)
    if is_structured:
        parts = lowrank.structured_decomposition(
            matrix, affinities, tree, prior, beta=weight, max_gap=0.02
        )
        objective += 1.1 * cvxpy.sum_squares(variable[1:] - variable[:-1])
        for rows in (np.flatnonzero(level == node) for level in tree for node in set(level)):
            objective += weight * (1 - prior[rows].max()) * cvxpy.norm(variable[rows], "fro")
    else:
        parts = lowrank.robust_pca(matrix, sparsity=weight, max_gap=0.02)
        objective += weight * cvxpy.sum(cvxpy.abs(variable))
    optimum = cvxpy.Problem(cvxpy.Minimize(objective)).solve()
    variable.value = parts.sparse
    assert np.allclose(sum(parts), matrix) and 0.999 <= objective.value / optimum <= 1.02
