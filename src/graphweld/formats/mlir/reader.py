"""MLIR text as functions of graphs."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from xdsl.dialects import builtin, func
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from graphweld.core import dtypes
from graphweld.core.errors import Error, InvalidArgumentError, ModelFormatError
from graphweld.core.text import quoted
from graphweld.formats.mlir import dialect
from graphweld.formats.mlir.derived import FUNCTIONAL_OPS, derive
from graphweld.formats.mlir.dialect import TensorType, from_attribute, from_type, op_name
from graphweld.formats.mlir.effects import order_blocks
from graphweld.formats.mlir.syntax import Source
from graphweld.graph import AttrValue, Function, FunctionNames, FunctionRef, Graph, Library, Node, Output, op_schema
from graphweld.graph.annotations import OUTPUT_DTYPES, describe_arg, dtype_of, record_subtypes
from graphweld.graph.module import Module, callees, functions_under, map_references
from graphweld.graph.regions import add_cluster
from graphweld.graph.to_function import RESULT_SUFFIX


class _LocatedError(ModelFormatError):
    """Its message has a line and a column already."""


def read_module(text: str, name: str) -> Module:
    try:
        return _ModuleReader(Source(text, name)).read()
    except _LocatedError as error:
        raise ModelFormatError(str(error)) from None


class _ModuleReader:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.library = Library()
        self.producer = 0
        self.is_property: dict[tuple[str, str], bool] = {}
        # A variable without a shared name goes by its node's name, so no two functions may use the same.
        self.names = FunctionNames()
        self.signatures: dict[str, builtin.FunctionType] = {}

    def read(self) -> Module:
        top = self.source.parse()
        versions = top.attributes.get("tf.versions")
        producer = versions.data.get("producer") if isinstance(versions, builtin.DictionaryAttr) else None
        self.producer = producer.value.data if isinstance(producer, builtin.IntegerAttr) else 0
        ops = []
        for op in (op for block in top.body.blocks for op in block.ops):
            with self.located(op):
                if not isinstance(op, func.FuncOp):
                    raise InvalidArgumentError(f"expected func.func, found {op_name(op)}")
                if not isinstance(op.properties.get("sym_name"), builtin.StringAttr) or not isinstance(
                    op.properties.get("function_type"), builtin.FunctionType
                ):
                    raise InvalidArgumentError("a function needs a name and a type")
                if op.sym_name.data in self.signatures:
                    raise InvalidArgumentError(f"the function {quoted(op.sym_name.data)} is defined twice")
                self.signatures[op.sym_name.data] = op.function_type
                ops.append(op)
        if not ops:
            raise self.source.error(top, "the module has no functions")
        functions = [self._function(op) for op in ops]
        self.library.update({function.name: function for function in functions})
        attrs = {name: from_attribute(value) for name, value in top.attributes.items()}
        module = Module(_entries(functions), is_ordered=True, attrs=attrs, is_property=self.is_property)
        order_blocks(module)
        return module

    @contextmanager
    def located(self, op: Operation) -> Iterator[None]:
        try:
            yield
        except _LocatedError:
            raise
        except Error as error:
            raise _LocatedError(str(self.source.error(op, str(error)))) from None

    def _function(self, op: func.FuncOp) -> Function:
        with self.located(op):
            block = _only_block(op.regions, "a function")
            function = Function(op.sym_name.data, Graph(self.library, self.producer), [], [])
            function.attrs = _dialect_attrs(op.attributes)
            function.is_stateful = function.attrs.pop("tf.signature.is_stateful", None) is not None
            function.attrs["sym_visibility"] = op.sym_visibility.data if op.sym_visibility else "public"
            if block.arg_types != op.function_type.inputs.data:
                raise InvalidArgumentError("the block's arguments are not those of the function's type")
            body = _BlockReader(self, function, None)
            arg_names, arg_attrs = _interface_names(op, "inputs", "arg"), _listed_attrs(op.arg_attrs)
            for index, value in enumerate(block.args):
                kind = from_type(value.type)
                attrs = {**arg_attrs.get(index, {}), "T": kind.dtype, "index": index, "shape": kind.shape}
                function.args.append(function.body.add("_Arg", self.names.claim(arg_names[index]), attrs=attrs))
                body.define(function.args[-1], [value], [kind])
            body.read(block, func.ReturnOp, op.function_type.outputs.data, _interface_names(op, "outputs", "output"))
            for result, attrs in zip(function.results, _listed_attrs(op.res_attrs).values()):
                result.attrs = {**attrs, **result.attrs}
            return function


class _BlockReader:
    """Fills one function. That of a cluster takes an argument for each value that it uses from `outer`."""

    def __init__(self, module: _ModuleReader, function: Function, outer: "_BlockReader | None") -> None:
        self._module = module
        self._function = function
        self._outer = outer
        self._tensors: dict[SSAValue, Output] = {}
        self.captured: list[Output] = []

    def define(self, node: Node, values: Sequence[SSAValue], types: Sequence[TensorType]) -> None:
        node.shapes = tuple(kind.shape for kind in types)
        if node.op != "VarHandleOp":
            record_subtypes(node, [kind.subtypes for kind in types])
        self._tensors.update((value, node.output(index)) for index, value in enumerate(values))

    def read(self, block: Block, ending: type[Operation], types: Sequence[Attribute], names: Sequence[str]) -> None:
        if not isinstance(last := block.last_op, ending):
            raise InvalidArgumentError(f"its block must end with {ending.name}")
        self._add_all(block)
        with self._module.located(last):
            returned = [from_type(kind).dtype for kind in last.operand_types]
            if returned != (expected := [from_type(kind).dtype for kind in types]):
                raise InvalidArgumentError(f"this returns {returned}, but the results are declared as {expected}")
            for index, (value, name) in enumerate(zip(last.operands, names)):
                attrs: dict[str, AttrValue] = {"T": returned[index], "index": index}
                name = name.removesuffix(RESULT_SUFFIX) + RESULT_SUFFIX
                self._function.results.append(self._function.body.add("_Retval", name, [self._tensor(value)], attrs))

    def _add_all(self, block: Block) -> None:
        for op in list(block.ops)[:-1]:
            with self._module.located(op):
                if isinstance(op, dialect.Wrapper):
                    self._unwrap(op)
                elif op_name(op) == "tf_device.cluster":
                    self._add_cluster(op)
                else:
                    self._add_node(op)

    def _unwrap(self, op: Operation) -> None:
        block = _only_block(op.regions, op.name)
        self._add_all(block)
        returned = block.last_op.operands if block.last_op else ()
        values = [value for value in returned if value.type != dialect.CONTROL]
        self._tensors.update(zip(op.results, map(self._tensor, values)))

    def _tensor(self, value: SSAValue) -> Output:
        if value not in self._tensors:
            if self._outer is None:
                raise InvalidArgumentError("this uses a value that is not a tensor of its function")
            source, args = self._outer._tensor(value), self._function.args
            attrs: dict[str, AttrValue] = {"T": dtype_of(source), "index": len(args)}
            args.append(self._function.body.add("_Arg", f"arg{len(args)}", attrs=attrs))
            describe_arg(args[-1], source)
            self.captured.append(source)
            self._tensors[value] = args[-1].output()
        return self._tensors[value]

    def _add_cluster(self, op: Operation) -> None:
        module, block = self._module, _only_block(op.regions, "a cluster")
        if op.operands or block.args:
            raise InvalidArgumentError("a cluster has no operands and no arguments")
        name = module.names.claim("cluster")
        while name in module.signatures:
            name = module.names.claim("cluster")
        function = Function(name, Graph(module.library, module.producer), [], [])
        inner = _BlockReader(module, function, self)
        inner.read(block, dialect.DeviceReturn, op.result_types, [f"output{i}" for i in range(len(op.results))])
        attrs = self._attrs(op, "tf_device.cluster")
        device = attrs.pop("device", "")
        node = add_cluster(self._function.body, function, inner.captured, attrs)
        node.device = str(device)
        self.define(node, op.results, [from_type(kind) for kind in op.result_types])

    def _add_node(self, op: Operation) -> None:
        name, operands, results = _graph_op(op), *([*map(from_type, x)] for x in (op.operand_types, op.result_types))
        if op.regions:
            raise InvalidArgumentError(
                f"{op_name(op)} has regions; only tf_device.cluster may. Name functions instead."
            )
        attrs = self._attrs(op, name)
        device = attrs.pop("device", "")
        if name in FUNCTIONAL_OPS and attrs.pop("is_stateless", False):
            name = f"Stateless{name}"
        self._check_callees(name, attrs, operands, results)
        if name == "LegacyCall":
            name, attrs = self._call(attrs)
        elif schema := op_schema(name):
            derive(name, schema, attrs, operands, results)
        elif name in self._module.signatures:
            raise InvalidArgumentError(f"{op_name(op)} has the name of a function")
        inputs = [self._tensor(value) for value in op.operands]
        node = self._function.body.add(name, self._module.names.claim(name), inputs, attrs, device=str(device))
        if node.schema:
            _check_types(node, operands, results)
        else:
            node.attrs[OUTPUT_DTYPES] = tuple(kind.dtype for kind in results)  # a callee may not have been read yet
        self.define(node, op.results, results)

    def _call(self, attrs: dict[str, AttrValue]) -> tuple[str, dict[str, AttrValue]]:
        callee = attrs.pop("f", None)
        if not isinstance(callee, FunctionRef) or op_schema(callee.name):
            raise InvalidArgumentError("a call needs a function, whose name is not that of an op")
        return callee.name, attrs

    def _attrs(self, op: Operation, name: str) -> dict[str, AttrValue]:
        declared = schema.attr_kinds if (schema := op_schema(name)) else {}
        attrs = {}
        for is_property, group in ((False, op.attributes), (True, op.properties)):
            for key, value in group.items():
                if key != "op_name__":
                    key = "f" if isinstance(op, func.CallOp) and key == "callee" else key
                    attrs[key] = from_attribute(value, is_declared=key in declared)
                    self._module.is_property[name, key] = is_property
        return attrs

    def _check_callees(
        self, op: str, attrs: Mapping[str, AttrValue], operands: Sequence[TensorType], results: Sequence[TensorType]
    ) -> None:
        op = op.removeprefix("Stateless")
        passed = [kind.dtype for kind in operands[op in ("If", "Case") :]]
        for key, value in attrs.items():

            def check(reference: FunctionRef, key: str = key) -> FunctionRef:
                if (signature := self._module.signatures.get(reference.name)) is None:
                    if key.startswith("_") or op_schema(reference.name):
                        return reference
                    raise InvalidArgumentError(f"the module has no function {quoted(reference.name)}")
                if (op in FUNCTIONAL_OPS or op.endswith(("PartitionedCall", "LegacyCall"))) and key[0] != "_":
                    taken, given = (
                        [from_type(x).dtype for x in side] for side in (signature.inputs, signature.outputs)
                    )
                    expected = given[:1] or [dtypes.bool_] if key == "cond" else [kind.dtype for kind in results]
                    if (taken, given) != (passed, expected):
                        raise InvalidArgumentError(
                            f"the function {quoted(reference.name)} maps {taken} to {given}, "
                            f"but must map {passed} to {expected}"
                        )
                return reference

            map_references(value, check)


def _graph_op(op: Operation) -> str:
    name = {"arith.constant": "tf.Const", "func.call": "tf.LegacyCall"}.get(op_name(op), op_name(op))
    if not name.startswith("tf.") or name in ("tf._Arg", "tf._Retval"):
        raise InvalidArgumentError(f"{name} is not supported here: expected an op of the tf dialect, or a cluster")
    return name.removeprefix("tf.")


def _check_types(node: Node, operands: Sequence[TensorType], results: Sequence[TensorType]) -> None:
    assert node.schema is not None
    for name, kind in node.schema.attr_kinds.items():
        if name in node.attrs or "func" in kind or kind == "tensor":
            node.typed_attr(name, kind)
    given = node.output_dtypes() if node.op != "Const" else (node.attr("value").dtype,)
    for noun, expected, types in (("operands", node.input_dtypes(), operands), ("results", given, results)):
        if list(expected) != (found := [kind.dtype for kind in types]):
            raise InvalidArgumentError(f"the {noun} of tf.{node.op} must be {list(expected)}, but are {found}")


def _only_block(regions: Sequence[Region], owner: str) -> Block:
    if len(regions) != 1 or len(regions[0].blocks) != 1:
        raise InvalidArgumentError(f"{owner} needs a body of exactly one block")
    return regions[0].block


def _dialect_attrs(attributes: Mapping[str, Attribute]) -> dict[str, AttrValue]:
    """Outside ops, TensorFlow's own `_name` is spelled `tf._name`."""
    return {
        key.removeprefix("tf.") if key.startswith("tf._") else key: from_attribute(value)
        for key, value in attributes.items()
    }


def _listed_attrs(listed: Attribute | None) -> dict[int, dict[str, AttrValue]]:
    entries = listed.data if isinstance(listed, builtin.ArrayAttr) else ()
    return {
        i: _dialect_attrs(entry.data) for i, entry in enumerate(entries) if isinstance(entry, builtin.DictionaryAttr)
    }


def _interface_names(op: func.FuncOp, side: str, stem: str) -> list[str]:
    count = len(getattr(op.function_type, side))
    entry = op.attributes.get("tf.entry_function")
    listed = entry.data.get(side) if isinstance(entry, builtin.DictionaryAttr) else None
    names = (
        [name.partition(":")[0] for name in listed.data.split(",")] if isinstance(listed, builtin.StringAttr) else []
    )
    return names if len(names) == count and all(names) else [f"{stem}{index}" for index in range(count)]


def _entries(functions: list[Function]) -> list[Function]:
    """The functions that no other uses, and one of each circle of calls that those do not reach."""
    everything = functions_under(functions)
    used = {callee for function in everything for node in function.body for callee in callees(node)}
    entries = [function for function in functions if function not in used]
    reached = set(functions_under(entries))
    for function in functions:
        if function not in reached:
            entries.append(function)
            reached.update(functions_under([function]))
    return entries
