"""Find the three test sets, and link images and masks into the plain layout."""

import re
from collections.abc import Mapping
from pathlib import Path

import click

from saliency_cli.errors import UsageError
from saliency_cli.evaluation.benchmark.layouts import read_layout

DATASET_PATTERNS = {"MSRA-1000": "msra|asd", "iCoSeg": "icoseg", "PASCAL-S": "pascal"}
"""For each dataset, a regular expression that matches the lowercase name of its directory."""


def find_pairs(data_directory: Path, dataset: str) -> dict[str, tuple[Path, Path]]:
    """Return the image and mask paths of `dataset` by sample name, or raise ClickException."""
    pattern = DATASET_PATTERNS[dataset]
    paths = [
        p for p in data_directory.iterdir() if p.is_dir() and re.search(pattern, p.name.lower())
    ]
    if len(paths) != 1:
        raise click.ClickException(
            f"{dataset}: {len(paths)} directories in {data_directory} match {pattern}, not 1. "
            "docs/results.md shows the layouts."
        )
    try:
        layout = read_layout(dataset, paths[0])
    except UsageError as error:
        raise click.ClickException(f"{dataset}: {error}") from error
    return {key: (layout.images[key].path, layout.masks[key]) for key in sorted(layout.masks)}


def link_pairs(pairs: Mapping[str, tuple[Path, Path]], output_directory: Path) -> None:
    """Create the symlinks `images/KEY.EXT` and `masks/KEY.EXT` for each image and mask."""
    for key, paths in pairs.items():
        for subdirectory, path in zip(("images", "masks"), paths, strict=True):
            link = output_directory / subdirectory / f"{key}{path.suffix}"
            link.parent.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(path.resolve())
