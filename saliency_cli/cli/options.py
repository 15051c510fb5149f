"""The parameter types and options that several subcommands use."""

import errno
import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from saliency_cli.config.presets import DEFAULT_METHOD, list_method_names
from saliency_cli.errors import UsageError

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


class _PathType(click.Path):
    """A path that need not exist, but that the operating system can look up."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            os.stat(value)
        except FileNotFoundError, NotADirectoryError:
            pass
        except OSError as error:
            if error.errno != errno.EINVAL:  # A glob pattern, on Windows.
                raise UsageError(f"{value}: {error.strerror}") from error
        return super().convert(value, param, ctx)


PATH = _PathType(path_type=Path, readable=False)
DIRECTORY = _PathType(path_type=Path, readable=False, file_okay=False)
FILE = _PathType(path_type=Path, readable=False, dir_okay=False)
ARGUMENTS_KEY = "saliency.arguments"
"""The key of the whole command line in the context's `meta`."""

_SETTING_PREFIX = "setting__"


def combine_decorators(*decorators: Decorator) -> Decorator:
    """Return one decorator that applies `decorators`, which are in the order of the help text."""
    return lambda function: functools.reduce(lambda f, wrap: wrap(f), decorators[::-1], function)


def add_setting(flag: str, key: str, **attributes: Any) -> Decorator:
    """Add the Click option `flag`, which sets the config `key` and overrides --set and --config."""
    if not attributes.get("multiple"):
        attributes["default"] = None
    return click.option(flag, _SETTING_PREFIX + key.replace(".", "__"), **attributes)


def add_config_options(default_method: str | None = None, *, has_runner: bool = True) -> Decorator:
    """Add --config, --set and the runner's options, and pass `get_config` and `runner` instead.

    `get_config(**overrides)` loads the config that the options describe. Its optional positional
    argument replaces `load_config`.
    """

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def run_command(config: Path | None, assignments: tuple[str, ...], **arguments: Any) -> Any:
            from saliency_cli.batch.runner import Runner
            from saliency_cli.config.loading import load_config, parse_assignments

            settings = parse_assignments(assignments)
            for name in [name for name in arguments if name.startswith(_SETTING_PREFIX)]:
                if (value := arguments.pop(name)) not in (None, ()):
                    key = name.removeprefix(_SETTING_PREFIX).replace("__", ".")
                    settings.pop(key, None)
                    settings[key] = value

            def get_config(load: Callable[..., Any] = load_config, /, **overrides: Any) -> Any:
                return load(config, settings | overrides, default_method=default_method)

            runner = Runner(
                *(arguments.pop(name, None) for name in ("jobs", "scheduler", "quiet", "verbose"))
            )
            arguments |= {"runner": runner} if has_runner else {}
            return function(get_config=get_config, **arguments)

        return combine_decorators(*_create_config_options(has_runner))(run_command)

    return decorate


def add_method_option(default: str = DEFAULT_METHOD) -> Decorator:
    """Add --method. `default` only appears in the help text."""
    return add_setting(
        "--method",
        "method",
        metavar="NAME",
        shell_complete=lambda _, __, start: [n for n in list_method_names() if n.startswith(start)],
        help=f"One of `saliency methods`.  [default: {default}]",
    )


add_network_options = combine_decorators(
    add_setting(
        "--quality",
        "network.quality",
        type=click.Choice(["fast", "standard", "high"], case_sensitive=False),
        help="The input size of net-large: 256, up to 448, or 640 pixels.  [default: standard]",
    ),
    add_setting(
        "--device",
        "network.device",
        metavar="NAME",
        help="Where onnxruntime runs the network, such as cuda or coreml.  [default: cpu]",
    ),
)


add_mask_options = combine_decorators(
    add_setting(
        "--mask-pattern",
        "masks.pattern",
        metavar="PATTERN",
        help="Which files are the masks, as in '*_gt' or '*.png'. The star is the name.",
    ),
    add_setting(
        "--mask-level",
        "masks.level",
        metavar="N",
        help="Mask pixels brighter than this are the object.  [default: 128]",
    ),
)


add_report_options = combine_decorators(
    add_setting(
        "--measures",
        "evaluate.measures",
        metavar="A,B",
        help="Metrics, as in max_f,mae,ssim, or the groups default, boundary, matting and all.",
    ),
    add_setting(
        "--reference",
        "evaluate.reference",
        metavar="NAME",
        help="The row that the others are tested against.  [default: the highest mean max F]",
    ),
    add_setting(
        "--by-folder", "evaluate.by_folder", is_flag=True, help="Also score each subdirectory."
    ),
    add_setting(
        "--plots/--no-plots", "evaluate.plots", help="Draw plots and the report.  [default: yes]"
    ),
    add_setting(
        "--style", "evaluate.style", metavar="STYLE", help="A Matplotlib style, or its file."
    ),
    add_setting(
        "--grid",
        "evaluate.grid",
        multiple=True,
        metavar="NAME",
        help="An image for the comparison grid. Repeat it.  [default: a stratified sample]",
    ),
    add_setting(
        "--expect",
        "evaluate.expect",
        type=FILE,
        help="Exit 1 if results differ from this summary.csv.",
    ),
    add_setting(
        "--tolerance", "evaluate.tolerance", metavar="X", help="For --expect.  [default: 0.001]"
    ),
    add_setting(
        "--only-worse",
        "evaluate.only_worse",
        is_flag=True,
        help="For --expect: accept improvements.",
    ),
)


def _create_config_options(has_runner: bool) -> list[Decorator]:
    scheduler_option = click.option(
        "--scheduler", metavar="ADDRESS", help="Run on this Dask cluster, over shared storage."
    )
    add_runner_option = functools.partial(click.option, hidden=not has_runner)
    return [
        click.option("--config", type=FILE, help="YAML settings, which override the preset."),
        click.option(
            "--set",
            "assignments",
            multiple=True,
            metavar="KEY=VALUE",
            help="One setting, which overrides the file. `saliency config` lists the keys.",
        ),
        add_runner_option(
            "--jobs",
            "-j",
            type=int,
            metavar="N",
            help="Worker processes; -2 is all cores but one.  [default: all that fit in memory]",
        ),
        *([scheduler_option] if has_runner else []),
        add_runner_option("--quiet", "-q", is_flag=True, help="Print no progress."),
        add_runner_option("--verbose", "-v", is_flag=True, help="Show the traceback of a bug."),
    ]
