"""Give every image a distinct output name."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from itertools import chain, count

from saliency_cli.batch.discover import InputFile


def assign_stems(
    images: Sequence[InputFile],
    is_reserved: Callable[[str], bool] = lambda _: False,
    previous_stems: Mapping[InputFile, str] | None = None,
    taken_stems: Container[str] = (),
) -> dict[InputFile, str]:
    """Return the path of each image's outputs relative to the output directory, without suffix.

    That is the image's own stem, unless another image shares it or it `is_reserved`. Then it is
    the image's name, followed by `.2`, `.3` and so on if that is in use or in `taken_stems`.
    An image in `previous_stems` keeps that stem, if no other image needs it.
    """
    use_counts = Counter(fold_name(image.stem) for image in images)

    def reserve_stem(stem: str) -> bool:
        is_free = not use_counts[fold_name(stem)] and not is_reserved(stem)
        use_counts[fold_name(stem)] += is_free
        return is_free

    stems = {image: stem for image, stem in (previous_stems or {}).items() if reserve_stem(stem)}
    # One counter per name, so that N images of one name take N steps.
    endings: dict[str, Iterator[str]] = {}
    for image in images:
        if image in stems:
            continue
        stem = image.stem
        if use_counts[fold_name(stem)] > 1 or is_reserved(stem):
            unused = endings.setdefault(
                fold_name(image.name), chain([""], map(".{}".format, count(2)))
            )
            candidates = (image.name + ending for ending in unused)
            stem = next(c for c in candidates if c not in taken_stems and reserve_stem(c))
        stems[image] = stem
    return stems


def fold_name(name: str) -> str:
    """Return `name` without case and Unicode form, which many file systems ignore."""
    return unicodedata.normalize("NFC", name).casefold()
