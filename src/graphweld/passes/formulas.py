"""Spelling an elementwise formula over primitives as TensorFlow nodes, so that a pass need not write it again."""

from collections.abc import Callable, Sequence

import numpy as np

from graphweld.core.dtypes import DType
from graphweld.graph import AttrValue, Node, Output, TensorAttr
from graphweld.prim import Builder, Tensor
from graphweld.prim import primitives as p

_OPS = {
    p.add: "AddV2",
    p.sub: "Sub",
    p.mul: "Mul",
    p.div: "RealDiv",
    p.pow_: "Pow",
    p.max_: "Maximum",
    p.min_: "Minimum",
    p.neg: "Neg",
    p.abs_: "Abs",
    p.floor: "Floor",
    p.sqrt: "Sqrt",
    p.exp: "Exp",
    p.log: "Log",
    p.log1p: "Log1p",
    p.eq: "Equal",
    p.ne: "NotEqual",
    p.lt: "Less",
    p.le: "LessEqual",
    p.select: "SelectV2",
}


class NodeWriter:
    """Adds the nodes that take the place of one node, under its name and on its device."""

    def __init__(self, replaced: Node, waits: Sequence[Node] = ()) -> None:
        """Every new node that reads no other new node gets control edges from `waits`."""
        self._replaced = replaced
        self._waits = waits
        self._added: set[Node] = set()

    def add(self, op: str, *inputs: Output, **attrs: AttrValue) -> Node:
        old = self._replaced
        waits = () if any(source.node in self._added for source in inputs) else self._waits
        node = old.graph.add(op, f"{old.name}/{op.lstrip('_')}", inputs, attrs, control_inputs=waits, device=old.device)
        self._added.add(node)
        return node

    def value(self, op: str, *inputs: Output, **attrs: AttrValue) -> Output:
        return self.add(op, *inputs, **attrs).output()

    def const(self, value: object, dtype: DType) -> Output:
        return self.value("Const", dtype=dtype, value=TensorAttr.of(np.asarray(value, dtype.numpy), dtype))

    def formula(self, function: Callable[..., Sequence[Tensor]], inputs: Sequence[Output]) -> list[Output]:
        """Runs `function(b, *tensors)` on scalars. The nodes broadcast as the builder would have."""
        b = Builder()
        params = [b.param(source.dtype, ()) for source in inputs]
        program = b.program(function(b, *params))
        assert not program.checks, "a check has no node to stand for it"
        outputs = dict(zip(params, inputs))
        for x in program.nodes()[len(params) :]:
            operands = [outputs[operand] for operand in x.inputs]
            if x.op is p.const:
                outputs[x] = self.const(x.value, x.dtype)
            elif x.op is p.convert:
                outputs[x] = self.value("Cast", *operands, SrcT=x.inputs[0].dtype, DstT=x.dtype)
            else:
                outputs[x] = self.value(_OPS[x.op], *operands, T=x.inputs[-1].dtype)
        return [outputs[x] for x in program.results]
