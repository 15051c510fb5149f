"""What is replaced, what is kept, and what is deleted."""

import errno
import os
import shutil
import struct
import zlib
from pathlib import Path

import pytest
from PIL import Image

from saliency_cli import FileError, UsageError
from saliency_cli.batch.file_groups import FileGroup
from saliency_cli.batch.manifest import Origin
from saliency_cli.io.tags import compute_tag_size, read_tag
from tests.helpers.scenes import (
    create_scene,
    draw_disc,
    read_images,
    save_image,
    write_dataset,
    write_scenes,
)

THREE = draw_disc((30, 60), 20) | draw_disc((80, 60), 18) | draw_disc((130, 60), 16)


def write_group(directory, read_files):
    FileGroup(directory, Origin("test", ""), (), overwrite=False).write_files(read_files)


def read_files(directory):
    return {p.name: p.read_bytes() for p in Path(directory).iterdir() if not p.name.startswith(".")}


@pytest.mark.parametrize(
    ("first", "second", "options"),
    [
        ("A/1.jpg", "B/1.jpg", []),
        ("a.jpg", "a.webp", []),
        ("a-1.jpg", "a.jpg", ["--objects", "each"]),
    ],
)
def test_output_of_another_image_is_kept_without_overwrite(net, first, second, options):
    write_scenes(first, second)
    net("extract", first, "--out", "out")
    before = read_images("out")
    call = ["extract", second, "--out", "out", *options]
    assert "was made from another image" in net(*call, status=1).stderr
    assert net(*call, "--dry-run").stdout.startswith("fail")
    assert read_images("out") == before
    assert "1 replaced" in net(*call, "--overwrite").stderr
    assert read_images("out") != before


def test_edited_image_is_redone_and_moved_tree_is_not(net):
    write_scenes("tree/secret/a.jpg")
    net("detect", "tree/secret", "--out", "tree/out")
    os.rename("tree", "moved")
    save_image("moved/secret/a.jpg", create_scene(5)[0])
    assert "1 moved" in net("detect", "moved/secret", "--out", "moved/out").stderr
    os.rename("moved/secret", "elsewhere")
    assert "0 done" in net("detect", "elsewhere", "--out", "moved/out").stderr
    os.rename("moved/out", "out")
    save_image("elsewhere/a.jpg", create_scene(6)[0])
    assert "1 moved" in net("detect", "elsewhere", "--out", "out").stderr
    shutil.copytree("elsewhere", "copy")
    net("detect", "copy", "--out", "fresh")
    assert read_images("fresh")["a.png"] == read_images("out")["a.png"]
    assert b"elsewhere" not in Path("out/.saliency-ledger").read_bytes()


def test_tag_identifies_output_without_manifest(net):
    write_scenes("A/1.jpg", "B/1.jpg")
    net("detect", "A", "--out", "out")
    shutil.copytree("out", "copy", ignore=shutil.ignore_patterns(".*", "*.jsonl"))
    assert "another image" in net("detect", "B", "--out", "copy", status=1).stderr
    assert "1 replaced" in net("detect", "A", "--out", "copy", "--set", "edges.contrast=3").stderr


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_input_reached_by_link_is_never_replaced(net, link):
    write_scenes("sel/b.jpg", "orig/b.png")
    link(os.path.abspath("orig/b.png"), "sel/z.png")
    before = Path("orig/b.png").read_bytes()
    assert "orig/b.jpg.png" in net("detect", "sel", "--out", "orig", "--overwrite").stderr
    assert Path("orig/b.png").read_bytes() == before


def test_numbered_output_never_replaces_input(saliency):
    save_image("sel/a.jpg", create_scene(mask=THREE)[0])
    save_image("masks/a.png", THREE)
    save_image("masks/z.png", THREE)
    write_scenes("orig/a-2.png")
    os.symlink("../orig/a-2.png", "sel/z.png")
    before = Path("orig/a-2.png").read_bytes()
    call = ["extract", "sel", "--maps", "masks", "--out", "orig", "--objects", "each"]
    assert "is an input" in saliency(*call, "--overwrite", status=1).stderr
    assert Path("orig/a-2.png").read_bytes() == before


def test_maps_are_not_replaced_by_cutouts(saliency, net):
    write_scenes("in/a.jpg")
    net("detect", "in", "--out", "maps")
    before = read_images("maps")
    call = ["extract", "in", "--maps", "maps", "--out", "maps", "--overwrite"]
    assert "is an input" in saliency(*call, status=1).stderr
    assert "written by saliency detect" in net("extract", "in", "--out", "maps", status=1).stderr
    assert read_images("maps") == before


def insert_comment(content):
    """As exiftool does it: the tag stays."""
    if content.startswith(b"\x89PNG"):
        text = b"tEXtComment\0mine"
        chunk = struct.pack(">I", len(text) - 4) + text + struct.pack(">I", zlib.crc32(text))
        return content[:-12] + chunk + content[-12:]
    if content.startswith(b"RIFF"):
        return b"RIFF" + struct.pack("<I", len(content) + 4) + content[8:] + b"XMP \4\0\0\0mine"
    tables = content.index(b"\xff\xdb")
    return content[:tables] + b"\xff\xfe\0\6mine" + content[tables:]


def corrupt_bytes(content):
    middle = len(content) // 2
    return (
        content[:middle] + bytes(~b & 255 for b in content[middle:][:16]) + content[middle + 16 :]
    )


@pytest.mark.parametrize("kind", ["png", "jpeg", "webp"])
def test_changed_output_is_noticed_and_kept(net, kind):
    write_scenes("a.jpg")
    call = ["extract", "a.jpg", "--out", "out", "--format", kind]
    net(*call)
    ((name, content),) = read_images("out").items()
    path = Path("out", name)
    for change in (insert_comment, corrupt_bytes):
        path.write_bytes(change(content))
        assert read_tag(path)
        assert "edited or damaged" in net(*call, status=1).stderr
        assert "edited or damaged" in net(*call, "--crop", status=1).stderr
        assert path.read_bytes() == change(content)
    net(*call, "--overwrite")
    assert path.read_bytes() == content
    with Image.open(path) as image:
        image.rotate(180).save(path)
    assert "not written by saliency" in net(*call, status=1).stderr


def test_tag_size_is_predicted(net):
    write_scenes("a.jpg")
    net("extract", "a.jpg", "--out", "out")
    content = Path("out/a.png").read_bytes()
    length = int.from_bytes(content[content.index(b"saLI") - 4 :][:4]) + 12
    assert length <= compute_tag_size(read_tag("out/a.png")) < length + 30


@pytest.mark.parametrize("options", [[], ["--overwrite"]])
def test_fifo_at_outputs_name_fails_that_image(net, options):
    write_scenes("in/a.jpg", "in/b.jpg")
    os.mkdir("out")
    os.mkfifo("out/a.png")
    message = net("detect", "in", "--out", "out", *options, status=1).stderr
    assert "out/a.png is in the way" in message and "1 done" in message


def test_map_of_another_image_is_rejected(saliency, net):
    write_scenes("A/1.jpg", "B/1.jpg")
    net("detect", "A", "B", "--out", "maps")
    message = saliency("extract", "B", "--maps", "maps", "--out", "out", status=1).stderr
    assert "made from another image" in message and not read_images("out")
    saliency("extract", "A", "B", "--maps", "maps", "--out", "out")


def test_superseded_output_is_deleted_and_orphan_is_logged(saliency, net):
    write_scenes("in/a.jpg", "in/b.jpg", "other/c.jpg")
    net("detect", "in", "other", "--out", "out")
    save_image("in/a.jpeg", create_scene(7)[0])
    os.unlink("in/b.jpg")
    message = saliency("detect", "in", "--out", "out", "--method", "smd").stderr
    assert set(read_images("out")) == {"a.jpg.png", "a.jpeg.png", "b.png", "c.png"}
    assert "images are gone: b.png\n" in message and "1 deleted" in message


def test_superseded_object_numbers_are_removed_but_other_formats_stay(saliency):
    save_image("a.jpg", create_scene(mask=THREE)[0])
    save_image("masks/a.png", THREE)
    call = ["extract", "a.jpg", "--maps", "masks", "--out", "out"]
    saliency(*call, "--format", "webp")
    saliency(*call, "--objects", "each")
    assert set(read_images("out")) == {"a.webp", "a-1.png", "a-2.png", "a-3.png"}
    os.unlink("out/a-1.png")
    save_image("a.jpg", create_scene(1)[0])
    save_image("masks/a.png", create_scene(1)[1])
    saliency(*call, "--objects", "each")
    backups = {".saliency-backup/1/a-2.png", ".saliency-backup/1/a-3.png"}
    assert set(read_images("out")) == {"a.webp", "a-1.png"} | backups


def test_superseded_output_that_is_an_input_stays(saliency):
    save_image("a.jpg", create_scene(mask=THREE)[0])
    save_image("masks/a.png", THREE)
    call = ["extract", "a.jpg", "--maps", "masks", "--out", "out", "--objects", "each"]
    saliency(*call)
    for name in ("a", "a-2"):
        save_image(f"masks/{name}.png", create_scene()[1])
    saliency(*call, "out/a-2.png")
    assert set(read_images("out")) == {"a-1.png", "a-2.png", "a-2-1.png"}


def test_relative_and_absolute_paths_identify_one_directory(net):
    write_scenes("in/a.jpg", "in/b.jpg")
    net("detect", "in", "--out", "out")
    write_scenes("in/b.jpg", "in/a.jpg")
    assert "2 done" in net("detect", "in/a.jpg", Path("in/b.jpg").absolute(), "--out", "out").stderr


def test_weights_from_other_data_are_kept_without_overwrite(saliency):
    call = ["build-color-prior", "imgs", "--truth", "masks", "--out", "c.npz"]
    write_dataset(2)
    saliency(*call)
    saliency(*call)
    before = Path("c.npz").read_bytes()
    write_dataset(2, color=(30, 40, 220))
    assert "other data" in saliency(*call, status=2).stderr
    assert Path("c.npz").read_bytes() == before
    saliency(*call, "--overwrite")
    assert Path("c.npz").read_bytes() != before


def test_file_group_replaces_previous_except_edited_files(tmp_path):
    write_group(tmp_path, {"a": b"1", "b": b"1", "c": b"1"})
    (tmp_path / "c").write_bytes(b"mine")
    with pytest.raises(UsageError, match="edited"):
        write_group(tmp_path, {"a": b"2", "c": b"2"})
    write_group(tmp_path, {"a": b"2"})
    assert read_files(tmp_path) == {"a": b"2", "c": b"mine"}


def test_damaged_manifest_lines_are_skipped(tmp_path):
    write_group(tmp_path, {"a": b"1"})
    with open(tmp_path / ".saliency-ledger", "ab") as manifest:
        manifest.write(b'\n[1, 2, 3, 4, 5, 6, 7, 8]\n\xff\0\n["", "b", "12')
    write_group(tmp_path, {"a": b"2"})
    assert read_files(tmp_path) == {"a": b"2"}


@pytest.mark.parametrize("sync_count", range(6))
def test_full_disk_leaves_old_or_new_group(tmp_path, monkeypatch, sync_count):
    def fail_when_full(_, calls=iter(range(99))):  # noqa: B008
        if next(calls) >= sync_count:
            raise OSError(errno.ENOSPC, "No space left on device")

    old, new = dict.fromkeys("abc", b"old"), dict.fromkeys("abc", b"new")
    write_group(tmp_path, old)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fail_when_full)
        try:
            write_group(tmp_path, new)
        except FileError as error:
            assert "No space left" in str(error)
    assert read_files(tmp_path) == (old if sync_count < 4 else new)
    write_group(tmp_path, new)


def test_every_file_is_synced_before_rename(net, monkeypatch):
    synced, renamed, replace = set(), [], os.replace

    def replace_if_synced(source, target):
        renamed.append(Path(target).name)
        synced.remove(os.stat(source).st_ino)
        replace(source, target)

    write_scenes("a.jpg")
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.add(os.fstat(descriptor).st_ino))
    monkeypatch.setattr(os, "replace", replace_if_synced)
    net("detect", "a.jpg", "--out", "out")
    assert {"a.png", "saliency-run.jsonl"} <= set(renamed)
