"""An edge list as people write it. A file that could mean two graphs is refused."""

import csv
import itertools
import logging
import re
import unicodedata
from collections.abc import Iterator

from adrnn_jax.base.graph_files.listing import Attributes, Listing, and_back, from_rows
from adrnn_jax.base.graph_files.numbered import refuse_metis
from adrnn_jax.base.graph_files.stated import as_stated
from adrnn_jax.base.graph_files.weights import unnamed

log = logging.getLogger("adrnn")
SOURCES = {"source", "from", "src", "start", "tail", "parent", "origin", "node1", "u"}
TARGETS = {"target", "to", "dst", "dest", "destination", "end", "head", "child", "node2", "v"}
COMMENT = re.compile(r"(#+|%+|//+)(\s|$)|```|sep=.$|(?=.*---)[-+|: ]*$")
MARKS = "#", "%", "//"  # without a space after it, one may also open a name
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?")
# A key and its value in NetworkX's `{'weight': 3}`, where NumPy's numbers are `np.float64(3.0)`.
ENTRY = re.compile(r"""['"]([^'"]+)['"]+:\s*(?:np\.\w+\()?('[^']*'|[^,)}]*)""")
ARROW = re.compile(r"\s*(<-+>|↔|-+>|=>|→|<-+|←|(?<=\s)--?(?=\s))\s*")
NO_EDGE = re.compile(r"(0(\.0*(e\+0+)?)?|inf)?", re.I)  # in a matrix
BRANCH = re.compile(r"\s*([│├└┃┣┗╰]|[|+`\\][-─]{1,3}\s|- \S)")  # of a tree, as programs print one
# A column of this name says whether each edge is directed, if it has these values.
DIRECTIONS = {
    "type": {"directed": True, "undirected": False, "mutual": False, "": True},
    "directed": {"true": True, "1": True, "false": False, "0": False},
}
ADJLIST = "name it .adjlist if each line is a node and its successors"
HEADER = "put a header such as source,target on top"

Line = tuple[int, str]
Row = tuple[int, list[str]]  # a line's number and its fields
Listed = tuple[Listing, int]  # a graph, and how many edges its file lists


def _lines(text: str) -> list[Line]:
    """Without comments and blank lines. A quoted name may run over several."""
    lines: list[Line] = []
    is_open = False
    for number, line in enumerate(text.split("\n"), 1):
        if is_open:
            lines[-1] = lines[-1][0], f"{lines[-1][1]}\n{line}"
        elif not line.strip() or COMMENT.match(line.strip()):
            continue
        else:
            lines.append((number, line))
        is_open ^= line.count('"') % 2 == 1
        if is_open and number > lines[-1][0] + 20:
            break
    if is_open:
        raise ValueError(f"line {lines[-1][0]} is badly quoted; close its quotation mark")
    return lines


def _from_arrows(lines: list[Line]) -> Listed:
    """`a -> b -> c`, `a <- b`, and without a direction `a -- b` or `a <-> b`."""
    rows: list[tuple[str, ...]] = []
    directed, listed = False, 0
    for number, line in lines:
        parts = ARROW.split(re.sub(r"\s#\s.*", "", line).strip().rstrip(";,"))
        names = [part.strip('"') for part in parts[::2]]
        unclear = [x for x in parts[::2] if x[:1] != '"' and re.search(r"[,;\t\[]|^$|:\s", x)]
        if unclear or (len(names) == 1 and " " in parts[0]):
            raise ValueError(f"line {number} is not like a -> b; give one edge a line, and no more")
        rows += [(name,) for name in names]
        for (a, b), arrow in zip(itertools.pairwise(names), parts[1::2], strict=True):
            left, right = arrow[0] in "<←", arrow[-1] in ">→"
            rows += [(a, b)] * (right or not left) + [(b, a)] * (left or not right)
            directed, listed = directed or left != right, listed + 1
    return from_rows(rows)._replace(undirected=not directed), listed


def _from_rules(lines: list[Line]) -> Listed:
    """`a: b c`, as in a Makefile, has an edge from a to each."""
    rules = [re.findall(r"[^\s,;]+", re.sub(r"\s#\s.*|:(?=\s|$)", " ", line)) for _, line in lines]
    rows = [row for a, *ends in rules for row in [(a,), *((a, b) for b in ends)]]
    return from_rows(rows), len(rows) - len(rules)


def _separator(lines: list[Line]) -> str:
    """The one that most lines have, so that a title does not choose it."""
    sample = [re.sub(r'"[^"]*"|\{.*\}', "", line).strip() for _, line in lines[:1000]]
    counts = {mark: sum(mark in line for line in sample) for mark in "\t;,| "}
    separator = next((mark for mark in counts if 2 * counts[mark] > max(counts.values())), ",")
    mixed = separator == "\t" and counts[" "] and counts["\t"] < len(sample) - 1
    return " " if mixed else separator


def _rows(lines: list[Line]) -> list[Row]:
    separator = _separator(lines)
    # After an edge, " # " opens a comment, unless the file has it inside a first name too.
    in_names = separator != " " and any(" # " in line.partition(separator)[0] for _, line in lines)
    texts = (x if in_names or "#" not in x else re.sub(r'\s+#\s[^"]*$', "", x) for _, x in lines)
    texts = (" ".join(text.split()) if separator == " " else text for text in texts)
    reader = csv.reader(texts, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        rows = [(n, [x.strip() for x in row]) for (n, _), row in zip(lines, reader, strict=True)]
    except (csv.Error, ValueError) as error:
        raise ValueError(
            f"line {lines[reader.line_num - 1][0]} is badly quoted ({error})"
        ) from error
    heads = {name for _, fields in rows for name in fields[1:2] if name.startswith(MARKS)}

    def is_comment(fields: list[str]) -> bool:
        return fields[0].startswith(MARKS) and not heads.intersection(fields[:2])

    return [(n, fields) for n, fields in rows if any(fields) and not is_comment(fields)]


def _header(rows: list[Row]) -> tuple[int, int, int] | None:
    """The row, and the two columns, of a header that is known by its words."""
    for place, (_, fields) in enumerate(rows[:10]):
        words = [re.sub(r"[\W_]|_?(node)?_?id$|(?<=.)node$", "", field.lower()) for field in fields]
        source, target = (
            next((i for i, w in enumerate(words) if w in kind), -1) for kind in (SOURCES, TARGETS)
        )
        if min(source, target) >= 0:
            names = {fields[source], fields[target]}
            others = (row for _, row in rows if row != fields)
            return None if any(map(names.intersection, others)) else (place, source, target)
    return None


def _without_heading(rows: list[Row]) -> list[Row]:
    """Words above a list of numbers are a heading."""
    numeric = [all(map(NUMBER.fullmatch, fields[:2])) for _, fields in rows]
    first = numeric.index(True) if any(numeric) else 0
    edge_above = any(len(x) <= 3 and any(map(NUMBER.fullmatch, x[:2])) for _, x in rows[:first])
    return rows[first:] if all(numeric[first:]) and not edge_above else rows


def _refuse_counts(table: list[list[str]]) -> None:
    """Such as "3 2" above two edges among three nodes, or the same on two lines."""
    first, body = table[0], [row for row in table[1:] if len(row) > 1]
    names = {name for row in body for name in row[:2]}
    if body and all(name.isdecimal() for name in names.union(first[:2])):
        n, low, high = int(first[0]), min(map(int, names)), max(map(int, names))
        counts_nodes, counts_edges = high - (low > 0) < n, int(first[:2][-1]) == len(body)
        if (counts_nodes and counts_edges) or (len(first) == 1 and (counts_nodes or counts_edges)):
            raise ValueError(
                "may open with a count of nodes or edges; if so, write it as a comment, such as "
                f"# Nodes: 3 Edges: 2, and if it is an edge, {HEADER}"
            )


def _refuse_other_meanings(rows: list[Row], weighted: bool) -> None:
    table = [fields for _, fields in rows]
    width = next((len(fields) for fields in reversed(table) if len(fields) > 1), 1)
    firsts = {fields[0] for fields in table}
    # In an adjacency list, each node has one line.
    may_be_lists = len(firsts) == len(table) > 1 and all({*fields} <= firsts for fields in table)
    for number, fields in rows:
        has_weight = len(fields) == width == 3 and NUMBER.fullmatch(fields[2])
        if len(fields) > 2 and fields[2].startswith("{"):
            continue
        if (len(fields) > 2 and not has_weight) or (len(fields), width) == (2, 3):
            remedy = f"{ADJLIST}, or else " * may_be_lists + "give one edge a line"
            raise ValueError(
                f"line {number} has {len(fields)} fields; {remedy}, under a header that names each "
                "column, such as source,target,weight"
            )
    if len(rows) > 1 and len(table[0]) == 1 and " " in table[0][0]:
        raise ValueError(f"line {rows[0][0]} may be a title or a node; {HEADER}")
    if width == 1 and any(re.search(r"\w\W+\w", fields[0]) for fields in table):
        raise ValueError(
            "has no edges; part the two names on a line with a comma, a tab or a space"
        )
    _refuse_counts(table)
    if width == 3 and all(NUMBER.fullmatch(x) for fields in table for x in fields[2:]):
        square = [len(fields) for fields in table] == [3] * 3
        if square and (
            {*itertools.chain(*table)} <= {"0", "1"} or {table[i][i] for i in range(3)} == {"0"}
        ):
            raise ValueError(
                f"may be an adjacency matrix; write it as Matrix Market if so, or else {HEADER}"
            )
        if may_be_lists:
            raise ValueError(f"may be an adjacency list; {ADJLIST}, or else {HEADER}")
        if not weighted:
            log.warning("a third column of numbers is taken for weights, and ignored")


def _warn_of_header(rows: list[Row]) -> None:
    """A header of unknown words is an edge apart from all the others, which meet one another."""
    (number, first), *others = rows
    ends = [name for _, fields in others for name in fields[:2]]
    words = len(first) == 2 and not any(map(NUMBER.fullmatch, first))
    if words and len(names := set(ends)) < len(ends) and names.isdisjoint(first):
        log.warning(
            "line %d, %.60s, is read as an edge, but meets no other; if it is a header, write it "
            "as source,target",
            number,
            ",".join(first),
        )


def _directed(header: list[str], rows: list[Row]) -> list[bool]:
    """Each edge is, unless a column such as Gephi's `Type` says not."""
    for column, name in enumerate(header):
        meanings = DIRECTIONS.get(name.lower(), {})
        said = ["".join(fields[column : column + 1]).lower() for _, fields in rows if meanings]
        if any(meanings.get(word) is False for word in said):
            if odd := next((word for word in said if word and word not in meanings), None):
                raise ValueError(f"has {odd!r:.30} under {name}; give one of {list(meanings)}")
            return [meanings.get(word, True) for word in said]
    return [True] * len(rows)


def _by_column(header: list[str], ends: list[int], rows: list[Row]) -> Iterator[Attributes]:
    """A first column with no name is a table's index. Columns of one name are kept apart."""
    titles = [x if header.count(x) == 1 else x and f"{x} {i}" for i, x in enumerate(header, 1)]
    others = [
        (i, x or f"column {i + 1}") for i, x in enumerate(titles) if (i or x) and i not in ends
    ]
    for number, fields in rows:
        if others and any(fields[len(header) :]):
            raise ValueError(
                f"line {number} has more fields than the header; name each column, and write "
                "numbers without commas"
            )
        yield {x: fields[i] for i, x in others if i < len(fields)} or unnamed(fields, len(header))


def _after_names(lines: list[Line], rows: list[Row]) -> Iterator[Attributes]:
    texts = dict(lines)
    for number, fields in rows:
        if len(fields) > 2 and fields[2].startswith("{"):
            yield {key: x.strip("'\"") for key, x in ENTRY.findall(texts[number])}
        elif len(fields) > 1:
            yield unnamed(fields, 2)


def _under_header(header: list[str], columns: list[int], rows: list[Row]) -> Listed:
    ends = [tuple(x[i] for i in columns if i < len(x) and x[i]) for _, x in rows]
    edges = [x for x in zip(ends, _directed(header, rows), rows, strict=True) if len(x[0]) == 2]
    back = [pair[::-1] for pair, directed, _ in edges if not directed]
    attributes = and_back(_by_column(header, columns, [x[2] for x in edges]), (x[1] for x in edges))
    undirected = 0 < len(back) == len(edges)
    return from_rows([*filter(None, ends), *back], undirected, attributes), len(edges)


def _from_table(lines: list[Line], weighted: bool) -> Listed:
    rows = _rows(lines)
    if header := _header(rows):
        place, *columns = header
        known = {n for n, x in rows[place:] if any(x[i] for i in columns if i < len(x))}
        body = [(n, fields) for n, fields in rows[place:] if fields != rows[place][1]]
        named, listed = _under_header(rows[place][1], columns, body)
    else:
        if rows := _without_heading([(n, list(filter(None, fields))) for n, fields in rows]):
            _refuse_other_meanings(rows, weighted)
            _warn_of_header(rows)
        known = {n for n, _ in rows}
        named = from_rows(
            [tuple(fields[:2]) for _, fields in rows], False, _after_names(lines, rows)
        )
        listed = sum(len(fields) > 1 for _, fields in rows)
    dropped = [n for n, line in lines if n not in known and line.strip(",; \t")]
    return named._replace(dropped=dropped), listed


def _in_its_notation(lines: list[Line], weighted: bool) -> Listed:
    if branch := next((n for n, line in lines[:1000] if BRANCH.match(line)), None):
        raise ValueError(f"line {branch} is a branch of a drawn tree; give one edge a line, or DOT")
    sample = [re.sub(r'"[^"]*"|\s#\s.*', "x", line).strip() for _, line in lines[:1000]]
    arrows = [line for line in sample if ARROW.search(line)]
    if arrows and not any(re.search(r"[,;\t]\s*\S", x) for x in sample if not ARROW.search(x)):
        return _from_arrows(lines)
    if lines and all(re.match(r"\s*[^\s,;:]+ ?:(\s|$)", line) for _, line in lines):
        return _from_rules(lines)
    return _from_table(lines, weighted)


def _warn_of_twins(names: list[str]) -> None:
    first: dict[str, str] = {}
    for name in names:
        plain = unicodedata.normalize("NFKC", name).casefold().removesuffix(".")
        if (twin := first.setdefault(plain, name)) != name:
            log.warning(
                "%.40r and %.40r are read as two nodes; spell them alike if they are one",
                twin,
                name,
            )
            return


def read(text: str, weighted: bool) -> Listing:
    refuse_metis(text)
    lines = _lines(unicodedata.normalize("NFC", text))
    named, listed = _in_its_notation(lines, weighted)
    _warn_of_twins(named.names)
    return as_stated(text, named, listed)


def adjacency_matrix(text: str) -> Listing | None:
    """A square table. None, unless its labels or its size and diagonal tell it from edges."""
    try:
        table = [fields for _, fields in _rows(_lines(text))]
    except ValueError:
        return None
    names = [fields[0] for fields in table[1:]]
    top = table[0] if names else []
    # With a number in the corner, a first row that is like the first column is only symmetry.
    corner = len(top) == len(names) or not NUMBER.fullmatch("".join(top[:1]))
    if labelled := corner and top[-len(names) :] == names and len(set(names)) == len(names) > 0:
        table = [fields[1:] for fields in table[1:]]
    else:
        names = list(map(str, range(len(table))))
    if not table or any(len(row) != len(table) for row in table):
        return None
    cells = ((i, j, x) for i, row in enumerate(table) for j, x in enumerate(row))
    entries = {(names[i], names[j]): x for i, j, x in cells if not NO_EDGE.fullmatch(x)}
    plain = all(re.fullmatch(r"1(\.0*(e\+0+)?)?", x) for x in entries.values())
    if not labelled and (len(table) < 4 or not (plain or all(a != b for a, b in entries))):
        return None
    attributes = () if plain else ({"weight": x} for x in entries.values())
    return as_stated(text, from_rows([*zip(names), *entries], False, attributes), len(entries))
