"""Export torch modules to the ONNX files that inference runs, and load them back to fine-tune."""

import json
import logging
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from saliency_cli.weights.header import create_header
from saliency_cli.weights.runtime import HEADER_KEY

_FLOAT16_SUFFIX = ".half"


def export_module(
    module: nn.Module, inputs: Mapping[str, Tensor], output_names: list[str], **options: Any
) -> onnx.ModelProto:
    """Trace `module` on the example `inputs`, by name. `options` go to `torch.onnx.export`."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    module = module.to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
    with warnings.catch_warnings(action="ignore"):
        # Unoptimized, the weights keep their names and values. ONNX Runtime folds them on loading.
        program: Any = torch.onnx.export(
            module,
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=output_names,
            opset_version=18,
            optimize=False,
            verbose=False,
            **options,
        )
    model = program.model_proto
    graph = model.graph
    graph.ClearField("value_info")
    for proto in (model, graph, *graph.node, *graph.initializer, *graph.input, *graph.output):
        proto.ClearField("metadata_props")  # It holds stack traces, with local paths.
    _remove_zero_biases(graph)
    _store_weights_as_float16(graph)
    return model


def encode_model(
    model: onnx.ModelProto, kind: str, metadata: Mapping[str, Any], **entries: Any
) -> bytes:
    """Serialize `model` with a header of its `kind`, training `metadata` and other `entries`."""
    header = create_header(kind, metadata) | entries
    helper.set_model_props(model, {HEADER_KEY: json.dumps(header)})
    return bytes(model.SerializeToString())


def load_weights(
    module: nn.Module, path: Path, prefix: str = "", renames: Mapping[str, str] | None = None
) -> None:
    """Load the state of `module` from an ONNX file that `export_module` produced.

    A tensor that the file lacks, such as a head that is newer than the file, keeps its values.

    Args:
        module: The module to update in place.
        path: The ONNX file.
        prefix: What precedes each state-dict key in the file's tensor names.
        renames: Substrings to replace in those names, as old: new.
    """
    state = module.state_dict()
    for tensor in onnx.load(path, format="protobuf", load_external_data=False).graph.initializer:
        name = tensor.name.removeprefix(prefix).removesuffix(_FLOAT16_SUFFIX)
        for old, new in (renames or {}).items():
            name = name.replace(old, new)
        if name in state:
            state[name] = torch.tensor(numpy_helper.to_array(tensor))
    module.load_state_dict(state)


def _remove_zero_biases(graph: onnx.GraphProto) -> None:
    """Remove the bias that torch gives a convolution with none. It prevents batch-norm folding."""
    expand_outputs = {node.output[0] for node in graph.node if node.op_type == "Expand"}
    for node in graph.node:
        if node.op_type == "Conv" and node.input[-1] in expand_outputs and len(node.input) == 3:
            del node.input[2]
    used_names = {output.name for output in graph.output}
    for node in reversed(list(graph.node)):
        if used_names.isdisjoint(node.output):
            graph.node.remove(node)
        else:
            used_names.update(node.input)


def _store_weights_as_float16(graph: onnx.GraphProto) -> None:
    """Halve the size of the file. A Cast node restores each kernel to float32."""
    for tensor in graph.initializer:
        if len(tensor.dims) > 1 and tensor.name.endswith(".weight"):
            name, values = tensor.name, numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(numpy_helper.from_array(values, name + _FLOAT16_SUFFIX))
            cast = helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            graph.node.insert(0, cast)
