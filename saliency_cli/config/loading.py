"""Resolve a config: flags override the file, and the file overrides the method's preset."""

import json
import os
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from saliency_cli.config import presets
from saliency_cli.config.parsing import MAX_YAML_SIZE, parse_yaml
from saliency_cli.config.schema import Config
from saliency_cli.config.stages import check_low_rank_stages, find_unmet_precondition
from saliency_cli.config.validation import (
    Key,
    Layer,
    find_closest_name,
    flatten_settings,
    validate_layer,
)
from saliency_cli.errors import UsageError
from saliency_cli.io.text import read_text
from saliency_cli.migrations.config import migrate_config, migrate_yaml

# A method reads only those of these sections that its preset lists.
_METHOD_SECTIONS = ("regions", "features", "priors", "decomposition", "finish", "network")
MAP_SECTIONS = (*_METHOD_SECTIONS, "edges")
"""The sections that can change a map."""
_TRAINING_SECTIONS = ("train_transform", "train_prior", "train_net")
_METHOD_KEY = ("method",)
_FLAG_NAMES = {
    "priors.maps": "--prior-maps",
    "network.weights": "--model",
    "network.quality": "--quality",
    "network.device": "--device",
    "extract.level": "--level",
    "extract.map_pattern": "--map-pattern",
}


class BenchmarkConfig(NamedTuple):
    """The config of a run with several methods."""

    config: Config
    """Has the sections that all methods share, and the file's `method` with the file's settings."""
    overrides: dict[str, Any]
    """By dotted key, the settings for every method that reads them."""
    has_method: bool
    """Whether the file or the flags set `method`."""


def load_config(
    file: Path | None = None,
    settings: Mapping[str, Any] | None = None,
    *,
    default_method: str | None = None,
) -> Config:
    """Return the validated config of a run, or raise a UsageError that names the setting.

    Args:
        file: A YAML config of this or an earlier version.
        settings: Flags, which override `file`. They are nested, or have keys like "regions.count".
        default_method: The method if neither names one. None means the package's default.
    """
    default_method = default_method or presets.DEFAULT_METHOD
    flags = validate_layer(flatten_settings(settings), Path.cwd())
    preset_overrides, stored = _read_config_file(file, flags, default_method) if file else ({}, {})
    layer = preset_overrides | stored | flags
    method = _get_method(layer, default_method)
    config = _apply_preset(method, layer)
    if _METHOD_KEY not in layer and method == presets.DEFAULT_METHOD:
        _reject_low_rank_settings(layer)
    if file:
        _reject_conflicting_preset(file, stored, flags, method)
    _reject_unused_settings(config, flags, stored, preset_overrides)
    _reject_incompatible_settings(config, flags)
    return config


def load_benchmark_config(
    file: Path | None = None,
    settings: Mapping[str, Any] | None = None,
    *,
    default_method: str | None = None,
) -> BenchmarkConfig:
    """Return the validated config of a benchmark. The parameters are those of `load_config`."""
    default_method = default_method or presets.DEFAULT_METHOD
    flags = validate_layer(flatten_settings(settings), Path.cwd())
    preset_overrides, stored = _read_config_file(file, flags, default_method) if file else ({}, {})
    is_method_file = _METHOD_KEY in preset_overrides | stored
    layer = flags if is_method_file else stored | flags
    overrides = {
        ".".join(key): value
        for key, value in layer.items()
        if key[0] in (*MAP_SECTIONS, "input") and value != {}
    }
    shared_layer = {key: value for key, value in layer.items() if key[0] not in MAP_SECTIONS}
    shared_settings = _write_layer({}, shared_layer)
    config = load_config(
        file if is_method_file else None, shared_settings, default_method=default_method
    )
    return BenchmarkConfig(config, overrides, is_method_file or _METHOD_KEY in flags)


def filter_used_settings(config: Config, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return those of `settings`, which are valid and by dotted key, that the method would read."""
    layer = {tuple(name.split(".")): value for name, value in settings.items()}
    config = _build_config(msgspec.to_builtins(config), layer)
    sections = ["input", *list_method_sections(config)]
    return {
        ".".join(key): value
        for key, value in layer.items()
        if key[0] in sections and not find_unmet_precondition(key, config)
    }


def apply_settings(config: Config, settings: Mapping[str, Any]) -> Config:
    """Return `config` overridden by `settings`, which are validated as flags. The method stays."""
    flags = validate_layer(flatten_settings(settings), Path.cwd())
    if flags.get(_METHOD_KEY, config.method) != config.method:
        raise UsageError(f"the method is already {config.method}")
    config = _build_config(msgspec.to_builtins(config), flags)
    _reject_unused_settings(config, flags, {}, {})
    _reject_incompatible_settings(config, flags)
    return config


def list_method_sections(config: Config) -> list[str]:
    """Return the sections that determine the method's map: those of its preset, and `edges`."""
    unused_sections = _list_unused_sections(config.method)
    return [name for name in MAP_SECTIONS if name not in unused_sections]


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Return the `key=value` arguments of --set as settings. Lists and mappings are YAML."""
    settings = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise UsageError(f"--set takes key=value, not {assignment!r}")
        settings[key] = parse_yaml(text, f"--set {key}") if text.startswith(("[", "{")) else text
    return settings


def parse_background(background: object) -> dict[str, Any]:
    """Return the settings for --background: a keyword, a color, an RGB tuple or an image's path."""
    if background is None:
        return {}
    if isinstance(background, tuple):
        background = ",".join(map(str, background))
    if not isinstance(background, str | os.PathLike):
        raise UsageError("background must be a keyword, a color, an RGB tuple or a path")
    text = os.fspath(background)
    if os.path.splitext(text)[1][1:2].isalpha() or os.sep in text:
        return {"extract.background_image": text}
    return {"extract.background": text or None, "extract.background_image": None}


def serialize_config(config: Config, sections: Iterable[str] | None = None) -> dict[str, Any]:
    """Return the version, the method and `sections` as JSON types; by default all that apply."""
    # Python's JSON, unlike msgspec's, accepts a path that is not UTF-8. It turns tuples into lists.
    settings = json.loads(json.dumps(msgspec.to_builtins(config)))
    if sections is None:
        omitted = ["implementation", *_list_unused_sections(config.method)]
        sections = [name for name in settings if name not in omitted]
    return {name: settings[name] for name in ("version", "method", *sections)}


def _read_config_file(file: Path, flags: Layer, default_method: str) -> tuple[Layer, Layer]:
    """Return the validated layers of `migrate_config`: preset overrides and the file's settings."""
    text = migrate_yaml(read_text(file, max_bytes=MAX_YAML_SIZE))
    stored = flatten_settings(parse_yaml(text, str(file)))
    if any(key[:1] == ("benchmark",) for key in stored):  # Version 1 had no such section.
        stored.setdefault(("version",), 2)
    preset_overrides, stored = migrate_config(stored, _get_method(stored | flags, default_method))
    directory = file.absolute().parent
    try:
        # A later version has keys that are unknown here, so its version is the error to report.
        validate_layer({key: stored[key] for key in stored if key == ("version",)}, directory)
        return validate_layer(preset_overrides, directory), validate_layer(stored, directory)
    except UsageError as error:
        raise UsageError(f"{file}: {error}") from error


@cache
def _read_preset(method: str) -> Layer:
    if method not in (names := presets.list_method_names()):
        raise UsageError(
            f"unknown method {method!r}; did you mean {find_closest_name(method, names)}? "
            f"The methods are {', '.join(names)}"
        )
    path = presets.get_preset_path(method)
    settings = parse_yaml(read_text(path, max_bytes=MAX_YAML_SIZE), str(path))
    return validate_layer(flatten_settings(settings), path.parent)


def _get_method(layer: Layer, default_method: str) -> str:
    return str(layer.get(_METHOD_KEY, default_method)).strip().lower()


def _list_unused_sections(method: str) -> list[str]:
    preset_sections = {key[0] for key in _read_preset(method)}
    return [name for name in _METHOD_SECTIONS + _TRAINING_SECTIONS if name not in preset_sections]


def _apply_preset(method: str, layer: Layer) -> Config:
    """Return the config of `method`'s preset, overridden by `layer`."""
    return _build_config({}, _read_preset(method) | layer | {_METHOD_KEY: method})


def _write_layer(settings: dict[str, Any], layer: Layer) -> dict[str, Any]:
    """Write `layer` into the nested dicts `settings`, and return them."""
    for (*sections, name), value in layer.items():
        parent = settings
        for section in sections:
            parent = parent.setdefault(section, {})
        parent[name] = parent.get(name, {}) if value == {} else value
    return settings


def _build_config(settings: dict[str, Any], layer: Layer) -> Config:
    """Return the config of the nested dicts `settings`, overridden by `layer`."""
    try:
        return msgspec.convert(_write_layer(settings, layer), Config)
    except msgspec.ValidationError as error:
        # The cause, if there is one, is the ValueError of a section's `__post_init__`.
        raise UsageError(str(error.__cause__ or f"incomplete config: {error}")) from error


def _get_preset_value(method: str, key: Key) -> Any:
    value: Any = _apply_preset(method, {})
    for name in key:
        value = value.get(name) if isinstance(value, dict) else getattr(value, name, None)
    return value


def _format_key(key: Key) -> str:
    name = ".".join(key)
    return f"{_FLAG_NAMES[name]} ({name})" if name in _FLAG_NAMES else name


def _reject_low_rank_settings(layer: Layer) -> None:
    """Reject a setting that the default method does not read, even if it has its default value."""
    unused_sections = _list_unused_sections(presets.DEFAULT_METHOD)
    if keys := [key for key in layer if key[0] in unused_sections and layer[key] != {}]:
        raise UsageError(
            f"{_format_key(keys[0])} needs a low-rank method, such as --method unified, "
            f"not {presets.DEFAULT_METHOD}"
        )


def _reject_conflicting_preset(file: Path, stored: Layer, flags: Layer, method: str) -> None:
    """Reject --method beside another method's printed config, where it would only be a label."""
    stored_method = _get_method(stored, method)
    if stored_method == method or stored_method not in presets.list_method_names():
        return
    if conflicts := [
        ".".join(key)
        for key, value in stored.items()
        if key[0] in (*MAP_SECTIONS, "implementation") and key not in flags
        if _get_preset_value(stored_method, key) == value != _get_preset_value(method, key)
    ]:
        raise UsageError(
            f"{file} has preset values of the method {stored_method} ({', '.join(conflicts)}), "
            f"which conflict with the method {method}. Remove those keys, or start from "
            f"`saliency config {method}`"
        )


def _reject_unused_settings(
    config: Config, flags: Layer, stored: Layer, preset_overrides: Layer
) -> None:
    """Reject a setting that nothing would read, unless it repeats the preset's value."""
    method, unused_sections = config.method, _list_unused_sections(config.method)
    for key, value in (stored | flags).items():
        is_unused = key[0] in unused_sections or find_unmet_precondition(key, config)
        if not is_unused or value in (
            {},
            _get_preset_value(method, key),
            preset_overrides.get(key, {}),
        ):
            continue
        if key[0] in unused_sections:
            raise UsageError(f"{_format_key(key)} does not apply to the method {method}; remove it")
        # A flag may turn off a stage that the file tunes.
        if key in flags or find_unmet_precondition(
            key, _apply_preset(method, preset_overrides | stored)
        ):
            precondition = find_unmet_precondition(key, config)
            raise UsageError(f"{_format_key(key)} has no effect without {precondition}; remove it")


def _reject_incompatible_settings(config: Config, flags: Layer) -> None:
    if config.extract.maps and (config.priors.maps or _METHOD_KEY in flags):
        raise UsageError("--maps replaces the method; omit --method and --prior-maps")
    if "priors" in list_method_sections(config):
        check_low_rank_stages(config)
