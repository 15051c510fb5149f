"""The region graph along which SMD smooths and propagates, and the index tree merged from it."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.linalg import get_lapack_funcs

from saliency_cli.arrays import (
    Array,
    FloatArray,
    Labels,
    Mask,
    compute_squared_distances,
    normalize_min_max,
)
from saliency_cli.models.lowrank.regions import Regions
from saliency_cli.models.lowrank.regions.frame import REFERENCE_AREA

_GEODESIC_SIGMA = 0.12
"""The value of SMD's authors, for min-max normalized distances."""


class RegionGraph:
    """Relations between regions, as dense symmetric (N, N) matrices. Costly ones are lazy.

    Args:
        regions: The N regions.
        colors: (N, 3), their mean Lab colors.
        color_scale: The color distance at which an affinity falls to 1/e, as a fraction of the
            range of the distances between linked regions.
    """

    def __init__(self, regions: Regions, colors: FloatArray, color_scale: float) -> None:
        self.regions, self.colors, self._color_scale = regions, colors, color_scale
        self.is_on_border: Mask = np.asarray(regions.border_contacts.any(axis=0))
        centered = colors - colors.mean(axis=0)
        self.color_distances: FloatArray = np.sqrt(compute_squared_distances(centered, centered))
        self._border_links = np.outer(self.is_on_border, self.is_on_border)
        np.fill_diagonal(self._border_links, False)
        adjacency = np.zeros_like(self._border_links)
        for labels in (regions.coarse_labels, regions.coarse_labels.T):
            is_boundary = labels[:-1] != labels[1:]
            adjacency[labels[:-1][is_boundary], labels[1:][is_boundary]] = True
        self.adjacency: Mask = adjacency | adjacency.T

    @cached_property
    def two_hop_links(self) -> Mask:
        """Which regions are adjacent or have a common neighbor. False on the diagonal."""
        adjacency = self.adjacency.astype(np.float32)
        links = (adjacency @ adjacency.T > 0) | self.adjacency
        np.fill_diagonal(links, False)
        return links

    @cached_property
    def affinities(self) -> FloatArray:
        """W in [0, 1]: the color similarity of regions within two hops or both on the border."""
        links = np.flatnonzero(self.two_hop_links | self._border_links)
        affinities = np.zeros_like(self.color_distances)
        if len(links):
            distances = normalize_min_max(self.color_distances.take(links))
            affinities.put(links, np.exp(-distances / self._color_scale))
        return affinities

    @cached_property
    def geodesics(self) -> FloatArray:
        """The shortest Lab distances through adjacent regions, with all border regions linked."""
        return compute_shortest_paths(self.color_distances, self.adjacency | self._border_links)

    @cached_property
    def boundary_connectivity(self) -> FloatArray:
        """(N,) in [0, 1]: a region's surface's length on the border over the root of its area.

        A surface is the set of regions at a short geodesic distance (Zhu et al. 2014).
        """
        exponents = normalize_min_max(self.geodesics) ** 2 * (-0.5 / _GEODESIC_SIGMA**2)
        surfaces = np.exp(np.maximum(exponents, -50))  # Denormal numbers are slow.
        border_lengths = surfaces @ self.is_on_border.astype(np.float32)
        return normalize_min_max(border_lengths / np.sqrt(surfaces.sum(axis=1)))


def index_tree(graph: RegionGraph, scales: Sequence[float] = (300, 600, 2000)) -> Labels:
    """Build SMD's index tree by Felzenszwalb and Huttenlocher's (2004) region merging.

    Each level merges the nodes of the level below, so nodes are nested. Two nodes merge if a link
    between them weighs no more than each one's internal difference plus k divided by its area.

    Args:
        graph: The graph of the N regions.
        scales: The k of each level, in pixels of a 400 x 300 image.

    Returns:
        (1 + len(scales), N): the node of each region at each level, from the leaves up.
    """
    areas = graph.regions.areas * REFERENCE_AREA
    tree = [np.arange(len(areas))]
    sources, targets = np.divmod(np.flatnonzero(graph.two_hop_links), len(areas))
    sources, targets = sources[sources < targets], targets[sources < targets]
    if not len(sources):
        return np.array(tree)
    weights = normalize_min_max(graph.color_distances[sources, targets])
    order = np.argsort(weights, kind="stable")
    sources, targets, weights = sources[order], targets[order], weights[order]
    differences = np.zeros(len(areas))
    for scale in scales:
        nodes = tree[-1]
        is_external = nodes[sources] != nodes[targets]
        links = nodes[sources[is_external]], nodes[targets[is_external]], weights[is_external]
        parents, differences = _merge_nodes(links, np.bincount(nodes, areas), differences, scale)
        tree.append(parents[nodes])
    return np.array(tree)


def compute_laplacian(weights: FloatArray) -> FloatArray:
    """Return the graph Laplacian diag(W 1) - W of the link `weights` W, (N, N)."""
    laplacian = -weights
    np.fill_diagonal(laplacian, weights.sum(axis=1) - weights.diagonal())
    return laplacian


def solve_shifted_system(
    matrix: FloatArray, shift: FloatArray | float, right_hand_side: FloatArray
) -> FloatArray:
    """Solve (matrix + diag(shift)) x = right_hand_side by Cholesky. `matrix` is overwritten."""
    matrix.flat[:: len(matrix) + 1] += shift
    solve = get_lapack_funcs("posv", [matrix])
    return solve(matrix.T, right_hand_side, lower=True, overwrite_a=True)[1]


def compute_shortest_paths(lengths: FloatArray, links: Mask) -> FloatArray:
    """Return the all-pairs distances of an undirected graph, in steps of 1/16 and at most 1000.

    `lengths` (N, N) apply where `links` (N, N) is true. At this size, Floyd-Warshall on 16-bit
    integers is faster than Dijkstra's algorithm.
    """
    distances = (np.where(links, lengths, 1000) * 16 + 0.5).astype(np.int16)
    np.fill_diagonal(distances, 0)
    buffer = np.empty_like(distances)
    for row in distances:
        np.minimum(distances, np.add(row[:, None], row, out=buffer), out=distances)
    return distances.astype(np.float32) / 16


def _merge_nodes(
    links: tuple[Array, Array, Array], node_areas: Array, node_differences: Array, scale: float
) -> tuple[Array, Array]:
    """Return each node's parent, and each parent's internal difference: its heaviest merged link.

    `links` are the source nodes, target nodes and weights, in ascending order of weight.
    """
    roots = list(range(len(node_areas)))
    members = [[node] for node in roots]
    areas, differences = node_areas.tolist(), node_differences.tolist()
    thresholds = (node_differences + scale / node_areas).tolist()
    for source, target, weight in zip(*(column.tolist() for column in links), strict=True):
        root, absorbed = roots[source], roots[target]
        if root != absorbed and weight <= thresholds[root] and weight <= thresholds[absorbed]:
            if areas[root] < areas[absorbed]:
                root, absorbed = absorbed, root
            for node in members[absorbed]:
                roots[node] = root
            members[root] += members[absorbed]
            areas[root] += areas[absorbed]
            differences[root] = max(weight, differences[root], differences[absorbed])
            thresholds[root] = differences[root] + scale / areas[root]
    unique_roots, parents = np.unique(roots, return_inverse=True)
    return parents, np.take(differences, unique_roots)
