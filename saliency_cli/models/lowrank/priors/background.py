"""The background prior: regions well connected to the border are background (Zhu et al. 2014)."""

import numpy as np

from saliency_cli.arrays import FloatArray
from saliency_cli.config.schema import Priors
from saliency_cli.models.lowrank.regions.graph import RegionGraph
from saliency_cli.models.lowrank.scene import Scene
from saliency_cli.models.lowrank.weights import Weights


def compute_prior(scene: Scene, settings: Priors, weights: Weights) -> FloatArray:
    """Return the background prior of the scene's graph."""
    return compute_background_prior(scene.graph)


def compute_background_prior(graph: RegionGraph) -> FloatArray:
    """Return (N,): a Gaussian of the boundary connectivity, with SMD's authors' sigma of 0.3."""
    return np.exp(-(graph.boundary_connectivity**2) / (2 * 0.3**2))
