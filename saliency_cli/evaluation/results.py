"""The output of scoring, and its conversion to rows of plain values."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from statistics import fmean
from typing import Any

import numpy as np

from saliency_cli.arrays import Array, Mask
from saliency_cli.config.schema import Config
from saliency_cli.evaluation.datasets import Dataset
from saliency_cli.evaluation.metrics import CURVES, METRICS, resolve_metric_names
from saliency_cli.evaluation.significance import assign_groups, compare_methods
from saliency_cli.evaluation.statistics import MethodScores, Score

Row = dict[str, Any]
COUNT_COLUMNS = ("empty_masks", "full_masks", "resized_maps", "missing_maps", "unused_maps")
_GROUP_CONVENTIONS = {
    "high_resolution": " mBA has five radii. HCE is clicks per image, at a 5-pixel tolerance.",
    "boundary": " Boundary IoU has a width of 2 % of the diagonal, and boundary F a tolerance of "
    "0.8 %.",
    "matting": " The matting errors are of unstretched maps against uncut masks, over the whole "
    "image; SAD, gradient and connectivity are in thousands.",
}


def replace_unprintable(name: str) -> str:
    """Replace the control characters and undecodable bytes of a file name with `?`."""
    return re.sub(r"[\x00-\x1f\x7f\ud800-\udfff]", "?", name)


@dataclass
class ScoredDataset(Dataset):
    """A dataset of N samples with its scores.

    Attributes:
        methods: The scores by method name, in the order of `method_names`.
        baselines: The scores by baseline name.
        foreground_fractions: (N,) in [0, 1]: the fraction of each mask that is foreground.
    """

    methods: dict[str, MethodScores]
    baselines: dict[str, MethodScores]
    foreground_fractions: Array = field(repr=False)

    @property
    def methods_and_baselines(self) -> dict[str, MethodScores]:
        return self.methods | self.baselines

    @property
    def is_scored_by_all(self) -> Mask:
        """(N,): whether every method has a score on the sample."""
        return np.logical_and.reduce([scores.is_scored for scores in self.methods.values()])

    def set_scores(
        self, index: int, foreground_fraction: float, scores: Sequence[Score | None]
    ) -> None:
        """Store the `scores` of sample `index`, given in the order of `methods_and_baselines`."""
        self.foreground_fractions[index] = foreground_fraction
        for method, score in zip(self.methods_and_baselines.values(), scores, strict=True):
            if score:
                method.set_score(index, score)


@dataclass
class Evaluation:
    """The results of `evaluate`.

    `summary`, `per_image`, `by_folder`, `curves` and `differences` hold the rows of the CSV files.

    Attributes:
        failures: One message for each sample that could not be scored.
        violations: One message for each value that deviates from the stored summary.
        notes: Sentences on how the rows were produced, for every report.
        extra_figures: PNG files with `PLOT_TAG` by file name, which the report writes and shows.
    """

    datasets: list[ScoredDataset]
    config: Config = field(repr=False)
    failures: list[str] = field(default_factory=list)
    violations: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    extra_figures: dict[str, bytes] = field(default_factory=dict, repr=False)

    @cached_property
    def metric_names(self) -> list[str]:
        """The metrics that were computed, in column order."""
        has_images = any(dataset.has_images for dataset in self.datasets)
        return resolve_metric_names(self.config.evaluate.measures, has_images=has_images)

    @cached_property
    def summary(self) -> list[Row]:
        """One row per dataset and method. The baselines come last."""
        rows = [
            self._create_summary_row(dataset, name, scores.is_scored)
            for dataset in self.datasets
            for name, scores in dataset.methods_and_baselines.items()
        ]
        return sorted(rows, key=lambda row: row["baseline"])

    def get_summary_rows(self, dataset: ScoredDataset) -> list[Row]:
        """Return the rows of `summary` that belong to `dataset`."""
        return [row for row in self.summary if row["dataset"] == dataset.name]

    @cached_property
    def by_folder(self) -> list[Row]:
        """The rows of `summary` for each subdirectory of masks, without dataset-wide columns."""
        rows = []
        for dataset in self.datasets:
            parents = np.array(
                [sample.name.rpartition("/")[0] or "." for sample in dataset.samples]
            )
            for directory in np.unique(parents):
                for name, scores in dataset.methods_and_baselines.items():
                    if (selection := scores.is_scored & (parents == directory)).any():
                        row = self._create_summary_row(dataset, name, selection)
                        rows.append({"folder": str(directory)} | row)
        return [
            {key: value for key, value in row.items() if key not in ("unused_maps", "seconds")}
            for row in rows
        ]

    @property
    def per_image(self) -> Iterator[Row]:
        """One row per method and sample."""
        for dataset in self.datasets:
            for name, scores in dataset.methods.items():
                columns = {
                    metric: values.tolist()
                    for metric, values in scores.compute_sample_metrics().items()
                }
                for index in np.flatnonzero(scores.is_scored).tolist():
                    yield {
                        "name": name,
                        "dataset": dataset.name,
                        "image": dataset.samples[index].name,
                        **{
                            metric: columns[metric][index] if metric in columns else None
                            for metric in self.metric_names
                        },
                        "object_share": float(dataset.foreground_fractions[index]),
                        "resized": bool(scores.is_resized[index]),
                    }

    @property
    def curves(self) -> Iterator[Row]:
        """The mean curves of each row of `summary`, with one row per threshold."""
        for dataset in self.datasets:
            for name, scores in dataset.methods_and_baselines.items():
                points = scores.compute_mean_curves(scores.is_scored).T.tolist()
                for threshold, point in enumerate(points):
                    row = {"name": name, "dataset": dataset.name, "threshold": threshold}
                    yield row | dict(zip(CURVES, point, strict=True))

    @cached_property
    def differences(self) -> list[Row]:
        """For each two methods and metric, first minus second, with its interval and p-values."""
        rows, settings = [], self.config.evaluate
        for dataset in self.datasets:
            selection = dataset.is_scored_by_all
            if len(dataset.methods) > 1 and selection.any():
                comparisons = compare_methods(
                    dataset.methods,
                    selection,
                    assign_groups([sample.name for sample in compress(dataset.samples, selection)]),
                    resample_count=settings.resamples,
                    seed=settings.seed,
                )
                rows += [{"dataset": dataset.name} | row for row in comparisons]
        return rows

    @cached_property
    def reference(self) -> str:
        """The method that the tables compare the others with.

        By default it has the highest mean max F among the methods that are in the most datasets.
        """
        max_f: dict[str, list[float]] = {}
        for dataset in self.datasets:
            for name, scores in dataset.methods.items():
                f_curve = scores.compute_mean_curves(scores.is_scored)[CURVES.index("f")]
                max_f.setdefault(name, []).append(f_curve.max())
        best_name = max(max_f, key=lambda name: (len(max_f[name]), fmean(max_f[name])))
        return self.config.evaluate.reference or best_name

    def get_difference(
        self, dataset_name: str, first: str, second: str, metric_name: str
    ) -> Row | None:
        """Return the row of `differences` for `first` minus `second`, in either stored order."""
        return self._differences_by_key.get((dataset_name, first, second, metric_name))

    @cached_property
    def _differences_by_key(self) -> dict[tuple[str, ...], Row]:
        rows = list(self.differences)
        for row in self.differences:
            opposites = {"difference": "difference", "low": "high", "high": "low"}
            negated = {key: row[other] and -row[other] for key, other in opposites.items()}
            rows.append(row | negated | {"first": row["second"], "second": row["first"]})
        return {(row["dataset"], row["first"], row["second"], row["measure"]): row for row in rows}

    @property
    def metric_conventions_text(self) -> str:
        """The definitions needed to compare the scores with a paper's. The summaries store it."""
        groups = {METRICS[name].group for name in self.metric_names}
        return (
            f"Masks are cut over {self.config.masks.level}, and maps stretched to [0, 1]. "
            "F has beta^2 = 0.3; max F is the peak of the mean of per-image F curves, and max F of "
            "means the peak F of mean precision and recall. Adaptive measures cut at twice the "
            "map's mean, IoU at 0.5. SSIM has a Gaussian window of sigma 1.5. An empty mask "
            "scores F = 0."
        ) + "".join(text for group, text in _GROUP_CONVENTIONS.items() if group in groups)

    def _create_summary_row(self, dataset: ScoredDataset, name: str, selection: Mask) -> Row:
        scores = dataset.methods_and_baselines[name]
        values = scores.compute_summary(selection)
        counts: Sequence[Any] = (
            np.sum(dataset.foreground_fractions[selection] == 0),
            np.sum(dataset.foreground_fractions[selection] == 1),
            np.sum(scores.is_resized[selection]),
            np.sum(~scores.is_scored),
            len(dataset.unused_maps.get(name, ())),
        )
        is_timed = any(other.seconds for other in self.datasets)
        return {
            "name": name,
            "images": int(selection.sum()),
            **{metric: values.get(metric) for metric in self.metric_names},
            "dataset": dataset.name,
            "baseline": name in dataset.baselines,
            **{key: int(count) for key, count in zip(COUNT_COLUMNS, counts, strict=True)},
            **({"seconds": dataset.seconds.get(name)} if is_timed else {}),
        }
