"""Converts a built workload for a peer: `python -m benchmarks.convert ENGINE FOLDER`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import onnx


def to_onnx(folder: Path) -> None:
    import onnx
    from tf2onnx import convert

    # tf2onnx's Python API has no entry for SavedModels, so this is its command line.
    path = str(folder / "model.onnx")
    sys.argv[1:] = ["--saved-model", str(folder / "saved_model"), "--output", path, "--opset", "18"]
    convert.main()
    model = onnx.load(path)
    _respell_gelu(model.graph)
    onnx.checker.check_model(model)  # tf2onnx only logs the ops that it could not convert
    onnx.save(model, path)


def _respell_gelu(graph: "onnx.GraphProto") -> None:
    """Turn `erfc(-x * c)` into `erf(x / (1 / c)) + 1`.

    TensorFlow writes GELU the first way, but ONNX has no Erfc. The second is the spelling that ONNX Runtime fuses.
    """
    from onnx import helper, numpy_helper

    producers = {output: node for node in graph.node for output in node.output}
    constants = {tensor.name: tensor for tensor in graph.initializer}
    for erfc in [node for node in graph.node if node.op_type == "Erfc"]:
        product = producers[erfc.input[0]]
        operands = sorted(product.input, key=constants.__contains__)
        if product.op_type != "Mul" or operands[1] not in constants or producers[operands[0]].op_type != "Neg":
            raise ValueError(f"ONNX has no Erfc, and {erfc.name} is not part of a GELU")
        negation, scale = producers[operands[0]], numpy_helper.to_array(constants[operands[1]])
        divisor, one, quotient, erf = (f"{erfc.name}/{part}" for part in ("divisor", "one", "quotient", "erf"))
        for name, value in ((divisor, 1 / scale), (one, scale / scale)):
            graph.initializer.append(numpy_helper.from_array(value.astype(scale.dtype), name))
        # Three nodes take the places of three, which keeps the graph in topological order.
        negation.CopyFrom(helper.make_node("Div", [negation.input[0], divisor], [quotient]))
        product.CopyFrom(helper.make_node("Erf", [quotient], [erf]))
        erfc.CopyFrom(helper.make_node("Add", [erf, one], list(erfc.output)))


def to_openvino(folder: Path) -> None:
    from benchmarks.engines import import_openvino

    ov = import_openvino()
    # By default the weights would be rounded to float16.
    ov.save_model(ov.convert_model(str(folder / "saved_model")), folder / "openvino.xml", compress_to_fp16=False)


# For each engine that cannot read a SavedModel: the package that converts it, and how.
CONVERTERS = {"onnxruntime": ("tf2onnx", to_onnx), "openvino": ("openvino", to_openvino)}

if __name__ == "__main__":
    _, converter = CONVERTERS[sys.argv[1]]
    converter(Path(sys.argv[2]))
