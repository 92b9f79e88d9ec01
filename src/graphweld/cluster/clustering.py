"""The result of clustering: the clusters, the order to run things in, and every refusal on the way."""

from dataclasses import dataclass
from enum import Enum, StrEnum
from typing import NamedTuple

from graphweld.graph import Function, Node, Output


class Role(Enum):
    """How a cluster takes an outside tensor."""

    DATA = "data"
    SIZES = "sizes"  # integers whose values are needed, and may become symbols
    STATIC = "static"  # its value joins the specialisation key
    VARIABLE = "variable"  # a handle: the cluster gets the value that the variable has on entry


class ClusterInput(NamedTuple):
    source: Output
    role: Role


@dataclass(eq=False, repr=False)
class Cluster:
    """Nodes that run as one call. `function` takes `inputs` and returns `outputs`, in their order.

    `nodes` belong to the clustered function and are in topological order. They leave out the constants, which
    `function` has copies of. The argument for a variable has the dtype of the variable's value.
    """

    name: str
    nodes: list[Node]
    inputs: list[ClusterInput]
    outputs: list[Output]
    function: Function

    def __repr__(self) -> str:
        return f"{self.name} ({len(self.nodes)} nodes)"


class Rule(StrEnum):
    # Why a node is not a candidate.
    NO_DEFINITION = "no-definition"
    HOST_KERNEL = "host-kernel"
    DTYPE = "dtype"
    BODY = "body"
    GROWING_LIST = "growing-list"
    LIST_LEAVES_CLUSTER = "list-leaves-cluster"
    KEPT_OUT = "kept-out"  # by the user
    MARKED_OFF = "marked-off"  # `_XlaCompile` is false
    JIT_OFF = "jit-off"  # for the node's device
    NO_FUEL = "no-fuel"
    NOT_LISTED = "not-listed"  # in `tf_xla_ops_to_cluster`
    BOUNDARY = "boundary"  # the node is an argument or a result of the graph
    NO_XLA_KERNEL = "no-xla-kernel"
    EXCLUDED_OP = "excluded-op"  # XLA could compile it, and auto-clustering declines
    STATEFUL_CONSTANT = "stateful-constant"
    LOOP_CONSTANT = "loop-constant"
    # Why two groups of nodes are not one.
    CYCLE = "cycle"
    SIZE_DEPENDS_ON_DATA = "size-depends-on-data"
    DEADNESS = "deadness"
    DEVICES = "devices"
    SCOPES = "scopes"
    TOO_LARGE = "too-large"
    INPUT_DEVICE = "input-device"
    RESOURCE_ORDER = "resource-order"
    # Why a group is not kept.
    TOO_SMALL = "too-small"
    # Why a node leaves its cluster afterwards.
    FILL_USED_OUTSIDE = "fill-used-outside"
    AVOIDS_COPY = "avoids-copy"
    AVOIDS_RECOMPILING = "avoids-recompiling"
    SHAPE_OF_OUTSIDER = "shape-of-outsider"


@dataclass(frozen=True, slots=True)
class Refusal:
    """`nodes` holds the node that is no candidate, a node from each of two groups, or a small group's members.

    `path` is the witness, in the direction of the edges: the way round that makes a cycle, or the way from data to
    the node that needs its value. A long path is abridged, so its neighbours need not share an edge. For a loop or
    branch it leads inwards, through the bodies, to the node that is the cause. For the order of resource ops it
    is the write and then the read.

    `sides` says what differs between two groups, in the order of `nodes`: their deadness formulas, devices or scopes.
    """

    rule: Rule
    nodes: tuple[Node, ...]
    path: tuple[Node, ...] = ()
    detail: str = ""  # safe to print
    sides: tuple[str, ...] = ()  # safe to print


@dataclass(eq=False)
class Clustering:
    """`steps` is a topological order of the clusters and of the nodes outside them, `_Arg` and `_Retval` included.

    A constant is a step only if a node outside the clusters reads it.
    """

    clusters: list[Cluster]
    refusals: list[Refusal]
    steps: list[Node | Cluster]
