"""`saliency benchmark`, checked against `detect` and `evaluate` run apart."""

import csv
import json
import ntpath
from pathlib import Path
from unittest.mock import Mock

import pytest

import saliency_cli
from saliency_cli import pipeline
from saliency_cli.evaluation import scoring
from saliency_cli.evaluation.benchmark.maps import to_directory_name
from saliency_cli.io import image
from saliency_cli.models import stage_cache
from saliency_cli.models.lowrank import algorithm
from tests.helpers.scenes import create_scene, read_images, save_image, to_gray
from tests.helpers.workers import disable_workers

COMMAND = ["benchmark", "--out", "out", "--no-plots"]
SPARSITY = "decomposition.sparsity"


@pytest.fixture(autouse=True)
def datasets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("os.fsync", lambda _: None)
    monkeypatch.setattr("saliency_cli.io.run_record._get_versions", dict)
    for name, seed in (("a", 0), ("a", 1), ("b", 2), ("b", 3)):
        pixels, mask = create_scene(seed)
        save_image(f"{name}/images/{seed}.png", pixels)
        save_image(f"{name}/masks/{seed}.png", to_gray(mask))


def read_summary(directory="out/report"):
    with open(f"{directory}/summary.csv", encoding="utf-8", newline="") as file:
        return [row | {"seconds": None} for row in csv.DictReader(file)]


def list_rows():
    return [(row["dataset"], row["name"]) for row in read_summary() if row["baseline"] == "0"]


def spy_on(monkeypatch, owner, name):
    monkeypatch.setattr(owner, name, spy := Mock(wraps=getattr(owner, name)))
    return spy


@pytest.mark.parametrize("has_images", [False, True])
def test_results_equal_detect_and_evaluate(saliency, has_images):
    for method in ("sr", "ig"):
        saliency("detect", "a/images", "--out", method, "--method", method)
    options = ["--photos", "a/images"] * has_images
    saliency("evaluate", "sr", "ig", "--truth", "a/masks", "--out", "apart", "--no-plots", *options)
    for _ in ("computed", "cached"):
        saliency(*COMMAND, "a", "--method", "sr", "--method", "ig", *options[:1])
        assert read_images("out/maps/a/sr") == read_images("sr")
        assert read_summary() == read_summary("apart")
        for name in ("per_image.csv", "curves.csv", "differences.csv"):
            assert Path("out/report", name).read_text() == Path("apart", name).read_text()


def test_only_stale_maps_and_scores_are_computed(saliency, monkeypatch):
    detect = spy_on(monkeypatch, pipeline, "detect_saliency")
    score = spy_on(monkeypatch, scoring, "Pair")

    def count_calls(*options):
        detect.reset_mock()
        score.reset_mock()
        saliency(*COMMAND, "a", "--method", "sr", *options)
        return detect.call_count, score.call_count

    assert count_calls() == (2, 6)  # Each image has two baselines.
    assert count_calls() == (0, 0)
    assert count_calls("--method", "ig") == (2, 2)
    assert count_calls("--mask-level", 10) == (0, 6)
    assert count_calls("--measures", "mae") == (0, 6)
    save_image("a/images/0.png", create_scene(7)[0])
    assert count_calls() == (1, 1)
    save_image("a/masks/0.png", to_gray(create_scene(7)[1]))
    assert count_calls() == (0, 3)


def test_corrupt_cache_changes_no_result(saliency):
    saliency(*COMMAND, "a", "--method", "sr")
    expected = read_summary()
    Path("out/.saliency-scores").write_text("corrupt" * 100)
    assert "Scores are not cached" in saliency(*COMMAND, "a", "--method", "sr").stderr
    assert read_summary() == expected


@pytest.mark.parametrize(
    ("method", "key", "values", "expected_counts"),
    [
        ("ulr-tuned", SPARSITY, ["0.02", "0.2"], [1, 1, 1, 2]),
        ("smd-tuned", "regions.count", ["50", "90"], [1, 2, 2, 2]),
        ("smd-tuned", "priors.location_sigma", ["0.1", "0.9"], [1, 1, 2, 2]),
        ("unified", "finish.prior_share", ["0", "0.5"], [1, 1, 1, 1]),
        ("smd-tuned", "edges.contrast", ["1", "3"], [1, 1, 1, 1]),
    ],
)
def test_sweep_shares_stages_and_equals_detect(
    saliency, monkeypatch, method, key, values, expected_counts
):
    stages = "build_scene", "fuse_priors", "_decompose_features"
    spies = [spy_on(monkeypatch, image, "decode_image")]
    spies += [spy_on(monkeypatch, algorithm, name) for name in stages]
    saliency(*COMMAND, "a", "--method", method, "--sweep", f"{key}={','.join(values)}")
    assert [spy.call_count / 2 for spy in spies] == expected_counts
    for value in values:
        options = "detect", "a/images", "--method", method, "--set", f"{key}={value}"
        saliency(*options, "--out", value)
        directory = f"out/maps/a/{method}[{key}={value}]"
        assert read_images(directory) == read_images(value)
        headers = [
            json.loads(Path(d, "saliency-run.jsonl").read_text().splitlines()[0])
            for d in (directory, value)
        ]
        assert headers[0]["config"] == headers[1]["config"]
        assert "2 skipped" in saliency(*options, "--out", directory).stderr


def test_cached_stage_advances_the_clock(monkeypatch):
    monkeypatch.setattr(stage_cache, "time", Mock(perf_counter=Mock(side_effect=[0, 5, 6])))
    with stage_cache.cache_stages():
        results = [stage_cache.run_stage("stage", [], None, object) for _ in range(2)]
        assert results[0] is results[1]
        assert stage_cache.read_clock() == 11


def test_workers_give_the_same_maps(saliency):
    options = "a", "--method", "sr", "--sweep", "edges.contrast=1,2"
    saliency(*COMMAND, *options, "--jobs", 1)
    saliency("benchmark", "--out", "serial", "--no-plots", *options)
    assert len(read_images("out/maps")) == 4
    assert read_images("out/maps") == read_images("serial/maps")


@pytest.mark.parametrize(("metric", "select"), [("max_f", max), ("mae", min)])
def test_only_the_winner_runs_on_test_sets(monkeypatch, metric, select):
    disable_workers(monkeypatch)
    result = saliency_cli.benchmark(
        "b",
        ["ulr-tuned", "sr"],
        out="out",
        sweep={SPARSITY: [0.01, 0.05, 5]},
        select_on="a",
        measures=[metric],
        baselines=False,
        plots=False,
    )
    rows = [row for row in result.summary if row["dataset"] == "a"]
    winner = select(rows, key=lambda row: row[metric])["name"]
    assert len(rows) == 3
    assert list_rows()[3:] == [("b", winner), ("b", "sr")]
    assert {path.name for path in Path("out/maps/b").iterdir()} == {winner, "sr"}
    assert result.notes[0].startswith(f"{winner} was selected on the validation set a")


def test_each_swept_key_has_a_plot(monkeypatch):
    from saliency_cli.evaluation.benchmark import run, sweep_plot

    disable_workers(monkeypatch)
    monkeypatch.setattr(run, "write_report", Mock())
    render = spy_on(monkeypatch, sweep_plot, "render_figure")
    sweep = {"edges.contrast": [30, 1], "edges.follow": [False, True]}
    result = saliency_cli.benchmark("a", "sr", out="out", sweep=sweep, measures=["mae"])
    assert list(result.extra_figures) == ["sweep-edges.contrast.png", "sweep-edges.follow.png"]
    scores = {row["name"]: row["mae"] for row in result.summary}
    assert render.call_args_list[0].args[0].lines[1].get_xydata().tolist() == [
        [value, scores[f"sr[edges.contrast={value},edges.follow=true]"]] for value in (1, 30)
    ]


def test_yaml_lists_every_kind_of_method(saliency):
    for dataset, seed in (("First", 0), ("First", 1), ("b", 2), ("b", 3)):
        save_image(f"plans/other/{dataset}/{seed}_RC.png", to_gray(create_scene(seed)[1]))
    Path("plans/mine.yaml").write_text("method: sr\nedges: {contrast: 2}")
    network = Path(saliency_cli.__file__).parent / "weights/net.onnx"
    Path("plans/plan.yaml").write_text(
        "benchmark:\n  datasets: [First=../a, ../b]\n"
        f"  methods: [theirs=other, mine.yaml, 'a:b=sr', 'other/{{dataset}}', '{network}']\n"
        "evaluate: {map_patterns: ['*_RC'], measures: [mae]}"
    )
    saliency(*COMMAND, "--config", "plans/plan.yaml")
    names = "theirs", "mine", "a:b", "other", "net"
    assert list_rows() == [(dataset, name) for dataset in ("First", "b") for name in names]
    assert {row["mae"] for row in read_summary() if row["name"] == "theirs"} == {"0.000000"}
    saliency(*COMMAND, "b", "--config", "plans/plan.yaml", "--method", "ig")
    assert list_rows() == [("b", "ig")]


def test_config_with_a_method_is_the_default_row(saliency):
    Path("mine.yaml").write_text("version: 2\nmethod: sr\nedges: {contrast: 2}")
    saliency("detect", "a/images", "--config", "mine.yaml", "--out", "apart")
    saliency(*COMMAND, "a", "--config", "mine.yaml")
    assert read_images("out/maps/a/sr") == read_images("apart")
    result = saliency(*COMMAND, "a", "--config", "mine.yaml", "--method", "ig", status=2)
    assert "not among the methods" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--sweep decomposition.sparsty=1,2", "did you mean decomposition.sparsity"),
        ("--sweep edges.contrast=1,x", "must be a number"),
        ("--sweep edges.contrast", "takes KEY=V1,V2"),
        ("--sweep edges=1", "is a section"),
        ("--sweep edges.contrast=1 --sweep edges.contrast=2", "given twice"),
        ("--sweep masks.level=1,2", "must be in one of"),
        (f"--sweep {SPARSITY}=1,2 --method smd", "no effect on any"),
        ("--sweep features.gabor_wavelength=8,31 --method ulr", "other feature settings"),
        ("--set regions.count=50", "no effect on any"),
        ("--method smdd", "did you mean smd"),
        ("--method SR", "two rows are named sr"),
        ("--method missing.onnx", "missing.onnx"),
        ("--method empty", "no images in"),
        ("--method b/masks", "has no map for 2 of 2 masks"),
        ("--select-on b", "give one"),
        ("--expect missing.csv", "missing.csv"),
        ("empty", "no directory images/"),
        ("missing", "is not a directory"),
        ("A=b", "two datasets are named A"),
        ("--method .", "would write into the input"),
    ],
)
def test_invalid_call_computes_nothing(saliency, arguments, message):
    Path("empty").mkdir()
    result = saliency(*COMMAND, "a", "--method", "sr", *arguments.split(), status=2)
    assert message in result.stderr
    assert not Path("out").exists()


def test_failed_image_is_scored_for_no_method(saliency):
    saliency(*COMMAND, "a", "--method", "sr")
    Path("out/maps/a/sr/0.png").write_text("edited")
    result = saliency(*COMMAND, "a", "--method", "sr", "--method", "ig", status=1)
    assert "is kept" in result.stderr
    assert Path("out/maps/a/sr/0.png").read_text() == "edited"
    assert {row["images"] for row in read_summary()} == {"1"}


def test_expect_sets_the_exit_status(saliency):
    Path("stored.csv").write_text("name,mae\nsr,0.9\n")
    result = saliency(*COMMAND, "a", "--method", "sr", "--expect", "stored.csv", status=1)
    assert "not the stored 0.9" in result.stderr


def test_directory_names_are_portable_and_distinct():
    names = [
        "a:b",
        "a?b",
        "a/b",
        "a\\b",
        "a_b",
        "..",
        "nul",
        "CON.x",
        "a.",
        "a ",
        "a.png",
        "é" * 99,
    ]
    directory_names = list(map(to_directory_name, names))
    assert len(set(directory_names)) == len(names)
    for name in directory_names:
        assert not ntpath.isreserved(name) and ntpath.basename(name) == name
        assert len(name.encode()) <= 120 and not name.startswith(".")
