"""Import the modules of scripts/, which is not a package."""

import importlib

import pytest

from tests.helpers.scenes import ROOT

SCRIPT_DIRECTORY = ROOT / "scripts"


def import_script(name):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(SCRIPT_DIRECTORY)
        return importlib.import_module(name)
