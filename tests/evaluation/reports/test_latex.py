"""`summary.tex`."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from saliency_cli import evaluate
from saliency_cli.evaluation.reports.latex import format_latex_table
from tests.helpers.evaluation import COMMAND, create_shifted_maps, write_pairs
from tests.helpers.scenes import save_image


@pytest.fixture
def table(saliency):
    """Four methods on two datasets. One is missing from the second, and one lacks a map."""
    for name, offset in {"masks": 0, "a": 2, "b_1": 8, "c": 5, "[d]": 20}.items():
        for number, saliency_map in enumerate(create_shifted_maps(offset, offset)):
            save_image(f"{name}/{number}.png", saliency_map)
    Path("c/1.png").unlink()
    datasets = {
        title: {"truth": "masks", "maps": {name: name for name in methods.split()}}
        for title, methods in (("One", "a b_1 c [d]"), ("R&D", "b_1 [d]"))
    }
    result = evaluate(datasets=datasets, measures=["iou", "mae"], allow_missing=True, jobs=1)
    return format_latex_table(result)


def test_table_highlights_best_three_per_dataset(table):
    lines = {
        line.split(" & ")[0]: re.sub(r"[\d.{}]| \\\\$", "", line).split(" & ")[1:]
        for line in table.splitlines()
    }
    assert lines["a"] == [r"\textbf"] * 2 + ["--"] * 2
    assert lines["c"] == [r"\underline"] * 2 + ["--"] * 2
    assert lines[r"b\_1"] == [r"\textit"] * 2 + [r"\textbf"] * 2
    assert lines["{[}d]"] == [""] * 2 + [r"\underline\rlap$^*$"] * 2
    assert lines["all-black"] == [""] * 4
    assert lines["Method"] == [r"IoU\,$\uparrow$", r"MAE\,$\downarrow$"] * 2
    assert table.count(r"\begin{tabular}") == 1 and r"\label{tab:saliency-one-r-d}" in table
    assert "c is scored on 1 of the 2 images of One." in table


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("packages", ["booktabs", "booktabs,graphicx"])
def test_table_compiles(table, packages):
    page = rf"\documentclass{{article}}\usepackage{{{packages}}}\begin{{document}}{table}"
    Path("paper.tex").write_text(page + r"\end{document}")
    run = subprocess.run(["pdflatex", "-interaction=nonstopmode", "paper"], capture_output=True)
    assert run.returncode == 0 and b"Overfull" not in run.stdout, run.stdout


def test_latex_metric_that_is_not_computed_is_rejected(saliency):
    write_pairs("a")
    result = saliency(*COMMAND, "--set", "evaluate.latex_measures=[sad]", status=2)
    assert "evaluate.latex_measures has sad" in result.stderr
