import pytest
from msgspec.structs import replace

from saliency_cli import UsageError
from saliency_cli.config.loading import load_config
from tests.helpers.configs import load_config_text
from tests.helpers.scenes import ROOT


@pytest.fixture(params=["version: 1\n", ""], ids=["version 1", "unversioned"])
def load_old_config(request, tmp_path):
    return lambda text, *args, **options: load_config_text(
        tmp_path, request.param + text, *args, **options
    )


@pytest.mark.parametrize(
    "file",
    sorted(ROOT.glob("tests/released/*/configs/*.yaml")),
    ids=lambda file: f"{file.parts[-3]}-{file.stem}",
)
def test_released_config_loads(load_old_config, file):
    config = load_old_config(file.read_text().removeprefix("version: 1\n"))
    assert (config.version, config.method) == (2, file.stem)


def test_low_rank_setting_without_method_selects_unified(load_old_config):
    expected = load_config(None, {"method": "unified", "regions.count": 99})
    for arguments in (["regions: {count: 99}"], ["regions: {count: 20}", {"regions.count": 99}]):
        config = load_old_config(*arguments)
        assert replace(config, train_transform=expected.train_transform) == expected
    assert load_old_config("regions: {}\nedges: {follow: true}").method == "net-large"


def test_explicit_or_command_method_overrides_unified(load_old_config):
    text = "priors: {fusion: learned}"
    assert load_old_config(text, {"method": "smd"}).method == "smd"
    assert load_old_config(text, default_method="ulr").method == "ulr"
    with pytest.raises(UsageError, match="does not apply to the method net-large"):
        load_old_config("method: net-large\nregions: {count: 99}")


@pytest.mark.parametrize("key", ["train_net.optimiser", "train_net.precision"])
def test_removed_key_is_ignored_only_in_old_file(load_old_config, tmp_path, key):
    assert load_old_config(f"method: net\n{key}: muon") == load_config(None, {"method": "net"})
    with pytest.raises(UsageError, match=f"unknown key {key}"):
        load_config(None, {key: "muon"})
    with pytest.raises(UsageError, match=f"unknown key {key}"):
        load_config_text(tmp_path, f"version: 2\n{key}: muon")


def test_unused_value_of_old_preset_is_accepted(load_old_config, tmp_path):
    text = "method: smd-tuned\nregions: {kind: grid, compactness: %s}"
    assert load_old_config(text % "20.0").regions.compactness == 20
    with pytest.raises(UsageError, match=r"regions\.compactness has no effect"):
        load_old_config(text % 23)
    with pytest.raises(UsageError, match=r"regions\.compactness has no effect"):
        load_config_text(tmp_path, "version: 2\n" + text % 20)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("extract:\n  background: #ff8800\n", "#ff8800"),
        ("extract:\r\n  background: #F80  # orange\r\n", "#F80"),
        ("extract: {background: #ff8800, crop: yes}", "#ff8800"),
        ("extract:\n  background: #add a color\n", None),
        ("extract:\n  background:\n", None),
    ],
)
def test_unquoted_color_and_empty_value_are_read(load_old_config, text, expected):
    assert load_old_config(text).extract.background == expected


@pytest.mark.parametrize("method", ["ulr", "smd", "smd-cbsp", "unified"])
def test_version_1_keeps_old_preset_and_no_version_gets_new_one(tmp_path, method):
    printed = load_config(ROOT / f"tests/released/0.2.0/configs/{method}.yaml")
    assert load_config_text(tmp_path, f"version: 1\nmethod: {method}") == printed
    assert load_config_text(tmp_path, "version: 1", {"method": method}) == printed
    assert load_config_text(tmp_path, f"method: {method}") == load_config(None, {"method": method})


@pytest.mark.parametrize("method", ["ulr", "smd"])
def test_tuned_preset_equals_version_1_preset(method):
    printed = load_config(ROOT / f"tests/released/0.2.0/configs/{method}.yaml")
    tuned = load_config(
        None, {"method": f"{method}-tuned", "train_transform.objective": "contrast"}
    )
    assert replace(tuned, method=method) == printed


@pytest.mark.parametrize("version", ["", "version: 1\n", "version: 2\n"])
def test_settings_of_removed_network_stages_are_dropped(tmp_path, version):
    path = tmp_path / "a.yaml"
    path.write_text(f"{version}network: {{second_look: 1, judge: false, side: 64}}")
    assert load_config(path) == load_config(None, {"network.side": 64})
