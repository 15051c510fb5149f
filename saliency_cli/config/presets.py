"""The methods, which are the YAML files of `configs/`."""

from pathlib import Path

DEFAULT_METHOD = "net-large"

_PACKAGE_DIRECTORY = Path(__file__).parent.parent
# A wheel carries a copy inside the package. A checkout has the originals beside it.
PRESET_DIRECTORY = (
    _PACKAGE_DIRECTORY / "presets"
    if (_PACKAGE_DIRECTORY / "presets").is_dir()
    else _PACKAGE_DIRECTORY.parent / "configs"
)


def list_method_names() -> list[str]:
    """Return the name of every method, in alphabetical order."""
    return sorted(path.stem for path in PRESET_DIRECTORY.glob("*.yaml"))


def get_preset_path(method: str) -> Path:
    """Return the path of the YAML file that defines `method`."""
    return PRESET_DIRECTORY / f"{method}.yaml"


def get_description(method: str) -> str:
    """Return the comment on the first line of `method`'s preset."""
    return get_preset_path(method).read_text(encoding="utf-8").partition("\n")[0].lstrip("# ")


def list_prior_names() -> list[str]:
    """Return the names of the priors, which are the modules of `models/lowrank/priors/`."""
    return sorted(
        path.stem for path in (_PACKAGE_DIRECTORY / "models/lowrank/priors").glob("[a-z]*.py")
    )
