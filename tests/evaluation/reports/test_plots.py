"""The plots and the comparison grid."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from saliency_cli import UsageError, evaluate
from saliency_cli.evaluation.reports.grid import select_grid_samples
from saliency_cli.evaluation.reports.plots import draw_figures
from saliency_cli.io.figures import create_axes, render_figure, use_plot_style
from tests.helpers.evaluation import COMMAND, MAP, MASK, create_shifted_maps, write_pairs
from tests.helpers.scenes import read_pixels, save_image, to_gray


def test_grid_shows_named_samples_in_order(saliency):
    for name, color in (("cats/a", (200, 0, 0)), ("dogs/b", (0, 0, 200)), ("dogs/c", (0, 0, 0))):
        write_pairs(name)
        save_image(f"imgs/{name}.png", np.full((120, 160, 3), color, np.uint8))
    command = [*COMMAND, "--plots", "--photos", "imgs"]
    assert "no mask has that name" in saliency(*command, "--grid", "d", status=2).stderr
    saliency(*command, "--grid", "b.jpg", "--grid", "cats/a")
    cells = read_pixels("out/grid.png")[-366:, :, :3].astype(int)
    assert cells.shape[1] == 3 * 240 + 2 * 6
    assert [cells[y, 120].tolist() for y in (90, 276)] == [[0, 0, 200], [200, 0, 0]]
    for left, saliency_map in ((246, to_gray(MASK)), (492, MAP)):
        expected = Image.fromarray(saliency_map).resize((240, 180), Image.Resampling.BILINEAR)
        assert np.abs(cells[-180:, left : left + 240, 0] - expected).mean() < 1
    assert Path("out/segments.pdf").exists()
    assert "From the top: dogs/b, cats/a." in Path("out/report.html").read_text()


def test_default_grid_is_stratified_by_difficulty_and_disagreement():
    methods = [create_shifted_maps(31, 1, 3, 25, 30, 2), create_shifted_maps(31, 1, 3, 35, 30, 7)]
    result = evaluate(methods, [MASK] * 6, grid_rows=2, jobs=1)
    assert [sample.name for sample in select_grid_samples(result.datasets[0], result.config)] == [
        "5",
        "3",
    ]


def test_plots_apply_style_and_have_no_footer(tmp_path):
    style = tmp_path / "journal.mplstyle"
    style.write_text("axes.facecolor: 00ff00\nfigure.figsize: 3, 2\nsavefig.dpi: 50\n")
    result = evaluate({"我": [MAP]}, [MASK], out=tmp_path, style=style)
    pixels = read_pixels(tmp_path / "pr.png")
    assert pixels.shape[1] == 150 and np.all(pixels[..., :3] == (0, 255, 0), axis=2).mean() > 0.2
    with use_plot_style("ggplot"):
        _, axes = next(draw_figures(result, result.datasets[0]))
    assert axes.lines[0].get_color() == "#E24A33" and not axes.figure.texts
    with pytest.raises(UsageError, match="ggplot"):
        evaluate([MAP], [MASK], out=tmp_path, style="no-such-style")


def test_long_names_stay_inside_figures_and_do_not_overlap():
    name = "ulr[decomposition.sparsity=0.{},regions.kind=mean-shift,priors.fusion=product,a.b=1]"
    maps = {name.format(offset): create_shifted_maps(offset) for offset in range(3)}
    result = evaluate(maps, [MASK], photos=[np.dstack([MAP] * 3)], jobs=1)
    with use_plot_style():
        for kind, axes in draw_figures(result, result.datasets[0]):
            figure = axes.figure
            FigureCanvasAgg(figure).draw()
            ticks = axes.get_xticklabels() if kind == "segments" else []
            boxes = [item.get_window_extent() for item in (*ticks, *axes.texts, *figure.legends)]
            assert boxes and not any(a.overlaps(b) for a, b in combinations(boxes, 2)), kind
            assert all(figure.bbox.contains(*p) for box in boxes for p in (box.min, box.max)), kind


def test_concurrent_drawing_is_isolated_from_global_settings():
    def render_axes(style):
        with use_plot_style(style):
            return render_figure(create_axes("title", "x", "y"), "png")

    plain = render_axes(None)
    with matplotlib.rc_context({"font.size": 20}), ThreadPoolExecutor(4) as pool:
        before = matplotlib.rcParams.copy(), warnings.filters.copy()
        assert list(pool.map(render_axes, [None, "ggplot"] * 2))[::2] == [plain] * 2
        assert dict.items(matplotlib.rcParams) == dict.items(before[0])
        assert warnings.filters == before[1]


def test_ambiguous_or_too_many_grid_names_are_rejected(saliency):
    write_pairs("cats/a", "dogs/a")
    command = [*COMMAND, "--plots"]
    assert "any of cats/a, dogs/a" in saliency(*command, "--grid", "a", status=2).stderr
    assert "at most 50 images" in saliency(*command, *["--grid", "cats/a"] * 51, status=2).stderr
