"""`train-net`."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest

from saliency_cli import detect
from saliency_cli.weights.runtime import OnnxSession, read_header
from tests.helpers.scenes import (
    EXAMPLES,
    ROOT,
    compute_iou,
    create_scene,
    read_pixels,
    write_dataset,
)
from tests.helpers.training import DATASET_ARGUMENTS, load_cached_weights

torch = pytest.importorskip("torch", reason="the extra `train` is not installed")

from saliency_cli.training.network.architecture import files, hub  # noqa: E402
from saliency_cli.training.network.architecture.network import SaliencyNet  # noqa: E402

TRAIN_COMMAND = ["train-net", *DATASET_ARGUMENTS, "--jobs", 1, "--epochs", 1]


def format_small_settings(*settings):
    return [f"--set=train_net.{setting}" for setting in ("side=160", "batch_size=2", *settings)]


def test_net_large_trains_on_all_sources_at_configured_size(saliency):
    write_dataset(4)
    Path("more").mkdir()
    cv2.imwrite("more/object.png", create_scene(20)[0][..., ::-1])
    cv2.imwrite("more/wall.png", np.random.default_rng(0).integers(120, 126, (90, 90), np.uint8))
    settings = format_small_settings("unlabelled=more", "generated=2", "textures=more")
    summary = saliency(
        *TRAIN_COMMAND, "--out", "custom.onnx", "--method", "net-large", *settings
    ).stdout
    assert "1 model-labelled, 2 generated" in summary
    session = OnnxSession("custom.onnx")
    assert read_header(session)["input_sizes"] == {"fast": [160], "standard": [160], "high": [640]}
    assert str(Path.cwd()) not in json.dumps(read_header(session))
    image, mask = create_scene(50)
    for quality in ("standard", "high"):
        result = detect(image, model="custom.onnx", settings={"network.quality": quality})
        assert compute_iou(result > 0.5, mask) > 0.8
    assert (
        detect(read_pixels(EXAMPLES / "rocket.jpg")[:100, 120:280], model="custom.onnx").max() < 0.5
    )


def test_batches_have_one_size_and_empty_mask_trains_only_presence_head(tmp_path):
    from saliency_cli.config.schema import TrainNet
    from saliency_cli.training.network.objective import Objective

    paths = [tmp_path / f"{size}-{index}.npz" for size in (96, 128) for index in range(3)]
    for path in paths:
        mask = np.zeros((size := int(path.stem.split("-")[0]), size), np.uint8)
        tokens = np.ones((size // 16, size // 16, 1152), np.float16)
        np.savez(path, image=np.dstack([mask] * 3), mask=mask, tokens=tokens)
    model = SaliencyNet(large=True)
    objective = Objective(model, paths, TrainNet(epochs=2, batch_size=2))
    assert sorted(path for batch in objective.batches for path in batch) == sorted(2 * paths)
    assert all(len({path.stem[:2] for path in batch}) == 1 for batch in objective.batches)
    objective.compute_loss(0).backward()
    gradients = {name: weights.grad for name, weights in model.named_parameters()}
    trained = {name for name, grad in gradients.items() if grad is not None and grad.any()}
    assert {name.split(".")[0] for name in trained} == {"presence"}


def test_loss_decreases_with_distillation(tmp_path):
    from saliency_cli.config.schema import TrainNet
    from saliency_cli.training.network.objective import Objective
    from saliency_cli.training.trainer import Trainer, TrainingTask

    samples = [tmp_path / "0.npz", tmp_path / "1.npz"]
    for seed, path in enumerate(samples):
        image, mask = (cv2.resize(np.uint8(array), (160, 160)) for array in create_scene(seed))
        np.savez(
            path, image=image, mask=mask * 255, teacher_tokens=np.ones((10, 10, 384), np.float16)
        )
    torch.manual_seed(0)
    settings = TrainNet(epochs=8, batch_size=2, teacher=1, from_scratch=True)
    objective = Objective(SaliencyNet(large=False), samples, settings)
    task = TrainingTask(
        objective.module, objective.compute_loss, len(objective.batches), bytes, "digest"
    )
    losses = list(Trainer(task, tmp_path, learning_rate=0.005, seed=0).run_steps())
    assert losses[-1] < 0.7 * losses[0]


def test_from_scratch_starts_from_published_mobilenet(saliency):
    expected = load_cached_weights(hub.MOBILENET)["blocks.3.0.conv_pw.weight"]
    write_dataset(2)
    saliency(
        *TRAIN_COMMAND,
        "--out",
        "custom.onnx",
        "--from-scratch",
        *format_small_settings("teacher=1"),
    )
    model = SaliencyNet(large=False)
    files.load_network(model, Path("custom.onnx"))
    assert np.allclose(model.late.to_16[0].layers[0][0].weight.detach(), expected, atol=2e-3)


def test_resumed_run_writes_identical_file(saliency, monkeypatch):
    from saliency_cli.training import trainer

    write_dataset(6)
    command = [*TRAIN_COMMAND, *format_small_settings()]
    saliency(*command, "--out", "whole.onnx")
    update_weights = trainer.Trainer._update_weights

    def interrupt_second_step(self):
        if self.step == 1:
            raise KeyboardInterrupt
        return update_weights(self)

    with monkeypatch.context() as patch:
        patch.setattr(trainer, "_CHECKPOINT_INTERVAL_SECONDS", 0)
        patch.setattr(trainer.Trainer, "_update_weights", interrupt_second_step)
        saliency(*command, "--out", "resumed.onnx", status=130)
    assert "Resuming at step 1" in saliency(*command, "--out", "resumed.onnx").stderr
    content = Path("resumed.onnx").read_bytes()
    assert content == Path("whole.onnx").read_bytes() and str(ROOT).encode() not in content
    image, mask = create_scene(50)
    tuned = detect(image, "net", settings={"network.weights": "resumed.onnx"})
    assert compute_iou(tuned > 0.5, mask) > 0.8 and not np.array_equal(tuned, detect(image, "net"))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--method", "smd"], "trains net or net-large, not smd"),
        (["--method", "net-large", "--set=train_net.teacher=1"], "does not apply to net-large"),
        (["--set=train_net.textures=imgs"], "require train_net.generated"),
        (["--set=train_net.unlabelled=missing"], "no images in"),
    ],
)
def test_invalid_settings_are_rejected(saliency, arguments, expected):
    write_dataset(2)
    result = saliency("train-net", *DATASET_ARGUMENTS, *arguments, "--out", "a.onnx", status=2)
    assert expected in result.stderr
    assert not list(Path().glob("a.onnx*"))
