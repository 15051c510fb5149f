"""A small multilayer perceptron. Each layer is a weight matrix whose last row holds the biases."""

import numpy as np

from saliency_cli.arrays import FloatArray


def compute_activations(layers: list[FloatArray], inputs: FloatArray) -> list[FloatArray]:
    """Return `inputs` (N, D), the output of each hidden layer, and the probabilities (N, 1)."""
    values = [inputs]
    for layer in layers[:-1]:
        values.append(np.maximum(values[-1] @ layer[:-1] + layer[-1], 0))
    logits = values[-1] @ layers[-1][:-1] + layers[-1][-1]
    return [*values, 1 / (1 + np.exp(-np.clip(logits, -30, 30)))]
