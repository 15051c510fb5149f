"""`train-refiner`: the steps of `run_training` for the edge refiner."""

import json
from collections.abc import Sequence
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import msgspec
import numpy as np

from saliency_cli.arrays import Array, GrayImage, resize_image
from saliency_cli.config.loading import list_method_sections
from saliency_cli.config.schema import Config
from saliency_cli.errors import UsageError
from saliency_cli.geometry import get_size
from saliency_cli.io.digests import compute_digest
from saliency_cli.io.image import InputImage, load_image
from saliency_cli.io.masks import read_map_or_mask
from saliency_cli.maps import SaliencyMap
from saliency_cli.matting.alpha import estimate_alpha
from saliency_cli.matting.refiner import load_refiner
from saliency_cli.models.prediction import predict_saliency
from saliency_cli.models.registry import create_model, load_model
from saliency_cli.training.backdrops import crop_background, paste_on_backdrop
from saliency_cli.training.examples import Example
from saliency_cli.training.graphics import generate_graphic
from saliency_cli.training.job import EMPTY_MASKS_MESSAGE, TrainingJob, replace_settings
from saliency_cli.training.refiner.outline_errors import compute_outline_errors
from saliency_cli.training.refiner.samples import (
    MAX_LONG_EDGE,
    create_sample,
    load_sample,
    save_sample,
)
from saliency_cli.training.run import SamplePaths, run_training
from saliency_cli.weights.paths import get_refiner_path

if TYPE_CHECKING:
    from saliency_cli.training.trainer import TrainingTask


def train_refiner(job: TrainingJob) -> str:
    """Train the refiner on the maps of `job.config.method`, write it, and return a summary line."""
    load_refiner(get_refiner_path(job.config))  # Reject an invalid file before any work.
    return run_training(
        job,
        job.config.train_refiner,
        input_weights=[get_refiner_path(job.config), *create_model(job.config).list_weight_files()],
        prepare_samples=_prepare_samples,
        create_task=_create_task,
        validate=_validate_refiner,
    )


def _prepare_samples(
    job: TrainingJob, train_set: Sequence[Example], work_directory: Path
) -> SamplePaths:
    config = job.config
    sections = {name: getattr(config, name) for name in [*list_method_sections(config), "masks"]}
    encoded = msgspec.json.encode([config.method, config.train_refiner.true_mattes, sections])
    config_digest = compute_digest(encoded.decode(), *load_model(config).list_weight_files())
    prepare_sample = partial(_prepare_sample, config, config_digest, work_directory)
    paths = list(job.map_examples(prepare_sample, train_set, "preparing"))
    if not any(load_sample(path).ground_truth.max() > 127 for path in paths):
        raise UsageError(EMPTY_MASKS_MESSAGE)
    generate_sample = partial(_generate_sample, config, config_digest, work_directory)
    items = list(enumerate(islice(cycle(paths), config.train_refiner.generated)))
    generated = job.runner.map(generate_sample, items, "generating")
    return {"labelled": paths, "generated": [path for path in generated if isinstance(path, Path)]}


def _generate_sample(
    config: Config, config_digest: str, work_directory: Path, item: tuple[int, Path]
) -> Path:
    """Write a drawn object with its real map. `item` is an index, and a sample for a backdrop."""
    (index, backdrop_path), seed = item, config.train_refiner.seed
    name = compute_digest(f"{config_digest} {seed} {index} {backdrop_path.name}")
    if not (path := work_directory / f"{name}.npz").exists():
        rng, backdrop = np.random.default_rng([seed, index]), load_sample(backdrop_path)
        texture = crop_background(backdrop.pixels, backdrop.ground_truth)
        pixels, alpha = paste_on_backdrop(generate_graphic(rng, 800), texture, rng)
        saliency = predict_saliency(load_model(config), InputImage(pixels, get_size(pixels)))
        save_sample(create_sample(pixels, alpha, saliency.values, is_matte=True), path)
    return path


def _prepare_sample(
    config: Config, config_digest: str, work_directory: Path, example: Example
) -> Path:
    """Write the sample of `example` unless an earlier run did, and return its path."""
    path = (
        work_directory
        / f"{compute_digest(config_digest, example.image_path, example.mask_path)}.npz"
    )
    if not path.exists():
        image, saliency, ground_truth = _load_and_predict(config, example)
        pixels, is_matte = image.resize_to_srgb(image.size), config.train_refiner.true_mattes
        save_sample(create_sample(pixels, ground_truth, saliency.values, is_matte=is_matte), path)
    return path


def _load_and_predict(
    config: Config, example: Example
) -> tuple[InputImage, SaliencyMap, GrayImage]:
    """Return the image at its decoded size, its saliency map, and its ground truth as gray."""
    example.load_image_and_mask(config)  # It rejects an unreadable or mismatched mask.
    assert example.mask_path
    max_megapixels, threshold = config.input.max_megapixels, config.masks.level
    image = load_image(example.image_path, max_megapixels, min_long_edge=MAX_LONG_EDGE)
    image = InputImage(image.pixels, get_size(image.pixels), image.alpha, image.profile)
    ground_truth = resize_image(read_map_or_mask(example.mask_path, max_megapixels), image.size)
    if not config.train_refiner.true_mattes:  # Map the mask's threshold to 128.
        knots = [0, threshold + 0.5, min(2 * threshold + 1, 255)]
        table = np.interp(np.arange(256), knots, [0, 128, 255])
        ground_truth = cv2.LUT(ground_truth, table.round().astype(np.uint8))
    return image, predict_saliency(load_model(config), image), ground_truth


def _create_task(job: TrainingJob, samples: SamplePaths) -> TrainingTask:
    from saliency_cli.training.onnx_files import load_weights
    from saliency_cli.training.refiner import network
    from saliency_cli.training.trainer import TrainingTask

    settings, paths = job.config.train_refiner, samples["labelled"] + samples["generated"]
    net = network.RefinerNet()
    if initial_weights := None if settings.from_scratch else get_refiner_path(job.config):
        load_weights(net, initial_weights)
    metadata = {
        "method": job.config.method,
        "train_refiner": msgspec.to_builtins(settings),
        "images": len(paths),
    }
    return TrainingTask(
        module=net,
        compute_loss=partial(network.compute_step_loss, net, paths, settings),
        step_count=settings.steps,
        encode_file=partial(network.encode_refiner, net, metadata),
        digest=compute_digest(
            json.dumps([metadata, [path.name for path in paths]]), initial_weights
        ),
    )


def _validate_refiner(job: TrainingJob, validation_set: Sequence[Example]) -> str:
    new_config = replace_settings(job.config, "refiner", weights=str(job.output_path.absolute()))
    return job.validate_configs(
        {"before": job.config, "trained": new_config},
        validation_set,
        "absolute error near the outline",
        _compute_absolute_errors,
    )


def _compute_absolute_errors(configs: Sequence[Config], example: Example) -> Array:
    """Return (len(configs), 1): the error of each config's refiner on the same saliency map."""
    image, saliency, ground_truth = _load_and_predict(configs[0], example)
    alphas = (
        estimate_alpha(image, saliency, "matte", refiner=load_refiner(get_refiner_path(config)))
        for config in configs
    )
    return np.array([[compute_outline_errors(alpha, ground_truth).absolute] for alpha in alphas])
