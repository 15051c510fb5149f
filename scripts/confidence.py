"""Fit the confidence model of cut-outs on the output of hard_validation.py, or score it."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
from command_line import INPUT_DIRECTORY
from joblib import Parallel, delayed
from scipy.optimize import minimize
from scipy.special import expit, log_expit
from validation_images import (
    MAX_MEGAPIXELS,
    PathPair,
    compute_iou,
    list_pairs,
    read_sample,
)

from saliency_cli.arrays import Array
from saliency_cli.compositing.confidence import compute_confidence_features, estimate_confidence
from saliency_cli.config.loading import load_config
from saliency_cli.config.schema import LOW_CONFIDENCE
from saliency_cli.geometry import get_size
from saliency_cli.io.image import InputImage
from saliency_cli.io.user_maps import read_user_map
from saliency_cli.matting.alpha import estimate_alpha
from saliency_cli.matting.refiner import load_refiner
from saliency_cli.models.prediction import predict_saliency
from saliency_cli.models.registry import load_model
from saliency_cli.threads import limit_threads
from saliency_cli.weights.paths import CONFIDENCE_PATH, get_refiner_path

_MIN_IOU = 0.7
"""A cut-out with a lower IoU counts as a failure."""


class CutoutScore(NamedTuple):
    """The predicted and the actual quality of one cut-out."""

    map_kind: str
    features: dict[str, float]
    """The inputs of the confidence model. Empty if the ground truth has no object."""
    confidence: float
    iou: float


def score_cutout(method: str | None, maps: Path | None, pair: PathPair) -> CutoutScore:
    """Extract the object of one image, and compare it with the mask.

    Args:
        method: The method's name, or None for the default.
        maps: A directory of that method's maps, which saves computing them.
        pair: The image and its mask.
    """
    limit_threads(1)
    config = load_config(None, {"method": method} if method else {})
    pixels, mask = read_sample(pair)
    image = InputImage(pixels, get_size(pixels))
    if maps:
        saliency = read_user_map(maps / f"{pair[0].stem}.png", image, MAX_MEGAPIXELS)
    else:
        saliency = predict_saliency(load_model(config), image)
    alpha = estimate_alpha(image, saliency, "matte", refiner=load_refiner(get_refiner_path(config)))
    return CutoutScore(
        map_kind="score" if saliency.kind == "score" else "probability",
        features=compute_confidence_features(saliency, alpha) if mask.any() else {},
        confidence=estimate_confidence(saliency, alpha),
        iou=compute_iou(alpha > 127, mask),
    )


def print_failure_recall(title: str, confidences: Array, ious: Array) -> None:
    """Print how many failures the (N,) `confidences` identify, and their error against `ious`."""
    is_failure, is_flagged = ious < _MIN_IOU, confidences < LOW_CONFIDENCE
    lowest_quartile = np.argsort(confidences, kind="stable")[: len(ious) // 4]
    click.echo(
        f"{title}: {is_failure.sum()} of {len(ious)} have an IoU under {_MIN_IOU}; "
        "the lowest quartile of confidence holds "
        f"{is_failure[lowest_quartile].sum() / is_failure.sum():.1%} of those; "
        f"{is_flagged.mean():.1%} have low confidence, "
        f"and hold {is_flagged[is_failure].mean():.1%}; "
        f"the mean absolute error of the predicted IoU is {np.abs(confidences - ious).mean():.3f}"
    )


def fit_logistic_regression(features: Array, targets: Array) -> Array:
    """Return the (F,) weights that map (N, F) `features` to (N,) `targets` in [0, 1]."""

    def compute_cross_entropy(weights: Array) -> float:
        logits = features @ weights
        return -(targets @ log_expit(logits) + (1 - targets) @ log_expit(-logits))

    return minimize(compute_cross_entropy, np.zeros(features.shape[1])).x


def add_dataset_parameters(function: Callable[..., None]) -> Callable[..., None]:
    """Decorate a subcommand with the arguments and options that both take."""
    for decorator in (
        click.option("--jobs", default=-1, help="The number of workers, or -1 for every core."),
        click.option("--maps", type=INPUT_DIRECTORY, help="The method's maps, from `detect`."),
        click.option("--method", help="One of `saliency methods`."),
        click.argument("masks", type=INPUT_DIRECTORY),
        click.argument("images", type=INPUT_DIRECTORY),
    ):
        function = decorator(function)
    return function


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command("fit")
@add_dataset_parameters
def fit_weights(
    images: Path, masks: Path, method: str | None, maps: Path | None, jobs: int
) -> None:
    """Rewrite the bundled weights for the method's kind of map: probability or score."""
    pairs = list_pairs(images, masks)
    scores = Parallel(jobs)(delayed(score_cutout)(method, maps, pair) for pair in pairs)
    scores = [score for score in scores if score.features]
    features = np.array([list(score.features.values()) for score in scores])
    ious = np.array([score.iou for score in scores])
    weights = fit_logistic_regression(features, ious)

    weights_by_kind = json.loads(CONFIDENCE_PATH.read_bytes())
    named_weights = zip(scores[0].features, weights.round(3).tolist(), strict=True)
    weights_by_kind[scores[0].map_kind] = dict(named_weights)
    CONFIDENCE_PATH.write_text(json.dumps(weights_by_kind, indent=2) + "\n")
    print_failure_recall(str(images), expit(features @ weights), ious)


@main.command("score")
@add_dataset_parameters
def score_weights(
    images: Path, masks: Path, method: str | None, maps: Path | None, jobs: int
) -> None:
    """Print how many failed cut-outs the bundled weights identify."""
    pairs = list_pairs(images, masks)
    scores = Parallel(jobs)(delayed(score_cutout)(method, maps, pair) for pair in pairs)
    confidences, ious = np.array([(score.confidence, score.iou) for score in scores]).T
    print_failure_recall(str(images), confidences, ious)


if __name__ == "__main__":
    main()
