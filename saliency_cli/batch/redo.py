"""Bring one image of an earlier run up to date, as a rerun of the whole batch would."""

import json
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from saliency_cli.batch.execute import StagedOutputs
from saliency_cli.batch.inputs import Inputs
from saliency_cli.batch.job import Job
from saliency_cli.batch.plan import Task
from saliency_cli.batch.run import commit_task, plan_run
from saliency_cli.batch.runner import Failure
from saliency_cli.config.loading import load_config
from saliency_cli.config.schema import Config
from saliency_cli.io.files import delete_staged_files
from saliency_cli.io.run_record import RecordLine


def restore_job(header: RecordLine) -> Job:
    """Return the job of the run with this record `header`, or raise UsageError."""
    settings = header["config"]
    if settings.get("version", 1) == 1:  # It is migrated as a config file of that release is.
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "config.json")
            path.write_text(json.dumps(settings))
            config = load_config(path)
    else:
        preset = msgspec.to_builtins(load_config(None, {"method": settings["method"]}))
        config = msgspec.convert(preset | settings, Config)
    return Job(header["command"], config, header.get("explain", False))


@contextmanager
def redo_image(
    job: Job,
    inputs: Inputs,
    output_directory: Path,
    execute: Callable[[Task], StagedOutputs | Failure],
) -> Iterator[RecordLine]:
    """Plan, `execute` and commit the one image of `inputs`, and yield its record line.

    Hold the lock of `output_directory`. The manifest is compacted after the block, so that the
    caller need not wait for that in a large directory.
    """
    directory, plan = plan_run(job, inputs, output_directory, overwrite=False)
    (task,) = plan.tasks
    if directory.manifest.is_migrated:
        directory.manifest.save_entries()
    try:
        if task.action == "fail":
            yield commit_task(task, Failure(task.reason), directory)
        elif task.action == "skip":
            yield commit_task(task, StagedOutputs({}, task.metadata, None), directory)
        else:
            yield commit_task(task, execute(task), directory)
    finally:
        delete_staged_files((output_directory / task.stem).parent, depth=task.stem.count("/"))
    directory.manifest.save_entries()
