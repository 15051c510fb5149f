"""The refiner's torch module."""

import numpy as np
import pytest

from saliency_cli.weights.runtime import open_session, read_header
from tests.helpers.training import WEIGHTS_DIRECTORY

torch = pytest.importorskip("torch", reason="the extra `train` is not installed")

from saliency_cli.training.onnx_files import load_weights  # noqa: E402
from saliency_cli.training.refiner import network  # noqa: E402

BUNDLED_PATH = WEIGHTS_DIRECTORY / "refiner.onnx"


@pytest.mark.parametrize("channels", [1, 3])
def test_guided_filter_matches_ridge_regression(channels):
    rng = np.random.default_rng(0)
    colors = np.broadcast_to(rng.random((channels, 9, 9)), (3, 9, 9))
    alpha = 0.7 * colors[0] + 0.2 * rng.random((9, 9))
    values = torch.tensor(np.concatenate([colors, alpha[None]])[None], dtype=torch.float32)
    fit = network._fit_guided_filter(
        torch.cat([values, network._multiply_channel_pairs(values)], 1), 9
    )
    covariance = np.cov(values[0].flatten(1), bias=True)
    slope = np.linalg.solve(covariance[:3, :3] + 1e-4 * np.eye(3), covariance[:3, 3])
    actual = (fit.slope * (fit.r_squared + 0.15))[0, :, 4, 4]
    assert actual.numpy() == pytest.approx(slope, abs=1e-3)


def test_bundled_file_matches_torch_module():
    net, generator = network.RefinerNet(), torch.Generator().manual_seed(0)
    load_weights(net, BUNDLED_PATH)
    image, coarse_alpha = (
        torch.rand(1, *shape, generator=generator) for shape in [(3, 48, 80), (1, 24, 40)]
    )
    session = open_session(BUNDLED_PATH)
    (coefficients,) = session.run(None, {"image": image.numpy(), "rough": coarse_alpha.numpy()})
    assert coefficients == pytest.approx(net(image, coarse_alpha).detach().numpy(), abs=2e-3)
    metadata = read_header(session)["settings"]  # As in the docs.
    assert metadata["method"] == "net-large" and metadata["train_refiner"]["steps"] == 1200
