import copy
import inspect
import io
import os
import pickle
import shutil
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

import saliency_cli
from saliency_cli import Session, UsageError, detect, extract
from saliency_cli.config import presets
from saliency_cli.weights.paths import get_weights_path
from tests.helpers.scenes import ROOT, compute_iou, create_scene, read_pixels, save_image

IMAGE, MASK = create_scene()
NET = get_weights_path("shipped", "net.onnx")


@pytest.fixture(scope="module")
def session():
    return Session("net")


def test_every_form_of_image_gives_one_result(session, tmp_path):
    path = save_image(tmp_path / "a.png", IMAGE)
    expected = np.asarray(session.extract(IMAGE))
    for image in (path, str(path), path.read_bytes(), io.BytesIO(path.read_bytes())):
        assert np.array_equal(session.extract(image), expected)
    assert np.array_equal(read_pixels(io.BytesIO(session.extract_bytes(IMAGE))), expected)
    assert session.extract_bytes(IMAGE, format="jpeg").startswith(b"\xff\xd8")
    assert np.array_equal(session.extract(IMAGE), expected)  # One call's options do not stay.


@pytest.mark.parametrize("method", presets.list_method_names())
def test_map_from_detect_gives_cutout_of_extract_alone(method):
    saliency = detect(IMAGE, method)
    assert np.array_equal(extract(IMAGE, saliency=saliency), extract(IMAGE, method))


@pytest.mark.parametrize("method", ["net", "smd"])
def test_map_of_large_jpeg_gives_same_cutout(saliency, method):
    path = save_image("in/a.jpg", cv2.resize(create_scene(color=(130, 130, 70))[0], (1400, 1100)))
    saliency("detect", "in", "--out", "maps", "--method", method)
    for options in ({}, {"size": "200x200"}):
        alone = np.asarray(extract(path, method, **options))
        assert np.array_equal(extract(path, saliency=detect(path, method), **options), alone)
        assert np.array_equal(extract(path, saliency="maps/a.png", **options), alone)
    saliency("extract", "in", "--out", "out", "--maps", "maps", "--size", "200x200")
    assert np.array_equal(read_pixels("out/a.png"), alone)


def test_map_keeps_kind_except_through_arithmetic(session):
    saliency = session.detect(IMAGE)
    for same in (saliency.copy(), copy.deepcopy(saliency), pickle.loads(pickle.dumps(saliency))):
        assert same.kind == "probability" and np.array_equal(same, saliency)
    assert type(saliency > 0.5) is np.ndarray and type(saliency.max()) is np.float32


def test_session_is_thread_safe_and_changes_no_globals(tmp_path):
    from threadpoolctl import threadpool_info

    def get_process_state():
        threads = [library["num_threads"] for library in threadpool_info()]
        return Image.MAX_IMAGE_PIXELS, list(warnings.filters), cv2.getNumThreads(), threads

    files = [save_image(tmp_path / f"{seed}.jpg", create_scene(seed)[0]) for seed in range(8)]
    for session in (Session("net"), Session("smd")):
        expected = list(map(session.extract_bytes, files))
        before = get_process_state()
        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(session.extract_bytes, files)) == expected
        assert get_process_state() == before


def test_model_is_cached_until_its_file_changes(tmp_path, monkeypatch):
    from saliency_cli.models.neural.model import NeuralModel

    loads, load_weights = [], NeuralModel.load_weights
    monkeypatch.setattr(NeuralModel, "load_weights", lambda m: loads.append(m) or load_weights(m))
    model = shutil.copy(NET, tmp_path / "mine.onnx")
    detect(IMAGE, "net", model=model)
    extract(IMAGE, "net", model=model, crop=True)
    assert len(loads) == 1
    Path(model).write_bytes(b"no network")
    with pytest.raises(UsageError, match="mine"):
        detect(IMAGE, "net", model=model)
    with pytest.raises(UsageError, match="mine"):
        Session("net", model=model)


def test_explain_names_arrays():
    stages = saliency_cli.explain(IMAGE, "smd")
    assert 53 in stages["features"].shape
    assert np.array_equal(stages["map"], detect(IMAGE, "smd"))


@pytest.mark.parametrize("name", ["Session", "detect", "extract", "evaluate"])
def test_public_signature_can_be_inspected(name):
    assert "config" in inspect.signature(getattr(saliency_cli, name)).parameters


def test_public_names_are_listed_and_exist():
    assert {"Session", "detect", "extract", "explain", "evaluate", "lowrank"} <= set(
        dir(saliency_cli)
    )
    assert all(getattr(saliency_cli, name) for name in dir(saliency_cli))


REDNESS = """
import numpy as np

from saliency_cli.maps import SaliencyMap
from saliency_cli.models.base import Model


class Redness(Model):
    def predict(self, image, prior=None):
        return SaliencyMap(image.resize_to_srgb((80, 60))[..., 0] / np.float32(255), "score")


MODEL = Redness
"""


def test_method_is_one_file_and_one_preset(tmp_path):
    trained = shutil.ignore_patterns("net*.onnx", "__pycache__")
    for directory in ("saliency_cli", "configs"):
        shutil.copytree(ROOT / directory, tmp_path / directory, ignore=trained)
    (tmp_path / "saliency_cli/models/redness.py").write_text(REDNESS)
    (tmp_path / "configs/red.yaml").write_text("# Red\nmethod: red\nimplementation: redness\n")
    save_image(tmp_path / "a.png", IMAGE)
    for command in ("detect", "extract"):
        arguments = [command, "a.png", "--out", command, "--method", "red"]
        subprocess.run(
            [sys.executable, "-m", "saliency_cli", *arguments],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": str(tmp_path)},
            check=True,
        )
    assert compute_iou(read_pixels(tmp_path / "detect/a.png") > 140, MASK) > 0.9
    assert compute_iou(read_pixels(tmp_path / "extract/a.png")[..., 3] > 127, MASK) > 0.95


def test_manuals_example(monkeypatch):
    monkeypatch.chdir(ROOT)
    names = {}
    exec((ROOT / "docs/python.md").read_text().split("```")[1].removeprefix("python"), names)
    assert Image.open(io.BytesIO(names["jpeg"])).size == (800, 800)
    assert names["cutout"].width < 600 and names["scores"]["max_f"] > 0.5
