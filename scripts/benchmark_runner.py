# ruff: noqa: B019 (one runner lives as long as the process, so cached methods leak nothing)
"""Create the inputs of benchmark.py, and run and measure the programs that it compares."""

import compileall
import math
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from timing import Measurement, measure_command

Size = tuple[int, int]
Package = Mapping[str, str]
"""One copy of `saliency_cli`, as the environment variables with which Python imports it."""
Workload = Callable[[Package], Sequence[Measurement]]
"""Runs one table row with a package. It returns one measurement for each timed step."""

SALIENCY = (sys.executable, "-m", "saliency_cli")
WORKER = (sys.executable, Path(__file__).with_name("benchmark_worker.py"))
NOT_MEASURED = Measurement(math.nan, math.nan)


def install_package(checkout: Path, directory: Path) -> Package:
    """Copy the package of `checkout` to `directory`, and compile its bytecode as pip would."""
    for name in ("saliency_cli", "configs"):
        shutil.copytree(checkout / name, directory / name)
    compileall.compile_dir(directory, quiet=1, force=True)
    # Without PYTHONSAFEPATH, `python -m` prefers a package in the current directory.
    return os.environ | {"PYTHONPATH": str(directory), "PYTHONSAFEPATH": "1"}


@dataclass(eq=False)
class BenchmarkRunner:
    """The options of one benchmark run. Inputs and measurements that rows share are cached."""

    dataset: Path
    training_dataset: Path
    work_directory: Path
    packages: list[Package]
    """This checkout's package, then the baseline's if there is one."""
    rembg: Path
    runs_peers: bool
    image_count: int
    scale: float
    repeat_count: int
    timeout: float
    is_smoke_test: bool

    @property
    def output_directory(self) -> Path:
        return self.work_directory / "output"

    def scale_count(self, count: int, minimum: int = 2) -> int:
        """Return `count` times `scale`, but at least `minimum`, which a smoke test always gets."""
        return max(minimum, 0 if self.is_smoke_test else round(count * self.scale))

    def link_files(self, paths: Sequence[Path], count: int) -> Path:
        """Return a new directory of `count` numbered symlinks that cycle through `paths`."""
        directory = Path(tempfile.mkdtemp(dir=self.work_directory))
        for index in range(count):
            path = paths[index % len(paths)]
            (directory / f"{index:06}{path.suffix}").symlink_to(path.absolute())
        return directory

    def sample_images(self, count: int) -> list[Path]:
        """Return `count` evenly spaced images of the dataset."""
        paths = sorted((self.dataset / "images").iterdir())
        return [paths[index * len(paths) // count] for index in range(count)]

    @cache
    def create_resized_images(self, size: Size) -> list[Path]:
        """Write four JPEGs of `size`, with noise so that they are as large as a camera's files."""
        width, height = (length // 10 for length in size) if self.is_smoke_test else size
        noise = np.random.default_rng(0).integers(-5, 6, (height, width, 1), np.int16)
        paths = [self.work_directory / f"{size[0]}x{size[1]}-{index}.jpg" for index in range(4)]
        for path, source in zip(paths, self.sample_images(4), strict=True):
            image = cv2.resize(cv2.imread(source), (width, height), interpolation=cv2.INTER_CUBIC)
            noisy_image = np.clip(image + noise, 0, 255).astype(np.uint8)
            cv2.imwrite(path, noisy_image, [cv2.IMWRITE_JPEG_QUALITY, 92])
        return paths

    @cache
    def create_image_directory(self, count: int, size: Size | None = None) -> Path:
        """Return a directory of `count` images of the dataset, resized to `size` if given."""
        paths = self.create_resized_images(size) if size else self.sample_images(count)
        return self.link_files(paths, count)

    def create_maps(self, method: str, images: Path) -> list[Path]:
        """Return the maps of `images`. The baseline makes them, so both packages can read them."""
        self.measure_saliency(self.packages[-1], f"detect --method {method}", images)
        directory = self.output_directory.rename(tempfile.mkdtemp(dir=self.work_directory))
        return sorted(directory.glob("*.png"))

    @cache
    def list_methods(self) -> list[str]:
        """Return the names from `saliency methods`, of the baseline if there is one."""
        listing = measure_command(*SALIENCY, "methods", env=self.packages[-1]).stdout
        return [line.split()[0] for line in listing.splitlines()]

    def clear_output_directory(self) -> Path:
        """Delete the output directory, and return its path."""
        shutil.rmtree(self.output_directory, ignore_errors=True)
        return self.output_directory

    @cache
    def measure_workload(self, workload: Workload) -> list[list[Measurement]]:
        """Return, for each package, the fastest of `repeat_count` runs of each step of `workload`.

        The packages alternate as A B B A, so that a drift in the machine's speed affects both.
        """
        runs: list[list[Sequence[Measurement]]] = [[] for _ in self.packages]
        order = list(enumerate(self.packages))
        for _ in range(self.repeat_count):
            for index, package in order:
                runs[index].append(workload(package))
            order.reverse()
        return [list(map(min, zip(*package_runs, strict=True))) for package_runs in runs]

    def measure_saliency(
        self, package: Package, command: str, *arguments: object, is_rerun: bool = False
    ) -> Measurement:
        """Run `saliency COMMAND ARGUMENTS...`. Only with `is_rerun` are earlier outputs kept."""
        output_directory = self.output_directory if is_rerun else self.clear_output_directory()
        return measure_command(
            *SALIENCY, *command.split(), *arguments, "--out", output_directory, env=package
        )

    def measure_python_call(self, package: Package, *arguments: object) -> Measurement:
        """Run `benchmark_worker.py ARGUMENTS...`. The time is the one that it prints."""
        measurement = measure_command(*WORKER, *arguments, env=package)
        return measurement._replace(seconds=float(measurement.stdout))

    def measure_rembg(
        self, options: str, images: Path, timeout: float | None = None
    ) -> Measurement:
        """Run `rembg p OPTIONS` on the directory `images`."""
        if not self.runs_peers:
            return NOT_MEASURED
        arguments = "p", *options.split(), images, self.clear_output_directory()
        return measure_command(self.rembg, *arguments, timeout=timeout)

    @cache
    def measure_rembg_cold_start(self, options: str) -> float:
        """Return rembg's seconds for one image: the faster of two runs, as the first compiles."""
        images = self.create_image_directory(1)
        return min(self.measure_rembg(options, images).seconds for _ in range(2))

    @cache
    def measure_rembg_per_image(
        self, options: str, count: int, size: Size | None = None
    ) -> Measurement:
        """Run rembg on `count` images of `size`. The time is per image, without the startup."""
        if not self.runs_peers:
            return NOT_MEASURED
        model_option, is_matting = " ".join(options.split()[:2]), "-a" in options.split()
        images = self.create_image_directory(count, size)
        measurement = self.measure_rembg(
            options, images, self.timeout if is_matting and size else None
        )
        if size:
            small_image = self.measure_rembg_per_image(model_option, self.scale_count(31))
            startup = self.measure_rembg_cold_start(model_option) - small_image.seconds
        else:  # The cold start includes one image of the same size.
            startup = self.measure_rembg_cold_start(options if is_matting else model_option)
            count -= 1
        return measurement._replace(seconds=(measurement.seconds - startup) / count)
