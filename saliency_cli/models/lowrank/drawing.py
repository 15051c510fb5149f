"""Draw the stages of a low-rank method as a grid of captioned panels."""

from collections.abc import Iterable

import cv2
import numpy as np

from saliency_cli.arrays import (
    Array,
    ColorImage,
    GrayImage,
    Labels,
    normalize_min_max,
    resize_image,
    to_uint8,
)
from saliency_cli.geometry import get_size, scale_size
from saliency_cli.models.lowrank.regions.frame import View

_PANEL_LONG_EDGE, _CAPTION_HEIGHT, _PADDING = 300, 24, 4
_COLUMN_COUNT = 5


def draw_stages(stages: dict[str, Array], result: GrayImage) -> ColorImage:
    """Draw the arrays of `compute_stages` and the final map `result`.

    Each prior is min-max normalized. L and S are drawn on one common scale.
    """
    size = scale_size(get_size(stages["photo"]), _PANEL_LONG_EDGE, min_edge=_PANEL_LONG_EDGE // 2)
    image = resize_image(stages["photo"], size)
    labels: Labels = cv2.resize(stages["labels"], size, interpolation=cv2.INTER_NEAREST)
    panels = {"photo": image, f"{len(stages['prior'])} regions": _draw_boundaries(image, labels)}
    for level, nodes in enumerate(stages.get("tree", [])[1:], 1):
        caption = f"tree level {level}: {nodes.max() + 1} nodes"
        panels[caption] = _draw_boundaries(image, nodes[labels])
    captions = {name: name.replace("_", ": ") for name in stages if name.startswith("prior_")}
    for name, caption in (captions | {"prior": "fused prior"}).items():
        prior = normalize_min_max(stages[name], constant=float(stages[name].any()))
        panels[caption] = to_uint8(prior)[labels]
    if "sparse" in stages:
        if len(panels) % _COLUMN_COUNT == _COLUMN_COUNT - 1:  # Keep L and S in one row.
            panels[""] = np.full_like(image, 255)
        norms = np.abs([stages["low_rank"], stages["sparse"]]).sum(axis=2)
        low_rank, sparse = to_uint8(norms / max(norms.max(), 1e-30))
        panels |= {"low-rank part L": low_rank[labels], "sparse part S": sparse[labels]}
    panels["result"] = to_uint8(
        View(stages["photo"], stages["window"]).crop_and_resize_map(result, size)
    )
    return draw_panel_grid(panels.items())


def draw_panel_grid(
    panels: Iterable[tuple[str, Array]], column_count: int = _COLUMN_COUNT
) -> ColorImage:
    """Arrange `panels` in a grid. Each is a caption and a gray or RGB uint8 image of one size."""
    tiles = [_add_caption(panel, caption) for caption, panel in panels]
    tiles += [np.full_like(tiles[0], 255)] * (-len(tiles) % column_count)
    return np.vstack(
        [np.hstack(tiles[i : i + column_count]) for i in range(0, len(tiles), column_count)]
    )


def _draw_boundaries(image: ColorImage, labels: Labels) -> ColorImage:
    result = image.copy()
    result[1:][labels[1:] != labels[:-1]] = (255, 255, 0)
    result[:, 1:][labels[:, 1:] != labels[:, :-1]] = (255, 255, 0)
    return result


def _add_caption(panel: Array, caption: str) -> ColorImage:
    rgb = panel if panel.ndim == 3 else cv2.cvtColor(panel, cv2.COLOR_GRAY2RGB)
    padding = (_CAPTION_HEIGHT, _PADDING), (_PADDING, _PADDING), (0, 0)
    tile = np.pad(rgb, padding, constant_values=255)
    origin = _PADDING, _CAPTION_HEIGHT - 7
    return cv2.putText(
        tile, caption, origin, cv2.FONT_HERSHEY_SIMPLEX, 0.45, (0, 0, 0), 1, cv2.LINE_AA
    )
