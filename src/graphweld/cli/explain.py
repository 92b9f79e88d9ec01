"""The `explain` command: why each node is where it is."""

from pathlib import Path
from typing import Annotated

import typer

from graphweld.cli.cluster import Policy
from graphweld.cli.options import AsJson, Fetches, KeepOutNames, KeepOutOps, ModelPath, SignatureName, Tags, Targets


def explain(
    path: ModelPath,
    signature: SignatureName = None,
    feeds: Annotated[list[str] | None, typer.Option("--feed", metavar="TENSOR", help="A tensor that is fed.")] = None,
    fetches: Fetches = None,
    targets: Targets = None,
    policy: Annotated[Policy, typer.Option("--policy", help="Graphweld's rules, or TensorFlow's.")] = Policy.NATIVE,
    xla_flags: Annotated[
        str | None, typer.Option("--xla-flags", metavar="FLAGS", help="As in TF_XLA_FLAGS, for --policy xla.")
    ] = None,
    nodes: Annotated[
        list[str] | None,
        typer.Option("--node", "-n", metavar="NAME", help="Why this node is where it is. Twice: why two are apart."),
    ] = None,
    html: Annotated[
        str | None, typer.Option("--html", metavar="FILE", help="Also write a page with a picture of the clusters.")
    ] = None,
    keep_out: KeepOutNames = None,
    keep_out_ops: KeepOutOps = None,
    tags: Tags = None,
    as_json: AsJson = False,
) -> None:
    """Show a model's clusters, and why nodes are outside them or apart."""
    from graphweld.api.arguments import checked_keep_out, checked_path
    from graphweld.api.explaining import explain as explain_model
    from graphweld.cli import display
    from graphweld.cli.options import split_tags
    from graphweld.core.errors import InvalidArgumentError
    from graphweld.core.text import printable
    from graphweld.formats import read_model
    from graphweld.runtime.executor import Executor
    from graphweld.runtime.options import Options

    nodes = nodes or []
    if len(nodes) > 2:
        raise InvalidArgumentError("give --node once for a node, or twice for two that are apart")
    # The variables' values have no bearing on clusters, so nothing is restored.
    file = read_model(checked_path("path", path), split_tags(tags))
    options = Options(keep_out=checked_keep_out(keep_out or (), keep_out_ops or ()))
    options.keep_out.require_matches(file.graph)
    explanation = explain_model(
        file,
        Executor(file.graph, options, file.folder),
        signature,
        fetches=fetches or (),
        feeds=feeds,
        targets=targets or (),
        node=nodes[0] if nodes else None,
        other=nodes[1] if len(nodes) == 2 else None,
        policy=policy.value,
        xla_flags=xla_flags,
    )
    if html is not None:
        Path(checked_path("--html", html)).write_text(explanation.as_html(), "utf-8")
    if as_json:
        display.print_json(explanation.as_dict())
        return
    print(explanation)
    if html is not None:
        print(f"\nsaved to {printable(html)}")
