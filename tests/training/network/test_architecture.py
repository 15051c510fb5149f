"""The layers of the networks, against reference implementations and the bundled files."""

import sys
from unittest.mock import MagicMock

import cv2
import numpy as np
import pytest

from saliency_cli.weights.runtime import OnnxSession
from tests.helpers.scenes import EXAMPLES, read_pixels
from tests.helpers.training import WEIGHTS_DIRECTORY, load_cached_weights, write_released_network

torch = pytest.importorskip("torch", reason="the extra `train` is not installed")

from safetensors.numpy import load_file  # noqa: E402

from saliency_cli.training.network.architecture import dinov2, files, hub, mobilenet  # noqa: E402
from saliency_cli.training.network.architecture.network import SaliencyNet  # noqa: E402
from saliency_cli.training.network.architecture.sizes import TOKEN_CHANNELS  # noqa: E402


def compute_tokens(weights, image, *, merge):
    graph = dinov2.build_backbone(weights, merges_tokens=merge)
    return OnnxSession(graph.SerializeToString()).run(None, {"image": image[None]})[0][0]


@pytest.mark.parametrize("grid_size", [6, 11])
def test_dinov2_graph_matches_transformers(tmp_path, grid_size):
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    settings = transformers.Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518)
    reference = transformers.Dinov2Model(settings).eval().requires_grad_(False)
    for weights in reference.parameters():  # Default gains of 1 and biases of 0 hide errors.
        weights += 0.1 * torch.randn_like(weights) * (weights.ndim == 1)
    image = cv2.resize(read_pixels(EXAMPLES / "coffee.jpg"), (16 * grid_size,) * 2)
    patches = np.float32(image).reshape(grid_size, 16, grid_size, 16, 3).swapaxes(1, 2)
    small_image = np.vstack(
        [
            np.hstack([cv2.resize(patch, (14, 14), interpolation=cv2.INTER_CUBIC) for patch in row])
            for row in patches
        ]
    )
    pixels = torch.tensor((small_image - hub.IMAGENET_MEAN) / hub.IMAGENET_STD).float()
    layers = reference(pixels.permute(2, 0, 1)[None], output_hidden_states=True).hidden_states
    expected = [torch.nn.functional.layer_norm(layers[n][0, 1:], [384]) for n in (6, 9, 12)]
    expected = torch.cat(expected, 1).view(grid_size, grid_size, -1).numpy()
    reference.save_pretrained(tmp_path)
    weights = dinov2.fold_weights(load_file(tmp_path / "model.safetensors"))
    assert np.allclose(compute_tokens(weights, image, merge=False), expected, atol=2e-3)
    assert (
        compute_tokens(dinov2.quantize_weights(weights), image, merge=False) * expected
    ).mean() > 0.99


def test_bundled_backbone_matches_published_weights():
    expected = dinov2.quantize_weights(dinov2.fold_weights(load_cached_weights(hub.DINOV2)))
    bundled = dinov2.read_weights(WEIGHTS_DIRECTORY / "net-large.onnx")
    assert bundled.keys() == expected.keys()
    assert all(np.allclose(bundled[name], expected[name], atol=1e-4) for name in bundled)


def test_mobilenet_matches_timm(monkeypatch):
    # timm imports torchvision for its data loaders, which its layers do not need.
    for name in ["", ".ops", ".ops.misc", ".transforms", ".transforms.functional", ".datasets"]:
        monkeypatch.setitem(sys.modules, f"torchvision{name}", MagicMock(__spec__=None))
    timm = pytest.importorskip("timm")
    torch.manual_seed(0)
    reference = timm.create_model("mobilenetv3_large_100").eval().requires_grad_(False)
    for name, values in reference.state_dict().items():
        if values.ndim == 1:
            values += 0.2 * (torch.rand_like(values) - 0.5 * (not name.endswith("var")))
    model = SaliencyNet(large=False).eval()
    mobilenet.load_published(model, {name: x.numpy() for name, x in reference.state_dict().items()})
    image = torch.tensor(cv2.resize(read_pixels(EXAMPLES / "coffee.jpg"), (96, 96)))[None]
    pixels = (image - torch.tensor(hub.IMAGENET_MEAN)) / torch.tensor(hub.IMAGENET_STD)
    expected = reference.blocks[:6](reference.bn1(reference.conv_stem(pixels.permute(0, 3, 1, 2))))
    assert torch.allclose(model.late(model.early(image)[0])[0], expected, rtol=1e-3, atol=1e-3)


def test_token_merging_averages_most_similar_tokens():
    from onnx import TensorProto, helper

    from saliency_cli.training.network.architecture.onnx_graph import Graph
    from saliency_cli.training.network.architecture.token_merging import merge_tokens

    rng = np.random.default_rng(0)
    cluster_indices = np.array([0, 1, 2, 2, 1, 3, 1, 4, 5])  # The class token, then eight patches.
    tokens = (rng.standard_normal((6, 16))[cluster_indices] + rng.normal(0, 0.01, (9, 16)))[None]
    graph = Graph("")
    first, token_indices = merge_tokens(graph, "tokens", "tokens", np.arange(1, 9), [7])
    second, token_indices = merge_tokens(graph, first, first, token_indices, [6])
    unmerged = graph.add_node("Gather", second, token_indices, axis=1)
    value_infos = [
        [helper.make_tensor_value_info(n, TensorProto.FLOAT, None)] for n in ("tokens", unmerged)
    ]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "merging", *value_infos, graph.constants),
        opset_imports=[helper.make_opsetid("", 18)],
        ir_version=8,
    )
    result = OnnxSession(model.SerializeToString()).run(None, {"tokens": np.float32(tokens)})[0][0]
    groups = np.unique(result, axis=0, return_inverse=True)[1].ravel()
    assert groups.max() == 4 and groups[1] == groups[2]
    means = [tokens[0, 1:][groups == group].mean(axis=0) for group in groups]
    assert np.allclose(result, means, atol=1e-5)


@pytest.mark.parametrize("size", [160, 288])
def test_bundled_file_matches_torch_module_at_any_size(size):
    path = WEIGHTS_DIRECTORY / "net-large.onnx"
    model = SaliencyNet(large=True).eval().requires_grad_(False)
    files.load_network(model, path)
    image = cv2.resize(read_pixels(EXAMPLES / "coffee.jpg"), (size, size))
    tokens = compute_tokens(dinov2.read_weights(path), image, merge=True)
    expected = model(torch.tensor(image[None]), torch.tensor(tokens[None]))
    logits, presence = OnnxSession(path).run(None, {"image": image[None]})
    assert np.allclose(logits, expected.logits, atol=5e-3)
    assert np.allclose(presence, expected.presence_logit.sigmoid(), atol=1e-4)


@pytest.mark.parametrize("release", ["ca3322b", "af07a16"])
@pytest.mark.parametrize("method", ["net", "net-large"])
def test_released_file_initializes_all_but_presence_head(tmp_path, release, method):
    model = SaliencyNet(large=method == "net-large")
    for values in model.state_dict().values():
        values.fill_(77)
    files.load_network(model, write_released_network(tmp_path, release, method))
    unchanged = [name for name, values in model.state_dict().items() if (values == 77).all()]
    assert {name.split(".")[0] for name in unchanged if "num_batches" not in name} == {"presence"}


def test_token_affinity_propagates_regardless_of_distance():
    from saliency_cli.training.network.architecture.token_affinity import (
        average_features,
        compute_affinity,
    )

    torch.manual_seed(0)
    is_object, evidence = torch.zeros(2, 1, 6, 6)
    is_object[0, 0, :2] = is_object[0, 4, 3:5] = evidence[0, 0, :2] = 1
    tokens = torch.randn(2, TOKEN_CHANNELS)[is_object.long()] + 5 * torch.randn(TOKEN_CHANNELS)
    propagated = average_features(evidence[None], compute_affinity(tokens))[0]
    assert np.allclose(propagated, is_object / 2, atol=0.01)


def test_rare_central_color_has_object_cues():
    from saliency_cli.training.network.architecture.contrast import compute_color_contrast

    image = torch.full((1, 160, 160, 3), 128, dtype=torch.uint8)
    image[0, 64:96, 64:96] = torch.tensor([255, 0, 0])
    cues = compute_color_contrast(image)[0].numpy()
    _, relative_contrast, log_frequency, on_border, center_distance, _ = cues[3:9]
    assert relative_contrast[4, 4] / relative_contrast[0, 0] == pytest.approx(96 / 4, rel=0.05)
    assert np.exp(3 * log_frequency[[4, 0], [4, 0]]) == pytest.approx([0.04, 0.96], abs=0.002)
    assert (
        on_border[4, 4] < -1 < 0 < on_border[0, 0]
        and center_distance[4, 4] < 0.1 < center_distance[0, 0]
    )
