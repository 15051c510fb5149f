"""Read a saliency map that the user supplies for an image, from `detect` or from another tool."""

import os

import numpy as np

from saliency_cli.arrays import Array, to_uint8
from saliency_cli.errors import FileError
from saliency_cli.io.decode import Source
from saliency_cli.io.image import InputImage
from saliency_cli.io.masks import read_map, read_map_or_mask
from saliency_cli.io.tags import read_tag
from saliency_cli.maps import MapArray, SaliencyMap
from saliency_cli.migrations.tags import migrate_map_metadata


def read_user_map(source: Source, image: InputImage, max_megapixels: float) -> SaliencyMap:
    """Return the map `source` of `image`, as uint8. Only a map from `detect` has a known kind."""
    if isinstance(source, MapArray) and source.dtype == np.float32:
        _check_orientation(source, image)
        return SaliencyMap(to_uint8(np.clip(source, 0, 1)), source.kind)
    path = os.fspath(source) if isinstance(source, str | os.PathLike) else None
    tag = read_tag(path) if path else None
    metadata = migrate_map_metadata(tag.metadata) if tag and tag.command == "detect" else {}
    kind = metadata.get("kind")
    try:
        # A map from `detect` whose maximum is 1 is a dark map, not a mask of 0 and 1.
        values = (read_map if kind else read_map_or_mask)(source, max_megapixels)
        _check_orientation(values, image)
    except FileError as error:
        raise FileError(f"its map {path}: {error}" if path else f"its map: {error}") from error
    return SaliencyMap(values, kind)


def _check_orientation(values: Array, image: InputImage) -> None:
    if values.shape == image.size != image.size[::-1]:
        raise FileError("it is rotated 90° from the image, as if the EXIF orientation was ignored")
