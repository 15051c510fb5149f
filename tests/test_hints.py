import json
from pathlib import Path

import cv2
import numpy as np
import pytest

from saliency_cli import FileError, UsageError, detect, extract
from tests.helpers.scenes import (
    compute_iou,
    create_scene,
    draw_disc,
    read_images,
    read_pixels,
    save_image,
    to_gray,
)

BIG, SMALL = draw_disc((60, 60), 36), draw_disc((128, 40), 17)
IMAGE = create_scene(mask=BIG | SMALL)[0]
BOX = (98, 10, 158, 72)


def extract_mask(image, *method, **options):
    return np.asarray(extract(image, *method, show="mask", **options)) > 127


@pytest.mark.parametrize("method", ["net", "smd"])
def test_object_is_one_in_box(method):
    assert compute_iou(extract_mask(IMAGE, method, hints=BOX), SMALL) > 0.9
    saliency = detect(IMAGE, method, hints=BOX)
    assert not saliency[:, :98].any()
    assert np.array_equal(extract(IMAGE, saliency=saliency), extract(IMAGE, method, hints=BOX))


def test_part_of_neighbor_inside_box_is_removed():
    assert compute_iou(extract_mask(IMAGE, "net", hints=(10, 10, 117, 110)), BIG) > 0.97


def test_several_boxes_box_past_edge_and_given_map():
    both = extract_mask(IMAGE, "net", hints=[(-20, -20, 104, 500), BOX])
    assert compute_iou(both, BIG | SMALL) > 0.9
    assert compute_iou(extract_mask(IMAGE, saliency=BIG | SMALL, hints=BOX), SMALL) > 0.9


@pytest.mark.parametrize("scale", [1, 10])
@pytest.mark.parametrize("options", [{}, {"rule": "segments"}, {"size": "160x120"}])
def test_box_that_cuts_through_object_keeps_nothing_past_it(scale, options):
    pixels = cv2.resize(IMAGE, None, fx=scale, fy=scale, interpolation=cv2.INTER_NEAREST)
    box = np.multiply((10, 10, 110, 70), scale)
    cutout = extract(pixels, "net", hints=box, **options)
    (description,) = cutout.info["objects"]
    assert description["box"][3] == pytest.approx(box[3], abs=scale / 4)
    if "size" not in options:
        assert not np.asarray(cutout)[box[3] :, :, 3].any()


def test_invalid_box_is_rejected():
    with pytest.raises(FileError, match="outside the 160x120 image"):
        detect(IMAGE, "net", hints=(200, 0, 300, 50))
    for box in [(1, 2, 3), (50, 0, 40, 30), (0.1, 0.1, 0.9, 0.9), (0, 0, np.nan, 9), ["a"] * 4]:
        with pytest.raises(UsageError, match="x_min"):
            detect(IMAGE, "net", hints=box)


@pytest.mark.parametrize("command", [["detect"], ["extract", "--show", "mask"]])
def test_rerun_redoes_only_hinted_images(saliency, command):
    for name in ("a", "b", "c"):
        save_image(f"in/{name}.png", IMAGE)
    run = [*command, "in", "--out", "out", "--method", "net"]
    saliency(*run)
    before = read_images("out")
    Path("hints.csv").write_text("a.png,98,10,158,72\nb.png,,,,,smd\n")
    assert "2 done, 1 skipped" in saliency(*run, "--hints", "hints.csv").stderr
    assert "3 skipped" in saliency(*run, "--hints", "hints.csv").stderr
    assert (
        compute_iou(read_pixels("out/a.png") > 127, SMALL) > 0.9
        and read_images("out")["c.png"] == before["c.png"]
    )
    saliency(*command, "in/b.png", "--out", "smd", "--method", "smd")
    assert np.array_equal(read_pixels("out/b.png"), read_pixels("smd/b.png"))


def test_hints_file_in_python(tmp_path):
    named, other = (
        save_image(tmp_path / "in/a.png", IMAGE),
        save_image(tmp_path / "in/b.png", IMAGE),
    )
    file = tmp_path / "hints.csv"
    file.write_text("in/a.png,98,10,158,72\n")
    assert compute_iou(extract_mask(named, "net", hints=file), SMALL) > 0.9
    assert compute_iou(extract_mask(named, "net", settings={"input.hints": file}), SMALL) > 0.9
    assert np.array_equal(extract_mask(other, "net", hints=file), extract_mask(other, "net"))
    with pytest.raises(UsageError, match="pass a box"):
        detect(to_gray(BIG), "net", hints=file)


def test_uncertain_map_gives_low_confidence(saliency):
    blurred = np.maximum(cv2.GaussianBlur(to_gray(BIG), (0, 0), 6), to_gray(SMALL) // 3)
    for name, values in {
        "sure": to_gray(BIG),
        "hazy": blurred,
        "empty": to_gray(BIG & SMALL),
    }.items():
        save_image(f"in/{name}.png", IMAGE)
        save_image(f"maps/{name}.png", values)
    for _ in ("done", "skipped"):
        result = saliency("extract", "in", "--maps", "maps", "--out", "out", "--json")
        empty, uncertain, confident = (
            json.loads(line)["confidence"] for line in result.stdout.splitlines()
        )
        assert (
            empty == 0 < uncertain < 0.85 < confident <= 1
            and "2 with low confidence" in result.stderr
        )
        assert f'"confidence": {uncertain}' in Path("out/saliency-run.jsonl").read_text()


def test_hint_with_method_of_run_keeps_quality(tmp_path):
    path, hints = tmp_path / "a.png", tmp_path / "hints.csv"
    save_image(path, IMAGE)
    settings = {"network.quality": "fast"}
    for method, expected in [
        ("net-large", detect(path, settings=settings)),
        ("net", detect(path, "net")),
    ]:
        hints.write_text(f"file,method\na.png,{method}\n")
        assert np.array_equal(detect(path, hints=hints, settings=settings), expected)
