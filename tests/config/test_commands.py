import subprocess
import sys

from saliency_cli import __version__
from saliency_cli.config.presets import list_method_names


def test_methods_lists_every_preset(saliency):
    names = [line.split()[0] for line in saliency("methods").stdout.splitlines()]
    assert names == list_method_names() and {"net-large", "smd", "ulr", "unified"} < set(names)


def test_config_rejects_two_methods(saliency):
    result = saliency("config", "smd", "--method", "ulr", status=2)
    assert "NAME is smd, but --method is ulr" in result.stderr


def test_version_and_completion_are_printed(saliency):
    assert __version__ in saliency("--version").stdout
    assert "_SALIENCY_COMPLETE" in saliency("completion", "zsh").stdout


def test_help_imports_no_slow_library():
    code = "from saliency_cli.cli.main import *; saliency(['-h'], standalone_mode=False)"
    code += "; assert not {'numpy', 'yaml', 'msgspec'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
