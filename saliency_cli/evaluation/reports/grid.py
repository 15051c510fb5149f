"""The comparison grid: one row per sample, with its image, its mask and each method's map."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from saliency_cli.arrays import Array, ColorImage, resize_image, to_uint8
from saliency_cli.config.schema import Config
from saliency_cli.evaluation.datasets import Sample
from saliency_cli.evaluation.metrics.pair import Prediction
from saliency_cli.evaluation.results import ScoredDataset, replace_unprintable
from saliency_cli.geometry import Size, get_size
from saliency_cli.io.figures import (
    DOTS_PER_INCH,
    LINE_SPACING,
    disable_markup,
    get_line_height,
    wrap_label,
)
from saliency_cli.io.image import load_image
from saliency_cli.io.masks import read_map, read_mask

_CELL_WIDTH, _MAX_CELL_HEIGHT, _GAP = 240, 360, 6  # Pixels.
_MAX_SHORT_TITLE_LENGTH = 24
_MISSING_MAP_GRAY = 220


def select_grid_samples(dataset: ScoredDataset, config: Config) -> list[Sample]:
    """Return the samples named in `evaluate.grid`, or else `evaluate.grid_rows` stratified ones.

    For those, the samples are sorted from easy to hard and split into one stratum per row. Each
    stratum contributes the sample on which the methods differ most, so no method is favored. With
    one method and no input images there is nothing to compare, and none is selected.
    """
    is_readable = np.any([scores.is_scored for scores in dataset.methods.values()], axis=0)
    indices = [i for name in config.evaluate.grid for i in dataset.find_sample_indices(name)]
    if samples := [dataset.samples[index] for index in indices if is_readable[index]]:
        return samples
    # An empty mask scores 0 with any map, so it would rank as the hardest.
    candidates = np.flatnonzero(dataset.is_scored_by_all & (dataset.foreground_fractions > 0))
    row_count = min(config.evaluate.grid_rows, len(candidates))
    if not row_count or not (dataset.has_images or len(dataset.methods) > 1):
        return []
    mean_f = np.array([scores.mean_f for scores in dataset.methods.values()])
    ranked = candidates[np.argsort(-mean_f.mean(axis=0)[candidates], kind="stable")]
    deviations = mean_f.std(axis=0)
    # After the roll, a tie (as with one method) selects the median of the stratum.
    strata = [np.roll(part, -(len(part) // 2)) for part in np.array_split(ranked, row_count)]
    return [dataset.samples[stratum[deviations[stratum].argmax()]] for stratum in strata]


def draw_grid(samples: Sequence[Sample], method_names: Sequence[str], config: Config) -> Axes:
    """Draw `samples` as one raster image, under column headings that remain text in a PDF."""
    mosaic = np.vstack([_render_row(sample, config) for sample in samples])[_GAP:]
    titles = ["Photo"] * (samples[0].image is not None) + ["Mask", *method_names]
    font_size = "x-small" if max(map(len, titles)) > _MAX_SHORT_TITLE_LENGTH else "medium"
    line_height = get_line_height(font_size)
    width, height = np.divide(get_size(mosaic), DOTS_PER_INCH)
    # A character is about half a line height wide.
    max_line_length = max(int(2 * _CELL_WIDTH / DOTS_PER_INCH / line_height), 1)
    titles = [wrap_label(replace_unprintable(title), max_line_length) for title in titles]
    heading_height = line_height * (1.5 + LINE_SPACING * max(title.count("\n") for title in titles))
    figure = Figure(figsize=(width, height + heading_height))
    axes = figure.add_axes((0, 0, 1, height / (height + heading_height)))
    axes.set_axis_off()
    axes.imshow(mosaic, interpolation="none", aspect="auto")
    for column, title in enumerate(titles):
        center = column * (_CELL_WIDTH + _GAP) + _CELL_WIDTH / 2
        disable_markup(
            axes.text(center, -_GAP, title, ha="center", va="bottom", fontsize=font_size)
        )
    return axes


def load_thumbnails(sample: Sample, max_size: Size, config: Config) -> list[Array | None]:
    """Return the image (H, W, 3), the mask and each normalized map (H, W), scaled to `max_size`.

    All are uint8 and have the mask's aspect ratio. A missing image or map is None.
    """
    limit = config.input.max_megapixels
    mask = read_mask(sample.mask, limit, config.masks.level) * np.uint8(255)
    scale = np.divide(max_size, get_size(mask)).min()
    size = max(round(mask.shape[1] * scale), 1), max(round(mask.shape[0] * scale), 1)
    image = None
    if sample.image is not None:
        image = load_image(sample.image, limit, min_long_edge=max(size)).resize_to_srgb(size)
    maps = [
        None
        if source is None
        else to_uint8(resize_image(Prediction(read_map(source, limit)).normalize_pixels(), size))
        for source in sample.maps
    ]
    return [image, resize_image(mask, size), *maps]


def _render_row(sample: Sample, config: Config) -> ColorImage:
    image, mask, *maps = load_thumbnails(sample, (_CELL_WIDTH, _MAX_CELL_HEIGHT), config)
    cells = [mask, *maps] if image is None else [image, mask, *maps]
    width, height = get_size(mask)
    row = np.full((height + _GAP, len(cells) * (_CELL_WIDTH + _GAP) - _GAP, 3), 255, np.uint8)
    for column, cell in enumerate(cells):
        left = column * (_CELL_WIDTH + _GAP) + (_CELL_WIDTH - width) // 2
        row[_GAP:, left : left + width] = _MISSING_MAP_GRAY if cell is None else np.atleast_3d(cell)
    return row
