"""`report.html`: one page with all of its images embedded."""

import base64
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader

from saliency_cli import __version__
from saliency_cli.config.schema import Config
from saliency_cli.evaluation.datasets import Sample
from saliency_cli.evaluation.reports import grid, tables, verdicts
from saliency_cli.evaluation.results import Evaluation, ScoredDataset
from saliency_cli.io.encode import encode_image

_DIFFERENCE_METRICS = ("max_f", "mae", "s_measure")
_GALLERY_LENGTH = 4
_MAX_COLUMN_COUNT = 12  # Of scores. So many fit beside the names in a window of 1280 pixels.
_THUMBNAIL_SIZE = (200, 200)


def render_page(evaluation: Evaluation, pngs: Mapping[str, Mapping[str, bytes]]) -> str:
    """Return the page: the winners, then each dataset's tables, figures and example maps.

    `pngs` holds the encoded figures by dataset name and then by kind.
    """
    environment = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True)
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    config = evaluation.config
    sections = [
        {
            "name": dataset.name,
            "winner": verdicts.describe_winner(evaluation, dataset),
            "tables": _create_split_tables(evaluation, dataset),
            "counts": tables.format_counts(evaluation.get_summary_rows(dataset)),
            "pngs": pngs[dataset.name],
            "grid_names": [sample.name for sample in grid.select_grid_samples(dataset, config)],
            "galleries": list(_create_galleries(dataset, config)),
        }
        for dataset in evaluation.datasets
    ]
    by_folder = config.evaluate.by_folder
    return environment.get_template("report.html.jinja").render(
        evaluation=evaluation,
        sections=sections,
        tests=list(verdicts.describe_tests(evaluation)),
        differences=tables.create_difference_table(
            evaluation, _DIFFERENCE_METRICS, has_arrows=True
        ),
        subdirectories=tables.create_subdirectory_table(evaluation) if by_folder else None,
        version=__version__,
    )


def _create_split_tables(evaluation: Evaluation, dataset: ScoredDataset) -> list[tables.Table]:
    """Return the summary of `dataset`, with its columns divided evenly among tables that fit."""
    rows = evaluation.get_summary_rows(dataset)
    columns = tables.list_numeric_columns(rows, evaluation.metric_names)
    return [
        tables.create_summary_table(evaluation, rows, part.tolist(), has_arrows=True)
        for part in np.array_split(columns, math.ceil(len(columns) / _MAX_COLUMN_COUNT))
    ]


def _create_galleries(dataset: ScoredDataset, config: Config) -> Iterator[dict[str, Any]]:
    """Yield for each method a gallery of its best samples by mean F, and one of its worst."""
    for method_index, (name, scores) in enumerate(dataset.methods.items()):
        mean_f, samples = scores.mean_f, dataset.samples
        # An empty mask scores 0 with any map, so it would rank as the worst.
        candidates = np.flatnonzero(scores.is_scored & (dataset.foreground_fractions > 0))
        ranked = candidates[np.argsort(mean_f[candidates], kind="stable")]
        best = ranked[::-1][: min(_GALLERY_LENGTH, (len(ranked) + 1) // 2)]
        worst = ranked[: min(_GALLERY_LENGTH, len(ranked) // 2)]
        for kind, indices in (("best", best), ("worst", worst)):
            examples = [
                (samples[i].name, mean_f[i], _encode_thumbnails(samples[i], method_index, config))
                for i in indices
            ]
            yield {"title": f"{name}: {kind}", "examples": examples}


def _encode_thumbnails(
    sample: Sample, method_index: int, config: Config
) -> list[tuple[str, bytes]]:
    """Return a label and a JPEG for the sample's image, its mask, and one method's map."""
    sample = sample._replace(maps=(sample.maps[method_index],))
    thumbnails = grid.load_thumbnails(sample, _THUMBNAIL_SIZE, config)
    return [
        (label, encode_image(thumbnail, "jpeg", quality=85))
        for label, thumbnail in zip(("photo", "mask", "map"), thumbnails, strict=True)
        if thumbnail is not None
    ]
