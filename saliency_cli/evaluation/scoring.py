"""Score paired datasets in parallel. `Scorer` scores the maps of one mask, as arrays."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from functools import lru_cache, partial
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from saliency_cli.arrays import ColorImage, GrayImage, Mask, resize_image, to_uint8
from saliency_cli.batch.runner import Failure, Runner
from saliency_cli.config.schema import Config
from saliency_cli.errors import FileError
from saliency_cli.evaluation.datasets import Dataset, Sample
from saliency_cli.evaluation.metrics import CURVES, METRICS, resolve_metric_names
from saliency_cli.evaluation.metrics.pair import GroundTruth, Pair, Prediction
from saliency_cli.evaluation.results import Evaluation, ScoredDataset
from saliency_cli.evaluation.score_cache import CachedScore, ScoreCache, compute_score_keys
from saliency_cli.evaluation.statistics import MethodScores, Score
from saliency_cli.geometry import get_size
from saliency_cli.io.decode import Source
from saliency_cli.io.image import load_image
from saliency_cli.io.masks import read_map, read_map_or_mask, read_mask
from saliency_cli.log import log_warning
from saliency_cli.threads import WORKER_BYTES, find_max_pixel_count

BASELINE_NAMES = ("all-black", "centred-gaussian")
_PEAK_BYTES_PER_PIXEL = 24  # Of scoring a large pair.
_MIN_PARALLEL_PIXELS = 6e6  # Scoring this many takes as long as starting a worker.
_MIN_PAIR_PIXELS = 3e4  # A smaller pair is no faster to score.
_MIN_IMAGE_LONG_EDGE = 512  # Segmentation runs at about 400 x 300.
# Benchmarks repeat a few small sizes, and a cached pixel takes 22 bytes.
_MAX_CACHED_BASELINE_PIXELS = 300_000


class _Task(NamedTuple):
    """A sample without the maps whose scores are cached."""

    sample: Sample
    needs_baselines: bool


def score_datasets(
    datasets: Sequence[Dataset], config: Config, runner: Runner, cache: ScoreCache | None = None
) -> Evaluation:
    """Score every map of `datasets`, and the baselines.

    A sample with an unreadable file is skipped for all methods, and listed in the result's
    `failures`. FileError is raised if that leaves a method without any score.

    Args:
        datasets: The paired samples.
        config: `evaluate.measures`, `evaluate.baselines`, `masks.level` and the input limit apply.
        runner: Runs one task per sample.
        cache: Supplies the scores that it has, and receives the others.
    """
    evaluation = Evaluation([_allocate_scores(dataset, config) for dataset in datasets], config)
    pending = []
    for dataset in evaluation.datasets:
        for index, sample in enumerate(dataset.samples):
            keys, entries = _read_cached_scores(sample, config, cache)
            if task := _create_task(sample, entries):
                pending.append((task, dataset, index, keys, entries))
            else:
                fraction = next(filter(None, entries)).foreground_fraction
                dataset.set_scores(index, fraction, [e.score if e else None for e in entries])
    tasks = [task for task, *_ in pending]
    pixel_count = _find_max_mask_area([task.sample for task in tasks], config.input.max_megapixels)
    map_count = sum(source is not None for task in tasks for source in task.sample.maps)
    if cache:
        runner.log_info(f"Scoring {map_count} maps that have no cached score")
    results = runner.map(
        partial(_run_task, config),
        tasks,
        "",
        estimate_worker_bytes=lambda: WORKER_BYTES + int(_PEAK_BYTES_PER_PIXEL * pixel_count),
        in_process=max(pixel_count, _MIN_PAIR_PIXELS) * map_count < _MIN_PARALLEL_PIXELS,
    )
    with closing(results):
        for (_, dataset, index, keys, entries), result in zip(pending, results, strict=True):
            if isinstance(result, Failure):
                message = f"{result.reason}. No method is scored on {dataset.samples[index].name}"
                evaluation.failures.append(message)
                log_warning(message)
                continue
            fraction, scores = result
            for key, score in zip(keys, scores, strict=False):
                if cache and key and score:
                    cache.write_score(key, CachedScore(score, float(fraction)))
            scores = [entry.score if entry else s for entry, s in zip_longest(entries, scores)]
            dataset.set_scores(index, fraction, scores)
    for dataset in evaluation.datasets:
        for name, method in dataset.methods.items():
            if not method.is_scored.any():
                raise FileError(
                    ". ".join([f"no map of {name} could be scored", *evaluation.failures[:1]])
                )
        if not dataset.foreground_fractions.any():
            log_warning(
                f"Every mask of {dataset.name} is empty. Are they darker than --mask-level?"
            )
    return evaluation


def score_sample(config: Config, sample: Sample) -> tuple[float, list[Score | None]]:
    """Return the mask's foreground fraction, and the scores of the maps and then the baselines."""

    def read_source[T](reader: Callable[..., T], source: Source, role: str, **options: int) -> T:
        try:
            return reader(source, config.input.max_megapixels, **options)
        except FileError as error:
            raise FileError(f"{source if isinstance(source, Path) else role}: {error}") from error

    names = resolve_metric_names(config.evaluate.measures, has_images=sample.image is not None)
    mask = read_source(read_mask, sample.mask, "the mask", threshold=config.masks.level)
    pixels = alpha = None
    if sample.image is not None:
        image = read_source(
            load_image, sample.image, "the photo", min_long_edge=_MIN_IMAGE_LONG_EDGE
        )
        pixels = image.resize_to_srgb(get_size(image.pixels))
    if any(METRICS[name].group == "matting" for name in names):
        alpha = read_source(read_map_or_mask, sample.mask, "the mask")
    scorer = Scorer(mask, names, pixels, alpha)
    scores = [
        None if source is None else scorer.score_map(read_source(read_map, source, "a map"))
        for source in sample.maps
    ]
    baseline_scores = scorer.score_baselines() if config.evaluate.baselines else []
    return np.count_nonzero(mask) / mask.size, [*scores, *baseline_scores]


class Scorer:
    """Scores maps against one mask, and caches the work that depends only on the mask.

    Args:
        mask: The (H, W) bool ground truth.
        metric_names: Keys of `METRICS`. The curves are always computed.
        image: The RGB input image, of any size. The segment metrics require it.
        alpha: The (H, W) uint8 ground truth before binarization. The matting metrics require it.
    """

    def __init__(
        self,
        mask: Mask,
        metric_names: Iterable[str],
        image: ColorImage | None = None,
        alpha: GrayImage | None = None,
    ) -> None:
        self._ground_truth = GroundTruth(mask, alpha, image)
        self._functions = {
            name: function for name in metric_names if (function := METRICS[name].from_pair)
        }

    def score_map(self, saliency_map: GrayImage) -> Score:
        """Score a uint8 map, after resizing it to the mask if their sizes differ."""
        mask = self._ground_truth.mask
        score = self._score_prediction(Prediction(resize_image(saliency_map, get_size(mask))))
        return score._replace(is_resized=saliency_map.shape != mask.shape)

    def score_baselines(self) -> list[Score]:
        """Score the baselines, in the order of `BASELINE_NAMES`."""
        mask = self._ground_truth.mask
        is_small = mask.size <= _MAX_CACHED_BASELINE_PIXELS
        baselines = (_create_cached_baselines if is_small else _create_baselines)(*mask.shape)
        return [self._score_prediction(baseline) for baseline in baselines]

    def _score_prediction(self, prediction: Prediction) -> Score:
        pair = Pair(prediction, self._ground_truth)
        values = {name: float(function(pair)) for name, function in self._functions.items()}
        curves = np.array([getattr(pair.swept_confusion, name) for name in CURVES], np.float32)
        return Score(values, curves)


def _read_cached_scores(
    sample: Sample, config: Config, cache: ScoreCache | None
) -> tuple[list[str], list[CachedScore | None]]:
    """Return the key and the cache entry of each map of `sample`, and then of each baseline."""
    baseline_names = BASELINE_NAMES * config.evaluate.baselines
    if cache is None:
        return [], [None] * (len(sample.maps) + len(baseline_names))
    keys = compute_score_keys(sample, baseline_names, config)
    return keys, [cache.read_score(key) if key else None for key in keys]


def _create_task(sample: Sample, entries: Sequence[CachedScore | None]) -> _Task | None:
    """Return the work that the cache `entries` of `sample` leave, or None."""
    maps = tuple(None if e else source for source, e in zip(sample.maps, entries, strict=False))
    task = _Task(sample._replace(maps=maps), not all(entries[len(maps) :]))
    is_complete = any(entries) and not task.needs_baselines and all(m is None for m in maps)
    return None if is_complete else task


def _run_task(config: Config, task: _Task) -> tuple[float, list[Score | None]]:
    settings = replace(config.evaluate, baselines=task.needs_baselines)
    return score_sample(replace(config, evaluate=settings), task.sample)


def _create_baselines(height: int, width: int) -> list[Prediction]:
    """Return an all-zero map, and a centered Gaussian with a sigma of 1/4 of each dimension."""
    y, x = (
        np.exp(-8 * ((np.arange(length) + 0.5) / length - 0.5) ** 2).astype(np.float32)
        for length in (height, width)
    )
    return [Prediction(np.zeros((height, width), np.uint8)), Prediction(to_uint8(np.outer(y, x)))]


_create_cached_baselines = lru_cache(maxsize=16)(_create_baselines)


def _allocate_scores(dataset: Dataset, config: Config) -> ScoredDataset:
    metric_names = resolve_metric_names(config.evaluate.measures, has_images=dataset.has_images)
    count, baseline_names = len(dataset.samples), BASELINE_NAMES * config.evaluate.baselines
    return ScoredDataset(
        **vars(dataset),
        methods={name: MethodScores(count, metric_names) for name in dataset.method_names},
        baselines={name: MethodScores(count, metric_names) for name in baseline_names},
        foreground_fractions=np.zeros(count),
    )


def _find_max_mask_area(samples: Sequence[Sample], max_megapixels: float) -> float:
    """Return the pixel count of the largest mask, without decoding any."""
    paths = [sample.mask for sample in samples if isinstance(sample.mask, Path)]
    # `size` is the pixel count of an array, and the width and height of a Pillow image.
    in_memory_areas = [np.prod(getattr(sample.mask, "size", 0)) for sample in samples]
    return float(max([find_max_pixel_count(paths, max_megapixels), *in_memory_areas]))
