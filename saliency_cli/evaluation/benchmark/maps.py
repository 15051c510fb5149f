"""Make the maps of a benchmark's variants as `detect` does, and pair them with the masks."""

import ntpath
import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import batched, chain
from pathlib import Path
from typing import Any

import msgspec

from saliency_cli.batch.discover import IMAGE_EXTENSIONS
from saliency_cli.batch.job import Job, Request
from saliency_cli.batch.naming import fold_name
from saliency_cli.batch.run import run_jobs
from saliency_cli.batch.runner import Runner
from saliency_cli.config.schema import Config
from saliency_cli.errors import FileError
from saliency_cli.evaluation import pairing
from saliency_cli.evaluation.benchmark.layouts import Layout
from saliency_cli.evaluation.benchmark.variants import DATASET_PLACEHOLDER, Variant
from saliency_cli.evaluation.datasets import Dataset, Sample
from saliency_cli.io.digests import compute_digest

_MAX_JOBS_PER_PASS = 48
"""A job holds two files open, and macOS allows a process 256."""
_MAX_NAME_BYTES = 120
"""Leaves room for the rest of a path within the 260 characters of Windows."""


@dataclass(frozen=True)
class MapStore:
    """The maps of a benchmark, in `directory/DATASET/VARIANT`. The other fields are `detect`'s."""

    directory: Path
    config: Config
    runner: Runner
    overwrite: bool
    arguments: Sequence[str]

    def preview_dataset(self, layout: Layout, variants: Sequence[Variant]) -> Dataset:
        """Return the dataset before its maps exist. Raise UsageError if another tool lacks one."""
        names: list[str] = []
        for variant in variants:
            is_external = isinstance(variant.source, Path)
            names += (
                self._pair_maps(layout, variant).method_names if is_external else [variant.name]
            )
        samples = [
            Sample(key, mask, (None,) * len(names), self._get_image_path(layout, key))
            for key, mask in layout.masks.items()
        ]
        return Dataset(layout.name, samples, names, {}, {})

    def create_dataset(
        self, layout: Layout, variants: Sequence[Variant]
    ) -> tuple[Dataset, list[str]]:
        """Make the missing and stale maps. Return the dataset, and a message per failed image.

        An image on which any variant fails is omitted, so that all rows cover the same images.
        """
        reasons = self._make_maps(layout, variants)
        keys = {key for key, image in layout.images.items() if str(image) not in reasons}
        failures = [
            f"{path}: {reason}. No method is scored on it" for path, reason in reasons.items()
        ]
        if not keys:
            raise FileError(f"every image of {layout.name} failed. {failures[0]}")
        dataset = _merge_datasets([self._pair_maps(layout, variant) for variant in variants])
        samples = [
            sample._replace(image=self._get_image_path(layout, sample.name))
            for sample in dataset.samples
            if sample.name in keys
        ]
        return replace(dataset, samples=samples), failures

    def _make_maps(self, layout: Layout, variants: Sequence[Variant]) -> dict[str, str]:
        """Return the reason for each failure, by image path."""
        images, reasons = list(layout.images.values()), dict[str, str]()
        # A worker runs all jobs of a group on each image, so a group has at most one network.
        groups = defaultdict(list)
        for variant in variants:
            if isinstance(config := variant.source, Config):
                directory = self._get_directory(layout, variant)
                request = Request(
                    (), directory, self.runner, self.overwrite, arguments=self.arguments
                )
                groups[config.method, config.network].append((Job("detect", config), request))
        for (method, _), group in groups.items():
            for jobs in batched(group, _MAX_JOBS_PER_PASS, strict=False):
                with closing(
                    run_jobs(jobs, self.runner, images, f"{layout.name}: {method}")
                ) as lines:
                    reasons |= {line["image"]: line["reason"] for line in lines if "reason" in line}
        return reasons

    def _pair_maps(self, layout: Layout, variant: Variant) -> Dataset:
        config = self.config
        if isinstance(variant.source, Config):  # Only a failed or an unpaired image has no map.
            settings = msgspec.structs.replace(config.evaluate, map_patterns=(), allow_missing=True)
            config = msgspec.structs.replace(config, evaluate=settings)
        maps = {variant.name: self._get_directory(layout, variant)}
        request = pairing.Request(layout.name, layout.mask_directory, maps, None)
        return pairing.pair_files(request, config)

    def _get_directory(self, layout: Layout, variant: Variant) -> Path:
        if isinstance(variant.source, Config):
            return self.directory.joinpath(*map(to_directory_name, (layout.name, variant.name)))
        if DATASET_PLACEHOLDER in str(variant.source):
            return Path(str(variant.source).replace(DATASET_PLACEHOLDER, layout.name))
        children = sorted(child for child in variant.source.iterdir() if child.is_dir())
        matches = (child for child in children if fold_name(child.name) == fold_name(layout.name))
        return next(matches, variant.source)

    def _get_image_path(self, layout: Layout, key: str) -> Path | None:
        return layout.images[key].path.absolute() if self.config.benchmark.photos else None


def to_directory_name(name: str) -> str:
    """Return `name` if every platform accepts it, or else its safe characters and its digest."""
    is_safe = not (
        ntpath.isreserved(name)
        or re.search(r"[/\\:]|^\.", name)
        or len(os.fsencode(name)) > _MAX_NAME_BYTES
        or Path(name).suffix.lower() in IMAGE_EXTENSIONS
    )
    prefix = re.sub(r"[^\w\[\]=,-]", "_", name, flags=re.ASCII)[: _MAX_NAME_BYTES - 9]
    return name if is_safe else f"{prefix}-{compute_digest(name)[:8]}"


def _merge_datasets(datasets: Sequence[Dataset]) -> Dataset:
    """Return one dataset with the methods of all `datasets`, which have the same masks."""
    samples = [
        samples[0]._replace(maps=tuple(chain.from_iterable(sample.maps for sample in samples)))
        for samples in zip(*(dataset.samples for dataset in datasets), strict=True)
    ]
    fields_by_method: dict[str, Any] = {
        field: {key: value for dataset in datasets for key, value in vars(dataset)[field].items()}
        for field, first_value in vars(datasets[0]).items()
        if isinstance(first_value, Mapping)
    }
    method_names = [name for dataset in datasets for name in dataset.method_names]
    return replace(datasets[0], samples=samples, method_names=method_names, **fields_by_method)
