"""Find the images and masks of a dataset, in the plain layout or in an official archive's."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from saliency_cli.batch.discover import InputFile
from saliency_cli.batch.pairing import FileIndex
from saliency_cli.errors import UsageError, format_truncated_list

_DIRECTORY_PATTERNS = {
    "images": re.compile(r"images?|imgs?|photos", re.IGNORECASE),
    "masks": re.compile(r"(binary)?masks?|ground.?truth|gt", re.IGNORECASE),
}
_MAX_DEPTH = 4


class Layout(NamedTuple):
    """The files of a dataset. `images` and `masks` have the same keys: the samples' names."""

    name: str
    image_directory: Path
    mask_directory: Path
    images: dict[str, InputFile]
    masks: dict[str, Path]


def read_layout(
    name: str, directory: Path, mask_pattern: str = "*", *, allow_missing: bool = False
) -> Layout:
    """Pair the images and masks below `directory`, without decoding them.

    Raises:
        UsageError: There are no images or no masks or, unless `allow_missing`, one is unpaired.
    """
    if not os.path.isdir(directory):
        raise UsageError(f"the dataset {directory} is not a directory")
    image_directory, mask_directory = (_find_directory(directory, r) for r in _DIRECTORY_PATTERNS)
    # The archive of PASCAL-S also holds other datasets.
    if image_directory.name == "imgs" and (image_directory / "pascal").is_dir():
        image_directory, mask_directory = image_directory / "pascal", mask_directory / "pascal"
    image_index = FileIndex(image_directory, option=None)
    mask_index = FileIndex(mask_directory, mask_pattern, option="--mask-pattern ")
    keys = list(mask_index.files)
    files_by_path = {file.path: file for files in image_index.files.values() for file in files}
    matches = zip(keys, image_index.match_keys(keys), strict=True)
    images = {key: files_by_path[path] for key, path in matches if path}

    unpaired_images = sorted(file.name for file in {*files_by_path.values()} - {*images.values()})
    if mask_directory.name.lower() == "binarymasks":  # MSRA-1000 labels 1000 of MSRA's images.
        unpaired_images = []
    unpaired_masks = [key for key in keys if key not in images]
    problems = [
        f"{location} has no {description} {format_truncated_list(names)}"
        for location, description, names in (
            (mask_directory, "mask for the images", unpaired_images),
            (image_directory, "image for the masks", unpaired_masks),
        )
        if names
    ]
    if problems and not (allow_missing and images):
        remedy = "--allow-missing skips them" if images else "Names that differ need --mask-pattern"
        raise UsageError(". ".join([*problems, remedy]))
    masks = {key: mask_index.get_file(key).path for key in images}
    return Layout(name, image_directory, mask_directory, images, masks)


def _find_directory(root: Path, role: str) -> Path:
    """Return the shallowest directory below `root` whose name matches the pattern of `role`."""
    parents = [root]
    for _ in range(_MAX_DEPTH):
        children = [child for parent in parents for child in _list_subdirectories(parent)]
        matches = [child for child in children if _DIRECTORY_PATTERNS[role].fullmatch(child.name)]
        if len(matches) > 1:
            names = format_truncated_list([str(path.relative_to(root)) for path in matches])
            raise UsageError(
                f"{root} has several directories of {role} ({names}); give one dataset"
            )
        if matches:
            return matches[0]
        parents = children
    raise UsageError(f"the dataset {root} has no directory {role}/; it needs images/ and masks/")


def _list_subdirectories(directory: Path) -> list[Path]:
    """Omit hidden ones, and `algmaps`, where the archive of PASCAL-S has other programs' maps."""
    _, names, _ = next(os.walk(directory), ("", [], []))
    return [directory / name for name in sorted(names) if not re.match(r"\.|__|algmaps$", name)]
