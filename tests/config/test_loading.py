from pathlib import Path

import pytest
import yaml

from saliency_cli import UsageError
from saliency_cli.config.loading import apply_settings, load_config
from saliency_cli.config.presets import PRESET_DIRECTORY, list_method_names
from tests.helpers.configs import load_config_text


def test_flags_override_file_and_file_overrides_preset(saliency):
    Path("c.yaml").write_text("method: smd\nregions: {count: 90, bandwidth: 5}\n")
    result = saliency(
        "config", "--config", "c.yaml", "--set", "regions.count=70", "--method", "ulr"
    )
    regions = yaml.safe_load(result.stdout)["regions"]
    assert (regions["kind"], regions["bandwidth"], regions["count"]) == ("mean-shift", 5, 70)


@pytest.mark.parametrize("method", list_method_names())
def test_printed_config_round_trips(saliency, method):
    text = saliency("config", method).stdout
    assert text.startswith("version: 2\n")
    assert load_config_text(Path(), text) == load_config(None, {"method": method})


@pytest.mark.parametrize("method", ["smd", "ulr", "net"])
def test_printed_config_conflicts_with_another_method(saliency, method):
    Path("c.yaml").write_text(saliency("config", "unified").stdout)
    message = saliency("config", "--config", "c.yaml", "--method", method, status=2).stderr
    assert "preset values of the method unified" in message and "priors.fusion" in message


def test_printed_config_without_conflicts_accepts_another_method(saliency, tmp_path):
    text = saliency("config", "net", "--set", "extract.crop=true").stdout
    expected = load_config(None, {"method": "smd", "extract.crop": True})
    assert load_config_text(tmp_path, text, {"method": "smd"}) == expected


@pytest.mark.parametrize(
    "file", sorted(PRESET_DIRECTORY.rglob("*.yaml")), ids=lambda file: file.stem
)
def test_bundled_config_has_current_version_and_loads(file):
    assert yaml.safe_load(file.read_text())["version"] == 2
    assert load_config(file).method in list_method_names()


@pytest.mark.parametrize("settings", [{}, {"edges.follow": True}, {"network.weights": "a.onnx"}])
def test_default_method_is_net_large(settings):
    assert load_config(None, settings).method == "net-large"


@pytest.mark.parametrize(
    ("key", "value"),
    [("regions.count", 99), ("regions.count", 250), ("priors.maps", "maps")],
    ids=["custom", "default", "flag"],
)
def test_low_rank_setting_without_method_is_rejected(tmp_path, key, value):
    expected = f"{key}.* needs a low-rank method, such as --method unified"
    with pytest.raises(UsageError, match=expected):
        load_config(None, {key: value})
    with pytest.raises(UsageError, match=expected):
        load_config_text(tmp_path, "version: 1", {key: value})
    with pytest.raises(UsageError, match=expected):
        load_config_text(tmp_path, f"version: 2\n{key}: {value}")
    assert load_config(None, {key: value}, default_method="smd").method == "smd"


def test_later_version_is_rejected_before_its_keys(tmp_path):
    with pytest.raises(UsageError, match=r"version must be 2 .*upgrade.*, not '3'"):
        load_config_text(tmp_path, "new_section: {key: 1}\nversion: 3")


def test_apply_settings_validates_like_flags():
    config = load_config(None, {"method": "smd"})
    settings = {"extract.margin": "0.2", "priors.weights.face": 1}
    assert apply_settings(config, settings) == load_config(None, {"method": "smd", **settings})
    with pytest.raises(UsageError, match=r"priors\.face_sigma"):
        apply_settings(config, {"priors.face_sigma": 0.4})
