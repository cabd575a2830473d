import json
from pathlib import Path

import networkx as nx
import pytest

from adrnn_jax.base.graph_files import listing
from clrs_stack import ALGORITHMS
from clrs_stack.data import files
from clrs_stack.data.files import read_graphs

pytestmark = pytest.mark.usefixtures("one_shape")

NUMBERS = {"0": "0", "2": "0", "10": "2", "11": "11"}
FORMS = {
    "spaces.txt": "0 10\n0  2\n2\t10\n2 2\n0 2\n11\n",
    "comma.csv": "\ufeffSource,Target\r\n0, 10\r\n\r\n0,2\r\n2,10\r\n11,\r\n",
    "titled.csv": "My graph;\n;\nleft;right\n0;10\n0;2\n2;10\n11;11\n",
    "comments.tsv": "# edges\n% more\n0\t10\n0\t2 # first\n2\t10\n11\n",
    "pasted.txt": "```text\n0 10\n0 2\n2 10\n11\n```\n",
    "weights.edges": "0 10 0.5\n0 2 1\n2 10 3e-2\n11 11 1\n",
    "columns.csv": 'weight,to,from\n1,10,0\n1,"2",0\n1,10,2\n1,11,11\n',
    "networkx.txt": "0 10 {}\n0 2 {'weight': 1, 'a': 2}\n2 10 {}\n11 11 {}\n",
}


def test_edge_lists_as_people_write_them(adrnn, tmp_path):
    for name, text in FORMS.items():
        (tmp_path / name).write_bytes(text.encode())
    nx.write_graphml(nx.DiGraph([(11, 11), (0, 10), (0, 2), (2, 10)]), "same.graphml")
    lines = adrnn("solve", "stack-dfs", *FORMS, "same.graphml", "--json").json
    assert [(line["parents"], line["valid"]) for line in lines] == [(NUMBERS, True)] * (
        len(FORMS) + 1
    )
    assert (tmp_path / "solved/same.forest.png").exists()


def test_names_are_visited_as_first_met_and_stay_text(adrnn, tmp_path):
    (tmp_path / "g.csv").write_text(
        'from,to\nZoë,$\\bad$\n"Paris, TX",Zoe\u0308\nNew York\n', "utf-8"
    )
    (directed,) = adrnn("solve", "stack-dfs", "g.csv", "--json").json
    (both,) = adrnn("solve", "stack-dfs", "g.csv", "--json", "--undirected").json
    expected = {"Zoë": "Zoë", "$\\bad$": "Zoë", "Paris, TX": "Paris, TX", "New York": "New York"}
    assert list(directed["parents"].items()) == list(expected.items())
    assert both["parents"] == expected | {"Paris, TX": "Zoë"}


@pytest.mark.parametrize("text, names", [("a\n", "a"), ("u v\nv w\n", "uvw"), ("a b\n", "ab")])
def test_the_smallest_lists(text, names, tmp_path):
    (tmp_path / "g.txt").write_text(text)
    assert read_graphs(tmp_path / "g.txt")[0].names == list(names)


def test_jsonl_is_evaluated_and_solved(adrnn, tmp_path):
    (tmp_path / "g.jsonl").write_text(
        '{"n": 3, "edges": [[1, 0], [1, 2]]}\n\n{"n": 1, "edges": []}\n'
    )
    (summary,) = adrnn("evaluate", "stack-dfs", "g.jsonl", "--json").json
    assert {
        "examples": 2,
        "accuracy": 1,
        "node_accuracy": 1,
        "mean_steps": 6,
        "capped": 0,
    }.items() <= summary.items()
    lines = adrnn("solve", "stack-dfs", "g.jsonl", "--json", "--max-steps=3").json
    assert [(line["halted"], line["valid"]) for line in lines] == [(False, False), (True, True)]


METIS = "% a path, and a node alone\n4 2\n2\n1 3\n2\n\n"
BAD = {
    "empty.txt": (b"", "no nodes"),
    "picture.png": (b"\x89PNG\r\n\x1a\n\0\0", "UTF-8"),
    "lists.txt": (b"0 1 2 3\n1 2\n", "line 1"),
    "title.csv": (b"My graph\na,b\nb,c\n", "title"),
    "cut.graphml": (b"<graphml><graph><node id=", "GraphML"),
    "cut.jsonl": (b'{"n": 3, "edges": [[0,', "line 1"),
    "range.jsonl": (b'{"n": 2, "edges": [[0, 2]]}', "0 to 1"),
    "huge.jsonl": (b'{"n": 1000000000, "edges": []}', "500,000"),
    "hyphens.txt": (b"hall-den\nden-attic\n", "no edges"),
    "counts.txt": (b"3 2\n0 1\n1 2\n", "count"),
    "matrix.txt": (b"0 1 0\n0 0 1\n0 0 0\n", "matrix"),
    "tree.txt": (b"1 2 3\n2\n3\n", "adjacency list"),
    "mixed.txt": (b"2 4\n1 2 3\n3\n4\n", ".adjlist"),
    "open.csv": (b'a,"b\nb,c\n', "quoted"),
    "cut.dot": (b"digraph { a -> ", "DOT"),
    "cut.col": (b"p edge 3 3\ne 1 2\n", "declares 3"),
    "wide.mtx": (b"%%MatrixMarket matrix coordinate pattern general\n2 3 1\n1 3\n", "square"),
    "two.dot": (b"digraph { a }\ndigraph { b }", "line 2"),
    "hyphen.dot": (b"digraph { node-1 -> b }", "quotes"),
    "kind.dot": (b"graph { a -> b }", "other kind"),
    "reopened.dot": (b"digraph { subgraph s { a } b -> subgraph s { c } }", "opened before"),
    "two.graphml": (b"<graphml><graph/><graph/></graphml>", "2 graphs"),
    "hyper.graphml": (b"<graphml><graph><hyperedge/></graph></graphml>", "hyperedge"),
    "cut.gml": (b"graph [ node [ id 1 ]", "ends inside"),
    "twins.gml": (b'graph [ node [ id 1 label "a" ] node [ id 1 label "b" ] ]', "another's"),
    "two.paj": (b"*Vertices 1\n*Network b\n*Vertices 1\n", "one network"),
    "branches.txt": ("app==1\n└── lib [required: Any, installed: 2]\n".encode(), "drawn tree"),
    "trivial.tgf": (b"1 a\n2 b\n#\n1 2\n", "GraphML"),
    "metis.txt": (METIS.encode(), "METIS"),
    "metis.adjlist": (METIS.encode(), "METIS"),
    "type.csv": (b"source,target,type\na,b,undirected\nb,c,both\n", "both"),
    # An edge to a node that is not declared.
    "stray.graphml": (
        b'<graphml><graph><node id="a"/><edge source="a" target="b"/></graph></graphml>',
        "not declare",
    ),
    "stray.gml": (b"graph [ node [ id 1 ] edge [ source 1 target 2 ] ]", "not declare"),
    "stray.net": (b'*Vertices 2\n1 "0"\n2 "1"\n*Arcs\n0 1\n', "not declare"),
    "stray.json": (
        b'{"nodes": [{"id": 1}, {"id": 2}], "links": [{"source": 0, "target": 1}]}',
        "not declare",
    ),
    # A count that is not so.
    "short.txt": (b"# Nodes: 3 Edges: 3\n0 1\n1 2\n", "declares 3 edges, and has 2"),
    "lonely.txt": (b"% 4 nodes, 2 edges\n0 1\n1 2\n", "each node that has no edge"),
    "out.short": (b"% asym unweighted\n% 3 3 3\n1 2\n2 3\n", "declares 3 edges"),
    "short.net": (b"*Vertices 2\n*Arcs 2\n1 2\n", "declares 2 arcs"),
    "short.gexf": (
        b'<gexf><graph><nodes count="2"><node id="a"/></nodes></graph></gexf>',
        "2 nodes",
    ),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_file_gets_its_cause(adrnn, name, tmp_path):
    (tmp_path / name).write_bytes(BAD[name][0])
    adrnn("solve", "stack-dfs", name).refused(name, BAD[name][1])


CASES = Path(__file__).parents[1] / "data/graphs"
EXPECTED = json.loads((CASES / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_each_kind_of_file_is_read_as_it_is_meant_under_any_name(name, tmp_path):
    case, text = EXPECTED[name], (CASES / name).read_text()
    saved = {name: text, name.upper(): "\ufeff" + text.replace("\n", "\r\n") + "\r\n"}
    for file, content in (saved | ({} if "adjlist" in name else {"graph.txt": text})).items():
        (tmp_path / file).write_bytes(content.encode())
        try:
            (found,) = read_graphs(tmp_path / file)
        except ValueError:
            assert case.get("may_refuse"), file
        else:
            read = [
                found.as_read().get(key) for key in ("nodes", "edges", "directed", "dropped_lines")
            ]
            assert read == [case["nodes"], case["edges"], not case.get("undirected"), None], file


def pairs(found):
    return sorted(found.names[a] + found.names[b] for a, b in found.graph.edges)


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
@pytest.mark.parametrize("suffix", ["gml", "graphml", "gexf", "net", "json"])
def test_what_networkx_writes_is_read_back(kind, suffix, tmp_path):
    graph, file = kind(["ba", "bc", "cd"]), tmp_path / f"g.{suffix}"
    graph.add_node("e")
    if suffix == "json":
        file.write_text(json.dumps(nx.node_link_data(graph, edges="links")))
    else:
        getattr(nx, "write_" + suffix.replace("net", "pajek"))(graph, file)
    (found,) = read_graphs(file)
    assert pairs(found) == sorted(map("".join, graph.to_directed().edges))
    assert {
        "nodes": 5,
        "edges": 3,
        "directed": graph.is_directed(),
    }.items() <= found.as_read().items()


NESTED = """<graphml><graph edgedefault="directed"><node id="a"><graph edgedefault="undirected">
<node id="b"/><node id="c"/><edge source="b" target="c"/></graph></node>
<edge source="a" target="c"/></graph></graphml>"""
MIXED = """<gexf xmlns="http://gexf.net/1.2"><graph><nodes count="2"><node id="0" label="a">
<attvalues><attvalue for="undeclared" value="1"/></attvalues><nodes><node id="1" label="b"/></nodes>
</node><node id="2" label="c"/></nodes><edges><edge source="0" target="1" type="directed"/>
<edge source="1" target="2"/></edges></graph></gexf>"""


@pytest.mark.parametrize(
    "text, expected",
    [
        ('digraph { node [shape=box]; a:n -> {b c}; subgraph x { "c" -> d } }', "ab ac cd"),
        ("graph G {\n a -- b -- c\n}", "ab ba bc cb"),
        ("a -> b -> c\nd <- c\n", "ab bc cd"),
        ("a -- b\n", "ab ba"),
        ("a|b\nb|c\n", "ab bc"),
        ("#a,#b\n#b,c\n", "#a#b #bc"),
        ("| from | to |\n|---|---|\n| a | b |\n", "ab"),
        ('strict DiGraph "g" { a, b [x=<<i>;</i>>] -1 -> "a" + "\\"" /* c -> d */ }', '-1a"'),
        ("digraph { {a -> b} -> {c {d}} }", "ab ac ad bc bd"),
        ('*Vertices 2\n1 "a"\n2 "b"\n*Arcs\n*Edges\n1 2\n', "ab ba"),
        ('*Vertices 3\n*Arcs :1 "likes"\n1 2 0.5\n*Edges\n2 3\n', "12 23 32"),
        ("*Vertices 3\n2 b\n*Arcslist\n1 2 3\n*Partition p\n*Vertices 3\n1\n1\n2\n", "13 1b"),
        ("*Vertices 2\n*Matrix\n0 0\n2 0\n", "21"),
        ("*Vertices 3 1\n*Matrix\n0 1\n", "13 31"),
        (
            'graph [ node [ id 1 label "&#233;" ] node [ id 2 label "[" ] '
            "edge [ source 1 target 2 directed 1 ] ]",
            "é[",
        ),
        (NESTED, "ac bc cb"),
        (MIXED, "ab bc cb"),
        ('{"nodes": [{"id": "a"}, {"id": "b"}], "links": [{"source": 1, "target": 0}]}', "ba"),
        ('[{"source": 1, "target": 2}]', "12"),
        ('{"n": 2, "edges": [[0, 1]], "directed": false}', "01 10"),
        ("Source,Target,Type\na,b,Undirected\nb,c,Directed\n", "ab ba bc"),
        ("Source,Target,Type\na,b,friend\n", "ab"),
        ("# Undirected graph: g.txt\n# Nodes: 2 Edges: 1\n0\t1\n", "01 10"),
        ("# Directed graph, from undirected.txt\n0\t1\n", "01"),
        ("# directed: false\na b\n", "ab ba"),
        ("An undirected graph\nfrom,to\na,b\n", "ab ba"),
        ("% asym positive\n2 1 5 1700000000\n", "21"),
        ("% bip unweighted\n% 1 1 2\n1 1\n", "left_1right_1 right_1left_1"),
    ],
)
def test_notations(text, expected, tmp_path):
    (tmp_path / "g.txt").write_text(text)
    assert pairs(read_graphs(tmp_path / "g.txt")[0]) == [
        x.replace("_", " ") for x in expected.split()
    ]


@pytest.mark.parametrize(
    "name, text, nodes, expected",
    [
        ("g.graph", METIS, 4, "12 21 23 32"),
        ("g.metis", "2 1 011\n7 2 9\n8 1 9\n", 2, "12 21"),
        ("g.graph", "a b\n", 2, "ab"),
        ("g.sif", "a pp b c\nd\n", 4, "ab ac"),
        ("g.adjlist", "a: b, c\nb:\n", 3, "ab ac"),
        ("out.g", "% sym unweighted\n% 1 3 3\n1 2\n", 3, "12 21"),
    ],
)
def test_lists_of_neighbours_and_nodes_that_only_a_count_declares(
    name, text, nodes, expected, tmp_path
):
    (tmp_path / name).write_text(text)
    (found,) = read_graphs(tmp_path / name)
    assert (found.graph.n, pairs(found)) == (nodes, expected.split())


def test_a_list_that_is_no_adjacency_list_is_not_told_to_become_one(tmp_path):
    for text in ("a pp b\nb pp c d\n", "5 9\n2 3\n1 3\n1 2 4\n"):  # SIF, and METIS cut short
        (tmp_path / "g.txt").write_text(text)
        with pytest.raises(ValueError, match="fields") as refusal:
            read_graphs(tmp_path / "g.txt")
        assert "adjlist" not in str(refusal.value)


def test_nesting_may_be_deeper_than_pythons_recursion(tmp_path):
    clusters = "".join(f"subgraph cluster_{i} {{ {i} -> {i + 1} " for i in range(2000))
    (tmp_path / "g.dot").write_text(f"digraph {{ {clusters}{'}' * 2001}")
    assert read_graphs(tmp_path / "g.dot")[0].graph.edges.tolist() == [
        [i, i + 1] for i in range(2000)
    ]


def test_too_much_is_refused_before_it_is_built(tmp_path, monkeypatch):
    for name, algorithm in [
        ("a.txt", "dfs"),
        ("a.net", "dfs"),
        ("a.jsonl", "dfs"),
        ("a.txt", "quicksort"),
    ]:
        (tmp_path / name).write_bytes(b"1\n" * 4_000_000)
        with pytest.raises(ValueError, match=r"over [\d,]+ lines"):
            files.read(tmp_path / name, ALGORITHMS[algorithm].spec)
    monkeypatch.setattr(listing, "MOST_NODES", 3)
    monkeypatch.setattr(listing, "MOST_EDGES", 3)
    for text in ("a\nb\nc\nd\n", "digraph { {a b} -> {a b} }"):
        (tmp_path / "g.txt").write_text(text)
        with pytest.raises(ValueError, match="over 3 nodes or 3 edges"):
            read_graphs(tmp_path / "g.txt")


@pytest.mark.parametrize(
    "text, warned",
    [
        ("caller,callee\nmain,run\nrun,exit\n", True),
        ("start_up,main\nmain,run\nrun,exit\n", False),
        ("a,b\nc,d\n", False),
        ("7,8\n1,2\n2,3\n", False),
    ],
)
def test_a_first_edge_that_may_be_a_header_is_named(text, warned, tmp_path, caplog):
    (tmp_path / "g.csv").write_text(text)
    assert len(read_graphs(tmp_path / "g.csv")[0].graph.edges) == text.count("\n")
    assert ("line 1, caller,callee," in caplog.text) == bool(caplog.text) == warned


@pytest.mark.parametrize("twin", ["MAIN", "main.", "ｍａｉｎ"])
def test_names_that_differ_only_in_spelling_are_two_nodes_and_are_named(twin, tmp_path, caplog):
    (tmp_path / "g.csv").write_text(f"main,run\nrun,{twin}\n", "utf-8")
    assert read_graphs(tmp_path / "g.csv")[0].names == ["main", "run", twin]
    assert f"'main' and '{twin}' are read as two nodes" in caplog.text


def test_a_dropped_line_is_reported(adrnn, caplog):
    Path("g.csv").write_text("left,right\n0,5\n#5,7\n5,2\n")
    (line,) = adrnn("solve", "stack-dfs", "g.csv", "--json").json
    read = {
        "nodes": 3,
        "edges": 2,
        "directed": True,
        "format": "edge list",
        "dropped_lines": [1, 3],
    }
    assert read.items() <= line.items()
    assert "line 1, 3" in caplog.text


@pytest.mark.parametrize(
    "text, cause",
    [
        ("1\n2,5\n", "line 2"),
        ("nan\n1\n", "line 1"),
        ("title\n", "0 numbers"),
        ("#DIV/0!\n1\n", "line 1"),
        (f"{2**53 + 1}", "round"),
        (f"{2**53 + 1}.0\n{2**53}.0", "round to one"),
        ('{"values": [1e-400, 0]}', "round to one"),
        ("2,5\n", "a point for decimals"),
        ("1,234,567\n", "a comma and a space"),
        ("1, 2\n3, 4\n", "line 1"),
        ("week,visits\nw1,40\nw2,12\n", "['week', 'visits'] with --column"),
        ("a;b\n1;2\n", "--column"),
    ],
)
def test_a_bad_list_of_numbers_gets_its_cause(adrnn, text, cause):
    Path("x.txt").write_text(text)
    adrnn("solve", "stack-quicksort", "x.txt").refused("x.txt", cause)


@pytest.mark.parametrize(
    "text, column",
    [
        ("7, -3.5, 9", None),
        ("7,-3.5,9,\n", None),
        ("My numbers\n7\t-3.5  9\n", None),
        ("[7, -3.5, 9]", None),
        ('"7";"-3.5";"9"', None),
        ('Sales, 2024\n,"Shop, town",Net gain\n0,"a, b",7\n1,,-3.5\n\n2,c,9\n', "net gain"),
        ("x;X;\n1,5;7;\n2,5;-3.5\n3;9;\n", "X"),
        ("id   y\n1    7\n2 -3.5\n3    9\n", "y"),
    ],
)
def test_a_row_and_a_column_are_read_as_a_list_is(text, column, tmp_path):
    (tmp_path / "x.csv").write_text(text)
    assert files.read(tmp_path / "x.csv", ALGORITHMS["quicksort"].spec, column)[0].names == [
        7,
        -3.5,
        9,
    ]


def test_a_column_is_chosen_by_its_name_and_must_be_whole(adrnn):
    def solve(text, column, model="stack-quickselect"):
        Path("x.csv").write_text(text)
        return adrnn("solve", model, "x.csv", "--json", "--column", column)

    table = "week,visits\n1,40\n2,12\n3,33\n"
    assert solve(table, "visits").json[0]["median"] == 33
    solve(table, "sales").refused("['week', 'visits']")
    solve(table + "4,\n", "visits").refused("line 5", "under visits")
    solve(table + "4,2,5\n", "visits").refused("line 5 has 3 fields")
    solve(table + "Total,85\n", "visits").refused("line 5", "total")
    solve(table, "visits", "stack-dfs").refused("file of numbers")
