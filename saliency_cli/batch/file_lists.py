"""Resolve the image names in a user's files: the list of --files-from, and box files."""

import codecs
import os
import re
import sys
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from saliency_cli.batch.discover import InputFile
from saliency_cli.errors import UsageError


def read_file_list(list_path: Path) -> list[InputFile]:
    """Return the paths in `list_path`, or on standard input for `-`, split at NULs or else lines.

    A path is relative to the current directory or, failing that, to the list. Its `name` starts
    after its anchor and its last `..`, so that no output lands outside the output directory.
    """
    content = sys.stdin.buffer.read() if list_path == Path("-") else list_path.read_bytes()
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # From PowerShell.
        text = content.decode("utf-16", errors="replace")
    else:
        text = content.decode("utf-8-sig", errors="surrogateescape")
    roots: dict[tuple[str, ...], Path] = {}
    files = []
    for line in filter(str.strip, re.split("\0" if "\0" in text else "[\r\n]", text)):
        # A spreadsheet, or Explorer's "Copy as path", adds spaces and quotes.
        path = Path(line if os.path.lexists(line) else line.strip().strip('"'))
        is_beside_list = not os.path.lexists(path) and os.path.lexists(list_path.parent / path)
        if re.search("[\udc80-\udcff]", line) and not (is_beside_list or os.path.lexists(path)):
            raise UsageError(f"--files-from {list_path} is not UTF-8 text; save the list as UTF-8")
        ends = [n for n, part in enumerate(path.parts, 1) if part in ("..", path.anchor)]
        start = max(ends, default=0)
        parts = (*(list_path.parent.parts if is_beside_list else ()), *path.parts[:start])
        root = roots.get(parts) or roots.setdefault(parts, Path(*parts))
        files.append(InputFile(root, "/".join(path.parts[start:])))
    return files


def match_names(
    names: Iterable[str], box_file: Path, images: Sequence[InputFile]
) -> dict[str, InputFile]:
    """Map each of `names` in `box_file` to the one of `images` that it denotes, if there is one.

    A name is a path relative to `box_file`, to the current directory or to an input directory.
    If no such file exists, it may be the end of exactly one image's path, with any extension.
    """
    real_roots = {root: os.path.realpath(root) for root in {image.root for image in images}}
    by_path: dict[str, InputFile] = {}
    by_name, by_ending = defaultdict(list), defaultdict(list)
    for image in images:
        path = os.path.abspath(str(image))
        by_path[path] = by_path[os.path.join(real_roots[image.root], image.name)] = image
        by_name[image.name].append(image)
        parts = _split_stem(path.replace("\\", "/"))  # As in the names of `box_file`.
        for start in range(len(parts)):
            by_ending[parts[start:]].append(image)

    def find_matches(name: str) -> list[InputFile]:
        paths = [os.path.abspath(box_file.parent / name), os.path.abspath(name)]
        for path in (*paths, *map(os.path.realpath, paths)):
            if path in by_path:
                return [by_path[path]]
        if name in by_name or any(map(os.path.exists, paths)):
            return by_name[name]
        return by_ending[_split_stem(name)]

    return {name: matches[0] for name in names if len(matches := find_matches(name)) == 1}


def _split_stem(path: str) -> tuple[str, ...]:
    """Return the components of `path` in NFC, without the image extension."""
    return tuple(unicodedata.normalize("NFC", InputFile(Path(), path).stem).split("/"))
