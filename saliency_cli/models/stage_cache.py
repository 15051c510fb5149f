"""Compute a stage once when several configs run on one image, as in a parameter sweep."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class _Entry(NamedTuple):
    result: Any
    seconds: float
    inputs: Sequence[object]
    """Kept alive, so that no other object gets one of their ids."""


@dataclass
class _Cache:
    entries: dict[object, _Entry] = field(default_factory=dict)
    saved_seconds: float = 0


_active_cache = ContextVar[_Cache | None]("stage_cache", default=None)


@contextmanager
def cache_stages() -> Iterator[None]:
    """Make `run_stage` cache its results in this thread, until the block ends."""
    with _active_cache.set(_Cache()):
        yield


def run_stage[Result](
    name: str, inputs: Sequence[object], settings: object, compute: Callable[[], Result]
) -> Result:
    """Return `compute()`, or inside `cache_stages` its earlier result. Do not modify the result.

    Args:
        name: The stage.
        inputs: The images and earlier results that `compute` reads. They are compared by identity.
        settings: Everything else that determines the result. It is compared by its `repr`.
    """
    if (cache := _active_cache.get()) is None:
        return compute()
    key = name, repr(settings), *map(id, inputs)
    if key in cache.entries:
        cache.saved_seconds += cache.entries[key].seconds
    else:
        start, result = read_clock(), compute()
        cache.entries[key] = _Entry(result, read_clock() - start, inputs)
    return cache.entries[key].result


def read_clock() -> float:
    """Return `time.perf_counter()` plus the seconds that the cache has saved.

    A duration on this clock is that of a config running alone, so durations stay comparable.
    """
    cache = _active_cache.get()
    return time.perf_counter() + (cache.saved_seconds if cache else 0)
