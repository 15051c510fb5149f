import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl

from saliency_cli import Session, detect, explain, lowrank
from tests.helpers.scenes import (
    EXAMPLES,
    LOW_RANK,
    ROOT,
    compute_iou,
    create_scene,
    draw_disc,
    read_images,
    read_pixels,
    save_image,
    to_gray,
    write_scenes,
)

LEFT, RIGHT = draw_disc((50, 60), 18), draw_disc((110, 60), 18)


@pytest.mark.parametrize("method", LOW_RANK)
def test_object_is_detected(method):
    image, mask = create_scene()
    result = detect(image, method)
    assert result[mask].mean() > 0.5 and result[~mask].mean() < 0.1


def test_unified_has_zero_background_and_uniform_object():
    image, mask = create_scene()
    result = detect(image, "unified")
    assert (result[~mask] == 0).mean() > 0.98 and (result[mask] == 1).mean() > 0.9


@pytest.mark.parametrize("mask", [draw_disc((30, 30), 18), draw_disc((80, 112), 30), LEFT | RIGHT])
def test_unified_detects_off_center_border_and_paired_objects(mask):
    assert compute_iou(detect(create_scene(mask=mask)[0], "unified") > 0.5, mask) > 0.85


@pytest.mark.parametrize(
    "file", sorted((ROOT / "configs" / "ablations").glob("*.yaml")), ids=lambda path: path.stem
)
def test_ablation_configs_run(file):
    image, mask = create_scene()
    result = detect(image, config=file)
    assert result[mask].mean() > result[~mask].mean()


def test_frame_has_zero_saliency():
    image, mask = create_scene()
    result = detect(np.pad(image, ((6, 6), (6, 6), (0, 0)), constant_values=250), "smd")
    assert compute_iou(result > 0.5, np.pad(mask, 6)) > 0.9
    assert not result[:5].any() and not result[:, -5:].any()


def test_smd_cbsp_follows_equations_1_to_3():
    stages = explain(EXAMPLES / "coffee.jpg", "smd-cbsp")
    location, background, color, contour = (
        stages[f"prior_{name}"] for name in ("location", "background", "color", "contour")
    )
    fused = 0.5 * (location + background + color) / 3 + 0.5 * contour
    assert np.allclose(stages["prior"], (fused - fused.min()) / np.ptp(fused), atol=1e-5)
    shift = np.repeat([0, 0.13, 0], [5, 12, 36])
    weighted_features = (stages["features"] + shift) * stages["prior"][:, None]
    assert weighted_features.shape == (stages["labels"].max() + 1, 53)
    residual = weighted_features - stages["low_rank"] - stages["sparse"]
    assert np.linalg.norm(residual) < 0.05 * np.linalg.norm(weighted_features)


def test_smd_decomposes_rebalanced_features():
    settings = {"decomposition.steerable_offset": 0.2, "decomposition.gabor_weight": 0.5}
    stages = explain(EXAMPLES / "coffee.jpg", "smd", settings=settings)
    scale, shift = np.repeat([[1, 1, 0.5], [0, 0.2, 0]], [5, 12, 36], axis=1)
    weighted_features = (stages["features"] * scale + shift) * stages["prior"][:, None]
    assert np.allclose(stages["low_rank"] + stages["sparse"], weighted_features, atol=2e-3)


def test_lightness_weight_scales_gray_distances():
    image = np.zeros((300, 400, 3), np.uint8)
    image[:, 200:] = 255
    for weight in (1, 0.5):
        graph = lowrank.describe(image, settings={"regions.lightness_weight": weight}).graph
        assert graph.color_distances.max() == pytest.approx(100 * weight, abs=0.1)


def test_face_prior_peaks_on_face_and_is_constant_without_one():
    astronaut = lowrank.describe(EXAMPLES / "astronaut.jpg")
    prior = lowrank.prior(astronaut, "face", settings={"priors.face_floor": 0.4})
    assert np.hypot(*(astronaut.regions.centres[prior.argmax()] * 512 - (225, 118))) < 40
    assert 0.4 <= prior.min() < 0.45
    assert (lowrank.prior(lowrank.describe(create_scene()[0]), "face") == 1).all()


def test_documented_example_matches_converged_smd(monkeypatch):
    monkeypatch.chdir(ROOT)
    namespace = {}
    page = (ROOT / "docs/methods.md").read_text("utf-8")
    exec(re.search("```python\n(.*?)```", page, re.DOTALL)[1], namespace)
    exact = {"decomposition.tolerance": 1e-5}
    stages = explain("examples/coffee.jpg", "smd", settings=exact)
    assert namespace["saliency_map"] == pytest.approx(stages["rough_map"], abs=0.02)


@pytest.mark.parametrize("method", ["ulr", "unified"])
def test_concurrent_calls_match_serial_calls_and_restore_blas_threads(method):
    session, files = Session(method), sorted(EXAMPLES.glob("*.jpg")) * 2
    expected, pools = [session.detect(file) for file in files[:4]], threadpoolctl.threadpool_info()
    with ThreadPoolExecutor(8) as executor:
        assert all(
            map(np.array_equal, executor.map(session.detect, files), expected * 2, strict=True)
        )
    assert threadpoolctl.threadpool_info() == pools


@pytest.mark.parametrize("method", LOW_RANK)
def test_prior_map_selects_one_of_two_objects(method):
    image = create_scene(mask=LEFT | RIGHT)[0]
    for selected, other, center in ((LEFT, RIGHT, (40, 60)), (RIGHT, LEFT, (120, 60))):
        result = detect(image, method, prior_map=to_gray(draw_disc(center, 42)))
        # Propagation averages regions of one color, so the other object keeps some saliency.
        assert result[selected].mean() > 0.4 and result[other].mean() < result[selected].mean() / 3


@pytest.mark.parametrize("method", LOW_RANK)
def test_zero_prior_map_gives_zero_saliency(method):
    assert not detect(create_scene()[0], method, prior_map=np.zeros((9, 9), np.uint8)).any()


def test_missing_prior_map_error_names_image(saliency):
    write_scenes("in/a.jpg", "in/b.jpg")
    save_image("priors/a.png", to_gray(LEFT))
    arguments = ["detect", "in", "--out", "out", "--method", "unified", "--prior-maps", "priors"]
    assert "in/b.jpg: no map" in saliency(*arguments, status=1).stderr
    before = read_images("out")
    save_image("priors/a.png", to_gray(RIGHT))
    assert "in/b.jpg: no map" in saliency(*arguments, status=1).stderr
    assert list(before) == ["a.png"] and read_images("out") != before


@pytest.mark.parametrize("method", LOW_RANK)
def test_explain_writes_stage_image_and_preserves_map(saliency, method):
    write_scenes("a.jpg")
    arguments = ["detect", "a.jpg", "--out", "out", "--method", method]
    saliency(*arguments)
    before = read_pixels("out/a.png")
    saliency(*arguments, "--explain")
    assert np.array_equal(read_pixels("out/a.png"), before)
    assert read_pixels("out/a.explain.png").shape[1] > 1000
