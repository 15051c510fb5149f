"""The options and the execution that `detect` and `extract` have in common."""

import functools
import glob
import os
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from saliency_cli.cli import options
from saliency_cli.cli.options import DIRECTORY, FILE, PATH, add_setting
from saliency_cli.errors import UsageError

if TYPE_CHECKING:
    from saliency_cli.batch.job import Job, Request

STREAM = Path("-")


def add_batch_options(out_help: str, *, accepts_stream: bool = False) -> options.Decorator:
    """Add the options that select inputs and outputs, and pass them as one `request`.

    With `accepts_stream`, an input or --out may be `-`. Then `request.out` defaults to STREAM.
    """

    def decorate(function: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(function)
        def run_command(**arguments: Any) -> None:
            from saliency_cli.batch.job import Request

            if not (arguments["inputs"] or arguments["files_from"]):
                raise UsageError("give images or directories, or a list of them with --files-from")
            if arguments["out"] is None:
                if STREAM not in arguments["inputs"]:
                    raise UsageError("give --out, the output directory")
                arguments["out"] = STREAM
            if arguments["files_from"] and arguments["out"] == STREAM:
                raise UsageError("--files-from needs a directory as --out")
            arguments["inputs"] = [p for path in arguments["inputs"] for p in _expand_glob(path)]
            arguments["arguments"] = click.get_current_context().meta.get(options.ARGUMENTS_KEY, ())
            request = Request(**{name: arguments.pop(name) for name in Request.__annotations__})
            function(request=request, **arguments)

        return options.combine_decorators(
            click.argument("inputs", nargs=-1, type=PATH),
            click.option("--out", type=DIRECTORY, required=not accepts_stream, help=out_help),
            click.option(
                "--files-from",
                type=FILE,
                help="Also take the paths in this file, or - for stdin, as lines or with NULs.",
            ),
            add_setting("--model", "network.weights", type=FILE, help="Run this ONNX network."),
            add_setting(
                "--prior-maps",
                "priors.maps",
                type=DIRECTORY,
                help="Gray maps, named like the images, as a further prior. Low-rank methods only.",
            ),
            add_setting(
                "--hints",
                "input.hints",
                type=FILE,
                help="Boxes or strokes, as CSV: file,x_min,y_min,x_max,y_max,method,strokes.",
            ),
            click.option(
                "--overwrite",
                is_flag=True,
                help="Replace files that would be kept or moved, and drop stored hints.",
            ),
            click.option("--dry-run", is_flag=True, help="Print the plan, and write nothing."),
            options.add_config_options(),
        )(run_command)

    return decorate


def run_batch(
    job: Job, request: Request, report_line: Callable[[dict[str, Any]], object] = lambda _: None
) -> None:
    """Print the plan of `job` or run it, and exit with 1 if an image failed.

    `report_line` receives the record line of each image that has outputs.
    """
    from saliency_cli.batch.run import format_plan, run_job

    if request.dry_run:
        for text in format_plan(job, request):
            click.echo(text)
        return
    has_failed = False
    with closing(run_job(job, request)) as lines:
        for line in lines:
            if line["outcome"] == "failed":
                has_failed = True
            else:
                report_line(line)
    raise SystemExit(int(has_failed))


def _expand_glob(path: Path) -> list[Path]:
    """Return the matches of `path` if it is a pattern, which Windows shells do not expand."""
    matches = [] if os.path.lexists(path) else sorted(glob.glob(str(path)))
    return [Path(match) for match in matches] or [path]
