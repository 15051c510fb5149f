from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from saliency_cli.cli import options
from saliency_cli.errors import UsageError

if TYPE_CHECKING:
    from saliency_cli.config.schema import Config


@click.command("config")
@click.argument("name", required=False)
@options.add_method_option()
@options.add_config_options(has_runner=False)
def run_config_command(name: str | None, get_config: Callable[..., Config]) -> None:
    """Print the full config of the method NAME, as YAML.

    It includes what --config and --set change, and can be saved and given to --config.
    """
    import yaml

    from saliency_cli.config.loading import serialize_config

    method_flag = click.get_current_context().params["setting__method"]
    if name and method_flag not in (None, name):
        raise UsageError(f"NAME is {name}, but --method is {method_flag}; give one method")
    config = get_config(method=name) if name else get_config()
    click.echo(
        yaml.safe_dump(serialize_config(config), sort_keys=False, allow_unicode=True), nl=False
    )
