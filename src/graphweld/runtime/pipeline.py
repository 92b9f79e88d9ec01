"""The graph passes in the order in which they run, and their driver."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from graphweld.core.errors import Error
from graphweld.graph import Function, verify
from graphweld.passes.cse import merge_duplicates
from graphweld.passes.fold import fold_constants
from graphweld.passes.infer import infer_shapes
from graphweld.passes.inline import inline_calls
from graphweld.passes.prune import prune
from graphweld.passes.references import make_reads_explicit
from graphweld.runtime.errors import InternalError, summarise
from graphweld.runtime.options import Options


@dataclass(frozen=True)
class Pass:
    name: str
    run: Callable[[Function], None]
    required: bool = False


@dataclass(frozen=True)
class Before:
    first: str
    then: str
    why: str


# All that a graph needs if it is interpreted once, as a restore is.
NORMALISING_PASSES = (
    Pass("prune", prune, required=True),
    Pass("inline", inline_calls, required=True),
    Pass("references", make_reads_explicit, required=True),
)

GRAPH_PASSES = (
    *NORMALISING_PASSES,
    Pass("infer", infer_shapes, required=True),
    Pass("fold", fold_constants),
    Pass("cse", merge_duplicates),
    Pass("sweep", prune, required=True),
)

ORDER = (
    Before("prune", "inline", why="a function that is not needed may be malformed"),
    Before("inline", "references", why="a reference can be the argument of a call"),
    Before("inline", "infer", why="shapes must cross call boundaries"),
    Before("references", "infer", why="a read has the shape of its variable"),
    Before("references", "cse", why="two users of a reference may read it at different times"),
    Before("infer", "fold", why="known shapes become constants"),
    Before("fold", "cse", why="equal constants make their users equal"),
    Before("fold", "sweep", why="support is judged on the nodes that are still needed"),
)


def run_passes(function: Function, options: Options, passes: Sequence[Pass] = GRAPH_PASSES) -> None:
    if refused := options.disabled_passes - {entry.name for entry in GRAPH_PASSES if not entry.required}:
        raise ValueError(f"not optional passes: {sorted(refused)}")
    for entry in passes:
        if entry.name not in options.disabled_passes:
            with naming_pass(entry.name):
                entry.run(function)
                if options.verify_passes:
                    verify(function)


@contextmanager
def naming_pass(name: str) -> Iterator[None]:
    """Say which pass crashed. Errors about the model go through as they are."""
    try:
        yield
    except (Error, MemoryError, RecursionError):
        raise
    except Exception as error:
        raise InternalError(f"the pass '{name}' failed, which is a bug in Graphweld: {summarise(error)}") from error
