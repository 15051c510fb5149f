"""Make one task's outputs in a worker, and stage them for the main process to commit."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec.structs import replace

from saliency_cli.batch.commit import stage_output
from saliency_cli.batch.job import EXPLANATION_SUFFIX, MAP_SUFFIX, Job
from saliency_cli.batch.manifest import Entry
from saliency_cli.batch.plan import Task
from saliency_cli.batch.runner import Failure, call_safely
from saliency_cli.errors import FileError
from saliency_cli.io.box_files import NO_HINT
from saliency_cli.io.digests import compute_digest
from saliency_cli.io.stroke_store import read_strokes_file, store_strokes
from saliency_cli.io.tags import TAG_VERSION, Tag, compute_tag_size, embed_checksum, read_tag
from saliency_cli.models.base import Model
from saliency_cli.models.registry import load_model
from saliency_cli.models.stage_cache import cache_stages, read_clock, run_stage

if TYPE_CHECKING:
    from saliency_cli.io.image import ImageLoader


class StagedOutputs(NamedTuple):
    """One image's temporary files by entry, what the command found, and the time that it took."""

    files: dict[Entry, Path]
    metadata: Mapping[str, Any]
    seconds: float | None


def execute_tasks(
    targets: Sequence[tuple[Job, Path]], tasks: Mapping[int, Task]
) -> list[StagedOutputs | Failure]:
    """Execute the `tasks` of one image, and compute the stages that they have in common once.

    The key of a task is the index of its job and its output directory in `targets`.
    """
    with cache_stages() if len(tasks) > 1 else nullcontext():
        return [
            call_safely(partial(execute_task, *targets[index]), task)
            for index, task in tasks.items()
        ]


def execute_task(job: Job, output_directory: Path, task: Task) -> StagedOutputs:
    """Compute, tag and stage the outputs of `task`."""
    model = load_models(job)
    start = read_clock()
    if task.origin.hint and task.stroke_paths:  # Later runs need them without the hints file.
        names = (store_strokes(output_directory, read_strokes_file(p)) for p in task.stroke_paths)
        hint = task.origin.hint._replace(strokes=tuple(names))
        task = task._replace(origin=task.origin._replace(hint=hint))
    # Hash before reading, so that an image that changes meanwhile is redone by the next run.
    origin = task.origin._replace(source=compute_digest("", task.image_path))
    if task.map_path and (tag := read_tag(task.map_path)) and tag.source not in ("", origin.source):
        raise FileError(f"its map {task.map_path} was made from another image, or before an edit")
    tag = Tag(
        TAG_VERSION,
        job.command,
        task.compute_fingerprint(origin.source),
        source=origin.source,
        config=task.config_digest,
        hint=origin.hint,
    )
    contents, metadata = render_outputs(job, model, task, tag)
    first_tag = replace(tag, suffixes=list(contents) * (len(contents) > 1), metadata=metadata)
    files: dict[Entry, Path] = {}
    for suffix, content in contents.items():
        content, checksum = embed_checksum(content, tag if files else first_tag)
        entry = Entry(task.stem, suffix, checksum, origin)
        files[entry] = stage_output(output_directory, entry.name, content)
    return StagedOutputs(files, metadata, round(read_clock() - start, 4))


def load_models(job: Job) -> Model | None:
    """Load and cache what `job` needs, and return its model. Raise UsageError if that fails."""
    from saliency_cli.pipeline import load_extract_resources

    if job.command == "extract":
        load_extract_resources(job.config)
    return load_model(job.config) if job.uses_method else None


def open_image(job: Job, path: Path, source_digest: str) -> ImageLoader:
    """Return the loader of `path`. Inside `cache_stages`, all jobs share it and its stages."""
    from saliency_cli.io.image import ImageLoader

    limit = job.config.input.max_megapixels
    return run_stage("open", [], (path, source_digest, limit), lambda: ImageLoader(path, limit))


def render_outputs(
    job: Job, model: Model | None, task: Task, tag: Tag
) -> tuple[dict[str, bytes], dict[str, Any]]:
    """Run the pipeline for `task`, and return its encoded outputs by suffix, and their metadata."""
    # Imported late, so that a rerun with nothing to do loads no NumPy.
    from saliency_cli import pipeline
    from saliency_cli.cutouts import FIRST_FRAME_WARNING
    from saliency_cli.io.encode import encode_image

    loader = open_image(job, Path(task.image_path), tag.source)
    hint = (task.origin.hint or NO_HINT)._replace(strokes=task.stroke_paths)
    if job.command == "extract":
        cutouts = pipeline.extract_cutouts(loader, job.config, model, hint, task.map_path)
        tag_size = compute_tag_size(replace(tag, suffixes=cutouts.suffixes, metadata=cutouts.facts))
        return cutouts.files(reserved_bytes=tag_size), cutouts.facts
    assert model
    image, saliency = pipeline.detect_saliency(loader, model, hint, task.map_path)
    files = {MAP_SUFFIX: encode_image(saliency.values)}
    if job.explain:
        prior = pipeline.load_prior(task.map_path, image, loader.max_megapixels)
        files[EXPLANATION_SUFFIX] = encode_image(model.draw_stages(image, prior, saliency.values))
    warning = {"warning": FIRST_FRAME_WARNING} if image.has_more_frames else {}
    return files, {"kind": saliency.kind, **warning}
