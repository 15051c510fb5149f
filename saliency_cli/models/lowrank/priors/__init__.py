"""The high-level priors (Shen and Wu, section 4.1), and their fusion into one.

Each module of this package is a prior that `priors.weights` can name. It defines
`compute_prior(scene, settings, weights)`, which returns (N,) in [0, 1].
"""

from importlib import import_module

import numpy as np

from saliency_cli.arrays import FloatArray, GrayImage, normalize_min_max
from saliency_cli.config.schema import Priors
from saliency_cli.models.lowrank.priors.learned import compute_learned_prior
from saliency_cli.models.lowrank.scene import Scene
from saliency_cli.models.lowrank.weights import Weights


def compute_named_prior(name: str, scene: Scene, settings: Priors, weights: Weights) -> FloatArray:
    """Return (N,) in [0, 1]: the prior of the module `name`."""
    return import_module(f"{__name__}.{name}").compute_prior(scene, settings, weights)


def fuse_priors(
    scene: Scene, settings: Priors, weights: Weights, user_prior: GrayImage | None = None
) -> tuple[FloatArray, dict[str, FloatArray]]:
    """Return the fused prior p, (N,) in [0, 1], and its components by name.

    `user_prior` is a map of the whole image, which multiplies the fused prior.
    """
    names = [] if settings.fusion == "none" else settings.names
    priors = {name: compute_named_prior(name, scene, settings, weights) for name in names}
    fused: FloatArray = np.ones(scene.regions.count, np.float32)
    if settings.fusion == "product":
        fused = np.prod([priors[name] ** settings.weights[name] for name in names], axis=0)
    elif settings.fusion == "sum":  # Bhandari and Ghimire's equations 1 and 2.
        fused = np.average([*priors.values()], 0, [settings.weights[name] for name in names])
    elif settings.fusion == "learned":
        fused = compute_learned_prior(scene, [*priors.values()], weights.perceptrons)
        priors["learned"] = fused
    if contour_weight := settings.contour.share:  # Their equation 3.
        if "contour" not in priors:
            priors["contour"] = compute_named_prior("contour", scene, settings, weights)
        fused = (1 - contour_weight) * fused + contour_weight * priors["contour"]
    fused = normalize_min_max(fused, constant=1) if settings.rescale else _divide_by_max(fused)
    if user_prior is not None:
        priors["yours"] = scene.reduce_map_by_region(user_prior, settings.read_at)
        fused = _divide_by_max(fused * priors["yours"])
    return fused, priors


def _divide_by_max(prior: FloatArray) -> FloatArray:
    return (prior / max(prior.max(), 1e-12)).astype(np.float32)
