"""`saliency_cli.benchmark`, which docs/python.md describes."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from saliency_cli.batch.runner import Runner
from saliency_cli.config.loading import load_benchmark_config
from saliency_cli.errors import SaliencyError, UsageError
from saliency_cli.evaluation.benchmark.run import run_benchmark
from saliency_cli.evaluation.results import Evaluation

PathLike = str | os.PathLike[str]
NamedPaths = PathLike | Iterable[PathLike] | Mapping[str, PathLike]


def benchmark(
    datasets: NamedPaths = (),
    methods: NamedPaths = (),
    *,
    out: PathLike,
    sweep: Mapping[str, Iterable[Any]] | None = None,
    select_on: PathLike | None = None,
    photos: bool | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    config: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    **options: Any,
) -> Evaluation:
    """Run methods on datasets, score their maps, and write one report.

    Args:
        datasets: One directory, a list of them, or a mapping by name. Each has `images/` and
            `masks/`, or an official layout.
        methods: Likewise. Each is a preset, a YAML config, an ONNX file or a directory of maps.
        out: Receives `maps/` and `report/`. Maps and scores that are up to date are reused.
        sweep: The values to try, by dotted key. Each combination is a row.
        select_on: The validation set. Only the sweep's best values run on the other datasets.
        photos: Whether to show the images in the report, and add the segment metrics.
        jobs: The number of worker processes, as in joblib: -1 is every core.
        scheduler: The address of a Dask cluster.
        overwrite: Whether to replace files that this tool did not write.
        config: A YAML config file.
        settings: Config values by dotted key, which override the file.
        **options: Keys of the config's `evaluate` section, such as `reference="smd"`.

    Returns:
        The results, as from `evaluate`.

    Raises:
        FileError: An image cannot be read, or a map cannot be written.
        SaliencyError: The results deviate from the stored summary `expect`.
    """
    if not isinstance(sweep, Mapping | None):
        raise UsageError(f"sweep must map keys to their values, not {type(sweep).__name__}")
    arguments = {
        "datasets": _format_named_paths(datasets) or None,
        "methods": _format_named_paths(methods) or None,
        "sweep": {key: _list_values(values) for key, values in (sweep or {}).items()} or None,
        "select_on": select_on,
        "photos": photos,
    }
    overrides = dict(settings or {}) | {f"evaluate.{key}": value for key, value in options.items()}
    overrides |= {f"benchmark.{key}": v for key, v in arguments.items() if v is not None}
    evaluation = run_benchmark(
        load_benchmark_config(None if config is None else Path(config), overrides),
        Path(out),
        Runner(jobs, scheduler),
        overwrite=overwrite,
    )
    if evaluation.violations:
        raise SaliencyError("\n".join(evaluation.violations))
    return evaluation


def _format_named_paths(paths: NamedPaths) -> list[Any]:
    """Return each of `paths` in the config's form, `[NAME=]PATH`."""
    if isinstance(paths, Mapping):
        return [f"{name}={os.fspath(path)}" for name, path in paths.items()]
    return [paths] if isinstance(paths, str) or not isinstance(paths, Iterable) else list(paths)


def _list_values(values: Any) -> Any:
    """Return an iterable, such as a range or an array, as a list. Text is split by the config."""
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else values
