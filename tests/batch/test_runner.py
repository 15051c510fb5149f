"""Real processes: any number of workers, signals, kills and a Dask cluster."""

import multiprocessing
import os
import shlex
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import cv2
import numpy as np
import psutil
import pytest
from distributed import LocalCluster
from PIL import Image

from saliency_cli import threads
from saliency_cli.batch.job import Job, Request
from saliency_cli.batch.run import run_job
from saliency_cli.batch.runner import Failure, Runner
from saliency_cli.batch.workers import LOST_CLUSTER_MESSAGE
from saliency_cli.config.loading import load_config
from tests.helpers.scenes import read_images, read_pixels, write_scenes

COUNT = 60
PROGRAM = [sys.executable, "-m", "saliency_cli"]


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("photos")
    write_scenes(*(directory / f"{n % 3}/{n}.jpg" for n in range(COUNT)))
    return directory


@pytest.fixture(scope="module")
def expected(directory, tmp_path_factory):
    out = tmp_path_factory.mktemp("maps")
    with start_detect(directory, out, "--jobs", 1) as run:
        assert run.wait() == 0
    assert len(read_images(out)) == COUNT
    return read_images(out)


@contextmanager
def start_detect(directory, out, *options):
    command = [*PROGRAM, "detect", directory, "--out", out, "--method", "net", "-j", 2, *options]
    with subprocess.Popen(
        map(str, command),
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        env=os.environ | {"PATH": ""},  # As in a slim container, there is no pgrep.
    ) as run:
        try:
            yield run
        finally:
            with suppress(ProcessLookupError):
                os.killpg(run.pid, signal.SIGKILL)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def wait_for_first_maps(run, out):
    """Wait for the first maps, and return the run's child processes."""
    wait_until(lambda: len(list(Path(out).rglob("*.png"))) >= 4)
    return psutil.Process(run.pid).children(recursive=True)


def have_exited(processes):
    def is_alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    return not any(map(is_alive, processes))


def test_any_number_of_jobs_gives_same_bytes(directory, expected, net):
    net("detect", directory / "0", "--out", "three", "--jobs", 3)
    assert {
        f"0/{name}": item for name, item in read_images("three").items()
    }.items() < expected.items()
    net("detect", directory / "0/0.jpg", "--out", "alone")
    assert read_images("alone")["0.png"] == expected["0/0.png"]


@pytest.mark.parametrize("method", ["ulr", "smd-cbsp"])
def test_one_image_and_batch_give_same_bytes(saliency, method):
    write_scenes("in/a.jpg", "in/b.jpg")
    saliency("detect", "in", "--out", "batch", "--method", method, "--jobs", 1)
    saliency("detect", "in/a.jpg", "--out", "alone", "--method", method)
    assert read_images("alone")["a.png"] == read_images("batch")["a.png"]


def test_rerun_with_nothing_to_do_loads_no_numpy(directory, net):
    net("detect", directory / "0/0.jpg", "--out", "maps")
    net("extract", directory / "0/0.jpg", "--out", "cutouts")
    for command, out in ("detect", "maps"), ("extract", "cutouts"):
        call = [*PROGRAM, command, directory / "0/0.jpg", "--out", out, "--method", "net"]
        log = subprocess.run(
            call, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}, capture_output=True, text=True
        ).stderr
        assert "1 skipped" in log and "numpy" not in log


def test_sigkill_and_resume_give_same_bytes(directory, expected, net):
    with start_detect(directory, "out") as run:
        children = wait_for_first_maps(run, "out")
        run.kill()
        wait_until(lambda: have_exited(children))
    done = len(read_images("out"))
    assert done < COUNT
    assert f"{COUNT - done} done, {done} skipped" in net("detect", directory, "--out", "out").stderr
    assert read_images("out") == expected and not list(Path("out").rglob("*partial"))


@pytest.mark.parametrize(
    ("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)]
)
def test_interrupt_leaves_no_worker_and_no_partial_file(directory, tmp_path, send, number):
    with start_detect(directory, tmp_path, "--quiet") as run:
        children = wait_for_first_maps(run, tmp_path)
        send(run.pid, number)
        assert run.wait() == 130
        wait_until(lambda: have_exited(children))
        assert run.stderr.read() == "Interrupted. Run the same command again to finish.\n"
    assert not list(tmp_path.rglob("*partial")) and len(read_images(tmp_path)) < COUNT
    assert all(read_pixels(path).shape == (120, 160) for path in tmp_path.rglob("*.png"))
    assert (tmp_path / "saliency-run.jsonl").read_text().endswith('{"complete": false}\n')


def test_interrupt_while_workers_start_gets_one_line(directory, tmp_path):
    def is_worker_importing():
        with suppress(psutil.Error):
            return any(
                "popen_loky" in " ".join(child.cmdline()) and child.cpu_times().user > 0.05
                for child in psutil.Process(run.pid).children()
            )

    with start_detect(directory, tmp_path, "--quiet") as run:
        wait_until(is_worker_importing)
        os.killpg(run.pid, signal.SIGINT)
        assert run.wait() == 130
        assert run.stderr.read() == "Interrupted. Run the same command again to finish.\n"
    assert (tmp_path / "saliency-run.jsonl").read_text().endswith('{"complete": false}\n')


@pytest.mark.parametrize(
    ("ending", "status", "message"),
    [
        ("| true", 0, ""),
        ("2>&- >/dev/null", 0, ""),
        (">&-", 1, "Error: cannot write to standard output: Bad file descriptor\n"),
        (">/dev/full", 1, "Error: cannot write to standard output: No space left on device\n"),
    ],
)
def test_broken_stream_stops_no_work(net, ending, status, message):
    if "full" in ending and not os.path.exists("/dev/full"):
        pytest.skip("there is no /dev/full")
    write_scenes("in/a.jpg", "in/b.jpg")
    net("extract", "in/a.jpg", "--out", "out")  # Its line is printed before b.jpg is begun.
    call = shlex.join([*PROGRAM, "extract", "in", "--out", "out", "--method", "net", "--json"])
    quiet = "" if "2>" in ending else "--quiet"
    shell = ["bash", "-o", "pipefail", "-c", f"{call} {quiet} {ending}"]
    run = subprocess.run(shell, capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (status, message)
    assert set(read_images("out")) == {"a.png", "b.png"}
    assert Path("out/saliency-run.jsonl").read_text().endswith('{"complete": true}\n')


def test_runs_into_one_directory_are_serialized(directory, expected, tmp_path):
    with start_detect(directory, tmp_path, "--set", "edges.contrast=2") as first:
        wait_for_first_maps(first, tmp_path)
        with start_detect(directory, tmp_path) as second:
            assert (first.wait(), second.wait()) == (0, 0)
    assert read_images(tmp_path) == expected


def test_worker_crash_fails_only_its_item():
    def process_item(number):
        return os.kill(os.getpid(), signal.SIGKILL) if number == 17 else number

    results = list(Runner(jobs=2).map(process_item, range(60), ""))
    assert isinstance(results.pop(17), Failure)
    assert results == [number for number in range(60) if number != 17]


def run_in_order(numbers):
    return list(Runner(jobs=1).map(abs, numbers, ""))


def test_runner_works_inside_pool():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(run_in_order, [[-1, -2]]) == [1, 2]


@pytest.mark.parametrize(
    ("jobs", "gigabytes", "expected"),
    [(3, 1, 3), (-1, 1, 8), (-2, 1, 7), (-99, 1, 1), (None, 64, 8), (None, 3, 3), (None, 0, 1)],
)
def test_number_of_workers(monkeypatch, jobs, gigabytes, expected):
    monkeypatch.setattr("joblib.cpu_count", lambda: 8)
    monkeypatch.setattr(threads, "get_available_memory", lambda: gigabytes << 30)
    assert threads.choose_worker_count(jobs, lambda: 1 << 30) == expected


def test_large_images_get_fewer_workers(net, monkeypatch, tmp_path):
    class Counted(Exception):
        pass

    def raise_worker_count(count):
        raise Counted(count)

    monkeypatch.setattr(threads, "get_available_memory", lambda: 2 << 30)
    monkeypatch.setattr("joblib.cpu_count", lambda: 4)
    monkeypatch.setattr("saliency_cli.batch.runner.LocalPool", raise_worker_count)
    for size, expected in ((400, 300), 4), ((6000, 5000), 2):
        for name in "abcd":
            Image.new("1", size).save(f"{name}.png")
        request = Request([Path()], Path(".out"), Runner())
        with pytest.raises(Counted, match=str(expected)):
            list(run_job(Job("detect", load_config()), request))


def test_zero_jobs_is_usage_error(net):
    assert "-1 for every core" in net("detect", ".", "--out", "out", "-j", 0, status=2).stderr


def test_worker_has_one_thread_whatever_opencv_reports(monkeypatch):
    monkeypatch.setattr(threads, "_thread_limit", None)
    monkeypatch.setattr(cv2, "setNumThreads", lambda _: None)
    monkeypatch.setattr(cv2, "getNumThreads", lambda: 8)
    threads.limit_threads(1)
    assert threads.get_thread_count() == 1


def test_click_expands_no_pattern_on_windows():
    script = (
        "import os, sys, saliency_cli.cli.main as cli, click.core as core, types\n"
        "core.os = types.SimpleNamespace(**vars(os) | {'name': 'nt'})\n"
        "sys.argv[1:] = ['*']\n"
        "cli.main()"
    )
    assert (
        "'*'"
        in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    )


def test_running_out_of_memory_is_named():
    def process_item(_):
        return cv2.resize(np.zeros((1, 1, 4)), (2**28, 2**28))

    (failure,) = Runner().map(process_item, [0], "")
    assert failure.reason.startswith("out of memory")


@pytest.mark.parametrize("verbose", [False, True])
def test_verbose_prints_traceback(capsys, verbose):
    (failure,) = Runner(verbose=verbose).map(lambda zero: 1 / zero, [0], "")
    assert "ZeroDivisionError" in failure.reason
    assert ("test_runner.py" in capsys.readouterr().err) == verbose


def test_dask_scheduler_that_dies_gets_one_line(directory, tmp_path):
    script = (
        "from distributed import LocalCluster\n"
        "cluster = LocalCluster(n_workers=1, threads_per_worker=1, processes=False, "
        "protocol='tcp', host='127.0.0.1', dashboard_address=None)\n"
        "print(cluster.scheduler_address, flush=True)\n"
        "input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as cluster:
        address = cluster.stdout.readline().strip()
        with start_detect(directory, tmp_path, "--quiet", "--scheduler", address) as run:
            wait_for_first_maps(run, tmp_path)
            cluster.kill()
            assert run.wait(timeout=120) == 1
            assert run.stderr.read() == f"Error: {LOST_CLUSTER_MESSAGE}\n"
    assert (tmp_path / "saliency-run.jsonl").read_text().endswith('{"complete": false}\n')


def test_dask_cluster_that_loses_worker_gives_same_bytes(directory, expected, tmp_path, saliency):
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 100}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        with start_detect(directory, tmp_path, "--scheduler", cluster.scheduler_address) as run:
            wait_for_first_maps(run, tmp_path)
            os.kill(cluster.workers[0].pid, signal.SIGKILL)
            assert len(read_images(tmp_path)) < COUNT
            assert run.wait() == 0, run.stderr.read()
        assert read_images(tmp_path) == expected
        on_cluster = ["--scheduler", cluster.scheduler_address]
        scoring = ["evaluate", tmp_path, "--truth", tmp_path, "--out", ".report", "--no-plots"]
        assert f" {COUNT} " in saliency(*scoring, *on_cluster).stdout
        saliency("build-color-prior", directory, "--truth", tmp_path, "--out", "c.npz", *on_cluster)
