"""`train-transform`: one transform for the feature settings of each low-rank method."""

from collections.abc import Callable
from functools import partial

import msgspec
import numpy as np

from saliency_cli.batch.runner import Failure
from saliency_cli.config.loading import list_method_sections, load_config
from saliency_cli.config.presets import list_method_names
from saliency_cli.config.schema import Config, Features
from saliency_cli.errors import SaliencyError, UsageError
from saliency_cli.io.figures import create_axes, render_figure, use_plot_style
from saliency_cli.io.tags import PLOT_TAG, embed_tag
from saliency_cli.models.lowrank.weights import encode_weights, load_weights
from saliency_cli.training.job import TrainingJob, replace_settings
from saliency_cli.training.lowrank.transform import TransformFit, create_samples, fit_transform


def train_transform(job: TrainingJob, load_user_config: Callable[..., Config]) -> str:
    """Fit the transforms, write them with a plot of the objective, and return a summary line.

    `load_user_config(method=name)` returns that method's preset with the user's settings applied.
    """
    config, settings = job.config, job.config.train_transform
    if "features" not in list_method_sections(config) or config.features.kind != "filters":
        raise UsageError("train-transform needs a low-rank method whose features.kind is filters")
    plot_path = job.output_path.with_suffix(".objective.png")
    job.check_outputs(plot_path)
    variants = _list_feature_variants(config, load_user_config)
    train_set, validation_set = job.split_examples(settings.validation)
    identity_config = replace_settings(config, "decomposition", transform=None)
    extract_samples = partial(create_samples, config, load_weights(identity_config), variants)
    samples_by_image = list(filter(None, job.map_examples(extract_samples, train_set, "features")))
    if not samples_by_image:
        raise UsageError("no image has both object and background in its ground truth")
    samples_by_variant = list(zip(*samples_by_image, strict=True))
    results = []
    for result in job.runner.map(
        partial(fit_transform, settings, config.decomposition.sparsity),
        samples_by_variant,
        "descent",
    ):
        if isinstance(result, Failure):
            raise SaliencyError(result.reason)
        results.append(result)
    metadata = {
        "features": msgspec.to_builtins(variants),
        "train_transform": msgspec.to_builtins(settings),
        "images": len(samples_by_image),
    }
    arrays = {"transforms": np.array([result.transform for result in results])}
    job.write_outputs(
        {
            job.output_path: encode_weights("transform", metadata, arrays),
            plot_path: _plot_objective(results[0], settings.objective),
        }
    )
    configs = {
        "identity": identity_config,
        "learned": replace_settings(
            config, "decomposition", transform=str(job.output_path.absolute())
        ),
    }
    scores = job.validate_configs(configs, validation_set)
    return f"{job.output_path}: fitted on {len(samples_by_image)} images; {scores}"


def _list_feature_variants(
    config: Config, load_user_config: Callable[..., Config]
) -> list[Features]:
    """Return the distinct feature settings of the low-rank methods, with `config`'s first."""
    presets = {name: load_config(None, {"method": name}) for name in list_method_names()}
    methods = [name for name in presets if "features" in list_method_sections(presets[name])]
    variants = [presets[name].features for name in methods]
    if config.features not in variants:  # Apply the user's changes to every method.
        variants = [load_user_config(method=name).features for name in methods]
    return list(dict.fromkeys([config.features, *variants]))


def _plot_objective(result: TransformFit, objective_name: str) -> bytes:
    with use_plot_style():
        axes = create_axes(
            "Learning the feature transform", "Step", f"Objective ({objective_name})"
        )
        axes.plot(result.steps, result.objective, marker=".")
        return embed_tag(render_figure(axes, "png"), PLOT_TAG)
