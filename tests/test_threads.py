"""The memory that is available to workers, and the pixel count that sets their budget."""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pillow_heif
import pytest
from PIL import Image

from saliency_cli import threads

HOST_BYTES, RSS_BYTES = 9000, 100
CGROUP_LAYOUTS = {
    "no cgroups": (None, {}, HOST_BYTES),
    "no limit": ("0::/job", {"job/memory.max": "max"}, HOST_BYTES),
    "limit over the host's memory": ("0::/", {"memory.max": 99_000}, HOST_BYTES),
    "container": ("0::/", {"memory.max": 2100}, 2000),
    "container without a namespace": (
        "4:memory:/docker/abc",
        {"memory/memory.limit_in_bytes": 2100},
        2000,
    ),
    "systemd": ("0::/user.slice/a:b.scope", {"user.slice/a:b.scope/memory.max": 2100}, 2000),
    "MemoryHigh": ("0::/job", {"job/memory.high": 1100, "job/memory.max": 2100}, 1000),
    "Slurm": (
        "0::/job_1/step_0/task_0",
        {"job_1/memory.max": 2100, "job_1/step_0/memory.max": 3100, "job_2/memory.max": 200},
        2000,
    ),
    "Slurm with cgroup v1": (
        "5:cpu,cpuacct:/other\n4:memory:/job_1/step_0\n0::/",
        {"memory/job_1/memory.limit_in_bytes": 2100, "memory/other/memory.limit_in_bytes": 200},
        2000,
    ),
}


@pytest.mark.parametrize("name", CGROUP_LAYOUTS)
def test_available_memory_is_bounded_by_every_ancestor_cgroup(monkeypatch, tmp_path, name):
    membership, limits, expected = CGROUP_LAYOUTS[name]
    if sys.platform == "win32" and name == "systemd":
        pytest.skip("Windows does not allow a colon in a directory name")
    if membership:
        (tmp_path / "cgroup").write_text(f"{membership}\n")
    for path, limit in limits.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(f"{limit}\n")
    monkeypatch.setattr(threads, "_PROCESS_CGROUPS", tmp_path / "cgroup")
    monkeypatch.setattr(threads, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=HOST_BYTES))
    monkeypatch.setattr("psutil.Process.memory_info", lambda _: SimpleNamespace(rss=RSS_BYTES))
    assert threads.get_available_memory() == expected


@pytest.mark.parametrize("extension", ["heic", "avif", "png", "webp"])
def test_largest_image_is_found_among_larger_files(tmp_path, extension):
    image, path = Image.new("RGB", (640, 480)), tmp_path / f"flat.{extension}"
    (pillow_heif.from_pillow(image) if extension == "heic" else image).save(path)
    for index in range(20):
        Image.fromarray(np.zeros((64, 64, 3), np.uint8)).save(tmp_path / f"{index}.bmp")
    assert path.stat().st_size < (tmp_path / "0.bmp").stat().st_size
    assert threads.find_max_pixel_count(tmp_path.iterdir(), 256) == 640 * 480
    assert threads.find_max_pixel_count([str(path)], 0.1) == 100_000


def test_image_past_pillows_pixel_limit_counts_as_max_megapixels(monkeypatch, tmp_path):
    Image.new("1", (64, 64)).save(tmp_path / "a.png")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert threads.find_max_pixel_count([tmp_path / "a.png"], 2) == 2e6


def test_unreadable_header_is_estimated_from_file_size(tmp_path):
    (tmp_path / "a.heic").write_bytes(bytes(100))
    assert threads.find_max_pixel_count([tmp_path / "a.heic"], 256) == 1200
    assert threads.find_max_pixel_count([tmp_path / "missing.heic", tmp_path], 256) == 0


def test_importing_module_does_not_import_numpy():
    script = "import sys, saliency_cli.threads; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"
