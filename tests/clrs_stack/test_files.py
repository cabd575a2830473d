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
    "huge.jsonl": (b'{"n": 1000000000, "edges": []}', "20,000"),
    "many.txt": (b"".join(b"%d\n" % i for i in range(20_001)), "20,000"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_file_gets_its_cause(adrnn, name, tmp_path):
    (tmp_path / name).write_bytes(BAD[name][0])
    adrnn("solve", "stack-dfs", name).refused(name, BAD[name][1])
