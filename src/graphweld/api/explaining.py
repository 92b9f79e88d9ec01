"""From the arguments of `explain` to an explanation."""

from typing import Any

from graphweld.api.arguments import checked_strings
from graphweld.api.selection import find_endpoints
from graphweld.cluster.xla import XlaFlags
from graphweld.core.errors import InvalidArgumentError
from graphweld.core.text import printable, quoted
from graphweld.formats import ModelFile
from graphweld.report.endpoints import Endpoints, likely_outputs
from graphweld.report.explain.deciding import native_decisions, xla_decisions
from graphweld.report.explain.explanation import Explanation
from graphweld.report.explain.wording import listed
from graphweld.runtime.executor import Executor

_DEFAULT_SIGNATURE = "serving_default"


def explain(
    file: ModelFile,
    executor: Executor,
    signature: str | None,
    *,
    fetches: Any,
    feeds: Any,
    targets: Any,
    node: str | None,
    other: str | None,
    policy: str,
    xla_flags: str | None,
) -> Explanation:
    for argument, value in (("signature", signature), ("node", node), ("other", other), ("xla_flags", xla_flags)):
        if value is not None and not isinstance(value, str):
            raise InvalidArgumentError(f"{argument} must be a string, not {type(value).__name__}")
    if policy not in ("native", "xla"):
        raise InvalidArgumentError(f"policy must be 'native' or 'xla', not {printable(repr(policy))[:80]}")
    if xla_flags and policy != "xla":
        raise InvalidArgumentError("XLA flags need the policy 'xla'")
    if other is not None and node is None:
        raise InvalidArgumentError("`other` is the second of two nodes, and needs `node`")
    flags = XlaFlags.parse(xla_flags or "")
    names = [checked_strings(*each) for each in (("feeds", feeds or ()), ("fetches", fetches), ("targets", targets))]
    if signature is None and not any(names) and file.signatures:
        signature = _default_signature(list(file.signatures))
    endpoints = find_endpoints(file, signature, *names)
    notes = [] if signature is None else [f"Signature: {quoted(signature)}."]
    if policy == "xla":
        decisions = xla_decisions(file.graph, endpoints, flags, executor.options.keep_out)
    else:
        if signature is None and not endpoints.fetches and not endpoints.targets:
            endpoints = _guess_endpoints(file, endpoints, notes)
        decisions = native_decisions(executor, endpoints)
    decisions.notes[:0] = notes
    return Explanation(decisions, file.path.name or str(file.path), node, other)


def _default_signature(names: list[str]) -> str:
    if _DEFAULT_SIGNATURE not in names and len(names) > 1:
        raise InvalidArgumentError(f"choose a signature to explain: {listed(names)}")
    return _DEFAULT_SIGNATURE if _DEFAULT_SIGNATURE in names else names[0]


def _guess_endpoints(file: ModelFile, endpoints: Endpoints, notes: list[str]) -> Endpoints:
    # A dumped function has no savers or initialisers, so all of it is one call.
    is_dump = any(node.op == "_Retval" for node in file.graph)
    if not is_dump and (fetches := likely_outputs(file)):
        notes.append(f"Taken as fetched: {listed([tensor.name for tensor in fetches])}.")
        return endpoints._replace(fetches=fetches)
    ends = [node for node in file.graph if not node.successors() and node.op != "_Retval"]
    return Endpoints((), likely_outputs(file) if is_dump else (), ends)
