"""From files to a model that is ready to call."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal

import numpy as np

from graphweld.api.arguments import checked_options, checked_path, checked_tags
from graphweld.api.model import Model
from graphweld.core import dtypes
from graphweld.core.errors import InvalidArgumentError, ModelFormatError
from graphweld.core.shapes import format_shape
from graphweld.core.text import quoted
from graphweld.formats import Checkpoint, ModelFile, read_model
from graphweld.formats.files import describe
from graphweld.graph import Graph, Node, TensorAttr
from graphweld.ops.families.state import VARIABLE_OPS, declaration, freeze
from graphweld.ops.resources import Variable
from graphweld.passes.prune import extract
from graphweld.runtime.executor import Executor
from graphweld.runtime.initialise import run_once
from graphweld.runtime.options import Options


def load(
    path: str | os.PathLike[str],
    *,
    tags: str | Iterable[str] | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    jit: Literal["auto", "always", "off"] = "auto",
    backend: Literal["llvm", "jax"] = "llvm",
    threads: int | None = None,
    cache: bool | str | os.PathLike[str] = True,
) -> Model:
    """Open a SavedModel folder, a GraphDef (binary, text or gzipped) or a `.meta` file, and restore its variables.

    Args:
        tags: Picks the MetaGraph. Default: the only one, else the one tagged `serve`.
        checkpoint: The prefix of a checkpoint to restore, in place of the model's own.
        jit: "auto" compiles what repays it, "always" compiles all that can be, and "off" interprets.
        backend: Only "llvm" is available.
        threads: Default: the CPUs that this process may use.
        cache: Has no effect so far.
    """
    return open_model(path, checked_options(jit, threads, backend, cache), tags=tags, checkpoint=checkpoint)


def open_model(
    path: str | os.PathLike[str],
    options: Options,
    *,
    tags: str | Iterable[str] | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> Model:
    """`load`, with options that are not public."""
    file = read_model(checked_path("path", path), checked_tags(tags))
    prefix = file.checkpoint if checkpoint is None else Checkpoint(checked_path("checkpoint", checkpoint)).prefix
    _bind_assets(file.graph, file.assets)
    executor = Executor(file.graph, options, file.folder, [prefix] if prefix else [])
    holders = _declare_variables(executor)
    if prefix is not None:
        if checkpoint is not None and not holders and file.saver is None:
            raise InvalidArgumentError(f"{describe(file.path)} has no variables, so it takes no checkpoint")
        _restore(executor, file, prefix, holders)
    if file.init_op is not None:
        run_once(executor, file.graph[file.init_op], {}, "init op")
    return Model(file, executor)


def _bind_assets(graph: Graph, assets: Mapping[str, Path]) -> None:
    """Give each asset tensor its file's full path, for the init op and for every later call that does not feed it."""
    for name, path in assets.items():
        tensor = graph.tensor(name)
        assert tensor is not None
        if tensor.index != 0 or not tensor.node.is_known or tensor.node.output_dtypes() != (dtypes.string,):
            raise ModelFormatError(f"the asset tensor {quoted(name)} must be the only output of its node, and a string")
        graph.set_inputs(tensor.node, ())
        tensor.node.op = "Const"
        tensor.node.attrs = {"dtype": dtypes.string, "value": TensorAttr.of(_string(path))}


def _declare_variables(executor: Executor) -> dict[Variable, Node]:
    graph = executor.graph
    # A dumped function body has resource arguments, of which `extract` makes variables.
    arguments = [node for node in graph if node.op == "_Arg" and node.attrs.get("T") is dtypes.resource]
    holders = {}
    for node in (*graph, *extract(graph, [], [], arguments).control_outputs):
        if node.op in VARIABLE_OPS:
            with suppress(ModelFormatError):  # a bad node matters only if it is used
                holders[executor.state.variable(*declaration(node))] = node
    return holders


def _restore(executor: Executor, file: ModelFile, prefix: Path, holders: Mapping[Variable, Node]) -> None:
    if file.saver is None:
        _restore_by_name(Checkpoint(prefix), holders)
        return
    filename = file.graph.tensor(file.saver.filename_tensor)
    assert filename is not None
    run_once(executor, file.graph[file.saver.restore_op], {filename: _string(prefix)}, "restore op")


def _restore_by_name(checkpoint: Checkpoint, holders: Mapping[Variable, Node]) -> None:
    source = f"the checkpoint {describe(checkpoint.prefix)}"
    for variable, node in holders.items():
        key = next((name for name in (node.name, variable.name) if name in checkpoint), None)
        if key is None:
            variable.clear(f"has no value: {source} has no tensor of that name")
            continue
        dtype, shape = checkpoint.dtype(key), checkpoint.shape(key)
        if dtype is not variable.dtype or not variable.shape.admits(shape):
            raise InvalidArgumentError(
                f"the variable {quoted(variable.name)} is {variable.dtype}{variable.shape}, "
                f"but {source} has {dtype}{format_shape(shape)}"
            )
        variable.write(freeze(checkpoint.read(key)))
    if holders and not any(variable.is_initialised for variable in holders):
        raise InvalidArgumentError(
            f"{source} has none of the model's variables, such as {quoted(next(iter(holders)).name)}"
        )


def _string(path: Path) -> np.ndarray:
    return np.array(os.fsencode(path), object)
