"""What `summary.json` records, and how a failed `--expect` uses it."""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from saliency_cli.weights.paths import BUNDLED, get_weights_path
from tests.helpers.evaluation import COMMAND, MAP, MASK, write_pairs
from tests.helpers.scenes import save_image, to_gray, write_dataset

EXPECT = ["--expect", "stored/summary.csv"]


def detect_maps(saliency, method, *options, out="maps"):
    saliency("detect", "imgs", "--method", method, "--out", out, *options)


def read_provenance():
    [dataset] = json.loads(Path("out/summary.json").read_text())["datasets"].values()
    return dataset


def store_report(saliency):
    saliency(*COMMAND)
    shutil.copytree("out", "stored")


def test_each_row_records_own_settings_and_weights(saliency):
    write_dataset(1)
    detect_maps(saliency, "sr")
    detect_maps(saliency, "net", out="net")
    save_image("other/0.png", MAP)
    saliency(*COMMAND, "net", "other")
    rows = read_provenance()["rows"]
    assert [rows[name]["settings"]["method"] for name in ("maps", "net")] == ["sr", "net"]
    digest = hashlib.sha256(get_weights_path(BUNDLED, "net.onnx").read_bytes()).hexdigest()
    assert rows["net"]["weights"] == {"net.onnx": digest[:32]} and rows["maps"]["weights"] == {}
    assert rows["other"]["settings"] is rows["other"]["weights"] is None
    assert "net-large" not in Path("out/summary.json").read_text()


def test_record_of_overwritten_maps_is_ignored(saliency):
    write_dataset(1)
    detect_maps(saliency, "sr")
    detect_maps(saliency, "ig", out="ig")
    shutil.copy("ig/0.png", "maps")
    saliency(*COMMAND, "ig")
    rows = read_provenance()["rows"]
    assert rows["maps"]["settings"] is None
    assert rows["maps"]["config_digest"] == rows["ig"]["config_digest"]


def test_dataset_digest_depends_on_content_but_not_on_location(saliency):
    write_pairs("a", "b")
    saliency(*COMMAND)
    digest = read_provenance()["masks_digest"]
    shutil.copytree("masks", "copy")
    saliency(*(word.replace("masks", "copy") for word in COMMAND))
    assert read_provenance()["masks_digest"] == digest
    save_image("masks/b.png", to_gray(~MASK))
    saliency(*COMMAND)
    assert read_provenance()["masks_digest"] != digest


def test_failed_expectation_names_changed_setting(saliency):
    write_dataset(2)
    detect_maps(saliency, "sr")
    store_report(saliency)
    assert "changed" not in saliency(*COMMAND, *EXPECT).stderr
    detect_maps(saliency, "sr", "--set", "edges.follow=true")
    message = saliency(*COMMAND, *EXPECT, status=1).stderr
    assert "summary.json: edges.follow (false -> true), the map files\n" in message
    assert "another run" not in message


def test_failed_expectation_names_changed_masks_and_images(saliency):
    write_pairs("a", "b", "=c", "d")
    store_report(saliency)
    for name, offset in (("a", -3), ("=c", -30)):
        save_image(f"masks/{name}.png", to_gray(np.roll(MASK, offset, axis=1)))
    Path("masks/d.png").unlink()
    lines = saliency(*COMMAND, *EXPECT, status=1).stderr.splitlines()
    assert any("maps: changed since" in line and "the masks" in line for line in lines)
    assert any(line.endswith("maps: images removed: d") for line in lines)
    [line] = [line for line in lines if "changed most" in line]
    assert "max_f changed most on =c (" in line and "), a (" in line and " b (" not in line


@pytest.mark.parametrize("content", ["", "[]", '{"datasets": {"a": 1}}', "a,b\n1\n"])
def test_damaged_stored_report_does_not_hide_deviation(saliency, content):
    write_pairs("a")
    store_report(saliency)
    for name in ("summary.json", "per_image.csv"):
        Path("stored", name).write_text(content)
    save_image("maps/a.png", np.roll(MAP, 9, axis=1))
    message = saliency(*COMMAND, *EXPECT, status=1).stderr
    assert "max_f is" in message and "summary.json cannot be read" in message


def test_version_1_report_explains_images_only(saliency):
    shutil.copytree(Path(__file__).parents[1] / "released/0.2.0", ".", dirs_exist_ok=True)
    save_image("maps/a.png", MAP)
    message = saliency(*COMMAND, "--expect", "report/summary.csv", status=1).stderr
    assert "version 1, which records no provenance" in message and "most on a (" in message


def test_report_of_another_run_is_flagged(saliency):
    write_pairs("a")
    store_report(saliency)
    Path("stored/summary.csv").write_text("name,mae\nmaps,0.9\n")
    assert "may be of another run" in saliency(*COMMAND, *EXPECT, status=1).stderr
