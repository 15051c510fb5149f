"""Run `detect` or `extract` over many images: discover, plan, execute, commit."""

import os
import posixpath
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from saliency_cli.batch.commit import FileAction, OutputDirectory
from saliency_cli.batch.discover import InputFile
from saliency_cli.batch.execute import StagedOutputs, execute_tasks, load_models
from saliency_cli.batch.inputs import Inputs, discover_inputs
from saliency_cli.batch.job import Job, Request
from saliency_cli.batch.locking import lock_directory
from saliency_cli.batch.plan import Plan, Task, plan_tasks
from saliency_cli.batch.runner import Failure, Runner
from saliency_cli.config.schema import LOW_CONFIDENCE
from saliency_cli.errors import FileError, format_truncated_list
from saliency_cli.io.digests import compute_digest
from saliency_cli.io.files import delete_staged_files
from saliency_cli.io.run_record import RecordLine, format_hint, read_record, write_record
from saliency_cli.log import log_warning
from saliency_cli.threads import WORKER_BYTES, find_max_pixel_count

_PEAK_BYTES_PER_PIXEL = 16
_RECORD_KEYS: dict[FileAction, str] = {"replace": "replaced", "delete": "deleted", "move": "moved"}
# Windows allows no control character in a name, and separates directories with backslashes.
_ESCAPES = {code: repr(chr(code))[1:-1] for code in (*range(32), 0x85, 0x2028, 0x2029)}
_ESCAPES |= {ord("\\"): r"\\"} if os.sep == "/" else {}


class _Batch(NamedTuple):
    """A planned job, whose output directory is locked and whose run record is open."""

    job: Job
    tasks: list[Task]
    directory: OutputDirectory
    commit_result: Callable[[Task, StagedOutputs | Failure], RecordLine]


def format_plan(job: Job, request: Request) -> Iterator[str]:
    """Yield the tab-separated lines of --dry-run."""
    inputs = discover_inputs(job, request)
    _, plan = plan_run(job, inputs, request.out, overwrite=request.overwrite)
    load_models(job)
    output_directory = request.out.absolute()

    def format_line(action: str, file: InputFile, detail: object) -> str:
        fields = action, os.path.abspath(str(file)), str(detail)
        return "\t".join(field.translate(_ESCAPES) for field in fields)

    for task in plan.tasks:
        first_suffix = job.apply_hint(task.origin.hint).list_suffixes()[0]
        output_path = os.path.join(output_directory, task.stem + first_suffix)
        yield format_line(task.action, task.image, task.reason or output_path)
        for name, action in task.changes.items():
            if action != "replace":
                yield format_line(action, task.image, output_directory / name)
    for file, reason in inputs.ignored.items():
        yield format_line("pass", file, reason)


def run_job(job: Job, request: Request) -> Generator[RecordLine]:
    """Process the images of `request`, and yield each one's line of the run record."""
    return run_jobs([(job, request)], request.runner)


def run_jobs(
    jobs: Sequence[tuple[Job, Request]],
    runner: Runner,
    files: Sequence[InputFile] = (),
    label: str = "",
) -> Generator[RecordLine]:
    """Run `jobs` into distinct directories, with the same outputs as `run_job` on each of them.

    One worker runs all jobs on an image, so that they share its stages. `files` are inputs of
    every job, and `label` is the caption of the progress bar.
    """
    with ExitStack() as stack:
        batches = []
        for job, request in jobs:
            inputs = discover_inputs(job, request, files)
            if inputs.images:
                batches.append(stack.enter_context(_open_batch(job, request, inputs)))
            else:
                runner.log_info(
                    f"The list {request.files_from} is empty, so there is nothing to do"
                )
        for batch in batches:
            yield from _commit_finished_tasks(batch)
        yield from _run_pending_tasks(batches, runner, label)


@contextmanager
def _open_batch(job: Job, request: Request, inputs: Inputs) -> Iterator[_Batch]:
    """Lock the output directory and plan `job`. After the block, clean up and log a summary."""
    start, counts = time.monotonic(), Counter[str]()
    ignored = [{"file": str(file), "reason": reason} for file, reason in inputs.ignored.items()]
    header = {
        "command": job.command,
        "arguments": request.arguments,
        "config": job.get_settings(),
        "explain": job.explain,
        "passed_over": ignored,
    }
    with lock_directory(request.out):
        directory, plan = plan_run(job, inputs, request.out, overwrite=request.overwrite)
        header["weights"] = {
            path.name: compute_digest("", path) for path in job.list_dependency_files()
        }
        if any(task.action != "skip" for task in plan.tasks):
            directory.manifest.save_entries()  # Migrate it before entries are appended.
        pending_lines = [_describe_task(job, task) for task in plan.tasks]
        try:
            with write_record(request.out, header, pending_lines) as append_line:

                def commit_result(task: Task, result: StagedOutputs | Failure) -> RecordLine:
                    line = commit_task(task, result, directory)
                    append_line(line)
                    counts.update(_list_summary_labels(line))
                    if message := line.get("reason") or line.get("warning"):
                        log_warning(f"{line['image']}: {message}")
                    return line

                yield _Batch(job, plan.tasks, directory, commit_result)
        finally:
            for parent in {"", *(posixpath.dirname(image.name) for image in inputs.images)}:
                delete_staged_files(request.out / parent, depth=len(Path(parent).parts))
        directory.manifest.save_entries()
    _log_orphans(plan, directory)
    summary = (
        f"{counts.pop('done', 0)} done, {counts.pop('skipped', 0)} skipped as up to date, "
        f"{counts.pop('failed', 0)} failed in {time.monotonic() - start:.1f} s -> {request.out}"
    )
    counts.update(["ignored"] * len(ignored))
    details = ", ".join(f"{count} {label}" for label, count in counts.items())
    request.runner.log_info(f"{summary} ({details})" if details else summary)


def plan_run(
    job: Job, inputs: Inputs, output_directory: Path, *, overwrite: bool
) -> tuple[OutputDirectory, Plan]:
    """Open `output_directory` and plan `job` in it. Log the images whose outputs are renamed."""
    stroke_paths = [path for hint in inputs.hints.values() for path in hint.strokes]
    input_paths = *inputs.images, *inputs.maps.values(), *stroke_paths, *job.list_dependency_files()
    directory = OutputDirectory(output_directory, map(str, input_paths), overwrite)
    plan = plan_tasks(job, inputs, directory)
    for task in plan.tasks:
        if task.stem and task.stem != task.image.stem:
            output_path = output_directory / (task.stem + job.list_suffixes()[0])
            log_warning(f"{task.image} -> {output_path}, since its usual name is taken")
    return directory, plan


def _commit_finished_tasks(batch: _Batch) -> Iterator[RecordLine]:
    """Yield the record lines of the tasks that need no worker."""
    record = read_record(batch.directory.path)
    seconds_by_name = {
        line["outputs"][0]: line.get("seconds")
        for line in (record.lines if record else ())
        if line.get("outputs")
    }
    for task in batch.tasks:
        if task.action == "fail":
            yield batch.commit_result(task, Failure(task.reason))
        elif task.action == "skip":
            seconds = seconds_by_name.get(task.entries[0].name)
            yield batch.commit_result(task, StagedOutputs({}, task.metadata, seconds))


def _run_pending_tasks(batches: list[_Batch], runner: Runner, label: str) -> Iterator[RecordLine]:
    """Execute the other tasks, grouped by image, and yield their record lines."""
    tasks_by_path: dict[str, dict[int, Task]] = defaultdict(dict)
    for index, batch in enumerate(batches):
        for task in batch.tasks:
            if task.action in ("make", "redo"):
                tasks_by_path[task.image_path][index] = task

    def estimate_worker_bytes() -> int:
        limit = max(batch.job.config.input.max_megapixels for batch in batches)
        pixel_count = find_max_pixel_count(iter(tasks_by_path), limit)
        return WORKER_BYTES + int(_PEAK_BYTES_PER_PIXEL * pixel_count)

    groups = list(tasks_by_path.values())
    execute = partial(execute_tasks, [(b.job, b.directory.path.absolute()) for b in batches])
    with closing(
        runner.map(execute, groups, label, estimate_worker_bytes=estimate_worker_bytes)
    ) as group_results:
        for tasks, results in zip(groups, group_results, strict=True):
            if isinstance(results, Failure):  # The worker died.
                results = [results] * len(tasks)
            for (index, task), result in zip(tasks.items(), results, strict=True):
                runner.log_trace(result)
                yield batches[index].commit_result(task, result)


def _describe_task(job: Job, task: Task) -> RecordLine:
    """Return the line that stands for `task` until the run is complete."""
    line = {"image": str(task.image), "name": task.image.name} | format_hint(task.origin.hint)
    if task.action == "fail":
        return line | {"reason": task.reason}
    suffix = job.apply_hint(task.origin.hint).list_suffixes()[0]
    return line | {"stem": task.stem, "suffix": suffix}


def commit_task(
    task: Task, result: StagedOutputs | Failure, directory: OutputDirectory
) -> RecordLine:
    """Commit the `result` of `task`, and return its record line."""
    try:
        changes = _commit_outputs(task, result, directory)
    except FileError as error:
        result, changes = Failure(str(error)), {}
    line: RecordLine = {"image": str(task.image)} | _describe_result(task, result)
    line |= format_hint(task.origin.hint)
    for name, action in changes.items():
        line.setdefault(_RECORD_KEYS[action], []).append(name)
    if "moved" in line:
        line["backup"] = directory.backup_directory.relative_to(directory.path).as_posix()
    return line


def _commit_outputs(
    task: Task, result: StagedOutputs | Failure, directory: OutputDirectory
) -> dict[str, FileAction]:
    """Change the files of `task`, and return what happened to each existing one."""
    if isinstance(result, Failure):
        if result.confidence is None:
            return {}
        # An earlier output would be published in place of the one with low confidence.
        return directory.withdraw_files(task.changes, task.origin)
    origin = next(iter(result.files or task.entries)).origin
    changes = directory.commit_files(result.files, task.changes, origin)
    for entry in task.entries:
        directory.manifest.set_entry(entry)
    return changes


def _describe_result(task: Task, result: StagedOutputs | Failure) -> RecordLine:
    """Return the keys of a record line that depend on its outcome."""
    if isinstance(result, Failure):
        line: RecordLine = {"outcome": "failed", "reason": result.reason, "name": task.image.name}
        return line if result.confidence is None else line | {"confidence": result.confidence}
    names = [entry.name for entry in result.files or task.entries]
    line = {"outcome": "done" if result.files else "skipped", "outputs": names, **result.metadata}
    return line if result.seconds is None else line | {"seconds": result.seconds}


def _list_summary_labels(line: RecordLine) -> list[str]:
    """Return the labels of the closing summary that one record line counts toward."""
    labels = [line["outcome"], *(key for key in _RECORD_KEYS.values() for _ in line.get(key, ()))]
    has_low_confidence = line.get("confidence", 1) < LOW_CONFIDENCE
    return labels + ["hinted"] * ("hint" in line) + ["with low confidence"] * has_low_confidence


def _log_orphans(plan: Plan, directory: OutputDirectory) -> None:
    names = [
        entry.name
        for entry in plan.orphans
        if directory.manifest.get_entry(entry.name, entry.checksum) == entry
        and (directory.path / entry.name).exists()
    ]
    if names:
        names_text = format_truncated_list(names)
        log_warning(f"{directory.path} holds outputs whose images are gone: {names_text}")
