"""What a `detect` or `extract` run makes from each image, and which settings determine it."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from msgspec import structs

from saliency_cli import __version__
from saliency_cli.batch.runner import Runner
from saliency_cli.config.loading import list_method_sections, load_config, serialize_config
from saliency_cli.config.schema import Config
from saliency_cli.config.validation import is_path_setting
from saliency_cli.errors import FileError, UsageError
from saliency_cli.io.box_files import Hint
from saliency_cli.io.digests import compute_digest
from saliency_cli.models.registry import create_model
from saliency_cli.weights.external_data import list_external_files
from saliency_cli.weights.paths import CONFIDENCE_PATH, get_refiner_path

MAP_SUFFIX, EXPLANATION_SUFFIX = ".png", ".explain.png"


@dataclass(frozen=True)
class Request:
    """The command-line arguments that select a run's files and workers."""

    inputs: Sequence[Path]
    out: Path
    runner: Runner
    overwrite: bool = False
    dry_run: bool = False
    files_from: Path | None = None
    arguments: Sequence[str] = ()
    """The whole command line, for the run record."""


@dataclass(frozen=True)
class Job:
    """A command with its config. Workers receive it with each chunk of tasks."""

    command: Literal["detect", "extract"]
    config: Config
    explain: bool = False

    @property
    def uses_method(self) -> bool:
        """False if the user's maps replace the method."""
        return not (self.command == "extract" and self.config.extract.maps)

    def apply_hint(self, hint: Hint | None) -> Job:
        """Return the job for an image with this `hint`, whose `objects` may rename its outputs."""
        if not (hint and hint.objects):
            return self
        extract = structs.replace(self.config.extract, objects=hint.objects)
        return replace(self, config=structs.replace(self.config, extract=extract))

    def list_suffixes(self) -> list[str]:
        """Return the suffixes of every image's outputs. The first output holds the metadata."""
        if self.command == "extract":
            return self.config.extract.list_suffixes()
        return [MAP_SUFFIX, EXPLANATION_SUFFIX] if self.explain else [MAP_SUFFIX]

    def supersedes_suffix(self, suffix: str) -> bool:
        """Return whether an image's new outputs make its earlier one with `suffix` obsolete.

        Another object number is superseded. Another size or format is not.
        """
        if self.command == "detect":
            return True
        return re.sub(r"^-\d+\b", "-1", suffix) in self.list_suffixes()

    def get_settings(self) -> dict[str, Any]:
        """Return the config sections that this job reads."""
        sections = list_method_sections(self.config) if self.uses_method else []
        extract_sections = ["extract", "refiner"] if self.command == "extract" else []
        return serialize_config(self.config, ["input", *sections, *extract_sections])

    def list_dependency_files(self) -> list[Path]:
        """Return the weights and the background image, whose content determines every output."""
        files = create_model(self.config).list_weight_files() if self.uses_method else []
        if self.command == "extract":
            extract, refiner_path = self.config.extract, get_refiner_path(self.config)
            files += [CONFIDENCE_PATH, *map(Path, filter(None, [extract.background_image]))]
            if extract.rule == "matte":
                files += [refiner_path, *list_external_files(refiner_path)]
        return files

    def compute_config_digest(self, hinted_method: str | None = None) -> str:
        """Return a digest of the version, settings and files, and of a hinted method's weights."""
        # A path counts only as set or unset, since the file counts by its content.
        sections = {
            name: {
                key: bool(value) if is_path_setting(name, key) else value
                for key, value in section.items()
            }
            for name, section in self.get_settings().items()
            if isinstance(section, dict) and name != "input"
        }
        sections = json.loads(json.dumps(sections), parse_int=float)  # 20 equals 20.0.
        values = [self.command, __version__, self.uses_method and self.config.method, sections]
        files = self.list_dependency_files()
        if hinted_method:
            files += create_model(load_config(None, {"method": hinted_method})).list_weight_files()
        try:
            return compute_digest(json.dumps(values, sort_keys=True), *files)
        except FileError as error:
            raise UsageError(str(error)) from error
