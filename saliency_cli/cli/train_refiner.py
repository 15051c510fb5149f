"""`saliency train-refiner`."""

from typing import Any

import click

from saliency_cli.cli import options
from saliency_cli.cli.training_options import add_training_options
from saliency_cli.config.presets import DEFAULT_METHOD


@click.command("train-refiner")
@options.add_method_option()
@options.add_setting("--steps", "train_refiner.steps", metavar="N", help="[default: 2000]")
@options.add_setting(
    "--true-mattes",
    "train_refiner.true_mattes",
    is_flag=True,
    help="The ground truth is exact soft alpha, not approximate binary masks.",
)
@options.add_setting(
    "--from-scratch",
    "train_refiner.from_scratch",
    is_flag=True,
    help="Start from random weights, not from the bundled refiner.",
)
@add_training_options(DEFAULT_METHOD, accepts_boxes=False)
def run_train_refiner_command(job: Any, _load_config: Any) -> str:
    """Fine-tune or train the edge refiner on IMAGES, for the maps of --method.

    Use the result with --set refiner.weights=OUT. A stopped run resumes from its last checkpoint.
    It uses a GPU if there is one, and needs the extra `train`. The settings are under
    train_refiner.
    """
    from saliency_cli.training.refiner.run import train_refiner

    return train_refiner(job)
