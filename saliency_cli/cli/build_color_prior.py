"""`saliency build-color-prior`."""

from typing import Any

import click

from saliency_cli.cli import options
from saliency_cli.cli.training_options import add_training_options


@click.command("build-color-prior")
@options.add_method_option("smd")
@add_training_options("smd", accepts_boxes=True)
def run_build_color_prior_command(job: Any, _load_config: Any) -> str:
    """Build color histograms of the objects and backgrounds in IMAGES.

    Use the result with any low-rank method: --set priors.color_file=OUT.
    """
    from saliency_cli.training.lowrank.run_priors import build_color_prior

    return build_color_prior(job)
