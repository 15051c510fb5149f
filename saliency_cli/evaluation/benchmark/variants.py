"""Expand the methods and the sweep of a benchmark into variants, each of which is a row."""

import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from saliency_cli.batch.naming import fold_name
from saliency_cli.config.loading import (
    MAP_SECTIONS,
    BenchmarkConfig,
    apply_settings,
    filter_used_settings,
    load_config,
)
from saliency_cli.config.presets import list_method_names
from saliency_cli.config.schema import Config
from saliency_cli.config.validation import find_closest_name, is_path_setting, split_named_path
from saliency_cli.errors import UsageError
from saliency_cli.evaluation.scoring import BASELINE_NAMES

DATASET_PLACEHOLDER = "{dataset}"


class Variant(NamedTuple):
    """A method with one value for each swept key that it reads.

    Attributes:
        source: The config that makes the maps, or the directory of another tool's maps.
        labels: The swept values as text, by dotted key.
    """

    method_name: str
    source: Config | Path
    labels: Mapping[str, str] = {}

    @property
    def name(self) -> str:
        """The row's name, such as `ulr[decomposition.sparsity=0.05]`."""
        assignments = ",".join(f"{key}={label}" for key, label in self.labels.items())
        return f"{self.method_name}[{assignments}]" if assignments else self.method_name


def create_variants(benchmark: BenchmarkConfig) -> list[Variant]:
    """Return the rows in order. Raise UsageError for a setting that no method reads."""
    config, overrides = benchmark.config, benchmark.overrides
    sweep = config.benchmark.sweep
    for key in sweep:
        if key.partition(".")[0] not in MAP_SECTIONS:
            raise UsageError(f"--sweep {key}: the key must be in one of {', '.join(MAP_SECTIONS)}")
    methods = [_load_method(text, config) for text in config.benchmark.methods or [config.method]]
    check_unique_names([*BASELINE_NAMES, *(method.name for method in methods)], "rows", "METHOD")
    if benchmark.has_method and not any(method.source is config for method in methods):
        raise UsageError(
            f"the config sets the method {config.method}, which is not among the methods to run. "
            "To make a config file one of the rows, pass it as --method"
        )
    labels = {key: _format_labels(key, values) for key, values in sweep.items()}
    variants: dict[str, Variant] = {}
    unused_keys = {key for key in (*overrides, *sweep) if not key.startswith("input.")}
    for method in methods:
        if isinstance(method.source, Path):
            variants[method.name] = method
            continue
        for values in _list_combinations(sweep):
            settings = filter_used_settings(method.source, overrides | values)
            unused_keys -= settings.keys()
            variant = Variant(
                method.method_name,
                apply_settings(method.source, settings),
                {
                    key: labels[key][sweep[key].index(values[key])]
                    for key in sweep
                    if key in settings
                },
            )
            variants.setdefault(variant.name, variant)
    if unused_keys:
        raise UsageError(
            f"{', '.join(sorted(unused_keys))} has no effect on any of the methods "
            f"({', '.join(method.name for method in methods)}); remove it, or choose a --method"
        )
    return list(variants.values())


def check_unique_names(names: Iterable[str], description: str, metavar: str) -> None:
    """Raise UsageError if two `names` are equal, ignoring case as many file systems do."""
    folded_names = set()
    for name in names:
        if fold_name(name) in folded_names:
            raise UsageError(f"two {description} are named {name}; rename one with NAME={metavar}")
        folded_names.add(fold_name(name))


def _load_method(text: str, config: Config) -> Variant:
    """Return the method `[NAME=]VALUE`. The value is a preset's name or an absolute path."""
    name, value = split_named_path(text)
    path = Path(os.path.abspath(value))
    if (preset := value.lower()) in list_method_names():
        source = config if preset == config.method else load_config(None, {"method": preset})
        return Variant(name or preset, source)
    if os.path.isdir(path) or DATASET_PLACEHOLDER in value:
        default_name = next(part for part in reversed(path.parts) if part != DATASET_PLACEHOLDER)
        return Variant(name or default_name, path)
    if path.suffix.lower() in (".yaml", ".yml"):
        return Variant(name or path.stem, load_config(path))
    if path.suffix.lower() == ".onnx":
        return Variant(name or path.stem, load_config(None, {"network.weights": path}))
    raise UsageError(
        f"unknown method {path.name!r}; did you mean "
        f"{find_closest_name(path.name, list_method_names())}? {path} is not a YAML config, an "
        "ONNX file or a directory of maps either"
    )


def _list_combinations(sweep: Mapping[str, Iterable[Any]]) -> Iterator[dict[str, Any]]:
    return (dict(zip(sweep, values, strict=True)) for values in product(*sweep.values()))


def _format_labels(key: str, values: tuple[Any, ...]) -> list[str]:
    """Return each of the `values` of `key` as text. Paths are file names, if those are distinct."""
    labels = list(map(_format_value, values))
    file_names = list(map(os.path.basename, labels))
    is_abbreviated = is_path_setting(*key.split(".")) and len(set(file_names)) == len(labels)
    return file_names if is_abbreviated else labels


def _format_value(value: Any) -> str:
    match value:
        case str():
            return value
        case tuple() | list():
            return " ".join(map(_format_value, value))
    return repr(value).lower().removesuffix(".0")
