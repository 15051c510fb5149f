"""`build-color-prior` and `train-prior`."""

from functools import partial

from saliency_cli.errors import UsageError
from saliency_cli.models.lowrank.weights import load_weights
from saliency_cli.training.job import EMPTY_MASKS_MESSAGE, TrainingJob, replace_settings
from saliency_cli.training.lowrank.color_prior import compute_color_histograms, encode_color_prior


def build_color_prior(job: TrainingJob) -> str:
    """Write the color histograms of objects and backgrounds, and return a summary line."""
    job.check_outputs()
    histograms = job.map_examples(partial(compute_color_histograms, job.config), job.examples, "")
    job.write_outputs({job.output_path: encode_color_prior(histograms)})
    return f"{job.output_path}: the colors of {len(job.examples) - job.failure_count} images"


def train_prior(job: TrainingJob) -> str:
    """Fit the learned prior, write it, and return a summary line with its validation score."""
    from saliency_cli.training.lowrank.learned_prior import (
        create_region_sample,
        encode_learned_prior,
    )

    config = job.config
    if config.priors.fusion != "learned" or config.features.kind != "filters":
        raise UsageError("train-prior needs priors.fusion learned, as in the method unified")
    job.check_outputs()
    train_set, validation_set = job.split_examples(config.train_prior.validation)
    # The cues need the color prior, but not an existing learned prior.
    weights = load_weights(replace_settings(config, "priors", fusion="sum"))
    samples = list(
        job.map_examples(partial(create_region_sample, config, weights), train_set, "cues")
    )
    if not any(sample.object_fractions.any() for sample in samples):
        raise UsageError(EMPTY_MASKS_MESSAGE)
    job.runner.log_info(
        f"Fitting on {sum(len(sample.object_fractions) for sample in samples)} regions"
    )
    job.write_outputs({job.output_path: encode_learned_prior(samples, config)})
    new_config = replace_settings(config, "priors", learned_file=str(job.output_path.absolute()))
    scores = job.validate_configs({"learned": new_config}, validation_set)
    return f"{job.output_path}: fitted on {len(samples)} images; {scores}"
