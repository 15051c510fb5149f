"""`saliency train-transform`."""

from typing import Any

import click

from saliency_cli.cli import options
from saliency_cli.cli.training_options import add_training_options


@click.command("train-transform")
@options.add_method_option("ulr")
@add_training_options("ulr", accepts_boxes=True)
def run_train_transform_command(job: Any, load_config: Any) -> str:
    """Learn Shen and Wu's feature transform from IMAGES.

    Use the result with any low-rank method: --set decomposition.transform=OUT. A plot of the
    objective is written beside it. The settings are under train_transform.
    """
    from saliency_cli.training.lowrank.run_transform import train_transform

    return train_transform(job, load_config)
