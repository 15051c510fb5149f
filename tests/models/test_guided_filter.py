import numpy as np

from saliency_cli.models.guided_filter import fit_guided_filter


def test_guided_filter_matches_ridge_regression():
    rng = np.random.default_rng(0)
    guide, target = rng.random((7, 7, 3), "f4"), rng.random((7, 7), "f4")
    design = np.column_stack([guide.reshape(-1, 3), np.ones(49)])
    expected = np.linalg.solve(
        design.T @ design / 49 + np.diag([0.01] * 3 + [0]), design.T @ target.ravel() / 49
    )
    assert np.allclose(fit_guided_filter(guide, target, 3, 0.01)[3, 3], expected, atol=1e-3)
