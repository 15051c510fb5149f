"""Scores from earlier runs, in an SQLite file, keyed by everything that determines a score."""

import sqlite3
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import msgspec
import numpy as np
import PIL

from saliency_cli import __version__
from saliency_cli.config.schema import Config
from saliency_cli.errors import FileError
from saliency_cli.evaluation.datasets import Sample
from saliency_cli.evaluation.metrics import CURVES, resolve_metric_names
from saliency_cli.evaluation.statistics import Score
from saliency_cli.io.digests import compute_digest
from saliency_cli.log import log_warning

CACHE_NAME = ".saliency-scores"
_TABLE = "scores_v1"
_VERSIONS = __version__, np.__version__, cv2.__version__, PIL.__version__
_WRITES_PER_TRANSACTION = 500


class CachedScore(NamedTuple):
    """A map's score, and the foreground fraction of its mask."""

    score: Score
    foreground_fraction: float


def compute_score_keys(sample: Sample, baseline_names: Sequence[str], config: Config) -> list[str]:
    """Return the key of each map of `sample`, and then of each baseline.

    The key is "" for a missing map, and all keys are if a source is not a readable file.
    """
    sources = sample.mask, sample.image, *sample.maps
    if all(isinstance(source, Path | None) for source in sources):
        with suppress(FileError):
            mask, image, *maps = (
                compute_digest("", str(source)) if source else "" for source in sources
            )
            names = resolve_metric_names(config.evaluate.measures, has_images=bool(image))
            settings = sorted(names), config.masks.level, config.input.max_megapixels
            prefix = repr((_VERSIONS, settings, mask, image))
            return [name and compute_digest(prefix + name) for name in (*maps, *baseline_names)]
    return [""] * (len(sample.maps) + len(baseline_names))


class ScoreCache:
    """The cache in `directory`, whose lock the caller holds. An unusable file is only logged."""

    def __init__(self, directory: Path) -> None:
        self._path, self._write_count = directory / CACHE_NAME, 0
        self._connection: sqlite3.Connection | None = None
        try:
            self._connection = sqlite3.connect(self._path)
        except sqlite3.Error as error:
            self._disable_cache(error)
        self._execute_sql("PRAGMA trusted_schema = OFF")
        self._execute_sql(f"CREATE TABLE IF NOT EXISTS {_TABLE} (key TEXT PRIMARY KEY, value BLOB)")

    def read_score(self, key: str) -> CachedScore | None:
        """Return the score with this `key`, or None if it is absent or corrupt."""
        row = self._execute_sql(f"SELECT value FROM {_TABLE} WHERE key = ?", key)
        with suppress(zlib.error, TypeError, ValueError):
            values, curves, is_resized, fraction = msgspec.msgpack.decode(
                zlib.decompress(row[0]), type=tuple[dict[str, float], bytes, bool, float]
            )
            array = np.frombuffer(curves, "<f4").reshape(len(CURVES), 256)
            return CachedScore(Score(values, array, is_resized), fraction)
        return None

    def write_score(self, key: str, entry: CachedScore) -> None:
        """Store `entry` under `key`."""
        score, fraction = entry
        fields = score.values, score.curves.astype("<f4").tobytes(), score.is_resized, fraction
        value = zlib.compress(msgspec.msgpack.encode(fields), 1)
        self._execute_sql(f"INSERT OR REPLACE INTO {_TABLE} VALUES (?, ?)", key, value)
        self._write_count += 1
        if self._write_count % _WRITES_PER_TRANSACTION == 0:
            self._execute_sql("COMMIT")

    def close(self) -> None:
        """Commit the remaining writes, and close the file."""
        if self._connection and self._connection.in_transaction:
            self._execute_sql("COMMIT")
        if self._connection:
            self._connection.close()

    def _execute_sql(self, statement: str, *parameters: object) -> Any:
        """Return the first row of the result, or None."""
        try:
            return self._connection and self._connection.execute(statement, parameters).fetchone()
        except sqlite3.Error as error:
            self._disable_cache(error)
            return None

    def _disable_cache(self, error: sqlite3.Error) -> None:
        log_warning(f"Scores are not cached: {self._path}: {error}. It is safe to delete the file")
        if self._connection:
            self._connection.close()
        self._connection = None
