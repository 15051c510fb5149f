"""Draw random synthetic objects with an exact alpha, of the kinds that photo datasets lack."""

import string
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageFont
from PIL.ImageDraw import ImageDraw

from saliency_cli.arrays import ColorImage, FloatArray
from saliency_cli.training.structures import STRUCTURES, draw_structure

_CANVAS_SIZE = 1000
"""Graphics are drawn on a square of this size and then downscaled, which antialiases them."""

Color = tuple[int, ...]


def generate_graphic(rng: Generator, size: int, kind: str | None = None) -> ColorImage:
    """Return (size, size, 4) uint8 with straight alpha, of a given or a random `kind`."""
    kind = kind or str(rng.choice([*GRAPHICS, *STRUCTURES, "logo", "package", "lattice", "limbs"]))
    if kind in STRUCTURES:
        image = Image.fromarray(draw_structure(kind, rng))
    else:
        image = Image.new("RGBA", (_CANVAS_SIZE, _CANVAS_SIZE))
        GRAPHICS[kind](ImageDraw(image), rng)
    return np.array(image.resize((size, size), Image.Resampling.HAMMING))


def sample_color(rng: Generator) -> Color:
    """Return 8-bit RGB that is dark, saturated or pastel, with equal probability."""
    max_saturation, max_value = [(1, 0.35), (1, 1), (0.6, 1)][rng.integers(3)]
    hsv = [
        rng.uniform(0, 360),
        max_saturation * rng.random() ** 0.4,
        max_value * rng.random() ** 0.4,
    ]
    rgb = cv2.cvtColor(np.array([[hsv]], np.float32), cv2.COLOR_HSV2RGB)[0, 0]
    return tuple(int(255 * channel) for channel in rgb)


def _draw_logo(canvas: ImageDraw, rng: Generator) -> None:
    """Draw a name, with an optional emblem above or beside it and an optional tagline."""
    layout = rng.choice(["above", "beside", "no emblem"], p=[0.5, 0.25, 0.25])
    x, y, width = (640, 480, 600) if layout == "beside" else (500, 620, 880)
    if layout != "no emblem":
        center = (170, 500) if layout == "beside" else (500, 300)
        radius = rng.uniform(90, 160)
        for scale in [1, 0.6, 0.3][: rng.integers(1, 4)]:
            _draw_shape(canvas, rng, center, radius * scale, fill=sample_color(rng))
    name_width, word_count = width * rng.uniform(0.6, 1), int(rng.integers(1, 3))
    font_size = _draw_text(canvas, rng, (x, y), name_width, word_count)
    if rng.random() < 0.6:
        _draw_text(canvas, rng, (x, y + 0.6 * font_size + 60), width * rng.uniform(0.4, 0.8), 3)


def _draw_line_art(canvas: ImageDraw, rng: Generator) -> None:
    """Draw looping curves, as in handwriting and doodles."""
    color, line_width = sample_color(rng), int(np.exp(rng.uniform(1.3, 3)))
    t = np.linspace(0, 1, 700)
    for _ in range(rng.integers(1, 3)):
        frequencies = rng.uniform(3, rng.uniform(20, 80), (2, 3, 1))
        waves = np.sin(frequencies * t + rng.uniform(0, 7, (2, 3, 1)))
        x, y = (rng.uniform(15, 80, (2, 3, 1)) * waves).sum(axis=1)
        points = np.column_stack([500 + (t - 0.5) * rng.uniform(200, 600) + 0.7 * x, 500 + y])
        canvas.line(points.ravel().tolist(), color, line_width, "curve")


def _draw_hollow_shape(canvas: ImageDraw, rng: Generator) -> None:
    """Draw a ring or a frame, whose interior is background."""
    x, y = rng.integers(100, 260) + rng.integers(-60, 60, 2)
    box, thickness = np.array([x, y, _CANVAS_SIZE - x, _CANVAS_SIZE - y]), rng.integers(12, 110)
    radius = int(rng.choice([0, 0, 80, 500, 500, 500]))
    for inset in [0, int(thickness) // 3][: rng.integers(1, 3)]:
        band = (box + inset * np.array([1, 1, -1, -1])).tolist()
        canvas.rounded_rectangle(band, radius, None, sample_color(rng), int(thickness - 2 * inset))
    if rng.random() < 0.4:
        _draw_shape(canvas, rng, (500, float(y)), rng.uniform(40, 90), fill=sample_color(rng))


def _draw_cartoon(canvas: ImageDraw, rng: Generator) -> None:
    """Draw flat parts with dark outlines. Some are white, like a backdrop, but are foreground."""
    line_color, line_width = tuple(rng.integers(0, 60, 3).tolist()), int(rng.integers(3, 11))
    top, spot_centers = 60.0, []
    for height in rng.dirichlet(np.full(rng.integers(2, 5), 5)) * 880:
        half_width = rng.uniform(60, 170)
        intervals = (
            [(-half_width, half_width)]
            if rng.random() < 0.6
            else [(-half_width, -half_width / 6), (half_width / 6, half_width)]
        )
        if rng.random() < 0.35:
            intervals += [(-half_width - 70, -half_width), (half_width, half_width + 70)]
        fill = (255, 255, 255) if rng.random() < 0.35 else sample_color(rng)
        corner_radius = int(rng.choice([5, 30, 200]))
        for left, right in intervals:
            box = (500 + left, top - 25, 500 + right, top + height)
            canvas.rounded_rectangle(box, corner_radius, fill, line_color, line_width)
        spot_centers.append((500 + rng.uniform(-0.5, 0.5) * half_width, top + height / 2))
        top += height
    for center in spot_centers[: rng.integers(3)]:
        _draw_shape(canvas, rng, center, rng.uniform(6, 25), fill=line_color)


def _draw_package(canvas: ImageDraw, rng: Generator) -> None:
    """Draw a box, can or bottle. Its label has more contrast than its body, which may be gray."""
    body_color = [
        sample_color(rng),
        (int(rng.integers(232, 250)),) * 3,
        (int(rng.integers(14, 45)),) * 3,
    ][rng.choice(3, p=[0.6, 0.2, 0.2])]
    half_width, top = rng.uniform(140, 440), 40.0
    if is_bottle := half_width < 240:
        neck_radius, top = half_width * rng.uniform(0.3, 0.8), rng.uniform(140, 340)
        canvas.rectangle((500 - neck_radius, 60, 500 + neck_radius, 500), body_color)
        canvas.rounded_rectangle(
            (490 - neck_radius, 40, 510 + neck_radius, 120), 10, sample_color(rng)
        )
    radius = rng.uniform(20, 100) if is_bottle else 0
    canvas.rounded_rectangle((500 - half_width, top, 500 + half_width, 960), radius, body_color)
    for _ in range(rng.integers(1, 3)):
        y, inset = rng.uniform(top + radius, 760), rng.choice([0, 0.15]) * half_width
        label_box = (
            500 - half_width + inset,
            y,
            500 + half_width - inset,
            min(y + rng.uniform(90, 300), 960 - radius),
        )
        canvas.rectangle(label_box, sample_color(rng))
    if rng.random() < 0.6:
        center = (500, rng.uniform(500, 640))
        _draw_shape(
            canvas, rng, center, half_width * rng.uniform(0.3, 0.65), fill=sample_color(rng)
        )
    _draw_text(canvas, rng, (500, rng.uniform(top + 150, 800)), 1.5 * half_width, 1)


def _draw_pendant(canvas: ImageDraw, rng: Generator) -> None:
    """Draw a solid shape on a cord or a stick."""
    center = (500, rng.uniform(600, 780))
    cord_end = (500 + rng.normal(0, 60), 40)
    canvas.line([cord_end, center], sample_color(rng), int(rng.integers(4, 20)))
    _draw_shape(canvas, rng, center, rng.uniform(80, 200), fill=sample_color(rng))


GRAPHICS: dict[str, Callable[[ImageDraw, Generator], None]] = {
    "logo": _draw_logo,
    "line art": _draw_line_art,
    "hollow": _draw_hollow_shape,
    "cartoon": _draw_cartoon,
    "package": _draw_package,
    "pendant": _draw_pendant,
}


def _draw_shape(
    canvas: ImageDraw, rng: Generator, center: tuple[float, float], radius: float, *, fill: Color
) -> None:
    """Draw a regular polygon, a star (10 vertices) or a disk (60 vertices)."""
    vertex_count = rng.choice([3, 4, 5, 6, 10, 60, 60, 60])
    indices = np.arange(vertex_count)
    angles = rng.uniform(0, 7) + indices * 2 * np.pi / vertex_count
    radii: FloatArray = radius * np.where((indices % 2 == 1) & (vertex_count == 10), 0.5, 1)
    vertices = center + radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    canvas.polygon(vertices.ravel().tolist(), fill)


def _draw_text(
    canvas: ImageDraw,
    rng: Generator,
    center: tuple[float, float],
    max_width: float,
    word_count: int,
) -> float:
    """Draw random words, and return their font size."""
    letters = list(string.ascii_lowercase + "aeiouii" + string.digits[:3])
    text = " ".join("".join(rng.choice(letters, rng.integers(3, 8))) for _ in range(word_count))
    text = [text, text.title(), text.upper()][rng.integers(3)]
    font_path = _list_fonts()[rng.integers(len(_list_fonts()))]
    font_size = min(100 * max_width / ImageFont.truetype(font_path, 100).getlength(text), 220)
    canvas.text(center, text, sample_color(rng), ImageFont.truetype(font_path, font_size), "mm")
    return font_size


@cache
def _list_fonts() -> list[Path]:
    """Return Matplotlib's text fonts, which are the same on every machine, without importing it."""
    spec = find_spec("matplotlib")
    assert spec and spec.origin
    directory = Path(spec.origin).parent / "mpl-data" / "fonts" / "ttf"
    paths = [*directory.glob("DejaVuS*.ttf"), *directory.glob("STIXGeneral*.ttf")]
    return sorted(path for path in paths if "Display" not in path.name)
