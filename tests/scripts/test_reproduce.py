"""`scripts/reproduce.sh` finds the test sets, and merges new rows into the stored ones."""

import click
import pytest

from saliency_cli.config.loading import load_benchmark_config
from saliency_cli.evaluation.benchmark.variants import create_variants
from tests.helpers.scripts import import_script

reproduce = import_script("reproduce")


def test_dataset_directory_is_found_by_name(tmp_path):
    paths = tmp_path / "Pascal/images/1.jpg", tmp_path / "Pascal/masks/1.png"
    for path in paths:
        path.parent.mkdir(parents=True)
        path.touch()
    assert reproduce.find_pairs(tmp_path, "PASCAL-S") == {"1": paths}
    with pytest.raises(click.ClickException, match="iCoSeg: 0 directories"):
        reproduce.find_pairs(tmp_path, "iCoSeg")


@pytest.mark.parametrize(
    ("part", "last_names"),
    [
        ("methods", ["net", "net-large"]),
        ("ulr-ablation", ["ulr-no-low-rank", "ulr-no-low-rank-tuned-transform"]),
        ("earlier-methods", ["rc", "ulr"]),
        ("contour-prior", ["smd-averaged-priors", "smd"]),
    ],
)
def test_benchmark_file_is_valid(part, last_names):
    config = load_benchmark_config(reproduce.BENCHMARK_DIRECTORY / f"{part}.yaml")
    assert [variant.name for variant in create_variants(config)][-2:] == last_names


def test_update_keeps_other_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(reproduce, "RESULT_DIRECTORY", tmp_path)
    monkeypatch.setattr(reproduce, "replace_table", lambda *_: None)
    path = tmp_path / "methods.csv"
    path.write_text("dataset,name,mae\niCoSeg,ulr,0.1\niCoSeg,smd,0.2\niCoSeg,all-black,0.3\n")
    rows = [{"dataset": "iCoSeg", "name": name, "mae": "0.5"} for name in ("ulr-tuned", "smd")]
    reproduce.store_rows("methods", rows)
    assert path.read_text().replace("iCoSeg,", "").split()[1:] == [
        "ulr,0.1",
        "ulr-tuned,0.5",
        "smd,0.5",
        "all-black,0.3",
    ]
