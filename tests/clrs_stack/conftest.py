import pytest

from clrs_stack import graphs
from clrs_stack.networks import inference

NODES, EDGES = 48, 1024


@pytest.fixture
def one_shape(monkeypatch):
    """All small inputs are padded alike, so that each shipped model is compiled once."""
    in_bucket = inference.in_bucket

    def padded(graph):
        if graph.n > NODES or len(graph.edges) > EDGES:
            return in_bucket(graph)
        return graphs.padded(graph, NODES, EDGES if graph.values is None else NODES)

    monkeypatch.setattr(inference, "in_bucket", padded)
