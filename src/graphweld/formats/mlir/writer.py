"""Functions of graphs as MLIR text. The order of each block stands for the graph's control edges."""

import io
from collections.abc import Mapping, Sequence

from xdsl.dialects import builtin, func
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.printer import Printer

from graphweld.core import dtypes
from graphweld.core.errors import InvalidArgumentError
from graphweld.core.shapes import PartialShape
from graphweld.formats.mlir import derived
from graphweld.formats.mlir.dialect import DeviceReturn, TensorType, from_type, to_attribute, to_type
from graphweld.formats.mlir.spelling import Verbatim
from graphweld.graph import AttrValue, Function, FunctionRef, Node, Output
from graphweld.graph.annotations import ANNOTATIONS, Subtype, dtypes_of, subtypes_of
from graphweld.graph.module import Module
from graphweld.graph.regions import cluster_attrs, cluster_body, cluster_inputs, is_cluster, selector_nodes

_FLOW_OPS = frozenset({"Switch", "RefSwitch", "_SwitchN", "Merge", "RefMerge", "Enter", "RefEnter"})
_FORWARDERS = frozenset({"Identity", "IdentityN", "While", "StatelessWhile"})
_UNIT = Verbatim("unit")


def write_module(module: Module) -> str:
    stream = io.StringIO()
    Printer(stream).print_op(_ModuleWriter(module).write())
    return stream.getvalue() + "\n"


class _ModuleWriter:
    def __init__(self, module: Module) -> None:
        self.module = module
        self._op_classes: dict[str, type[Operation]] = {}

    def write(self) -> builtin.ModuleOp:
        module, functions = self.module, self.module.functions()
        regions = {cluster_body(node) for function in functions for node in function.body if is_cluster(node)}
        places = {name: place for place, name in enumerate(module.library)}
        functions.sort(key=lambda function: places.get(function.name, -1))
        attrs = dict(module.attrs)
        if producer := module.entries[0].body.producer:
            versions = f"{{bad_consumers = [], min_consumer = 0 : i32, producer = {producer} : i32}}"
            attrs.setdefault("tf.versions", Verbatim(versions))
        ops: list[Operation] = [self._function(function) for function in functions if function not in regions]
        return builtin.ModuleOp(ops, _attributes(attrs))

    def _function(self, function: Function) -> func.FuncOp:
        block = Block(arg_types=[to_type(self._type(arg.output(), {})) for arg in function.args])
        for index, value in enumerate(block.args):
            value.name_hint = f"arg{index}"
        returned = self._fill(block, function, block.args)
        block.add_op(func.ReturnOp(*returned))
        attrs = dict(function.attrs)
        visibility = attrs.pop("sym_visibility", "public" if function in self.module.entries else "private")
        if function.is_stateful and function not in self.module.entries:
            attrs["tf.signature.is_stateful"] = _UNIT
        if isinstance(shapes := attrs.get("_input_shapes"), tuple) and len(shapes) != len(function.args):
            del attrs["_input_shapes"]
        op = func.FuncOp(
            function.name,
            (block.arg_types, [value.type for value in returned]),
            Region(block),
            None if visibility == "public" else str(visibility),
            arg_attrs=_interface_attributes(function.args),
            res_attrs=_interface_attributes(function.results),
        )
        op.attributes |= _dialect_attributes(attrs)
        return op

    def _fill(self, block: Block, function: Function, args: Sequence[SSAValue]) -> list[SSAValue]:
        """Add the function's ops to the block, and give its results."""
        values = {arg.output(): value for arg, value in zip(function.args, args)}
        hidden = {*function.args, *function.results, *selector_nodes(function.body)}
        for node in function.body.topological_order():
            if node.op in _FLOW_OPS:
                raise InvalidArgumentError(
                    f"cannot write {node!r} as MLIR: the tf dialect has no Switch or Merge. "
                    "The pass 'functionalise' turns them into If and While."
                )
            only_orders = node.op == "NoOp" and not node.attrs and (node.control_inputs or node.control_uses)
            if node not in hidden and not only_orders:
                op = self._cluster(node, values) if is_cluster(node) else self._op(node, values)
                block.add_op(op)
                values.update((node.output(index), value) for index, value in enumerate(op.results))
        return [_value(values, result.inputs[0]) for result in function.results]

    def _cluster(self, node: Node, values: Mapping[Output, SSAValue]) -> Operation:
        block = Block()
        returned = self._fill(block, cluster_body(node), [_value(values, source) for source in cluster_inputs(node)])
        block.add_op(DeviceReturn.create(operands=returned))
        attrs = {name: value for name, value in cluster_attrs(node).items() if name not in ANNOTATIONS}
        return self._op_class("tf_device.cluster").create(
            result_types=[value.type for value in returned],
            attributes=_attributes({**attrs, "device": node.device} if node.device else attrs),
            regions=[Region(block)],
        )

    def _op(self, node: Node, values: Mapping[Output, SSAValue]) -> Operation:
        name, attrs = self._spelled(node)
        # MLIR accepts any property among the attributes, but not the reverse, so only known ones are set apart.
        known = ["value"] if name == "Const" else [key for key in attrs if self.module.is_property.get((name, key))]
        properties = {key: attrs.pop(key) for key in known}
        op = self._op_class(f"tf.{name}").create(
            operands=[_value(values, source) for source in node.inputs],
            result_types=[to_type(self._type(node.output(i), values)) for i in range(len(dtypes_of(node)))],
            properties=_attributes(properties),
            attributes=_attributes(attrs),
        )
        if name == "Const":
            op.results[0].name_hint = "cst"
        return op

    def _spelled(self, node: Node) -> tuple[str, dict[str, AttrValue]]:
        """The node's op and attributes as the dialect has them."""
        name, attrs, seen = node.op, dict(node.attrs), self.module.is_property
        if node.is_call:
            name, attrs = "LegacyCall", {key: value for key, value in attrs.items() if key.startswith("_")}
            attrs["f"] = FunctionRef(node.callee().name)
        elif name.removeprefix("Stateless") in derived.FUNCTIONAL_OPS:
            attrs["is_stateless"], name = name.startswith("Stateless"), name.removeprefix("Stateless")
            if name == "While" and attrs.get("output_shapes") and not self.module.is_ordered:
                attrs["shape_invariant"] = _UNIT
        elif name == "VarHandleOp":
            attrs = {"container": "", "shared_name": "", **attrs}
            attrs["shared_name"] = attrs["shared_name"] or ("" if self.module.is_ordered else node.name)
        for key in derived.implied_attrs(node):
            if (name, key) not in seen:
                attrs.pop(key, None)
        attrs |= derived.segment_attrs(node)
        if node.device or (name, "device") in seen:
            attrs["device"] = node.device
        return name, {key: value for key, value in attrs.items() if key not in ANNOTATIONS}

    def _type(self, tensor: Output, values: Mapping[Output, SSAValue]) -> TensorType:
        node = tensor.node
        dtype = tensor.dtype if node.is_known else dtypes_of(node)[tensor.index]
        shape = PartialShape(node.attr("value").shape) if node.op == "Const" else tensor.shape
        held: Sequence[Subtype] = ()
        if dtype is dtypes.resource or dtype is dtypes.variant:
            held = subtypes_of(tensor)
            if not held and node.op in _FORWARDERS:
                held = from_type(_value(values, node.inputs[tensor.index]).type).subtypes
            if not held and "element_dtype" in derived.implied_attrs(node) & node.attrs.keys():
                held = [Subtype(node.attr("element_dtype"), PartialShape())]
        return TensorType(dtype, shape, held, tensor.is_ref)

    def _op_class(self, name: str) -> type[Operation]:
        if name not in self._op_classes:
            if not name.replace(".", "_").isidentifier() or not name.isascii():
                raise InvalidArgumentError(f"cannot write the op {name!r} as MLIR: its name is not an identifier")
            self._op_classes[name] = builtin.UnregisteredOp.with_name(name)
        return self._op_classes[name]


def _value(values: Mapping[Output, SSAValue], tensor: Output) -> SSAValue:
    if tensor not in values:
        raise tensor.node.error(f"has no output {tensor.index}, but that is used")
    return values[tensor]


def _attributes(attrs: Mapping[str, AttrValue]) -> dict[str, Attribute]:
    return {name: to_attribute(attrs[name]) for name in sorted(attrs)}


def _dialect_attributes(attrs: Mapping[str, AttrValue]) -> dict[str, Attribute]:
    return _attributes({f"tf.{name}" if name.startswith("_") else name: value for name, value in attrs.items()})


def _interface_attributes(nodes: Sequence[Node]) -> "builtin.ArrayAttr[builtin.DictionaryAttr] | None":
    """Only a dialect's attributes may be on an argument or result, and its type says what shapes would."""

    def is_written(name: str) -> bool:
        return "." in name or (name.startswith("_") and name not in ANNOTATIONS and name != "_output_shapes")

    listed = [_dialect_attributes({key: node.attrs[key] for key in filter(is_written, node.attrs)}) for node in nodes]
    return builtin.ArrayAttr(map(builtin.DictionaryAttr, listed)) if any(listed) else None
