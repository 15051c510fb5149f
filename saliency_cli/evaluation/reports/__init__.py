"""Write the report of an evaluation.

To add a format, write a function that renders an `Evaluation` in this package, and call it in
`_render_files`. `tables` lays out the cells that the text formats have in common.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path

from saliency_cli import __version__
from saliency_cli.batch.file_groups import FileGroup
from saliency_cli.batch.manifest import Origin
from saliency_cli.config.loading import serialize_config
from saliency_cli.config.schema import MAX_GRID_ROWS, Config
from saliency_cli.errors import UsageError, format_truncated_list
from saliency_cli.evaluation.datasets import Dataset
from saliency_cli.evaluation.metrics import resolve_metric_names
from saliency_cli.evaluation.pairing import check_reference
from saliency_cli.evaluation.provenance import compute_source_digest, describe_dataset
from saliency_cli.evaluation.reports import csv_files, latex, text
from saliency_cli.evaluation.results import Evaluation
from saliency_cli.io.digests import compute_digest

_REQUIRED_FILE_NAMES = (
    "summary.json",
    "summary.csv",
    "per_image.csv",
    "curves.csv",
    "summary.md",
    "summary.tex",
)


def check_report(
    datasets: Sequence[Dataset], config: Config, output_directory: Path, *, overwrite: bool
) -> None:
    """Raise UsageError, before any scoring, if `write_report` could not report on `datasets`."""
    settings, summary_path = config.evaluate, output_directory / "summary.csv"
    if settings.expect and Path(settings.expect).resolve() == summary_path.resolve():
        raise UsageError(
            f"this run would replace {settings.expect}, which it is checked against; copy it"
        )
    if not settings.plots and (settings.grid or settings.style):
        raise UsageError("--grid and --style have no effect with --no-plots")
    if settings.style:
        from saliency_cli.io.figures import read_style

        read_style(settings.style)
    check_reference(settings.reference, [name for data in datasets for name in data.method_names])
    _check_grid_names(datasets, settings.grid)
    computed_names = resolve_metric_names(settings.measures)
    latex_names = resolve_metric_names(settings.latex_measures or settings.measures)
    if missing_names := [name for name in latex_names if name not in computed_names]:
        raise UsageError(
            f"evaluate.latex_measures has {format_truncated_list(missing_names)}, "
            "which --measures lacks"
        )
    file_group = FileGroup(output_directory, Origin("evaluate", ""), (), overwrite)
    file_group.check_names(_REQUIRED_FILE_NAMES)


def write_report(evaluation: Evaluation, output_directory: Path, *, overwrite: bool) -> None:
    """Replace the report in `output_directory` atomically: either all of its files or none.

    With `overwrite`, files that this tool did not write are replaced too.
    """
    samples = [sample for dataset in evaluation.datasets for sample in dataset.samples]
    scored_sources = [source for sample in samples for source in (sample.mask, *sample.maps)]
    sources = [*scored_sources, *(sample.image for sample in samples)]
    settings = evaluation.config.evaluate
    input_paths = [source for source in sources if isinstance(source, Path)]
    for dataset in evaluation.datasets:
        input_paths += chain.from_iterable(dataset.unused_maps.values())
    input_paths += [Path(path) for path in (settings.expect, settings.style) if path]
    # The digest omits the input images: they are large, and only illustrate the report.
    digest = compute_digest("".join(sorted(map(compute_source_digest, scored_sources))))
    file_group = FileGroup(output_directory, Origin("evaluate", digest), input_paths, overwrite)
    file_group.write_files(_render_files(evaluation))


def _check_grid_names(datasets: Sequence[Dataset], names: Sequence[str]) -> None:
    """Raise UsageError unless each of `names` identifies one sample in some dataset."""
    matches = [{name: dataset.find_sample_indices(name) for name in names} for dataset in datasets]
    for name in names:
        if not any(indices_by_name[name] for indices_by_name in matches):
            examples = format_truncated_list([sample.name for sample in datasets[0].samples], 3)
            raise UsageError(f"--grid {name}: no mask has that name. They are {examples}")
    for dataset, indices_by_name in zip(datasets, matches, strict=True):
        for name, indices in indices_by_name.items():
            if len(indices) > 1:
                candidates = format_truncated_list([dataset.samples[i].name for i in indices])
                raise UsageError(f"--grid {name} could be any of {candidates}")
        if sum(len(indices_by_name[name]) for name in names) > MAX_GRID_ROWS:
            raise UsageError(f"a grid has at most {MAX_GRID_ROWS} images")


def _render_files(evaluation: Evaluation) -> dict[str, bytes]:
    """Return the content of each file by name. The first, `summary.json`, names the file group."""
    texts = dict(csv_files.format_csv_files(evaluation)) | {
        "summary.md": text.format_markdown_summary(evaluation),
        "summary.tex": latex.format_latex_table(evaluation),
    }
    files = {name: content.encode(errors="replace") for name, content in texts.items()}
    files |= evaluation.extra_figures
    if evaluation.config.evaluate.plots:
        # Imported late: Matplotlib takes longer to import than a hundred pairs take to score.
        from saliency_cli.evaluation.reports import html, plots

        figure_files, pngs = plots.render_figures(evaluation)
        files |= figure_files
        files["report.html"] = html.render_page(evaluation, pngs).encode(errors="replace")
    return {"summary.json": _encode_json_summary(evaluation, files)} | files


def _encode_json_summary(evaluation: Evaluation, files: Mapping[str, bytes]) -> bytes:
    """Return `summary.json`, with the checksums of the other `files`. See docs/formats.md."""
    # The config's `method` is that of `detect`, and did not make the maps.
    config = serialize_config(evaluation.config, ["masks", "evaluate"])
    del config["method"]
    document = {
        "format": "saliency-evaluation",
        "version": 2,
        "saliency-cli": __version__,
        "conventions": evaluation.metric_conventions_text,
        "summary": evaluation.summary,
        "notes": evaluation.notes,
        "reference": evaluation.reference,
        "differences": evaluation.differences,
        "failures": evaluation.failures,
        "config": config,
        "datasets": {dataset.name: describe_dataset(dataset) for dataset in evaluation.datasets},
        "files": {name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
    }
    document["checksum"] = hashlib.sha256(json.dumps(document).encode()).hexdigest()
    return json.dumps(document, indent=1).encode()
