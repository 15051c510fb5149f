"""Check a config's stages: whether one reads a setting, and whether they fit together."""

from typing import get_args

from saliency_cli.config import presets
from saliency_cli.config.schema import Config, Precondition
from saliency_cli.config.validation import Key, find_closest_name, get_annotation
from saliency_cli.errors import UsageError


def find_unmet_precondition(key: Key, config: Config) -> str | None:
    """Return the description of what `config` lacks for the setting `key` to have an effect."""
    for metadata in get_args(get_annotation(key)):
        if isinstance(metadata, Precondition) and not metadata.is_met(config):
            return metadata.description
    return None


def get_weight_locations(config: Config) -> dict[str, str]:
    """Return the path, or BUNDLED, of each kind of weight file that a low-rank method reads."""
    locations = {
        "prior": config.priors.fusion == "learned" and config.priors.learned_file,
        "color-prior": config.priors.is_enabled("color") and config.priors.color_file,
        "transform": config.decomposition.transform,
    }
    return {kind: location for kind, location in locations.items() if location}


def check_low_rank_stages(config: Config) -> None:
    """Raise UsageError if the stages of the low-rank pipeline are incompatible."""
    priors, prior_names = config.priors, presets.list_prior_names()
    for name in priors.weights:
        if name not in prior_names:
            raise UsageError(
                f"unknown key priors.weights.{name}; did you mean "
                f"priors.weights.{find_closest_name(name, prior_names)}?"
            )
    if priors.fusion in ("sum", "product") and not any(priors.weights.values()):
        raise UsageError("priors.weights are all 0; for no priors, set priors.fusion to none")
    if config.features.kind == "sparse-codes" and config.regions.kind != "grid":
        raise UsageError("features.kind sparse-codes needs regions.kind grid")
    if config.finish.propagate and config.decomposition.model == "none":
        raise UsageError("finish.propagate needs a decomposition.model other than none")
