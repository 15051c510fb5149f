from operator import attrgetter

import pytest
import yaml

from saliency_cli import UsageError
from saliency_cli.config.loading import load_config
from tests.helpers.configs import load_config_text


@pytest.mark.parametrize(
    ("settings", "key", "value"),
    [
        ({"method": "unified"}, "priors.face_sigma", 0.31),
        ({"method": "unified"}, "regions.bandwidth", 31),
        ({"method": "unified"}, "decomposition.sparsity", 0.31),
        ({"method": "ulr"}, "decomposition.alpha", 3.1),
        ({"method": "ulr"}, "regions.compactness", 31),
        ({"method": "ulr", "decomposition.model": "none"}, "decomposition.gabor_weight", 0.31),
        ({"method": "smd"}, "priors.learned_file", "a.npz"),
        ({"method": "smd"}, "priors.contour.sigma", 3.1),
        ({"method": "net"}, "regions.count", 31),
        ({"extract.rule": "pixels"}, "extract.level", 0.31),
        ({"extract.rule": "pixels"}, "refiner.weights", "a.onnx"),
    ],
)
def test_unused_setting_is_rejected_unless_equal_to_preset(tmp_path, settings, key, value):
    with pytest.raises(UsageError, match=key):
        load_config(None, settings | {key: value})
    with pytest.raises(UsageError, match=key):
        load_config_text(tmp_path, yaml.safe_dump(settings | {key: value}))
    expected = load_config(None, settings)
    assert load_config(None, settings | {key: attrgetter(key)(expected)}) == expected


def test_prior_weight_without_fusion_is_rejected():
    with pytest.raises(UsageError, match=r"weights\.face has no effect without priors\.fusion"):
        load_config(None, {"method": "smd", "priors.fusion": "none", "priors.weights.face": 1})


def test_flag_may_disable_stage_that_file_tunes(tmp_path):
    text = "extract: {level: 0.3}"
    assert load_config_text(tmp_path, text).extract.rule == "level"
    assert load_config_text(tmp_path, text, {"extract.rule": "pixels"}).extract.rule == "pixels"
