"""Writes a BERT checkpoint as an ONNX graph with 8-bit weights, which needs no torch."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper, save_model
from rich.console import Console
from rich.progress import track
from safetensors.numpy import load_file

RUNTIME = "com.microsoft"
"""The domain of onnxruntime's own, fused operators."""


def convert(checkpoint: Path, config_file: Path, into: Path) -> None:
    """Writes model.onnx, and the table of token vectors as tokens.npy and scales.npy.

    The table is four fifths of the model. Kept apart, only the rows in use are ever read.
    """
    weights = load_file(checkpoint)
    config = json.loads(config_file.read_bytes())
    table, scales = _quantize(weights["embeddings.word_embeddings.weight"], axis=1, most=127)
    np.save(into / "tokens.npy", table)
    np.save(into / "scales.npy", scales)

    bert = _Graph(weights, config)
    kind = weights["embeddings.token_type_embeddings.weight"][0]
    positions = bert.constant(weights["embeddings.position_embeddings.weight"] + kind)
    state = bert.add_and_norm("tokens", bert.op("Gather", positions, "at"), "embeddings")
    layers = range(config["num_hidden_layers"])
    for n in track(layers, "Converting the embedder, once", console=Console(stderr=True)):
        state = bert.layer(state, f"encoder.layer.{n}")
    save_model(bert.model(state), into / "model.onnx")


class _Graph:
    """An ONNX graph that is being built. Its methods add nodes, and return their output's name."""

    def __init__(self, weights: dict[str, NDArray[Any]], config: dict[str, Any]) -> None:
        self._weights = weights
        self._config = config
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def layer(self, state: str, name: str) -> str:
        projections = [
            self._dense(state, f"{name}.attention.self.{x}") for x in ("query", "key", "value")
        ]
        heads = self._config["num_attention_heads"]
        attended = self.op("MultiHeadAttention", *projections, domain=RUNTIME, num_heads=heads)
        attended = self._dense(attended, f"{name}.attention.output.dense")
        state = self.add_and_norm(attended, state, f"{name}.attention.output")
        wide = self.op("Gelu", self._dense(state, f"{name}.intermediate.dense"), domain=RUNTIME)
        return self.add_and_norm(self._dense(wide, f"{name}.output.dense"), state, f"{name}.output")

    def add_and_norm(self, new: str, old: str, name: str) -> str:
        norm = [self.constant(self._weights[f"{name}.LayerNorm.{x}"]) for x in ("weight", "bias")]
        epsilon = self._config["layer_norm_eps"]
        return self.op("SkipLayerNormalization", new, old, *norm, domain=RUNTIME, epsilon=epsilon)

    def _dense(self, state: str, name: str) -> str:
        # Seven bits, or the sums overflow on a CPU that has only AVX2.
        matrix, scales = _quantize(self._weights[f"{name}.weight"].T, axis=0, most=63)
        weights = self.constant(matrix), self.constant(scales.ravel())
        bias = self.constant(self._weights[f"{name}.bias"])
        return self.op("DynamicQuantizeMatMul", state, *weights, "", bias, domain=RUNTIME)

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        output = f"value {len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, inputs, [output], **attributes))
        return output

    def constant(self, array: NDArray[Any]) -> str:
        name = f"constant {len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.ascontiguousarray(array), name))
        return name

    def model(self, output: str) -> Any:
        describe = helper.make_tensor_value_info
        shape: list[int | str] = [1, "n", self._config["hidden_size"]]
        inputs = [
            describe("tokens", TensorProto.FLOAT, shape),
            describe("at", TensorProto.INT64, shape[:2]),
        ]
        outputs = [describe(output, TensorProto.FLOAT, shape)]
        graph = helper.make_graph(self._nodes, "bert", inputs, outputs, self._constants)
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(RUNTIME, 1)]
        return helper.make_model(graph, opset_imports=versions, ir_version=8)


def _quantize(matrix: NDArray[Any], axis: int, most: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """The matrix as integers from `-most` to `most`, and the scales that restore it."""
    scales = (np.abs(matrix).max(axis=axis, keepdims=True) / most).clip(1e-12)
    return np.rint(matrix / scales).astype(np.int8), scales.astype(np.float32)
