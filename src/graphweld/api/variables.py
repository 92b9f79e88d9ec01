"""A model's variables as a mapping."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from graphweld.api.feeds import as_array, convert
from graphweld.api.names import NameTable
from graphweld.core.errors import InvalidArgumentError
from graphweld.core.text import quoted
from graphweld.ops.resources import Variable, aligned_copy
from graphweld.runtime.locks import Claim
from graphweld.runtime.state import PublicVariables

# Numbers may be converted within a kind or to a later one; the other way loses a fraction or more.
_KINDS = {"bool": "b", "int": "biu", "uint": "biu", "float": "biufV", "complex": "biufVc"}  # NumPy calls bfloat16 V


class Variables(Mapping[str, np.ndarray]):
    """Reading gives a copy of the value. Assigning stores a copy, which the next call uses."""

    def __init__(self, variables: PublicVariables) -> None:
        self._variables = variables

    def __getitem__(self, name: str) -> np.ndarray:
        variable = self._find(name)
        with self._variables.locks.holding(Claim.of([variable])):
            return np.array(variable.borrow())

    def __setitem__(self, name: str, value: Any) -> None:
        variable = self._find(name)
        subject = f"the variable {quoted(name)}"
        if variable.dtype.kind in ("resource", "variant", "other"):
            raise InvalidArgumentError(f"{subject} is of type {variable.dtype}, which has no form as an array")
        if kinds := _KINDS.get(variable.dtype.kind):
            _require_kind(value, kinds, variable, subject)
        array = convert(value, variable.dtype, variable.shape, subject)
        if variable.dtype.is_integer and not np.array_equal(array, as_array(value)):
            raise InvalidArgumentError(f"{subject} is {variable.dtype}, and the value is out of that range")
        copy = aligned_copy(array, variable.dtype)
        with self._variables.locks.holding(Claim.of(written=[variable])):
            variable.write(copy, is_private=True)

    def __contains__(self, name: object) -> bool:
        return name in self._variables

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._variables))

    def __len__(self) -> int:
        return len(self._variables)

    def __repr__(self) -> str:
        listed = ", ".join(f"{quoted(name)}: {v.dtype}{v.shape}" for name, v in list(self._variables.items()))
        return f"<variables {{{listed}}}>"

    def _find(self, name: str) -> Variable:
        return self._variables.get(name) or NameTable("variable", list(self._variables.items()))[name]


def _require_kind(value: Any, kinds: str, variable: Variable, subject: str) -> None:
    try:
        found = as_array(value)
    except (TypeError, ValueError, BufferError, RuntimeError):
        return  # the conversion reports it
    if found.size and found.dtype.kind not in kinds:
        raise InvalidArgumentError(f"{subject} is {variable.dtype}, but the value is {found.dtype}")
