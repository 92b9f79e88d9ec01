"""Small graphs, written node by node."""

import numpy as np

from graphweld.cluster.xla import XlaFlags, auto_cluster
from graphweld.core import dtypes
from graphweld.core.shapes import PartialShape
from graphweld.graph import Function, Graph, Output, TensorAttr, op_schema

CPU = "/job:localhost/replica:0/task:0/device:CPU:0"
GPU = "/job:localhost/replica:0/task:0/device:GPU:0"
XLA_CPU = "/job:localhost/replica:0/task:0/device:XLA_CPU:0"


class Sketch:
    """Tensors are given by name, and `^name` is a control input. A type attribute that is left out is float32."""

    def __init__(self, device="", library=None):
        self.graph = Graph(library)
        self.device = device
        self.refusals = []

    def __getitem__(self, name):
        return self.graph[name]

    def add(self, name, op, *inputs, device=None, **attrs):
        schema = op_schema(op)
        for attr, kind in schema.attr_kinds.items() if schema else ():
            if kind == "type" and attr not in schema.defaults:
                attrs.setdefault(attr, dtypes.float32)
        data = [self.graph.tensor(source) for source in inputs if source[0] != "^"]
        waits = [self.graph[source[1:]] for source in inputs if source[0] == "^"]
        self.graph.add(op, name, data, attrs, control_inputs=waits, device=device or self.device)
        return name

    def feed(self, name, dtype=dtypes.float32):
        return self.add(name, "Placeholder", dtype=dtype)

    def const(self, name, value, *waits, dtype=np.float32, **options):
        tensor = TensorAttr.of(np.array(value, dtype))
        return self.add(name, "Const", *waits, dtype=tensor.dtype, value=tensor, **options)

    def variable(self, name, dtype=dtypes.float32):
        return self.add(name, "VarHandleOp", dtype=dtype, shape=PartialShape(()))

    def host(self, name, source):
        return self.add(name, "CheckNumerics", source, message="")

    def tanhs(self, prefix, source, count, **options):
        for index in range(count):
            source = self.add(f"{prefix}{index}", "Tanh", source, **options)
        return source

    def function(self, name, arg_dtypes, build, **attrs):
        """`build` takes a sketch with the arguments `arg0`, `arg1`, ... and returns the results' names."""
        inner = Sketch(library=self.graph.library)
        args = [inner[inner.add(f"arg{i}", "_Arg", T=dtype, index=i)] for i, dtype in enumerate(arg_dtypes)]
        results = [
            inner[inner.add(f"result{index}", "_Retval", source, T=inner.graph.tensor(source).dtype, index=index)]
            for index, source in enumerate(build(inner))
        ]
        self.graph.library[name] = Function(name, inner.graph, args, results, attrs=attrs)
        return name

    def loop(self, frame, *starts):
        """A loop whose body changes nothing. Its nodes are `<frame>/merge0`, `<frame>/exit0` and so on."""
        for index, start in enumerate(starts):
            entered = self.add(f"{frame}/enter{index}", "Enter", start, frame_name=frame)
            self.add(f"{frame}/merge{index}", "Merge", entered, N=2)
        test = self.add(f"{frame}/test", "IsNan", f"{frame}/merge0")
        condition = self.add(f"{frame}/cond", "LoopCond", test)
        for index in range(len(starts)):
            switch = self.add(f"{frame}/switch{index}", "Switch", f"{frame}/merge{index}", condition)
            self.add(f"{frame}/exit{index}", "Exit", switch)
            body = self.add(f"{frame}/body{index}", "Identity", f"{switch}:1")
            following = self.add(f"{frame}/next{index}", "NextIteration", body)
            self.graph.add_input(self[f"{frame}/merge{index}"], Output(self[following], 0))

    def cluster(self, flags="", **options):
        """The sets of names that share a cluster, in the order of the clusters' numbers."""
        self.refusals = auto_cluster(self.graph, XlaFlags.parse(flags), **options)
        members = {}
        for node in self.graph:
            if "_XlaCluster" in node.attrs:
                members.setdefault(node.attrs["_XlaCluster"], set()).add(node.name)
        return [members[name] for name in sorted(members)]

    def refusal(self, *names):
        """The one refusal that is about exactly these nodes."""
        (found,) = [refusal for refusal in self.refusals if names == names_of(refusal.nodes)]
        return found


def names_of(nodes):
    return tuple(node.name for node in nodes)


def numbered(prefix, count):
    return {f"{prefix}{index}" for index in range(count)}
