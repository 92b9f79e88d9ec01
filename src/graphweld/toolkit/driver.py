"""Running passes by name, and one's own."""

from collections.abc import Callable, Iterable

from graphweld.cluster.selection import forget_absent_partners
from graphweld.cluster.xla.flags import XlaFlags
from graphweld.core.errors import InvalidArgumentError
from graphweld.graph import Function, FunctionNames, FunctionRef, Graph, Output, check_node, verify
from graphweld.graph.module import Module, map_references
from graphweld.passes.bodies import original_name
from graphweld.passes.known_shapes import complete_shapes
from graphweld.passes.prune import reachable
from graphweld.passes.traits import SOURCES
from graphweld.runtime.pipeline import naming_pass
from graphweld.toolkit.endpoints import ends_kept
from graphweld.toolkit.registry import Pass, Unit, find_pass
from graphweld.toolkit.whole_graphs import drop_inner_ends, ends_of

OwnPass = Callable[[Function], object]


def resolve_passes(passes: str | Iterable[str | OwnPass]) -> list[Pass]:
    if isinstance(passes, str):
        passes = [name.strip() for name in passes.split(",") if name.strip()]
    found = []
    for item in passes:
        if not isinstance(item, str) and not callable(item):
            raise InvalidArgumentError(f"a pass is a name or a function, not {type(item).__name__}")
        found.append(find_pass(item) if isinstance(item, str) else Pass(getattr(item, "__name__", "own"), "", item))
    return found


def run_passes(
    subject: Graph | Function | Module,
    passes: str | Iterable[str | OwnPass],
    *,
    xla_flags: str = "",
    after: Callable[[str, Module], object] | None = None,
) -> None:
    """Edit `subject`, and the functions of its library, in place.

    A pass is a name, or a function that edits a `Function`: it is called for each one, callees first, with the shapes
    of the nodes filled in. The result of every pass is verified, and then shown to `after` with the pass's name.
    """
    entries, flags, module = resolve_passes(passes), XlaFlags.parse(xla_flags), Module.of(subject)
    if entries and not module.is_ordered:
        _keep_effects(module)
    for entry in entries:
        if entry.unit is Unit.GRAPH:
            with naming_pass(entry.name):
                for function in module.entries:
                    _run_on_graph(entry, function, flags)
        elif isinstance(entry.target, str):
            with naming_pass(entry.name):
                _run(entry, module)
        else:
            _run(entry, module)  # its author wants the exception as it is
        if after is not None:
            after(entry.name, module)
    if isinstance(subject, Graph) and module.entries[0].body is not subject:
        _refill(subject, module.entries[0].body)


def fill_in_shapes(module: Module, *, refine: bool = False) -> None:
    for function in module.functions():
        # MLIR text was checked as it was read, and may leave out attributes that only a run needs.
        for node in () if module.is_ordered else function.body:
            check_node(node)
        complete_shapes(function, refine=refine)


def _run_on_graph(entry: Pass, function: Function, flags: XlaFlags) -> None:
    entry.load()(function, flags)
    body = function.body
    if any(node not in body for node in function.control_outputs):
        function.control_outputs = Module.of(body).entries[0].control_outputs
    verify(body)


def _run(entry: Pass, module: Module) -> None:
    run = entry.load()
    fill_in_shapes(module)
    if module.is_whole_graph and entry.needs_one_run and len(ends := ends_of(module.entries[0])) > 1:
        raise InvalidArgumentError(
            f"the pass '{entry.name}' would tie together {ends[0]!r} and {ends[1]!r}, which may be run apart. "
            "Select what one call computes, with fetches or targets."
        )
    if module.is_whole_graph and entry.drops_inner_ends:
        drop_inner_ends(module.entries[0])
    with ends_kept([] if module.is_ordered else module.entries, tied=entry.needs_one_run):
        if entry.unit is Unit.MODULE:
            run(module)
        else:
            for function in module.entries if entry.unit is Unit.ENTRY else module.functions():
                run(function)
    _rebuild_library(module)
    for function in module.functions():
        forget_absent_partners(function.body)
        try:
            # The `_Arg` nodes of a dumped graph need not be numbered from zero.
            verify(function.body if function in module.entries else function)
        except AssertionError as error:
            raise AssertionError(f"after the pass '{entry.name}', in {function!r}: {error}") from None
    if entry.forgets_shapes:
        fill_in_shapes(module, refine=True)


def _keep_effects(module: Module) -> None:
    """TensorFlow runs every stateful node of a function that is called, whether or not a result needs it."""
    for function in module.functions():
        if function not in module.entries:
            needed = reachable([*function.results, *function.control_outputs])
            others = [node for node in function.body if node not in needed and node.op not in SOURCES]
            function.control_outputs += [node for node in others if node.is_stateful]


def _rebuild_library(module: Module) -> None:
    """Leave only the functions in use. An edited copy gets the name of its original back if that is free."""
    library, functions = module.library, module.functions()
    listed = [function for function in functions if function not in module.entries or _is_listed(function)]
    names = FunctionNames()
    by_age = sorted(listed, key=lambda function: function.name != original_name(function.name))
    new_names = {function: names.claim(original_name(function.name)) for function in by_age}

    def renamed(reference: FunctionRef) -> FunctionRef:
        if reference.name not in library or (function := library.instantiate(reference)) not in new_names:
            return reference
        return FunctionRef(new_names[function])  # it is instantiated, so it takes no attributes any more

    for node in (node for function in functions for node in function.body):
        if node.is_call:
            node.op = new_names[node.callee()]
        for key, value in node.attrs.items():
            node.attrs[key] = map_references(value, renamed)
    for name in set(library).difference(new_names.values()):
        del library[name]
    for function, name in new_names.items():
        function.name, library[name] = name, function


def _is_listed(entry: Function) -> bool:
    library = entry.body.library
    return entry.name in library and library[entry.name] is entry


def _refill(graph: Graph, content: Graph) -> None:
    graph.remove(*graph)
    copies = {node: graph.add(node.op, node.name, attrs=node.attrs, device=node.device) for node in content}
    for node, copy in copies.items():
        copy.shapes = node.shapes
        graph.set_inputs(copy, [Output(copies[source.node], source.index) for source in node.inputs])
        for before in node.control_inputs:
            graph.add_control_edge(copies[before], copy)
