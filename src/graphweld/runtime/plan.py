"""A plan: one function, optimised, clustered and scheduled."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from graphweld.backends import Runner
from graphweld.cluster import Cluster, Clustering
from graphweld.graph import Function, Node, Output
from graphweld.ops.families.state import VARIABLE_OPS, VARIABLE_READERS, declaration
from graphweld.ops.resources import Variable
from graphweld.runtime.cluster_step import ClusterStep
from graphweld.runtime.options import Options
from graphweld.runtime.pipeline import naming_pass, run_passes
from graphweld.runtime.policy import MOST_RUNNERS
from graphweld.runtime.schedule import Arrays, Frame, ScheduleBuilder
from graphweld.runtime.state import ModelState, NodeCounts
from graphweld.runtime.support import require_runnable

# Ops that take a handle and leave its variable as it is.
OBSERVER_OPS = VARIABLE_READERS | {"Identity", "VarIsInitializedOp", "IsVariableInitialized", "VariableShape"}


class Plan:
    def __init__(self, function: Function, state: ModelState, options: Options) -> None:
        """Takes over `function`, which the passes edit."""
        run_passes(function, options)
        require_runnable(function)
        self.function = function
        self.clustering = None if options.jit == "off" else _cluster(function)
        self.cluster_steps: list[ClusterStep] = []
        self._state = state

        builder = ScheduleBuilder(function, state)
        written = written_variables(function, state) if self.clustering else set()
        for step in self.clustering.steps if self.clustering else function.body.topological_order():
            if isinstance(step, Cluster):
                self.cluster_steps.append(ClusterStep(step, builder.variables, written, state, options))
                builder.add_step(self.cluster_steps[-1], self.cluster_steps[-1].inputs, enumerate(step.outputs))
            else:
                builder.add_node(step)
        self.schedule = builder.finish()

        fresh = {output for step in self.cluster_steps for output in step.cluster.outputs}
        self._is_fresh = []
        for node in function.results:
            self._is_fresh.append(node.inputs[0] in fresh)
            fresh.discard(node.inputs[0])

        # Where the plan is one cluster, a caller may find the runner for its feeds here and skip everything else. An
        # entry holds for as long as its first item is the model's epoch.
        self.shortcuts: dict[Hashable, tuple[object, Runner]] = {}
        self.shortcut_counts = NodeCounts()
        self._sole_step = self._find_sole_step()
        if self._sole_step:
            self.shortcuts = self._sole_step.compiled.shortcuts
            self.shortcut_counts = NodeCounts(compiled=self._sole_step.node_count)

    def run(self, frame: Frame, feeds: Sequence[np.ndarray]) -> Arrays:
        """Results that share memory with nothing."""
        results = self.schedule.run(frame, feeds)
        return [x if is_fresh else np.array(x, order="C") for x, is_fresh in zip(results, self._is_fresh)]

    def add_shortcut(self, key: Hashable, feeds: Sequence[np.ndarray]) -> Runner | None:
        """A function from feeds like these to the results, if there can be one. It is kept under `key`."""
        if self._sole_step is None:
            return None
        (step,), results = self.schedule.steps, self.schedule.results
        epoch = self._state.epoch.current
        # The slots of the feeds are their positions.
        runner = self._sole_step.compiled.runner_for([feeds[slot] for slot in step.inputs], ())
        if runner is None:
            return None
        position_of = {slot: position for position, slot in step.outputs}
        picked = [position_of[slot] for slot in results]
        if step.inputs != self.schedule.args or picked != list(range(len(position_of))):
            runner = _rearranged(runner, step.inputs, picked)
        if len(self.shortcuts) >= MOST_RUNNERS:
            self.shortcuts.clear()
        self.shortcuts[key] = epoch, runner
        return runner

    def _find_sole_step(self) -> ClusterStep | None:
        """The cluster, if it does all the work, takes nothing but feeds and weights, and makes every result."""
        if len(self.schedule.steps) != 1 or not self.cluster_steps or not all(self._is_fresh):
            return None
        step = self.cluster_steps[0]
        return step if step.takes_only_data and all(source.node.op == "_Arg" for source in step.inputs) else None


def _cluster(function: Function) -> Clustering:
    from graphweld.cluster import form_clusters

    with naming_pass("cluster"):
        return form_clusters(function)


def _rearranged(runner: Runner, inputs: Sequence[int], outputs: Sequence[int]) -> Runner:
    def run(feeds: Sequence[np.ndarray]) -> Arrays:
        results = runner([feeds[position] for position in inputs])
        return [results[position] for position in outputs]

    return run


def written_variables(function: Function, state: ModelState) -> set[Variable]:
    """The variables whose handles reach anything but an observer."""
    order = function.body.topological_order()
    handles = variables_by_handle(order, state)
    return {handles[x] for node in order if node.op not in OBSERVER_OPS for x in node.inputs if x in handles}


def variables_by_handle(order: Sequence[Node], state: ModelState) -> Mapping[Output, Variable]:
    """The handles that are known to stand for a variable, among nodes in topological order."""
    handles: dict[Output, Variable] = {}
    for node in order:
        if node.op in VARIABLE_OPS:
            handles[node.output()] = state.variable(*declaration(node))
        elif node.inputs and node.inputs[0] in handles and (node.op == "Identity" or node.output().is_ref):
            handles[node.output()] = handles[node.inputs[0]]
    return handles
