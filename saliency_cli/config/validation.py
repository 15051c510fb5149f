"""Flatten settings into a layer, and validate each value against the schema.

msgspec validates the values. This module normalizes their spelling first, and formats the errors.
"""

import difflib
import os
import re
import reprlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache, reduce
from pathlib import Path
from typing import Any, get_args, get_origin

import msgspec
from msgspec import inspect as types

from saliency_cli.config.presets import list_method_names
from saliency_cli.config.schema import BUNDLED, BUNDLED_TUNED, Config
from saliency_cli.errors import UsageError

Key = tuple[str, ...]
"""The path of a setting, such as ("regions", "count"). A data set's name may contain a dot."""
Layer = dict[Key, Any]
"""The settings of one source: a preset, a file or the flags. An empty section has the value {}."""

_SYNONYMS = {"jpg": "jpeg", "centre": "center"}
_BOOLEANS = {"yes": True, "on": True, "no": False, "off": False}


def flatten_settings(settings: Any, key: Key = ()) -> Layer:
    """Return `settings`, which are nested or have dotted keys, as a layer below `key`.

    Unknown keys and invalid values stay in the layer, for `validate_layer` to reject.
    """
    annotation = get_annotation(key)
    fields = _get_fields(annotation)
    match settings:
        case Mapping() if settings and _is_container(annotation):
            layer: Layer = {}
            for name, value in settings.items():
                field, dot, subkey = str(name).partition(".")
                if dot and field in fields:
                    name, value = field, {subkey: value}
                layer |= flatten_settings(value, (*key, str(name)))
            return layer
        case None | "" | Mapping() if _is_container(annotation):
            return {key: {}} if key else {}
    return {key: settings}


def validate_layer(layer: Layer, base_directory: Path) -> Layer:
    """Return `layer` with typed values, and with its paths resolved against `base_directory`.

    Unless the same layer says otherwise, `extract.level` selects the rule `level` and
    `extract.margin` turns on `extract.crop`. Raise UsageError for an unknown key or invalid value.
    """
    layer = {key: _validate_value(key, value, base_directory) for key, value in layer.items()}
    if ("extract", "level") in layer:
        layer.setdefault(("extract", "rule"), "level")
    if ("extract", "margin") in layer:
        layer.setdefault(("extract", "crop"), True)
    return layer


def get_annotation(key: Key) -> Any:
    """Return the type annotation of the setting or section `key`, or None if it is unknown."""
    return reduce(_get_child_annotation, key, Config)


def list_setting_names(key: Key = ()) -> list[str]:
    """Return the dotted key of every setting at or below `key`."""
    fields = _get_fields(get_annotation(key))
    names = [name for field in fields for name in list_setting_names((*key, field))]
    return names or [".".join(key)]


def is_path_setting(*key: str) -> bool:
    """Return whether the setting `key`, such as "input", "hints", names a file or a directory."""
    type_info = _unwrap_optional(types.type_info(get_annotation(key)))
    return isinstance(type_info, types.Metadata) and "path" in (type_info.extra or {})


def find_closest_name(name: str, candidates: Iterable[str]) -> str:
    """Return the one of `candidates` that is spelled most like `name`."""
    return difflib.get_close_matches(name, list(candidates), n=1, cutoff=0)[0]


def split_named_path(text: str) -> tuple[str, str]:
    """Split `[NAME=]PATH` into the name, which may be empty, and the path. NAME has no slash."""
    match = re.fullmatch(r"([^=/\\]+)=(.+)", text, re.DOTALL)
    return (match[1].strip(), match[2].strip()) if match else ("", text)


@cache
def _get_fields(annotation: Any) -> dict[str, Any]:
    """Return a section's annotations by field name, or {} if `annotation` is not a section."""
    is_section = isinstance(annotation, type) and issubclass(annotation, msgspec.Struct)
    return {f.name: f.type for f in msgspec.structs.fields(annotation)} if is_section else {}


def _get_child_annotation(parent: Any, name: str) -> Any:
    return get_args(parent)[1] if get_origin(parent) is dict else _get_fields(parent).get(name)


def _is_container(annotation: Any) -> bool:
    return bool(_get_fields(annotation)) or get_origin(annotation) is dict


def _unwrap_optional(type_info: types.Type) -> types.Type:
    """Return X for `X | None`, and any other type unchanged."""
    return type_info.types[0] if isinstance(type_info, types.UnionType) else type_info


def _validate_value(key: Key, value: Any, base_directory: Path) -> Any:
    annotation, name = get_annotation(key), ".".join(key) or "a config"
    if annotation is None:
        raise UsageError(f"unknown key {name}; did you mean {_suggest_key(key)}?")
    if _is_container(annotation):
        if not isinstance(value, Mapping):
            raise UsageError(f"{name} must hold `key: value` lines, not {reprlib.repr(value)}")
        return value
    type_info = types.type_info(annotation)
    try:
        value = msgspec.convert(_normalize_value(value, type_info), annotation, strict=False)
    except msgspec.ValidationError:
        expected = _describe_type(_unwrap_optional(type_info))
        raise UsageError(f"{name} must be {expected}, not {reprlib.repr(value)}") from None
    match key:
        case ("benchmark", "sweep", swept_name):
            return _validate_sweep(swept_name, value, base_directory)
        case ("benchmark", "datasets" | "methods"):
            is_method = key[1] == "methods"
            return tuple(_resolve_named_path(text, base_directory, is_method) for text in value)
        case ("benchmark", "select_on") if value:
            return _resolve_named_path(value, base_directory, is_method=False)
    accepts_bundled = key[0] not in ("input", "extract", "evaluate") and key[-1] != "maps"
    if (
        isinstance(value, str)
        and is_path_setting(*key)
        and not (accepts_bundled and value == BUNDLED)
        and (key[-1], value) != ("transform", BUNDLED_TUNED)
    ):
        return _resolve_path(value, base_directory)
    return value


def _resolve_path(text: str, base_directory: Path) -> str:
    return str(base_directory / os.path.expanduser(text.replace("\\", "/")))


def _resolve_named_path(text: str, base_directory: Path, is_method: bool) -> str:
    """Make the path in `[NAME=]PATH` absolute, unless `is_method` and it is a preset's name."""
    is_whole_path = os.path.exists(_resolve_path(text, base_directory))  # It may contain `=`.
    name, path = ("", text) if is_whole_path else split_named_path(text)
    if not (is_method and path.lower() in list_method_names()):
        path = _resolve_path(path, base_directory)
    return f"{name}={path}" if name else path


def _validate_sweep(name: str, values: Iterable[Any], base_directory: Path) -> tuple[Any, ...]:
    """Return the distinct `values`, each validated as the setting with the dotted key `name`."""
    key = tuple(name.split("."))
    if _is_container(get_annotation(key)):
        raise UsageError(f"--sweep {name} is a section; give one of its keys")
    values = [value.strip() if isinstance(value, str) else value for value in values]
    if not values:
        raise UsageError(f"--sweep {name} has no values")
    values = [_validate_value(key, value, base_directory) for value in values]
    return tuple(value for index, value in enumerate(values) if value not in values[:index])


def _suggest_key(key: Key) -> str:
    """Return the setting with the same name in another section, or else the closest spelling."""
    parent, name = key[:-1], key[-1]
    all_keys = list_setting_names()
    same_name = [other for other in all_keys if other.endswith("." + name.rpartition(".")[2])]
    siblings = [".".join((*parent, field)) for field in _get_fields(get_annotation(parent))]
    return find_closest_name(".".join(key), same_name or (all_keys if "." in name else siblings))


def _normalize_value(value: Any, type_info: types.Type) -> Any:
    """Return `value` spelled as msgspec expects for `type_info`, or unchanged if it is invalid."""
    if isinstance(type_info, types.VarTupleType):
        items = value.split(",") if isinstance(value, str) else value
        items = items if isinstance(items, list | tuple) else [items]
        return [_normalize_value(item, type_info.item_type) for item in items]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if value is None or isinstance(value, bool | list | tuple | dict):
        return value
    text = str(value).strip().lower()
    match type_info:
        case types.UnionType(types=(inner_type, _)):
            return None if value in ("none", "null") else _normalize_value(value, inner_type)
        case types.BoolType():
            return _BOOLEANS.get(text, text)
        case types.LiteralType(values=choices):
            return {str(choice): choice for choice in choices}.get(_SYNONYMS.get(text, text), text)
        case types.FloatType() | types.IntType():
            numerator, colon, denominator = text.partition(":")  # A ratio such as 16:9.
            with suppress(ValueError, ArithmeticError):
                return float(numerator) / float(denominator) if colon else float(numerator)
    return value


def _describe_type(type_info: types.Type) -> str:
    """Return the values that a type accepts, to complete "KEY must be ..."."""
    match type_info:
        case types.Metadata(extra_json_schema={"description": description}):
            return description
        case types.VarTupleType():
            return _describe_type(type_info.item_type)
        case types.LiteralType():
            return "one of " + ", ".join(map(str, type_info.values))
        case types.BoolType():
            return "true or false"
        case types.FloatType(ge=minimum, le=maximum):
            return f"a number from {minimum:.10g} to {maximum:.10g}"
        case types.IntType(ge=minimum, le=maximum, multiple_of=step):
            return (
                f"{f'a multiple of {step}' if step else 'an integer'} from {minimum} to {maximum}"
            )
    return "text"
