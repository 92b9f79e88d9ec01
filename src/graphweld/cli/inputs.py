"""Input values from the command line: files, literals, and made-up arrays."""

import json
import os
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from tokenize import TokenError
from typing import Any

import numpy as np

from graphweld.cli.request import Request, listed
from graphweld.core import dtypes
from graphweld.core.errors import InvalidArgumentError
from graphweld.core.shapes import check_allocation
from graphweld.core.text import quoted
from graphweld.formats import TensorInfo

_ARRAY_SUFFIXES = (".npy", ".npz")
_MAGICS = (b"\x93NUMPY", b"PK")
_LONGEST_SHOWN = 60


def read_inputs(specs: Sequence[str], request: Request) -> dict[str, Any]:
    inputs: dict[str, Any] = {}
    for spec in specs:
        for name, value in _read(spec, request).items():
            if name in inputs:
                raise InvalidArgumentError(f"the input {quoted(name)} is given twice")
            inputs[name] = value
    return inputs


def make_up_inputs(lacking: Mapping[str, TensorInfo]) -> dict[str, np.ndarray]:
    """Floats from 0 to 1, and otherwise zeros, which are valid indices. An unknown first size is a batch of one."""
    random = np.random.default_rng(0)
    inputs = {}
    for name, info in lacking.items():
        if info.shape.dims is None or None in info.shape.dims[1:]:
            raise InvalidArgumentError(
                f"cannot make up the input {quoted(name)}, since its shape is {info.shape}: pass it with --input"
            )
        shape = [1 if dim is None else dim for dim in info.shape.dims]
        check_allocation(dtypes.float64, shape)
        if info.dtype.is_float:
            inputs[name] = np.asarray(random.random(shape, np.float32), info.dtype.numpy)
        else:
            inputs[name] = np.full(shape, b"" if info.dtype is dtypes.string else 0, info.dtype.numpy)
    return inputs


def _read(spec: str, request: Request) -> dict[str, Any]:
    name, has_name, text = spec.partition("=")
    if not has_name or (spec.lower().endswith(_ARRAY_SUFFIXES) and os.path.isfile(spec)):
        if spec.lower().endswith(".npz"):
            return _load_arrays(spec)
        name, text = _only_input(spec, request), spec
    takes_text = request.takes_text(name)
    if not text.lower().endswith(_ARRAY_SUFFIXES):
        return {name: _literal(name, text, takes_text)}
    arrays = _load_arrays(text)
    if name not in arrays and len(arrays) != 1:
        raise InvalidArgumentError(
            f"{quoted(text)} has no array named {quoted(name)}; it has {listed(list(arrays)) or 'none'}"
        )
    return {name: arrays[name] if name in arrays else arrays.popitem()[1]}


def _only_input(spec: str, request: Request) -> str:
    names = list(request.lacking({}))
    if len(names) != 1:
        raise InvalidArgumentError(
            f"--input {quoted(spec[:_LONGEST_SHOWN])} needs a name, as in NAME=VALUE. "
            f"The inputs are: {listed(names) or 'none'}."
        )
    return names[0]


def _literal(name: str, text: str, takes_text: bool) -> Any:
    if takes_text and not text.startswith(("[", '"')):
        return os.fsencode(text)
    try:
        spelled = {"True": "true", "False": "false"}.get(text, text)
        return json.loads(spelled)
    except (ValueError, RecursionError):
        if takes_text:
            return os.fsencode(text)
    try:
        return float(text)  # spellings that JSON lacks: .5, nan, inf
    except ValueError:
        raise InvalidArgumentError(
            f"cannot read {quoted(text[:_LONGEST_SHOWN])} as the input {quoted(name)}: "
            "expected a .npy or .npz file, a number, true, false, or a list such as [[1,2.5]]"
        ) from None


def _load_arrays(path: str) -> dict[str, np.ndarray]:
    """The arrays of a .npz by name, or that of a .npy under the empty name. Nothing is ever unpickled."""
    try:
        with open(path, "rb") as file:
            if not file.peek(len(_MAGICS[0])).startswith(_MAGICS):
                raise ValueError("it is not in NumPy's .npy or .npz format")
            loaded = np.load(file, allow_pickle=False)
            return {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except OSError as error:
        raise InvalidArgumentError(f"cannot read {quoted(path)}: {error.strerror or error}") from None
    except (ValueError, EOFError, RuntimeError, SyntaxError, TokenError, zipfile.BadZipFile, zlib.error) as error:
        is_pickled = "allow_pickle" in str(error)
        reason = "it holds pickled objects, which are never loaded. Save text as a str or bytes array."
        raise InvalidArgumentError(f"cannot read {quoted(path)}: {reason if is_pickled else error}") from None
