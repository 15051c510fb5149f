"""The input of scoring: masks that are already paired with their maps."""

import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from saliency_cli.io.decode import Source


class Sample(NamedTuple):
    """A mask, each method's map (None if missing) and the input image, as files or arrays."""

    name: str
    mask: Source
    maps: tuple[Source | None, ...]
    image: Source | None = None


@dataclass
class Dataset:
    """A named list of samples. Either all of them have an image, or none has.

    Attributes:
        method_names: In the order of each sample's `maps`.
        unused_maps: By method name, the maps that match no mask.
        seconds: By method name, the median time per image. Only maps with a run record have one.
        provenance: By method name, the result of `provenance.describe_method`.
    """

    name: str
    samples: Sequence[Sample] = field(repr=False)
    method_names: Sequence[str]
    unused_maps: Mapping[str, Sequence[Path]]
    seconds: Mapping[str, float]
    provenance: Mapping[str, Mapping[str, Any]] = field(
        default_factory=dict, repr=False, kw_only=True
    )

    @property
    def has_images(self) -> bool:
        return self.samples[0].image is not None

    def find_sample_indices(self, query: str) -> list[int]:
        """Return the samples named `query`, which may omit the directory or add an extension."""
        names = [sample.name for sample in self.samples]
        for name in (query, posixpath.splitext(query)[0]):
            for candidates in (names, map(posixpath.basename, names)):
                if indices := [index for index, other in enumerate(candidates) if other == name]:
                    return indices
        return []
