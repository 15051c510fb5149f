"""Report the max F, MAE and SSIM of each of CONFIGS on the validation set of DUTS-TR."""

import tempfile
from pathlib import Path

import click
from command_line import INPUT_DIRECTORY, INPUT_FILE, run_saliency
from dataset_layouts import link_pairs
from validation_images import VALIDATION_FRACTION, list_validation_pairs


@click.command(help=__doc__)
@click.argument("images", type=INPUT_DIRECTORY)
@click.argument("masks", type=INPUT_DIRECTORY)
@click.argument("configs", type=INPUT_FILE, nargs=-1, required=True)
@click.option("--fraction", default=VALIDATION_FRACTION, help="The fraction of IMAGES to score.")
def main(images: Path, masks: Path, configs: tuple[Path, ...], fraction: float) -> None:
    if not (pairs := list_validation_pairs(images, masks, fraction)):
        raise click.UsageError(f"{images} has no .jpg image in the validation fraction {fraction}")
    with tempfile.TemporaryDirectory() as directory:
        root = Path(directory)
        link_pairs({pair[0].stem: pair for pair in pairs}, root)
        map_directories = [root / "maps" / config.stem for config in configs]
        for config, map_directory in zip(configs, map_directories, strict=True):
            run_saliency("detect", root / "images", "--out", map_directory, "--config", config)
        options = ["--out", root / "report", "--no-plots", "--measures", "max_f,mae,ssim"]
        run_saliency("evaluate", *map_directories, "--truth", root / "masks", *options)


if __name__ == "__main__":
    main()
