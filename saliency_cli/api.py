"""`Session`, and its methods as functions. docs/python.md describes them."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from saliency_cli.arrays import Array, FloatArray
from saliency_cli.config.loading import apply_settings, load_config, parse_background
from saliency_cli.config.schema import Config
from saliency_cli.cutouts import Cutouts
from saliency_cli.errors import FileError, UsageError
from saliency_cli.geometry import Box
from saliency_cli.io.box_files import NO_HINT, Hint, read_hints
from saliency_cli.io.decode import Source
from saliency_cli.io.digests import get_file_state
from saliency_cli.io.image import ImageLoader
from saliency_cli.maps import MapArray
from saliency_cli.models.base import Model
from saliency_cli.models.registry import load_model
from saliency_cli.pipeline import detect_saliency, extract_cutouts, load_prior

StrPath = str | os.PathLike[str]
Settings = Mapping[str, Any]
Hints = Sequence[float] | Sequence[Sequence[float]] | StrPath
"""A box (x_min, y_min, x_max, y_max), several boxes, or the path of a hints file."""

_NO_MAP_DIRECTORIES = "directories of maps are for the command line; pass prior_map or saliency"


class Session:
    """A loaded method with its settings. Many threads may share one.

    Args:
        method: One of `saliency methods`.
        model: An ONNX file to run instead of the method's network.
        config: A YAML config file.
        settings: Values such as {"regions.count": 300}, which override `config`.

    In every method, `image` is a path, a file's bytes, an open binary file, a Pillow image, or a
    gray, RGB or RGBA array. `hints` is a box (x_min, y_min, x_max, y_max) in pixels, several boxes,
    or a hints file. `prior_map` is a gray image of any size, for a low-rank method. `strokes` is an
    RGBA image with the aspect ratio of `image`: opaque white keeps, and opaque black erases.
    """

    def __init__(
        self,
        method: str | None = None,
        *,
        model: StrPath | None = None,
        config: StrPath | None = None,
        settings: Settings | None = None,
    ) -> None:
        self.config = resolve_config(method, model, config, settings)
        self._model = load_model(self.config)

    @cached_property
    def _model(self) -> Model:
        """Only a session from `_create_lazy_session` loads its model here."""
        return load_model(self.config)

    def detect(
        self,
        image: Source,
        *,
        prior_map: Source | None = None,
        hints: Hints | None = None,
        strokes: Source | None = None,
    ) -> FloatArray:
        """Return the saliency map: (H, W) float32 in [0, 1], at the upright image's size."""
        with _prefix_errors(image):
            hint, loader = self._resolve_hint(image, hints), self._create_loader(image, prior_map)
            saliency = detect_saliency(loader, self._model, hint, prior_map, strokes)[1]
        del loader  # It holds the decoded image, which would add to the peak memory.
        return MapArray.from_map(saliency)

    def extract(self, image: Source, **options: Any) -> Image.Image:
        """Return the cut-out as a Pillow image, RGBA by default. `options` are as in `cutouts`.

        Its `info` holds the `objects`, with their boxes and areas, and the `confidence`.
        """
        with _prefix_errors(image):
            return self._extract_cutouts(image, True, **options).images()[0]

    def extract_bytes(self, image: Source, **options: Any) -> bytes:
        """Return the cut-out as an encoded file, PNG unless the option `format` differs."""
        with _prefix_errors(image):
            (content,) = self._extract_cutouts(image, True, **options).files().values()
        return content

    def cutouts(self, image: Source, **options: Any) -> Cutouts:
        """Return every size and object of an image, with `facts`, `images()` and `files()`.

        `options` are `prior_map`, `hints`, `strokes`, `saliency` (a map to use instead of the
        method's), `background` (a keyword, a color or a path), and the keys of the config's
        `extract` section.
        """
        with _prefix_errors(image):
            return self._extract_cutouts(image, False, **options)

    def explain(self, image: Source, *, prior_map: Source | None = None) -> dict[str, Array]:
        """Return the method's intermediate results by name, and the final `map`."""
        with _prefix_errors(image):
            loader = self._create_loader(image, prior_map)
            decoded, saliency = detect_saliency(loader, self._model, NO_HINT, prior_map)
            prior = load_prior(prior_map, decoded, loader.max_megapixels)
            return {**self._model.explain(decoded, prior), "map": MapArray.from_map(saliency)}

    def _extract_cutouts(
        self,
        image: Source,
        expects_one: bool,
        /,
        *,
        saliency: Source | None = None,
        prior_map: Source | None = None,
        hints: Hints | None = None,
        strokes: Source | None = None,
        background: StrPath | tuple[int, int, int] | None = None,
        **options: Any,
    ) -> Cutouts:
        if "maps" in options:
            raise UsageError(_NO_MAP_DIRECTORIES)
        if saliency is not None and prior_map is not None:
            raise UsageError("saliency replaces the method; omit prior_map")
        if options.get("size") is not None:
            options["size"] = _format_sizes(options["size"])
        if options.get("outline") is not None:
            options["outline"] = _join_values(options["outline"])
        settings = {f"extract.{key}": value for key, value in options.items()}
        settings |= parse_background(background)
        config = apply_settings(self.config, settings) if settings else self.config
        if expects_one and (config.extract.objects == "each" or len(config.extract.sizes) > 1):
            raise UsageError("extract returns one image; for several, call Session.cutouts")
        hint, loader = self._resolve_hint(image, hints), self._create_loader(image, prior_map)
        if strokes is not None and hasattr(strokes, "read"):  # It may be needed twice.
            strokes = strokes.read()
        if saliency is None:
            return extract_cutouts(loader, config, self._model, hint, prior_map, strokes)
        return extract_cutouts(loader, config, None, hint, saliency, strokes)

    def _create_loader(self, image: Source, prior_map: Source | None) -> ImageLoader:
        if prior_map is not None and not self._model.accepts_prior:
            raise UsageError(
                f"prior_map needs a low-rank method such as unified, not {self.config.method}"
            )
        return ImageLoader(image, self.config.input.max_megapixels)

    def _resolve_hint(self, image: Source, hints: Hints | None) -> Hint:
        return find_hint(image, self.config.input.hints if hints is None else hints)


def detect(
    image: Source,
    method: str | None = None,
    *,
    prior_map: Source | None = None,
    hints: Hints | None = None,
    strokes: Source | None = None,
    model: StrPath | None = None,
    config: StrPath | None = None,
    settings: Settings | None = None,
) -> FloatArray:
    """Return the saliency map of `image`: (H, W) float32 in [0, 1]. See `Session`."""
    session = Session(method, model=model, config=config, settings=settings)
    return session.detect(image, prior_map=prior_map, hints=hints, strokes=strokes)


def extract(
    image: Source,
    method: str | None = None,
    *,
    saliency: Source | None = None,
    prior_map: Source | None = None,
    hints: Hints | None = None,
    model: StrPath | None = None,
    config: StrPath | None = None,
    settings: Settings | None = None,
    **options: Any,
) -> Image.Image:
    """Return the cut-out of `image` as a Pillow image, RGBA by default. See `Session.cutouts`."""
    if saliency is not None and (method or model):
        raise UsageError("saliency replaces the method; omit method and model")
    session = _create_lazy_session(resolve_config(method, model, config, settings))
    return session.extract(image, saliency=saliency, prior_map=prior_map, hints=hints, **options)


def explain(
    image: Source,
    method: str | None = None,
    *,
    prior_map: Source | None = None,
    model: StrPath | None = None,
    config: StrPath | None = None,
    settings: Settings | None = None,
) -> dict[str, Array]:
    """Return the method's intermediate results by name. See `Session.explain`."""
    session = Session(method, model=model, config=config, settings=settings)
    return session.explain(image, prior_map=prior_map)


def resolve_config(
    method: str | None, model: StrPath | None, file: StrPath | None, settings: Settings | None
) -> Config:
    """Return the config that the arguments of `Session` describe."""
    overrides = {"method": method, "network.weights": model}
    config = load_config(
        None if file is None else Path(file),
        {**(settings or {}), **{key: value for key, value in overrides.items() if value}},
    )
    if config.priors.maps or config.extract.maps:
        raise UsageError(_NO_MAP_DIRECTORIES)
    return config


def find_hint(image: Source, hints: Hints | None) -> Hint:
    """Return the hint that the boxes or the hints file `hints` give for `image`."""
    if hints is None:
        return NO_HINT
    if not isinstance(hints, str | os.PathLike):
        return _convert_boxes(hints)
    if not isinstance(image, str | os.PathLike):
        raise UsageError("a hints file names images by path; for this image, pass a box")
    parts, hints_path = Path(image).absolute().parts, Path(hints).absolute()
    hints_by_name = _read_hints_cached(hints_path, get_file_state(hints_path))
    # From the absolute path down to the file name, so that the closest match is used.
    names = (Path(image), *(Path(*parts[start:]) for start in range(len(parts))))
    hints_of_names = (hints_by_name.get(str(name).replace("\\", "/")) for name in names)
    return next(filter(None, hints_of_names), NO_HINT)


def _create_lazy_session(config: Config) -> Session:
    """Return a session that loads no model if it is given a saliency map."""
    session = Session.__new__(Session)
    session.config = config
    return session


@lru_cache(maxsize=4)
def _read_hints_cached(path: Path, _file_state: object) -> dict[str, Hint]:
    return read_hints(path)


def _convert_boxes(boxes: Any) -> Hint:
    """Return the hint for one box or a sequence of boxes, or raise UsageError."""
    try:
        corners = np.atleast_2d(np.asarray(boxes, float))
    except TypeError, ValueError:
        corners = np.zeros((1, 1))
    if not corners.size:
        return NO_HINT
    is_pixels = corners.shape[1:] == (4,) and np.isfinite(corners).all() and corners.max() > 1
    if not (is_pixels and (corners[:, :2] < corners[:, 2:]).all()):
        raise UsageError(f"a box is (x_min, y_min, x_max, y_max) in pixels, not {boxes!r:.60}")
    return Hint(tuple(map(Box._make, corners.tolist())))


def _join_values(value: Any) -> str:
    """Return `(12, (255, 0, 0))` as "12,255,0,0", and any other `value` as text."""
    return ",".join(map(_join_values, value)) if isinstance(value, list | tuple) else str(value)


def _format_sizes(size: Any) -> Any:
    """Return `size` with each (width, height) pair as "WxH". The config validates the rest."""
    if not isinstance(size, list | tuple):
        return size
    if len(size) == 2 and all(isinstance(length, int | np.integer | None) for length in size):
        return "x".join("" if length is None else str(length) for length in size)
    return list(map(_format_sizes, size))


@contextmanager
def _prefix_errors(image: Source) -> Iterator[None]:
    """Prefix the message of a FileError with the path of `image`, if it has one."""
    try:
        yield
    except FileError as error:
        if isinstance(image, str | os.PathLike):
            raise FileError(f"{image}: {error}") from error
        raise
