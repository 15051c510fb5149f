"""The `saliency` command. Subcommands import their work late, so that --help is fast."""

import atexit
import gc
import io
import os
import signal
import sys
import traceback
import warnings
from copy import copy
from importlib import import_module
from typing import Any

import click

from saliency_cli import __version__
from saliency_cli.cli.options import ARGUMENTS_KEY
from saliency_cli.errors import SaliencyError, UsageError, format_unexpected_error

_COMMAND_NAMES = (
    "detect",
    "extract",
    "review",
    "evaluate",
    "benchmark",
    "methods",
    "config",
    "build-color-prior",
    "train-transform",
    "train-prior",
    "train-net",
    "train-refiner",
    "completion",
)


def _reject_conflicting_options(command: click.Command, args: list[str]) -> None:
    """Raise UsageError if `args` give a single-valued option of `command` different values.

    Click keeps only the last value, so `args` are parsed with repeatable copies of the options.
    """
    options = [copy(param) for param in command.params if isinstance(param, click.Option)]
    # --jobs changes no result, so a script may override its own default.
    single_valued = [o for o in options if not (o.multiple or o.is_flag or o.name == "jobs")]
    for option in single_valued:
        option.multiple = True
    context = click.Context(command, resilient_parsing=True)  # The real parse reports bad syntax.
    parser = click.Command(None, params=[*options]).make_parser(context)
    parsed, _, _ = parser.parse_args(list(args))
    for option in single_valued:
        values = parsed.get(option.name or "", [])
        if len(values) > 1 and len({option.type(value, option) for value in values}) > 1:
            raise UsageError(
                f"{option.opts[0]} takes one value, but got {' and '.join(map(repr, values))}"
            )


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMAND_NAMES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMAND_NAMES:
            return None
        name = cmd_name.replace("-", "_")
        command: click.Command = getattr(
            import_module(f"{__package__}.{name}"), f"run_{name}_command"
        )
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, command_args = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:  # Shell completion must not raise.
            _reject_conflicting_options(command, command_args)
        return name, command, command_args

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[ARGUMENTS_KEY] = list(args)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except SaliencyError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(2 if isinstance(error, UsageError) else 1)
        except OSError as error:
            if error.filename is None:
                raise
            click.echo(f"Error: {error.filename}: {error.strerror}", err=True)
            ctx.exit(2)
        except KeyboardInterrupt:
            click.echo("Interrupted. Run the same command again to finish.", err=True)
            ctx.exit(130)


@click.group(
    cls=_LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="saliency")
def saliency() -> None:
    """Find the salient object in photos, and write maps, cut-outs and evaluation reports.

    \b
      saliency detect ./imgs --out ./maps
      saliency extract ./imgs --out ./cutouts
      saliency evaluate ./maps --truth ./masks --out ./report
      saliency benchmark ./dataset --method ulr --method smd --out ./comparison

    Exit status: 0 all done, 1 some files failed, 2 invalid call or config, 130 interrupted.
    """


class _ErrorDeferringStream(io.FileIO):
    """A standard stream that stores its first write error, and discards all later output."""

    error: OSError | None = None

    def write(self, content: Any) -> int:
        try:
            if not self.error:
                return super().write(content)
        except OSError as error:
            self.error = error
        return len(content)


def _wrap_stream(name: str, descriptor: int) -> _ErrorDeferringStream:
    """Replace `sys.<name>` with a stream on which a write error does not stop the work."""
    stream = getattr(sys, name)
    if stream is None:  # If it stayed closed, the next opened file would get its descriptor.
        os.dup2(os.open(os.devnull, os.O_RDONLY), descriptor)
        os.set_inheritable(descriptor, True)
    raw = _ErrorDeferringStream(descriptor, "w", closefd=False)
    if not raw.isatty():
        encoding = stream.encoding if stream else "utf-8"
        setattr(sys, name, io.TextIOWrapper(io.BufferedWriter(raw), encoding, line_buffering=True))
    getattr(sys, name).reconfigure(errors="backslashreplace")
    return raw


def _skip_final_garbage_collection() -> None:
    """Freeze all objects, since collecting them at exit takes a tenth of a short run."""
    if "torch" not in sys.modules:  # Triton would report every frozen object as a leak.
        gc.freeze()


def main() -> None:
    """Configure the process, run the command, and exit with its status."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # The matrices are too small to gain from threads, and one image must round as in a batch.
    os.environ.update(OPENBLAS_NUM_THREADS="1", VECLIB_MAXIMUM_THREADS="1")
    atexit.register(_skip_final_garbage_collection)
    warnings.filterwarnings("ignore", module="PIL")  # The loader reports what affects a result.
    sys.stdin = sys.stdin or open(os.devnull)  # noqa: SIM115
    stdout, _ = _wrap_stream("stdout", 1), _wrap_stream("stderr", 2)
    status: object = 1
    try:
        # On Windows, Click would expand --mask-pattern '*.png' against the current directory.
        saliency(prog_name="saliency", windows_expand_args=False)
    except SystemExit as exit_request:
        status = exit_request.code
    except Exception as error:
        if {"--verbose", "-v"} & set(sys.argv):
            traceback.print_exc()
        click.echo(f"Error: {format_unexpected_error(error)}", err=True)
    sys.stdout.flush()
    if stdout.error and not isinstance(stdout.error, BrokenPipeError):  # As after `| head`.
        click.echo(f"Error: cannot write to standard output: {stdout.error.strerror}", err=True)
        status = status or 1
    raise SystemExit(status)
