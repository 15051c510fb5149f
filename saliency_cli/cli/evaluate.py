"""`saliency evaluate`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from saliency_cli.cli import options
from saliency_cli.cli.options import DIRECTORY, add_setting
from saliency_cli.log import log_warning

if TYPE_CHECKING:
    from saliency_cli.batch.runner import Runner
    from saliency_cli.config.schema import Config


@click.command("evaluate")
@click.argument("maps", nargs=-1, type=DIRECTORY)
@click.option(
    "--truth", "ground_truth", type=DIRECTORY, help="The directory of ground-truth masks."
)
@click.option(
    "--out", "output_directory", type=DIRECTORY, required=True, help="The directory for the report."
)
@click.option(
    "--photos", "images", type=DIRECTORY, help="The input images, for the grid and segment metrics."
)
@add_setting(
    "--map-pattern",
    "evaluate.map_patterns",
    multiple=True,
    metavar="PATTERN",
    help="Which files are the maps, as in '*_RC'. Repeat it for several methods in a directory.",
)
@options.add_mask_options
@add_setting(
    "--allow-missing", "evaluate.allow_missing", is_flag=True, help="Skip masks with no map."
)
@options.add_report_options
@click.option("--overwrite", is_flag=True, help="Replace files that saliency did not write.")
@options.add_config_options()
def run_evaluate_command(
    maps: tuple[Path, ...],
    ground_truth: Path | None,
    output_directory: Path,
    images: Path | None,
    overwrite: bool,
    get_config: Callable[[], Config],
    runner: Runner,
) -> None:
    """Score directories of saliency maps, from any tool, against ground-truth masks.

    Each directory in MAPS is one row. For several datasets, omit MAPS and --truth, and list them
    under evaluate.datasets in a --config file.
    """
    from saliency_cli.evaluation.run import run_evaluation

    config = get_config()
    evaluation = run_evaluation(
        maps,
        ground_truth,
        images,
        output_directory,
        config,
        runner,
        overwrite=overwrite,
        allow_failures=True,
        print_summary=click.echo,
    )
    outputs = "Tables, plots and report.html" if config.evaluate.plots else "Tables"
    runner.log_info(f"{outputs} -> {output_directory}")
    for message in evaluation.violations:
        log_warning(message)
    raise SystemExit(1 if evaluation.violations or evaluation.failures else 0)
