"""The header of a weights file: its kind, format version and training settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from saliency_cli.errors import UsageError

FORMAT_VERSIONS = {
    "color-prior": 1,
    "transform": 1,
    "prior": 1,
    "net": 3,
    "net-large": 3,
    "refiner": 1,
}
"""The newest version of each kind. Every earlier one is read too."""


def create_header(kind: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the header of a new file of `kind` that was trained with `settings`."""
    return {"format": f"saliency-{kind}", "version": FORMAT_VERSIONS[kind], "settings": settings}


def check_header(header: Mapping[str, Any], kind: str, path: Path) -> None:
    """Raise UsageError if the file at `path` is not of `kind`, or is from a later release."""
    if header.get("format") != f"saliency-{kind}":
        raise UsageError(
            f"{path} is a {header.get('format', 'third-party')} file, not saliency-{kind}"
        )
    if header.get("version") not in range(1, FORMAT_VERSIONS[kind] + 1):
        raise UsageError(
            f"{path} has format version {header.get('version')}, and this release reads up to "
            f"{FORMAT_VERSIONS[kind]}; upgrade saliency-cli"
        )
