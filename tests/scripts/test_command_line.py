"""Every script imports, prints its help, and accepts its documented options."""

from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.helpers.scripts import SCRIPT_DIRECTORY, import_script

SCRIPT_NAMES = [
    path.stem
    for path in sorted(SCRIPT_DIRECTORY.glob("*.py"))
    if '"__main__"' in path.read_text("utf-8")
]


def parse_arguments(script_name, arguments):
    return import_script(script_name).main.make_context(script_name, arguments.split()).params


@pytest.mark.parametrize("name", SCRIPT_NAMES)
def test_script_prints_help(name):
    script = import_script(name)
    result = CliRunner().invoke(script.main, ["--help"])
    assert result.exit_code == 0
    assert script.__doc__.splitlines()[0] in " ".join(result.stdout.split())


def test_reproduce_options_take_several_values():
    parameters = parse_arguments("reproduce", ". --only methods cutouts --methods smd net --update")
    assert parameters["parts"] == ("methods", "cutouts")
    assert parameters["methods"] == ("smd", "net")
    assert parameters["output_directory"] == Path("reproduction")


def test_reproduce_flag_may_precede_arguments():
    parameters = parse_arguments("reproduce", "--slice . output")
    assert parameters["is_slice"]
    assert parameters["output_directory"] == Path("output")


def test_benchmark_accepts_option_aliases():
    parameters = parse_arguments("benchmark", ". . --photos 240 --patience 30")
    assert (parameters["image_count"], parameters["timeout"]) == (240, 30)
