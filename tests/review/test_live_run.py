import csv
import io
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest

from saliency_cli.batch import execute
from saliency_cli.batch.locking import lock_directory
from tests.helpers.review import (
    ARM,
    ERASE_HOLE,
    HOLE,
    IMAGE,
    KEEP_ARM,
    RUN,
    STRAY,
    create_stroke,
    write_mistakes,
)
from tests.helpers.scenes import ROOT, read_images, read_pixels, save_image

BOX = {"type": "AddBox", "box": [10, 15, 100, 105]}


def read_alpha(path="out/a.png"):
    return read_pixels(path)[..., 3]


def delete_outputs():
    for name in read_images("out"):
        if not name.startswith("."):
            Path("out", name).unlink()


@pytest.mark.parametrize(
    "command",
    [
        RUN,
        [*RUN, "--size", "90x90", "--size", "40x40", "--format", "jpeg", "--max-bytes", "3000"],
        ["detect", "in", "--out", "out", "--method", "sr"],
    ],
)
def test_batch_gives_same_bytes_as_live_edits(saliency, open_review, command):
    write_mistakes("a", "sub/b", "c")
    saliency(*command)
    first_outputs, client = read_images("out"), open_review()
    for query, operation in [
        ("a.png", KEEP_ARM),
        ("b.png", BOX),
        ("a.png", ERASE_HOLE),
        ("b.png", ERASE_HOLE),
        ("b.png", {"type": "SetMethod", "method": "ig"}),
    ]:
        assert not client.save_edit(query, operation)["failure"]
    outputs = read_images("out")
    assert {name[0] for name in outputs if outputs[name] != first_outputs[name]} == {"a", "s"}
    assert "3 skipped" in saliency(*command).stderr
    delete_outputs()
    assert "3 done" in saliency(*command, "--overwrite").stderr
    assert read_images("out") == outputs  # There is no backup either.


def test_undo_restores_first_bytes(saliency, open_review):
    write_mistakes("a")
    saliency(*RUN)
    first_outputs, client = read_images("out"), open_review()
    client.save_edit("a", KEEP_ARM)
    assert read_alpha()[ARM].mean() > 220
    client.save_edit("a", {"type": "Undo"})
    assert read_images("out") == first_outputs
    open_review().save_edit("a", {"type": "Redo"})
    assert read_alpha()[ARM].mean() > 220


def test_selection_of_objects_renames_outputs_of_one_image(saliency, open_review):
    write_mistakes("a", "b")
    saliency(*RUN)
    client = open_review()
    result = client.save_edit("a.png", {"type": "SetObjects", "objects": "each"})
    assert [output["name"] for output in result["outputs"]] == ["a-1.png", "a-2.png"]
    assert "2 skipped" in saliency(*RUN).stderr
    assert set(read_images("out")) == {"a-1.png", "a-2.png", "b.png"}
    client.save_edit("a.png", {"type": "SetObjects", "objects": "largest"})
    assert set(read_images("out")) == {"a.png", "b.png"}
    assert not read_alpha()[STRAY].any() and read_alpha("out/b.png")[STRAY].mean() > 220


def test_edit_starts_from_hints_file_and_then_overrides_it(saliency, open_review):
    write_mistakes("a")
    strokes = np.zeros((120, 160, 4), np.uint8)
    strokes[75:78, 105:118] = 255
    save_image("arm.png", strokes)
    Path("hints.csv").write_text("file,x1,y1,x2,y2,strokes\na.png,10,15,100,105,arm.png\n")
    saliency(*RUN, "--hints", "hints.csv")
    client = open_review()
    result = client.save_edit("a", ERASE_HOLE)
    assert result["boxes"] == [[10, 15, 100, 105]]
    layer = read_pixels(io.BytesIO(client.http.get(f"/token/{result['strokes'][0]['url']}").data))
    assert np.array_equal(layer[..., 3], strokes[..., 3])
    message = saliency(*RUN, "--hints", "hints.csv").stderr
    assert "1 skipped" in message and "overrides" not in message
    Path("hints.csv").write_text("a.png,1,1,50,50\n")
    assert "overrides its row" in saliency(*RUN, "--hints", "hints.csv").stderr
    alpha = read_alpha()
    assert alpha[ARM].mean() > 220 and alpha[HOLE].mean() < 30 and not alpha[STRAY].any()


def test_review_of_part_of_images_keeps_other_edits(saliency, open_review):
    write_mistakes("may/1", "june/1")
    saliency(*RUN)
    client = open_review()
    for query in ("may", "june"):
        client.save_edit(query, BOX)
    os.rename("in/june", "june")
    saliency(*RUN)
    assert client.list_results()["matchCount"] == 1
    client.save_edit("may", {"type": "Clear"})
    os.rename("june", "in/june")
    delete_outputs()
    saliency(*RUN)
    assert (
        read_alpha("out/may/1.png")[STRAY].any() and not read_alpha("out/june/1.png")[STRAY].any()
    )


def test_edit_does_not_apply_to_another_image_of_same_name(saliency, open_review):
    write_mistakes("a")
    saliency(*RUN)
    client = open_review()
    result = client.save_edit("a", BOX)
    save_image("in/a.png", IMAGE // 2)
    body = {"source": result["source"], "operation": KEEP_ARM}
    assert "has changed" in client.request_json(f"results/{result['id']}/edits", body)["error"]
    saliency(*RUN)
    assert read_alpha()[STRAY].any()
    write_mistakes("a")
    saliency(*RUN)
    assert not read_alpha()[STRAY].any()


def test_retouched_output_is_kept_and_reported(saliency, open_review):
    write_mistakes("a")
    saliency(*RUN)
    content = save_image("out/a.png", IMAGE).read_bytes()
    result = open_review().save_edit("a", BOX)
    assert "is kept" in result["failure"] and result["boxes"]
    assert Path("out/a.png").read_bytes() == content


def test_failed_image_can_be_fixed(saliency, open_review):
    write_mistakes("sub/a")
    Path("hints.csv").write_text("a.png,500,500,600,600\n")
    saliency(*RUN, "--hints", "hints.csv", status=1)
    client = open_review()
    assert "outside" in client.get_result("a")["failure"]
    assert not client.save_edit("a", {"type": "RemoveBox", "box": [500, 500, 600, 600]})["failure"]
    assert "1 skipped" in saliency(*RUN, "--hints", "hints.csv").stderr


def test_damaged_edit_fails_only_its_image(saliency, open_review):
    write_mistakes("a", "b")
    saliency(*RUN)
    open_review().save_edit("a.png", BOX)
    (path,) = Path("out/.saliency-edits").glob("*.json")
    path.write_text("{")
    message = saliency(*RUN, status=1).stderr
    assert "1 skipped" in message and f"{path.name} is damaged" in message
    assert "is damaged" in open_review().get_result("a.png")["failure"]


def test_edit_is_saved_and_previewed_while_batch_holds_directory(saliency, open_review):
    write_mistakes("a")
    saliency(*RUN)
    client = open_review()
    with lock_directory(Path("out")):
        result = client.save_edit("a", KEEP_ARM, waits=False)
        preview = client.http.get(f"/token/results/{result['id']}/preview").data
        assert read_pixels(io.BytesIO(preview))[ARM].mean() > 220 > read_alpha()[ARM].mean()
        assert client.get_result("a", waits=False)["isPending"] and result["strokes"]
    client.get_result("a")
    assert read_alpha()[ARM].mean() > 220


def test_concurrent_edits_from_two_servers_are_all_saved(saliency, open_review):
    write_mistakes("a")
    saliency(*RUN)
    clients = [open_review(), open_review()]

    def add_strokes(index):
        for y in range(4):
            clients[index].save_edit("a", create_stroke("erase", (index, y)), waits=False)
        return clients[index].get_result("a")

    with ThreadPoolExecutor() as pool:
        list(pool.map(add_strokes, range(2)))
    assert len(clients[0].get_result("a")["strokes"]) == 8
    assert "1 skipped" in saliency(*RUN).stderr


@pytest.mark.skipif(sys.platform != "linux", reason="other systems reject or normalize these names")
@pytest.mark.parametrize(
    ("stem", "query"), [("a\\b", "a\\b"), ("caf\udce9", "caf\\xe9"), ("cafe\u0301", "CAFÉ")]
)
def test_unusual_name_is_found_and_its_edit_applies(saliency, open_review, stem, query):
    write_mistakes(stem, "other")
    saliency(*RUN)
    client = open_review()
    assert client.list_results(query=query)["matchCount"] == 1
    (output,) = client.save_edit(query, BOX)["outputs"]
    assert client.http.get(f"/token/{output['url']}").data == Path(f"out/{stem}.png").read_bytes()
    delete_outputs()
    saliency(*RUN)
    assert not read_alpha(f"out/{stem}.png")[STRAY].any()


@pytest.mark.skipif(os.sep != "/", reason="a backslash separates directories")
def test_hints_file_names_image_with_backslash(saliency):
    write_mistakes("a\\b")
    Path("hints.csv").write_text("in/a\\b.png,10,15,100,105\n")
    assert "1 hinted" in saliency(*RUN, "--hints", "hints.csv").stderr


def test_decisions_last_and_are_counted_filtered_and_exported(saliency, open_review):
    write_mistakes("=a", "b", "c")
    saliency(*RUN)
    outputs, client = read_images("out"), open_review()
    client.save_edit("=a", {"type": "SetStatus", "status": "approved"})
    client.save_edit("b.png", {"type": "SetStatus", "status": "rejected"})
    assert read_images("out") == outputs
    saliency(*RUN, "--hard-edges")
    client = open_review()
    listing = client.list_results(filter="rejected")
    assert [row["label"] for row in listing["rows"]] == ["in/b.png"]
    assert [listing["counts"][key] for key in ("all", "approved", "unreviewed")] == [3, 1, 1]
    text = client.http.get("/token/decisions.csv").data.decode("utf-8-sig")
    assert list(csv.reader(text.splitlines()))[1:3] == [
        ["in/=a.png", "approved", "./=a.png"],
        ["in/b.png", "rejected", "b.png"],
    ]


@pytest.mark.parametrize("is_killed", [False, True])
@pytest.mark.parametrize("is_rerun", [False, True])
def test_unfinished_run_shows_all_results(saliency, open_review, monkeypatch, is_killed, is_rerun):
    write_mistakes("a", "b", "c")
    command = ["detect", "in", "--out", "out", "--method"]
    if is_rerun:
        saliency(*command, "ig")
    render_outputs = execute.render_outputs

    def interrupt_second_image(job, model, task, tag):
        if task.stem == "b":
            shutil.copytree("out", "killed")  # A kill leaves the directory as it is now.
            raise KeyboardInterrupt
        return render_outputs(job, model, task, tag)

    with monkeypatch.context() as patch:
        patch.setattr(execute, "render_outputs", interrupt_second_image)
        saliency(*command, "sr", status=130)
    if is_killed:
        shutil.rmtree("out")
        os.rename("killed", "out")
    message = saliency("review", "out").stderr
    assert f"{3 if is_rerun else 1} results" in message and "unfinished" in message
    client = open_review()
    assert "unfinished" in client.list_results()["note"]
    assert client.save_edit("c.png", KEEP_ARM)["outputs"]
    assert "1 done, 2 skipped" in saliency(*command, "sr").stderr
    assert not client.list_results()["note"]


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_output_of_earlier_release_can_be_edited(saliency, open_review, release):
    shutil.copytree(ROOT / "tests/released" / release, ".", dirs_exist_ok=True)
    os.rename("png", "out")
    os.utime("out/saliency-run.jsonl")
    client = open_review()
    result = client.save_edit("a.jpg", create_stroke("keep", (3, 3)))
    assert not result["failure"]
    assert cv2.imread(f"out/{result['outputs'][0]['name']}") is not None
