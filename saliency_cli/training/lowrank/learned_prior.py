"""Fit the learned prior of `unified`: two small perceptrons, by NumPy backpropagation."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np

from saliency_cli.arrays import FloatArray
from saliency_cli.config.schema import Config, TrainPrior
from saliency_cli.models.lowrank.priors import compute_named_prior
from saliency_cli.models.lowrank.priors.learned import (
    PairwiseDistances,
    RegionDescriptors,
    compute_context_cues,
    compute_region_cues,
)
from saliency_cli.models.lowrank.priors.learned.perceptron import compute_activations
from saliency_cli.models.lowrank.scene import build_scene
from saliency_cli.models.lowrank.weights import Weights, encode_weights
from saliency_cli.training.examples import Example

_BATCH_SIZE = 512
_LEARNING_RATE = 0.003
_WEIGHT_DECAY = 1.0  # Strong, because the regions of one image are highly correlated.
_MIN_STEP_COUNT = 300


class RegionSample(NamedTuple):
    """The training data of one image.

    Attributes:
        descriptors: The values from which the distances between its N regions are recomputed.
        cues: (N, cues), as float16, because a large data set has millions of regions.
        object_fractions: (N,), each region's fraction of object pixels.
    """

    descriptors: RegionDescriptors
    cues: FloatArray
    object_fractions: FloatArray


def create_region_sample(config: Config, weights: Weights, example: Example) -> RegionSample:
    """Compute the cues and targets of the regions of `example`. `weights` hold the color prior."""
    image, mask = example.load_image_and_mask(config)
    scene = build_scene(image, config)
    settings = config.priors
    priors = [compute_named_prior(name, scene, settings, weights) for name in settings.names]
    distances, cues = compute_region_cues(scene, priors)
    return RegionSample(
        distances.descriptors, cues.astype(np.float16), scene.reduce_map_by_region(mask)
    )


def encode_learned_prior(samples: Sequence[RegionSample], config: Config) -> bytes:
    """Train the two perceptrons in sequence on `samples`, and return their weight file."""
    settings = config.train_prior
    rng = np.random.default_rng(settings.seed)
    targets = np.concatenate([sample.object_fractions for sample in samples])
    first = fit_perceptron(
        np.concatenate([sample.cues for sample in samples]), targets, settings, rng
    )
    context_cues = [
        compute_context_cues(first, PairwiseDistances(descriptors), cues).astype(np.float16)
        for descriptors, cues, _ in samples
    ]
    second = fit_perceptron(np.concatenate(context_cues), targets, settings, rng)
    arrays = {
        f"pass{index}_layer{depth}": layer
        for index, layers in enumerate((first, second))
        for depth, layer in enumerate(layers)
    }
    training_settings = {
        "features": [msgspec.to_builtins(config.features)],
        "priors": config.priors.names,
        "train_prior": msgspec.to_builtins(settings),
        "images": len(samples),
    }
    return encode_weights("prior", training_settings, arrays)


def fit_perceptron(
    inputs: FloatArray, targets: FloatArray, settings: TrainPrior, rng: np.random.Generator
) -> list[FloatArray]:
    """Return layers that predict `targets` (N,) in [0, 1] from `inputs` (N, D) by cross-entropy."""
    subsample = inputs[:: 1 + len(inputs) // 100_000].astype(np.float32)
    mean, deviation = subsample.mean(axis=0), subsample.std(axis=0) + np.float32(1e-2)
    layers = [
        np.vstack([rng.normal(0, np.sqrt(1 / n), (n, m)), np.zeros(m)]).astype(np.float32)
        for n, m in pairwise((inputs.shape[1], settings.hidden, max(2, settings.hidden // 2), 1))
    ]
    moments = [(np.zeros_like(layer), np.zeros_like(layer)) for layer in layers]
    step_count = max(_MIN_STEP_COUNT, settings.epochs * len(inputs) // _BATCH_SIZE)
    for step in range(step_count):
        batch = rng.integers(len(inputs), size=_BATCH_SIZE)
        learning_rate = _LEARNING_RATE * min((step + 1) / 100, 1 - step / step_count)
        layer_gradients = compute_gradients(
            layers, (inputs[batch] - mean) / deviation, targets[batch]
        )
        for layer, gradient, (first_moment, second_moment) in zip(
            layers, layer_gradients, moments, strict=True
        ):
            first_moment += 0.1 * (gradient - first_moment)
            second_moment += 0.01 * (gradient**2 + 1e-16 - second_moment)
            layer -= learning_rate * (first_moment / np.sqrt(second_moment) + _WEIGHT_DECAY * layer)
    # The standardization of the inputs is folded into the first layer.
    layers[0][:-1] /= deviation[:, None]
    layers[0][-1] -= mean @ layers[0][:-1]
    return layers


def compute_gradients(
    layers: list[FloatArray], inputs: FloatArray, targets: FloatArray
) -> list[FloatArray]:
    """Return each layer's gradient of the mean cross-entropy of `inputs` (N, D), `targets` (N,)."""
    *layer_inputs, probabilities = compute_activations(layers, inputs)
    error, layer_gradients = (probabilities - targets[:, None]) / len(inputs), []
    for depth in reversed(range(len(layers))):
        layer_gradients.append(np.vstack([layer_inputs[depth].T @ error, error.sum(axis=0)]))
        if depth:
            error = (error @ layers[depth][:-1].T) * (layer_inputs[depth] > 0)
    return layer_gradients[::-1]
