"""List the results of the latest run into an output directory, even if it is unfinished."""

import os
import posixpath
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from saliency_cli.batch.discover import InputFile
from saliency_cli.batch.naming import fold_name
from saliency_cli.config.schema import LOW_CONFIDENCE
from saliency_cli.errors import FileError, UsageError
from saliency_cli.io.box_files import Hint
from saliency_cli.io.digests import compute_digest
from saliency_cli.io.edits import EditStore, Status
from saliency_cli.io.run_record import (
    PLAN_NAME,
    RECORD_NAME,
    RecordLine,
    RunRecord,
    format_hint,
    parse_hint,
    read_record,
)
from saliency_cli.io.tags import read_tag

UNFINISHED_NOTE = "The run is unfinished. If it has stopped, run the same command again."


@dataclass(eq=False)
class Result:
    """One image of the run. `line` is its latest record line."""

    record: RunRecord
    line: RecordLine
    status: Status = "unreviewed"
    is_stale: bool = False
    """Whether a saved edit is not yet in the outputs."""

    @cached_property
    def id(self) -> str:
        """An identifier that is safe in a URL, and the same in every review of the run."""
        return compute_digest(self.line["image"])

    @cached_property
    def label(self) -> str:
        """The image's path as it was typed, with any bytes that are not UTF-8 escaped."""
        text = os.fsencode(self.line["image"]).decode(errors="backslashreplace")
        return text.replace(os.sep, "/")

    @cached_property
    def search_key(self) -> str:
        return fold_name(self.label)

    @cached_property
    def name(self) -> str:
        """The image's path below its input directory, which its outputs mirror."""
        directory = posixpath.dirname(self.outputs[0]) if self.outputs else ""
        file_name = os.path.basename(self.line["image"])
        return self.line.get("name") or posixpath.join(directory, file_name)

    @cached_property
    def image(self) -> InputFile:
        """The image, below the absolute path of its input directory."""
        path = self.record.get_image_path(self.line).absolute()
        return InputFile(path.parents[self.name.count("/")], self.name)

    @property
    def outputs(self) -> list[str]:
        return self.line.get("outputs", [])

    @property
    def hint(self) -> Hint:
        """The hint that the outputs were made with."""
        return parse_hint(self.line)

    @property
    def has_low_confidence(self) -> bool:
        return self.line.get("confidence", 1) < LOW_CONFIDENCE

    def find_outputs(self) -> None:
        """If `line` is from the plan of an unfinished run, complete it from the output's tag."""
        if "stem" not in self.line:
            return
        stem, suffix = self.line["stem"], self.line["suffix"]
        if tag := read_tag(self.record.directory / (stem + suffix)):
            outputs = [stem + ending for ending in tag.suffixes or [suffix]]
            line = {key: value for key, value in self.line.items() if key != "hint"}
            self.line = line | tag.metadata | {"outputs": outputs} | format_hint(tag.hint)


class Run(NamedTuple):
    """`results` has failures first, then ascending confidence, then the images not yet done."""

    record: RunRecord
    results: list[Result]

    def format_summary(self) -> str:
        """Return one line with the number of results."""
        results = [result for result in self.results if result.outputs]
        summary = f"{len(results)} results"
        if any("confidence" in result.line for result in results):
            low_count = sum(result.has_low_confidence for result in results)
            summary += f", lowest confidence first; {low_count} with low confidence"
        return summary


def load_run(directory: Path) -> Run:
    """Return the latest run into `directory` with its saved decisions, or raise UsageError."""
    record = read_record(directory)
    if plan := read_record(directory, PLAN_NAME):
        is_same_run = record and record.header == plan.header
        lines = {line["image"]: line for line in record.lines} if record and is_same_run else {}
        record = plan._replace(lines=[lines.get(line["image"], line) for line in plan.lines])
    if not record:
        raise UsageError(
            f"{directory} has no readable {RECORD_NAME}; run detect or extract into it first"
        )
    results, edits = [Result(record, line) for line in record.lines], EditStore(directory)
    for result in results:
        result.find_outputs()
        if edits.has_name(result.name):
            with suppress(FileError):  # The page reports it when the image is opened.
                edit = edits.read_edit(result.name, _find_source_digest(result))
                result.status = edit.status
                result.is_stale = edit.hint not in (None, result.hint)
    results.sort(key=lambda result: _get_rank(result.line))
    return Run(record, results)


def _find_source_digest(result: Result) -> str:
    """Return the digest of the image, from its output's tag if possible, which is faster."""
    tag = read_tag(result.record.directory / result.outputs[0]) if result.outputs else None
    return tag.source if tag and tag.source else compute_digest("", result.image.path)


def _get_rank(line: RecordLine) -> float:
    return -1 if "reason" in line else line.get("confidence", 1) if "outputs" in line else 2
