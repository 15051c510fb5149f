"""Read and write weight files: `.npz` archives without pickle, with a versioned JSON header."""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec
import numpy as np

from saliency_cli.arrays import Array, FloatArray
from saliency_cli.config.schema import Config, Features
from saliency_cli.config.stages import get_weight_locations
from saliency_cli.errors import UsageError
from saliency_cli.weights.header import check_header, create_header
from saliency_cli.weights.paths import get_weights_path

CHROMATICITY_BIN_COUNT = 20


class Weights(NamedTuple):
    """The content of a config's weight files. It is never modified, so threads may share it.

    Attributes:
        color_histogram_difference: (20, 20) in [-1, 1], h_S - h_B for each chromaticity bin.
        transform: T, (53, 53), or None for the identity.
        perceptrons: The layers of the learned prior's two perceptrons, or an empty list.
    """

    color_histogram_difference: FloatArray
    transform: FloatArray | None
    perceptrons: list[list[FloatArray]]


def load_weights(config: Config) -> Weights:
    """Read the files that `config` uses. Raise UsageError if one is damaged or incompatible."""
    files = {kind: _WeightFile(kind, path) for kind, path in get_weight_locations(config).items()}
    shape = CHROMATICITY_BIN_COUNT, CHROMATICITY_BIN_COUNT
    difference, transform, perceptrons = np.zeros(shape, np.float32), None, []
    if file := files.get("color-prior"):
        objects, background = (file.get_array(name, *shape) for name in ("object", "background"))
        difference = objects - background
        if config.priors.color_normalized:
            # Otherwise the gray bin outweighs all others. The constant damps rare colors.
            difference /= objects + background + np.float32(1e-3)
    if file := files.get("transform"):
        transform = file.get_array("transforms", -1, 53, 53)[file.match_features(config.features)]
    if file := files.get("prior"):
        file.match_features(config.features)
        if file.settings.get("priors") != config.priors.names:
            raise UsageError(
                f"{file.path} fuses the priors {file.settings.get('priors')}, but priors.weights "
                f"has {config.priors.names}. Match them, or run train-prior with your settings"
            )
        perceptrons = [
            [file.get_array(f"pass{index}_layer{depth}", -1, -1) for depth in range(3)]
            for index in range(2)
        ]
    return Weights(difference, transform, perceptrons)


def encode_weights(kind: str, settings: Mapping[str, Any], arrays: Mapping[str, Array]) -> bytes:
    """Return a weight file of this `kind`, with `arrays` and the `settings` that trained them."""
    header, buffer = json.dumps(create_header(kind, settings)), io.BytesIO()
    float_arrays = {name: values.astype(np.float32) for name, values in arrays.items()}
    np.savez_compressed(buffer, allow_pickle=False, header=header, **float_arrays)
    return buffer.getvalue()


class _WeightFile:
    """The arrays and training settings of one file, whose header must declare this `kind`."""

    def __init__(self, kind: str, location: str) -> None:
        path = get_weights_path(location, f"{kind}.npz")
        try:
            with np.load(io.BytesIO(path.read_bytes()), allow_pickle=False) as archive:
                self._arrays = dict(archive)
            header = dict(json.loads(str(self._arrays.pop("header"))))
        except OSError as error:
            raise UsageError(f"{path}: {error.strerror}") from error
        except ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error:
            raise UsageError(f"{path} is damaged, or is not a saliency-{kind} file") from None
        check_header(header, kind, path)
        self.path, self.settings = path, header.get("settings", {})

    def get_array(self, name: str, *shape: int) -> FloatArray:
        """Return the array `name`, which must be finite and of this `shape`. -1 is any length."""
        values = self._arrays.get(name, np.zeros(()))
        has_shape = values.ndim == len(shape) and all(
            expected in (-1, actual) for expected, actual in zip(shape, values.shape, strict=True)
        )
        if not (has_shape and values.dtype.kind == "f" and np.isfinite(values).all()):
            raise UsageError(f"{self.path} is damaged: its array {name} is missing or malformed")
        return values.astype(np.float32, copy=False)

    def match_features(self, features: Features) -> int:
        """Return the index of `features` among the file's feature settings, or raise UsageError."""
        mismatches = [
            [
                f"features.{key} is {value} here and {stored.get(key)} there"
                for key, value in msgspec.to_builtins(features).items()
                if stored.get(key) != value
            ]
            for stored in self.settings.get("features") or [{}]
        ]
        if closest := min(mismatches, key=len):
            raise UsageError(
                f"{self.path} was trained with other feature settings: "
                f"{'; '.join(closest)}. Match them, or train it again with your settings"
            )
        return mismatches.index([])
