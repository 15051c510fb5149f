"""Measure a command's wall time and peak memory. Memory is read from /proc, so this needs Linux."""

import subprocess
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

import psutil

_POLL_SECONDS = 0.04


class Measurement(NamedTuple):
    """The result of one run of a command."""

    seconds: float
    peak_megabytes: float
    """The peak resident memory of the largest single process."""
    main_megabytes: float = 0
    """The peak resident memory of the main process."""
    timed_out: bool = False
    stdout: str = ""


class CommandError(Exception):
    """A measured command could not start, or exited with a nonzero status."""


def measure_command(
    *command: object, env: Mapping[str, str] | None = None, timeout: float | None = None
) -> Measurement:
    """Run `command` in the environment `env` until it exits, or kill it after `timeout` seconds."""
    arguments = list(map(str, command))
    peak_kilobytes, exited, timed_out = Counter[int](), threading.Event(), threading.Event()

    def monitor_process() -> None:
        # ru_maxrss would not do: a child's value starts from the size of this process.
        pids = [process.pid]
        for iteration in count(1):
            with suppress(psutil.Error, OSError, IndexError):
                if iteration % 10 == 0:
                    pids[1:] = [child.pid for child in psutil.Process(process.pid).children()]
                for pid in pids:
                    status = Path(f"/proc/{pid}/status").read_text()
                    peak_kilobytes[pid] = int(status.split("VmHWM:")[1].split()[0])
            if exited.wait(_POLL_SECONDS):
                return
            if timeout and time.perf_counter() - start > timeout:
                timed_out.set()
                process.kill()

    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        start = time.perf_counter()
        try:
            process = subprocess.Popen(arguments, stdout=stdout, stderr=stderr, env=env)
        except OSError as error:
            raise CommandError(f"cannot run {arguments[0]}: {error.strerror}") from error
        monitor = threading.Thread(target=monitor_process, daemon=True)
        monitor.start()
        process.wait()
        seconds = time.perf_counter() - start
        exited.set()
        monitor.join()
        stdout.seek(0)
        stderr.seek(0)
        if process.returncode and not timed_out.is_set():
            raise CommandError(f"{' '.join(arguments)}\n{stderr.read()[-2000:]}")
        peak, main_peak = max(peak_kilobytes.values(), default=0), peak_kilobytes[process.pid]
        return Measurement(
            seconds, peak / 1024, main_peak / 1024, timed_out.is_set(), stdout.read()
        )
