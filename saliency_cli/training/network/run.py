"""`train-net`: the steps of `run_training` for `net` and `net-large`."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from saliency_cli.batch.discover import list_images
from saliency_cli.errors import UsageError
from saliency_cli.io.digests import compute_digest
from saliency_cli.models.neural.model import get_network_path
from saliency_cli.training.examples import Example
from saliency_cli.training.job import EMPTY_MASKS_MESSAGE, TrainingJob, replace_settings
from saliency_cli.training.run import SamplePaths, run_training
from saliency_cli.weights.header import check_header
from saliency_cli.weights.runtime import open_session, read_header

if TYPE_CHECKING:
    from saliency_cli.training.trainer import TrainingTask


def train_net(job: TrainingJob) -> str:
    """Train the network of `job.config.method`, write it, and return a summary line."""
    config, settings = job.config, job.config.train_net
    if config.method not in ("net", "net-large"):
        raise UsageError(f"train-net trains net or net-large, not {config.method}")
    if settings.teacher and config.method == "net-large":
        raise UsageError("train_net.teacher does not apply to net-large, which contains DINOv2")
    if (settings.textures or settings.cutouts) and not settings.generated:
        raise UsageError("train_net.textures and train_net.cutouts require train_net.generated")
    input_weights = [] if settings.from_scratch else [get_network_path(config)]
    for path in input_weights:
        check_header(read_header(open_session(path)), config.method, path)
    return run_training(
        job,
        settings,
        input_weights=input_weights,
        prepare_samples=_prepare_samples,
        create_task=_create_task,
        validate=_validate_network,
    )


def _prepare_samples(
    job: TrainingJob, train_set: Sequence[Example], work_directory: Path
) -> SamplePaths:
    from saliency_cli.training.network.samples import SampleWriter, get_teacher_path
    from saliency_cli.training.network.synthetic_images import SyntheticImage

    config, settings = job.config, job.config.train_net
    unlabeled_paths, texture_paths, cutout_paths = map(
        _list_image_paths, (settings.unlabelled, settings.textures, settings.cutouts)
    )
    teacher_digest = compute_digest("", get_teacher_path(config)) if unlabeled_paths else ""
    writer = SampleWriter(config, work_directory, teacher_digest)
    unlabeled_set = [Example(path) for path in unlabeled_paths]
    pseudo_labeled = list(job.map_examples(writer.write_pseudo_labeled, unlabeled_set, "labeling"))
    labeled = list(job.map_examples(writer.write_labeled, train_set, "preparing"))
    synthetic_images = [
        SyntheticImage.choose_sources(config, index, train_set, texture_paths, cutout_paths)
        for index in range(settings.generated)
    ]
    # An unreadable source file fails only the synthetic images that use it.
    generated = job.runner.map(writer.write_synthetic, synthetic_images, "generating")
    samples = {
        "labelled": labeled,
        "model-labelled": [path for path in pseudo_labeled if path],
        "generated": [path for path in generated if isinstance(path, Path)],
    }
    if not any(np.load(path)["mask"].any() for paths in samples.values() for path in paths):
        raise UsageError(EMPTY_MASKS_MESSAGE)
    return samples


def _list_image_paths(directory: str | None) -> list[Path]:
    if directory is None:
        return []
    images = list_images(Path(directory)) if Path(directory).is_dir() else []
    if not images:
        raise UsageError(f"no images in {directory}")
    return [image.path for image in images]


def _create_task(job: TrainingJob, samples: SamplePaths) -> TrainingTask:
    from saliency_cli.training.network.architecture import files, hub, mobilenet, network
    from saliency_cli.training.network.objective import Objective
    from saliency_cli.training.network.samples import get_input_sizes, load_backbone_weights
    from saliency_cli.training.trainer import TrainingTask

    config, settings = job.config, job.config.train_net
    model = network.SaliencyNet(large=config.method == "net-large")
    if initial_weights := None if settings.from_scratch else get_network_path(config):
        files.load_network(model, initial_weights)
    else:
        mobilenet.load_published(model, hub.MOBILENET.load_weights(None))
    # The file must not reveal local paths. The samples' names cover the contents of those paths.
    public_settings = {
        key: value
        for key, value in msgspec.to_builtins(settings).items()
        if key not in ("unlabelled", "labeller", "textures", "cutouts")
    }
    counts = {source: len(paths) for source, paths in samples.items() if paths}
    metadata = {"train_net": public_settings, "images": counts}
    is_large = config.method == "net-large"
    backbone = load_backbone_weights(config.network.backbone) if is_large else None
    sample_paths = [path for paths in samples.values() for path in paths]
    objective = Objective(model, sample_paths, settings)
    return TrainingTask(
        module=objective.module,
        compute_loss=objective.compute_loss,
        step_count=len(objective.batches),
        encode_file=partial(
            files.encode_network, model, backbone, get_input_sizes(config), metadata
        ),
        digest=compute_digest(
            json.dumps([public_settings, [path.name for path in sample_paths]]), initial_weights
        ),
    )


def _validate_network(job: TrainingJob, validation_set: Sequence[Example]) -> str:
    config = replace_settings(job.config, "network", weights=str(job.output_path.absolute()))
    return job.validate_configs({"trained": config}, validation_set)
