"""Limit BLAS to one thread. NumPy's and SciPy's thread pools contend, and triple the run time."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import scipy.linalg  # noqa: F401  The controller finds only the libraries that are loaded.
from threadpoolctl import OpenBLASController, ThreadpoolController

_libraries = ThreadpoolController().select(user_api="blas").lib_controllers
_lock = threading.Lock()
_original_thread_counts: list[int] = []
_caller_count = 0


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread in the whole process, until the last concurrent caller exits.

    threadpoolctl's own limiter does not restore a limit that another thread has set.
    """
    global _caller_count
    with _lock:
        if not _caller_count:
            _original_thread_counts[:] = [library.num_threads for library in _libraries]
            _set_thread_counts([1] * len(_libraries))
        _caller_count += 1
    try:
        yield
    finally:
        with _lock:
            _caller_count -= 1
            if not _caller_count:
                _set_thread_counts(_original_thread_counts)


def _set_thread_counts(thread_counts: list[int]) -> None:
    for library, thread_count in zip(_libraries, thread_counts, strict=True):
        library.set_num_threads(thread_count)
    # Otherwise threadpoolctl would ignore the limits of other threads while this one is alive.
    OpenBLASController.clear_controlling_thread()
