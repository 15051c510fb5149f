"""Find the images among the paths that the user gives."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from saliency_cli.errors import UsageError
from saliency_cli.io.digests import get_file_id
from saliency_cli.io.formats import HEADER_LENGTH, detect_format
from saliency_cli.io.tags import read_tag
from saliency_cli.log import log_warning

IMAGE_EXTENSIONS = frozenset(
    ".jpg .jpeg .jpe .jfif .png .bmp .tif .tiff .webp .gif .avif .heic .heif .hif "
    ".pbm .pgm .ppm .pnm".split()
)
_UNRELIABLE_FORMATS = (None, "raw", "tiff", "ppm")
"""Not accepted without an image extension: raw files begin like TIFF, and text can like PPM."""


class InputFile(NamedTuple):
    """A file below an input directory. Its output mirrors `name`."""

    root: Path
    name: str
    """The path relative to `root`, with forward slashes."""

    def __str__(self) -> str:
        return os.path.join(*self).removeprefix(f".{os.sep}")

    @property
    def path(self) -> Path:
        return self.root / self.name

    @property
    def stem(self) -> str:
        """`name` without its image extension."""
        stem, extension = os.path.splitext(self.name)
        return stem if extension.lower() in IMAGE_EXTENSIONS else self.name


class ImageFinder:
    """Finds images, and collects the reason for each path that it omits."""

    def __init__(self) -> None:
        self.ignored: dict[InputFile, str] = {}
        self.unreadable: dict[InputFile, str] = {}

    def find_images(
        self,
        paths: Sequence[Path],
        output_directory: Path | None = None,
        listed_files: Sequence[InputFile] = (),
    ) -> list[InputFile]:
        """Return each image that `paths` or `listed_files` name or contain, once."""
        candidates = []
        for path in paths:
            if os.path.isdir(path):
                candidates += self._exclude_outputs(self.walk_directory(path), output_directory)
            elif os.path.isfile(path):
                candidates.append(InputFile(path.parent, path.name))
            else:
                raise UsageError(f"{path}: no such file or directory")
        candidates += self._exclude_outputs(self._expand_list(listed_files), output_directory)
        real_roots = {root: os.path.realpath(root) for root in {file.root for file in candidates}}
        images: dict[str, InputFile] = {}
        for image in candidates:
            images.setdefault(os.path.join(real_roots[image.root], image.name), image)
            self.ignored.pop(image, None)
        if not images and (paths or listed_files):
            raise UsageError(f"no images in {', '.join(map(str, paths)) or 'the list'}")
        return list(images.values())

    def walk_directory(self, root: Path, start: str = "") -> Iterator[InputFile]:
        """Yield the images below `root / start` in a deterministic order, following links."""
        queue, visited = deque([start]), set()
        while queue:
            prefix = queue.popleft()
            if (file_id := get_file_id(root / prefix)) and file_id in visited:
                continue
            visited.add(file_id)
            try:
                entries = sorted(os.scandir(root / prefix), key=lambda entry: entry.name)
            except OSError as error:
                if not prefix:
                    raise UsageError(f"cannot list {root}: {error.strerror}") from error
                self.unreadable[InputFile(root, prefix[:-1])] = f"cannot list it: {error.strerror}"
                continue
            subdirectories = []
            for entry in entries:
                is_hidden = entry.name.startswith(".")
                if not is_hidden and entry.is_symlink() and os.path.isdir(entry):
                    queue.append(f"{prefix}{entry.name}/")  # Last, so that real names come first.
                elif not is_hidden and entry.is_dir(follow_symlinks=False):
                    subdirectories.append(f"{prefix}{entry.name}/")
                elif self._accept_file(file := InputFile(root, prefix + entry.name), entry.path):
                    yield file
            queue.extendleft(reversed(subdirectories))

    def _expand_list(self, listed_files: Iterable[InputFile]) -> Iterator[InputFile]:
        for file in listed_files:
            if os.path.isdir(path := str(file)):
                yield from self.walk_directory(file.root, file.name and f"{file.name}/")
            elif not os.path.lexists(path) or self._accept_file(file, path):
                yield file

    def _accept_file(self, file: InputFile, path: str) -> bool:
        """Return whether `file` is an image. If it is not, add it to `ignored`."""
        name = os.path.basename(path)
        is_image = os.path.splitext(name)[1].lower() in IMAGE_EXTENSIONS
        if name.startswith(".") or not os.path.isfile(path):
            # A broken link is accepted, so that it is reported as a failure.
            is_image = is_image and not name.startswith(".") and not os.path.exists(path)
        elif not is_image and os.access(path, os.R_OK):
            with open(path, "rb") as stream:
                is_image = detect_format(stream.read(HEADER_LENGTH)) not in _UNRELIABLE_FORMATS
        if not (is_image or name.startswith((".saliency", "saliency-run."))):
            self.ignored[file] = "hidden" if name.startswith(".") else "not an image"
        return is_image

    def _exclude_outputs(
        self, files: Iterable[InputFile], output_directory: Path | None
    ) -> list[InputFile]:
        """Return `files` without those that this tool wrote.

        If all are such files, return those outside `output_directory`.
        """
        images: list[InputFile] = []
        outputs: list[InputFile] = []
        for file in files:
            (outputs if read_tag(str(file)) else images).append(file)
        self.ignored.update(dict.fromkeys(outputs, "an output of saliency"))
        if output_directory:
            prefix = os.path.join(os.path.realpath(output_directory), "")
            outputs = [o for o in outputs if not os.path.realpath(str(o)).startswith(prefix)]
        if images and outputs:
            log_warning(f"Ignoring {len(outputs)} outputs of saliency, such as {outputs[0]}")
        return images or outputs


def list_images(directory: Path) -> list[InputFile]:
    """Return all images below `directory`, and log each subdirectory that cannot be listed."""
    finder = ImageFinder()
    images = list(finder.walk_directory(directory))
    for subdirectory, reason in finder.unreadable.items():
        log_warning(f"{subdirectory}: {reason}")
    return images
