"""Allow one run at a time in an output directory."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from saliency_cli.errors import UsageError
from saliency_cli.log import log_warning


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Create and lock `directory`. The operating system releases the lock if the process dies.

    If the block raises UsageError, the directories that this call created are removed.
    """
    from filelock import FileLock, Timeout

    created = [path for path in (directory, *directory.parents) if not os.path.lexists(path)]
    lock_path = directory / ".saliency.lock"
    lock = FileLock(lock_path, mode=0o666)  # The next user of a shared directory must open it too.
    try:
        directory.mkdir(parents=True, exist_ok=True)
        if lock_path.exists() and not os.access(lock_path, os.W_OK):
            lock_path.unlink()
        try:
            lock.acquire(timeout=0)
        except Timeout:
            log_warning(f"Waiting for another run that is writing to {directory}")
            lock.acquire()
    except OSError as error:
        raise UsageError(f"cannot write to {directory}: {error.strerror}") from error
    try:
        yield
    except UsageError:
        with suppress(OSError):
            if created and all(name.startswith(".saliency") for name in os.listdir(directory)):
                for path in [*directory.iterdir(), *created]:
                    (os.rmdir if path.is_dir() else os.unlink)(path)
        raise
    finally:
        lock.release()
