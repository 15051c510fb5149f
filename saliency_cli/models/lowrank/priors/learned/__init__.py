"""The learned prior of `unified`: two perceptrons fuse the papers' priors with cheap region cues.

The constants only bring a cue near unit range, or spread the kernels over several scales. Stored
priors were trained on exactly these cues, so any change needs a new format version.
"""

from typing import NamedTuple

import numpy as np

from saliency_cli.arrays import FloatArray, Mask, compute_squared_distances
from saliency_cli.models.lowrank.features import GABOR
from saliency_cli.models.lowrank.priors.learned.perceptron import compute_activations
from saliency_cli.models.lowrank.regions.graph import (
    RegionGraph,
    compute_laplacian,
    solve_shifted_system,
)
from saliency_cli.models.lowrank.scene import Scene


class RegionDescriptors(NamedTuple):
    """The regions' Lab means (N, 3), texture energies (N, 3), centers (N, 2) and areas (N,)."""

    colors: FloatArray
    textures: FloatArray
    centers: FloatArray
    areas: FloatArray


class PairwiseDistances:
    """The squared distances (N, N) between regions in `color`, `texture` and `position`."""

    def __init__(self, descriptors: RegionDescriptors) -> None:
        self.descriptors = descriptors
        self.color, self.texture, self.position = (
            compute_squared_distances(points - points.mean(axis=0), points - points.mean(axis=0))
            for points in (descriptors.colors, descriptors.textures, descriptors.centers)
        )

    def compute_kernel(
        self, *, color: float = 0, texture: float = 0, position: float = 0
    ) -> FloatArray:
        """Return the (N, N) Gaussian kernel with these sigmas. A sigma of 0 omits its distance."""
        terms = (self.color, color), (self.texture, texture), (self.position, position)
        exponent = sum(squares * np.float32(-0.5 / sigma**2) for squares, sigma in terms if sigma)
        return np.exp(np.maximum(exponent, -30))

    def average_values(self, kernel: FloatArray, values: FloatArray) -> FloatArray:
        """Average `values` (N, C) by `kernel` and area. Append a column: the log total weight."""
        areas = self.descriptors.areas[:, None]
        sums = kernel @ np.hstack([values * areas, areas])
        return np.hstack([sums[:, :-1] / sums[:, -1:], np.log(sums[:, -1:])])


def compute_learned_prior(
    scene: Scene, priors: list[FloatArray], perceptrons: list[list[FloatArray]]
) -> FloatArray:
    """Return each region's object probability (N,), from the two `perceptrons` in sequence."""
    distances, cues = compute_region_cues(scene, priors)
    context_cues = compute_context_cues(perceptrons[0], distances, cues)
    return compute_activations(perceptrons[1], context_cues)[-1][:, 0]


def compute_region_cues(
    scene: Scene, priors: list[FloatArray]
) -> tuple[PairwiseDistances, FloatArray]:
    """Return the distances between the regions, and the first perceptron's inputs.

    The inputs hold each cue three times: raw, standardized over the image, and averaged over the
    region's surface. `priors` are each (N,), in the alphabetical order of their names.
    """
    regions, graph, colors = scene.regions, scene.graph, scene.graph.colors
    gabor = scene.features[:, GABOR].reshape(regions.count, 3, -1)
    energies = gabor.mean(axis=2)
    descriptors = RegionDescriptors(colors, np.sqrt(energies), regions.centres, regions.areas)
    distances = PairwiseDistances(descriptors)
    variances = regions.means(scene.lab[::2, ::2] ** 2) - colors**2
    x, y = descriptors.centers.T
    cues = np.column_stack(
        [
            *priors,
            graph.boundary_connectivity,
            np.log1p(np.abs(variances[:, 0])) / 4,
            np.log1p(np.abs(variances[:, 1:].sum(axis=1))) / 4,
            gabor.max(axis=2) / (energies + np.float32(0.01)),
            gabor[:, 1, [0, 6]],  # Vertical and horizontal stripes.
            np.log((energies[:, 0] + np.float32(0.005)) / (energies[:, 2] + np.float32(0.005))),
            colors / 50,
            np.hypot(*colors[:, 1:].T) / 50,
            descriptors.textures,
            np.abs(x - 0.5),
            y,
            np.abs(y - 0.5),
            np.log(regions.areas * regions.count),
            graph.is_on_border,
            *_compute_contrast_cues(distances, graph),
            *_compute_distribution_cues(distances, graph.is_on_border),
            *_compute_border_cues(distances, graph),
        ]
    ).astype(np.float32)
    standardized = (cues - cues.mean(axis=0)) / (cues.std(axis=0) + np.float32(0.01))
    surfaces = np.exp(np.maximum(graph.geodesics * np.float32(-1 / 12), -30))
    surface_means = distances.average_values(surfaces, standardized)
    return distances, np.hstack([cues, standardized, surface_means])


def compute_context_cues(
    first_perceptron: list[FloatArray], distances: PairwiseDistances, cues: FloatArray
) -> FloatArray:
    """Run the first perceptron on the region `cues`, and return the second perceptron's inputs.

    They are the last hidden layer, and statistics of the predicted probability: in the region, in
    similar and nearby regions, and in the whole image.
    """
    *_, hidden, output = compute_activations(first_perceptron, cues)
    centers, probability = distances.descriptors.centers, output[:, 0]
    mass = probability * distances.descriptors.areas + np.float32(1e-9)
    offsets = centers - mass @ centers / mass.sum()
    extent = np.sqrt(mass @ offsets**2 / mass.sum()) + np.float32(0.01)
    kernels = (
        distances.compute_kernel(color=6),
        distances.compute_kernel(color=14, texture=0.12),
        distances.compute_kernel(color=8, position=0.12),
        distances.compute_kernel(color=20, position=0.08),
        distances.compute_kernel(position=0.06),
        distances.compute_kernel(position=0.14),
    )
    image_statistics = [mass.sum(), probability.max(), mass @ probability / mass.sum()]
    return np.hstack(
        [
            hidden,
            output,
            np.abs(offsets) / extent,
            offsets[:, 1:],
            np.broadcast_to(np.array(image_statistics, np.float32), (len(output), 3)),
            *(distances.average_values(kernel, output) for kernel in kernels),
        ]
    )


def _compute_contrast_cues(distances: PairwiseDistances, graph: RegionGraph) -> list[FloatArray]:
    """Return the global and local contrast, in color and in texture."""
    areas, texture_distances = graph.regions.areas, np.sqrt(distances.texture)
    cues = [graph.color_distances @ areas / 50, texture_distances @ areas]
    for sigma in (0.06, 0.2):
        kernel = distances.compute_kernel(position=sigma)
        total = kernel @ areas
        cues += [
            (kernel * graph.color_distances) @ areas / total / 50,
            (kernel * texture_distances) @ areas / total,
        ]
    return cues


def _compute_distribution_cues(
    distances: PairwiseDistances, is_on_border: Mask
) -> list[FloatArray]:
    """Return the spread, mean offset, border fraction and log area of the similar regions."""
    offsets = distances.descriptors.centers - np.float32(0.5)
    moments = np.column_stack([offsets, offsets**2, is_on_border])
    cues = []
    for color_sigma, texture_sigma in ((7, 0), (18, 0.15)):
        kernel = distances.compute_kernel(color=color_sigma, texture=texture_sigma)
        x, y, xx, yy, border_fraction, log_area = distances.average_values(kernel, moments).T
        deviations = [np.sqrt(np.maximum(variance, 0)) for variance in (xx - x * x, yy - y * y)]
        cues += [*deviations, np.abs(x), np.abs(y), np.sqrt(border_fraction), log_area]
    return cues


def _compute_border_cues(distances: PairwiseDistances, graph: RegionGraph) -> list[FloatArray]:
    """Return the distance, similarity and manifold rank (Yang et al. 2013) to each border."""
    contacts = graph.regions.border_contacts.astype(np.float32)
    border_weights = (contacts / contacts.sum(axis=1, keepdims=True)).T
    laplacian = compute_laplacian(graph.affinities)
    ranks = solve_shifted_system(laplacian, 0.01 * laplacian.diagonal() + 1e-3, border_weights)
    per_border_cues = (
        graph.color_distances @ border_weights / 50,
        np.sqrt(distances.texture) @ border_weights,
        np.log(distances.compute_kernel(color=10) @ border_weights + 1e-3),
        np.log(np.maximum(ranks / ranks.max(axis=0), 1e-4)),
    )
    cues = [np.log1p(graph.geodesics[graph.is_on_border].min(axis=0))]
    for top, bottom, left, right in (cue.T for cue in per_border_cues):
        # Left and right are sorted, so that a mirrored image has the same cues.
        cues += [top, bottom, np.minimum(left, right), np.maximum(left, right)]
    return cues
