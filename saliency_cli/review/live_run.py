"""The state of a live review: it saves edits at once, and then redoes their outputs."""

import os
from concurrent.futures import Future
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from pathlib import Path
from threading import Condition, Thread

import msgspec

from saliency_cli.batch.discover import InputFile
from saliency_cli.batch.inputs import Inputs, pair_maps
from saliency_cli.batch.job import Job
from saliency_cli.batch.locking import lock_directory
from saliency_cli.batch.redo import redo_image, restore_job
from saliency_cli.errors import FileError, SaliencyError, UsageError, format_unexpected_error
from saliency_cli.io.digests import compute_digest, get_file_state
from saliency_cli.io.edits import Edit, EditStore
from saliency_cli.io.run_record import PLAN_NAME, RECORD_NAME, replace_line
from saliency_cli.io.stroke_store import list_stored_paths, store_strokes
from saliency_cli.review.operations import AddStroke, Operation, SetStatus, apply_operation
from saliency_cli.review.renderer import Renderer, RenderInput
from saliency_cli.review.results import Result, load_run


class RunSnapshot:
    """The run in `directory` as it is recorded now, with the settings to redo any image."""

    def __init__(self, directory: Path) -> None:
        self.file_states: list[object] | None = _get_record_states(directory)
        """None while this process rewrites the record."""
        self.run = load_run(directory)
        self.results_by_id = {result.id: result for result in self.run.results}

    @cached_property
    def job(self) -> Job:
        return restore_job(self.run.record.header)

    def get_inputs(self, result: Result) -> Inputs:
        """Return the inputs of a batch that has only `result`'s image."""
        image, (maps, failures) = result.image, self._map_pairs
        if image in failures:
            raise FileError(failures[image])
        return Inputs([image], {image: maps[image]} if maps else {}, {}, {}, {})

    @cached_property
    def _map_pairs(self) -> tuple[dict[InputFile, Path], dict[InputFile, str]]:
        """Pairing depends on the names of all images."""
        if self.job.uses_method and not self.job.config.priors.maps:
            return {}, {}
        return pair_maps(self.job, [result.image for result in self.run.results])


class LiveRun:
    """The latest run into `directory`. Its methods may be called from any thread."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory.absolute()
        self._edits, self._renderer = EditStore(self.directory), Renderer()
        self._condition = Condition()
        self._queue: dict[str, None] = {}
        """The ids of the results to redo, in order."""
        self._active_id: str | None = None
        self._is_closed = False
        self._load_snapshot(directory)
        # A daemon, since it may wait for a batch for hours. A commit is safe to kill at any time.
        Thread(target=self._redo_queued_results, daemon=True).start()

    def get_snapshot(self) -> RunSnapshot:
        """Return the run, which is loaded again if a batch has started or ended."""
        with self._condition:
            file_states = _get_record_states(self.directory)
            if self._snapshot.file_states not in (None, file_states):
                self._load_snapshot(self.directory)
            return self._snapshot

    def read_edit(self, result: Result) -> tuple[str, Edit]:
        """Return the digest of the image as it is now, and its edit. Raise FileError if absent."""
        source_digest = get_source_digest(result)
        with self._condition:
            edit = self._edits.read_edit(result.name, source_digest)
            result.status = edit.status
        return source_digest, edit

    def save_operation(self, result: Result, source_digest: str, operation: Operation) -> None:
        """Save the edit, or raise. The outputs follow as soon as no batch holds the directory."""
        if source_digest != get_source_digest(result):
            raise UsageError("the image's file has changed; reload the page")
        if isinstance(operation, AddStroke):
            store_strokes(self.directory, msgspec.json.encode(operation.stroke))
        change = partial(apply_operation, operation, result.hint)
        with self._condition:
            result.status = self._edits.update_edit(result.name, source_digest, change).status
        if not isinstance(operation, SetStatus):
            with suppress(SaliencyError):  # The redo reports it.
                self.request_preview(result)  # Now, so that it precedes the outputs.
            with self._condition:
                self._queue[result.id] = None
                self._condition.notify_all()

    def request_preview(self, result: Result) -> Future[bytes]:
        """Start `Renderer.request_preview` for `result` with its saved edit."""
        snapshot, (source_digest, edit) = self.get_snapshot(), self.read_edit(result)
        hint = edit.hint or result.hint
        hint = hint._replace(strokes=list_stored_paths(self.directory, hint.strokes))
        map_path = snapshot.get_inputs(result).maps.get(result.image)
        return self._renderer.request_preview(
            RenderInput(snapshot.job, result.image.path, source_digest, map_path, hint)
        )

    def prepare_first_result(self) -> None:
        """Start to load the model, and to compute the stages of the image that the page opens."""
        with suppress(SaliencyError):  # The page reports it.
            for result in self.get_snapshot().run.results[:1]:
                self.request_preview(result)

    def wait_for_outputs(self, result_id: str, timeout: float) -> bool:
        """Return whether the outputs are done, after waiting for at most `timeout` seconds."""
        with self._condition:
            return self._condition.wait_for(
                lambda: result_id not in self._queue and result_id != self._active_id, timeout
            )

    def close(self) -> None:
        """Stop redoing outputs. The next review or run does those that remain."""
        with self._condition:
            self._is_closed = True
            self._condition.notify_all()
        self._renderer.close()

    def _load_snapshot(self, directory: Path) -> None:
        with self._condition:
            self._snapshot = RunSnapshot(directory)
            self._queue |= dict.fromkeys(r.id for r in self._snapshot.run.results if r.is_stale)
            self._condition.notify_all()

    def _redo_queued_results(self) -> None:
        while True:
            self._finish_result()
            with self._condition:
                self._condition.wait_for(lambda: self._queue or self._is_closed)
                if self._is_closed:
                    return
                result_id = self._active_id = next(iter(self._queue))
                del self._queue[result_id]
            try:
                with lock_directory(self.directory):
                    self._redo_result(result_id)
            except Exception as error:  # One image's failure must not end this thread.
                is_expected = isinstance(error, SaliencyError)
                reason = str(error) if is_expected else format_unexpected_error(error)
                if result := self._snapshot.results_by_id.get(result_id):
                    result.line = result.line | {"reason": reason}

    def _redo_result(self, result_id: str) -> None:
        snapshot = self.get_snapshot()  # The batch that held the lock may have had other settings.
        if not (result := snapshot.results_by_id.get(result_id)):
            return
        execute = partial(self._renderer.execute_task, snapshot.job, self.directory)
        with redo_image(snapshot.job, snapshot.get_inputs(result), self.directory, execute) as line:
            result.line = line | {"image": result.line["image"]}
            self._finish_result()
        with self._condition:
            snapshot.file_states = None
        try:
            replace_line(self.directory, snapshot.run.record.header, result.line)
        finally:
            with self._condition:
                snapshot.file_states = _get_record_states(self.directory)

    def _finish_result(self) -> None:
        with self._condition:
            self._active_id = None
            self._condition.notify_all()


def get_source_digest(result: Result) -> str:
    """Return the digest of `result`'s image, or raise FileError."""
    try:
        return _compute_cached_digest(result.image.path, get_file_state(result.image.path))
    except UsageError as error:
        raise FileError(str(error)) from error


@lru_cache(maxsize=64)
def _compute_cached_digest(path: Path, _file_state: object) -> str:
    return compute_digest("", path)


def _get_record_states(directory: Path) -> list[object]:
    states: list[object] = []
    for name in (RECORD_NAME, PLAN_NAME):
        with suppress(FileNotFoundError):
            status = os.stat(directory / name)
            states.append((name, status.st_ino, status.st_mtime_ns))
    return states
