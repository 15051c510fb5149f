"""`saliency train-net`."""

from typing import Any

import click

from saliency_cli.cli import options
from saliency_cli.cli.training_options import add_training_options


@click.command("train-net")
@options.add_method_option("net")
@options.add_setting("--epochs", "train_net.epochs", metavar="N", help="[default: 10]")
@options.add_setting(
    "--from-scratch",
    "train_net.from_scratch",
    is_flag=True,
    help="Start from ImageNet weights, not from the bundled network.",
)
@add_training_options("net", accepts_boxes=False)
def run_train_net_command(job: Any, _load_config: Any) -> str:
    """Fine-tune or train `net` or `net-large` on IMAGES.

    Use the result with --model OUT. A stopped run resumes from its last checkpoint.
    It uses a GPU if there is one, and needs the extra `train`. The settings are under train_net.
    """
    from saliency_cli.training.network.run import train_net

    return train_net(job)
