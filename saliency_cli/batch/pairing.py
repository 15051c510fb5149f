"""Pair the files of two directories by name: images, masks and maps."""

import os
import posixpath
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from saliency_cli.batch.discover import InputFile, list_images
from saliency_cli.errors import UsageError, format_truncated_list
from saliency_cli.io.tags import PLOT_TAG, read_tag

_normalize = partial(unicodedata.normalize, "NFC")


class FileIndex:
    """The images below `directory` by key: the relative path without extension or pattern text.

    Args:
        pattern: Selects files, as in `*_RC.png`, where the star is the name. Without a star it
            is a suffix.
        option: The command-line option that sets `pattern`, for messages.
        excluded: Files in `directory` that have another role, such as masks among images.
    """

    def __init__(
        self,
        directory: Path,
        pattern: str = "*",
        *,
        option: str | None,
        excluded: Iterable[Path] = (),
    ) -> None:
        if not directory.is_dir():
            raise UsageError(f"{directory}: no such directory")
        self._option = option
        self.files: dict[str, list[InputFile]] = defaultdict(list)
        prefix, _, suffix = map(re.escape, pattern.rpartition("*"))
        regex = re.compile(f"(.*/)?{prefix}([^/]+){suffix}", re.IGNORECASE)
        excluded_paths = set(map(os.path.abspath, excluded))
        for file in list_images(directory):
            match, path = regex.fullmatch(file.stem) or regex.fullmatch(file.name), str(file)
            if match and os.path.abspath(path) not in excluded_paths and read_tag(path) != PLOT_TAG:
                self.files[_normalize((match[1] or "") + match[2])].append(file)
        if not self.files:
            raise UsageError(f"no images in {directory}" + f" match {pattern}" * (pattern != "*"))
        self._keys_by_basename: dict[str, list[str]] = defaultdict(list)
        for key in self.files:
            self._keys_by_basename[posixpath.basename(key)].append(key)

    def get_file(self, key: str) -> InputFile:
        """Return the file with this `key`. Raise UsageError if there are several."""
        first, *others = self.files[key]
        if others:
            examples = (f"{self._option}'*{file.path.suffix}'" for file in (first, others[0]))
            remedy = f"select one, as in {' or '.join(examples)}" if self._option else "move one"
            raise UsageError(f"{first.path} and {others[0].path} have the same name; {remedy}")
        return first

    def match_keys(self, keys: Sequence[str]) -> list[Path | None]:
        """Return for each of `keys` the file with that key, or None.

        A file in a flatter or deeper layout matches if its basename is unique on both sides.
        """
        keys = list(map(_normalize, keys))
        key_counts, basename_counts = Counter(keys), Counter(map(posixpath.basename, keys))

        def match_key(key: str) -> Path | None:
            if key in self.files:
                return self.get_file(key).path if key_counts[key] == 1 else None
            basename = posixpath.basename(key)
            candidates = self._keys_by_basename[basename]
            if basename_counts[basename] > 1 or len(candidates) != 1:
                return None
            shorter, longer = sorted((set(k.split("/")) for k in (key, *candidates)), key=len)
            return self.get_file(candidates[0]).path if shorter <= longer else None

        return list(map(match_key, keys))

    def explain_mismatch(self, key: str) -> str:
        """Return a sentence on why no file matches `key`, with the option that would pair it."""
        basename = posixpath.basename(key)
        similar = [other for other in self.files if basename in posixpath.basename(other)]
        if self._keys_by_basename[basename]:
            return f"The name {basename} is not unique, so it cannot be paired by the name alone."
        names = format_truncated_list([self.files[k][0].name for k in similar or self.files], 3)
        pattern = (
            posixpath.basename(similar[0]).replace(basename, "*", 1) if similar else "*_suffix"
        )
        return f"The directory has {names}. Names that differ pair by {self._option}'{pattern}'."
