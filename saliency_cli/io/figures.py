"""Publication-quality Matplotlib figures, drawn without changing the global settings."""

import io
import math
import os
import re
import textwrap
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib import font_manager, rc_params_from_file, rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from saliency_cli.errors import UsageError

DOTS_PER_INCH = 200
LINE_SPACING = 1.35
"""The distance between the lines of one text, in units of `get_line_height`."""
_BASE_STYLE = {
    "figure.figsize": (4.8, 3.9),
    "savefig.dpi": DOTS_PER_INCH,
    # Matplotlib bundles both. The first matches a paper's Times, and is much faster to embed in a
    # PDF. The second supplies the missing glyphs.
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "pdf.fonttype": 42,  # TrueType, because publishers reject Type 3 fonts.
    # The Okabe-Ito palette, which color-blind readers can distinguish.
    "axes.prop_cycle": "cycler(color=['#0072B2', '#D55E00', '#009E73', '#CC79A7', '#E69F00', "
    "'#56B4E9', '#000000'])",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "0.9",
    "xtick.labelsize": "small",
    "ytick.labelsize": "small",
    "legend.fontsize": "small",
    "legend.frameon": False,
}
_RC_PARAMS_LOCK = threading.RLock()
"""Matplotlib's settings are global, so without it two threads would restore each other's."""


@contextmanager
def use_plot_style(style: str | None = None) -> Iterator[None]:
    """Apply the base style and then `style`, as in `read_style`. Draw and render inside this."""
    with _RC_PARAMS_LOCK, matplotlib.style.context(["default", _BASE_STYLE, read_style(style)]):
        try:
            yield
        except RuntimeError as error:  # For example, the style needs LaTeX and none is installed.
            if style is None:
                raise
            raise UsageError(f"cannot draw in the style {style}: {error}") from error


def read_style(style: str | None) -> Any:
    """Return a style for Matplotlib. `style` is a file or, failing that, a built-in style name."""
    if style is None:
        return {}
    if os.path.isfile(style):
        try:
            return rc_params_from_file(style, fail_on_error=True, use_default_template=False)
        except (OSError, ValueError) as error:
            raise UsageError(f"{style} is not a Matplotlib style: {error}") from error
    name = os.path.basename(style)
    if name != "default" and name not in matplotlib.style.library:
        names = ", ".join(matplotlib.style.available)
        raise UsageError(f"{style}: no such style file. Matplotlib's built-in styles are {names}")
    return name


def create_axes(
    title: str, x_label: str, y_label: str, *, width_scale: float = 1, bottom_padding: float = 0
) -> Axes:
    """Return the axes of a new figure with `width_scale` times the style's width.

    The figure has the style's height, plus `bottom_padding` inches below the axes.
    """
    # The margins are computed from the font sizes, because an automatic layout draws twice more.
    tick_height = get_line_height("xtick.labelsize")
    label_height = get_line_height("axes.labelsize")
    left, bottom = 1.3 * tick_height + label_height + 0.2, tick_height + label_height + 0.2
    right, top = tick_height, get_line_height("axes.titlesize") + 0.12
    width, height = width_scale * rcParams["figure.figsize"][0], rcParams["figure.figsize"][1]
    height, bottom = height + bottom_padding, bottom + bottom_padding
    figure = Figure(figsize=(width, height))
    area = (left / width, bottom / height, 1 - (left + right) / width, 1 - (bottom + top) / height)
    axes = figure.add_axes(area, xlabel=x_label, ylabel=y_label)
    disable_markup(axes.set_title(title, y=1.0))
    return axes


def add_legend(axes: Axes, handles: Sequence[Any], labels: Sequence[str]) -> None:
    """Extend the figure with a legend of `handles` below `axes`, where it covers no curve."""
    figure, line_height = _get_figure(axes), get_line_height("legend.fontsize")
    width, height = figure.get_size_inches()
    # In line heights, a character is 0.42 wide, and a handle with its padding 3.3.
    labels = [
        wrap_label(label, max(int((width / line_height - 3.3) / 0.42), 8)) for label in labels
    ]
    column_count = max(int(width / line_height / (0.42 * max(map(len, labels)) + 3.3)), 1)
    legend_height = line_height * (1.35 * math.ceil(len(labels) / column_count) + 0.8)
    legend_height += line_height * LINE_SPACING * sum(label.count("\n") for label in labels)
    x, y, axes_width, axes_height = axes.get_position().bounds
    scale = height / (height + legend_height)
    figure.set_size_inches(width, height + legend_height)
    axes.set_position((x, 1 - (1 - y) * scale, axes_width, axes_height * scale))
    legend = figure.legend(
        handles, [""] * len(labels), loc="lower center", ncols=column_count, columnspacing=1
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)  # `figure.legend` would omit a label that starts with an underscore.
        disable_markup(text)


def wrap_label(label: str, max_line_length: int) -> str:
    """Break `label` into lines, after spaces and the punctuation of paths and keys if possible."""
    lines = [""]
    for word in re.split(r"(?<=[ \[,/=_-])|(?<=[a-z]\.)", label):
        if len((lines[-1] + word).rstrip()) > max_line_length:
            lines.append("")
        lines[-1] += word
    return "\n".join(part for line in lines for part in textwrap.wrap(line, max_line_length))


def disable_markup(text: Text) -> Text:
    """Turn off math and TeX parsing in `text`, and replace characters without a glyph by `?`."""
    text.set(parse_math=False, usetex=False)
    if not text.get_text().isascii():
        paths = [
            font_manager.findfont(font_manager.FontProperties(family=[family]))
            for family in text.get_fontfamily()
        ]
        fonts = map(font_manager.get_font, paths)
        code_points = {ord("\n")}.union(*(font.get_charmap() for font in fonts))
        text.set_text("".join(c if ord(c) in code_points else "?" for c in text.get_text()))
    return text


def get_line_height(font_size: Any) -> float:
    """Return the line height in inches for `font_size`: a key of `rcParams`, or a named size."""
    font = font_manager.FontProperties(size=rcParams.get(font_size, font_size))
    return 1.2 * font.get_size_in_points() / 72


def render_figure(axes: Axes, file_format: str) -> bytes:
    """Encode the figure of `axes` as `png` or `pdf`. The output is reproducible."""
    buffer = io.BytesIO()
    if file_format == "pdf":
        _get_figure(axes).savefig(buffer, format="pdf", metadata={"CreationDate": None})
    else:
        _get_figure(axes).savefig(buffer, format=file_format, pil_kwargs={"compress_level": 2})
    return buffer.getvalue()


def _get_figure(axes: Axes) -> Figure:
    figure = axes.get_figure(root=True)
    assert figure is not None
    return figure
