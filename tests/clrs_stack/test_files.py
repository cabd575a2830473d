import json
from pathlib import Path

import networkx as nx
import pytest

from clrs_stack.data.files import read_graphs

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


BAD = {
    "empty.txt": (b"", "no nodes"),
    "picture.png": (b"\x89PNG\r\n\x1a\n\0\0", "UTF-8"),
    "lists.txt": (b"0 1 2 3\n1 2\n", "line 1"),
    "title.csv": (b"My graph\na,b\nb,c\n", "title"),
    "cut.graphml": (b"<graphml><graph><node id=", "GraphML"),
    "cut.jsonl": (b'{"n": 3, "edges": [[0,', "line 1"),
    "range.jsonl": (b'{"n": 2, "edges": [[0, 2]]}', "0 to 1"),
    "huge.jsonl": (b'{"n": 1000000000, "edges": []}', "500,000"),
    "many.txt": (b"".join(b"%d\n" % i for i in range(500_001)), "500,000"),
    "hyphens.txt": (b"hall-den\nden-attic\n", "no edges"),
    "counts.txt": (b"3 2\n0 1\n1 2\n", "count"),
    "matrix.txt": (b"0 1 0\n0 0 1\n0 0 0\n", "matrix"),
    "tree.txt": (b"1 2 3\n2\n3\n", "adjacency list"),
    "mixed.txt": (b"2 4\n1 2 3\n", ".adjlist"),
    "open.csv": (b'a,"b\nb,c\n', "quoted"),
    "cut.dot": (b"digraph { a -> ", "DOT"),
    "cut.col": (b"p edge 3 3\ne 1 2\n", "declares 3"),
    "wide.mtx": (b"%%MatrixMarket matrix coordinate pattern general\n2 3 1\n1 3\n", "square"),
    "both.net": (b'*Vertices 2\n1 "a"\n2 "b"\n*Arcs\n1 2\n*Edges\n2 2\n', "one list"),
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
            (named,) = read_graphs(tmp_path / file)
        except ValueError:
            assert case.get("may_refuse"), file
        else:
            assert named.as_read() == {key: case[key] for key in ("nodes", "edges")}, file
            assert named.undirected == case.get("undirected", False)


def pairs(named):
    return sorted(named.names[a] + named.names[b] for a, b in named.graph.edges)


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
@pytest.mark.parametrize("suffix", ["gml", "graphml", "gexf", "net", "json"])
def test_what_networkx_writes_is_read_back(kind, suffix, tmp_path):
    graph, file = kind(["ba", "bc", "cd"]), tmp_path / f"g.{suffix}"
    graph.add_node("e")
    if suffix == "json":
        file.write_text(json.dumps(nx.node_link_data(graph, edges="links")))
    else:
        getattr(nx, "write_" + suffix.replace("net", "pajek"))(graph, file)
    (named,) = read_graphs(file)
    assert pairs(named) == sorted(map("".join, graph.to_directed().edges))
    assert named.as_read() == {"nodes": 5, "edges": 3}


@pytest.mark.parametrize(
    "text, expected",
    [
        ('digraph { node [shape=box]; a:n -> {b c}; subgraph x { "c" -> d } }', "ab ac cd"),
        ("graph G {\n a -- b -- c\n}", "ab ba bc cb"),
        ("a -> b -> c\nd <- c\n", "ab bc cd"),
        ("a -- b\n", "ab ba"),
        ("a|b\nb|c\n", "ab bc"),
        ("#a,#b\n#b,c\n", "#a#b #bc"),
        ('*Vertices 2\n1 "a"\n2 "b"\n*Arcs\n*Edges\n1 2\n', "ab ba"),
    ],
)
def test_notations(text, expected, tmp_path):
    (tmp_path / "g.txt").write_text(text)
    assert pairs(read_graphs(tmp_path / "g.txt")[0]) == expected.split()


def test_a_dropped_line_is_reported(adrnn, caplog):
    Path("g.csv").write_text("left,right\n0,5\n#5,7\n5,2\n")
    (line,) = adrnn("solve", "stack-dfs", "g.csv", "--json").json
    assert (line["nodes"], line["edges"], line["dropped_lines"]) == (3, 2, [1, 3])
    assert "line 1, 3" in caplog.text


@pytest.mark.parametrize(
    "text, cause",
    [
        ("1\n2,5\n", "line 2"),
        ("nan\n1\n", "line 1"),
        ("title\n", "0 numbers"),
        ("#DIV/0!\n1\n", "line 1"),
        (f"{2**53 + 1}", "round"),
    ],
)
def test_a_bad_list_of_numbers_gets_its_cause(adrnn, text, cause):
    Path("x.txt").write_text(text)
    adrnn("solve", "stack-quicksort", "x.txt").refused("x.txt", cause)
