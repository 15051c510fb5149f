"""Inputs, output names, reruns and the record."""

import errno
import json
import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import saliency_cli
from saliency_cli import detect
from saliency_cli.batch.discover import InputFile
from saliency_cli.batch.naming import assign_stems
from saliency_cli.io.run_record import read_record
from tests.helpers.scenes import (
    create_scene,
    draw_disc,
    read_images,
    read_pixels,
    save_image,
    write_scenes,
)


def test_output_mirrors_input(net):
    stems = ['a b/it\'s "x"', "é/ü/写真", "v1.2.final", "-dash", os.fsdecode(b"latin\xe9")]
    write_scenes(*(f"in/{stem}.jpg" for stem in stems))
    net("detect", "in", "--out", "out")
    assert set(read_images("out")) == {f"{stem}.png" for stem in stems}


def test_colliding_names_are_made_distinct_and_logged(net):
    write_scenes("x/a.jpg", "x/a.png", "y/a.jpg")
    message = net("detect", "x", "y", "x/a.jpg", "--out", "out", "--quiet").stderr
    outputs = {"x/a.jpg": "a.jpg.png", "x/a.png": "a.png.png", "y/a.jpg": "a.jpg.2.png"}
    assert set(read_images("out")) == set(outputs.values())
    for source, output in outputs.items():
        assert f"{source} -> out/{output}" in message
        assert np.array_equal(
            read_pixels(f"out/{output}") / np.float32(255), detect(source, method="net")
        )


def test_hidden_and_non_image_files_are_ignored(net):
    write_scenes("in/a.jpg")
    for name in [".DS_Store", "._a.jpg", "Thumbs.db", "notes.txt", "BMW.txt"]:
        Path("in", name).write_text("BMW clutter, at some length")
    os.mkfifo("in/pipe.jpg")
    assert "(6 ignored)" in net("detect", "in", "--out", "out").stderr
    assert list(read_images("out")) == ["a.png"]


def test_output_among_inputs_is_ignored_and_logged(net):
    write_scenes("in/a.jpg", "b.jpg")
    net("extract", "b.jpg", "--out", "in")
    assert "in/b.png" in net("detect", "in", "--out", "out", "--quiet").stderr
    passed = [{"file": "in/b.png", "reason": "an output of saliency"}]
    assert read_record(Path("out")).header["passed_over"] == passed
    plan = net("detect", "in", "--out", "out", "--dry-run").stdout.splitlines()
    assert plan[1:] == [f"pass\t{Path.cwd()}/in/b.png\tan output of saliency"]


def test_pbm_is_discovered(net):
    save_image("in/a.pbm", create_scene()[1])
    net("detect", "in", "--out", "out")
    assert list(read_images("out")) == ["a.png"]


def test_animation_logs_warning(net):
    first, second = (Image.fromarray(create_scene(seed)[0]) for seed in (0, 1))
    first.save("a.gif", save_all=True, append_images=[second])
    assert "a.gif: only the first frame" in net("detect", "a.gif", "--out", "out", "-q").stderr


def test_link_loop_ends(net):
    write_scenes("in/real/a.jpg")
    Path("in/real/up").symlink_to("..")
    Path("in/alias").symlink_to("real")
    Path("in/self").symlink_to("self")
    net("detect", "in", "--out", "out")
    assert list(read_images("out")) == ["real/a.png"]


@pytest.mark.parametrize("out", ["in", "in/maps"])
def test_out_inside_input(net, out):
    write_scenes("in/a.jpg", "in/b.png")
    before = read_images("in")
    net("detect", "in", "--out", out, "--overwrite")
    after = read_images("in")
    assert len(after) == 4 and before.items() <= after.items()
    assert "0 done, 2 skipped" in net("detect", "in", "--out", out).stderr
    assert read_images("in") == after


def test_unknown_file_is_kept_without_overwrite(net):
    write_scenes("in/a.jpg", "in/b.jpg", "out/a.png")
    original = Path("out/a.png").read_bytes()
    assert "out/a.png was not written by" in net("detect", "in", "--out", "out", status=1).stderr
    assert Path("out/a.png").read_bytes() == original and Path("out/b.png").exists()
    net("detect", "in", "--out", "out", "--overwrite")
    assert read_pixels("out/a.png").ndim == 2


def test_second_run_redoes_exactly_what_is_stale(net):
    write_scenes(*(f"in/{name}.jpg" for name in "abcde"))
    net("detect", "in", "--out", "out")
    expected = read_images("out")
    times = os.stat("in/a.jpg")
    save_image("in/a.jpg", create_scene(9)[0])
    os.utime("in/a.jpg", ns=(times.st_atime_ns, times.st_mtime_ns))
    Path("out/b.png").unlink()
    Path("out/c.png").write_bytes(expected["c.png"][:-40])
    os.utime("in/d.jpg", (0, 0))
    Path("out/saliency-run.jsonl").unlink()
    plan = net("detect", "in", "--out", "out", "--dry-run").stdout.splitlines()
    assert [line.split("\t")[0] for line in plan] == [
        "redo",
        "move",
        "make",
        "redo",
        "skip",
        "skip",
    ]
    assert "3 done, 2 skipped" in net("detect", "in", "--out", "out").stderr
    assert {name for name in expected if read_images("out")[name] != expected[name]} == {"a.png"}


def test_threaded_planning_detects_stale_output(net, monkeypatch):
    monkeypatch.setattr("saliency_cli.batch.plan._MIN_THREADED_FILE_SIZE", 0)
    monkeypatch.setattr("saliency_cli.batch.plan._BLOCK_LENGTH", 2)
    write_scenes("in/a.jpg", "in/b.jpg", "in/c.jpg")
    net("detect", "in", "--out", "out")
    save_image("in/b.jpg", create_scene(9)[0])
    plan = net("detect", "in", "--out", "out", "--dry-run").stdout.splitlines()
    assert [line.split("\t")[0] for line in plan] == ["skip", "redo", "move", "skip"]


def test_changed_setting_trained_file_or_version_makes_maps_stale(saliency, monkeypatch):
    write_scenes("in/a.png")
    Path("boxes.csv").write_text("a.png,40,30,100,80")
    run = ["detect", "in", "--out", "out", "--method", "smd", "--set", "priors.color_file=c.npz"]
    saliency("build-color-prior", "in", "--boxes", "boxes.csv", "--out", "c.npz")
    saliency(*run)
    assert "0 done" in saliency(*run).stderr
    Path("boxes.csv").write_text("a.png,0,0,30,30")
    saliency("build-color-prior", "in", "--boxes", "boxes.csv", "--out", "c.npz", "--overwrite")
    assert "1 done" in saliency(*run).stderr
    monkeypatch.setattr("saliency_cli.batch.job.__version__", "99")
    assert "1 done" in saliency(*run).stderr
    assert "1 done" in saliency(*run, "--set", "regions.count=100").stderr


def test_dry_run_writes_nothing(net):
    write_scenes("a.jpg")
    net("detect", "a.jpg", "--out", "out", "--dry-run")
    assert not Path("out").exists()


def test_run_record(net):
    write_scenes("tree/in/a.jpg")
    Path("tree/in/b.jpg").touch()
    os.chdir("tree")
    call = ["detect", "in", "--out", "out", "--set", "edges.contrast=2"]
    net(*call, status=1)
    header, a, b, end = map(json.loads, Path("out/saliency-run.jsonl").read_text().splitlines())
    assert (header["format"], header["version"]) == ("saliency-run", 2)
    assert header["config"]["edges"]["contrast"] == 2 and header["arguments"][:6] == call
    assert header["versions"]["numpy"] == np.__version__
    result = {"outputs": ["a.png"], "kind": "probability"}
    assert a == {"image": "in/a.jpg", "outcome": "done", **result, "seconds": a["seconds"]}
    assert b["outcome"] == "failed" and end == {"complete": True}
    net(*call, status=1)
    os.chdir("..")
    os.rename("tree", "moved")
    record = read_record(Path("moved/out"))
    assert record.lines[0] == a | {"outcome": "skipped"}
    assert record.get_image_path(record.lines[0]).samefile("moved/in/a.jpg")


def test_rejected_run_leaves_no_directory(net):
    write_scenes("in/a.jpg", "in/b.jpg")
    Path("bad.onnx").write_text("no network")
    call = ["detect", "in", "--out", "new/out", "--model", "bad.onnx"]
    assert "bad.onnx" in net(*call, "--jobs", 1, status=2).stderr
    assert not Path("new").exists()


@pytest.mark.parametrize(
    "form",
    [
        lambda paths: "\n".join(paths).encode(),
        lambda paths: "".join(f"{path}\0" for path in paths).encode(),
        lambda paths: "".join(f'"{path}" \r\n\r\n' for path in paths).encode("utf-8-sig"),
        lambda paths: "\r\n".join(paths).encode("utf-16"),
        lambda paths: "\r".join(paths).encode(),
    ],
)
def test_listed_paths_are_mirrored_inside_out(net, tmp_path, form):
    write_scenes("work/in/é b.jpg", "work/in/not.jpg", "work/all/c.jpg", "up/d.jpg", "far/e.jpg")
    Path("work/notes.txt").touch()
    os.chdir("work")
    paths = ["./in/é b.jpg", "all", "all/c.jpg", "in/../../up/d.jpg", f"{tmp_path}/far/e.jpg"]
    listing = form([*paths, "notes.txt", "gone.jpg"])
    message = net("detect", "--files-from", "-", "--out", "out", stdin=listing, status=1).stderr
    assert "gone.jpg" in message and "4 done" in message and "1 ignored" in message
    expected = {"in/é b.png", "all/c.png", "up/d.png", f"{str(tmp_path)[1:]}/far/e.png"}
    assert set(read_images("out")) == expected and len(read_images(tmp_path)) == 5 + 4


def test_list_may_name_images_beside_it(net):
    write_scenes("shoot/a.jpg", "shoot/new\nline.jpg")
    Path("shoot/list").write_bytes(b"a.jpg\0new\nline.jpg")
    net("extract", "--files-from", "shoot/list", "--out", "out")
    assert set(read_images("out")) == {"a.png", "new\nline.png"}


def test_rerun_with_hints_redoes_only_hinted(net):
    two = create_scene(mask=draw_disc((40, 60), 24) | draw_disc((120, 60), 24))[0]
    for name in ("in/a.png", "in/b.png", "other/b.png"):
        save_image(name, two)
    net("detect", "in", "--out", "out")
    before = read_images("out")
    for box, inside, outside in [("5,25,75,95", 40, 120), ("85,25,155,95", 120, 40)]:
        Path("hints.csv").write_text(f"in/a.png,{box}\nother/b.png,{box}")
        message = net("detect", "in", "--out", "out", "--hints", "hints.csv").stderr
        assert "1 done, 1 skipped" in message and "other/b.png" in message
        assert (
            read_pixels("out/a.png")[60, inside] > 200
            and read_pixels("out/a.png")[60, outside] < 50
        )
    assert "0 done" in net("detect", "in", "--out", "out", "--hints", "hints.csv").stderr
    assert read_images("out")["b.png"] == before["b.png"]


def test_glob_pattern_is_expanded(net):
    write_scenes("a.jpg", "b.png")
    net("detect", "*.jpg", "--out", "out")
    assert list(read_images("out")) == ["a.png"]


@pytest.mark.parametrize("path", ["loop", "x" * 300, os.fsdecode(b"missing\xe9/file")])
@pytest.mark.parametrize(
    "option", ["", "--config", "--files-from", "--hints", "--model", "--maps", "--background"]
)
def test_invalid_path_gets_one_line_error(net, option, path):
    write_scenes("a.jpg")
    os.symlink("loop", "loop")
    call = ["extract", "a.jpg", "--out", "out", *option.split(), path]
    assert net(*call, status=2).stderr.count("\n") == 1


def test_paths_that_are_not_utf_8_work(net):
    non_utf8_name = os.fsdecode(b"caf\xe9")
    write_scenes(f"{non_utf8_name}/a.jpg")
    net("detect", non_utf8_name, "--out", f"{non_utf8_name}-maps")
    assert "0 done" in net("detect", non_utf8_name, "--out", f"{non_utf8_name}-maps").stderr


@pytest.fixture
def as_another_user(net, monkeypatch):
    """Change to a world-writable directory, and yield a context manager that drops root."""

    @contextmanager
    def drop_privileges():
        is_root = os.geteuid() == 0
        if is_root:
            os.setresuid(65534, 65534, 0)
        try:
            yield
        finally:
            if is_root:
                os.setresuid(0, 0, 0)

    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o777)
        monkeypatch.chdir(directory)
        write_scenes("in/a.jpg")
        net("detect", "in", "--out", "out")
        with drop_privileges():
            if not all(os.access(module.__file__, os.R_OK) for module in (np, saliency_cli)):
                pytest.skip("another user cannot read this installation")
        yield drop_privileges


def test_unreadable_subdirectory_is_named_and_rest_is_done(net, as_another_user):
    os.mkdir("in/lost+found", 0)
    with as_another_user():
        message = net("detect", "in", "--out", "mine", status=1).stderr
        assert (
            "Permission denied" in net("detect", "in/lost+found/a", "--out", "o", status=2).stderr
        )
    assert "in/lost+found: cannot list" in message and list(read_images("mine")) == ["a.png"]


def test_second_user_writes_to_shared_directory(net, as_another_user):
    write_scenes("in/a.jpg", "in/b.jpg")
    os.chmod("out", 0o777)
    Path("out/.saliency.lock").touch()
    os.chmod("out/.saliency.lock", 0o444)
    with as_another_user():
        assert "1 done, 1 skipped" in net("detect", "in", "--out", "out").stderr


@pytest.mark.parametrize("directory", ["empty", "missing"])
def test_no_images_is_usage_error(net, directory):
    Path("empty").mkdir()
    assert directory in net("detect", directory, "--out", "out", status=2).stderr
    assert not Path("out").exists()


def test_unwritable_output_is_named(net):
    write_scenes("in/sub/a.jpg", "in/b.jpg")
    Path("out").mkdir()
    Path("out/sub").touch()
    assert "out/sub/a.png" in net("detect", "in", "--out", "out", status=1).stderr
    assert "out/sub/x" in net("detect", "in", "--out", "out/sub/x", status=2).stderr


def test_full_disk_leaves_no_half_written_file(net, monkeypatch):
    def write_partially(path, content):
        with open(path, "wb") as file:
            file.write(content[:50])
        raise OSError(errno.ENOSPC, "No space left on device")

    write_scenes("a.jpg")
    monkeypatch.setattr(Path, "write_bytes", write_partially)
    assert "out/a.png: No space left" in net("detect", "a.jpg", "--out", "out", status=1).stderr
    assert set(os.listdir("out")) <= {"saliency-run.jsonl", ".saliency.lock", ".saliency-ledger"}


def test_names_from_collision_are_stable(net):
    write_scenes("x/a.jpg", "x/a.png", "y/a.jpg")
    net("detect", "x", "y", "--out", "out")
    before = read_images("out")
    for inputs in (["x/a.jpg"], ["x/a.png"], ["y"], ["y", "x"]):
        assert "0 done" in net("detect", *inputs, "--out", "out").stderr
    assert read_images("out") == before


def test_usual_name_returns_when_other_image_is_deleted(net):
    write_scenes("in/a.jpg", "in/a.png")
    net("detect", "in", "--out", "out")
    os.unlink("in/a.png")
    net("detect", "in", "--out", "out")
    assert set(read_images("out")) == {"a.png", "a.png.png"}


def test_naming_takes_linear_time_for_equal_names():
    tested_stems = []
    images = [InputFile(Path(str(number)), "front.jpg") for number in range(1000)]
    stems = assign_stems(images, tested_stems.append)
    assert len(set(stems.values())) == 1000 and len(tested_stems) <= 2000


def test_file_system_without_inodes(net, monkeypatch):
    def stat_without_inode(*arguments, stat=os.stat, **options):
        status = stat(*arguments, **options)
        return os.stat_result((status[0], 0, *status[2:]), {"st_mtime_ns": status.st_mtime_ns})

    write_scenes("in/a.jpg", "in/sub/b.jpg")
    Path("in/sub/loop").symlink_to("..")
    monkeypatch.setattr(os, "stat", stat_without_inode)
    assert "2 done" in net("detect", "in", "--out", "out").stderr
    assert "2 skipped" in net("detect", "in", "--out", "out").stderr
    assert set(read_images("out")) == {"a.png", "sub/b.png"}


def test_dry_run_escapes_control_characters(net):
    write_scenes("in/a\nb.jpg", "in/c\td.jpg", "in/e\\n.jpg")
    lines = net("detect", "in", "--out", "out", "--dry-run").stdout.splitlines()
    names = [[field.rpartition("/")[2] for field in line.split("\t")] for line in lines]
    assert names == [["make", f"{s}.jpg", f"{s}.png"] for s in (r"a\nb", r"c\td", r"e\\n")]


def test_list_that_is_not_utf_8_gets_one_line(net):
    write_scenes("café.jpg")
    Path("list.txt").write_text("café.jpg", encoding="cp1252")
    for list_file in ("list.txt", "café.jpg"):
        message = net("detect", "--files-from", list_file, "--out", "out", status=2).stderr
        assert "not UTF-8" in message and message.count("\n") == 1


def test_empty_list_is_no_error(net):
    assert "empty" in net("detect", "--files-from", "-", "--out", "out", stdin="\n").stderr
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("name", "matches"),
    [
        ("may/1.jpg", False),
        ("2025/june/1.jpg", False),
        ("2026/june/sub/1.jpg", False),
        ("june/1.jpg", True),
        ("june/1", True),
        ("1.png", True),
    ],
)
def test_hint_name_never_matches_another_directory(net, name, matches):
    write_scenes("2026/june/1.jpg")
    Path("hints.csv").write_text(f"{name},5,5,30,30")
    message = net("detect", "2026/june", "--out", "out", "--hints", "hints.csv").stderr
    assert ("hint" in read_record(Path("out")).lines[0]) == matches == (name not in message)


def test_collision_names_of_other_images_are_skipped(net):
    write_scenes("s/0/a.jpg", "s/1/a.jpg", "s/2/a.jpg")
    net("detect", "s/0", "s/1", "--out", "out")
    assert "1 done, 1 skipped" in net("detect", "s/1", "s/2", "--out", "out").stderr
    assert set(read_images("out")) == {"a.jpg.png", "a.jpg.2.png", "a.jpg.3.png"}
    os.rename("s", "moved")
    assert "2 skipped" in net("detect", "moved/2", "moved/1", "--out", "out").stderr


def test_collision_name_is_stable_if_the_other_image_failed(net):
    write_scenes("in/a.jpg")
    Path("in/a.png").touch()
    assert "1 failed" in net("detect", "in", "--out", "out", status=1).stderr
    assert "1 skipped" in net("detect", "in/a.jpg", "--out", "out").stderr
