"""`saliency benchmark`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from saliency_cli.cli import options
from saliency_cli.cli.options import DIRECTORY, add_setting
from saliency_cli.errors import UsageError
from saliency_cli.log import log_warning

if TYPE_CHECKING:
    from saliency_cli.batch.runner import Runner


@click.command("benchmark")
@click.argument("datasets", nargs=-1, metavar="DATASET...")
@click.option(
    "--out",
    "output_directory",
    type=DIRECTORY,
    required=True,
    help="The directory for maps/ and report/.",
)
@add_setting(
    "--method",
    "benchmark.methods",
    multiple=True,
    metavar="[NAME=]METHOD",
    help="A preset, a YAML config, an ONNX file or a directory of maps. Repeat it.",
)
@click.option(
    "--sweep",
    "sweeps",
    multiple=True,
    metavar="KEY=V1,V2",
    help="Add a row for each value of a setting. Repeat it for every combination.",
)
@add_setting(
    "--select-on",
    "benchmark.select_on",
    metavar="DATASET",
    help="Run the sweep on this validation set, and only its best values on the others.",
)
@add_setting(
    "--photos",
    "benchmark.photos",
    is_flag=True,
    help="Show the images in the report, and add the segment metrics.",
)
@options.add_report_options
@add_setting(
    "--map-pattern",
    "evaluate.map_patterns",
    multiple=True,
    metavar="PATTERN",
    help="Which files are the maps in a --method directory, as in '*_RC'.",
)
@options.add_mask_options
@add_setting(
    "--allow-missing",
    "evaluate.allow_missing",
    is_flag=True,
    help="Skip images with no mask, and masks with no image or no map.",
)
@click.option("--overwrite", is_flag=True, help="Replace files that saliency did not write.")
@options.add_config_options()
def run_benchmark_command(
    datasets: tuple[str, ...],
    output_directory: Path,
    sweeps: tuple[str, ...],
    overwrite: bool,
    get_config: Callable[..., Any],
    runner: Runner,
) -> None:
    """Run methods on datasets, score their maps, and write one report.

    A DATASET is a directory with images/ and masks/, or MSRA-1000, iCoSeg or PASCAL-S in its
    official layout. NAME=DIRECTORY names it. Maps and scores that are up to date are reused.
    """
    from saliency_cli.config.loading import load_benchmark_config
    from saliency_cli.evaluation.benchmark.run import REPORT_DIRECTORY_NAME, run_benchmark

    settings = _parse_sweeps(sweeps) | ({"benchmark.datasets": datasets} if datasets else {})
    evaluation = run_benchmark(
        get_config(load_benchmark_config, **settings),
        output_directory,
        runner,
        overwrite=overwrite,
        allow_failures=True,
        arguments=click.get_current_context().meta.get(options.ARGUMENTS_KEY, ()),
        print_summary=click.echo,
    )
    runner.log_info(f"Report -> {output_directory / REPORT_DIRECTORY_NAME}")
    for message in evaluation.violations:
        log_warning(message)
    raise SystemExit(1 if evaluation.violations or evaluation.failures else 0)


def _parse_sweeps(sweeps: tuple[str, ...]) -> dict[str, Any]:
    """Return the settings for the arguments of --sweep. Values in brackets are a YAML list."""
    from saliency_cli.config.parsing import parse_yaml

    settings = {}
    for sweep in sweeps:
        key, _, text = (part.strip() for part in sweep.partition("="))
        if not (key and text):
            raise UsageError(f"--sweep takes KEY=V1,V2, not {sweep!r}")
        if (name := f"benchmark.sweep.{key}") in settings:
            raise UsageError(f"--sweep {key} is given twice; list its values once")
        settings[name] = parse_yaml(text, f"--sweep {key}") if text.startswith("[") else text
    return settings
