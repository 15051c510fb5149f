"""One evaluation from top to bottom. The command and the Python API both call this module."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

from saliency_cli.batch.runner import Runner
from saliency_cli.config.schema import Config
from saliency_cli.errors import FileError
from saliency_cli.evaluation.changes import check_expectations
from saliency_cli.evaluation.expectations import read_expected_rows
from saliency_cli.evaluation.pairing import Images, check_reference, create_requests, pair_files
from saliency_cli.evaluation.reports import check_report, write_report
from saliency_cli.evaluation.reports.text import format_terminal_summary
from saliency_cli.evaluation.results import Evaluation
from saliency_cli.evaluation.scoring import score_datasets


def run_evaluation(
    maps: Sequence[Images] | Mapping[str, Images],
    ground_truth: Images | None,
    images: Images | None,
    output_directory: Path | None,
    config: Config,
    runner: Runner,
    *,
    overwrite: bool = False,
    allow_failures: bool = False,
    print_summary: Callable[[str], None] | None = None,
) -> Evaluation:
    """Pair the files, score them, compare the scores with `evaluate.expect`, and write the report.

    Args:
        maps: Each method's maps, in a sequence or by method name.
        ground_truth: The masks. Without them and `maps`, `evaluate.datasets` is evaluated.
        images: The input images, which are optional.
        output_directory: The directory for the report, or None to write no report.
        config: The `evaluate`, `masks` and `input` sections apply.
        runner: Runs the scoring.
        overwrite: Whether the report may replace files that this tool did not write.
        allow_failures: Whether to report on the other samples if a file is unreadable. Otherwise
            FileError is raised, and no report is written.
        print_summary: Receives the summary tables as text, even if the report cannot be written.
    """
    settings = config.evaluate
    requests = create_requests(maps, ground_truth, images, config)
    datasets = [pair_files(request, config) for request in requests]
    check_reference(settings.reference, [name for data in datasets for name in data.method_names])
    if output_directory:
        check_report(datasets, config, output_directory, overwrite=overwrite)
    expected_rows = read_expected_rows(Path(settings.expect)) if settings.expect else []

    with ThreadPoolExecutor(1) as executor:
        if output_directory and settings.plots:  # Overlap Matplotlib's 0.5 s import with scoring.
            executor.submit(import_module, "saliency_cli.evaluation.reports.html")
        evaluation = score_datasets(datasets, config, runner)
    if evaluation.failures and not allow_failures:
        raise FileError("\n".join(evaluation.failures))
    evaluation.violations += check_expectations(evaluation, expected_rows)

    try:
        if output_directory:
            write_report(evaluation, output_directory, overwrite=overwrite)
    finally:  # A full disk must not suppress the summary, nor a closed pipe the files.
        if print_summary:
            print_summary(format_terminal_summary(evaluation))
    return evaluation
