"""`scripts/benchmark.py` measures the checkout that it names, and compares two fairly."""

import sys

import pytest
from click.testing import CliRunner

from tests.helpers.scenes import ROOT
from tests.helpers.scripts import import_script

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The script reads /proc.")

BASELINE_MAIN = """
import sys
if sys.argv[1] == "methods":
    print("ig")
else:
    sys.exit("failure in the baseline" if sys.argv[1] == "extract" else 0)
"""


def run_benchmark(*arguments):
    return CliRunner().invoke(import_script("benchmark").main, list(map(str, arguments)))


def test_baseline_runs_its_own_package(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)  # The package in the current directory must not shadow the baseline.
    (tmp_path / "images").mkdir()
    (tmp_path / "images/coffee.jpg").symlink_to(ROOT / "examples/coffee.jpg")
    (tmp_path / "configs").mkdir()
    (tmp_path / "saliency_cli").mkdir()
    (tmp_path / "saliency_cli/__init__.py").touch()
    (tmp_path / "saliency_cli/__main__.py").write_text(BASELINE_MAIN)
    options = "--smoke", "--no-peers", "--only", "cold", "--rows", "detect|net$"
    result = run_benchmark(tmp_path, tmp_path, "--baseline", tmp_path, *options)
    (row,) = (line.split(" | ") for line in result.stdout.splitlines() if "`" in line)
    label, seconds, peer_ratio, baseline_milliseconds, time_ratio, _ = row
    assert (label, peer_ratio) == ("| `detect --method ig`", "n/a")
    expected_ratio = float(seconds) * 1000 / float(baseline_milliseconds)
    assert float(time_ratio) == pytest.approx(expected_ratio, rel=0.1)
    assert result.exit_code == 1
    assert "failure in the baseline" in result.stderr


@pytest.mark.parametrize("option", ["--smoke", "--no-peers", "--scale=0.5", "--baseline=."])
def test_partial_run_cannot_update_docs(option):
    result = run_benchmark(".", ".", "--update", option)
    assert result.exit_code == 2
    assert "--update cannot be combined with" in result.stderr
