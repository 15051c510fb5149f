"""`evaluate --expect`: parsing a stored summary, and comparing with it."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.helpers.evaluation import COMMAND, MAP, read_report_rows, write_pairs
from tests.helpers.scenes import save_image


def test_deviation_from_stored_summary_fails(saliency):
    write_pairs("a")
    saliency(*COMMAND)
    shutil.copy("out/summary.csv", "stored.csv")
    saliency(*COMMAND, "--expect", "stored.csv", "--tolerance", 0)
    save_image("maps/a.png", np.roll(MAP, 2, axis=1))
    assert "maps: max_f is" in saliency(*COMMAND, "--expect", "stored.csv", status=1).stderr
    saliency(*COMMAND, "--expect", "stored.csv", "--tolerance", 0.2)
    assert "would replace" in saliency(*COMMAND, "--expect", "out/summary.csv", status=2).stderr


def run_with_expected(saliency, text, *options, status=0):
    Path("stored.csv").write_text(text, encoding="utf-8")
    return saliency(*COMMAND, "--expect", "stored.csv", *options, status=status).stderr


@pytest.mark.parametrize(
    "template",
    [
        "name, max_f,mae\nmaps, {},{}\n",
        "Name,Max_F,MAE\r\nMaps,{},{}\r\n",
        "\ufeffname;max F;mae;\n\nmaps;{};{};\n;;;\n",
        "Our results\n name\tmax_f\tmae\nmaps \t{}\t{}",
    ],
)
def test_csv_dialects_are_equivalent(saliency, template):
    write_pairs("a")
    saliency(*COMMAND)
    values = [
        read_report_rows()[0][key].replace(".", "," if ";" in template else ".")
        for key in ("max_f", "mae")
    ]
    run_with_expected(saliency, template.format(*values))
    assert "max_f is" in run_with_expected(saliency, template.format(0.5, values[1]), status=1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "name,max_ff,mae\nmaps,0.5,0.1",
            "unknown column 'max_ff'; delete it, or did you mean max_f?",
        ),
        ("name,mae,MAE\nmaps,0.5,0.1", "mae twice"),
        ("name,mae\nmaps,0,5", "line 2: '5' has no column heading"),
        ("name,mae\nmaps,low", "line 2, mae: 'low' is not a number"),
        ("name,mae\n,0.5", "line 2 has no name"),
        ("method,mae\nmaps,0.5", "needs `name`"),
        ("name,images\nmaps,1", "no metric"),
        ("", "needs `name`"),
    ],
)
def test_invalid_summary_is_rejected_before_scoring(saliency, text, cause):
    write_pairs("a")
    assert cause in run_with_expected(saliency, text, status=2) and not Path("out").exists()


def test_only_worse_accepts_improvements_in_each_metric_direction(saliency):
    write_pairs("a")
    message = run_with_expected(saliency, "name,max_f,mae\nmaps,0.1,0.9", status=1)
    assert "not the stored 0.1" in message and "not the stored 0.9" in message
    run_with_expected(saliency, "name,max_f,mae\nmaps,0.1,0.9", "--only-worse")
    for column, value in (("max_f", 1), ("mae", 0), ("mae", "nan"), ("images", 0), ("sad", 9)):
        text = f"name,auc,{column}\nmaps,0,{value}"
        assert f"{column} is" in run_with_expected(saliency, text, "--only-worse", status=1)
