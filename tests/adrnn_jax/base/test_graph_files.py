import json

import networkx as nx
import numpy as np
import pytest
import scipy

from adrnn_jax.base.graph_files import read_graph
from clrs_stack.data.files import read_graphs


def triples(graph):
    weights = [None] * len(graph.senders) if graph.weights is None else graph.weights.tolist()
    ends = zip(graph.senders, graph.receivers, weights, strict=True)
    return [(graph.names[a], graph.names[b], w) for a, b, w in ends]


def saved(folder, name, text):
    (folder / name).write_text(text)
    return folder / name


def matrix(graph):
    return nx.to_scipy_sparse_array(graph, sorted(graph))


def write_mtx(values, graph, file):
    scipy.io.mmwrite(file, values, symmetry="general" if graph.is_directed() else "symmetric")


WRITERS = {
    "g.gml": nx.write_gml,
    "g.graphml": nx.write_graphml,
    "g.gexf": nx.write_gexf,
    "g.net": nx.write_pajek,
    "g.json": lambda g, file: file.write_text(json.dumps(nx.node_link_data(g, edges="links"))),
    "sparse.mtx": lambda g, file: write_mtx(matrix(g), g, file),
    "dense.mtx": lambda g, file: write_mtx(matrix(g).toarray(), g, file),
    "dicts.txt": nx.write_edgelist,
    "dicts.csv": lambda g, file: nx.write_edgelist(g, file, delimiter=","),
    "columns.txt": nx.write_weighted_edgelist,
    "matrix.txt": lambda g, file: np.savetxt(file, matrix(g).toarray()),
}


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
@pytest.mark.parametrize("name", WRITERS)
def test_what_networkx_and_scipy_write_is_read_back(name, kind, tmp_path):
    first = name.endswith(".mtx") * 1
    graph = kind(nx.gnm_random_graph(12, 40, seed=0, directed=kind is nx.DiGraph))
    graph = nx.relabel_nodes(graph, lambda node: node + first)
    weights = np.random.default_rng(0).normal(size=40).tolist()
    nx.set_edge_attributes(graph, dict(zip(graph.edges, [3, *weights[1:]], strict=True)), "weight")
    WRITERS[name](graph, tmp_path / name)
    cannot_say = name.endswith((".txt", ".csv")) and kind is nx.Graph
    found = read_graph(tmp_path / name, undirected=cannot_say)
    read = kind((int(a), int(b), {"weight": w}) for a, b, w in triples(found))
    assert found.names == list(map(str, sorted(graph)))
    assert (found.directed, len(found.senders)) == (graph.is_directed(), 40)
    assert nx.utils.edges_equal(read.edges(data=True), graph.edges(data=True))
    assert set(read.to_directed().edges) == set(graph.to_directed().edges)
    assert (found.senders.dtype, found.receivers.dtype, found.weights.dtype) == ("i4", "i4", "f8")


GRAPHML = """<graphml><key id="n" for="node" attr.name="weight"><default>9</default></key>
<key id="d" for="edge" attr.name="length"><default>2</default></key><graph edgedefault="directed">
<node id="a"/><node id="b"/><edge id="0" source="a" target="b"/>
<edge id="1" source="b" target="a"><data key="d">3</data></edge></graph></graphml>"""
GEXF = """<gexf><graph defaultedgetype="directed">{}<nodes><node id="a"/><node id="b"/></nodes>
<edges><edge source="a" target="b"/><edge source="b" target="a" {}</edge></edges></graph></gexf>"""
COST = (
    '<attributes class="edge"><attribute id="0" title="Cost"><default>2</default></attribute>'
    "</attributes>"
)
VALUES = '><attvalues><attvalue for="0" value="3"/>{}</attvalues>'
GML = "graph [ directed 1 node [ id 1 ] node [ id 2 ] edge [ source 1 target 2 {} ] ]"


# Each edge is its two ends and then any weight.
@pytest.mark.parametrize(
    "text, expected",
    [
        ("a b\nb c\na b\n", "ab bc"),
        ("a b 2\na b 3\na b 2\nb b 0\nc\n", "ab2 ab3 bb0"),
        ("# undirected\na b 2\nb a 2\nb a 3\n", "ab2 ba3"),
        ("id,lanes,to,Length (m),from\n7,2,b,1.5,a\n8,,,,c\n", "ab1.5"),
        ("from,to,travelTime,lanes\na,b,4,2\n", "ab4"),
        ("from,to,length,Weight\na,b,4,2\n", "ab2"),
        ("from,to,cost,cost_type\na,b,4,toll\n", "ab4"),
        (",from,to,year,road\n0,a,b,1999,66\n1,b,c,2001,M1\n2,c,a,2001,M2\n", "ab bc ca"),
        ("from,to\na,b,4\n", "ab4"),
        ("from,to,weight\na,b,\n", "ab"),
        ("Source,Target,Type,Weight\na,b,Undirected,2\nb,c,Directed,3\n", "ab2 bc3 ba2"),
        ("Source,Target,Type,Weight\na,b,Undirected,2\n", "ab2"),
        ("a b {'name': 'x, y', 'cost': np.float64(2.5)}\n", "ab2.5"),
        ("c roads\np sp 2 3\na 1 2 7\na 2 1 8\na 1 2 9\n", "127 218 129"),
        ("% asym positive\n2 1 5 1700000000\n", "215"),
        ("%%MatrixMarket matrix coordinate pattern general\n2 2 1\n1 2\n", "12"),
        ("%%MatrixMarket matrix coordinate real general\n2 2 2\n1 2 0\n2 1 4\n", "214"),
        ("*Vertices 3\n*Edges\n2 3 4\n*Arcs\n1 2 5 c Blue\n", "234 125 324"),
        ("*Vertices 2\n*Arcs\n1 2 c Blue\n", "12"),
        ("*Vertices 2\n*Matrix\n0 1\n2 0\n", "121 212"),
        ("*Vertices 2\n*Matrix\n0 1\n0 0\n", "12"),
        (",a,b\na,0,2\nb,inf,\n", "ab2"),
        ("0 1 0 0\n0 0 0 0\n0 0 1 0\n0 0 0 0\n", "01 22"),
        ("0 2 3 4\n2 0 0 0\n3 0 0 0\n4 0 0 0\n", "012 023 034 102 203 304"),
        ('digraph { a -> b -> c [label="2.5"]; c -> {a b} [label=3] }', "ab2.5 bc2.5 ca3 cb3"),
        ("graph { a -- b [len=2, label=9] }", "ab2"),
        ('digraph { node [label=1]; a -> b [label="go", penwidth=2, minlen=3] }', "ab"),
        (
            "digraph { edge [weight=1] a -> b { b -> c edge [weight=2] c -> d } d -> e "
            "e -> f [weight=3] edge [weight=4] f -> g }",
            "ab1 bc1 cd2 de1 ef3 fg4",
        ),
        (GML.format("id 4 value 2 graphics [ width 3 ]"), "122"),
        (GRAPHML, "ab2 ba3"),
        (GEXF.format("", 'weight="3">'), "ab1 ba3"),
        (GEXF.format(COST, VALUES.format("")), "ab2 ba3"),
        ('[{"source": 1, "target": 2, "value": 0.5, "key": 0}]', "120.5"),
        ('{"n": 2, "edges": [[1, 0]], "weights": [4]}', "104"),
    ],
)
def test_weights_are_found_where_people_put_them(text, expected, tmp_path, caplog):
    found = read_graph(saved(tmp_path, "g.txt", text))
    assert triples(found) == [(*x[:2], float(x[2:]) if x[2:] else None) for x in expected.split()]
    assert "ignored" not in caplog.text


def test_metis_has_weights_if_its_flag_says_so(tmp_path):
    file = saved(tmp_path, "g.graph", "3 2 011\n7 2 9\n8 1 9 3 4\n6 2 4\n")
    assert triples(read_graph(file)) == [("1", "2", 9), ("2", "3", 4)]
    assert read_graph(saved(tmp_path, "g.graph", "2 1 010\n7 2\n8 1\n")).weights is None


def test_the_only_number_is_taken_with_a_warning(tmp_path, caplog):
    assert read_graph(saved(tmp_path, "g.csv", "from,to,Länge\na,b,4\n")).weights == [4]
    assert "'Länge' is taken for the weights" in caplog.text


@pytest.mark.parametrize(
    "text, cause",
    [
        ("from,to,lanes,speed\na,b,2,50\n", "'lanes', 'speed'; name one of them weight"),
        ("from,to,length,time\na,b,2,50\n", "'length', 'time'"),
        ("from,to,weight,weight\na,b,2,50\n", "several"),
        ("p min 2 1\na 1 2 0 4 7\n", "several"),
        ("from,to,cost\na,b,2\nb,c,\n", "nothing for 'cost' on the edge from 'b' to 'c'"),
        ("from,to,cost\na,b,2 km\n", "'2 km'"),
        ("from,to,cost\na,b,inf\n", "finite"),
        ("from,to,cost\na,b,2,5\n", "line 2 has more fields"),
        ("a;b;2,5\n", "a point for decimals"),
        ("a b {'weight': 1}\nb c {}\n", "nothing"),
        ("digraph { a -> b [weight=2]; b -> c }", "nothing"),
        ("digraph { a -> b [label=2]; b -> c [label=x] }", "'x'"),
        (GML.format("weight NAN"), "'NAN'"),
        (GEXF.format(COST, VALUES.format('<attvalue for="0" value="4"/>')), "over time"),
        ('[{"source": "a", "target": "b", "weight": true}]', "'True'"),
        ('{"n": 2, "edges": [[1, 0]], "weights": [4, 5]}', "one for each edge"),
        ("%%MatrixMarket matrix coordinate complex general\n2 2 1\n1 2 1 1\n", "finite"),
    ],
)
def test_unclear_weights_stop_only_a_caller_that_needs_them(text, cause, tmp_path):
    file = saved(tmp_path, "g.txt", text)
    with pytest.raises(ValueError, match=r"^.+; .+$") as refusal:
        read_graph(file)
    assert cause in str(refusal.value)
    plain, (theirs,) = read_graph(file, weighted=False), read_graphs(file)
    assert (plain.weights, plain.names) == (None, theirs.names)
    assert sorted(map(list, zip(plain.senders, plain.receivers, strict=True))) == (
        theirs.graph.edges.tolist()
    )


@pytest.mark.parametrize(
    "text, cause",
    [
        ('{"n": 1, "edges": []}\n{"n": 2, "edges": []}\n', "has 2 graphs"),
        ('{"values": [2, 1]}', "is not a graph;"),
        ("", "no nodes"),
        ("0 2 0\n0 0 3\n0 0 0\n", "may be an adjacency matrix"),
        ("1 2 5 7\n2 3 5 7\n3 4 5 7\n4 1 5 7\n", "4 fields"),
        (None, "cannot be read"),
    ],
)
def test_a_bad_file_gets_its_cause(text, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        read_graph(tmp_path if text is None else saved(tmp_path, "g.txt", text))


def test_a_graph_may_have_no_edges(tmp_path):
    assert triples(read_graph(saved(tmp_path, "g.txt", "a\nb\n"))) == []
