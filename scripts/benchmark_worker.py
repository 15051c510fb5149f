"""Run the Python calls that benchmark.py measures, each in a process of its own.

PYTHONPATH selects the checkout of `saliency_cli`, so only its documented API is used here.
"""

import multiprocessing
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import click
import cv2
from threadpoolctl import threadpool_limits

import saliency_cli


def time_call(function: Callable[..., object], *arguments: object) -> float:
    """Return the wall time of `function(*arguments)` in seconds."""
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def copy_image_twice(output_directory: Path, path: Path) -> None:
    """Decode the image at `path` and write it as a PNG, twice."""
    for _ in range(2):
        cv2.imwrite(output_directory / f"{path.stem}.png", cv2.imread(path))


def bind_lowrank_call(function_name: str, path: Path) -> Callable[[], Any]:
    """Return the function `lowrank.FUNCTION_NAME`, bound to its inputs for the image at `path`."""
    lowrank = saliency_cli.lowrank
    scene, stages = lowrank.describe(path), saliency_cli.explain(path, "smd")
    matrix, prior = stages["low_rank"] + stages["sparse"], stages["prior"]
    arguments = {
        "describe": (path,),
        "prior": (scene, "background"),
        "index_tree": (scene.graph,),
        "robust_pca": (matrix,),
        "structured_decomposition": (matrix, scene.graph.affinities, stages["tree"], prior),
        "propagate": (abs(stages["sparse"]).sum(axis=1), stages["low_rank"], scene.graph),
    }
    return partial(getattr(lowrank, function_name), *arguments[function_name])


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command("session")
@click.argument("method")
@click.argument("function_name")
@click.argument("images", type=Path, nargs=-1)
def time_session(method: str, function_name: str, images: tuple[Path, ...]) -> None:
    """Print the median seconds of Session(METHOD).FUNCTION_NAME. The first image is a warm-up."""
    function = getattr(saliency_cli.Session(method), function_name)
    seconds = [time_call(function, path) for path in images]
    click.echo(median(seconds[1:]))


@main.command("lowrank")
@click.argument("function_name")
@click.argument("images", type=Path, nargs=-1)
def time_lowrank(function_name: str, images: tuple[Path, ...]) -> None:
    """Print the median seconds of lowrank.FUNCTION_NAME on one core, after one warm-up image."""
    cv2.setNumThreads(1)
    calls = [bind_lowrank_call(function_name, path) for path in images]
    with threadpool_limits(1):  # It applies only to the libraries that are already loaded.
        seconds = list(map(time_call, calls))
    click.echo(median(seconds[1:]))


@main.command("evaluate")
@click.argument("directories", type=Path, nargs=4)
def time_evaluate(directories: tuple[Path, ...]) -> None:
    """Print the seconds of evaluate(). DIRECTORIES are warm-up maps and masks, then timed ones."""
    saliency_cli.evaluate(*directories[:2])
    click.echo(time_call(saliency_cli.evaluate, *directories[2:]))


@main.command("pysodmetrics")
@click.argument("maps", type=Path)
@click.argument("masks", type=Path)
def time_pysodmetrics(maps: Path, masks: Path) -> None:
    """Print the mean seconds per pair of PySODMetrics' five metrics, on up to 200 pairs."""
    from py_sod_metrics import MAE, Emeasure, Fmeasure, Smeasure, WeightedFmeasure

    def score_pair(mask_path: Path) -> None:
        pair = [cv2.imread(path / mask_path.name, cv2.IMREAD_GRAYSCALE) for path in (maps, masks)]
        for metric in metrics:
            metric.step(*pair)

    warnings.simplefilter("ignore")
    metrics = [Fmeasure(), WeightedFmeasure(), Smeasure(), Emeasure(), MAE()]
    mask_paths = sorted(masks.glob("*.png"))[:200]
    click.echo(sum(time_call(score_pair, path) for path in mask_paths) / len(mask_paths))


@main.command("copy")
@click.argument("images", type=Path)
@click.argument("output_directory", type=Path)
def copy_images(images: Path, output_directory: Path) -> None:
    """Decode each image and write it as a PNG, twice, on every core."""
    output_directory.mkdir()
    with multiprocessing.get_context("fork").Pool() as pool:
        pool.map(partial(copy_image_twice, output_directory), images.iterdir())


if __name__ == "__main__":
    main()
