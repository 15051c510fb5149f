"""The tables of benchmark.py: what each row runs, and how its cells are formatted."""

import os
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import cv2
from benchmark_review import measure_opening, measure_stroke
from benchmark_runner import (
    NOT_MEASURED,
    SALIENCY,
    WORKER,
    BenchmarkRunner,
    Package,
    Size,
    Workload,
)
from PIL import Image
from timing import Measurement, measure_command

FULL_IMAGE_COUNT = 1000
"""The size of MSRA-1000. Batch times are for one command on this many images, with its startup."""
_DEFAULT_METHOD = "net-large"
_EXTRACT_METHODS = (_DEFAULT_METHOD, "net", "unified")
_SLOW_METHODS = ("net-large", "ca", "gb", "u2netp.onnx")
"""If --images is under FULL_IMAGE_COUNT, these are timed on a third as many."""
_IO_BOUND_METHODS = ("sr", "ig")
"""These ignore --images, and are also compared with decoding and encoding alone."""
_LISTING_OPTIONS = "--size 1600x1600 --fill 0.85 --format jpeg --max-bytes 500000"
_SIZE_24_MEGAPIXELS, _SIZE_12_MEGAPIXELS = (6000, 4000), (4000, 3000)


class Row(NamedTuple):
    """One row of a table. Nothing runs until the row is printed."""

    label: str
    workload: Workload | None
    """None for a row that only shows a peer."""
    format_cells: Callable[..., list[str]]
    """Takes the workload's measurements as arguments, and returns the cells after the label."""


class Peer(NamedTuple):
    """A program that a batch row is compared with."""

    label: str
    measure_per_image: Callable[[], float]
    """Returns its seconds per image."""


class Table(NamedTuple):
    """One table. `has_code_labels` puts its first column in backticks."""

    header: list[str]
    rows: list[Row]
    has_code_labels: bool = True


def create_batch_table(runner: BenchmarkRunner) -> Table:
    """Compare every method's time per image on FULL_IMAGE_COUNT images with rembg's."""
    u2netp_path = Path(os.environ.get("U2NET_HOME", "~/.u2net")).expanduser() / "u2netp.onnx"
    core_count = os.process_cpu_count() or 1

    def choose_image_counts(command: str) -> list[int]:
        """Return the batch size and, if it is not FULL_IMAGE_COUNT, one to extrapolate through."""
        method, count = command.split()[-1], runner.image_count
        if method in _IO_BOUND_METHODS:
            count = runner.scale_count(FULL_IMAGE_COUNT)
        elif method in _SLOW_METHODS and count < FULL_IMAGE_COUNT:
            count //= 3
        return [count] if count == FULL_IMAGE_COUNT else [max(count, core_count + 1), core_count]

    def measure_batches(command: str, package: Package) -> list[Measurement]:
        prefix, method = command.rsplit(maxsplit=1)
        argument = u2netp_path if method == u2netp_path.name else method
        return [
            runner.measure_saliency(package, prefix, argument, runner.create_image_directory(count))
            for count in choose_image_counts(command)
        ]

    @cache
    def measure_copying() -> float:
        count = runner.scale_count(FULL_IMAGE_COUNT)
        directories = runner.create_image_directory(count), runner.clear_output_directory()
        return measure_command(*WORKER, "copy", *directories).seconds / count

    def measure_rembg(options: str, count: int) -> float:
        return runner.measure_rembg_per_image(options, runner.scale_count(count)).seconds

    def create_rembg_peer(options: str, count: int) -> Peer:
        return Peer(f"`rembg p {options}`", partial(measure_rembg, options, count))

    def format_cells(command: str, peer: Peer, *results: Measurement) -> list[str]:
        seconds = results[0].seconds
        if len(results) == 2:
            long_count, short_count = choose_image_counts(command)
            slope = (seconds - results[1].seconds) / (long_count - short_count)
            seconds += slope * (FULL_IMAGE_COUNT - long_count)
        seconds, peer_seconds = seconds / FULL_IMAGE_COUNT, peer.measure_per_image()
        times = [f"{seconds * 1e3:.1f}", peer.label, f"{peer_seconds * 1e3:.1f}"]
        return [*times, f"{peer_seconds / seconds:.1f}×", f"{results[0].peak_megabytes:.0f}"]

    peers_by_command = {}
    u2netp_mask, u2net_mask = (
        create_rembg_peer("-m u2netp -om", 31),
        create_rembg_peer("-m u2net -om", 16),
    )
    copying = Peer("OpenCV reading, and writing a PNG, twice", measure_copying)
    for method in runner.list_methods():
        peers = [u2net_mask if method == "net-large" else u2netp_mask]
        peers += [copying] if method in _IO_BOUND_METHODS else []
        peers_by_command[f"detect --method {method}"] = peers
    for quality in ("fast", "high"):
        peers_by_command[f"detect --quality {quality} --method {_DEFAULT_METHOD}"] = [u2net_mask]
    if runner.runs_peers or u2netp_path.exists():
        peers_by_command[f"detect --model {u2netp_path.name}"] = [u2netp_mask]
    for method in _EXTRACT_METHODS:
        peers = [create_rembg_peer("-m u2netp", 31)]
        peers += [create_rembg_peer("-m u2netp -a", 9)] if method == _DEFAULT_METHOD else []
        peers_by_command[f"extract --method {method}"] = peers

    rows = []
    for command, peers in peers_by_command.items():
        workload = partial(measure_batches, command)  # One object, so that it runs once.
        for peer in peers if runner.runs_peers else peers[:1]:
            rows.append(Row(command, workload, partial(format_cells, command, peer)))
    return Table(["command", "ms per image", "peer", "peer: ms", "speedup", "peak MB"], rows)


def create_cold_start_table(runner: BenchmarkRunner) -> Table:
    """Compare the time of a whole command on one image with rembg's."""
    measure_rembg = partial(runner.measure_rembg_cold_start, "-m u2netp")

    def measure_cold_start(command: str, package: Package) -> list[Measurement]:
        images = runner.create_image_directory(1)
        run_count = runner.scale_count(2, minimum=1)
        return [min(runner.measure_saliency(package, command, images) for _ in range(run_count))]

    def format_cells(result: Measurement) -> list[str]:
        return [f"{result.seconds:.2f}", f"{result.seconds / measure_rembg():.2f}"]

    commands = [f"detect --method {method}" for method in runner.list_methods()]
    commands += [f"extract --method {method}" for method in _EXTRACT_METHODS]
    rows = [Row("rembg p -m u2netp", None, lambda: [f"{measure_rembg():.2f}", "1.00"])]
    rows += [Row(text, partial(measure_cold_start, text), format_cells) for text in commands]
    return Table(["command", "s", "fraction of rembg's time"], rows)


def create_large_image_table(runner: BenchmarkRunner) -> Table:
    """Compare with rembg on camera-sized images. Our startup is included, and rembg's is not."""
    count = runner.scale_count(8)

    def measure_per_image(command: str, size: Size, package: Package) -> list[Measurement]:
        images = runner.create_image_directory(count, size)
        measurement = runner.measure_saliency(package, command, images)
        return [measurement._replace(seconds=measurement.seconds / count)]

    def format_cells(
        rembg_options: str, size: Size, result: Measurement | None = None
    ) -> list[str]:
        """Format `result` as a speedup over rembg. Without it, format the row of rembg."""
        peer_count = 1 if "-a" in rembg_options.split() else 2
        peer = runner.measure_rembg_per_image(rembg_options, peer_count, size)
        measurement = result or peer
        prefix = "over " if measurement.timed_out else ""
        return [
            f"{size[0] * size[1] / 1e6:.0f}",
            f"{prefix}{measurement.seconds:.2f}",
            f"{peer.seconds / result.seconds:.1f}×" if result else "",
            f"{prefix}{measurement.peak_megabytes:.0f}",
        ]

    detect_commands = [f"detect --method {method}" for method in (*_EXTRACT_METHODS, "smd")]
    extract_commands = [f"extract --method {method}" for method in _EXTRACT_METHODS]
    rows = []
    for rembg_options, size, commands in (
        ("-m u2netp -om", _SIZE_24_MEGAPIXELS, detect_commands),
        ("-m u2netp", _SIZE_24_MEGAPIXELS, extract_commands),
        ("-m u2netp -a", _SIZE_24_MEGAPIXELS, []),
        ("-m u2netp", _SIZE_12_MEGAPIXELS, [f"extract {_LISTING_OPTIONS}"]),
    ):
        formatter = partial(format_cells, rembg_options, size)
        rows.append(Row(f"rembg p {rembg_options}", None, formatter))
        rows += [Row(text, partial(measure_per_image, text, size), formatter) for text in commands]
    header = ["command", "megapixels", "s per image", "speedup over the rembg row above", "peak MB"]
    return Table(header, rows)


def create_extract_options_table(runner: BenchmarkRunner) -> Table:
    """Compare the options of `extract` on 1600 x 1600 images with a plain JPEG cut-out."""
    count, plain_command = runner.scale_count(16), "extract --format jpeg"
    create_images = partial(runner.create_image_directory, count, (1600, 1600))

    def measure_extract(command: str, package: Package) -> list[Measurement]:
        directory, list_path = create_images(), runner.work_directory / "list.txt"
        paths, arguments = sorted(directory.iterdir()), [directory]
        if command.endswith("--files-from"):
            list_path.write_text("".join(f"{path}\n" for path in paths))
            arguments = [list_path]
        elif command.endswith("--hints"):
            height = len(cv2.imread(paths[0]))
            box = ",".join(str(height * tenths // 10) for tenths in (1, 1, 9, 9))
            list_path.write_text("".join(f"{path.name},{box}\n" for path in paths))
            arguments = [list_path, directory]
        return [runner.measure_saliency(package, command, *arguments)]

    def measure_review(package: Package) -> list[Measurement]:
        runner.measure_saliency(package, f"{plain_command} --method net", create_images())
        return [measure_command(*SALIENCY, "review", runner.output_directory, env=package)]

    def format_cells(result: Measurement) -> list[str]:
        plain = runner.measure_workload(rows[0].workload)[0][0]
        return [f"{result.seconds / count * 1e3:.0f}", f"{result.seconds / plain.seconds:.2f}"]

    options = (
        "--size 1600x1600",
        "--size 1600x1600 --size 800x800 --size 200x200",
        "--shadow",
        "--max-bytes 60000",
        "--background keep --size 400x300",
        "--json",
        "--hints",
        "--files-from",
    )
    commands = [plain_command, f"extract {_LISTING_OPTIONS}"]
    commands += [f"{plain_command} {option}" for option in options]
    rows = [Row(command, partial(measure_extract, command), format_cells) for command in commands]
    rows.append(Row("review", measure_review, format_cells))
    return Table(["command", "ms per image", "time over the first row"], rows)


def create_finishing_table(runner: BenchmarkRunner) -> Table:
    """Compare the finishing options with a plain cut-out, on 12 megapixels in Display P3."""
    count = runner.scale_count(4)

    @cache
    def create_images() -> Path:
        from saliency_cli.io.icc import D65, SRGB_CURVE, build_profile

        profile = build_profile("P3", (*D65, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06), SRGB_CURVE)
        directory = runner.work_directory / "display-p3"
        directory.mkdir()
        for path in runner.create_image_directory(count, _SIZE_12_MEGAPIXELS).iterdir():
            Image.open(path).save(directory / path.name, quality="keep", icc_profile=profile)
        return directory

    def measure_extract(command: str, package: Package) -> list[Measurement]:
        return [runner.measure_saliency(package, command, create_images())]

    def format_cells(result: Measurement) -> list[str]:
        ratio = result.seconds / runner.measure_workload(rows[0].workload)[0][0].seconds
        return [f"{result.seconds / count:.2f}", f"{ratio:.2f}", f"{result.peak_megabytes:.0f}"]

    options = [
        f"--{name} {radius}" for name in ("grow", "feather", "outline") for radius in (3, 200)
    ]
    options += [
        "--grow -20",
        "--show background",
        "--size 1600x",
        "--srgb",
        "--min-confidence 0.01",
    ]
    commands = ["extract", *(f"extract {option}" for option in options)]
    rows = [Row(command, partial(measure_extract, command), format_cells) for command in commands]
    return Table(["command", "s per image", "time over the first row", "peak MB"], rows)


def create_api_table(runner: BenchmarkRunner) -> Table:
    """Time single calls on a Session that has already processed an image."""

    def measure_calls(method: str, function_name: str, package: Package) -> list[Measurement]:
        warm_up_image, *small_images = runner.sample_images(runner.scale_count(12, minimum=4))
        large_image = runner.create_resized_images(_SIZE_24_MEGAPIXELS)[0]
        measure = partial(
            runner.measure_python_call, package, "session", method, function_name, warm_up_image
        )
        return [measure(*small_images), measure(large_image)]

    def format_cells(*results: Measurement) -> list[str]:
        return [f"{result.seconds * 1e3:.0f}" for result in results]

    calls = [(method, "detect") for method in (*_EXTRACT_METHODS, "smd")]
    calls += [(method, "extract") for method in _EXTRACT_METHODS]
    calls += [(_DEFAULT_METHOD, "extract_bytes")]
    rows = [
        Row(f'Session("{method}").{name}(path)', partial(measure_calls, method, name), format_cells)
        for method, name in calls
    ]
    return Table(["call", "small image: ms", "24 megapixels: ms"], rows)


def create_evaluation_table(runner: BenchmarkRunner) -> Table:
    """Compare `evaluate` with PySODMetrics' five metrics, whose startup is excluded."""
    full_count = runner.scale_count(FULL_IMAGE_COUNT)
    pair_counts = {f"{full_count} pairs": full_count, "one pair": 1, "24 megapixels": 1}
    python_label = "saliency_cli.evaluate(maps, masks)"

    @cache
    def create_maps_and_masks(input_name: str) -> tuple[Path, Path]:
        count = pair_counts[input_name]
        if input_name == "24 megapixels":
            large_images = runner.create_image_directory(1, _SIZE_24_MEGAPIXELS)
            maps = masks = runner.create_maps("net", large_images)
        else:
            images = runner.sample_images(min(count, runner.image_count))
            maps = runner.create_maps("smd", runner.link_files(images, len(images)))
            masks = [runner.dataset / "masks" / f"{path.stem}.png" for path in images]
        return runner.link_files(maps, count), runner.link_files(masks, count)

    def measure_evaluate(label: str, input_name: str, package: Package) -> list[Measurement]:
        maps, masks = create_maps_and_masks(input_name)
        if label != python_label:
            return [runner.measure_saliency(package, label, maps, "--truth", masks)]
        warm_up_pair = create_maps_and_masks("one pair")
        return [runner.measure_python_call(package, "evaluate", *warm_up_pair, maps, masks)]

    @cache
    def measure_pysodmetrics(input_name: str) -> float:
        if not runner.runs_peers:
            return NOT_MEASURED.seconds
        directories = create_maps_and_masks(input_name)
        per_pair = runner.measure_python_call(runner.packages[0], "pysodmetrics", *directories)
        return per_pair.seconds * pair_counts[input_name]

    def format_cells(input_name: str, result: Measurement) -> list[str]:
        seconds, peer = result.seconds, measure_pysodmetrics(input_name)
        return [input_name, f"{seconds:.2f}", f"{peer:.2f}", f"{peer / seconds:.2f}×"]

    rows = [
        Row(label, partial(measure_evaluate, label, name), partial(format_cells, name))
        for name in pair_counts
        for label in ("evaluate", "evaluate --no-plots", python_label)
    ]
    return Table(["program", "input", "s", "PySODMetrics: s", "speedup"], rows)


def create_overhead_table(runner: BenchmarkRunner) -> Table:
    """Measure the overhead of worker processes, of a rerun and of the command line's startup."""
    detect = "detect --method unified"
    create_images = partial(runner.create_image_directory, runner.image_count)

    def measure_worker_counts(package: Package) -> list[Measurement]:
        return [
            runner.measure_saliency(package, f"{detect} --jobs {worker_count}", create_images())
            for worker_count in (1, 2)
        ]

    def measure_rerun(package: Package) -> list[Measurement]:
        measure = partial(runner.measure_saliency, package, detect, create_images())
        first_run = measure()
        return [measure(is_rerun=True), first_run]

    def measure_startup(argument: str, package: Package) -> list[Measurement]:
        # The two commands alternate, because the speed of a shared machine drifts.
        commands = (*SALIENCY, argument), (sys.executable, "-c", "import click")
        runs = [
            [measure_command(*command, env=package) for command in commands]
            for _ in range(runner.scale_count(9, minimum=3))
        ]
        runs.sort(key=lambda pair: pair[0].seconds / pair[1].seconds)
        # These processes exit too soon for their peak memory to be sampled.
        return [Measurement(result.seconds, 0) for result in runs[len(runs) // 2]]

    def format_ratio(first: Measurement, second: Measurement, digits: int = 2) -> list[str]:
        return [f"{first.seconds / second.seconds:.{digits}f}"]

    rerun_label = f"`{detect}`: a rerun with nothing to do over the first run"
    rows = [
        Row(f"`{detect}`: rate of two workers over one", measure_worker_counts, format_ratio),
        Row(rerun_label, measure_rerun, partial(format_ratio, digits=3)),
    ]
    for argument in ("--help", "methods", "config"):
        label = f"`saliency {argument}` over `import click`"
        rows.append(Row(label, partial(measure_startup, argument), format_ratio))
    return Table(["comparison", "ratio"], rows, has_code_labels=False)


def create_stage_table(runner: BenchmarkRunner) -> Table:
    """Time each function of `saliency_cli.lowrank` on the inputs that it has in `smd`."""

    def measure_stage(function_name: str, package: Package) -> list[Measurement]:
        # With their default arguments the solvers run to convergence, which takes seconds.
        is_solver = function_name in ("robust_pca", "structured_decomposition")
        count = runner.scale_count(6) if is_solver else runner.scale_count(41, minimum=6)
        images = runner.sample_images(count)
        return [runner.measure_python_call(package, "lowrank", function_name, *images)]

    def format_cells(result: Measurement) -> list[str]:
        return [f"{result.seconds * 1e3:.2f}"]

    names = "describe prior index_tree robust_pca structured_decomposition propagate".split()
    rows = [Row(f"lowrank.{name}", partial(measure_stage, name), format_cells) for name in names]
    return Table(["function", "ms per image on one core"], rows)


def create_scaling_table(runner: BenchmarkRunner) -> Table:
    """Run the cheapest method on many 64 x 48 images, so that the batch overhead dominates."""

    def measure_run_and_rerun(count: int, package: Package) -> list[Measurement]:
        images = runner.create_image_directory(count, (64, 48))
        measure = partial(runner.measure_saliency, package, "detect --method ig", images)
        return [measure(), measure(is_rerun=True)]

    def format_cells(count: int, first_run: Measurement, rerun: Measurement) -> list[str]:
        times = [f"{result.seconds / count * 1e3:.3f}" for result in (first_run, rerun)]
        ratio = rerun.seconds / first_run.seconds
        return [*times, f"{ratio:.3f}", f"{first_run.main_megabytes:.0f}"]

    rows = [
        Row(f"{count:,}", partial(measure_run_and_rerun, count), partial(format_cells, count))
        for count in map(runner.scale_count, (1000, 10_000, 100_000))
    ]
    header = ["images", "ms per image", "rerun: ms", "rerun over first run", "main process: MB"]
    return Table(header, rows, has_code_labels=False)


def create_stroke_table(runner: BenchmarkRunner) -> Table:
    """Compare the time to see a stroke's result with that of `extract` on the same image."""

    def measure_extract_and_stroke(is_prepared: bool, package: Package) -> list[Measurement]:
        images = runner.create_image_directory(1, _SIZE_12_MEGAPIXELS)
        extract = runner.measure_saliency(package, "extract", images)
        return [extract, *measure_stroke(runner.output_directory, package, is_prepared=is_prepared)]

    def format_cells(extract: Measurement, *results: Measurement) -> list[str]:
        times = [f"{result.seconds:.2f}" for result in (extract, *results)]
        return times + [f"{result.seconds / extract.seconds:.2f}" for result in results]

    labels = {True: "once the background is dimmed", False: "as soon as a new server's page opens"}
    rows = [
        Row(label, partial(measure_extract_and_stroke, is_prepared), format_cells)
        for is_prepared, label in labels.items()
    ]
    header = ["a stroke on 12 megapixels", "`extract`: s", "preview: s", "output: s"]
    header += ["preview over `extract`", "output over `extract`"]
    return Table(header, rows, has_code_labels=False)


def create_review_table(runner: BenchmarkRunner) -> Table:
    """Time the opening of a review of few and of many 64 x 48 images."""

    def measure_review(count: int, package: Package) -> list[Measurement]:
        images = runner.create_image_directory(count, (64, 48))
        runner.measure_saliency(package, "detect --method ig", images)
        return measure_opening(runner.output_directory, package)

    def format_cells(*results: Measurement) -> list[str]:
        return [f"{result.seconds * 1e3:.0f}" for result in results]

    rows = [
        Row(f"{count:,}", partial(measure_review, count), format_cells)
        for count in map(runner.scale_count, (100, 10_000))
    ]
    header = ["results", "the server starts: ms", "its page opens: ms", "`review.html` opens: ms"]
    return Table(header, rows, has_code_labels=False)


def create_training_table(runner: BenchmarkRunner) -> Table:
    """Time the training commands. The networks train on fewer images."""
    images = sorted((runner.training_dataset / "images").iterdir())
    masks = [runner.training_dataset / "masks" / f"{path.stem}.png" for path in images]

    def measure_training(
        command: str, count: int, name: str, package: Package
    ) -> list[Measurement]:
        dataset = runner.link_files(images, count), "--truth", runner.link_files(masks, count)
        output = "--out", runner.clear_output_directory() / name
        return [measure_command(*SALIENCY, *command.split(), *dataset, *output, env=package)]

    def format_cells(count: int, result: Measurement) -> list[str]:
        return [str(count), f"{result.seconds:.1f}", f"{result.peak_megabytes:.0f}"]

    rows = []
    for command, full_count, file_name in (
        ("train-transform", len(images), "transform.npz"),
        ("build-color-prior", len(images), "color-prior.npz"),
        ("train-prior", len(images), "prior.npz"),
        ("train-net --epochs 1", 100, "net.onnx"),
        ("train-refiner --steps 10", 100, "refiner.onnx"),
    ):
        count = runner.scale_count(full_count, minimum=24)
        workload = partial(measure_training, command, count, file_name)
        rows.append(Row(command, workload, partial(format_cells, count)))
    return Table(["command", "images", "s", "peak MB"], rows)


TABLE_FACTORIES = {
    "batch": create_batch_table,
    "cold": create_cold_start_table,
    "large": create_large_image_table,
    "options": create_extract_options_table,
    "finishing": create_finishing_table,
    "api": create_api_table,
    "evaluation": create_evaluation_table,
    "overheads": create_overhead_table,
    "stages": create_stage_table,
    "scale": create_scaling_table,
    "strokes": create_stroke_table,
    "review": create_review_table,
    "training": create_training_table,
}
"""By the name that --only and the comments in docs/speed.md use."""
