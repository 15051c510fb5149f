"""Collect a run's inputs: its images, with the user's map and hint for each."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from saliency_cli.batch.discover import IMAGE_EXTENSIONS, ImageFinder, InputFile
from saliency_cli.batch.file_lists import match_names, read_file_list
from saliency_cli.batch.job import Job, Request
from saliency_cli.batch.naming import assign_stems
from saliency_cli.batch.pairing import FileIndex
from saliency_cli.errors import UsageError, format_truncated_list
from saliency_cli.io.box_files import NO_HINT, Hint, read_hints
from saliency_cli.io.digests import get_file_id, get_file_ids
from saliency_cli.log import log_warning


class Inputs(NamedTuple):
    """`failures` and `ignored` give the reason for each file that is not processed."""

    images: list[InputFile]
    maps: dict[InputFile, Path]
    hints: dict[InputFile, Hint]
    failures: dict[InputFile, str]
    ignored: dict[InputFile, str]


def discover_inputs(job: Job, request: Request, files: Sequence[InputFile] = ()) -> Inputs:
    """Find the images of `request` and `files`, and pair them with the maps and hints of `job`."""
    if request.out.suffix.lower() in IMAGE_EXTENSIONS and not request.out.is_dir():
        raise UsageError(f"--out is a directory, but {request.out} is named like an image")
    finder = ImageFinder()
    listed_files = read_file_list(request.files_from) if request.files_from else ()
    images = finder.find_images(request.inputs, request.out, [*files, *listed_files])
    hints_file = job.config.input.hints
    hints = _match_hints(Path(hints_file), images) if hints_file and images else {}
    if stroke_ids := get_file_ids(path for hint in hints.values() for path in hint.strokes):
        stroke_files = [image for image in images if get_file_id(str(image)) in stroke_ids]
        finder.ignored.update(dict.fromkeys(stroke_files, "the strokes of an image"))
        images = [image for image in images if image not in finder.ignored]
    maps, failures = pair_maps(job, images)
    return Inputs(images, maps, hints, finder.unreadable | failures, finder.ignored)


def pair_maps(
    job: Job, images: Sequence[InputFile]
) -> tuple[dict[InputFile, Path], dict[InputFile, str]]:
    """Return the user's map of each image if `job` takes maps, and why any image has none."""
    maps, failures = {}, {}
    if index := _index_maps(job):
        # `detect` names a map after the image's stem or, if that is taken, its whole name.
        by_stem = index.match_keys(list(assign_stems(images).values()))
        by_name = index.match_keys([image.name for image in images])
        for image, stem_match, name_match in zip(images, by_stem, by_name, strict=True):
            if path := name_match or stem_match:
                maps[image] = path.absolute()
        for number, image in enumerate(image for image in images if image not in maps):
            explanation = "" if number else f" {index.explain_mismatch(image.stem)}"
            failures[image] = f"no map has its name.{explanation}"
    return maps, failures


def _index_maps(job: Job) -> FileIndex | None:
    extract, priors = job.config.extract, job.config.priors
    if not job.uses_method:
        return FileIndex(Path(str(extract.maps)), extract.map_pattern, option="--map-pattern ")
    if priors.maps:
        return FileIndex(Path(priors.maps), priors.map_pattern, option="--set priors.map_pattern=")
    return None


def _match_hints(hints_file: Path, images: Sequence[InputFile]) -> dict[InputFile, Hint]:
    hints_by_name = read_hints(hints_file)
    images_by_name = match_names(hints_by_name, hints_file, images)
    if unmatched := [name for name in hints_by_name if name not in images_by_name]:
        names = format_truncated_list(unmatched)
        log_warning(f"{hints_file} has names that match no single image of this run: {names}")
    hints: dict[InputFile, Hint] = {}
    for name, image in images_by_name.items():
        hints[image] = hints.get(image, NO_HINT).merge_hint(hints_by_name[name])
    return hints
