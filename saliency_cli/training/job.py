"""What all training subcommands need: examples, a failure count, validation and a safe output."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from saliency_cli.arrays import Array
from saliency_cli.batch.file_groups import FileGroup
from saliency_cli.batch.manifest import Origin
from saliency_cli.batch.runner import Failure, Runner
from saliency_cli.config.schema import Config
from saliency_cli.errors import FileError, UsageError
from saliency_cli.evaluation.metrics import CURVES
from saliency_cli.evaluation.scoring import Scorer
from saliency_cli.geometry import get_size
from saliency_cli.io.digests import compute_digest
from saliency_cli.io.image import InputImage
from saliency_cli.log import log_warning
from saliency_cli.models.prediction import predict_saliency
from saliency_cli.models.registry import load_model
from saliency_cli.training.examples import Example, is_held_out

EMPTY_MASKS_MESSAGE = "every mask is empty. Are they darker than --mask-level?"


def replace_settings(config: Config, section: str, **values: Any) -> Config:
    """Return a copy of `config` in which the keys of `section` have these `values`."""
    return replace(config, **{section: replace(getattr(config, section), **values)})


def _compute_f_curves(configs: Sequence[Config], example: Example) -> Array:
    """Return the F-measure of each config's map at each threshold."""
    image, mask = example.load_image_and_mask(configs[0])
    image = InputImage(image.pixels, get_size(image.pixels), image.alpha, image.profile)
    scorer = Scorer(mask > 0, ())
    maps = (predict_saliency(load_model(config), image).values for config in configs)
    return np.array([scorer.score_map(values).curves[CURVES.index("f")] for values in maps])


@dataclass
class TrainingJob:
    """One run of a training subcommand. Call `check_outputs` first, and `write_outputs` last."""

    command: str
    config: Config
    runner: Runner
    examples: Sequence[Example]
    other_input_paths: Sequence[Path]
    """The box file and the config file."""
    output_path: Path
    overwrite: bool
    failure_count: int = 0

    def check_outputs(self, *extra_paths: Path, input_weights: Sequence[Path] = ()) -> None:
        """Raise UsageError unless `output_path` and `extra_paths`, beside it, may be written.

        Without `overwrite`, an existing file may be replaced only if the same data and config
        produced it. `input_weights` are the weight files that the run reads.
        """
        digests, input_paths = [], [*input_weights, *self.other_input_paths]
        for example in self.examples:
            input_paths += filter(None, [example.image_path, example.mask_path])
            with suppress(FileError):  # `map_examples` reports it.
                digests.append(
                    compute_digest(repr(example.boxes), example.image_path, example.mask_path)
                )
        origin = Origin(self.command, compute_digest(repr([self.config, sorted(digests)])))
        self._outputs = FileGroup(
            self.output_path.parent, origin, input_paths, self.overwrite, allows_backup=False
        )
        self._outputs.check_names(path.name for path in (self.output_path, *extra_paths))

    def write_outputs(self, contents: Mapping[Path, bytes]) -> None:
        """Write the files whose paths `check_outputs` has checked."""
        self._outputs.write_files({path.name: content for path, content in contents.items()})

    def split_examples(self, validation_fraction: float) -> tuple[list[Example], list[Example]]:
        """Return the train set and the validation set. Only the second can be empty."""
        validation_set = [
            e for e in self.examples if is_held_out(e.image_path, validation_fraction)
        ]
        train_set = [e for e in self.examples if not is_held_out(e.image_path, validation_fraction)]
        return (train_set, validation_set) if train_set else (validation_set, [])

    def map_examples[Result](
        self,
        function: Callable[[Example], Result],
        examples: Sequence[Example],
        progress_label: str,
        *,
        requires_result: bool = True,
    ) -> Iterator[Result]:
        """Yield `function(example)` from the workers, in order. Log and count each failure.

        With `requires_result`, raise UsageError if every example fails.
        """
        previous_count = self.failure_count
        results = self.runner.map(function, examples, progress_label)
        for example, result in zip(examples, results, strict=True):
            if isinstance(result, Failure):
                self.failure_count += 1
                log_warning(f"{example.image_path}: {result.reason}")
            else:
                yield result
        if requires_result and examples and self.failure_count - previous_count == len(examples):
            raise UsageError("none of the images can be used")

    def validate_configs(
        self,
        configs: Mapping[str, Config],
        validation_set: Sequence[Example],
        metric_name: str = "max F",
        compute_metric: Callable[[Sequence[Config], Example], Array] = _compute_f_curves,
    ) -> str:
        """Score `configs`, by display name, on `validation_set`, and return a summary.

        `compute_metric` returns a row per config: one value, or a curve over thresholds. The score
        is the maximum of the row's mean over the examples.
        """
        score_example = partial(compute_metric, list(configs.values()))
        results = list(
            self.map_examples(score_example, validation_set, "validation", requires_result=False)
        )
        if not results:
            return "no validation images"
        scores = zip(configs, np.mean(results, axis=0).max(axis=1), strict=True)
        summary = ", ".join(f"{name} {score:.4f}" for name, score in scores)
        return f"{metric_name} on {len(results)} validation images: {summary}"
