"""`build-color-prior`, and loading its file."""

import json
from pathlib import Path

import numpy as np
import pytest

from saliency_cli import UsageError, detect, explain
from saliency_cli.config.loading import load_config
from saliency_cli.models.lowrank.priors.color import compute_chromaticity_bins
from saliency_cli.models.lowrank.weights import load_weights
from tests.helpers.scenes import (
    compute_iou,
    create_scene,
    write_dataset,
)


def load_color_table(path):
    config = load_config(None, {"method": "smd", "priors.color_file": path})
    return load_weights(config).color_histogram_difference


@pytest.mark.parametrize("ground_truth", [["--truth", "masks"], ["--boxes", "lists/b.csv"]])
def test_color_prior_learns_object_color(saliency, ground_truth):
    write_dataset(3, color=(40, 60, 220))
    Path("lists").mkdir()
    Path("lists/b.csv").write_text("../imgs/0.png,50,35,90,75\n1.png,50,35,90,75")
    saliency("build-color-prior", "imgs", *ground_truth, "--out", "c.npz")
    blue, green = load_color_table("c.npz").take(
        compute_chromaticity_bins(np.uint8([[40, 60, 220], [70, 130, 80]]))
    )
    assert blue > 0.5 > -0.5 > green
    image, mask = create_scene(color=(40, 60, 220))
    learned = explain(image, "smd", settings={"priors.color_file": "c.npz"})
    assert learned["prior_color"].min() < explain(image, "smd")["prior_color"].min()
    assert (
        compute_iou(detect(image, "smd", settings={"priors.color_file": "c.npz"}) > 0.5, mask) > 0.9
    )


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ({"header": np.array([{}])}, "damaged"),
        (
            {"header": json.dumps({"format": "saliency-transform", "version": 1})},
            "saliency-transform file",
        ),
        ({"header": json.dumps({"format": "saliency-color-prior", "version": 2})}, "upgrade"),
        ({"header": json.dumps({"format": "saliency-color-prior", "version": 1})}, "array object"),
    ],
)
def test_invalid_weights_file_is_rejected(tmp_path, content, expected):
    np.savez(tmp_path / "c.npz", **content)
    with pytest.raises(UsageError, match=expected):
        load_color_table(str(tmp_path / "c.npz"))
