"""Learn the feature transform T (Shen and Wu 2012, section 3.3)."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from saliency_cli.arrays import FloatArray, Mask
from saliency_cli.config.schema import Config, Features, TrainTransform
from saliency_cli.models.lowrank.blas import limit_blas_threads
from saliency_cli.models.lowrank.features import (
    FEATURE_COUNT,
    apply_filter_banks,
    compute_region_features,
)
from saliency_cli.models.lowrank.priors import fuse_priors
from saliency_cli.models.lowrank.scene import build_scene
from saliency_cli.models.lowrank.weights import Weights
from saliency_cli.training.examples import Example
from saliency_cli.training.lowrank.unrolled import UnrolledRobustPca

_BATCH_SIZE, _MOMENTUM = 32, 0.9
_MONITORED_IMAGE_COUNT, _CURVE_POINT_COUNT = 64, 20
_EPSILON = 1e-3
"""Added to each region's saliency, which is relative to the norm of T F P."""


class Sample(NamedTuple):
    """The training data of one image.

    Attributes:
        features: F, (N, 53).
        prior: p, (N,).
        areas: (2, N), each region's fraction of the object's area and of the background's.
        is_background: (N,), the diagonal of the paper's Q.
    """

    features: FloatArray
    prior: FloatArray
    areas: FloatArray
    is_background: Mask


class TransformFit(NamedTuple):
    """The learned T (53, 53), and its `objective` on a fixed subset of images at some `steps`."""

    transform: FloatArray
    steps: list[int]
    objective: list[float]


def create_samples(
    config: Config, weights: Weights, variants: Sequence[Features], example: Example
) -> list[Sample]:
    """Return a sample of `example` for each of the feature settings `variants`.

    The list is empty unless the image has both an object region and a background region.
    """
    image, mask = example.load_image_and_mask(config)
    scene = build_scene(image, config)
    object_fractions = scene.reduce_map_by_region(mask)
    if not object_fractions.min() < 0.5 <= object_fractions.max():
        return []
    areas = np.array([object_fractions, 1 - object_fractions]) * scene.regions.areas
    areas /= areas.sum(axis=1, keepdims=True)
    prior = fuse_priors(scene, config.priors, weights)[0]

    def compute_features(variant: Features) -> FloatArray:
        if variant == config.features:
            return scene.features
        responses = apply_filter_banks(scene.view.rgb, variant)
        return compute_region_features(responses, scene.regions, variant)

    is_background = object_fractions < 0.5
    return [Sample(compute_features(variant), prior, areas, is_background) for variant in variants]


def compute_objective(
    transform: FloatArray, batch: Sequence[Sample], settings: TrainTransform, sparsity: float
) -> tuple[float, FloatArray]:
    """Return the objective of `transform` (53, 53) on `batch`, and its gradient (53, 53).

    The objective `paper` is Shen and Wu's equations 4 to 6. `sparsity` is robust PCA's lambda,
    which only the objective `decomposition` uses.
    """
    compute_loss: Callable[[FloatArray, Sample], tuple[float, FloatArray]] = {
        "paper": _compute_background_rank_loss,
        "contrast": partial(_compute_contrast_loss, sparsity=None),
        "decomposition": partial(_compute_contrast_loss, sparsity=sparsity),
    }[settings.objective]  # type: ignore[assignment]
    losses, gradients = zip(*(compute_loss(transform, sample) for sample in batch), strict=True)
    loss, gradient = float(np.mean(losses)), np.mean(gradients, axis=0)
    if settings.objective != "paper":
        return loss, gradient
    norm, subgradient = _compute_nuclear_norm(transform)
    return loss - settings.gamma * norm, gradient - settings.gamma * subgradient


@limit_blas_threads()
def fit_transform(
    settings: TrainTransform, sparsity: float, train_set: Sequence[Sample]
) -> TransformFit:
    """Fit T from the identity, with its spectral norm held at 1.

    The objective `paper` takes plain gradient steps on the whole `train_set`, as the paper does.
    The others take steps of a fixed spectral norm on random batches, with momentum.
    """
    rng = np.random.default_rng(settings.seed)
    monitored = [
        train_set[int(i)] for i in rng.permutation(len(train_set))[:_MONITORED_IMAGE_COUNT]
    ]
    transform, steps, losses = np.eye(FEATURE_COUNT, dtype=np.float32), [], []
    velocity, is_plain = np.zeros_like(transform), settings.objective == "paper"
    batch_size = min(_BATCH_SIZE, len(train_set))
    for step in range(settings.steps + 1):
        if step % math.ceil(settings.steps / _CURVE_POINT_COUNT) == 0 or step == settings.steps:
            steps.append(step)
            losses.append(compute_objective(transform, monitored, settings, sparsity)[0])
        if step == settings.steps:
            break
        batch = train_set
        if not is_plain:
            batch = [train_set[int(i)] for i in rng.integers(len(train_set), size=batch_size)]
        gradient = compute_objective(transform, batch, settings, sparsity)[1]
        gradient = gradient if settings.shape == "full" else np.diag(gradient.diagonal())
        if is_plain:
            transform -= settings.step * gradient
        else:
            velocity = _MOMENTUM * velocity + gradient
            step_size = settings.step * min(1, 3 * (1 - step / settings.steps))
            transform -= step_size * velocity / (np.linalg.norm(velocity, 2) + 1e-12)
        transform /= np.linalg.norm(transform, 2)
    return TransformFit(transform, steps, losses)


def _compute_contrast_loss(
    transform: FloatArray, sample: Sample, sparsity: float | None
) -> tuple[float, FloatArray]:
    """Return the mean of log(1 + (s_b / s_o)^2) over background-object pairs, and its gradient.

    s is the l1 norm of a region's row of S in T F P = L + S. If `sparsity` is None, L is zero.
    """
    weighted = sample.features * sample.prior[:, None]
    matrix = weighted @ transform.T
    scale = np.linalg.norm(matrix) + 1e-12
    matrix /= scale
    solver = UnrolledRobustPca(matrix, sparsity) if sparsity else None
    sparse = solver.sparse if solver else matrix
    saliency = np.abs(sparse).sum(axis=1) + _EPSILON
    ratios, pair_weights = (saliency / saliency[:, None]) ** 2, np.outer(*sample.areas)
    pair_gradients = 2 * pair_weights * ratios / (1 + ratios)
    saliency_gradients = (pair_gradients.sum(axis=0) - pair_gradients.sum(axis=1)) / saliency
    gradient = np.sign(sparse) * saliency_gradients[:, None]
    gradient = solver.compute_matrix_gradient(gradient) if solver else gradient
    gradient = (gradient - matrix * np.vdot(gradient, matrix)) / scale
    return (pair_weights * np.log1p(ratios)).sum(), gradient.T @ weighted


def _compute_background_rank_loss(
    transform: FloatArray, sample: Sample
) -> tuple[float, FloatArray]:
    """Return |T F Q|_* and its gradient (equation 5)."""
    background = sample.features[sample.is_background]
    norm, subgradient = _compute_nuclear_norm(transform @ background.T)
    return norm, subgradient @ background


def _compute_nuclear_norm(matrix: FloatArray) -> tuple[float, FloatArray]:
    """Return the nuclear norm and its subgradient U V' (equation 6)."""
    left, singular_values, right = np.linalg.svd(matrix, full_matrices=False)
    return float(singular_values.sum()), left @ right
