"""One benchmark from top to bottom. The command and the Python API both call this module."""

import os
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from saliency_cli.batch.locking import lock_directory
from saliency_cli.batch.runner import Runner
from saliency_cli.config.loading import MAP_SECTIONS, BenchmarkConfig, load_config, serialize_config
from saliency_cli.config.schema import Config
from saliency_cli.config.validation import split_named_path
from saliency_cli.errors import FileError, UsageError
from saliency_cli.evaluation.benchmark.layouts import Layout, read_layout
from saliency_cli.evaluation.benchmark.maps import MapStore
from saliency_cli.evaluation.benchmark.variants import Variant, check_unique_names, create_variants
from saliency_cli.evaluation.changes import check_expectations
from saliency_cli.evaluation.expectations import read_expected_rows
from saliency_cli.evaluation.metrics import METRICS
from saliency_cli.evaluation.reports import check_report, write_report
from saliency_cli.evaluation.reports.text import format_terminal_summary
from saliency_cli.evaluation.results import Evaluation
from saliency_cli.evaluation.score_cache import ScoreCache
from saliency_cli.evaluation.scoring import score_datasets
from saliency_cli.models.registry import load_model

REPORT_DIRECTORY_NAME = "report"

Plan = list[tuple[Layout, list[Variant]]]
"""Each dataset, with the variants that run on it."""


def run_benchmark(
    benchmark: BenchmarkConfig,
    output_directory: Path,
    runner: Runner,
    *,
    overwrite: bool = False,
    allow_failures: bool = False,
    arguments: Sequence[str] = (),
    print_summary: Callable[[str], None] | None = None,
) -> Evaluation:
    """Validate all inputs, make the missing and stale maps, score them, and write the report.

    Args:
        benchmark: The datasets, methods and settings.
        output_directory: Receives `maps/`, `report/` and the score cache.
        arguments: The command line, for the run records.
        runner, overwrite, allow_failures, print_summary: As for `run_evaluation`.
    """
    config, settings = benchmark.config, benchmark.config.evaluate
    report_directory = output_directory / REPORT_DIRECTORY_NAME
    store = MapStore(output_directory / "maps", config, runner, overwrite, arguments)
    variants = create_variants(benchmark)
    plan = _plan_datasets(config, variants)
    _check_output_directory(output_directory, plan)
    previews = [store.preview_dataset(*item) for item in plan]
    check_report(previews, config, report_directory, overwrite=overwrite)
    expected_rows = read_expected_rows(Path(settings.expect)) if settings.expect else []
    _check_weights(variants)

    with lock_directory(output_directory), closing(ScoreCache(output_directory)) as cache:
        if config.benchmark.select_on:
            evaluation = _evaluate_plan(plan[:1], store, cache)
            selection = _select_variants(evaluation, variants)
            tests = _evaluate_plan([(layout, selection) for layout, _ in plan[1:]], store, cache)
            notes = [_describe_selection(evaluation, v) for v in selection if v.labels]
            datasets, failures = evaluation.datasets + tests.datasets, evaluation.failures
            evaluation = Evaluation(datasets, config, failures + tests.failures, notes=notes)
        else:
            evaluation = _evaluate_plan(plan, store, cache)
    if evaluation.failures and not allow_failures:
        raise FileError("\n".join(evaluation.failures))
    evaluation.violations += check_expectations(evaluation, expected_rows)

    try:
        if settings.plots and config.benchmark.sweep:
            from saliency_cli.evaluation.benchmark.sweep_plot import render_sweep_plots

            evaluation.extra_figures |= render_sweep_plots(evaluation, variants)
        write_report(evaluation, report_directory, overwrite=overwrite)
    finally:  # A full disk must not suppress the summary, nor a closed pipe the files.
        if print_summary:
            print_summary(format_terminal_summary(evaluation))
    return evaluation


def _plan_datasets(config: Config, variants: list[Variant]) -> Plan:
    """Read the layout of each dataset. The validation set, if there is one, comes first."""
    settings = config.benchmark
    if config.evaluate.datasets:
        raise UsageError("evaluate.datasets applies to `evaluate`; use benchmark.datasets")
    if not settings.datasets:
        raise UsageError("give a DATASET, or a --config that has benchmark.datasets")
    plan = [(_read_dataset(text, config), variants) for text in settings.datasets]
    if settings.select_on:
        if not settings.sweep:
            raise UsageError("--select-on chooses among the values of a --sweep; give one")
        name, path = split_named_path(settings.select_on)
        layouts_by_name = {layout.name: layout for layout, _ in plan}
        if os.path.isdir(path) or not (validation := layouts_by_name.get(Path(path).name)):
            validation = _read_dataset(settings.select_on, config)
        listed = [
            item for item in plan if item[0].mask_directory.samefile(validation.mask_directory)
        ]
        swept_variants = [variant for variant in variants if variant.labels]
        first_layout, first_variants = listed[0] if listed else (validation, swept_variants)
        first = first_layout._replace(name=name or first_layout.name), first_variants
        plan = [first, *(item for item in plan if item not in listed)]
    check_unique_names((layout.name for layout, _ in plan), "datasets", "DIRECTORY")
    return plan


def _read_dataset(text: str, config: Config) -> Layout:
    name, path = split_named_path(text)
    directory, allow_missing = Path(os.path.abspath(path)), config.evaluate.allow_missing
    name = name or directory.name or "dataset"
    return read_layout(name, directory, config.masks.pattern, allow_missing=allow_missing)


def _check_output_directory(output_directory: Path, plan: Plan) -> None:
    """Raise UsageError if the next run would read the outputs as images, masks or maps."""
    for layout, variants in plan:
        map_directories = [v.source for v in variants if isinstance(v.source, Path)]
        for directory in (layout.image_directory, layout.mask_directory, *map_directories):
            if (output_directory / "maps").resolve().is_relative_to(directory.resolve()):
                raise UsageError(f"--out {output_directory} would write into the input {directory}")


def _check_weights(variants: Sequence[Variant]) -> None:
    """Raise UsageError if a weight file is invalid. Unmodified presets need no check."""
    for config in (variant.source for variant in variants):
        if isinstance(config, Config):
            preset = load_config(None, {"method": config.method})
            if serialize_config(config, MAP_SECTIONS) != serialize_config(preset, MAP_SECTIONS):
                load_model(config)


def _evaluate_plan(plan: Plan, store: MapStore, cache: ScoreCache) -> Evaluation:
    """Make and score the maps of each dataset of `plan`."""
    results = [store.create_dataset(layout, variants) for layout, variants in plan]
    datasets = [dataset for dataset, _ in results]
    evaluation = score_datasets(datasets, store.config, store.runner, cache)
    evaluation.failures += [message for _, messages in results for message in messages]
    return evaluation


def _select_variants(validation: Evaluation, variants: Sequence[Variant]) -> list[Variant]:
    """Return the best variant of each method, by the first metric. The earliest wins a tie."""
    metric = validation.metric_names[0]
    sign = 1 if METRICS[metric].lower_is_better else -1
    losses = {row["name"]: sign * row[metric] for row in validation.summary}
    return [
        min((v for v in variants if v.method_name == name), key=lambda v: losses.get(v.name, 0))
        for name in dict.fromkeys(variant.method_name for variant in variants)
    ]


def _describe_selection(validation: Evaluation, variant: Variant) -> str:
    metric, name = METRICS[validation.metric_names[0]], validation.datasets[0].name
    return (
        f"{variant.name} was selected on the validation set {name}, where it has the "
        f"{'lowest' if metric.lower_is_better else 'highest'} {metric.title} of the sweep of "
        f"{variant.method_name}. The other values ran on {name} only."
    )
