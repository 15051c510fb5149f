"""A file that cannot be made again is moved or kept, and never destroyed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from saliency_cli.batch import execute
from saliency_cli.io.run_record import read_record
from tests.helpers.scenes import (
    create_scene,
    draw_disc,
    read_images,
    read_pixels,
    save_image,
    write_dataset,
    write_scenes,
)

TWO_OBJECTS = create_scene(mask=draw_disc((40, 60), 24) | draw_disc((120, 60), 24))[0]
LEFT_BOX, RIGHT_BOX = "5,25,75,95", "85,25,155,95"


def list_actions(result):
    fields = [line.split("\t") for line in result.stdout.splitlines()]
    return [(action, Path(detail).name) for action, _, detail in fields]


def test_swapped_card_moves_first_cutout_to_named_directory(net):
    call = ["extract", "card", "--out", "out", "--quiet"]
    for number in (1, 2, 3):
        save_image("card/sub/1.jpg", create_scene(number)[0])
        before = read_images("out")
        plan = list_actions(net(*call, "--dry-run"))
        message = net(*call).stderr
        if before:
            backup = f".saliency-backup/{number - 1}"
            assert plan == [("redo", "1.png"), ("move", "1.png")] and f"out/{backup}" in message
            assert read_images(f"out/{backup}") == {"sub/1.png": before["sub/1.png"]}
            (line,) = read_record(Path("out")).lines
            assert (line["moved"], line["backup"]) == (["sub/1.png"], backup)
    net("extract", "card", "--out", "fresh")
    assert read_images("out")["sub/1.png"] == read_images("fresh")["sub/1.png"]


def test_overwrite_and_changed_settings_make_no_backup(net):
    write_scenes("in/1.jpg")
    net("detect", "in", "--out", "out")
    net("detect", "in", "--out", "out", "--set", "edges.contrast=2")
    save_image("in/1.jpg", create_scene(5)[0])
    assert "1 replaced" in net("detect", "in", "--out", "out", "--overwrite").stderr
    assert list(read_images("out")) == ["1.png"]


def test_output_directory_moved_alone_keeps_its_files(net):
    write_scenes("a/in/1.jpg", "b/in/1.jpg")
    net("extract", "a/in", "--out", "a/out")
    before = read_images("a/out")
    os.rename("a/out", "b/out")
    assert "b/in/1.jpg: " in net("extract", "b/in", "--out", "b/out", status=1).stderr
    assert read_images("b/out") == before


def test_copied_tree_redoes_edited_image(net):
    write_scenes("a/in/1.jpg")
    net("extract", "a/in", "--out", "a/out")
    shutil.copytree("a", "b")
    save_image("b/in/1.jpg", create_scene(5)[0])
    assert "1 moved" in net("extract", "b/in", "--out", "b/out").stderr


@pytest.fixture
def hinted_call(net):
    """The arguments of a run whose output `a.png` was then fixed with a hint."""
    save_image("in/a.png", TWO_OBJECTS)
    call = ["extract", "in", "--out", "out", "--show", "mask"]
    net(*call)
    Path("hints.csv").write_text(f"a.png,{LEFT_BOX}")
    assert "1 replaced" in net(*call, "--hints", "hints.csv").stderr
    assert not read_pixels("out/a.png")[60, 120]
    return call


def test_hint_stays_without_its_file(net, hinted_call):
    Path("hints.csv").write_text("")
    assert "1 skipped" in net(*hinted_call).stderr
    assert "1 skipped" in net(*hinted_call, "--hints", "hints.csv").stderr
    net(*hinted_call, "--format", "webp")
    Path("out/.saliency-ledger").unlink()
    assert "1 hinted" in net(*hinted_call, "--hard-edges").stderr
    for name in ("a.png", "a.webp"):
        assert (
            read_pixels(f"out/{name}")[60, 40].all()
            and not read_pixels(f"out/{name}")[60, 120].any()
        )


@pytest.mark.parametrize("row", ["a.png,,,,,", "a.png", f"a.png,{RIGHT_BOX}"])
def test_removed_or_changed_hint_moves_hinted_output(net, hinted_call, row):
    before = read_images("out")
    Path("hints.csv").write_text(f"file,x_min,y_min,x_max,y_max,method\n{row}")
    net(*hinted_call, "--hints", "hints.csv")
    assert read_pixels("out/a.png")[60, 120] and read_images("out/.saliency-backup/1") == before
    assert "1 skipped" in net(*hinted_call).stderr


def test_overwrite_removes_hint(net, hinted_call):
    net(*hinted_call, "--overwrite")
    assert read_pixels("out/a.png")[60, 120] and list(read_images("out")) == ["a.png"]


def test_stored_hint_does_not_apply_to_another_image(net, hinted_call):
    save_image("in/a.png", TWO_OBJECTS[::-1].copy())
    assert "1 moved" in net(*hinted_call).stderr and read_pixels("out/a.png")[60, 120]


@pytest.mark.parametrize("order", [1, -1])
def test_outputs_of_other_sizes_stay(net, order):
    write_scenes("1.jpg")
    for other_size in ("20x20", "30x30"):
        net(
            "extract",
            "1.jpg",
            "--out",
            "out",
            *(f"--size={s}" for s in ["10x10", other_size][::order]),
        )
    assert set(read_images("out")) == {"1-10x10.png", "1-20x20.png", "1-30x30.png"}


def test_deletion_is_in_plan_and_record(net):
    write_scenes("in/a.jpg")
    net("detect", "in", "--out", "out")
    write_scenes("in/a.jpeg")
    assert ("delete", "a.png") in list_actions(net("detect", "in", "--out", "out", "--dry-run"))
    net("detect", "in", "--out", "out")
    assert [line.get("deleted") for line in read_record(Path("out")).lines].count(["a.png"]) >= 1
    assert set(read_images("out")) == {"a.jpg.png", "a.jpeg.png"}


def test_read_only_output_is_kept(net):
    write_scenes("a.jpg")
    net("detect", "a.jpg", "--out", "out")
    os.chmod("out/a.png", 0o400)
    before = read_images("out")
    assert "1 skipped" in net("detect", "a.jpg", "--out", "out").stderr
    call = ["detect", "a.jpg", "--out", "out", "--set", "edges.contrast=2"]
    assert "read-only" in net(*call, status=1).stderr and read_images("out") == before


def test_file_created_during_the_work_is_kept(net, monkeypatch):
    def render_and_create_file(*arguments, render=execute.render_outputs):
        Path("out/a.png").write_text("mine")
        return render(*arguments)

    write_scenes("a.jpg")
    monkeypatch.setattr(execute, "render_outputs", render_and_create_file)
    assert "is kept" in net("detect", "a.jpg", "--out", "out", status=1).stderr
    assert Path("out/a.png").read_text() == "mine"


def test_report_never_replaces_mask(saliency):
    write_dataset(1)
    os.rename("masks/0.png", "masks/f.png")
    shutil.copytree("masks", "maps")
    before = read_images("masks")
    call = ["evaluate", "maps", "--truth", "masks", "--out", "masks", "--overwrite"]
    assert "f.png is an input" in saliency(*call, status=2).stderr
    assert read_images("masks") == before


def test_report_never_replaces_unpaired_map(saliency):
    write_dataset(1)
    shutil.copytree("masks", "maps")
    shutil.copy("maps/0.png", "maps/f.png")
    call = ["evaluate", "maps", "--truth", "masks", "--out", "maps", "--overwrite"]
    assert "f.png is an input" in saliency(*call, status=2).stderr


@pytest.mark.parametrize("out", ["imgs/0.png", "boxes.csv", "config.yaml"])
def test_trained_file_never_replaces_input(saliency, out):
    write_dataset(1)
    Path("boxes.csv").write_text("0.png,40,30,100,80")
    Path("config.yaml").write_text("method: smd")
    before = Path(out).read_bytes()
    call = ["build-color-prior", "imgs", "--boxes", "boxes.csv", "--out", out, "--overwrite"]
    call += ["--config", "config.yaml"]
    assert "is an input" in saliency(*call, status=2).stderr and Path(out).read_bytes() == before


def test_report_of_other_maps_is_moved(saliency):
    write_dataset(1)
    shutil.copytree("masks", "maps")
    call = ["evaluate", "maps", "--truth", "masks", "--out", "report", "--no-plots"]
    saliency(*call, "--measures", "mae")
    assert "backup" not in saliency(*call).stderr
    before = Path("report/summary.csv").read_bytes()
    save_image("maps/0.png", create_scene(5)[1])
    assert "report/.saliency-backup/1" in saliency(*call, "--quiet").stderr
    assert Path("report/.saliency-backup/1/summary.csv").read_bytes() == before


def test_runs_into_nested_directories_both_finish(net, monkeypatch):
    def render_during_outer_run(*arguments, render=execute.render_outputs):
        command = ["detect", "one", "--out", "n", "--method", "sr"]
        subprocess.run([sys.executable, "-m", "saliency_cli", *command], check=True)
        return render(*arguments)

    write_scenes("one/sub/a.jpg", "q/sub/b.jpg")
    monkeypatch.setattr(execute, "render_outputs", render_during_outer_run)
    net("detect", "q/sub", "--out", "n/sub")
    assert set(read_images("n")) == {"sub/a.png", "sub/b.png"} and read_record(Path("n/sub"))


def test_newest_hint_applies_to_every_format(net, hinted_call):
    Path("hints.csv").write_text(f"a.png,{RIGHT_BOX}")
    net(*hinted_call, "--format", "webp", "--hints", "hints.csv")
    assert "1 moved" in net(*hinted_call).stderr
    assert "1 skipped" in net(*hinted_call, "--format", "webp").stderr
    assert read_pixels("out/a.png")[60, 120] and not read_pixels("out/a.png")[60, 40]
