"""Reading and scoring samples, and bootstrapping the scores."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from saliency_cli import evaluate
from saliency_cli.batch.runner import Runner
from saliency_cli.config.loading import load_config
from saliency_cli.evaluation.datasets import Dataset, Sample
from saliency_cli.evaluation.scoring import score_datasets
from saliency_cli.io.masks import read_mask
from tests.helpers.evaluation import COMMAND, MAP, MASK, read_report_rows, write_pairs
from tests.helpers.scenes import read_pixels, save_image, to_gray, write_dataset


def create_palette_image(indices, colors):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette(np.ravel(colors).tolist())
    return image


MASKS = {
    "ones.png": MASK.astype(np.uint8),
    "bit.png": MASK,
    "deep.png": MASK * np.uint16(65535),
    "deep-ones.png": MASK.astype(np.uint16),
    "rgb.bmp": np.dstack([to_gray(MASK)] * 3),
    "red.png": np.dstack([to_gray(MASK), 0 * to_gray(MASK), 0 * to_gray(MASK)]),
    "lossy.jpg": to_gray(MASK),
    "float.tif": MASK.astype(np.float32),
    "alpha.png": np.dstack([0 * to_gray(MASK)] * 3 + [to_gray(MASK)]),
    "opaque.png": np.dstack([to_gray(MASK)] * 3 + [to_gray(MASK | True)]),
    "palette.png": create_palette_image(~MASK, [255] * 3 + [0] * 3),
    "voc-gray.png": create_palette_image(MASK * 2, [0, 0, 0, 128, 0, 0, 128, 128, 128]),
    "voc-rgb.png": np.uint8(MASK[..., None] * (128, 0, 0)),
    "voc.png": create_palette_image(MASK * (1 + np.eye(120, 160)), [0, 0, 0, 128, 0, 0, 0, 128, 0]),
}


@pytest.mark.parametrize("name", MASKS)
def test_mask_encodings_are_equivalent(tmp_path, name):
    assert np.array_equal(read_mask(save_image(tmp_path / name, MASKS[name]), 1, 128), MASK)


def test_mask_threshold_is_configurable(saliency):
    save_image("masks/a.png", np.uint8([[0, 64, 128, 129, 255]]))
    save_image("maps/a.png", np.uint8([[0, 0, 0, 255, 255]]))
    saliency(*COMMAND)
    assert read_report_rows()[0]["mae"] == "0.000000"
    assert "cut over 50" in saliency(*COMMAND, "--mask-level", 50).stdout
    assert read_report_rows()[0]["mae"] == "0.400000"


def test_empty_masks_full_masks_and_resized_maps_are_counted(saliency):
    write_pairs("a", "b", "c")
    save_image("masks/a.png", to_gray(MASK & False))
    save_image("masks/b.png", to_gray(MASK | True))
    save_image("maps/c.png", MAP[::2, ::2])
    assert "1 empty masks, 1 full masks, 1 resized maps" in saliency(*COMMAND).stdout
    assert "nan" not in Path("out/summary.csv").read_text().lower()
    assert float(read_report_rows("per_image.csv")[2]["max_f"]) > 0.8


def test_corrupt_map_is_reported_and_counted(saliency):
    write_pairs("a", "b")
    Path("maps/b.png").write_text("x")
    assert "maps/b.png" in saliency(*COMMAND, status=1).stderr
    assert read_report_rows()[0]["missing_maps"] == "1"


def test_black_baseline_and_segment_metrics(saliency):
    write_dataset(3)
    result = evaluate({"perfect": "masks"}, "masks", photos="imgs", jobs=1)
    perfect, black, _ = result.summary
    foreground_fraction = np.mean([read_pixels(f"masks/{n}.png") > 0 for n in range(3)])
    assert black["mae"] == pytest.approx(foreground_fraction) and black["segment_recall"] == 0
    assert perfect["segment_f"] > 0.97


def test_all_empty_masks_log_a_warning(saliency):
    write_pairs("a")
    save_image("masks/a.png", np.uint8(MASK * 3))
    assert "--mask-level" in saliency(*COMMAND).stderr


def test_matting_metrics_are_opt_in_and_use_soft_ground_truth(saliency):
    save_image("masks/a.png", MAP)
    save_image("maps/a.png", MAP // 2)
    saliency(*COMMAND)
    assert "dice" in read_report_rows()[0] and not {"sad", "boundary_f"} & set(
        read_report_rows()[0]
    )
    saliency(*COMMAND, "--measures", "iou,boundary,matting")
    names = "iou boundary_iou boundary_f sad mse gradient connectivity dataset"
    assert list(read_report_rows()[0])[2:10] == names.split()
    assert float(read_report_rows()[0]["sad"]) == pytest.approx(
        (MAP - MAP // 2).sum() / 255_000, abs=1e-6
    )


def test_bootstrap_intervals_are_seeded_paired_and_near_normal(saliency):
    rng = np.random.default_rng(0)
    for n in range(60):
        save_image(f"masks/{n}.png", to_gray(MASK))
        for name, mean in (("a", 3), ("b", 8)):
            save_image(f"{name}/{n}.png", to_gray(np.roll(MASK, rng.poisson(mean), axis=1)))
    shutil.copytree("a", "c")
    result, repeated = (
        evaluate(["a", "b", "c"], "masks", measures=["mae"], jobs=n) for n in (1, 2)
    )
    assert result.differences == repeated.differences
    a_b, a_c, _ = result.differences
    errors = np.reshape([row["mae"] for row in result.per_image], (3, 60))
    differences = errors[0] - errors[1]
    assert a_b["difference"] == pytest.approx(differences.mean())
    assert a_b["high"] - a_b["low"] == pytest.approx(
        2 * 1.96 * differences.std() / 60**0.5, rel=0.15
    )
    assert a_c["low"] == a_c["high"] == 0


def test_dataset_is_scored_without_pairing_or_report():
    samples = [Sample("a", MASK, (to_gray(MASK), None)), Sample("b", MASK, (to_gray(MASK), MAP))]
    dataset = Dataset("arrays", samples, ["perfect", "partial"], {}, {})
    perfect, partial, *_ = score_datasets([dataset], load_config(None, {}), Runner(1)).summary
    assert (perfect["mae"], partial["missing_maps"]) == (0, 1)
