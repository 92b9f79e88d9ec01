"""The `opt` command: named passes on a GraphDef or on MLIR text."""

import sys
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from graphweld.graph.module import Module


class Form(StrEnum):
    MLIR = "mlir"
    PBTXT = "pbtxt"


def _option(flag: str, metavar: str, help: str, *short: str) -> Any:
    return typer.Option(flag, *short, metavar=metavar, help=help)


def opt(
    path: Annotated[
        str | None, typer.Argument(metavar="FILE", help="A GraphDef, MLIR text, or - for standard input.")
    ] = None,
    passes: Annotated[str, _option("--passes", "A,B,C", "The passes to run, in order.", "-p")] = "",
    show_list: Annotated[bool, typer.Option("--list", help="List the passes.")] = False,
    print_after_all: Annotated[
        bool, typer.Option("--print-after-all", help="Print each pass's result to standard error.")
    ] = False,
    output: Annotated[
        str | None, _option("--output", "FILE", "Write the result: as .mlir, .pbtxt or else binary.", "-o")
    ] = None,
    form: Annotated[Form | None, typer.Option("--format", help="What to print. Default: what was read.")] = None,
    feeds: Annotated[list[str] | None, _option("--feed", "TENSOR", "A tensor of the GraphDef that is fed.")] = None,
    fetches: Annotated[list[str] | None, _option("--fetch", "TENSOR", "Keep what this tensor needs.", "-f")] = None,
    targets: Annotated[list[str] | None, _option("--target", "NODE", "Keep what this node needs.")] = None,
    xla_flags: Annotated[str, _option("--xla-flags", "FLAGS", "As in TF_XLA_FLAGS, for the xla passes.")] = "",
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Run named passes on a graph, and print the result."""
    from graphweld import toolkit
    from graphweld.cli import display
    from graphweld.toolkit.driver import resolve_passes

    if show_list:
        (display.print_json if as_json else _print_passes)(toolkit.list_passes())
        return
    if path is None:
        raise typer.BadParameter("give a file, or --list", param_hint="FILE")
    names = [entry.name for entry in resolve_passes(passes)]  # before a large file is read
    module = _read(path, feeds or [], fetches or [], targets or [])
    is_mlir = module.is_ordered if form is None else form is Form.MLIR
    as_text = toolkit.to_mlir if is_mlir else toolkit.to_text

    def show(name: str, stage: "Module") -> None:
        print(f"{'//' if is_mlir else '#'} ----- after {name} -----\n{as_text(stage)}", file=sys.stderr)

    toolkit.run_passes(module, names, xla_flags=xla_flags, after=show if print_after_all else None)
    if output is not None:
        toolkit.save(module, output)
    text = as_text(module) if output is None else None
    if as_json:
        display.print_json({"passes": names, "text": text, "file": output})
    elif text is not None:
        print(text, end="")


def _read(path: str, feeds: list[str], fetches: list[str], targets: list[str]) -> "Module":
    from graphweld import toolkit
    from graphweld.core.errors import InvalidArgumentError
    from graphweld.formats.mlir import looks_like_mlir
    from graphweld.toolkit.files import decode_mlir, is_mlir_file

    data, source = sys.stdin.buffer.read() if path == "-" else None, "standard input"
    selects = bool(feeds or fetches or targets)
    if is_mlir_file(path) if data is None else looks_like_mlir(data):
        if selects:
            raise InvalidArgumentError("--feed, --fetch and --target are for a GraphDef; MLIR text has its functions")
        return toolkit.read_mlir(path) if data is None else decode_mlir(data, source)
    graph = toolkit.read_graph(path) if data is None else toolkit.parse_graph(data, source)
    return toolkit.Module.of(toolkit.select(graph, feeds, fetches, targets) if selects else graph)


def _print_passes(passes: dict[str, str]) -> None:
    width = max(map(len, passes))
    for name, summary in passes.items():
        print(f"{name:<{width}}  {summary}")
