"""Random programs over variables, and their graphs.

Only the control edges that make the answer definite are drawn. Additions commute, so they are left unordered.
"""

from dataclasses import dataclass, field

import numpy as np
from hypothesis import strategies as st

from tests.passes.graphs import raw, v1
from tests.reference import tf

VARIABLES = 3
SHAPE = (2,)


@dataclass(frozen=True)
class Access:
    kind: str  # read, assign or add
    variable: int
    handle: str  # how the handle is come by
    operand: int  # an earlier value
    after: int | None  # an earlier statement to wait for without need

    def modes(self):
        named = {self.variable, (self.variable + 1) % VARIABLES} if self.handle == "chosen" else {self.variable}
        return dict.fromkeys(named, self.kind)


@dataclass(frozen=True)
class Compound:
    kind: str  # if, case, while or call
    blocks: tuple
    operand: int
    after: int | None

    def modes(self):
        found = {}
        for statement in (statement for block in self.blocks for statement in block):
            for variable, mode in statement.modes().items():
                found[variable] = mode if found.get(variable, mode) == mode else "assign"
        return found


_EARLIER = st.integers(0, 7)
_HANDLES = st.sampled_from(["main"] * 4 + ["twin", "identity", "local"] * 3 + ["returned", "chosen"])
_KINDS = st.sampled_from(["add", "read", "assign"])
_ACCESSES = st.builds(Access, _KINDS, st.integers(0, VARIABLES - 1), _HANDLES, _EARLIER, st.none() | _EARLIER)


def blocks(depth=2, least=0):
    statements = _ACCESSES
    if depth:
        inner = blocks(depth - 1)
        compounds = [
            st.builds(Compound, st.just(kind), st.tuples(*[inner] * count), _EARLIER, st.none() | _EARLIER)
            for kind, count in (("if", 2), ("while", 1), ("case", 3), ("call", 1))
        ]
        statements = st.booleans().flatmap(lambda is_plain: _ACCESSES if is_plain else st.one_of(compounds))
    return st.lists(statements, min_size=least, max_size=least + 3).map(tuple)


@dataclass
class Writer:
    """Builds programs in the default graph. Reference variables need the old control flow."""

    by_reference: bool
    handles: dict = field(default_factory=dict)
    views: dict = field(default_factory=dict)  # an Identity of a reference shares its buffer, and so sees its updates

    def __post_init__(self):
        for variable in range(VARIABLES):
            self.handles[variable] = {kind: self._declare(variable) for kind in ("main", "twin")}
            self.views[variable] = tf.identity(self.handles[variable]["main"])

    def initialiser(self):
        values = np.arange(VARIABLES * 2, dtype=np.int32).reshape(VARIABLES, 2)
        return tf.group([self._apply("assign", self.handles[i]["main"], values[i]) for i in range(VARIABLES)])

    def readings(self):
        return [self._apply("read", self.handles[variable]["main"], None) for variable in range(VARIABLES)]

    def block(self, statements, x):
        """A value that depends on every read, and waits for every effect."""
        values, done = [tf.identity(x)], []
        for statement in statements:
            waits = [op for earlier, op in done if _conflict(earlier, statement)]
            if done and statement.after is not None:
                waits.append(done[statement.after % len(done)][1])
            operand = values[statement.operand % len(values)]
            with tf.control_dependencies([values[0], *waits]):
                build = self._access if isinstance(statement, Access) else self._compound
                result = build(statement, tf.identity(operand))
            done.append((statement, result))
            if isinstance(result, tf.Tensor):
                values.append(result)
        with tf.control_dependencies([op for _, op in done]):
            return tf.add_n([value * (3 + 2 * i) for i, value in enumerate(values)]) % 1009

    def _declare(self, variable):
        declare = raw.VariableV2 if self.by_reference else raw.VarHandleOp
        return declare(dtype=tf.int32, shape=SHAPE, shared_name=f"v{variable}")

    def _access(self, statement, operand):
        main, twin = self.handles[statement.variable].values()
        other = self.handles[(statement.variable + 1) % VARIABLES]["main"]
        if statement.handle == "local":
            handle = self._declare(statement.variable)
        elif self.by_reference and (statement.handle, statement.kind) == ("identity", "read"):
            handle = self.views[statement.variable]
        elif statement.handle == "main" or self.by_reference:
            handle = main if statement.handle == "main" else twin
        elif statement.handle in ("returned", "chosen"):
            handle = tf.cond(operand[1] % 2 > 0, lambda: main, lambda: other if statement.handle == "chosen" else twin)
        else:
            handle = twin if statement.handle == "twin" else tf.identity(main)
        return self._apply(statement.kind, handle, operand)

    def _apply(self, kind, handle, operand):
        if not self.by_reference:
            if kind == "read":
                return raw.ReadVariableOp(resource=handle, dtype=tf.int32)
            return (raw.AssignAddVariableOp if kind == "add" else raw.AssignVariableOp)(resource=handle, value=operand)
        if kind == "read":
            return raw.Neg(x=handle)  # an Identity would share the variable's buffer
        return (raw.AssignAdd if kind == "add" else raw.Assign)(ref=handle, value=operand, use_locking=True).op

    def _compound(self, statement, x):
        bodies = [lambda value=x, block=block: self.block(block, value) for block in statement.blocks]
        if statement.kind == "if" or (statement.kind == "case" and self.by_reference):
            return tf.cond(x[0] % 2 > 0, *bodies[:2])
        if statement.kind == "case":
            return tf.switch_case(x[0] % 3, bodies)
        if statement.kind == "call":
            return bodies[0]() if self.by_reference else tf.function(bodies[0], autograph=False)(x)

        def step(i, value):
            value = bodies[0](value)
            with tf.control_dependencies([value]):
                return i + 1, tf.ensure_shape(value, SHAPE)

        return v1.while_loop(lambda i, _: i < x[0] % 4, step, [0, tf.ensure_shape(x, SHAPE)])[1]


def _conflict(first, second):
    theirs = second.modes()
    return any(
        variable in theirs and (mode == "assign" or mode != theirs[variable])
        for variable, mode in first.modes().items()
    )
