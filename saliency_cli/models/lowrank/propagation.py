"""SMD's last stage: propagate saliency along the region graph and within color clusters."""

import cv2
import numpy as np

from saliency_cli.arrays import (
    FloatArray,
    Labels,
    Mask,
    compute_squared_distances,
    normalize_min_max,
    to_uint8,
)
from saliency_cli.models.lowrank.priors.background import compute_background_prior
from saliency_cli.models.lowrank.priors.location import compute_gaussian
from saliency_cli.models.lowrank.regions.graph import (
    RegionGraph,
    compute_laplacian,
    solve_shifted_system,
)

_HARD_CONSTRAINT_WEIGHT = 1000.0
_CLUSTER_COUNT, _CLUSTER_SIGMA = 15, 7
_CENTROID_SIGMA = 0.55


def propagate(
    saliency: FloatArray,
    low_rank: FloatArray,
    graph: RegionGraph,
    *,
    background_level: float = 0.8,
    foreground_weight: float = _HARD_CONSTRAINT_WEIGHT,
    smoothness: float = 1,
    otsu_factor: float = 1,
) -> FloatArray:
    """Return the saliency (N,) in [0, 1], made uniform on the object and dark around it.

    Two passes minimize sum(foreground (1 - x)^2 + 1.5 background x^2) + smoothness x' M x (Zhu et
    al. 2014). Each region is then averaged with its color cluster, and attenuated away from the
    centroid (Li et al. 2013). The defaults and the other weights are those of SMD's authors.

    Args:
        saliency: (N,), the norms of the rows of S.
        low_rank: L, (N, D).
        graph: The graph of the N regions.
        background_level: A region whose boundary connectivity exceeds this is held at 0.
        foreground_weight: The weight of the seeds in the second pass. 1000 holds them at 1.
        smoothness: The weight of agreement between linked regions.
        otsu_factor: The seeds are the regions above this multiple of Otsu's threshold.
    """
    background = 0.9 * (1 - normalize_min_max(compute_background_prior(graph)))
    background += 0.1 * (1 - normalize_min_max(np.abs(low_rank).sum(axis=1)))
    background[graph.boundary_connectivity > background_level] = _HARD_CONSTRAINT_WEIGHT
    laplacian = compute_laplacian(graph.affinities + np.float32(0.1) * graph.adjacency)

    def minimize_energy(foreground: FloatArray) -> FloatArray:
        shift = 1.5 * background + foreground + 1e-5
        return solve_shifted_system(smoothness * laplacian, shift, foreground)

    saliency = normalize_min_max(saliency)
    saliency = normalize_min_max(minimize_energy(saliency * _select_seeds(saliency, otsu_factor)))
    saliency = minimize_energy(
        np.where(_select_seeds(saliency, otsu_factor), foreground_weight, saliency)
    )
    clusters = _cluster_colors(graph.colors, graph.color_distances)
    similarity = np.exp(graph.color_distances**2 * np.float32(-0.5 / _CLUSTER_SIGMA**2))
    similarity *= clusters[:, None] == clusters
    saliency = (saliency + similarity @ saliency / similarity.sum(axis=1)) / 2
    centroid = saliency @ graph.regions.centres / max(saliency.sum(), 1e-12)
    attenuation = compute_gaussian(graph.regions.centres - centroid, _CENTROID_SIGMA)
    return normalize_min_max(saliency * attenuation)


def _select_seeds(saliency: FloatArray, otsu_factor: float) -> Mask:
    otsu = (cv2.threshold(to_uint8(saliency), 0, 255, cv2.THRESH_OTSU)[0] + 0.5) / 255
    # The threshold rises at most halfway to 1, so that a bright map still has seeds.
    return saliency > min(otsu_factor * otsu, (otsu + 1) / 2)


def _cluster_colors(colors: FloatArray, distances: FloatArray) -> Labels:
    """Return each color's k-means cluster. Farthest-point initialization makes it deterministic."""
    seeds, seed_distances = [0], distances[0]
    for _ in range(_CLUSTER_COUNT - 1):
        seeds.append(int(seed_distances.argmax()))
        seed_distances = np.minimum(seed_distances, distances[seeds[-1]])
    centers = colors[seeds]
    for _ in range(4):
        clusters = compute_squared_distances(colors, centers).argmin(axis=1)
        membership = (clusters == np.arange(_CLUSTER_COUNT)[:, None]).astype(np.float32)
        counts = membership.sum(axis=1, keepdims=True)
        np.divide(membership @ colors, counts, out=centers, where=counts > 0)
    return clusters
