"""Click parameter types and subprocess calls that the scripts share."""

import subprocess
import sys
from pathlib import Path

import click

INPUT_DIRECTORY = click.Path(exists=True, file_okay=False, path_type=Path)
INPUT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT_DIRECTORY = click.Path(file_okay=False, path_type=Path)


class VariadicOptionCommand(click.Command):
    """A command whose `multiple` options also take several values at once, as in `--only a b`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        variadic_flags = {flag for param in self.params if param.multiple for flag in param.opts}
        expanded, last_flag = list[str](), ""
        for argument in args:
            if argument.startswith("-"):
                last_flag = argument
            elif last_flag in variadic_flags and expanded[-1] != last_flag:
                expanded.append(last_flag)
            expanded.append(argument)
        return super().parse_args(ctx, expanded)


def run_saliency(subcommand: str, *arguments: object) -> None:
    """Run `saliency SUBCOMMAND ARGUMENTS...`. Raise ClickException if its exit status is not 0."""
    command = [sys.executable, "-m", "saliency_cli", subcommand, *map(str, arguments)]
    if status := subprocess.call(command):
        raise click.ClickException(f"saliency {subcommand} exited with status {status}")
