"""`saliency_cli.evaluate`, which docs/python.md describes."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from saliency_cli.batch.runner import Runner
from saliency_cli.config.loading import load_config
from saliency_cli.errors import SaliencyError, UsageError
from saliency_cli.evaluation.results import Evaluation
from saliency_cli.evaluation.run import run_evaluation

PathLike = str | os.PathLike[str]
Images = PathLike | Iterable[Any]


def evaluate(
    maps: Images | Mapping[str, Images] = (),
    truth: Images | None = None,
    *,
    out: PathLike | None = None,
    photos: Images | None = None,
    jobs: int | None = None,
    config: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    **options: Any,
) -> Evaluation:
    """Score saliency maps against ground-truth masks.

    Maps, masks and photos are each a directory, paired by file name, or a sequence of arrays,
    Pillow images or files, paired by index. A map or a mask is an (H, W) array of bool, uint8,
    uint16, or floats in [0, 1], and an (N, H, W) array is a sequence. Floats are rounded to 8 bits,
    as in a saved map.

    Args:
        maps: One method's maps, a list with those of several methods, or a mapping by method name.
        truth: The ground-truth masks.
        out: The directory for the report. Without it, no file is written.
        photos: The input images, for the segment metrics and the comparison grid.
        jobs: The number of worker processes, as in joblib: -1 is every core.
        config: A YAML config file.
        settings: Config values by dotted key, which override the file.
        **options: Keys of the config's `evaluate` section, such as `measures=["max_f"]`.

    Returns:
        The results. Their `summary` holds the rows of `summary.csv`.

    Raises:
        FileError: An image cannot be read.
        SaliencyError: The results deviate from the stored summary `expect`.
    """
    overrides = {**(settings or {}), **{f"evaluate.{key}": value for key, value in options.items()}}
    evaluation = run_evaluation(
        _normalize_method_maps(maps),
        None if truth is None else _normalize_images(truth),
        None if photos is None else _normalize_images(photos),
        None if out is None else Path(out),
        load_config(None if config is None else Path(config), overrides),
        Runner(jobs),
    )
    if evaluation.violations:
        raise SaliencyError("\n".join(evaluation.violations))
    return evaluation


def _normalize_method_maps(maps: Any) -> Any:
    """Return the `_normalize_images` of each method, as a list or as a dict by method name."""
    if isinstance(maps, Mapping):
        return {str(name): _normalize_images(images) for name, images in maps.items()}
    if isinstance(maps, Iterable) and not isinstance(maps, str) and not hasattr(maps, "shape"):
        maps = list(maps)
        if all(isinstance(images, list | tuple | str | os.PathLike) for images in maps):
            return [_normalize_images(images) for images in maps]
    return [_normalize_images(maps)]


def _normalize_images(images: Any) -> Path | list[Any]:
    """Return a directory as a Path, and one image or an iterable of images as a list."""
    if isinstance(images, str | os.PathLike):
        return Path(images)
    shape = getattr(images, "shape", ())
    if isinstance(images, bytes | Image.Image) or len(shape) == 2 or shape[2:] in ((3,), (4,)):
        images = [images]
    if isinstance(images, Mapping) or not isinstance(images, Iterable):
        raise UsageError(
            f"expected a directory or a sequence of images, not {type(images).__name__}"
        )
    return [_normalize_image(image) for image in images]


def _normalize_image(image: Any) -> Any:
    """Make a path absolute, and convert a tensor to an array without a leading channel axis."""
    if isinstance(image, str | os.PathLike):
        return Path(image).absolute()
    if isinstance(image, bytes | Image.Image):
        return image
    array = np.asarray(image)
    is_channel_first = array.ndim == 3 and len(array) == 1 and array.shape[2] > 4
    return array[0] if is_channel_first else array
