from collections.abc import Callable

import click

from saliency_cli.cli import options
from saliency_cli.config import presets


@click.command("methods")
@options.add_config_options(has_runner=False)
def run_methods_command(get_config: Callable[[], object]) -> None:
    """List the methods.

    `saliency config NAME` prints all the settings of one.
    """
    get_config()
    for name in presets.list_method_names():
        default_marker = " (default)" if name == presets.DEFAULT_METHOD else ""
        click.echo(f"{name:<10} {presets.get_description(name)}{default_marker}")
