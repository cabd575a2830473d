"""GraphML and GEXF, in any namespace. A node that holds a graph is a node beside those inside."""

from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element, ParseError, fromstring

from adrnn_jax.base.graph_files.listing import (
    Attributes,
    Link,
    Listing,
    check_count,
    check_size,
    from_declared,
)

STRUCTURE = {"graph", "nodes", "node", "edges", "edge", "hyperedge", "locator"}


def _tag(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _root_and_graph(text: str, root_tag: str) -> tuple[Element, Element]:
    check_size(text.count("<node "), text.count("<edge "))
    try:
        root = fromstring(text.lstrip())
    except (ParseError, LookupError) as error:
        raise ValueError(f"is not whole XML ({error}); mend it there") from error
    if _tag(root) != root_tag:
        raise ValueError(f"opens with <{_tag(root)}> and not <{root_tag}>; save it as GraphML")
    if len(graphs := root.findall("{*}graph")) != 1:
        raise ValueError(f"has {len(graphs)} graphs; give one in each file")
    return root, graphs[0]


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


def _defaults(keys: list[Element], titles: dict[Any, str]) -> Attributes:
    said = ((titles[key.get("id")], key.findtext("{*}default")) for key in keys)
    return {title: default for title, default in said if default is not None}


def _graphml_attributes(root: Element, edges: list[Element]) -> Iterator[Attributes]:
    keys = [x for x in root.findall("{*}key") if x.get("for", "all") in ("edge", "all")]
    titles = {x.get("id"): x.get("attr.name", x.get("id", "")) for x in keys}
    defaults = _defaults(keys, titles)
    for edge in edges:
        data = {titles.get(x.get("key"), x.get("key", "")): x.text for x in edge}
        yield {**edge.attrib, **defaults, **data}


def _gexf_attributes(graph: Element, edges: list[Element]) -> Iterator[Attributes]:
    keys = graph.findall("{*}attributes[@class='edge']/{*}attribute")
    titles = {x.get("id"): x.get("title", "") for x in keys}
    # GEXF's own default, which Gephi relies on: it leaves out each weight of 1.
    one = {"weight": 1} if any("weight" in edge.attrib for edge in edges) else {}
    defaults = {**one, **_defaults(keys, titles)}
    for edge in edges:
        values = edge.findall("{*}attvalues/{*}attvalue")
        data = [(titles.get(x.get("for"), x.get("for", "")), x.get("value")) for x in values]
        if len(set(data)) > len(dict(data)):
            raise ValueError("has an edge whose values change over time; give those of one moment")
        own = {"weight": edge.get("weight")} if "weight" in edge.attrib else {}
        yield {**defaults, **dict(data), **own}


def graphml(text: str) -> Listing:
    root, graph = _root_and_graph(text, "graphml")
    parts = list(_parts(graph, "edgedefault"))
    nodes, links = [], []
    for tag, part, directed in parts:
        if tag == "graph":
            _check_count(part, "parse.nodes", "node")
            _check_count(part, "parse.edges", "edge")
        elif tag == "node":
            nodes.append((part.get("id"), None))
        elif tag == "edge":
            links.append(_link(part, part.get("directed", str(directed)).lower() in ("true", "1")))
    edges = [part for tag, part, _ in parts if tag == "edge"]
    return from_declared(nodes, links, parts[0][2], _graphml_attributes(root, edges))


def gexf(text: str) -> Listing:
    _, graph = _root_and_graph(text, "gexf")
    parts = list(_parts(graph, "defaultedgetype"))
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
    edges = [part for tag, part, _ in parts if tag == "edge"]
    return from_declared(nodes, links, parts[0][2], _gexf_attributes(graph, edges))
