"""Measure the time and peak memory of saliency beside rembg, PySODMetrics or another checkout.

DATASET (MSRA-1000) and TRAINING_DATASET each hold images/ and masks/. rembg needs an environment of
its own, and its weights in U2NET_HOME. This script needs Linux and the extra `test`, the extra
`train` for the table `training`, and Chromium for `strokes` and `review`. It runs only documented
commands and Python calls, so that it can measure an earlier release too.
"""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
from benchmark_runner import BenchmarkRunner, install_package
from benchmark_tables import FULL_IMAGE_COUNT, TABLE_FACTORIES, Row
from command_line import INPUT_DIRECTORY, VariadicOptionCommand
from doc_tables import ROOT, format_row, format_table, replace_table
from timing import CommandError, Measurement

_BASELINE_HEADER = ["baseline: ms", "time over baseline", "memory over baseline"]


def format_baseline_cells(
    results: Sequence[Measurement], baseline_results: Sequence[Measurement]
) -> list[str]:
    """Return the cells under _BASELINE_HEADER. Each lists one value per timed step of the row."""
    pairs = list(zip(results, baseline_results, strict=True))
    return [
        ", ".join(f"{baseline.seconds * 1e3:.1f}" for baseline in baseline_results),
        ", ".join(f"{result.seconds / baseline.seconds:.2f}" for result, baseline in pairs),
        ", ".join(
            f"{result.peak_megabytes / baseline.peak_megabytes:.2f}"
            for result, baseline in pairs
            if baseline.peak_megabytes
        ),
    ]


def measure_row(runner: BenchmarkRunner, row: Row) -> list[str]:
    """Run `row`, and return the cells after its label. Those of a skipped peer are "n/a"."""
    results, *baselines = runner.measure_workload(row.workload) if row.workload else [[]]
    cells = [re.sub(r"^nan×?$", "n/a", cell) for cell in row.format_cells(*results)]
    return cells + (format_baseline_cells(results, baselines[0]) if baselines else [])


def print_table(runner: BenchmarkRunner, name: str, row_pattern: str, *, update: bool) -> bool:
    """Measure and print the rows whose labels match `row_pattern`. Return whether all succeeded.

    With `update`, a table without failures also replaces the one in the docs.
    """
    table = TABLE_FACTORIES[name](runner)
    header = table.header + (_BASELINE_HEADER if len(runner.packages) > 1 else [])
    click.echo(f"\n{name}\n\n{format_table(header, [])}", nl=False)
    lines, has_failure = [], False
    for row in table.rows:
        if not re.search(row_pattern, row.label) or not (row.workload or runner.runs_peers):
            continue
        label = f"`{row.label}`" if table.has_code_labels else row.label
        try:
            lines.append([label, *measure_row(runner, row)])
            click.echo(format_row(lines[-1]), nl=False)
        except CommandError as error:
            click.echo(f"Failed: {error}", err=True)
            has_failure = True
    if update and not has_failure:
        replace_table(name, format_table(header, lines))
    return not has_failure


@click.command(cls=VariadicOptionCommand, help=__doc__, context_settings={"show_default": True})
@click.argument("dataset", type=INPUT_DIRECTORY)
@click.argument("training_dataset", type=INPUT_DIRECTORY)
@click.option("--rembg", type=Path, default="rembg", help="The rembg executable.")
@click.option(
    "--peers/--no-peers", "runs_peers", default=True, help="Run rembg and PySODMetrics too."
)
@click.option(
    "--baseline",
    type=INPUT_DIRECTORY,
    metavar="CHECKOUT",
    help="Also run each row with this checkout's package, interleaved, and print the ratios.",
)
@click.option(
    "--only",
    "table_names",
    type=click.Choice(TABLE_FACTORIES),
    multiple=True,
    help="Measure only these tables.",
)
@click.option("--rows", default="", metavar="REGEX", help="Measure only rows with matching labels.")
@click.option(
    "--images",
    "--photos",
    "image_count",
    type=click.IntRange(1),
    default=FULL_IMAGE_COUNT,
    help=f"Time a batch on this many images, and extrapolate to {FULL_IMAGE_COUNT}.",
)
@click.option(
    "--scale",
    type=click.FloatRange(0, 1),
    default=1.0,
    help="Multiply the image counts that --images does not set.",
)
@click.option(
    "--repeats",
    "repeat_count",
    type=click.IntRange(1),
    default=1,
    help="Run each row this many times, and report the fastest.",
)
@click.option(
    "--timeout",
    "--patience",
    default=600.0,
    help="Kill rembg -a on a large image after this many seconds.",
)
@click.option("--update", is_flag=True, help="Rewrite the tables of docs/speed.md.")
@click.option(
    "--smoke", "is_smoke_test", is_flag=True, help="Use tiny inputs, only to test this script."
)
def main(
    baseline: Path | None, table_names: Sequence[str], rows: str, update: bool, **options: Any
) -> None:
    is_reduced = rows or options["is_smoke_test"] or options["scale"] < 1
    if update and (is_reduced or baseline or not options["runs_peers"]):
        raise click.UsageError(
            "--update cannot be combined with --rows, --smoke, --scale, --baseline or --no-peers"
        )
    if baseline and not (baseline / "saliency_cli").is_dir():
        raise click.UsageError(f"--baseline {baseline} has no directory saliency_cli")
    if options["is_smoke_test"]:
        options["image_count"] = 3
    checkouts = {"current": ROOT} | ({"baseline": baseline} if baseline else {})
    with tempfile.TemporaryDirectory() as directory:
        packages = [install_package(path, Path(directory, key)) for key, path in checkouts.items()]
        runner = BenchmarkRunner(work_directory=Path(directory), packages=packages, **options)
        names = table_names or TABLE_FACTORIES
        failed_names = [
            name for name in names if not print_table(runner, name, rows, update=update)
        ]
    if failed_names:
        raise click.ClickException(f"commands failed in the tables: {', '.join(failed_names)}")


if __name__ == "__main__":
    main()
