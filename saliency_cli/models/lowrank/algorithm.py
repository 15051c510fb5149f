"""The stages of every low-rank method, in the papers' order. The config selects their variants.

Section and equation numbers are Shen and Wu's.
"""

import numpy as np

from saliency_cli.arrays import Array, FloatArray, GrayImage, normalize_min_max
from saliency_cli.config.schema import Config, Decomposition, Finish
from saliency_cli.io.image import InputImage
from saliency_cli.models.lowrank.blas import limit_blas_threads
from saliency_cli.models.lowrank.decomposition import robust_pca, structured_decomposition
from saliency_cli.models.lowrank.features import GABOR, STEERABLE
from saliency_cli.models.lowrank.priors import fuse_priors
from saliency_cli.models.lowrank.propagation import propagate
from saliency_cli.models.lowrank.regions.graph import RegionGraph, index_tree
from saliency_cli.models.lowrank.scene import build_scene
from saliency_cli.models.lowrank.weights import Weights
from saliency_cli.models.stage_cache import run_stage


@limit_blas_threads()
def compute_stages(
    image: InputImage, config: Config, weights: Weights, user_prior: GrayImage | None = None
) -> dict[str, Array]:
    """Run the method, and return each stage's result under its key in docs/methods.md.

    Args:
        image: The decoded image.
        config: The config of a low-rank method.
        weights: The result of `load_weights` for `config`.
        user_prior: The user's prior map of the whole image, at any size.
    """
    scene = run_stage(
        "scene", [image], (config.regions, config.features), lambda: build_scene(image, config)
    )
    prior, priors_by_name = run_stage(
        "priors",
        [scene, user_prior],
        config.priors,
        lambda: fuse_priors(scene, config.priors, weights, user_prior),
    )
    features = _transform_features(scene.features, weights.transform, config)
    parts = run_stage(
        "decomposition",
        [scene, prior],
        config.decomposition,
        lambda: _decompose_features(features, prior, scene.graph, config.decomposition),
    )
    saliency = _compute_saliency(parts, prior, scene.graph, config.finish) if parts else prior
    return {
        "photo": scene.view.rgb,
        "window": scene.view.window,
        "labels": scene.regions.labels,
        "features": scene.features,
        **{f"prior_{name}": values for name, values in priors_by_name.items()},
        "prior": prior,
        **parts,
        "saliency": saliency,
        "rough_map": scene.view.uncrop(scene.regions.paint(saliency)),
    }


def _transform_features(
    features: FloatArray, transform: FloatArray | None, config: Config
) -> FloatArray:
    """Return T F (equation 3): the features in a space where the background has a low rank."""
    features = features.copy() if transform is None else features @ transform.T
    if config.features.kind == "filters":
        # SMD's authors read the steerable bands as gray levels around an offset. A region of the
        # median color then has nonzero features for the prior to weight, and does not vanish.
        features[:, STEERABLE] += config.decomposition.steerable_offset
        features[:, GABOR] *= config.decomposition.gabor_weight
    return features


def _decompose_features(
    features: FloatArray, prior: FloatArray, graph: RegionGraph, settings: Decomposition
) -> dict[str, Array]:
    """Solve T F P = L + S (equation 7), and return `low_rank`, `sparse` and any index `tree`."""
    if settings.model == "none":
        return {}
    matrix = features * prior[:, None]  # A high prior makes a region more of an outlier.
    schedule = {"max_gap": settings.tolerance}
    if settings.growth:
        schedule = {"growth": settings.growth, "tolerance": settings.tolerance}
    if settings.model == "robust-pca":
        return robust_pca(matrix, sparsity=settings.sparsity, **schedule)._asdict()
    tree = index_tree(graph, settings.tree_scales)
    parts = structured_decomposition(
        matrix, graph.affinities, tree, prior, alpha=settings.alpha, beta=settings.beta, **schedule
    )
    return {"tree": tree, **parts._asdict()}


def _compute_saliency(
    parts: dict[str, Array], prior: FloatArray, graph: RegionGraph, settings: Finish
) -> FloatArray:
    """Return (N,) in [0, 1]: the l1 norm of each region's row of S, post-processed."""
    saliency = np.abs(parts["sparse"]).sum(axis=1)
    if settings.saturate:
        # Without clipping, one small outlier sets the scale and dims the object. The gain is
        # limited to 3, for an object smaller than the saturated fraction of the image.
        quantile = np.quantile(
            saliency, 1 - settings.saturate, weights=graph.regions.areas, method="inverted_cdf"
        )
        saliency = np.minimum(saliency, max(quantile, saliency.max() / 3))
    saliency = normalize_min_max(saliency)
    if settings.propagate:
        saliency = propagate(
            saliency,
            parts["low_rank"],
            graph,
            background_level=settings.background_level,
            foreground_weight=settings.foreground_weight,
            smoothness=settings.smoothness,
            otsu_factor=settings.otsu_factor,
        )
    return (1 - settings.prior_share) * saliency + settings.prior_share * prior
