"""Pairing masks with maps and images."""

import json
from pathlib import Path

import numpy as np

from tests.helpers.evaluation import COMMAND, MAP, MASK, read_report_rows, write_pairs
from tests.helpers.scenes import read_pixels, save_image, to_gray, write_dataset


def test_map_patterns_select_several_methods_in_one_directory(saliency):
    save_image("masks/0001.png", to_gray(MASK))
    save_image("maps/0001_RC.png", MAP)
    save_image("maps/0001_FT.png", to_gray(MASK))
    message = saliency(*COMMAND, status=2).stderr
    assert "0001_RC.png" in message and "--map-pattern '*_FT'" in message
    saliency(*COMMAND, "--map-pattern", "_RC", "--map-pattern", "*_FT.png")
    assert [row["max_f"] == "1.000000" for row in read_report_rows()[:2]] == [False, True]


def test_mask_pattern_separates_masks_from_images(saliency):
    write_pairs("a")
    save_image("masks/a.jpg", MAP)
    assert "--mask-pattern '*.png'" in saliency(*COMMAND, status=2).stderr
    saliency(*COMMAND, "--mask-pattern", "*.png", "--photos", "masks")
    assert read_report_rows()[0]["images"] == "1"


def test_flat_maps_pair_with_nested_masks_by_unique_name(saliency):
    for name in ("cats/a", "dogs/b"):
        save_image(f"masks/{name}.png", to_gray(MASK))
    save_image("maps/a.png", MAP)
    save_image("maps/b.png", to_gray(MASK))
    saliency(*COMMAND, "--by-folder")
    scores = {
        row["folder"]: row["iou"]
        for row in read_report_rows("by_folder.csv")
        if row["name"] == "maps"
    }
    assert scores["dogs"] == "1.000000" != scores["cats"]
    save_image("masks/dogs/a.png", to_gray(MASK))
    assert "not unique" in saliency(*COMMAND, status=2).stderr


def test_missing_map_is_rejected_unless_allowed(saliency):
    write_pairs("a", "hard")
    Path("maps/hard.png").unlink()
    assert "hard" in saliency(*COMMAND, status=2).stderr and not Path("out").exists()
    saliency(*COMMAND, "--allow-missing")
    assert (read_report_rows()[0]["images"], read_report_rows()[0]["missing_maps"]) == ("1", "1")


def test_config_lists_several_datasets(saliency):
    write_pairs("a")
    dataset = {"truth": "../masks", "maps": {"x": "../maps", "y": "../masks"}}
    Path("plan").mkdir()
    Path("plan/c.yaml").write_text(
        json.dumps({"evaluate": {"datasets": {"A": dataset, "B": dataset}}})
    )
    saliency("evaluate", "--config", "plan/c.yaml", *COMMAND[4:])
    assert [row["dataset"] + row["name"] for row in read_report_rows()[:5]] == [
        "Ax",
        "Ay",
        "Bx",
        "By",
        "Aall-black",
    ]


def test_method_time_is_median_of_run_record(saliency):
    write_dataset(3)
    detect = ["detect", "imgs", "--out", "maps", "--method", "net", "--jobs", 1]
    saliency(*detect)
    lines = map(json.loads, Path("maps/saliency-run.jsonl").read_text().splitlines())
    median = np.median([line["seconds"] for line in lines if "image" in line])
    saliency(*detect)  # Skips every image, and must preserve the recorded times.
    assert "time (s)" in saliency(*COMMAND, "masks").stdout
    assert [row["seconds"] for row in read_report_rows()] == [f"{median:.6f}", "", "", ""]


def test_maps_of_mixed_settings_are_rejected(saliency):
    write_dataset(4)
    Path("hints.csv").write_text("0.png,,,,,ig\n1.png,30,20,120,100,")
    saliency("detect", "imgs", "--out", "maps", "--method", "sr", "--hints", "hints.csv")
    save_image("maps/3.png", read_pixels("masks/3.png"))
    command = ["evaluate", "maps", "--truth", "masks", "--out", "report", "--no-plots"]
    saliency(*command)
    saliency("detect", "imgs/2.png", "--out", "maps", "--method", "ig")
    assert "maps/2.png were not made as maps/1.png" in saliency(*command, status=2).stderr
