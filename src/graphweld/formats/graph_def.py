"""A GraphDef message as a graph."""

from typing import Any

from graphweld.core.errors import ModelFormatError
from graphweld.formats.attr_values import AttrDecoder
from graphweld.formats.function_def import decode_library
from graphweld.formats.nodes import add_nodes, dangling_input
from graphweld.graph import Graph


def decode_graph(proto: Any, source: str) -> Graph:
    """The graph keeps nothing of `proto`, whose memory is freed with it."""
    if not proto.node:
        raise ModelFormatError(f"{source} holds a graph with no nodes")
    producer = proto.versions.producer
    decoder = AttrDecoder()
    library = decode_library(proto.library, producer, decoder, source)
    graph = Graph(library, producer)
    nodes = add_nodes(graph, proto.node, decoder, source)
    library.versions = proto.versions.SerializeToString()
    library.reference_attrs = dict(decoder.reference_attrs)
    for node, node_proto in zip(nodes.values(), proto.node):
        for reference in node_proto.input:
            if reference.startswith("^") and (before := nodes.get(reference[1:])):
                graph.add_control_edge(before, node)
            elif tensor := graph.tensor(reference):
                graph.add_input(node, tensor)
            else:
                raise dangling_input(source, node.name, reference)
    return graph
