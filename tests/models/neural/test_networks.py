"""Running networks: the shipped ones, stored ones, and other people's."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from saliency_cli import Session, UsageError, detect
from saliency_cli.config.schema import Network
from saliency_cli.io.image import InputImage
from saliency_cli.models.neural.onnx_network import OnnxNetwork
from saliency_cli.weights.external_data import list_external_files
from tests.helpers.scenes import (
    EXAMPLES,
    ROOT,
    compute_iou,
    create_scene,
    read_pixels,
    save_image,
    write_scenes,
)
from tests.helpers.training import write_released_network

TRAINED = ROOT / "saliency_cli" / "weights"


def save_network(file, nodes, inputs, constants=(), header=None):
    """A small ONNX file whose output is named `out`."""
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info(*each) for each in inputs],
        [helper.make_tensor_value_info("out", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(values, name) for name, values in dict(constants).items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)
    if header:
        helper.set_model_props(model, {"saliency": json.dumps(header)})
    onnx.save(model, file)
    return file


def foreign(file, side=32, weights=(1, 0, 0), then="Sigmoid"):
    """Someone else's network: a weighted sum of the channels, then an activation."""
    nodes = [
        helper.make_node("Conv", ["x", "w"], ["sum"]),
        helper.make_node(then, ["sum"], ["out"]),
    ]
    kernel = np.float32(weights).reshape(-1, 3, 1, 1)
    return save_network(file, nodes, [("x", TensorProto.FLOAT, [1, 3, side, side])], {"w": kernel})


@pytest.mark.parametrize("method", ["net", "net-large"])
def test_a_person_is_found_and_an_empty_scene_stays_dark(method):
    result = detect(EXAMPLES / "cameraman.jpg", method)
    assert result[230:300, 40:130].mean() > 0.9 and result[:50].mean() < 0.02
    assert detect(read_pixels(EXAMPLES / "rocket.jpg")[:100, 120:280], method).mean() < 0.05


def test_the_default_is_whole_in_the_package_and_leaves_no_trace(tmp_path):
    assert (TRAINED / "net-large.onnx").stat().st_size < 30e6
    assert (TRAINED / "net.onnx").stat().st_size < 12e6
    code = """if True:
        import sys, saliency_cli
        sys.addaudithook(lambda event, _: event == "socket.connect" and sys.exit(3))
        assert saliency_cli.detect(sys.argv[1]).max() > 0.9
        assert not {"torch", "onnx", "huggingface_hub", "safetensors"} & set(sys.modules)
    """
    environment = {"HOME": str(tmp_path), "PYTHONPATH": str(ROOT), "PATH": os.defpath}
    command = [sys.executable, "-c", code, EXAMPLES / "coffee.jpg"]
    subprocess.run(command, check=True, env=environment, cwd=tmp_path)
    assert not list(tmp_path.iterdir())  # onnxruntime's telemetry would store an id here.


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--explain"], "--explain"),
        (["--prior-maps", "in"], "--prior-maps"),
        (["--set", "decomposition.beta=1"], "decomposition.beta"),
        (["--model", "in/a.jpg"], "Protobuf parsing failed"),
        (["--set", "network.activation=sigmoid"], "network.activation"),
        (["--quality", "high"], "net.onnx runs only at 256 pixels"),
        (["--device", "dml"], "needs onnxruntime-directml"),
        (["--device", "azure"], "--device is one of"),
    ],
)
def test_options_that_mean_nothing_are_refused_by_name(saliency, options, expected):
    write_scenes("in/a.jpg")
    run = ["detect", "in", "--out", "out", "--method", "net", *options]
    assert expected in saliency(*run, status=2).stderr


def test_the_file_decides_which_network_runs():
    photo = create_scene(0)[0]
    assert np.array_equal(Session(model=TRAINED / "net.onnx").detect(photo), detect(photo, "net"))


def test_copy_of_bundled_file_gives_same_map(tmp_path):
    copy = (TRAINED / "net-large.onnx").copy(tmp_path / "copy.onnx")
    for image in (create_scene(0)[0], read_pixels(EXAMPLES / "rocket.jpg")[:100, 120:280]):
        assert np.array_equal(detect(image, model=copy), detect(image))


@pytest.mark.parametrize(
    ("quality", "image_size", "expected"),
    [
        ("fast", (4000, 3000), 256),
        ("standard", (64, 48), 320),
        ("standard", (400, 300), 352),
        ("standard", (4000, 3000), 448),
        ("high", (64, 48), 640),
    ],
)
def test_input_size_follows_quality_and_image(quality, image_size, expected):
    network = OnnxNetwork(TRAINED / "net-large.onnx", Network(quality=quality))
    assert network.predict(InputImage(create_scene(0)[0], image_size)).size == (expected, expected)


@pytest.mark.parametrize(("presence", "expected_peak"), [(0.001, 0), (0.2, 0.2), (0.3, 1)])
def test_presence_scales_map_unless_there_is_a_box(tmp_path, presence, expected_peak):
    nodes = [
        helper.make_node("Cast", ["image"], ["pixels"], to=TensorProto.FLOAT),
        helper.make_node("ReduceMean", ["pixels", "axis"], ["gray"], keepdims=0),
        helper.make_node("Sub", ["gray", "threshold"], ["out"]),
        helper.make_node("Identity", ["probability"], ["presence"]),
    ]
    constants = {"axis": np.array([3]), "threshold": np.float32([128])}
    header = {"format": "saliency-net-large", "version": 3, "input_sizes": {"standard": [64]}}
    inputs = [("image", TensorProto.UINT8, [1, "size", "size", 3])]
    constants["probability"] = np.float32([presence])
    model = onnx.load(path := save_network(tmp_path / "a.onnx", nodes, inputs, constants, header))
    model.graph.output.append(helper.make_tensor_value_info("presence", TensorProto.FLOAT, None))
    onnx.save(model, path)
    image = np.pad(np.full((32, 32, 3), 255, np.uint8), ((16, 16), (16, 16), (0, 0)))
    assert detect(image, model=path).max() == pytest.approx(expected_peak, abs=0.003)
    assert detect(image, model=path, hints=(8, 8, 56, 56))[20:44, 20:44].min() == 1


def test_provider_that_does_not_start_is_an_error(monkeypatch):
    monkeypatch.setattr("onnxruntime.get_available_providers", lambda: ["CUDAExecutionProvider"])
    with (
        pytest.warns(UserWarning, match="CUDAExecutionProvider"),
        pytest.raises(UsageError, match="CUDAExecutionProvider did not start"),
    ):
        Session("net", settings={"network.device": "cuda"})


def test_a_version_1_net_large_gets_its_backbone_from_the_package(tmp_path):
    # Its logits are the likeness of each token to the one in the middle.
    nodes = [
        helper.make_node("Gather", ["tokens", "middle"], ["row"], axis=1),
        helper.make_node("Gather", ["row", "middle"], ["cell"], axis=2),
        helper.make_node("Mul", ["tokens", "cell"], ["products"]),
        helper.make_node("ReduceMean", ["products", "last"], ["likeness"], keepdims=0),
        helper.make_node("Unsqueeze", ["likeness", "first"], ["out"]),
    ]
    inputs = [("image", TensorProto.UINT8, [1, 160, 160, 3])]
    inputs += [("tokens", TensorProto.FLOAT, [1, 10, 10, 1152])]
    constants = {"middle": np.array([5]), "last": np.array([3]), "first": np.array([0])}
    header = {"format": "saliency-net-large", "version": 1, "settings": {}}
    file = save_network(tmp_path / "old.onnx", nodes, inputs, constants, header)
    photo = np.full((200, 200, 3), 200, np.uint8)
    photo[60:160, 60:160] = 220, 30, 30
    result = Session(model=file).detect(photo)
    assert result[110, 110] == pytest.approx(1 / (1 + np.exp(-1)), abs=0.02)
    assert result[80:140, 80:140].mean() > result[:40].mean() + 0.05
    header["version"] = 4
    with pytest.raises(UsageError, match="upgrade"):
        Session(model=save_network(tmp_path / "new.onnx", nodes, inputs, constants, header)).detect(
            photo
        )


@pytest.mark.parametrize("method", ["net", "net-large"])
@pytest.mark.parametrize("release", ["ca3322b", "af07a16"])
def test_released_network_still_runs(tmp_path, release, method):
    path = write_released_network(tmp_path, release, method)
    photo, mask = create_scene(3)
    result = detect(photo, method, settings={"network.weights": path})
    assert compute_iou(result > 0.5, mask) > 0.9


@pytest.mark.parametrize(
    ("then", "settings", "white", "mean", "std"),
    [
        ("Sigmoid", {}, None, 0.485, 0.229),
        ("Sigmoid", {"white": "fixed", "mean": "0.5,0.5,0.5", "std": "1,1,1"}, 255, 0.5, 1),
        ("Identity", {"activation": "sigmoid", "stretch": False}, None, 0.485, 0.229),
    ],
)
def test_someone_elses_network_is_fed_as_the_settings_say(
    tmp_path, then, settings, white, mean, std
):
    photo = np.random.default_rng(0).integers(0, 200, (32, 32, 3), np.uint8)
    expected = 1 / (1 + np.exp(-(photo[..., 0] / (white or photo.max()) - mean) / std))
    if settings.get("stretch", True):
        expected = (expected - expected.min()) / np.ptp(expected)
    session = Session(model=foreign(tmp_path / "a.onnx", then=then), settings={"network": settings})
    assert np.allclose(session.detect(photo), expected, atol=0.6 / 255)


@pytest.mark.parametrize(
    ("options", "settings", "expected"),
    [
        ({"side": "any"}, {}, "network.side"),
        ({}, {"side": 64}, "takes 32x32"),
        ({}, {"quality": "high"}, "--quality does not apply"),
        ({"then": "Identity"}, {}, "network.activation"),
        ({"weights": np.eye(3)}, {}, "one map"),
    ],
)
def test_a_network_that_does_not_fit_says_why(tmp_path, options, settings, expected):
    file = foreign(tmp_path / "a.onnx", **options)
    with pytest.raises(UsageError, match=expected):
        Session(model=file, settings={"network": settings}).detect(create_scene(0)[0])


def test_someone_elses_network_gives_cut_outs(saliency):
    photo = np.full((120, 160, 3), 40, np.uint8)
    photo[30:90, 50:110] = 240, 40, 40
    Path("a.ppm").write_bytes(b"P6 160 120 255\n" + photo.tobytes())
    foreign("any.onnx", side="any")
    saliency("extract", "a.ppm", "--out", "out", "--model", "any.onnx", "--set", "network.side=64")
    assert compute_iou(read_pixels("out/a.png")[..., 3] > 127, photo[..., 0] > 127) > 0.95


def test_a_network_cannot_read_files_outside_its_folder(tmp_path):
    (tmp_path / "secret").write_bytes(np.float32([1, 0, 0]).tobytes())
    (tmp_path / "models").mkdir()
    model = onnx.load(file := foreign(tmp_path / "models" / "a.onnx"))
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], "../secret")
    model.graph.initializer[0].ClearField("raw_data")
    file.write_bytes(model.SerializeToString())
    assert list_external_files(file) == []
    with pytest.raises(UsageError, match="escapes model directory"):
        Session(model=file).detect(create_scene(0)[0])


def save_external_network(path, location, weights=(1, 0, 0)):
    """Save a third-party network at `path`, with its kernel in the data file `location`."""
    data_path = Path(path).parent / location
    data_path.parent.mkdir(parents=True, exist_ok=True)
    data_path.unlink(missing_ok=True)  # `onnx.save` appends to an existing data file.
    model = onnx.load(foreign(path, weights=weights))
    onnx.save(model, path, save_as_external_data=True, location=location, size_threshold=0)
    return data_path


@pytest.mark.parametrize("location", ["m.onnx.data", "wéights/0.bin", "w" * 130])
def test_replacing_external_weights_redoes_the_maps(saliency, location):
    write_scenes("in/a.jpg")
    data_path = save_external_network("models/m.onnx", location)
    arguments = ["detect", "in", "--out", "out", "--model", "models/m.onnx"]
    saliency(*arguments)
    first_map = read_pixels("out/a.png")
    assert "1 skipped" in saliency(*arguments).stderr
    data_path.write_bytes(np.float32([-1, 0, 0]).tobytes())
    assert "1 done" in saliency(*arguments).stderr
    assert np.allclose(read_pixels("out/a.png"), 255 - first_map, atol=2)
    data_path.unlink()
    message = saliency(*arguments, status=2).stderr
    assert "onnxruntime cannot load" in message and data_path.name in message


def test_a_rerun_with_external_weights_imports_no_numerical_library(saliency):
    write_scenes("in/a.jpg")
    save_external_network("m.onnx", "m.onnx.data")
    arguments = ["detect", "in", "--out", "out", "--model", "m.onnx"]
    saliency(*arguments)
    command = [sys.executable, "-X", "importtime", "-m", "saliency_cli", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "1 skipped" in log and "numpy" not in log and "onnx" not in log


def test_the_api_reloads_replaced_external_weights(tmp_path):
    photo, settings = create_scene(0)[0], {"network.weights": tmp_path / "m.onnx"}
    save_external_network(tmp_path / "m.onnx", "first.bin")
    first_map = detect(photo, settings=settings)
    data_path = save_external_network(tmp_path / "m.onnx", "second.bin", (-1, 0, 0))
    assert np.allclose(detect(photo, settings=settings), 1 - first_map, atol=0.01)
    data_path.write_bytes(np.float32([1, 0, 0]).tobytes())
    assert np.array_equal(detect(photo, settings=settings), first_map)


def test_external_files_include_those_of_attributes_and_subgraphs(tmp_path):
    tensors = [numpy_helper.from_array(np.float32([1]), name) for name in "abc"]
    subgraph = helper.make_graph([], "branch", [], [], [tensors[0]])
    nodes = [
        helper.make_node("If", ["x"], ["y"], then_branch=subgraph),
        helper.make_node("Constant", [], ["out"], value=tensors[1]),
    ]
    model = helper.make_model(helper.make_graph(nodes, "test", [], [], [tensors[2]]))
    options = {"all_tensors_to_one_file": False, "size_threshold": 0, "convert_attribute": True}
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, **options)
    assert list_external_files(tmp_path / "m.onnx") == [tmp_path / name for name in "abc"]


@pytest.mark.parametrize("content", [b"", b"\x0a\x08location\x12"])
def test_an_empty_or_truncated_network_is_a_usage_error(saliency, content):
    write_scenes("in/a.jpg")
    Path("m.onnx").write_bytes(content)
    message = saliency("detect", "in", "--out", "out", "--model", "m.onnx", status=2).stderr
    assert "onnxruntime cannot load" in message


@pytest.mark.parametrize(
    ("domain", "version", "expected"), [("", 999, "Opset 999"), ("my.ops", 1, "my.ops:Sigmoid")]
)
def test_an_unsupported_network_gets_onnxruntimes_reason(saliency, domain, version, expected):
    write_scenes("in/a.jpg")
    model = onnx.load(foreign("m.onnx"))
    model.graph.node[1].domain = domain
    model.opset_import.append(helper.make_opsetid(domain, version))
    onnx.save(model, "m.onnx")
    message = saliency("detect", "in", "--out", "out", "--model", "m.onnx", status=2).stderr
    assert expected in message and "damaged" not in message and message.count("\n") == 1


@pytest.mark.parametrize("activation", ["identity", "sigmoid"])
@pytest.mark.parametrize(("peak", "expected_peak"), [(0.003, 0.003), (0.45, 0.45), (0.55, 1)])
def test_only_a_map_with_an_object_is_stretched(saliency, activation, peak, expected_peak):
    photo = np.full((120, 160, 3), 40, np.uint8)
    photo[30:90, 50:110] = 240
    save_image("a.png", photo)
    # With mean 0 and std 1, the input is at most 1. The logits run from about -9 to that of `peak`.
    nodes = [
        helper.make_node("Conv", ["x", "w", "b"], ["logits"]),
        helper.make_node(
            "Sigmoid" if activation == "identity" else "Identity", ["logits"], ["out"]
        ),
    ]
    gain = 10 + np.log(peak / (1 - peak))
    constants = {"w": np.float32([gain, 0, 0]).reshape(1, 3, 1, 1), "b": np.float32([-10])}
    save_network("m.onnx", nodes, [("x", TensorProto.FLOAT, [1, 3, 120, 160])], constants)
    settings = ["mean=0,0,0", "std=1,1,1", f"activation={activation}"]
    options = ["--model", "m.onnx", *(f"--set=network.{setting}" for setting in settings)]
    saliency("detect", "a.png", "--out", "maps", *options)
    assert read_pixels("maps/a.png").max() == pytest.approx(255 * expected_peak, abs=1)
    result = saliency("extract", "a.png", "--out", "cutouts", *options)
    assert ("no object found" in result.stderr) == (peak < 0.5)
