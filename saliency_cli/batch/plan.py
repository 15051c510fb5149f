"""Decide what a run does for each image. Planning writes nothing; --dry-run prints its result."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from itertools import batched
from pathlib import Path
from typing import Any, Literal, NamedTuple

from saliency_cli.batch.commit import ExistingFile, FileAction, OutputDirectory
from saliency_cli.batch.discover import InputFile
from saliency_cli.batch.inputs import Inputs
from saliency_cli.batch.job import Job
from saliency_cli.batch.manifest import DirectoryId, Entry, Origin
from saliency_cli.batch.naming import assign_stems, fold_name
from saliency_cli.errors import FileError
from saliency_cli.io.box_files import NO_HINT, Hint
from saliency_cli.io.digests import compute_digest, get_file_id, get_file_ids
from saliency_cli.io.stroke_store import compute_stored_name, list_stored_paths, read_strokes_file
from saliency_cli.log import log_warning

_HASHING_THREAD_COUNT, _BLOCK_LENGTH = 8, 64
_MIN_THREADED_FILE_SIZE = 1 << 18
"""From this size, hashing, which releases the GIL, outweighs the Python code around it."""


class Task(NamedTuple):
    """The plan for one image."""

    action: Literal["make", "redo", "skip", "fail"]
    image: InputFile
    image_path: str = ""
    """Absolute, because a cluster's worker has another current directory."""
    stem: str = ""
    origin: Origin = Origin("", "")
    map_path: Path | None = None
    config_digest: str = ""
    method_digest: str = ""
    """`config_digest`, with the weights of the hint's method if it names one."""
    stroke_paths: tuple[str, ...] = ()
    """The files with the strokes that `origin.hint` names."""
    changes: Mapping[str, FileAction] = {}
    """What happens to each existing file, by name."""
    entries: Sequence[Entry] = ()
    """For `skip`: the outputs, which are up to date."""
    metadata: Mapping[str, Any] = {}
    """For `skip`: what the command reported when it made the outputs."""
    reason: str = ""
    """For `fail`: the message."""

    def compute_fingerprint(self, source_digest: str) -> str:
        """Return a digest of everything that determines this task's outputs."""
        values = [self.method_digest, self.origin.hint, source_digest]
        return compute_digest(json.dumps(values), self.map_path)


class Plan(NamedTuple):
    """One task per image, and the entries of the outputs whose images no longer exist."""

    tasks: list[Task]
    orphans: list[Entry]


def plan_tasks(job: Job, inputs: Inputs, directory: OutputDirectory) -> Plan:
    """Compare `inputs` with the outputs in `directory`, and return what must be done."""
    planner = _Planner(job, inputs, directory)
    unlisted = inputs.failures.keys() - planner.stems.keys()
    tasks = [Task("fail", file, reason=inputs.failures[file]) for file in sorted(unlisted)]
    with ThreadPoolExecutor(_HASHING_THREAD_COUNT) as pool:
        for images in batched(inputs.images, _BLOCK_LENGTH, strict=False):
            path = str(images[0])
            is_large = os.path.isfile(path) and os.path.getsize(path) > _MIN_THREADED_FILE_SIZE
            tasks += (pool.map if is_large else map)(planner.plan_task, images)
    return Plan(tasks, planner.orphans)


class _Planner:
    """The indexes that let `plan_task` run in constant time."""

    def __init__(self, job: Job, inputs: Inputs, directory: OutputDirectory) -> None:
        self.job, self.inputs, self.directory = job, inputs, directory
        self.suffixes = job.list_suffixes()
        self.get_config_digest = cache(job.compute_config_digest)
        self.get_config_digest(None)  # A missing weights file is a UsageError for the whole run.
        roots = dict.fromkeys(image.root for image in inputs.images)
        self.directory_ids = {root: DirectoryId.from_paths(root, directory.path) for root in roots}
        self.absolute_roots = {root: str(root.absolute()) for root in roots}
        self.entries_by_stem: dict[str, list[Entry]] = defaultdict(list)
        self.entries_by_image: dict[InputFile, list[Entry]] = defaultdict(list)
        self.ages = {entry: -index for index, entry in enumerate(directory.manifest)}
        self.other_collision_entries: list[Entry] = []
        self.orphans: list[Entry] = []
        self._index_entries()
        self.image_ids = get_file_ids(map(str, inputs.images)) if directory.path.exists() else set()
        taken_stems = {
            entry.stem
            for entry in self.other_collision_entries
            if (directory.path / entry.name).exists()
        }
        previous_stems = self._find_previous_stems()
        self.stems = assign_stems(inputs.images, self._is_input_stem, previous_stems, taken_stems)

    def plan_task(self, image: InputFile) -> Task:
        """Return the task of one of `inputs.images`."""
        if image in self.inputs.failures:
            return Task("fail", image, reason=self.inputs.failures[image])
        try:
            return self._compare_outputs(image)
        except FileError as error:
            return Task("fail", image, reason=str(error))

    def _compare_outputs(self, image: InputFile) -> Task:
        stem, path = self.stems[image], os.path.join(self.absolute_roots[image.root], image.name)
        job, suffixes = self.job, self.suffixes
        files = self._inspect_outputs(stem, suffixes)
        first_file = files[suffixes[0]]

        # An image's earlier outputs are found by its location or, if it has moved, by its content.
        stems = dict.fromkeys([image.stem, stem])
        stem_entries = [entry for key in stems for entry in self.entries_by_stem.get(key, ())]
        entries = self.entries_by_image.get(image, [])
        has_edit = self.directory.edits.has_name(image.name)
        needs_source = has_edit or entries or stem_entries or any(files.values())
        source = compute_digest("", path) if needs_source else ""
        entries = entries + [entry for entry in stem_entries if entry.origin.source == source]

        history = self.directory.edits.read_edit(image.name, source).history if has_edit else ()
        hint, stroke_paths = self._choose_hint(image, history)
        if hint is None:
            hint = self._find_stored_hint(source, first_file and first_file.origin, entries)
        stroke_paths = stroke_paths or list_stored_paths(self.directory.path, hint.strokes)
        if hint.objects:
            job = job.apply_hint(hint)
            files = self._inspect_outputs(stem, suffixes := job.list_suffixes())
            first_file = files[suffixes[0]]
        tag = first_file and first_file.tag
        origin = Origin(self.job.command, source, image.name, self.directory_ids[image.root], hint)
        digests = self.get_config_digest(None), self.get_config_digest(hint.method)
        action: Literal["redo", "make"] = "redo" if first_file else "make"
        map_path = self.inputs.maps.get(image)
        task = Task(action, image, path, stem, origin, map_path, *digests, stroke_paths)

        old_names = [
            entry.name
            for entry in entries
            if job.supersedes_suffix(entry.suffix)
            or self.job.apply_hint(entry.origin.hint).supersedes_suffix(entry.suffix)
        ]
        fingerprint = tag and task.compute_fingerprint(source)
        current_entries = [
            Entry(stem, suffix, file.tag.checksum, origin)
            for suffix, file in files.items()
            if file and file.tag and file.tag.fingerprint == fingerprint
        ]
        if tag and len(current_entries) == len(files):
            old_names = [*set(old_names) - {entry.name for entry in current_entries}]
            changes = self.directory.plan_changes((), sorted(old_names), origin)
            return task._replace(
                action="skip", changes=changes, entries=current_entries, metadata=tag.metadata
            )
        old_names += [stem + suffix for suffix in files if job.supersedes_suffix(suffix)]
        names = [stem + suffix for suffix in suffixes]
        return task._replace(changes=self.directory.plan_changes(names, old_names, origin))

    def _inspect_outputs(self, stem: str, suffixes: list[str]) -> dict[str, ExistingFile | None]:
        """Return what exists at `suffixes`, and at the others that the first file's tag lists."""
        files = {suffix: self.directory.inspect_file(stem + suffix) for suffix in suffixes}
        first_file = files[suffixes[0]]
        for suffix in first_file.tag.suffixes if first_file and first_file.tag else ():
            if suffix not in files and os.path.basename(suffix) == suffix:
                files[suffix] = self.directory.inspect_file(stem + suffix)
        return files

    def _choose_hint(
        self, image: InputFile, history: Sequence[Hint]
    ) -> tuple[Hint | None, tuple[str, ...]]:
        """Return the last hint of a review's `history`, or else the hints file's, or None.

        The second value is the paths of the strokes, if they are the user's own files.
        """
        hint = self.inputs.hints.get(image)
        paths = hint.strokes if hint else ()
        if hint is not None:
            names = (compute_stored_name(read_strokes_file(path)) for path in paths)
            hint = hint._replace(strokes=tuple(names))
        if not history:
            return hint, paths
        if hint is not None and hint not in history:
            log_warning(f"{image}: its edit from a review overrides its row in the hints file")
        return history[-1], ()

    def _find_stored_hint(self, source: str, origin: Origin | None, entries: list[Entry]) -> Hint:
        """Return the hint of the newest existing output, or without `entries` that of `origin`."""
        origins = [entry.origin for entry in entries] or filter(None, [origin])
        if self.directory.overwrite or all(old.hint == NO_HINT for old in origins):
            return NO_HINT
        existing = [e for e in entries if (self.directory.path / e.name).exists()]
        newest_first = [e.origin for e in sorted(existing, key=self.ages.__getitem__)] + [origin]
        hints = (old.hint for old in newest_first if old and old.source == source)
        return next(filter(None, hints), NO_HINT)

    def _index_entries(self) -> None:
        roots_by_digest = defaultdict(list)
        for root, directory_id in self.directory_ids.items():
            roots_by_digest[directory_id.absolute].append(root)
            roots_by_digest[directory_id.relative].append(root)
        images = set(self.inputs.images)
        for entry in self.directory.manifest:
            if entry.origin.command != self.job.command:
                continue
            old_id = entry.origin.directory
            candidates = [
                InputFile(root, entry.origin.image_name)
                for root in roots_by_digest[old_id.absolute] + roots_by_digest[old_id.relative]
                if old_id.is_same_directory(self.directory_ids[root])
            ]
            self.entries_by_stem[entry.stem].append(entry)
            if image := next(filter(images.__contains__, candidates), None):
                self.entries_by_image[image].append(entry)
                continue
            if entry.stem != _get_default_stem(entry):
                self.other_collision_entries.append(entry)
            if candidates and not os.path.lexists(str(candidates[0])):
                self.orphans.append(entry)

    def _find_previous_stems(self) -> dict[InputFile, str]:
        """Return the stems that images got in a name collision, unless the others were deleted."""
        stems = {image: entries[-1].stem for image, entries in self.entries_by_image.items()}
        stems = {image: stem for image, stem in stems.items() if stem != image.stem}
        # An image whose directory has moved is recognized by its name and content.
        others = {(e.origin.image_name, e.origin.source): e for e in self.other_collision_entries}
        names = {name for name, _ in others}
        for image in self.inputs.images:
            if image.name in names and image not in self.entries_by_image:
                with suppress(FileError, KeyError):
                    stems[image] = others.pop((image.name, compute_digest("", image.path))).stem
        if not (stems and self.orphans):
            return stems
        remaining = {(_get_default_stem(e), e.stem) for e in self.ages.keys() - self.orphans}
        use_counts = Counter(fold_name(default_stem) for default_stem, _ in remaining)
        vacated = {fold_name(_get_default_stem(entry)) for entry in self.orphans}
        vacated -= {name for name, count in use_counts.items() if count > 1}
        return {image: stems[image] for image in stems if fold_name(image.stem) not in vacated}

    def _is_input_stem(self, stem: str) -> bool:
        """Return whether an output with this `stem` would replace an input image."""
        paths = (os.path.join(self.directory.path, stem + suffix) for suffix in self.suffixes)
        return any(get_file_id(path) in self.image_ids for path in paths)


def _get_default_stem(entry: Entry) -> str:
    """Return the stem that the image of `entry` has when no other image shares it."""
    return InputFile(Path(), entry.origin.image_name).stem
