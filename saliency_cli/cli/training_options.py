"""The options of the training subcommands."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from saliency_cli.cli import options


def add_training_options(default_method: str, *, accepts_boxes: bool) -> options.Decorator:
    """Add the common options, and call the command with a `TrainingJob` and the config loader.

    The command returns a summary line, which is printed. The exit status is 1 if an image failed.
    """
    box_option = click.option(
        "--boxes",
        type=options.FILE,
        help="Instead of masks, a CSV of file,x_min,y_min,x_max,y_max.",
    )
    add_options = options.combine_decorators(
        click.argument("images", type=options.PATH),
        click.option(
            "--truth",
            "mask_directory",
            type=options.DIRECTORY,
            required=not accepts_boxes,
            help="Ground-truth masks, named like the images.",
        ),
        *([box_option] if accepts_boxes else []),
        click.option(
            "--out", "output_path", type=options.FILE, required=True, help="The file to write."
        ),
        click.option("--overwrite", is_flag=True, help="Replace any existing file at --out."),
        options.add_mask_options,
        options.add_config_options(default_method),
    )

    def decorate(command: Callable[..., str]) -> Callable[..., None]:
        @functools.wraps(command)
        def run_command(
            get_config: Callable[..., Any],
            runner: Any,
            images: Path,
            mask_directory: Path | None,
            output_path: Path,
            overwrite: bool,
            boxes: Path | None = None,
        ) -> None:
            from saliency_cli.training.examples import list_examples
            from saliency_cli.training.job import TrainingJob

            context = click.get_current_context()
            name, config = str(context.info_name), get_config()
            examples = list_examples(images, mask_directory, boxes, config)
            input_paths = list(filter(None, [boxes, context.params["config"]]))
            job = TrainingJob(name, config, runner, examples, input_paths, output_path, overwrite)
            click.echo(command(job, get_config))
            raise SystemExit(int(job.failure_count > 0))

        return add_options(run_command)

    return decorate
