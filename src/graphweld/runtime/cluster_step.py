"""A cluster as one step of a plan."""

from collections.abc import Collection, Mapping
from functools import cached_property

import numpy as np

from graphweld.cluster import Cluster, Role
from graphweld.graph import Output
from graphweld.ops.families.state import variable_of
from graphweld.ops.resources import Variable
from graphweld.runtime.compiled import CompiledCluster, Parameters
from graphweld.runtime.options import Options
from graphweld.runtime.schedule import Arrays, Frame, Schedule, count_working, interpreted
from graphweld.runtime.state import ModelState, snapshot


class ClusterStep:
    """Takes the tensors in `inputs`, and returns fresh or updated arrays, whether it is compiled or interpreted."""

    def __init__(
        self,
        cluster: Cluster,
        known: Mapping[Output, Variable],
        written: Collection[Variable],
        updates: Mapping[int, int],
        state: ModelState,
        options: Options,
    ) -> None:
        """`known` are the handles that never vary, and `written` the variables that the plan may assign.

        `updates` gives, for outputs, the inputs that compiled code may write them into and return.
        """
        self.cluster = cluster
        self.node_count = count_working(cluster.nodes)
        self._state = state
        data, handles, weights, values = [], [], [], []
        for position, (source, role) in enumerate(cluster.inputs):
            if role is Role.DATA:
                data.append(position)
            elif role is not Role.VARIABLE:
                values.append(position)
            elif source in known and known[source] not in written:
                weights.append(position)
            else:
                handles.append(position)  # passed as data: preparing it anew for each call would gain nothing
        self._weights = [known[cluster.inputs[position].source] for position in weights]
        self._positions = [*data, *handles, *values, *weights]
        self._handles = slice(len(data), len(data) + len(handles))
        self.inputs = [cluster.inputs[position].source for position in (*data, *handles, *values)]
        self.takes_only_data = not handles and not values
        args = cluster.function.args
        data_position = {position: index for index, position in enumerate(data)}
        parameters = Parameters(
            [args[position] for position in (*data, *handles)],
            [(args[position], variable) for position, variable in zip(weights, self._weights)],
            [(args[position], cluster.inputs[position].role is Role.SIZES) for position in values],
            {output: data_position[position] for output, position in updates.items()},
        )
        self.compiled = CompiledCluster(cluster.function, parameters, self.node_count, state, options)

    def __call__(self, frame: Frame, inputs: Arrays) -> Arrays:
        if handles := inputs[self._handles]:
            _, inputs[self._handles] = snapshot([variable_of(handle) for handle in handles])
        data = inputs[: self._handles.stop]
        runner = self.compiled.runner_for(data, inputs[self._handles.stop :])
        if runner is not None:
            frame.compiled_nodes += self.node_count
            return runner(data)
        self.compiled.count_interpretation()
        by_position = dict(zip(self._positions, [*inputs, *snapshot(self._weights)[1]]))
        results = self._interpreted.run(frame, [by_position[position] for position in range(len(by_position))])
        return [np.array(result, order="C") for result in results]

    @cached_property
    def _interpreted(self) -> Schedule:
        return interpreted(self.cluster.function, self._state, takes_handles=False)
