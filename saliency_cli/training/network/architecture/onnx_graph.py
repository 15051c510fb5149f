"""Write an ONNX graph node by node, for the parts that torch's exporter would make slow."""

from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from saliency_cli.arrays import Array

Constant = Array | np.generic | list[int]


class Graph:
    """Values are named by strings. Every name that it creates begins with `prefix`."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def add_node(self, operator: str, *inputs: str | Constant, **attributes: Any) -> str:
        """Add a node, and return its last output. Arrays and lists become constants."""
        output_count = 2 if operator == "TopK" else 1
        outputs = [f"{self.prefix}value{len(self.nodes)}.{n}" for n in range(output_count)]
        names = [value if isinstance(value, str) else self.add_constant(value) for value in inputs]
        self.nodes.append(helper.make_node(operator, names, outputs, **attributes))
        return outputs[-1]

    def add_constant(self, values: Constant, name: str | None = None) -> str:
        """Store an array, or a list of integers, and return its name."""
        name = self.prefix + (name or f"constant{len(self.constants)}")
        array = np.array(values, np.int64) if isinstance(values, list) else np.asarray(values)
        self.constants.append(numpy_helper.from_array(array, name))
        return name
