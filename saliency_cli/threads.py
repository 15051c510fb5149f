"""Choose the number of workers, and of threads in each, from the CPU and memory limits."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path

WORKER_BYTES = 300 << 20
"""A worker's memory for its libraries and its model, regardless of the image."""
WORKER_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    # By default, glibc unmaps every large temporary array, so the next one causes page faults.
    "MALLOC_MMAP_THRESHOLD_": str(16 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
}
_PROCESS_CGROUPS, _CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_MEMORY_LIMIT_FILES = {"": ("memory.max", "memory.high"), "memory": ("memory.limit_in_bytes",)}
"""By the controller in /proc/self/cgroup, which is empty for cgroup v2."""
_PIXELS_PER_BYTE = 12
"""The estimate for a file whose header Pillow cannot parse, such as a float RGB TIFF."""

_thread_limit: int | None = None


def choose_worker_count(
    jobs: int | None, estimate_worker_bytes: Callable[[], int] = lambda: WORKER_BYTES
) -> int:
    """Return the worker count for `jobs`: as in joblib, -1 is every core and -2 all but one.

    None is every core, or fewer if the workers would not fit in the available memory.
    """
    from joblib import cpu_count

    if jobs is None:
        return max(1, min(cpu_count(), get_available_memory() // estimate_worker_bytes()))
    return jobs if jobs > 0 else max(1, cpu_count() + 1 + jobs)


def get_available_memory() -> int:
    """Return the bytes that workers can allocate without swapping or being killed."""
    import psutil

    rss = psutil.Process().memory_info().rss
    limits = [limit - rss for limit in _read_cgroup_limits()]
    return int(min([psutil.virtual_memory().available, *limits]))


def _read_cgroup_limits() -> Iterator[int]:
    """Yield the memory limits of this process's cgroup and its ancestors, which psutil ignores."""
    with suppress(OSError):  # Only Linux has cgroups.
        for line in os.fsdecode(_PROCESS_CGROUPS.read_bytes()).splitlines():
            _, controller, path = line.split(":", 2)
            cgroup = Path(path.lstrip("/"))
            names = _MEMORY_LIMIT_FILES.get(controller, ())
            for directory, name in product((cgroup, *cgroup.parents), names):
                # A container mounts its own cgroup as the root. "max" means no limit.
                with suppress(OSError, ValueError):
                    yield int((_CGROUP_ROOT / controller / directory / name).read_text())


def find_max_pixel_count(files: Iterable[str | Path], max_megapixels: float) -> float:
    """Return the largest pixel count in the headers of `files`, capped at `max_megapixels`.

    Every header is read, because a file's byte size does not bound its pixel count.
    """
    pixel_counts = map(_read_pixel_count, filter(os.path.isfile, files))
    return min(max(pixel_counts, default=0), max_megapixels * 1e6)


def _read_pixel_count(path: str | Path) -> float:
    """Return width times height from the header, or infinity past Pillow's pixel limit."""
    from PIL import Image
    from pillow_heif import HeifImageFile

    for open_image in (Image.open, HeifImageFile):
        try:
            with open_image(path) as image:
                return image.width * image.height
        except Image.DecompressionBombError, Image.DecompressionBombWarning:
            return float("inf")
        except Exception:  # The worker that decodes the file reports the error.
            continue
    return _PIXELS_PER_BYTE * os.path.getsize(path)


def get_thread_count() -> int:
    """Return the number of threads for one image: 1 in a worker, and every core elsewhere."""
    import cv2

    return _thread_limit or cv2.getNumThreads()


def limit_threads(count: int) -> None:
    """Set the thread count of OpenCV, and of the onnxruntime sessions that are opened later."""
    import cv2

    global _thread_limit
    _thread_limit = count
    # On macOS, OpenCV ignores all values but 0, which disables its pool, and reports none.
    cv2.setNumThreads(0 if count == 1 else count)
