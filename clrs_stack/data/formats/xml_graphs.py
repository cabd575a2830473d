"""GraphML and GEXF, in any namespace. A node that holds a graph is a node beside those inside."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError, fromstring

from clrs_stack.named import Link, NamedGraph, check_count, check_size, from_declared

STRUCTURE = {"graph", "nodes", "node", "edges", "edge", "hyperedge", "locator"}


def _tag(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _graph(text: str, root_tag: str) -> Element:
    check_size(text.count("<node "), text.count("<edge "))
    try:
        root = fromstring(text.lstrip())
    except (ParseError, LookupError) as error:
        raise ValueError(f"is not whole XML ({error}); mend it there") from error
    if _tag(root) != root_tag:
        raise ValueError(f"opens with <{_tag(root)}> and not <{root_tag}>; save it as GraphML")
    if len(graphs := root.findall("{*}graph")) != 1:
        raise ValueError(f"has {len(graphs)} graphs; give one in each file")
    return graphs[0]


def _parts(graph: Element, default: str) -> Iterator[tuple[str, Element, bool]]:
    """In order, at any depth: each part's tag, itself, and whether edges are directed there."""
    waiting = [(graph, False)]
    while waiting:
        part, directed = waiting.pop()
        if default in part.attrib:
            directed = part.attrib[default].lower() == "directed"
        if _tag(part) in ("hyperedge", "locator"):
            raise ValueError(f"has a <{_tag(part)}>; give plain edges, in the file itself")
        yield _tag(part), part, directed
        waiting += [(inner, directed) for inner in reversed(part) if _tag(inner) in STRUCTURE]


def _check_count(holder: Element, attribute: str, tag: str) -> None:
    if attribute in holder.attrib:
        found = (len(holder.findall(f"{path}{{*}}{tag}")) for path in ("", ".//"))
        check_count(f"{tag}s", int(holder.attrib[attribute]), *found)


def _link(edge: Element, directed: bool) -> Link:
    return Link(edge.get("source"), edge.get("target"), directed)


def graphml(text: str) -> NamedGraph:
    parts = list(_parts(_graph(text, "graphml"), "edgedefault"))
    nodes, links = [], []
    for tag, part, directed in parts:
        if tag == "graph":
            _check_count(part, "parse.nodes", "node")
            _check_count(part, "parse.edges", "edge")
        elif tag == "node":
            nodes.append((part.get("id"), None))
        elif tag == "edge":
            links.append(_link(part, part.get("directed", str(directed)).lower() in ("true", "1")))
    return from_declared(nodes, links, directed=parts[0][2])


def gexf(text: str) -> NamedGraph:
    parts = list(_parts(_graph(text, "gexf"), "defaultedgetype"))
    nodes, links = [], []
    for tag, part, directed in parts:
        if tag in ("nodes", "edges"):
            _check_count(part, "count", tag.removesuffix("s"))
        elif tag == "node":
            nodes.append((part.get("id"), part.get("label")))
        elif tag == "edge":
            kind = part.get("type", "directed" if directed else "undirected").lower()
            if kind not in ("directed", "undirected", "mutual"):
                raise ValueError(f"has an edge of type {kind!r:.30}; give directed or undirected")
            links.append(_link(part, kind == "directed"))
    return from_declared(nodes, links, directed=parts[0][2])
