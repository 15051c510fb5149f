"""Redraw the example figures in docs/images/. examples/README.md credits the photos."""

import tempfile
from pathlib import Path

import click
import numpy as np
from command_line import run_saliency
from doc_tables import ROOT
from PIL import Image, ImageOps
from skimage import data

from saliency_cli import Session, detect
from saliency_cli.arrays import ColorImage, FloatArray, to_uint8
from saliency_cli.geometry import Size
from saliency_cli.models.lowrank.drawing import draw_panel_grid

_EXAMPLE_DIRECTORY, _FIGURE_DIRECTORY = ROOT / "examples", ROOT / "docs" / "images"


def open_example(name: str) -> Image.Image:
    """Open `examples/NAME.jpg`."""
    return Image.open(_EXAMPLE_DIRECTORY / f"{name}.jpg")


def draw_tile(source: Image.Image | FloatArray, size: Size = (240, 200)) -> ColorImage:
    """Fit an image or a map in [0, 1] into `size`, over a checkerboard if it is transparent."""
    image = source if isinstance(source, Image.Image) else Image.fromarray(to_uint8(source))
    image = ImageOps.contain(image.convert("RGBA"), size, Image.Resampling.LANCZOS)
    squares = (np.indices(image.size[::-1]) // 8).sum(axis=0) % 2 * 40 + 200
    checkerboard = Image.fromarray(squares.astype(np.uint8)).convert("RGBA")
    canvas = Image.new("RGB", size, "white")
    corner = (size[0] - image.width) // 2, (size[1] - image.height) // 2
    canvas.paste(Image.alpha_composite(checkerboard, image), corner)
    return np.asarray(canvas)


def draw_gallery() -> ColorImage:
    """Draw five hard images in a row, above the default method's cut-outs and product listings."""
    images = {
        "hair, and a busy wall": open_example("astronaut"),
        "thin legs, and no color": open_example("cameraman"),
        "red on brown, with reflections": open_example("coffee"),
        "thin, among towers": open_example("rocket"),
        "many, in uneven light": Image.fromarray(data.coins()),
    }
    session, size = Session(), (280, 230)
    listing_options = {"size": size, "fill": 0.85, "background": "#f2f2f2", "shadow": True}
    panels = [(caption, draw_tile(image, size)) for caption, image in images.items()]
    for caption, options in (("extract", {}), ("--size --fill 0.85 --shadow", listing_options)):
        cutouts = (session.extract(image, **options) for image in images.values())
        panels += [(caption, draw_tile(cutout, size)) for cutout in cutouts]
    return draw_panel_grid(panels)


def draw_task_prior() -> ColorImage:
    """Draw two prior maps for one image, each beside the saliency map that it leads to."""
    image = open_example("coffee")
    y, x = np.indices(image.size[::-1], np.float32)
    panels = [("coffee.jpg", draw_tile(image))]
    for name, center_x, center_y, radius in (("cup", 290, 105, 125), ("spoon", 362, 278, 48)):
        prior = np.exp(-((np.hypot(x - center_x, y - center_y) / radius) ** 6))
        panels.append((f"a prior map: the {name}", draw_tile(prior)))
        panels.append(("detect with it", draw_tile(detect(image, "unified", prior_map=prior))))
    return draw_panel_grid(panels)


def draw_failures() -> ColorImage:
    """Draw the maps of four methods for two images on which the low-rank methods fail."""
    panels = []
    for name, caption in (("rocket", "thin, among others"), ("astronaut", "cut by the border")):
        panels.append((caption, draw_tile(open_example(name))))
        for method in ("smd", "unified", "net", "net-large"):
            panels.append((method, draw_tile(detect(open_example(name), method))))
    return draw_panel_grid(panels)


def draw_stages() -> ColorImage:
    """Return the figure that `detect --explain` writes for `smd-cbsp`."""
    with tempfile.TemporaryDirectory() as directory:
        options = "--out", directory, "--method", "smd-cbsp", "--explain", "--quiet"
        run_saliency("detect", _EXAMPLE_DIRECTORY / "coffee.jpg", *options)
        return np.asarray(Image.open(Path(directory, "coffee.explain.png")))


@click.command(help=__doc__)
def main() -> None:
    for name, draw in (
        ("gallery", draw_gallery),
        ("task-prior", draw_task_prior),
        ("failures", draw_failures),
        ("explained", draw_stages),
    ):
        Image.fromarray(draw()).save(_FIGURE_DIRECTORY / f"{name}.jpg", quality=85)


if __name__ == "__main__":
    main()
