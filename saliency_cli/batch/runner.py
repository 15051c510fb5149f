"""Apply a function to many items in parallel, so that one item's failure affects no other."""

import sys
import time
import traceback
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import ExitStack, closing
from dataclasses import dataclass
from multiprocessing import current_process
from typing import Any

from saliency_cli.batch.workers import LOST_CLUSTER_MESSAGE, DaskPool, LocalPool, WorkerPool
from saliency_cli.errors import (
    FileError,
    LowConfidenceError,
    SaliencyError,
    UsageError,
    format_unexpected_error,
)
from saliency_cli.log import log_warning
from saliency_cli.threads import WORKER_BYTES, choose_worker_count, limit_threads

_TARGET_CHUNK_SECONDS = 0.25
_MAX_CHUNK_LENGTH = 64


@dataclass(frozen=True)
class Failure:
    """Why an item has no result. For an unexpected exception, `trace` is its traceback."""

    reason: str
    trace: str = ""
    confidence: float | None = None
    """That of a cut-out which failed only for being under `extract.min_confidence`."""


@dataclass(frozen=True)
class Runner:
    """The options --jobs, --scheduler, --quiet and --verbose, and the work that they control."""

    jobs: int | None = None
    scheduler: str | None = None
    quiet: bool = True
    verbose: bool = False

    def __post_init__(self) -> None:
        if self.jobs == 0:
            raise UsageError("jobs cannot be 0; give a number of workers, or -1 for every core")

    @property
    def thread_count(self) -> int:
        """The number of threads for work that runs in this process."""
        return choose_worker_count(self.jobs or -1)

    def map[Item, Result](
        self,
        function: Callable[[Item], Result],
        items: Sequence[Item],
        label: str,
        *,
        estimate_worker_bytes: Callable[[], int] = lambda: WORKER_BYTES,
        in_process: bool = False,
    ) -> Generator[Result | Failure]:
        """Yield `function(item)` or a Failure for each item, in order. A UsageError is raised.

        Args:
            label: The caption of the progress bar.
            estimate_worker_bytes: Returns a worker's peak memory, which limits the worker count.
            in_process: Start no local worker, because the work is shorter than a worker's start.
        """
        if not items:
            return
        with ExitStack() as stack:
            results: Iterable[Result | Failure] = (call_safely(function, item) for item in items)
            bar = None
            # A daemon, such as a worker of multiprocessing.Pool, cannot start processes.
            if self.scheduler or not (in_process or len(items) == 1 or current_process().daemon):
                pool = self._create_pool(len(items), estimate_worker_bytes)
                results = _map_in_order(stack.enter_context(closing(pool)), function, items)
                bar = stack.enter_context(self.create_progress_bar(len(items), label))
            for result in results:
                if bar is not None:
                    bar.update()
                self.log_trace(result)
                yield result

    def create_progress_bar(
        self, total: int, label: str, *, unit: str = "image", done: int = 0
    ) -> Any:
        """Return a tqdm bar on standard error that starts at `done`. --quiet hides it."""
        from tqdm import tqdm

        interval = 0.1 if sys.stderr.isatty() else 10  # A log file needs few updates.
        return tqdm(
            total=total,
            initial=done,
            desc=label,
            unit=unit,
            disable=self.quiet,
            mininterval=interval,
        )

    def log_info(self, message: str) -> None:
        """Print `message` to standard error, unless --quiet."""
        if not self.quiet:
            log_warning(message)

    def log_trace(self, result: object) -> None:
        """Under --verbose, print the traceback of `result` if it is a Failure that has one."""
        if self.verbose and isinstance(result, Failure) and result.trace:
            log_warning(result.trace.rstrip())

    def _create_pool(self, item_count: int, estimate_worker_bytes: Callable[[], int]) -> WorkerPool:
        if self.scheduler:
            return DaskPool(self.scheduler)
        return LocalPool(min(choose_worker_count(self.jobs, estimate_worker_bytes), item_count))


def _map_in_order[Item, Result](
    pool: WorkerPool, function: Callable[[Item], Result], items: Sequence[Item]
) -> Iterator[Result | Failure]:
    """Submit chunks that take about `_TARGET_CHUNK_SECONDS`, and shorter ones near the end."""
    running: dict[Future[Any], tuple[range, bool]] = {}
    finished: dict[int, Result | Failure] = {}
    retry_queue: deque[int] = deque()
    submitted_count = yielded_count = 0
    chunk_length = 1
    while yielded_count < len(items):
        while len(running) < pool.capacity and (retry_queue or submitted_count < len(items)):
            if is_retry := bool(retry_queue):
                chunk = range(retry_queue[0], retry_queue.popleft() + 1)
            else:
                max_length = 1 + (len(items) - submitted_count - 1) // (2 * pool.capacity)
                chunk = range(submitted_count, submitted_count + min(chunk_length, max_length))
                submitted_count = chunk.stop
            future = pool.submit(_run_chunk, function, [items[index] for index in chunk])
            running[future] = chunk, is_retry
        while (
            yielded_count in finished
        ):  # After submitting, so that no worker waits for the caller.
            yield finished.pop(yielded_count)
            yielded_count += 1
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            chunk, is_retry = running.pop(future)
            try:
                results, seconds = future.result()
            except pool.worker_died_error:
                # Each item is retried alone, which identifies the one that kills its worker.
                if is_retry:
                    finished[chunk[0]] = Failure("its worker died twice; is memory short?")
                else:
                    retry_queue.extend(chunk)
                continue
            except CancelledError as error:
                raise SaliencyError(LOST_CLUSTER_MESSAGE) from error
            finished.update(zip(chunk, results, strict=True))
            target_length = int(_TARGET_CHUNK_SECONDS * len(chunk) / max(seconds, 1e-6))
            chunk_length = max(1, min(target_length, 4 * chunk_length, _MAX_CHUNK_LENGTH))


def _run_chunk[Item, Result](
    function: Callable[[Item], Result], items: list[Item]
) -> tuple[list[Result | Failure], float]:
    """Return the results of `items`, and the seconds that they took. This runs in a worker."""
    limit_threads(1)
    start = time.perf_counter()
    return [call_safely(function, item) for item in items], time.perf_counter() - start


def call_safely[Item, Result](function: Callable[[Item], Result], item: Item) -> Result | Failure:
    """Return `function(item)`, or a Failure for any exception other than UsageError."""
    try:
        return function(item)
    except UsageError:
        raise
    except LowConfidenceError as error:
        return Failure(str(error), confidence=error.confidence)
    except FileError as error:
        return Failure(str(error))
    except Exception as error:  # A bug must fail one item, not the batch.
        return Failure(format_unexpected_error(error), traceback.format_exc())
