"""`saliency train-prior`."""

from typing import Any

import click

from saliency_cli.cli import options
from saliency_cli.cli.training_options import add_training_options


@click.command("train-prior")
@options.add_method_option("unified")
@add_training_options("unified", accepts_boxes=False)
def run_train_prior_command(job: Any, _load_config: Any) -> str:
    """Fit the learned prior of `unified` on IMAGES.

    Use the result with --method unified --set priors.learned_file=OUT. The settings are under
    train_prior.
    """
    from saliency_cli.training.lowrank.run_priors import train_prior

    return train_prior(job)
