"""What the training subcommands have in common: methods, ground truth and outputs."""

from pathlib import Path

import numpy as np
import pytest

from tests.helpers.scenes import save_image, write_dataset
from tests.helpers.training import DATASET_ARGUMENTS


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("train-prior", "every mask is empty"),
        ("train-transform", "no image has both object and background"),
        ("build-color-prior", "must mark some object"),
    ],
)
def test_empty_masks_are_rejected(saliency, command, expected):
    write_dataset(2)
    for index in range(2):
        save_image(f"masks/{index}.png", np.zeros((120, 160), np.uint8))
    assert expected in saliency(command, *DATASET_ARGUMENTS, "--out", "other.npz", status=2).stderr
    assert not Path("other.npz").exists()


@pytest.mark.parametrize(
    ("command", "method", "options"),
    [
        ("train-transform", "ulr", ["--set", "train_transform.steps=2"]),
        ("train-transform", "smd", ["--set", "train_transform.steps=2"]),
        ("train-prior", "unified", ["--set", "train_prior.epochs=1"]),
        ("build-color-prior", "ulr", []),
    ],
)
def test_method_flag_equals_method_setting(saliency, command, method, options):
    write_dataset(2)
    saliency(command, *DATASET_ARGUMENTS, "--out", "flag.npz", "--method", method, *options)
    saliency(command, *DATASET_ARGUMENTS, "--out", "key.npz", "--set", f"method={method}", *options)
    assert Path("flag.npz").read_bytes() == Path("key.npz").read_bytes()


@pytest.mark.parametrize(
    ("command", "expected"),
    [("train-transform", "needs a low-rank method"), ("train-prior", "needs priors.fusion")],
)
def test_unsupported_method_is_rejected(saliency, command, expected):
    write_dataset(2)
    result = saliency(command, *DATASET_ARGUMENTS, "--out", "a.npz", "--method", "net", status=2)
    assert expected in result.stderr


def test_inputs_are_protected_and_bad_masks_are_reported(saliency):
    write_dataset(2)
    before = Path("imgs/0.png").read_bytes()
    result = saliency("build-color-prior", *DATASET_ARGUMENTS, "--out", "imgs/0.png", status=2)
    assert "0.png is an input" in result.stderr
    assert Path("imgs/0.png").read_bytes() == before
    Path("masks/1.png").write_text("x")
    assert (
        "masks/1.png"
        in saliency("build-color-prior", *DATASET_ARGUMENTS, "--out", "c.npz", status=1).stderr
    )
    Path("masks/1.png").unlink()
    assert (
        "no mask for 1"
        in saliency("build-color-prior", *DATASET_ARGUMENTS, "--out", "c.npz", status=2).stderr
    )


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [([], "give either --truth"), (["--boxes", "b.csv"], "(200.0, 0.0, 300.0, 50.0) lies outside")],
)
def test_unusable_ground_truth_is_rejected(saliency, arguments, expected):
    write_dataset(1)
    Path("b.csv").write_text("0.png,200,0,300,50")
    result = saliency("build-color-prior", "imgs", *arguments, "--out", "c.npz", status=2)
    assert expected in result.stderr
