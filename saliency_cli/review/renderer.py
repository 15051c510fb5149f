"""Run the pipeline for a review on one thread, which caches the stages of the current image."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from threading import Lock
from typing import NamedTuple

from saliency_cli.arrays import GrayImage, resize_image
from saliency_cli.batch.execute import StagedOutputs, execute_task, load_models, open_image
from saliency_cli.batch.job import Job
from saliency_cli.batch.plan import Task
from saliency_cli.batch.runner import Failure, call_safely
from saliency_cli.corrections import apply_strokes, select_largest_object
from saliency_cli.geometry import get_size, limit_size
from saliency_cli.io.box_files import NO_HINT, Hint
from saliency_cli.io.encode import encode_image
from saliency_cli.io.image import InputImage
from saliency_cli.io.strokes import load_strokes
from saliency_cli.maps import SaliencyMap
from saliency_cli.models.stage_cache import cache_stages, run_stage
from saliency_cli.pipeline import detect_saliency, extract_cutouts

_PREVIEW_MAX_DIMENSION = 1024


class RenderInput(NamedTuple):
    """All that determines an image's result. The `strokes` of `hint` are paths."""

    job: Job
    image_path: Path
    source_digest: str
    map_path: Path | None
    hint: Hint

    def remove_corrections(self) -> RenderInput:
        """Return the part that determines the map and the alpha before any stroke."""
        return self._replace(hint=Hint(self.hint.boxes, self.hint.method))


class Renderer:
    """Its methods may be called from any thread."""

    def __init__(self) -> None:
        self._executor = ThreadPoolExecutor(1)
        self._cache_scope = ExitStack()
        self._cached_input: RenderInput | None = None
        self._preview_lock = Lock()
        self._preview: tuple[RenderInput, Future[bytes]] | None = None

    def request_preview(self, source: RenderInput) -> Future[bytes]:
        """Start a small gray PNG of the alpha. This cancels an earlier preview that still waits."""
        with self._preview_lock:
            if not (self._preview and self._preview[0] == source):
                if self._preview:
                    self._preview[1].cancel()
                self._preview = source, self._submit(source, partial(_render_preview, source))
            return self._preview[1]

    def execute_task(self, job: Job, directory: Path, task: Task) -> StagedOutputs | Failure:
        """Do what a batch worker does, but from the stages that the previews have cached."""
        hint = task.origin.hint or NO_HINT
        source = RenderInput(job, Path(task.image_path), task.origin.source, task.map_path, hint)
        execute = partial(call_safely, partial(execute_task, job, directory), task)
        return self._submit(source, execute).result()

    def close(self) -> None:
        """Free the cache and end the thread, once the submitted work is done."""
        self._executor.submit(self._cache_scope.close)
        self._executor.shutdown(wait=False)

    def _submit[Value](self, source: RenderInput, compute: Callable[[], Value]) -> Future[Value]:
        def compute_with_cache() -> Value:
            if self._cached_input != source.remove_corrections():
                self._cached_input = source.remove_corrections()
                self._cache_scope.close()
                self._cache_scope.enter_context(cache_stages())
            return compute()

        return self._executor.submit(compute_with_cache)


def _render_preview(source: RenderInput) -> bytes:
    """Apply the strokes at a small size, and without the refiner."""
    compute_layers = partial(_compute_small_layers, source.remove_corrections())
    image, saliency, alpha = run_stage("preview_layers", [], None, compute_layers)
    config = source.job.apply_hint(source.hint).config
    limit = config.input.max_megapixels
    strokes = load_strokes(source.hint.strokes, image.size, get_size(alpha), limit)
    if source.hint.strokes:
        alpha, _ = apply_strokes(image, saliency, alpha, strokes)
    if source.job.command == "extract" and config.extract.objects == "largest":
        alpha = select_largest_object(alpha, strokes)
    return encode_image(alpha)


def _compute_small_layers(source: RenderInput) -> tuple[InputImage, SaliencyMap, GrayImage]:
    job, image_path, source_digest, map_path, hint = source
    model, loader = load_models(job), open_image(job, image_path, source_digest)
    if job.command == "extract":
        cutouts = extract_cutouts(loader, job.config, model, hint, map_path)
        image, saliency, alpha = cutouts.get_layers()
    else:
        assert model
        image, saliency = detect_saliency(loader, model, hint, map_path)
        alpha = saliency.values
    size = limit_size(image.size, _PREVIEW_MAX_DIMENSION)
    small_image = InputImage(
        image.resize_to_srgb(size),
        image.size,
        None if image.alpha is None else resize_image(image.alpha, size),
    )
    small_map = saliency.to_gray(limit_size(saliency.size, _PREVIEW_MAX_DIMENSION))
    return small_image, SaliencyMap(small_map, saliency.kind), resize_image(alpha, size)
