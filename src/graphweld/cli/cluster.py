"""The `cluster` command: clustering alone, without running anything."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from graphweld.cluster.keep_out import KeepOut
    from graphweld.cluster.xla import XlaFlags
    from graphweld.formats import ModelFile
    from graphweld.graph import Graph, Node, Output

_MOST_CLUSTERS_SHOWN = 40
_MOST_OPS_SHOWN = 5


class Policy(StrEnum):
    NATIVE = "native"
    XLA = "xla"


class Stage(StrEnum):
    MARKED = "marked"
    ENCAPSULATED = "encapsulated"
    LAUNCHED = "launched"


def _repeated(flag: str, metavar: str, help: str, *short: str) -> Any:
    return typer.Option(flag, *short, metavar=metavar, help=help)


def cluster(
    path: Annotated[str, typer.Argument(metavar="GRAPH", help="A GraphDef, a .meta file or a SavedModel folder.")],
    policy: Annotated[Policy, typer.Option("--policy", help="Graphweld's rules, or TensorFlow's.")] = Policy.NATIVE,
    xla_flags: Annotated[
        str | None, typer.Option("--xla-flags", metavar="FLAGS", help="As in TF_XLA_FLAGS, for --policy xla.")
    ] = None,
    summary: Annotated[bool, typer.Option("--summary", help="Print every op's count in each cluster.")] = False,
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="FILE", help="Write the GraphDef: as text if named .pbtxt.")
    ] = None,
    stage: Annotated[Stage, typer.Option("--stage", help="How far the written graph has gone.")] = Stage.MARKED,
    signature: Annotated[
        str | None, typer.Option("--signature", "-s", metavar="NAME", help="Cluster what this signature needs.")
    ] = None,
    feeds: Annotated[list[str] | None, _repeated("--feed", "TENSOR", "A tensor that is fed.")] = None,
    fetches: Annotated[
        list[str] | None, _repeated("--fetch", "TENSOR", "Cluster what this tensor needs.", "-f")
    ] = None,
    targets: Annotated[list[str] | None, _repeated("--target", "NODE", "Cluster what this node needs.")] = None,
    names: Annotated[list[str] | None, _repeated("--keep-out", "PATTERN", "Nodes or scopes to leave out.")] = None,
    ops: Annotated[list[str] | None, _repeated("--keep-out-op", "OP", "An op to leave out.")] = None,
    tags: Annotated[str | None, typer.Option("--tags", metavar="A,B", help="The tags of the MetaGraph.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Group a graph's nodes into clusters: all of it, or what a signature or some fetches need."""
    from graphweld.cli import display
    from graphweld.cluster.keep_out import KeepOut
    from graphweld.cluster.summary import summarise
    from graphweld.cluster.xla import XlaFlags
    from graphweld.core.errors import InvalidArgumentError
    from graphweld.formats import read_model, write_graph

    flags = XlaFlags.parse(xla_flags or "")
    if xla_flags and policy is not Policy.XLA:
        raise InvalidArgumentError("--xla-flags needs --policy xla")
    if summary and as_json:
        raise InvalidArgumentError("give --summary or --json, not both")
    file = read_model(path, None if tags is None else [tag.strip() for tag in tags.split(",") if tag.strip()])
    keep_out = KeepOut(tuple(names or ()), tuple(ops or ()))
    keep_out.require_matches(file.graph)
    graph, endpoints = _selection(file, policy, *_request(file, signature, feeds or [], fetches or [], targets or []))
    _mark(graph, policy, flags, keep_out)
    text, listing = summarise(graph), _listing(graph)
    _advance(graph, stage, policy, flags, endpoints)
    if output is not None:
        write_graph(graph, output)
    if summary:
        print(text, end="")
    elif as_json:
        display.print_json({"policy": policy.value, "stage": stage.value, **listing, "file": output})
    else:
        _print_overview(listing, output)


def _request(
    file: "ModelFile", signature: str | None, feeds: list[str], fetches: list[str], targets: list[str]
) -> tuple[list["Output"], list["Output"], list["Node"]]:
    from graphweld.api.names import NameTable, find_target, find_tensor
    from graphweld.core.errors import InvalidArgumentError

    if signature is not None:
        if feeds or fetches:
            raise InvalidArgumentError("give --signature, or --feed and --fetch, not both")
        chosen = NameTable("signature", file.signatures.items())[signature]
        feeds, fetches = (list({info.name for info in side.values()}) for side in (chosen.inputs, chosen.outputs))
    elif feeds and not fetches and not targets:
        raise InvalidArgumentError("--feed needs a --fetch or a --target")
    return (
        [find_tensor(file.graph, name, "feed") for name in feeds],
        [find_tensor(file.graph, name, "fetch") for name in fetches],
        [find_target(file.graph, name) for name in targets],
    )


def _selection(
    file: "ModelFile", policy: Policy, feeds: list["Output"], fetches: list["Output"], targets: list["Node"]
) -> tuple["Graph", list[str]]:
    """The graph to cluster, and the nodes by whose names it will be run."""
    from graphweld.cluster.selection import CLIENT_DEVICE, select
    from graphweld.graph import Function, split_tensor_name
    from graphweld.passes.inline import Inliner

    graph = file.graph
    if not fetches and not targets:
        outputs = [info.name for signature in file.signatures.values() for info in signature.outputs.values()]
        ends = [node.name for node in graph if not node.output_uses and not node.control_uses]
        return graph, [*ends, *(split_tensor_name(name)[0] for name in outputs)]
    graph = select(graph, feeds, fetches, targets, device=CLIENT_DEVICE if policy is Policy.XLA else "")
    if policy is Policy.NATIVE and not _has_launch_calls(graph):
        # The runtime clusters across calls, and a signature is usually one call.
        main = Function("main", graph, [], [], [graph[name] for name in dict.fromkeys(node.name for node in targets)])
        called = [node.name for node in main.control_outputs]
        for _ in Inliner(main).walk():
            pass
        for node, name in zip(main.control_outputs, called):
            if node.name != name:
                graph.rename(node, name)
    return graph, [node.name for node in targets]


def _has_launch_calls(graph: "Graph") -> bool:
    """Inlining them would hide that the graph is already clustered."""
    return any("_XlaCompiledKernel" in node.attrs for node in graph)


def _mark(graph: "Graph", policy: Policy, flags: "XlaFlags", keep_out: "KeepOut") -> None:
    if policy is Policy.XLA:
        from graphweld.cluster.xla import auto_cluster

        auto_cluster(graph, flags, keep_out=keep_out or None)
    else:
        from graphweld.cluster.native_marks import mark_native

        mark_native(graph, keep_out)


def _advance(graph: "Graph", stage: Stage, policy: Policy, flags: "XlaFlags", endpoints: list[str]) -> None:
    if stage is Stage.MARKED:
        return
    from graphweld.cluster.launch_calls import encapsulate_clusters
    from graphweld.cluster.launch_ops import build_launch_ops

    keep = [graph[name] for name in endpoints if name in graph]
    encapsulate_clusters(graph, keep=keep, allows_constant_resources=policy is Policy.NATIVE)
    if stage is Stage.LAUNCHED:
        build_launch_ops(graph, lazy=flags.enable_lazy_compilation)


def _listing(graph: "Graph") -> dict[str, Any]:
    from collections import Counter

    from graphweld.cluster.summary import CLUSTER_ATTR

    def described(nodes: list["Node"]) -> dict[str, Any]:
        ops = dict(Counter(node.op for node in nodes).most_common())
        return {"size": len(nodes), "ops": ops, "nodes": [node.name for node in nodes]}

    groups: dict[str, list[Node]] = {}
    for node in graph:
        groups.setdefault(str(node.attrs.get(CLUSTER_ATTR, "")), []).append(node)
    outside = groups.pop("", [])
    clusters = [{"name": name, **described(groups[name])} for name in sorted(groups, key=lambda x: (len(x), x))]
    return {"nodes": len(graph), "clusters": clusters, "unclustered": described(outside)}


def _print_overview(listing: dict[str, Any], saved_to: str | None) -> None:
    from graphweld.core.text import printable

    clusters, outside, total = listing["clusters"], listing["unclustered"], listing["nodes"]
    plural = "" if len(clusters) == 1 else "s"
    print(f"{total - outside['size']:,} of {total:,} nodes are in {len(clusters):,} cluster{plural}")
    rows = [*clusters[:_MOST_CLUSTERS_SHOWN], {"name": "unclustered", **outside}]
    width = max(len(row["name"]) for row in rows)
    for row in rows:
        ops = [f"{op}({count:,})" for op, count in row["ops"].items()]
        if len(ops) > _MOST_OPS_SHOWN:
            ops[_MOST_OPS_SHOWN:] = ["..."]
        print(printable(f"  {row['name']:<{width}}  {row['size']:>7,}  {' '.join(ops)}".rstrip()))
    if len(clusters) > _MOST_CLUSTERS_SHOWN:
        print(f"  ... and {len(clusters) - _MOST_CLUSTERS_SHOWN:,} more clusters, which --summary lists")
    if saved_to is not None:
        print(f"saved to {printable(saved_to)}")
