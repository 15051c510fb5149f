"""DINOv2-small (Oquab et al. 2024) as an int8 ONNX graph: the frozen backbone of `net-large`.

Its input `image` is (1, 16 G, 16 G, 3) uint8 RGB, for any G. Its output `tokens` is
(1, G, G, 3 * 384): the normalized patch tokens after layers 6, 9 and 12.
"""

from collections.abc import Mapping
from pathlib import Path

import cv2
import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from saliency_cli.arrays import Array
from saliency_cli.training.network.architecture.hub import IMAGENET_MEAN, IMAGENET_STD
from saliency_cli.training.network.architecture.onnx_graph import Graph
from saliency_cli.training.network.architecture.sizes import LAYER_CHANNELS, PIXELS_PER_TOKEN
from saliency_cli.training.network.architecture.token_merging import merge_tokens

Weights = Mapping[str, Array]

_PUBLISHED_PATCH_SIZE, _PUBLISHED_GRID_SIZE = 14, 37
_HEAD_COUNT, _LAYER_COUNT, _OUTPUT_LAYERS = 6, 12, (6, 9, 12)
_KEPT_PERMILLE = {3: 750, 6: 550, 9: 425}
"""The tokens that remain after merging, per 1000 patches, by layer. Chosen on validation images."""
_PREFIX, _RUNTIME_DOMAIN = "dinov2.", "com.microsoft"


def fold_weights(published: Weights) -> dict[str, Array]:
    """Return the published weights as (inputs, outputs) matrices and their biases.

    Gains are folded into the matrices, which leaves activations of even range to quantize. The
    downsampling of a patch to the published size is folded into the embedding's kernel.
    """
    mean, std = np.array([IMAGENET_MEAN, IMAGENET_STD], np.float32)
    projection = "embeddings.patch_embeddings.projection."
    identity = np.eye(PIXELS_PER_TOKEN, dtype=np.float32)
    size = (PIXELS_PER_TOKEN, _PUBLISHED_PATCH_SIZE)
    resampling = cv2.resize(identity, size, interpolation=cv2.INTER_CUBIC)
    kernel = (resampling.T @ published[projection + "weight"] @ resampling).transpose(0, 2, 3, 1)
    kernel = kernel / std
    positions = published["embeddings.position_embeddings"][0]
    weights = {
        "embedding.kernel": kernel.reshape(LAYER_CHANNELS, -1).T,
        "embedding.bias": published[projection + "bias"] - (kernel * mean).sum(axis=(1, 2, 3)),
        "embedding.positions": positions[1:].reshape(_PUBLISHED_GRID_SIZE, -1, LAYER_CHANNELS),
        "embedding.class": published["embeddings.cls_token"] + positions[0],
    }
    after_norm = {name: (f"attention.attention.{name}", 1) for name in ("query", "key", "value")}
    after_norm["expand"] = ("mlp.fc1", 2)
    before_gain = {"mix": ("attention.output.dense", 1), "reduce": ("mlp.fc2", 2)}
    for layer in range(_LAYER_COUNT):
        prefix = f"encoder.layer.{layer}."
        for name, (source, half) in (after_norm | before_gain).items():
            matrix, bias = (published[f"{prefix}{source}.{part}"] for part in ("weight", "bias"))
            if name in after_norm:
                bias = bias + matrix @ published[f"{prefix}norm{half}.bias"]
                matrix = matrix * published[f"{prefix}norm{half}.weight"]
            else:
                gain = published[f"{prefix}layer_scale{half}.lambda1"]
                matrix, bias = matrix * gain[:, None], bias * gain
            weights |= {f"{layer}.{name}.matrix": matrix.T, f"{layer}.{name}.bias": bias}
    return weights


def quantize_weights(weights: Weights) -> dict[str, Array]:
    """Round the matrices to seven bits. With eight, sums saturate on CPUs without VNNI."""
    result = dict(weights)
    for name in (name for name in weights if name.endswith(".matrix")):
        scale = np.maximum(np.abs(weights[name]).max(axis=0), 1e-12) / 63
        result |= {name: np.rint(weights[name] / scale).astype(np.int8), f"{name}.scale": scale}
    return result


def read_weights(path: Path) -> dict[str, Array]:
    """Return the quantized weights in a `net-large` file of the current format version."""
    tensors = onnx.load(path, format="protobuf", load_external_data=False).graph.initializer
    return {
        tensor.name.removeprefix(_PREFIX): numpy_helper.to_array(tensor)
        for tensor in tensors
        if tensor.name.startswith(_PREFIX) and not tensor.name.startswith(f"{_PREFIX}constant")
    }


def build_backbone(weights: Weights, *, merges_tokens: bool) -> onnx.ModelProto:
    """Return the graph. With `merges_tokens`, late layers process fewer tokens."""
    graph, outputs = Graph(_PREFIX), []
    add = graph.add_node
    for name in sorted(weights):
        graph.add_constant(weights[name], name)
    grid_size = add("Div", add("Shape", "image", start=1, end=2), [PIXELS_PER_TOKEN])
    patch_count = add("Mul", grid_size, grid_size)
    tokens = _embed_patches(graph, grid_size)
    token_indices = add("CumSum", add("Expand", [1], patch_count), np.int64(0))
    for layer in range(1, _LAYER_COUNT + 1):
        tokens = _add_layer(graph, weights, layer - 1, tokens)
        if layer in _OUTPUT_LAYERS:
            outputs.append(add("Gather", _normalize_tokens(graph, tokens), token_indices, axis=1))
        if merges_tokens and layer in _KEPT_PERMILLE:
            kept_count = add("Div", add("Mul", patch_count, [_KEPT_PERMILLE[layer]]), [1000])
            tokens, token_indices = merge_tokens(
                graph, tokens, _normalize_tokens(graph, tokens), token_indices, kept_count
            )
    shape = add("Concat", [1], grid_size, grid_size, [-1], axis=0)
    add("Reshape", add("Concat", *outputs, axis=2), shape)
    graph.nodes[-1].output[0] = "tokens"
    return helper.make_model(
        helper.make_graph(
            graph.nodes,
            "dinov2-small",
            [helper.make_tensor_value_info("image", TensorProto.UINT8, [1, "size", "size", 3])],
            [helper.make_tensor_value_info("tokens", TensorProto.FLOAT, [1, None, None, None])],
            graph.constants,
        ),
        opset_imports=[helper.make_opsetid("", 18), helper.make_opsetid(_RUNTIME_DOMAIN, 1)],
        ir_version=8,
    )


def prepend_backbone(network: onnx.ModelProto, weights: Weights, *, merges_tokens: bool) -> None:
    """Make a `network` with the inputs `image` and `tokens` compute the second from the first."""
    graph, backbone = network.graph, build_backbone(weights, merges_tokens=merges_tokens).graph
    graph.input.remove(next(value for value in graph.input if value.name == "tokens"))
    for index, node in enumerate(backbone.node):
        graph.node.insert(index, node)
    graph.initializer.extend(backbone.initializer)
    network.opset_import.append(helper.make_opsetid(_RUNTIME_DOMAIN, 1))


def _embed_patches(graph: Graph, grid_size: str) -> str:
    """Return (1, 1 + G², 384): the class token, then a token for each patch."""
    add, name, row_length = graph.add_node, f"{_PREFIX}embedding.", 3 * PIXELS_PER_TOKEN
    shape = add("Concat", grid_size, [PIXELS_PER_TOKEN, -1, row_length], axis=0)
    rows = add("Reshape", add("Cast", "image", to=TensorProto.FLOAT), shape)
    patches = add("Reshape", add("Transpose", rows, perm=[0, 2, 1, 3]), [0, 0, -1])
    # Two matrix products resample the positions much faster than a cubic Resize of them does.
    identity = np.eye(_PUBLISHED_GRID_SIZE, dtype=np.float32)
    shape = add("Concat", grid_size, [_PUBLISHED_GRID_SIZE], axis=0)
    resampling = add("Resize", identity, "", "", shape, mode="cubic")
    positions = add("Flatten", add("MatMul", resampling, name + "positions"))
    positions = add("Reshape", add("MatMul", resampling, positions), [0, -1, LAYER_CHANNELS])
    tokens = add("Sum", add("MatMul", patches, name + "kernel"), name + "bias", positions)
    return add("Concat", name + "class", add("Reshape", tokens, [1, -1, LAYER_CHANNELS]), axis=1)


def _add_layer(graph: Graph, weights: Weights, layer: int, tokens: str) -> str:
    add = graph.add_node

    def add_linear(values: str, name: str) -> str:
        matrix, bias = (f"{_PREFIX}{layer}.{name}.{part}" for part in ("matrix", "bias"))
        if f"{layer}.{name}.matrix.scale" not in weights:
            return add("Add", add("MatMul", values, matrix), bias)
        inputs = (values, matrix, f"{matrix}.scale", "", bias)
        return add("DynamicQuantizeMatMul", *inputs, domain=_RUNTIME_DOMAIN)

    normalized = _normalize_tokens(graph, tokens)
    heads = (add_linear(normalized, name) for name in ("query", "key", "value"))
    attended = add("MultiHeadAttention", *heads, num_heads=_HEAD_COUNT, domain=_RUNTIME_DOMAIN)
    tokens = add("Add", tokens, add_linear(attended, "mix"))
    hidden = add_linear(_normalize_tokens(graph, tokens), "expand")
    return add("Add", tokens, add_linear(add("Gelu", hidden, domain=_RUNTIME_DOMAIN), "reduce"))


def _normalize_tokens(graph: Graph, tokens: str) -> str:
    gain = np.ones(LAYER_CHANNELS, np.float32)
    return graph.add_node("LayerNormalization", tokens, gain, epsilon=1e-6)
