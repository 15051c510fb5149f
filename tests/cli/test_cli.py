"""What all subcommands share: option parsing, and the lifetime of workers."""

import subprocess
import sys
from pathlib import Path

import click
import pytest
from click.shell_completion import ShellComplete

from saliency_cli.cli.main import saliency as root_command
from tests.helpers.scenes import write_scenes


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--method ulr --method smd", "--method takes one value, but got 'ulr' and 'smd'"),
        ("--method=ulr --method smd --method=ulr", "--method takes one value"),
        ("--out other", "--out takes one value"),
    ],
)
def test_conflicting_values_are_rejected_before_any_work(saliency, options, expected):
    write_scenes("in/a.jpg")
    assert expected in saliency("detect", "in", "--out", "out", *options.split(), status=2).stderr
    assert [path.name for path in Path().iterdir()] == ["in"]


def test_every_single_valued_option_rejects_conflicting_values(saliency):
    context = click.Context(root_command)
    cases = [
        (name, option)
        for name in root_command.list_commands(context)
        for option in root_command.get_command(context, name).params
        if isinstance(option, click.Option) and not (option.multiple or option.is_flag)
        if option.name != "jobs"
    ]
    assert len(cases) > 50
    for name, option in cases:
        flag, (first, second, *_) = option.opts[0], getattr(option.type, "choices", "12")
        result = saliency(name, flag, first, flag, second, status=2)
        assert f"{flag} takes one value" in result.stderr


def test_equal_values_and_repeatable_options_are_accepted(saliency):
    write_scenes("in/a.jpg")
    options = "--method net --method=net --out out --out ./out/ -q -q --size 20x20 --size 30x30"
    saliency("extract", "in", *options.split())
    assert {path.name for path in Path("out").glob("*.png")} == {"a-20x20.png", "a-30x30.png"}


def test_arguments_after_double_dash_are_not_options(saliency):
    write_scenes("--out=a.jpg")
    saliency("detect", "--method", "sr", "--out", "out", "--", "--out=a.jpg")
    assert Path("out/--out=a.png").exists()


def test_completion_tolerates_conflicting_values():
    completer = ShellComplete(root_command, {}, "saliency", "_SALIENCY_COMPLETE")
    arguments = ["detect", "--method", "ulr", "--method", "smd"]
    assert [item.value for item in completer.get_completions(arguments, "--dry")] == ["--dry-run"]


@pytest.mark.parametrize("is_reaped", [True, False])
def test_worker_exits_with_its_parent_though_getppid_does_not_change(is_reaped):
    """As on Windows, `os.getppid` tells nothing here: the watched process is a sibling."""
    worker_code = """if True:
        import sys, time
        from saliency_cli.batch.workers import _initialize_worker
        _initialize_worker(int(sys.argv[1]))
        time.sleep(0.5)
        print("alive", flush=True)
        time.sleep(30)
    """
    with subprocess.Popen([sys.executable, "-c", "import time; time.sleep(30)"]) as parent:
        command = [sys.executable, "-c", worker_code, str(parent.pid)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as worker:
            assert worker.stdout.readline() == "alive\n"
            parent.kill()
            if is_reaped:
                parent.wait()
            assert worker.wait(timeout=20) == 1
