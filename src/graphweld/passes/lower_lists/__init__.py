"""Replacing tensor lists and TensorArrays by dense tensors, whose first axis counts the elements.

The result has only ordinary TensorFlow ops, and the same answers. What a dense tensor cannot show is lost: elements
of different shapes make the run fail, and a list's capacity and a TensorArray's rules against writing or reading
twice are not checked. Calls are inlined first; `Switch` and `Merge` must have been functionalised.
"""

from collections.abc import Callable

from graphweld.core.errors import InvalidArgumentError
from graphweld.graph import Function
from graphweld.passes.lower_lists import lists, tensor_arrays
from graphweld.passes.lower_lists.webs import NotLowerableError, Program, Roles, Web

__all__ = ["lower_tensor_arrays", "lower_tensor_lists"]


def lower_tensor_lists(function: Function, *, pass_through: bool = False) -> None:
    """A list that has no dense form is an error, or with `pass_through` stays a list. Other variants stay."""
    _lower(function, "list", lists.is_list_op, lists.ROLES, lists.prepare, pass_through)


def lower_tensor_arrays(function: Function, *, pass_through: bool = False) -> None:
    """The flow carries the dense tensor. A handle that a loop or branch takes becomes an integer that nothing reads."""
    _lower(function, "TensorArray", tensor_arrays.is_array_op, tensor_arrays.ROLES, tensor_arrays.prepare, pass_through)


def _lower(
    function: Function,
    noun: str,
    is_member: Callable[[str], bool],
    roles: Roles,
    prepare: Callable[[Program, Web], Callable[[], None]],
    pass_through: bool,
) -> None:
    program = Program(function)
    edits = []
    # Every web is judged before any is edited, so that an error leaves no function half lowered.
    for web in program.webs(is_member, roles):
        try:
            if web.problem:
                raise NotLowerableError(web.problem)
            edits.append(prepare(program, web))
        except NotLowerableError as reason:
            if not pass_through:
                raise InvalidArgumentError(f"the {noun} of {web.seed!r} has no dense form: {reason}") from None
    for edit in edits:
        edit()
    program.finish()
