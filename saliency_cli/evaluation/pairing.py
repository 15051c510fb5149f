"""Turn the arguments of `evaluate` into datasets: name the methods, and pair masks with maps."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from saliency_cli.batch.pairing import FileIndex
from saliency_cli.config.schema import Config
from saliency_cli.errors import UsageError, format_truncated_list
from saliency_cli.evaluation.datasets import Dataset, Sample
from saliency_cli.evaluation.provenance import describe_method
from saliency_cli.evaluation.scoring import BASELINE_NAMES
from saliency_cli.io.decode import Source
from saliency_cli.io.run_record import RunRecord, read_record
from saliency_cli.io.tags import Tag, read_tag

# The files of a directory are paired by name, and the images of a sequence by index.
Images = Path | Sequence[Source]


class Request(NamedTuple):
    """One dataset before pairing: its masks, each method's maps by name, and its input images."""

    name: str
    ground_truth: Images
    maps: Mapping[str, Images]
    images: Images | None


def create_requests(
    maps: Sequence[Images] | Mapping[str, Images],
    ground_truth: Images | None,
    images: Images | None,
    config: Config,
) -> list[Request]:
    """Return the request that the arguments describe or, without any, `evaluate.datasets`.

    Args:
        maps: Each method's maps. Those in a sequence are named after their directories.
        ground_truth: The masks. The dataset is named after their directory.
        images: The input images, which are optional.
        config: `evaluate.datasets` applies.
    """
    if maps and ground_truth:
        if not isinstance(maps, Mapping):
            maps = dict(zip(_derive_method_names(maps), maps, strict=True))
        path = Path(os.path.abspath(ground_truth) if isinstance(ground_truth, Path) else "arrays")
        is_generic = path.name.lower() in ("masks", "mask", "gt", "truth", "ground_truth")
        return [Request((path.parent if is_generic else path).name, ground_truth, maps, images)]
    datasets = config.evaluate.datasets
    has_maps = datasets and all(dataset.maps for dataset in datasets.values())
    if maps or ground_truth or images or not has_maps:
        raise UsageError(
            "give MAPS and --truth, or a --config that has evaluate.datasets with maps"
        )
    return [
        Request(
            name,
            Path(dataset.truth),
            {method: Path(directory) for method, directory in dataset.maps.items()},
            Path(dataset.photos) if dataset.photos else None,
        )
        for name, dataset in datasets.items()
    ]


def pair_files(request: Request, config: Config) -> Dataset:
    """Pair each mask of `request` with its maps and its image, without decoding any of them.

    `masks.pattern`, `evaluate.map_patterns` and `evaluate.allow_missing` of `config` apply.
    """
    masks = _Listing(request.ground_truth, config.masks.pattern, "--mask-pattern ")
    maps_by_method, unused_maps, seconds, provenance = {}, {}, {}, {}
    for method, location in request.maps.items():
        patterns = config.evaluate.map_patterns if isinstance(location, Path) else ()
        record = read_record(location) if isinstance(location, Path) else None
        for pattern in patterns or ("*",):
            name = f"{method}/{pattern}" if len(patterns) > 1 else method
            name += " (maps)" * (name in BASELINE_NAMES)
            listing = _Listing(location, pattern, "--map-pattern ")
            maps_by_method[name] = maps = listing.match_masks(masks, f"maps of {name}")
            missing_keys = _list_unmatched_keys(masks, maps)
            if listing.index and missing_keys and not (config.evaluate.allow_missing and any(maps)):
                remedy = " --allow-missing scores the others only." * any(maps)
                raise UsageError(
                    f"{location} has no map for {len(missing_keys)} of {len(maps)} masks: "
                    f"{format_truncated_list(missing_keys)}. "
                    f"{listing.index.explain_mismatch(missing_keys[0])}{remedy}"
                )
            tags = {
                path: tag for path in maps if isinstance(path, Path) and (tag := read_tag(path))
            }
            _check_same_config(name, tags)
            provenance[name] = describe_method(tags, record)
            unused_maps[name] = listing.list_other_paths(maps)
            if record and (durations := _list_durations(record, maps)):
                seconds[name] = median(durations)
    mask_sources = masks.list_sources()
    images: Sequence[Source | None] = [None] * len(mask_sources)
    if request.images is not None:
        mask_paths = [source for source in mask_sources if isinstance(source, Path)]
        images = _Listing(request.images, "*", None, mask_paths).match_masks(masks, "photos")
        if missing_keys := _list_unmatched_keys(masks, images):
            raise UsageError(
                f"{request.images} has no photo for the masks {format_truncated_list(missing_keys)}"
            )
    rows = zip(masks.keys, mask_sources, images, *maps_by_method.values(), strict=True)
    samples = [Sample(key, mask, tuple(row), image) for key, mask, image, *row in rows]
    return Dataset(
        request.name, samples, list(maps_by_method), unused_maps, seconds, provenance=provenance
    )


def check_reference(reference: str | None, method_names: Collection[str]) -> None:
    """Raise UsageError if `reference` is set, and is not one of `method_names`."""
    if reference is not None and reference not in method_names:
        names = format_truncated_list(list(dict.fromkeys(method_names)), 30)
        raise UsageError(f"--reference {reference}: no method has that name. They are {names}")


class _Listing:
    """The images of a directory, keyed by name, or of a sequence, keyed by index."""

    def __init__(
        self, images: Images, pattern: str, option: str | None, excluded: Sequence[Path] = ()
    ) -> None:
        self._images, self.index = images, None
        if isinstance(images, Path):
            self.index = FileIndex(images, pattern, option=option, excluded=excluded)
            self.keys = list(self.index.files)
        else:
            self.keys = [str(index) for index in range(len(images))]

    def list_sources(self) -> Sequence[Source]:
        """Return the image of each key. Paths are absolute: a worker's directory may differ."""
        if self.index:
            return [self.index.get_file(key).path.absolute() for key in self.keys]
        assert not isinstance(self._images, Path)
        return self._images

    def match_masks(self, masks: _Listing, description: str) -> Sequence[Source | None]:
        """Return the image for each of `masks`, or None. Messages call the images `description`."""
        if self.index and masks.index:
            return [path and path.absolute() for path in self.index.match_keys(masks.keys)]
        if len(self.keys) != len(masks.keys):
            raise UsageError(
                f"there are {len(masks.keys)} masks, but {len(self.keys)} {description}"
            )
        sources = self.list_sources()
        index_pairs = zip(masks._sort_indices(), self._sort_indices(), strict=True)
        return [sources[index] for _, index in sorted(index_pairs)]

    def list_other_paths(self, sources: Sequence[Source | None]) -> list[Path]:
        """Return the files of this listing that are not among `sources`."""
        if not self.index:
            return []
        paths = {file.path.absolute() for files in self.index.files.values() for file in files}
        return sorted(paths.difference(sources))

    def _sort_indices(self) -> Sequence[int]:
        """Return the indices of `keys` in the order in which they pair with a sequence."""
        indices = range(len(self.keys))
        if not self.index:
            return indices
        names = [self.index.get_file(key).name for key in self.keys]
        padded_names = [re.sub(r"\d+", lambda digits: digits[0].zfill(30), name) for name in names]
        order = sorted(indices, key=names.__getitem__)
        if order != sorted(indices, key=padded_names.__getitem__):
            raise UsageError(
                f"the names in {self._images} sort differently as text and as numbers, so they "
                "cannot be paired with arrays; pass a list of the files in the arrays' order"
            )
        return order


def _list_unmatched_keys(masks: _Listing, matches: Sequence[Source | None]) -> list[str]:
    return [key for key, source in zip(masks.keys, matches, strict=True) if source is None]


def _check_same_config(method_name: str, tags: Mapping[Path, Tag]) -> None:
    """Raise UsageError if some of the maps in `tags` have other settings than the rest."""
    paths_by_config = defaultdict(list)
    for path, tag in tags.items():
        if not (tag.hint and tag.hint.method):
            paths_by_config[tag.config].append(os.path.relpath(path))
    if len(paths_by_config) > 1:
        majority, *minorities = sorted(paths_by_config.values(), key=len, reverse=True)
        names = format_truncated_list([path for paths in minorities for path in paths])
        raise UsageError(
            f"{method_name} mixes methods, settings or releases: {names} were not made as "
            f"{format_truncated_list(majority, 3)} were. Make them again, or delete them"
        )


def _derive_method_names(maps: Sequence[Images]) -> list[str]:
    """Return the shortest unique path suffix of each directory. Sequences are numbered."""
    paths = [
        Path(os.path.abspath(images)).parts
        if isinstance(images, Path)
        else ("maps" + f" {number}" * (len(maps) > 1),)
        for number, images in enumerate(maps, 1)
    ]
    if len(set(paths)) < len(paths):
        raise UsageError("a directory of maps is listed twice")
    names = []
    for parts in paths:
        depth = 1
        while sum(other[-depth:] == parts[-depth:] for other in paths) > 1:
            depth += 1
        names.append("/".join(parts[-depth:]))
    return names


def _list_durations(record: RunRecord, maps: Sequence[Source | None]) -> list[float]:
    """Return the seconds that each of `maps` took, according to `record`."""
    map_paths, root = set(maps), record.directory.absolute()
    return [
        line["seconds"]
        for line in record.lines
        if isinstance(line.get("seconds"), int | float)
        and any(root / name in map_paths for name in line.get("outputs", ()))
    ]
