"""Arguments, reference gradients and published weights for the training tests."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.helpers.scenes import ROOT

WEIGHTS_DIRECTORY = ROOT / "saliency_cli" / "weights"
DATASET_ARGUMENTS = ["imgs", "--truth", "masks"]
"""They name the files that `write_dataset` writes."""


def compute_numerical_gradient(function, point):
    steps = np.eye(point.size).reshape(-1, *point.shape) * 1e-6
    return np.reshape(
        [(function(point + h) - function(point - h)) / 2e-6 for h in steps], point.shape
    )


def load_cached_weights(model):
    """Return the weights of a hub model, or skip the test if they are not in the cache."""
    from huggingface_hub import try_to_load_from_cache

    path = try_to_load_from_cache(model.repository, "model.safetensors", revision=model.revision)
    if not isinstance(path, str):
        pytest.skip(f"{model.repository} has not been downloaded")
    return model.load_weights(Path(path).parent)


def write_released_network(directory, release, method):
    """Write the bundled network of the commit `release`, or skip the test without git history."""
    command = ["git", "show", f"{release}:saliency_cli/trained/{method}.onnx"]
    try:
        content = subprocess.run(command, cwd=ROOT, capture_output=True, check=True).stdout
    except OSError, subprocess.CalledProcessError:
        pytest.skip("the project's git history is not available")
    (path := directory / "released.onnx").write_bytes(content)
    return path
