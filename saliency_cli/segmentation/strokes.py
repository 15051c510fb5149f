"""Spread the user's keep and erase strokes to the parts of an image that they mark.

This is the random walker (Grady 2006) on superpixels, with absorption. A walk moves between
similar neighbors, and is absorbed sooner where the image differs from the stroke and where the map
is confident. A superpixel changes if most walks from it reach the stroke.
"""

from typing import NamedTuple

import cv2
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import spsolve

from saliency_cli.arrays import (
    Array,
    ColorImage,
    GrayImage,
    Labels,
    Mask,
    compute_squared_distances,
    resize_image,
)
from saliency_cli.geometry import Size, get_size
from saliency_cli.segmentation.cells import compute_grid_size
from saliency_cli.segmentation.color_spaces import to_lab
from saliency_cli.segmentation.slic import segment_slic

_SUPERPIXEL_COUNT, _CELL_SIZE, _COMPACTNESS = 1500, 8, 10
_ALPHA_TOLERANCE = 25
"""A superpixel whose mean alpha is this close to what a stroke asks for is already right."""

# These were tuned on DUTS-TR's validation images. Distances are in Lab units.
_LOG_ODDS_WEIGHT = 3
"""The distance that one unit of the map's log-odds counts as."""
_EDGE_SIGMA, _MIN_AFFINITY = 7, 0.01
_MIN_ABSORPTION, _MAX_ABSORPTION, _STROKE_SIGMA = 0.0002, 0.01, 15
_REFERENCE_LOG_ODDS = 5
_MIN_SUPPORT = 0.15
"""A color that a stroke covers less than this fraction as much as its main color is an overshoot,
from which it does not spread."""


class _Graph(NamedTuple):
    """N superpixels, none of which crosses the outline of the alpha."""

    labels: Labels
    areas: Array
    """(N,) in cells."""
    features: Array
    """(N, 4): the mean Lab color, and the map's weighted log-odds."""
    affinities: sparse.csr_array

    def average_values(self, values: Array) -> Array:
        """Return the (N,) means of `values`, which has the shape of `labels`."""
        return np.bincount(self.labels.ravel(), values.ravel()) / (self.areas * _CELL_SIZE**2)


def compute_working_size(image_size: Size) -> Size:
    """Return the size at which `spread_strokes` works on an image of `image_size`."""
    column_count, row_count = compute_grid_size(image_size, _SUPERPIXEL_COUNT)
    return column_count * _CELL_SIZE, row_count * _CELL_SIZE


def spread_strokes(
    rgb: ColorImage, saliency: GrayImage, alpha: GrayImage, keep: GrayImage, erase: GrayImage
) -> tuple[Mask, Mask]:
    """Return the disjoint (h, w) regions that must become opaque, and transparent.

    Args:
        rgb: (h, w, 3) uint8 sRGB, at a size from `compute_working_size`.
        saliency: The uint8 map, of any size, like the other arguments.
        alpha: The result without strokes.
        keep: Nonzero under the keep strokes.
        erase: Nonzero under the erase strokes.
    """
    size = get_size(rgb)
    saliency, alpha, keep, erase = (resize_image(a, size) for a in (saliency, alpha, keep, erase))
    graph = _build_graph(rgb, saliency, alpha > 127)
    opacity = graph.average_values(alpha)
    votes = graph.average_values(keep) - graph.average_values(erase)
    to_keep = _walk_to_seeds(
        graph, opacity < 255 - _ALPHA_TOLERANCE, _find_seeds(graph, keep) & (votes > 0), votes < 0
    )
    to_erase = _walk_to_seeds(
        graph, opacity > _ALPHA_TOLERANCE, _find_seeds(graph, erase) & (votes < 0), votes > 0
    )
    added, removed = to_keep > np.maximum(to_erase, 0.5), to_erase > np.maximum(to_keep, 0.5)
    is_opaque = ((opacity > 127) | added) & ~removed
    added |= _find_remnants(graph, ~is_opaque, added) & (votes >= 0)
    removed |= _find_remnants(graph, is_opaque, removed) & (votes <= 0)
    return (added & ~removed)[graph.labels], (removed & ~added)[graph.labels]


def _build_graph(rgb: ColorImage, saliency: GrayImage, mask: Mask) -> _Graph:
    lab, (width, height) = to_lab(rgb), get_size(rgb)
    grid_size = width // _CELL_SIZE, height // _CELL_SIZE
    labels = 2 * segment_slic(lab, grid_size, compactness=_COMPACTNESS).astype(np.int32) + mask
    pixel_counts = np.bincount(labels.ravel())
    labels, pixel_counts = (np.cumsum(pixel_counts > 0) - 1)[labels], pixel_counts[pixel_counts > 0]
    log_odds = np.log((saliency + 0.5) / (255.5 - saliency))
    planes = *cv2.split(lab), _LOG_ODDS_WEIGHT * log_odds
    features = np.column_stack([np.bincount(labels.ravel(), p.ravel()) for p in planes])
    features /= pixel_counts[:, None]

    neighbors = np.hstack(
        [[a[:-1][a[:-1] != a[1:]], a[1:][a[:-1] != a[1:]]] for a in (labels, labels.T)]
    )
    lengths = np.full(neighbors.shape[1], 1 / _CELL_SIZE)
    edges = sparse.coo_array((lengths, tuple(neighbors)), (len(features),) * 2)
    edges = (edges + edges.T).tocoo()
    distances = np.square(features[edges.row] - features[edges.col]).sum(axis=1)
    edges.data *= np.exp(-distances / _EDGE_SIGMA**2) + _MIN_AFFINITY
    return _Graph(labels, pixel_counts / _CELL_SIZE**2, features, edges.tocsr())


def _find_seeds(graph: _Graph, coverage: GrayImage) -> Mask:
    """Return the (N,) superpixels under the strokes `coverage`, except where one overshoots."""
    is_covered = coverage > 0
    stroke_labels = cv2.connectedComponents(is_covered.view(np.uint8))[1]
    indices = stroke_labels[is_covered], graph.labels[is_covered]
    shape = int(stroke_labels.max()) + 1, len(graph.areas)
    weights = sparse.csr_array((coverage[is_covered].astype(float), indices), shape)
    seeds = np.zeros(len(graph.areas), bool)
    for start, end in zip(weights.indptr[1:-1], weights.indptr[2:], strict=True):
        nodes = weights.indices[start:end]
        support = _compute_similarity(graph, nodes, nodes) @ weights.data[start:end]
        seeds[nodes[support >= _MIN_SUPPORT * support.max()]] = True
    return seeds


def _walk_to_seeds(graph: _Graph, domain: Mask, seeds: Mask, sinks: Mask) -> Array:
    """Return the (N,) probabilities that a walk within `domain` reaches `seeds` before `sinks`."""
    seeds = seeds & domain
    probabilities, free = seeds.astype(float), domain & ~seeds & ~sinks
    if seeds.any() and free.any():
        difference = 1 - _compute_similarity(graph, free, seeds).max(axis=1)
        log_odds = np.abs(graph.features[free, 3]) / _LOG_ODDS_WEIGHT
        absorption = (_MIN_ABSORPTION + _MAX_ABSORPTION * difference) * graph.areas[free]
        absorption *= np.exp(log_odds / _REFERENCE_LOG_ODDS - 1)
        rows = graph.affinities[free]
        matrix = sparse.diags_array(rows @ domain + absorption) - rows[:, free]
        probabilities[free] = spsolve(matrix.tocsc(), rows @ probabilities)
    return probabilities


def _find_remnants(graph: _Graph, unchanged: Mask, changed: Mask) -> Mask:
    """Return the components of `unchanged` that adjoin `changed` and are smaller than a cell.

    They are the mixed colors at the old edge of a changed part, which no walk crosses.
    """
    remnants = np.zeros_like(unchanged)
    rows = graph.affinities[unchanged]
    _, components = connected_components(rows[:, unchanged], directed=False)
    is_small = np.bincount(components, graph.areas[unchanged]) < 1
    remnants[unchanged] = (is_small & (np.bincount(components, rows @ changed) > 0))[components]
    return remnants


def _compute_similarity(graph: _Graph, first: Array, second: Array) -> Array:
    """Return the similarity in [0, 1] of each of the superpixels `first` to each of `second`."""
    distances = compute_squared_distances(graph.features[first], graph.features[second])
    return np.exp(-distances / _STROKE_SIGMA**2)
