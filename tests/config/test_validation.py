import re
from contextlib import suppress
from operator import attrgetter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from saliency_cli import UsageError
from saliency_cli.config.loading import load_config
from saliency_cli.config.presets import list_method_names
from saliency_cli.config.validation import list_setting_names
from tests.helpers.configs import load_config_text
from tests.helpers.scenes import ROOT, write_scenes

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=6),
    lambda items: st.lists(items, max_size=2) | st.dictionaries(st.text(max_size=3), items),
    max_leaves=3,
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("regions: {cuont: 5}", "did you mean regions.count?"),
        ("regoins: {count: 5}", "did you mean regions?"),
        ("compactness: 5", "did you mean regions.compactness?"),
        ("priors: {weights: {colour: 1}}", "did you mean priors.weights.color?"),
        ("regions: {count: 5}", "regions.count must be an integer from 16 to 1000"),
        ("train_net: {side: 200}", "train_net.side must be a multiple of 32 from 160 to 640"),
        ("decomposition: {beta: .nan}", "decomposition.beta must be a number from 0.001"),
        ("regions: {kind: hexagons}", "one of grid, mean-shift, slic"),
        ("finish: {propagate: maybe}", "true or false"),
        ("method: smd_cbsp", "did you mean smd-cbsp?"),
        ("version: 3", "version must be 2"),
        ("regions: 3", "regions must hold"),
        ("[a, b]", "a config must hold"),
        ("regions: {count: 20}\nregions: {kind: grid}", "regions is set twice"),
        ("a: [", "not valid YAML"),
        ("regions: {count: 20.5}", "regions.count must be an integer"),
        ("regions: {count: true}", "regions.count must be an integer"),
        ("priors: {color_file: [a]}", "priors.color_file must be a path"),
        ("version: 2\nextract:\n  background: #ff8800", "'#ff8800' needs quotes"),
        ("evaluate: {datasets: {a: {truth: t}}}", "missing required field `maps`"),
        ("method: net\nregions: {count: 50}", "regions.count does not apply to the method net"),
        ("method: smd\nnetwork: {weights: a.onnx}", "(network.weights) does not apply"),
        ("method: smd\npriors: {color_file: none.npz}", "none.npz"),
    ],
)
def test_invalid_config_names_cause_and_writes_nothing(saliency, text, expected):
    write_scenes("a.jpg")
    Path("c.yaml").write_text(text)
    result = saliency("detect", "a.jpg", "--out", "out", "--config", "c.yaml", status=2)
    assert expected in result.stderr
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("text", "key", "expected"),
    [
        ("extract: {background: '#ff8800'}", "extract.background", "#ff8800"),
        ("extract: {aspect: 16:9}", "extract.aspect", 16 / 9),
        ("extract: {crop: On, hard_edges: no}", "extract.crop", True),
        ("extract: {format: JPG}", "extract.format", "jpeg"),
        ("extract:\n", "extract.crop", False),
        ("method: smd\nregions: {count: 0300}", "regions.count", 300),
        ("masks: {pattern: 2020_01*}", "masks.pattern", "2020_01*"),
    ],
)
def test_value_is_converted_by_setting_type(tmp_path, text, key, expected):
    assert attrgetter(key)(load_config_text(tmp_path, f"version: 2\n{text}")) == expected


def test_paths_are_relative_to_config_file(tmp_path):
    config = load_config_text(tmp_path, "method: smd\npriors: {color_file: trained/c.npz}")
    assert config.priors.color_file == str(tmp_path / "trained/c.npz")


@given(
    st.sampled_from(["net-large", "unified"]),
    st.dictionaries(st.sampled_from(list_setting_names()), VALUES, max_size=2),
)
def test_arbitrary_settings_load_or_raise_usage_error(method, settings):
    with suppress(UsageError):
        assert load_config(None, settings, default_method=method).method in list_method_names()


def test_documented_keys_match_schema():
    manual = "\n".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    tables = "".join(re.findall(r"^\| key \| meaning \|\n(?:\|.*\n)+", manual, re.MULTILINE))
    assert set(re.findall(r"^\| `([a-z_.]+)` \|", tables, re.MULTILINE)) == set(
        list_setting_names()
    )
