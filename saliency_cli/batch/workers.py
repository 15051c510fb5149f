"""Worker pools: local processes, or a Dask cluster."""

import logging
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from multiprocessing import resource_tracker
from typing import Any, Protocol

from saliency_cli.errors import SaliencyError, UsageError
from saliency_cli.threads import WORKER_ENVIRONMENT

LOST_CLUSTER_MESSAGE = "lost the Dask scheduler; run the same command again to finish"


class WorkerPool(Protocol):
    """The interface that the runner uses."""

    capacity: int
    """The number of chunks to keep in flight."""
    worker_died_error: type[Exception]
    """The exception that a future raises if its worker has died."""

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]: ...

    def close(self) -> None: ...


class LocalPool:
    """One loky executor per process, so that a crash aborts no other worker's chunk."""

    def __init__(self, worker_count: int) -> None:
        from joblib.externals import loky

        self.capacity = worker_count
        self.worker_died_error: type[Exception] = loky.BrokenProcessPool
        self._executors = [self._start_executor() for _ in range(worker_count)]
        self._last_futures: list[Future[Any] | None] = [None] * worker_count

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        slot = next(i for i, future in enumerate(self._last_futures) if not future or future.done())
        try:
            future: Future[Any] = self._executors[slot].submit(function, *arguments)
        except self.worker_died_error:
            self._executors[slot].shutdown(kill_workers=True)
            self._executors[slot] = self._start_executor()
            future = self._executors[slot].submit(function, *arguments)
        self._last_futures[slot] = future
        return future

    def close(self) -> None:
        for executor in self._executors:
            executor.shutdown(kill_workers=True)
        # If the process exits before these threads release their semaphores, loky warns of a leak.
        for thread in threading.enumerate():
            if thread.name == "QueueFeederThread":
                thread.join(timeout=0.2)

    @staticmethod
    def _start_executor() -> Any:
        from joblib.externals import loky

        # With an empty PYTHONFAULTHANDLER, loky leaves a crash for the runner to report.
        environment = WORKER_ENVIRONMENT | {"PYTHONFAULTHANDLER": ""}
        executor = loky.ProcessPoolExecutor(
            1, initializer=_initialize_worker, initargs=(os.getpid(),), env=environment
        )
        with _block_interrupts():
            executor.submit(int)  # The first task starts the process.
        return executor


@contextmanager
def _block_interrupts() -> Iterator[None]:
    """Block SIGINT. A new worker inherits the signal mask, so Ctrl-C cannot abort its imports."""
    if os.name != "posix":
        yield
        return
    resource_tracker.ensure_running()  # First, because starting it unblocks SIGINT.
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


def _initialize_worker(parent_pid: int) -> None:
    """Ignore SIGINT, which the parent handles, and exit when the parent does."""
    from joblib.externals.loky import process_executor

    # loky treats 300 MB of growth as a leak, and would restart a worker after a large image.
    process_executor._MAX_MEMORY_LEAK_SIZE = sys.maxsize
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    warnings.filterwarnings("ignore", module="PIL")  # The loader reports what affects a result.
    threading.Thread(target=_exit_with_parent, args=(parent_pid,), daemon=True).start()


def _exit_with_parent(parent_pid: int) -> None:
    """Exit once process `parent_pid` has ended. On Windows, `os.getppid` does not show that."""
    import psutil

    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(parent_pid)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    os._exit(1)


class DaskPool:
    """The workers of a cluster that is already running."""

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError as error:
            raise UsageError(
                "--scheduler needs the extra `dask`: in the checkout, run pip install '.[dask]'"
            ) from error
        # A lost scheduler is reported in one line, without a traceback per reconnection attempt.
        for name in ("distributed", "distributed.client", "tornado.application", "asyncio"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        try:
            self._client = distributed.Client(address, timeout=10, set_as_default=False)
            self._client.wait_for_workers(1, timeout=60)
        except (OSError, ValueError) as error:
            raise UsageError(f"cannot use the Dask cluster at {address}: {error}") from error
        self._executor = self._client.get_executor(pure=False)
        self.worker_died_error: type[Exception] = distributed.KilledWorker
        self.capacity = 3 * sum(self._client.nthreads().values())

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        if self._client.status != "running":
            raise SaliencyError(LOST_CLUSTER_MESSAGE)
        future: Future[Any] = self._executor.submit(function, *arguments)
        return future

    def close(self) -> None:
        self._client.close()
