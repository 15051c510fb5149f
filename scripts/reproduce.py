"""Recompute the tables and plots of docs/results.md, and check them against docs/results/.

The comparisons are the files of configs/benchmarks/, which `saliency benchmark` runs.
DATA_DIR holds the three test sets. Maps in OUT_DIR that are up to date are reused, so an
interrupted run resumes. The exit status is 1 if a value differs from the stored one.
"""

import csv
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np
from command_line import INPUT_DIRECTORY, OUTPUT_DIRECTORY, VariadicOptionCommand, run_saliency
from cutout_quality import compare_with_threshold
from dataset_layouts import DATASET_PATTERNS, find_pairs, link_pairs
from doc_tables import ROOT, format_table, replace_table
from joblib import Parallel, delayed
from PIL import Image, ImageOps
from ssim_readings import compute_ssim_variants
from wrong_prior import measure_wrong_prior

import saliency_cli
from saliency_cli.config.loading import load_benchmark_config
from saliency_cli.evaluation.metrics import METRIC_TITLES
from saliency_cli.evaluation.reports.csv_files import format_csv
from saliency_cli.models.lowrank.drawing import draw_panel_grid

Row = dict[str, Any]
"""The keys `dataset` and `name`, followed by one key per metric."""

RESULT_DIRECTORY, FIGURE_DIRECTORY = ROOT / "docs" / "results", ROOT / "docs" / "images"
DATASETS = list(DATASET_PATTERNS)
BENCHMARK_DIRECTORY = ROOT / "configs" / "benchmarks"
METHODS = list(load_benchmark_config(BENCHMARK_DIRECTORY / "methods.yaml").config.benchmark.methods)
PARTS = ["methods", "ulr-ablation", "earlier-methods", "contour-prior", "ssim-readings", "cutouts"]
PARTS += ["wrong-prior", "starting-precision"]
TOLERANCE, SLICE_TOLERANCE = 0.003, 0.02
"""Processors round differently, which can flip a borderline region."""
SLICE_STRIDE = 50


def read_rows(path: Path) -> list[Row]:
    """Return the rows of a CSV file, or an empty list if it does not exist."""
    return list(csv.DictReader(path.read_text("utf-8").splitlines())) if path.exists() else []


class Reproduction:
    """Computes the rows of each part of docs/results.md, in the method `compute_PART`.

    Args:
        data_directory: The directory that holds the three test sets.
        output_directory: Receives the symlinks to the datasets, the maps and the reports.
        methods: The rows of the parts `methods`, `slice` and `cutouts`.
        stride: Only every `stride`-th image is used.
        update: Whether to overwrite the plots and tables in docs/.
    """

    def __init__(
        self,
        data_directory: Path,
        output_directory: Path,
        methods: list[str],
        *,
        stride: int,
        update: bool,
    ) -> None:
        self.output_directory, self.update = output_directory, update
        self.methods = [method for method in METHODS if method in methods]
        self.report_directory = output_directory / "reports"
        self.pairs = {
            dataset: dict(list(find_pairs(data_directory, dataset).items())[::stride])
            for dataset in DATASETS
        }
        for dataset, pairs in self.pairs.items():
            link_pairs(pairs, output_directory / dataset)

    def compute_methods(self) -> list[Row]:
        """Evaluate the methods on all datasets. Plots and baselines need all of METHODS."""
        if self.methods != METHODS:
            return self.compute_slice("methods")
        return self._run_benchmark("methods", DATASETS)

    def compute_slice(self, part: str = "slice") -> list[Row]:
        """Evaluate the selected methods without plots or baselines, as a quick check for CI."""
        options = [f"--method={method}" for method in self.methods]
        options += ["--no-plots", "--set=evaluate.baselines=false"]
        return self._run_benchmark(part, DATASETS, *options, config_name="methods")

    def compute_ulr_ablation(self) -> list[Row]:
        """Reproduce Shen and Wu's figure 7."""
        rows = self._run_benchmark("ulr-ablation", DATASETS[:1])
        self._publish_plot("ulr-ablation/pr.png", "ulr-ablation.png")
        return rows

    def compute_earlier_methods(self) -> list[Row]:
        """Reproduce Shen and Wu's figures 8 to 10. The last shows the best four classic methods."""
        part = "earlier-methods"
        rows = self._run_benchmark(part, DATASETS[:1])
        best = [row["name"] for row in sorted(rows[:-1], key=lambda row: float(row["max_f"]))[-4:]]
        self._draw_cutout_grid(f"{part}-objects.png", DATASETS[0], [*best, "ulr"], "segments")
        self._publish_plot(f"{part}/pr.png", f"{part}-pr.png")
        self._publish_plot(f"{part}/segments.png", f"{part}-segments.png")
        return rows

    def compute_contour_prior(self) -> list[Row]:
        """Reproduce Bhandari and Ghimire's figures 7 to 9 and table 1, with a control."""
        part = "contour-prior"
        rows = self._run_benchmark(part, DATASETS[1:])
        for dataset in DATASETS[1:]:
            suffix = f"{dataset.lower()}.png"
            self._draw_cutout_grid(
                f"{part}-objects-{suffix}", dataset, ["smd", "smd-cbsp"], "pixels"
            )
            self._publish_plot(f"{part}/pr-{suffix}", f"{part}-{suffix}")
        intervals: dict[tuple[str, str], list[str]] = {}
        for row in read_rows(self.report_directory / part / "differences.csv"):
            if row["first"] == "smd-cbsp":
                values = (float(row[key]) for key in ("difference", "low", "high"))
                text = "{:+.3f} [{:+.3f}, {:+.3f}]".format(*values)
                intervals.setdefault((row["dataset"], row["second"]), []).append(text)
        if self.update:
            header = ["dataset", "smd-cbsp minus", "max F", "SSIM"]
            cells = [[*key, *texts] for key, texts in intervals.items()]
            replace_table("contour-differences", format_table(header, cells))
        return rows

    def compute_starting_precision(self) -> list[Row]:
        """Return the precision at which each PR curve on PASCAL-S starts: that at threshold 255."""
        self._run_benchmark(
            "starting-precision", DATASETS[2:], "--no-plots", config_name="contour-prior"
        )
        return [
            {key: row[key] for key in ("dataset", "name", "precision", "recall")}
            for row in read_rows(self.report_directory / "starting-precision" / "curves.csv")
            if row["threshold"] == "255"
        ]

    def compute_wrong_prior(self) -> list[Row]:
        """Test Shen and Wu's section 4.2 on every fifth image of MSRA-1000."""
        samples = self._list_paths(DATASETS[0])[::5]
        results = [r for r in Parallel(-1)(delayed(measure_wrong_prior)(*p) for p in samples) if r]
        ratios = {name: np.array([result[name] for result in results]) for name in results[0]}
        return [
            {
                "dataset": DATASETS[0],
                "name": name,
                "median_ratio": np.median(values),
                "fraction_over_one": np.mean(values > 1),
            }
            for name, values in ratios.items()
        ]

    def compute_ssim_readings(self) -> list[Row]:
        """Score other interpretations of Bhandari and Ghimire's paper, on every fifth image."""
        rows = []
        for dataset in DATASETS[1:]:
            directories = [self._create_maps(dataset, method) for method in ("smd", "smd-cbsp")]
            samples = self._list_paths(dataset, *directories)[::5]
            scores = Parallel(-1)(delayed(compute_ssim_variants)(*paths) for paths in samples)
            for name in scores[0]:
                smd, cbsp = np.mean([score[name] for score in scores], axis=0)
                rows.append({"dataset": dataset, "name": name, "smd": smd, "smd-cbsp": cbsp})
        return rows

    def compute_cutouts(self) -> list[Row]:
        """Compare the default cut-out of a map with the same map thresholded at twice its mean."""
        rows = []
        for dataset in DATASETS:
            for method in (
                name for name in ("unified", "net", "net-large") if name in self.methods
            ):
                root, maps = self.output_directory / dataset, self._create_maps(dataset, method)
                alphas = root / "alphas" / method
                run_saliency(
                    "extract", root / "images", "--maps", maps, "--out", alphas, "--show=mask"
                )
                samples = self._list_paths(dataset, maps, alphas)
                scores = Parallel(-1)(
                    delayed(compare_with_threshold)(*paths[1:]) for paths in samples
                )
                means = {key: np.mean([score[key] for score in scores]) for key in scores[0]}
                rows.append({"dataset": dataset, "name": method} | means)
        return rows

    def _create_maps(self, dataset: str, method: str) -> Path:
        """Run `method` on `dataset`, and return the directory of its maps."""
        maps = self.output_directory / "maps" / dataset / method
        images = self.output_directory / dataset / "images"
        run_saliency("detect", images, "--out", maps, "--method", method)
        return maps

    def _list_paths(self, dataset: str, *directories: Path) -> list[tuple[Path, ...]]:
        """Return, for each image, its path, its mask's, and its PNG's in each of `directories`."""
        return [
            (*pair, *(directory / f"{key}.png" for directory in directories))
            for key, pair in self.pairs[dataset].items()
        ]

    def _run_benchmark(
        self, part: str, datasets: list[str], *options: str, config_name: str = ""
    ) -> list[Row]:
        """Run `configs/benchmarks/PART.yaml`, or `config_name`, and return its summary's rows."""
        directory, report = (
            self.output_directory / "benchmarks" / part,
            self.report_directory / part,
        )
        # The symlinks let all parts share their maps, and collect their reports in `reports/`.
        for name, target in (("maps", self.output_directory / "maps"), ("report", report)):
            for path in (directory, target):
                path.mkdir(parents=True, exist_ok=True)
            if not (directory / name).is_symlink():
                (directory / name).symlink_to(target.relative_to(directory, walk_up=True))
        config = BENCHMARK_DIRECTORY / f"{config_name or part}.yaml"
        paths = [self.output_directory / dataset for dataset in datasets]
        run_saliency("benchmark", *paths, "--config", config, "--out", directory, *options)
        return [
            {key: row[key] for key in ("dataset", "name", *filter(METRIC_TITLES.get, row))}
            for row in read_rows(report / "summary.csv")
        ]

    def _draw_cutout_grid(
        self, file_name: str, dataset: str, methods: list[str], rule: str
    ) -> None:
        """Draw four evenly spaced images, each with every method's map above its cut-out."""
        map_root = self.output_directory / "maps" / dataset
        samples = self._list_paths(dataset, *(map_root / method for method in methods))
        options = {"rule": rule, "background": "black", "hard_edges": True}
        panels = []
        for image, mask, *maps in samples[len(samples) // 8 :: len(samples) // 4]:
            cutouts = [saliency_cli.extract(image, saliency=path, **options) for path in maps]
            panels += zip(["image", *methods], map(Image.open, [image, *maps]), strict=True)
            panels += zip(["mask", *methods], [Image.open(mask), *cutouts], strict=True)
        tiles = [
            (caption, np.asarray(ImageOps.pad(panel.convert("RGB"), (200, 150), color="white")))
            for caption, panel in panels
        ]
        Image.fromarray(draw_panel_grid(tiles, 1 + len(methods))).save(
            self.report_directory / file_name
        )

    def _publish_plot(self, report_path: str, file_name: str) -> None:
        if self.update:
            shutil.copyfile(self.report_directory / report_path, FIGURE_DIRECTORY / file_name)


def store_rows(part: str, rows: list[Row]) -> None:
    """Merge `rows` into `docs/results/PART.csv`, and rewrite the table of `part` in the docs."""
    path, columns = RESULT_DIRECTORY / f"{part}.csv", list(rows[0])
    # A new row goes to its index in the benchmark, and not after the stored rows.
    names = METHODS if part in ("methods", "slice") else [row["name"] for row in rows]
    ranks = {name: rank for rank, name in enumerate(names) if part != "cutouts"}
    rows_by_key = {(row["dataset"], row["name"]): row for row in read_rows(path) + rows}
    rows = sorted(
        rows_by_key.values(),
        key=lambda row: (DATASETS.index(row["dataset"]), ranks.get(row["name"], len(names))),
    )
    path.write_text(format_csv({key: row[key] for key in columns} for row in rows), "utf-8")
    cells = [
        [row["dataset"], row["name"], *(f"{float(row[key]):.3f}" for key in columns[2:])]
        for row in rows
    ]
    header = [METRIC_TITLES.get(key, key.replace("_", " ")) for key in columns]
    replace_table(part, format_table(header, cells))


def list_mismatches(part: str, rows: list[Row], tolerance: float) -> list[str]:
    """Return a message for each value that differs from the stored one by more than `tolerance`."""
    stored_rows = read_rows(RESULT_DIRECTORY / f"{part}.csv")
    expected_rows = {(row["dataset"], row["name"]): row for row in stored_rows}
    return [
        f"{part}: {key} of {row['name']} on {row['dataset']} is {row[key]}, not {expected}"
        for row in rows
        for key in list(row)[2:]
        for expected in [expected_rows.get((row["dataset"], row["name"]), {}).get(key, "nan")]
        if not abs(float(row[key]) - float(expected)) <= tolerance
    ]


@click.command(
    cls=VariadicOptionCommand,
    help=__doc__,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.argument("data_directory", type=INPUT_DIRECTORY, metavar="DATA_DIR")
@click.argument(
    "output_directory", type=OUTPUT_DIRECTORY, metavar="[OUT_DIR]", default="reproduction"
)
@click.option(
    "--only",
    "parts",
    type=click.Choice(PARTS),
    multiple=True,
    default=PARTS,
    help="Compute only these parts.",
)
@click.option(
    "--methods",
    type=click.Choice(METHODS),
    multiple=True,
    default=METHODS,
    help="Compute only these rows of the parts `methods` and `cutouts`.",
)
@click.option("--slice", "is_slice", is_flag=True, help="Run the methods on every 50th image.")
@click.option("--update", is_flag=True, help="Rewrite the stored values and the docs.")
def main(
    data_directory: Path,
    output_directory: Path,
    parts: Sequence[str],
    methods: Sequence[str],
    is_slice: bool,
    update: bool,
) -> None:
    stride, tolerance = 1, TOLERANCE
    if is_slice:
        stride, tolerance, parts = SLICE_STRIDE, SLICE_TOLERANCE, ["slice"]
        output_directory /= "slice"
    reproduction = Reproduction(
        data_directory, output_directory.absolute(), list(methods), stride=stride, update=update
    )
    mismatches = []
    for part in parts:
        rows = getattr(reproduction, f"compute_{part.replace('-', '_')}")()
        if update and rows:
            store_rows(part, rows)
        else:
            mismatches += list_mismatches(part, rows, tolerance)
    if mismatches:
        raise SystemExit("\n".join(["Not reproduced:", *mismatches]))
    click.echo(f"Every figure is {'stored' if update else 'reproduced'}.")


if __name__ == "__main__":
    main(prog_name="reproduce.sh")
