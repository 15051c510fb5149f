import numpy as np
from sklearn.decomposition import sparse_encode

from saliency_cli.models.lowrank.sparse_codes import solve_lasso


def test_lasso_matches_scikit_learn():
    rng = np.random.default_rng(0)
    signals, atoms = rng.normal(size=(5, 20)), rng.normal(size=(12, 20))
    expected = sparse_encode(signals, atoms, algorithm="lasso_cd", alpha=2)
    assert np.allclose(solve_lasso(signals, atoms, 2, 500), expected, atol=1e-3)
