"""What each release stored still opens, and its runs resume. See released/README.md."""

import json
import os
import shutil
from pathlib import Path

import pytest

from saliency_cli import __version__
from saliency_cli.config.loading import load_config
from saliency_cli.io.run_record import read_record
from tests.helpers.scenes import compute_iou, read_images, read_pixels, write_scenes

RELEASED = Path(__file__).parents[1] / "released"
only_first_release = pytest.mark.parametrize("release", ["0.1.0"], indirect=True)
only_second_release = pytest.mark.parametrize("release", ["0.2.0"], indirect=True)


@pytest.fixture(autouse=True, params=["0.1.0", "0.2.0"])
def release(request, tmp_path):
    shutil.copytree(RELEASED / request.param, tmp_path, dirs_exist_ok=True)
    for path in tmp_path.rglob("*"):
        os.utime(path, (1e9, 1e9))  # Git stores no modification times.
    return request.param


def shows_object(path):
    return compute_iou(read_pixels(path) > 127, read_pixels("masks/a.png") > 127) > 0.5


@pytest.mark.parametrize("method", ["ulr", "smd", "smd-cbsp", "unified", "net", "net-large"])
def test_config_opens(saliency, method):
    assert load_config(Path(f"configs/{method}.yaml")).method == method
    saliency("detect", "photos/a.jpg", "--out", "out", "--config", f"configs/{method}.yaml")
    assert shows_object("out/a.png")


@pytest.mark.parametrize(
    ("method", "setting"),
    [
        ("smd", "priors.color_file=trained/color-prior.npz"),
        ("ulr", "decomposition.transform=trained/transform.npz"),
        ("smd", "decomposition.transform=trained/transform.npz"),
        ("unified", "priors.learned_file=trained/prior.npz"),
    ],
)
def test_trained_file_opens(saliency, method, setting):
    saliency("detect", "photos/a.jpg", "--out", "bundled", "--method", method)
    saliency("detect", "photos/a.jpg", "--out", "custom", "--method", method, "--set", setting)
    assert (read_pixels("custom/a.png") != read_pixels("bundled/a.png")).any()


@pytest.mark.parametrize("has_manifest", [True, False])
@pytest.mark.parametrize("out", ["maps", "png", "jpeg", "webp"])
def test_run_resumes(net, release, out, has_manifest):
    options = {"png": ["--objects", "each"], "jpeg": ["--format", out], "webp": ["--format", out]}
    call = ["detect" if out == "maps" else "extract", "photos", *options.get(out, ())]
    call += ["--size", "32x32", "--size", "48x24"] * ((release, out) == ("0.2.0", "jpeg"))
    if not has_manifest:
        Path(out, ".saliency-ledger").unlink(missing_ok=True)
    before = read_images(out)
    assert "2 done" in net(*call, "--out", out).stderr
    assert "2 skipped" in net(*call, "--out", out).stderr
    net(*call, "--out", "fresh")
    # An output of 0.1.0 has no checksum, so it may have been retouched.
    backups = {f".saliency-backup/1/{name}": before[name] for name in before if release == "0.1.0"}
    assert read_images(out) == read_images("fresh") | backups


def test_output_of_another_image_is_kept(net):
    before = read_images("maps")
    write_scenes("other/a.jpg")
    for _ in range(2):
        assert "another image" in net("detect", "other", "--out", "maps", status=1).stderr
    assert read_images("maps") == before
    net("detect", "photos", "--out", "maps")


@only_first_release
def test_output_that_the_record_does_not_name_is_kept(net):
    record = Path("maps/saliency-run.jsonl")
    record.write_text(record.read_text().replace('"a.png"', '"c.png"'))
    before = read_images("maps")["a.png"]
    write_scenes("other/a.jpg")
    assert "a.png was not written by" in net("detect", "other", "--out", "maps", status=1).stderr
    assert read_images("maps")["a.png"] == before


@only_first_release
def test_retouched_output_with_its_tag_is_kept(net):
    retouched = Path("maps/a.png").read_bytes() + b"retouched"
    Path("maps/a.png").write_bytes(retouched)
    assert "1 done" in net("detect", "photos", "--out", "maps", status=1).stderr
    assert Path("maps/a.png").read_bytes() == retouched


@only_second_release
@pytest.mark.parametrize("has_manifest", [True, False])
def test_hint_stays(net, has_manifest):
    if not has_manifest:
        Path("hinted/.saliency-ledger").unlink()
    net("detect", "photos", "--out", "hinted")
    net("detect", "photos", "--out", "fresh", "--hints", "hints.csv")
    assert read_images("hinted") == read_images("fresh")


@only_second_release
def test_output_with_unknown_hint_is_moved(net):
    before = read_images("hinted")
    Path("hinted/saliency-run.jsonl").unlink()
    net("detect", "photos", "--out", "hinted")
    assert read_images("hinted/.saliency-backup/1") == before


def test_renamed_output_is_superseded(net):
    write_scenes("photos/a.jpeg")
    net("detect", "photos", "--out", "maps")
    assert {path.name for path in Path("maps").glob("*.png")} == {
        "a.jpg.png",
        "a.jpeg.png",
        "b.png",
    }


def test_maps_still_cut_and_are_not_inputs(saliency, net):
    saliency("extract", "photos", "--maps", "maps", "--out", "out", "--show", "mask")
    assert shows_object("out/a.png")
    shutil.copy("webp/a.webp", "photos/c.webp")
    assert "1 ignored" in net("detect", "photos", "--out", "new").stderr


def test_run_record_opens(saliency):
    record = read_record(Path("png"))
    assert [line["outputs"] for line in record.lines] == [["a-1.png"], ["b-1.png", "b-2.png"]]
    assert record.get_image_path(record.lines[0]).samefile("photos/a.jpg")
    assert "2 results" in saliency("review", "png").stderr


def test_report_is_met_and_replaced_unless_edited(saliency):
    shutil.copy("report/summary.csv", "expected.csv")
    shutil.copytree("report", "edited")
    Path("edited/summary.md").write_text("my notes")
    call = ["evaluate", "maps", "--truth", "masks", "--no-plots", "--expect", "expected.csv"]
    saliency(*call, "--out", "report")
    assert json.loads(Path("report/summary.json").read_text())["saliency-cli"] == __version__
    assert "summary.md" in saliency(*call, "--out", "edited", status=2).stderr
