"""The files of a report, and how they are replaced."""

import base64
import errno
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from saliency_cli import evaluate
from saliency_cli.evaluation.reports import write_report
from tests.helpers.evaluation import (
    COMMAND,
    MAP,
    MASK,
    create_shifted_maps,
    read_report_rows,
    write_pairs,
)
from tests.helpers.scenes import (
    read_pixels,
    save_image,
    to_gray,
)


def test_report_is_complete_and_escapes_names(saliency):
    write_pairs("=1+1", "<b>")
    shutil.copytree("maps", "_<i>$\\x$&")
    saliency("evaluate", "maps", "_<i>$\\x$&", "--truth", "masks", "--out", "out", "-j1")
    assert [row["name"] for row in read_report_rows()] == [
        "maps",
        "_<i>$\\x$&",
        "all-black",
        "centred-gaussian",
    ]
    expected_columns = "name images max_f mean_f adaptive_f weighted_f mae s_measure max_e ssim"
    assert list(read_report_rows()[0])[:10] == expected_columns.split()
    assert {row["image"] for row in read_report_rows("per_image.csv")} == {"'=1+1", "<b>"}
    page = Path("out/report.html").read_text()
    assert "&lt;b&gt;" in page and "<b>" not in page and "<i>" not in page
    assert page.count('src="') == page.count('src="data:') > 3
    assert r"\_\textless{}i\textgreater{}\$" in Path("out/summary.tex").read_text()
    assert r"\<i\>" in Path("out/summary.md").read_text()
    for kind in ("pr", "f", "roc", "grid"):
        assert (
            read_pixels(f"out/{kind}.png").std() > 0
            and Path(f"out/{kind}.pdf").read_bytes()[:4] == b"%PDF"
        )
    assert len(read_report_rows("curves.csv")) == 4 * 256
    assert json.loads(Path("out/summary.json").read_text())["version"] == 2


def test_page_opens_with_winner_and_shows_notes_and_extra_figures(tmp_path):
    maps = {"far": create_shifted_maps(20, 21, 22), "near": create_shifted_maps(1, 2, 4)}
    result = evaluate(maps, [MASK] * 3, measures=["mae", "all"], grid_rows=0, jobs=1)
    save_image(tmp_path / "figure.png", MAP)
    png = (tmp_path / "figure.png").read_bytes()
    result.notes.append("a_b was <selected>.")
    result.extra_figures["sweep.png"] = png
    write_report(result, tmp_path, overwrite=False)

    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    far, near = (row["max_f"] for row in result.summary[:2])
    opening = page[: page.index("<table>")]
    assert f"<strong>near</strong> has the highest max F, {near:.3f}." in opening
    assert f"margin over far is {near - far:.3f}" in opening
    assert "a_b was &lt;selected&gt;." in opening
    assert "max F\xa0↑" in page and "MAE\xa0↓" in page
    assert max(row.count("<td") for row in re.findall("<tr>.*", page)) <= 14
    assert base64.b64encode(png).decode() in page and (tmp_path / "sweep.png").read_bytes() == png
    assert r"a\_b was \<selected\>." in (tmp_path / "summary.md").read_text(encoding="utf-8")
    assert r"a\_b was \textless{}selected" in (tmp_path / "summary.tex").read_text()
    assert json.loads((tmp_path / "summary.json").read_text())["notes"] == result.notes


def test_edited_report_file_is_preserved(saliency):
    write_pairs("a")
    saliency(*COMMAND, "--by-folder")
    Path("out/by_folder.csv").write_text("mine")
    saliency(*COMMAND)
    Path("out/summary.md").write_text("my notes")
    assert (
        "summary.md was not written by saliency, or was edited"
        in saliency(*COMMAND, status=2).stderr
    )
    assert Path("out/summary.md").read_text() == "my notes" and read_report_rows()
    saliency(*COMMAND, "--overwrite")
    assert "max" in Path("out/summary.md").read_text()
    assert Path("out/by_folder.csv").read_text() == "mine"
    manifest = Path("out/summary.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"note": "mine"}))
    assert "summary.json was not written" in saliency(*COMMAND, status=2).stderr
    assert "mine" in manifest.read_text()


def test_report_inside_mask_directory_is_not_read_as_masks(saliency):
    write_pairs("a")
    for plots_flag in ("--plots", "--no-plots"):
        saliency("evaluate", "maps", "--truth", "masks", "--out", "masks/report", plots_flag)
    assert json.loads(Path("masks/report/summary.json").read_text())["summary"][0]["images"] == 1


def test_third_party_summary_is_preserved(saliency):
    write_pairs("a")
    Path("out").mkdir()
    Path("out/summary.csv").write_text("mine")
    assert "summary.csv was not written by saliency" in saliency(*COMMAND, status=2).stderr
    assert Path("out/summary.csv").read_text() == "mine"


def test_baselines_are_not_ranked(tmp_path):
    maps = {"inverted": [255 - to_gray(MASK)], "shifted": create_shifted_maps(80)}
    result = evaluate(maps, [MASK], out=tmp_path, measures=["mae"], jobs=1)
    mae = {row["name"]: row["mae"] for row in result.summary}
    assert mae["all-black"] < mae["shifted"] < mae["inverted"]
    for name, marker in (("summary.md", "**"), ("report.html", '"best"'), ("summary.tex", "bf{0")):
        [bold_line] = [
            line for line in (tmp_path / name).read_text().splitlines() if marker in line
        ]
        assert "shifted" in bold_line


@pytest.mark.usefixtures("saliency")
def test_report_is_written_when_stdout_closes_early():
    write_pairs("a")
    command = [sys.executable, "-m", "saliency_cli", *COMMAND]
    with subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0) as run:
        run.stdout.read(1)
        run.stdout.close()
    assert run.returncode == 0 and read_report_rows()[0]["name"] == "maps"


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
def test_full_disk_preserves_previous_report(saliency):
    import resource

    write_pairs("a")
    saliency(*COMMAND)
    before = {path.name: path.read_bytes() for path in Path("out").glob("[!.]*")}
    save_image("maps/a.png", np.roll(MAP, 5))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    # Only curves.csv is larger, and it is not the first file to be written.
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before["curves.csv"]) // 2, limits[1]))
    try:
        result = saliency(*COMMAND, status=1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert os.strerror(errno.EFBIG) in result.stderr and "max F" in result.stdout
    assert {path.name: path.read_bytes() for path in Path("out").glob("[!.]*")} == before
    saliency(*COMMAND)
    assert Path("out/summary.csv").read_bytes() != before["summary.csv"]
