"""`train-refiner`."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from saliency_cli import extract
from saliency_cli.weights.runtime import open_session, read_header
from tests.helpers.scenes import create_scene, save_image, write_dataset
from tests.helpers.training import DATASET_ARGUMENTS, WEIGHTS_DIRECTORY

torch = pytest.importorskip("torch", reason="the extra `train` is not installed")

from saliency_cli.training.refiner import network  # noqa: E402

BUNDLED_PATH = WEIGHTS_DIRECTORY / "refiner.onnx"
TRAIN_COMMAND = ["train-refiner", *DATASET_ARGUMENTS, "-j", 1, "--set=train_refiner.batch_size=3"]


@pytest.fixture
def fake_export(monkeypatch):
    """Replace the slow export: store the weights in the doc string of the bundled file."""

    def encode_weights(net, _metadata):
        import onnx

        model = onnx.load(BUNDLED_PATH)
        model.doc_string = (
            torch.nn.utils.parameters_to_vector(tensor.contiguous() for tensor in net.parameters())
            .detach()
            .numpy()
            .tobytes()
            .hex()
        )
        return model.SerializeToString()

    monkeypatch.setattr(network, "encode_refiner", encode_weights)


def test_refiner_learns_from_true_mattes(saliency):
    """The mattes are semi-transparent, which the bundled refiner would not predict."""
    for seed in range(8):
        image, mask = create_scene(seed)
        save_image(f"imgs/{seed}.png", image)
        save_image(f"masks/{seed}.png", mask * np.uint8(150))
    settings = [
        f"--set=train_refiner.{setting}"
        for setting in ("composites=0", "validation=0.3", "learning_rate=0.003")
    ]
    summary = saliency(
        *TRAIN_COMMAND, *settings, "--true-mattes", "--steps", 30, "--out", "custom.onnx"
    ).stdout
    before, after = (float(part.split()[-1]) for part in summary.split(","))
    assert after < 0.6 * before and not Path("custom.onnx.saliency-work").exists()
    assert read_header(open_session(Path("custom.onnx")))["settings"]["method"] == "net-large"
    image, mask = create_scene(99)
    alpha = extract(image, method="net", show="mask", settings={"refiner.weights": "custom.onnx"})
    assert 100 < np.median(np.asarray(alpha)[mask]) < 210


def test_resumed_run_gives_identical_weights(saliency, monkeypatch, fake_export):
    write_dataset(3)
    command = [*TRAIN_COMMAND, "--from-scratch", "--steps", 4, "--set=train_refiner.generated=1"]
    command += ["--method", "net", "--out"]
    saliency(*command, "whole.onnx")
    saliency(*command, "other.onnx", "--set=train_refiner.seed=1")
    compute_step_loss = network.compute_step_loss

    def interrupt_third_step(*arguments):
        if arguments[-1] == 2:
            raise KeyboardInterrupt
        return compute_step_loss(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr("saliency_cli.training.trainer._CHECKPOINT_INTERVAL_SECONDS", 0)
        patch.setattr(network, "compute_step_loss", interrupt_third_step)
        saliency(*command, "stopped.onnx", status=130)
    assert "Resuming at step 2" in saliency(*command, "stopped.onnx").stderr
    whole, stopped, other = (Path(f"{n}.onnx").read_bytes() for n in ("whole", "stopped", "other"))
    assert whole == stopped != other


def test_exit_is_silent_after_importing_triton():
    """torch loads it to export, and at exit it lists the objects that were never collected."""
    pytest.importorskip("triton", reason="this build of torch has no Triton")
    code = "import torch, triton; from saliency_cli.cli.main import main; main()"
    result = subprocess.run(
        [sys.executable, "-c", code, "--version"], capture_output=True, check=True
    )
    assert not result.stderr


def test_existing_output_and_bad_masks_are_reported(saliency, fake_export):
    write_dataset(2)
    command = [*TRAIN_COMMAND, "--steps", 1, "--out", "custom.onnx"]
    Path("custom.onnx").write_text("not written by saliency")
    assert "--overwrite" in saliency(*command, status=2).stderr
    Path("custom.onnx").unlink()
    for index in range(2):
        save_image(f"masks/{index}.png", create_scene(index)[1] * np.uint8(60))
    assert "every mask is empty" in saliency(*command, status=2).stderr
    save_image("masks/1.png", np.zeros((10, 90), np.uint8))
    assert "its mask is 90x10" in saliency(*command, "--mask-level", 30, status=1).stderr
