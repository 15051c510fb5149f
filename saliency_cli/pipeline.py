"""One image from top to bottom. The Python API and the batch workers both call this module.

`detect_saliency` is all of `saliency detect`. `saliency extract` is `extract_cutouts`, which finds
the alpha, followed by `Cutouts.files`, which renders and encodes each output.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
from msgspec.structs import replace

from saliency_cli.arrays import GrayImage, clear_outside_boxes
from saliency_cli.compositing.confidence import estimate_confidence
from saliency_cli.compositing.layout import compute_required_long_edge
from saliency_cli.compositing.objects import Objects, threshold_map
from saliency_cli.compositing.rendering import Style
from saliency_cli.compositing.viewport import resample_image
from saliency_cli.config.schema import Config, Extract
from saliency_cli.cutouts import Cutouts, create_layout, create_style
from saliency_cli.geometry import Box, get_size, limit_size
from saliency_cli.io.box_files import NO_HINT, Hint
from saliency_cli.io.decode import Source
from saliency_cli.io.image import ImageLoader, InputImage
from saliency_cli.io.strokes import load_strokes
from saliency_cli.io.user_maps import read_user_map
from saliency_cli.maps import SaliencyMap
from saliency_cli.matting.alpha import estimate_alpha
from saliency_cli.matting.refiner import Refiner, load_refiner
from saliency_cli.models.base import Model
from saliency_cli.models.prediction import predict_saliency
from saliency_cli.models.registry import load_hinted_model
from saliency_cli.models.stage_cache import run_stage
from saliency_cli.weights.paths import get_refiner_path

_MIN_MATTING_LONG_EDGE = 640
"""However small the outputs are, an image is matted at this size or at its own."""


def detect_saliency(
    loader: ImageLoader,
    model: Model,
    hint: Hint = NO_HINT,
    prior_source: Source | None = None,
    strokes: Source | None = None,
) -> tuple[InputImage, SaliencyMap]:
    """Return the image, decoded at the size that the model needs, and its full-size uint8 map.

    Args:
        loader: The image file or array.
        model: A loaded model. If `hint` names a method, that method runs instead.
        hint: The user's boxes, method and strokes files for this image.
        prior_source: The user's gray prior map, which only a low-rank method takes.
        strokes: An RGBA image of strokes, which covers those of `hint`.
    """
    model = load_hinted_model(hint.method, model.config) if hint.method else model
    needs_all_pixels = hint.boxes or model.config.edges.follow
    long_edge = None if needs_all_pixels else model.min_long_edge
    image = run_stage("decode", [loader], long_edge, lambda: loader.load_image(long_edge))
    hint.check_boxes(image.size)
    prior = run_stage(
        "user_prior",
        [image],
        prior_source,
        lambda: load_prior(prior_source, image, loader.max_megapixels),
    )
    saliency = predict_saliency(model, image, hint.boxes, prior)
    if sources := _list_stroke_sources(hint, strokes):
        from saliency_cli.corrections import apply_strokes

        masks = load_strokes(sources, image.size, image.size, loader.max_megapixels)
        values, _ = apply_strokes(image, saliency, saliency.values, masks)
        saliency = SaliencyMap(values, saliency.kind)
    return image, saliency


def extract_cutouts(
    loader: ImageLoader,
    config: Config,
    model: Model | None,
    hint: Hint = NO_HINT,
    map_source: Source | None = None,
    strokes: Source | None = None,
) -> Cutouts:
    """Find the objects of an image, ready to be rendered in every size of `config.extract`.

    Args:
        loader: The image file or array.
        config: The `extract` and `refiner` sections apply.
        model: A loaded model, or None to use the saliency map `map_source` instead.
        hint: The user's boxes, method, strokes files and selection of objects for this image.
        map_source: The user's map: the prior of `model`, or else the saliency map itself.
        strokes: An RGBA image of strokes, which covers those of `hint`.
    """
    style, refiner = load_extract_resources(config)
    # Strokes apply to the finished alpha, so a review caches the map and that alpha.
    map_hint = Hint(hint.boxes, hint.method)
    find_map = partial(_find_map, loader, config, model, map_hint, map_source)
    image, saliency = run_stage("map", [loader], (config, map_hint, map_source), find_map)
    settings = replace(config.extract, objects=hint.objects or config.extract.objects)
    sources = _list_stroke_sources(hint, strokes)
    find_objects = partial(_decode_and_find_objects, loader, saliency, settings, refiner, hint)

    # For small outputs, the image is decoded and matted only at the resolution that they need.
    long_edge = max(image.size)
    if settings.sizes:
        long_edge = _choose_long_edge(Objects(threshold_map(saliency, image.size)), image, settings)
    image, objects, saliency = find_objects(sources, long_edge)
    # The thresholded map may have held small components that widened the frame.
    if settings.sizes and (needed := _choose_long_edge(objects, image, settings)) > 1.1 * long_edge:
        image, objects, saliency = find_objects(sources, needed)
    if sources and settings.objects == "largest":  # The alpha holds only the selected objects.
        settings = replace(settings, objects="all")
    # The confidence is the cut-out's predicted IoU with the true object.
    is_unchanged = objects.alpha is image.alpha and objects.count > 0
    confidence = 1.0 if is_unchanged else estimate_confidence(saliency, objects.alpha)
    if sources and objects.count:  # The user has seen and corrected this cut-out.
        settings = replace(settings, min_confidence=0)
    config = replace(config, extract=settings)
    return Cutouts(image, objects, confidence, style, config, saliency)


def _find_map(
    loader: ImageLoader,
    config: Config,
    model: Model | None,
    hint: Hint,
    map_source: Source | None,
) -> tuple[InputImage, SaliencyMap]:
    """Return the image, and its map from `model` or else from `map_source`."""
    settings = config.extract
    if hint.method and not model:
        model, map_source = load_hinted_model(hint.method, config), None
    if model:
        image, saliency = detect_saliency(loader, model, hint, map_source)
    else:
        assert map_source is not None
        image = loader.load_image(_MIN_MATTING_LONG_EDGE if settings.sizes else None)
        saliency = read_user_map(map_source, image, loader.max_megapixels)
        if hint.boxes:
            hint.check_boxes(image.size)
            values = clear_outside_boxes(saliency.to_gray(image.size), hint.boxes)
            saliency = SaliencyMap(values, saliency.kind)
    if settings.rule == "matte" and saliency.kind in ("probability", "score"):
        # No later step needs more of such a map, so it is downsampled once.
        coarse_size = limit_size(image.size, _MIN_MATTING_LONG_EDGE)
        saliency = SaliencyMap(saliency.to_gray(coarse_size), saliency.kind)
    return image, saliency


def load_prior(source: Source | None, image: InputImage, max_megapixels: float) -> GrayImage | None:
    """Return the user's prior map `source` for `image`, at the map's own size."""
    return None if source is None else read_user_map(source, image, max_megapixels).values


def load_extract_resources(config: Config) -> tuple[Style, Refiner | None]:
    """Return the style and the cached refiner. Raise UsageError if no output could be made."""
    style, is_matted = create_style(config), config.extract.rule == "matte"
    return style, load_refiner(get_refiner_path(config)) if is_matted else None


def _list_stroke_sources(hint: Hint, strokes: Source | None) -> list[Source]:
    return [*hint.strokes] if strokes is None else [*hint.strokes, strokes]


def _decode_and_find_objects(
    loader: ImageLoader,
    saliency: SaliencyMap,
    settings: Extract,
    refiner: Refiner | None,
    hint: Hint,
    stroke_sources: Sequence[Source],
    long_edge: int,
) -> tuple[InputImage, Objects, SaliencyMap]:
    """Return the image, the objects in its alpha, and `saliency`, all corrected by the strokes."""
    estimate = partial(_decode_and_estimate_alpha, loader, long_edge, settings, refiner)
    image, alpha = run_stage(
        "alpha", [saliency], long_edge, partial(estimate, hint.boxes, saliency)
    )
    if stroke_sources:
        from saliency_cli.corrections import apply_strokes, select_largest_object

        masks = load_strokes(stroke_sources, image.size, get_size(alpha), loader.max_megapixels)
        whole_image = [Box(0, 0, *image.size)]  # It marks the map as the user's selection.
        refine_edges = (lambda coarse: estimate(whole_image, coarse)[1]) if refiner else None
        alpha, saliency = apply_strokes(image, saliency, alpha, masks, refine_edges)
        if settings.hard_edges or (not refiner and image.alpha is None):
            alpha = (alpha > 127) * np.uint8(255)
        if settings.objects == "largest":
            alpha = select_largest_object(alpha, masks)
    return image, Objects(alpha), saliency


def _decode_and_estimate_alpha(
    loader: ImageLoader,
    long_edge: int,
    settings: Extract,
    refiner: Refiner | None,
    boxes: Sequence[Box],
    saliency: SaliencyMap,
) -> tuple[InputImage, GrayImage]:
    """Decode at least `long_edge` pixels, and return the image and its alpha.

    `settings.rule` selects matting or thresholding. `image.size` is always the file's size, and
    `image.pixels` may be smaller.
    """
    request = long_edge if settings.sizes else None
    image = run_stage("decode", [loader], request, lambda: loader.load_image(request))
    decoded_size = get_size(image.pixels)
    # A thumbnail needs only the position of the object.
    long_edge = _MIN_MATTING_LONG_EDGE if settings.keeps_background else long_edge
    small_image = image.resize(limit_size(decoded_size, long_edge))
    alpha = estimate_alpha(
        small_image,
        saliency,
        settings.rule,
        refiner=refiner,
        threshold=settings.level,
        hard_edges=settings.hard_edges,
        is_hinted=bool(boxes),
    )
    if image.alpha is not None and np.array_equal(alpha, np.asarray(small_image.alpha)):
        alpha = image.alpha  # The image is a cut-out already.
    alpha = resample_image(alpha, decoded_size)
    if boxes:  # A box that cuts through an object leaves no edge at which matting stops.
        alpha = clear_outside_boxes(
            alpha, [b.scale_coordinates(image.size, decoded_size) for b in boxes]
        )
    return image, alpha


def _choose_long_edge(objects: Objects, image: InputImage, settings: Extract) -> int:
    """Return the long edge of `image` at the scale of the output that shows it largest."""
    alphas = objects.select_alphas(settings.objects, trim_low_alpha=bool(settings.fill))
    long_edge = compute_required_long_edge(alphas, create_layout(settings), settings.sizes)
    return min(max(long_edge, _MIN_MATTING_LONG_EDGE), max(image.size))
