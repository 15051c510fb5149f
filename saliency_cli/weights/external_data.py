"""Find the files that hold an ONNX network's external tensors, without importing `onnx`."""

import mmap
import os
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from saliency_cli.io.digests import get_file_state

_LOCATION_PREFIX = b"\x0a\x08location\x12"
"""The serialized entry {key: "location", value: ...} of `TensorProto.external_data`, up to the
value's length. It is the same in initializers, attributes, subgraphs and functions."""


def list_external_files(network_path: Path) -> list[Path]:
    """Return the data files that the ONNX file at `network_path` refers to, sorted by name.

    Files that are missing or outside its directory are omitted: onnxruntime reports them on load.
    """
    locations = _read_locations(network_path.absolute(), get_file_state(network_path))
    paths = [
        network_path.parent / location
        for location in locations
        if not (location.anchor or ".." in location.parts)
    ]
    return list(filter(os.path.isfile, paths))


@lru_cache(maxsize=16)
def _read_locations(network_path: Path, _file_state: tuple[int, int]) -> list[Path]:
    """Return the distinct locations, normalized. `_file_state` is part of the cache key."""
    locations, end = set(), 0
    with (
        suppress(OSError, ValueError),  # Loading reports an unreadable, empty or truncated file.
        network_path.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        while (index := content.find(_LOCATION_PREFIX, end)) >= 0:
            start = index + len(_LOCATION_PREFIX)
            # The length is a varint, and two bytes hold that of any path.
            low, high = content[start : start + 2]
            start, length = (start + 1, low) if low < 128 else (start + 2, low - 128 + 128 * high)
            end = start + length
            locations.add(os.path.normpath(os.fsdecode(content[start:end])))
    return sorted(map(Path, locations))
