"""Convert a config file of version 1, which releases 0.1.0 and 0.2.0 read, to the current version.

`version` was optional, so a file without one is converted too, but gets the current presets.
"""

import re

from saliency_cli.config.validation import Layer

_UNQUOTED_COLOR = re.compile(r"(background *:[ \t]+)(#[0-9a-f]{3,8})(?=\s*([,}#]|$))", re.I | re.M)
_TRANSFORM_KEY = ("decomposition", "transform")
_REMOVED_KEYS = (("version",), ("train_net", "optimiser"), ("train_net", "precision"))
_REMOVED_NETWORK_KEYS = (("network", "second_look"), ("network", "judge"))
_LOW_RANK_SECTIONS = {
    "regions",
    "features",
    "priors",
    "decomposition",
    "finish",
    "train_transform",
    "train_prior",
}
_PRINTED_VALUES = {
    "regions.kind": ["mean-shift"],
    "regions.count": ["150"],
    "regions.compactness": ["20"],
    "regions.remove_frame": ["false"],
    "features.color": ["scaled", "median"],
    "features.steerable": ["signed", "magnitude"],
    "features.gabor_wavelength": ["6", "8"],
    "priors.fusion": ["sum", "learned"],
    "priors.weights.location": ["1"],
    "priors.weights.color": ["1"],
    "priors.weights.background": ["1"],
    "priors.weights.face": ["1"],
    "priors.weights.contour": ["1"],
    "priors.read_at": ["center"],
    "priors.location_sigma": ["0.25"],
    "priors.color_sigma": ["1.2", "1"],
    "priors.contour.share": ["0.5"],
    "decomposition.model": ["robust-pca"],
    "decomposition.transform": ["none", "shipped"],
    "decomposition.beta": ["0.07"],
    "decomposition.sparsity": ["0.1"],
    "decomposition.growth": ["2.2", "1.2", "3"],
    "decomposition.tolerance": ["0.04", "0.01", "0.05"],
    "finish.saturate": ["0", "0.02"],
    "finish.propagate": ["true"],
    "finish.prior_share": ["0", "0.65"],
    "train_transform.shape": ["diagonal"],
    "train_transform.step": ["0.1"],
    "train_transform.steps": ["22"],
}
"""The values that `saliency config` printed in 0.1.0, where a current preset has another."""

_QUICK_SOLVER = {"decomposition.growth": 2.2, "decomposition.tolerance": 0.04}
_VERSION_1_PRESETS: dict[str, dict[str, object]] = {
    "ulr": {
        "regions.count": 150,
        "regions.spatial_bandwidth": 3,
        "priors.location_sigma": 0.27,
        "priors.color_sigma": 1.2,
        "decomposition.transform": "shipped-tuned",
        "decomposition.sparsity": 0.03,
        "decomposition.growth": 1.2,
        "decomposition.tolerance": 0.01,
        "finish.saturate": 0.04,
    },
    "smd": {
        "regions.count": 200,
        "regions.lightness_weight": 0.75,
        "regions.color_scale": 0.075,
        "regions.compactness": 7,
        "priors.color_sigma": 1.7,
        "decomposition.steerable_offset": 0.2,
        "decomposition.gabor_weight": 0.4,
        "decomposition.beta": 0.03,
        "finish.background_level": 0.6,
        "finish.foreground_weight": 10,
        "finish.smoothness": 4,
        "finish.otsu_factor": 1.3,
        **_QUICK_SOLVER,
    },
    "smd-cbsp": {
        "regions.pixels": 256 * 192,
        "priors.color_sigma": 1.2,
        "decomposition.steerable_offset": 0,
        "decomposition.beta": 0.07,
        "finish.background_level": 0.6,
        **_QUICK_SOLVER,
    },
    "unified": {},
}
"""The presets of 0.2.0, where they differ from the current ones."""


def migrate_yaml(text: str) -> str:
    """Quote `background: #ff8800`, which is a comment in YAML but was a color in version 1."""
    return text if "version: 2" in text.splitlines() else _UNQUOTED_COLOR.sub(r"\1'\2'", text)


def migrate_config(settings: Layer, method: str) -> tuple[Layer, Layer]:
    """Return a layer of overrides for the preset, and the file's settings in the current version.

    The overrides restore the defaults of version 1. The file and the flags take precedence over
    them, and they count as the preset's values, so they are not rejected if nothing reads them.

    Args:
        settings: The file's settings, not yet validated.
        method: The method that the flags or the file name, or else the command's default.
    """
    settings = {key: value for key, value in settings.items() if key not in _REMOVED_NETWORK_KEYS}
    if str(settings.get(("version",), 1)) != "1":
        return {}, settings
    is_versioned = ("version",) in settings
    settings = {
        key: None if value == "" else value
        for key, value in settings.items()
        if key not in _REMOVED_KEYS
    }
    preset_overrides = {
        key: value
        for key, value in settings.items()
        if str(value).lower().removesuffix(".0") in _PRINTED_VALUES.get(".".join(key), ())
    }
    sections = {name for key, value in settings.items() if value != {} for name in key[:1]}
    if method == "net-large" and sections & _LOW_RANK_SECTIONS:
        method = preset_overrides["method",] = "unified"
    if is_versioned and method in _VERSION_1_PRESETS:
        old_preset = _VERSION_1_PRESETS[method] | {"train_transform.objective": "contrast"}
        layer = {tuple(key.split(".")): value for key, value in old_preset.items()}
        preset_overrides = layer | preset_overrides
        if settings.get(_TRANSFORM_KEY) == "shipped":
            settings[_TRANSFORM_KEY] = preset_overrides[_TRANSFORM_KEY] = "shipped-tuned"
    return preset_overrides, settings
