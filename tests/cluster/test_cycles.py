import math
from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from graphweld.cluster.cycles import CycleGraph

SIZE = 8


def graph_of(size, *edges):
    graph = CycleGraph(size)
    assert all(graph.insert_edge(*edge) for edge in edges)
    return graph


def test_a_triangle():
    graph = graph_of(4, (1, 2), (2, 3), (1, 3))
    assert not graph.insert_edge(3, 1)
    assert not graph.insert_edge(2, 2)
    assert graph.insert_edge(1, 2)
    assert graph.contract(1, 3) == [1, 2, 3]
    assert graph.has_edge(1, 3)
    assert graph.contract(1, 2) == 1


def test_the_vertex_of_higher_degree_survives():
    assert graph_of(4, (0, 1), (1, 2), (1, 3)).contract(0, 1) == 1
    assert graph_of(4, (0, 1), (0, 2), (1, 3)).contract(0, 1) == 0


def test_a_deletion_moves_the_last_neighbour_into_the_hole():
    graph = graph_of(5, (0, 1), (0, 2), (0, 3), (0, 4))
    graph.remove_edge(0, 2)
    assert graph.successors(0) == [1, 4, 3]


def test_an_edge_against_the_ranks_moves_only_the_vertices_that_it_concerns():
    # 3 and 4 take the two lowest of the ranks {0, 1, 3, 4}, and 2 keeps its own.
    assert graph_of(5, (0, 1), (3, 4), (4, 0)).post_order() == [1, 0, 2, 4, 3]


def reaches(edges, source, target):
    found = {source}
    while more := {after for before, after in edges if before in found} - found:
        found |= more
    return target in found


vertices = st.integers(0, SIZE - 1)
actions = st.tuples(st.sampled_from(["insert"] * 4 + ["remove", "contract"]), vertices, vertices)


@settings(derandomize=True, database=None, max_examples=300, deadline=None)
@given(st.lists(actions, min_size=10, max_size=50), st.sampled_from([math.inf, 0, 5]))
def test_it_behaves_as_a_set_of_edges(script, allowance):
    graph, edges, present = CycleGraph(SIZE), set(), set(range(SIZE))
    graph.allowance = allowance
    for action, a, b in script:
        if not {a, b} <= present:
            continue
        if action == "insert":
            allowed = not reaches(edges, b, a)
            assert graph.insert_edge(a, b) == allowed
            edges |= {(a, b)} if allowed else set()
        elif action == "remove":
            graph.remove_edge(a, b)
            edges.discard((a, b))
        elif a != b:
            others = edges - {(a, b), (b, a)}
            outcome = graph.contract(a, b)
            if reaches(others, a, b) or reaches(others, b, a):
                assert {outcome[0], outcome[-1]} == {a, b}
                assert set(pairwise(outcome)) <= others
            else:
                edges = {tuple(outcome if end in (a, b) else end for end in edge) for edge in others}
                present -= {a, b} - {outcome}
        order = graph.post_order()
        assert sorted(order) == sorted(present)
        assert all(order.index(before) > order.index(after) for before, after in edges)
        assert sorted((v, after) for v in present for after in graph.successors(v)) == sorted(edges)
        assert sorted((before, v) for v in present for before in graph.predecessors(v)) == sorted(edges)
