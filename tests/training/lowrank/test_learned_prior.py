"""The perceptron, and `train-prior`."""

import numpy as np

from saliency_cli import detect
from saliency_cli.models.lowrank.priors.learned.perceptron import compute_activations
from saliency_cli.training.lowrank.learned_prior import compute_gradients
from tests.helpers.scenes import compute_iou, create_scene, draw_disc, save_image, to_gray
from tests.helpers.training import DATASET_ARGUMENTS, compute_numerical_gradient


def test_perceptron_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    layers = [rng.normal(0, 0.5, shape) for shape in ((5, 6), (7, 3), (4, 1))]
    inputs, targets = rng.normal(size=(9, 4)), rng.random(9)
    for depth, gradient in enumerate(compute_gradients(layers, inputs, targets)):

        def compute_loss(layer, depth=depth):
            p = compute_activations([*layers[:depth], layer, *layers[depth + 1 :]], inputs)[-1][
                :, 0
            ]
            return -np.mean(targets * np.log(p) + (1 - targets) * np.log(1 - p))

        assert np.allclose(
            gradient, compute_numerical_gradient(compute_loss, layers[depth]), atol=1e-6
        )


def test_learned_prior_selects_the_annotated_object(saliency):
    def create_two_object_scene(seed):
        expected, distractor = [draw_disc((50, 60), 18), draw_disc((110, 60), 18)][:: (-1) ** seed]
        image = np.where(
            distractor[..., None], (230, 30, 30), create_scene(seed, expected, (60, 80, 200))[0]
        )
        return image.astype(np.uint8), expected

    for seed in range(12):
        save_image(f"imgs/{seed}.png", create_two_object_scene(seed)[0])
        save_image(f"masks/{seed}.png", to_gray(create_two_object_scene(seed)[1]))
    saliency("train-prior", *DATASET_ARGUMENTS, "--out", "p.npz")
    image, expected = create_two_object_scene(99)
    assert (
        compute_iou(
            detect(image, "unified", settings={"priors.learned_file": "p.npz"}) > 0.5, expected
        )
        > 0.9
    )
    assert compute_iou(detect(image, "unified") > 0.5, expected) < 0.6
