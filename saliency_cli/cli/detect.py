from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from saliency_cli.cli import options
from saliency_cli.cli.batch_options import add_batch_options, run_batch
from saliency_cli.errors import UsageError

if TYPE_CHECKING:
    from saliency_cli.batch.job import Request
    from saliency_cli.config.schema import Config


@click.command("detect")
@options.add_method_option()
@options.add_network_options
@click.option("--explain", is_flag=True, help="Also draw each image's stages, as NAME.explain.png.")
@add_batch_options("The directory for the maps.")
def run_detect_command(request: Request, explain: bool, get_config: Callable[..., Config]) -> None:
    """Write a saliency map for each image.

    INPUTS are images or directories. The output mirrors them: imgs/a/b.jpg becomes OUT/a/b.png,
    8-bit gray, at the size of the upright image. Maps that are up to date are skipped.
    """
    from saliency_cli.batch.job import Job
    from saliency_cli.models.registry import create_model

    config = get_config()
    if explain and not create_model(config).has_stages:
        raise UsageError(
            f"--explain needs a low-rank method, such as --method unified, not {config.method}"
        )
    run_batch(Job("detect", config, explain), request)
