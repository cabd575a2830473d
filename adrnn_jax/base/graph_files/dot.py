"""Graphviz's DOT, by its published grammar, in linear time at any depth of nesting."""

import itertools
import re
from typing import TYPE_CHECKING, Any, NamedTuple

from adrnn_jax.base.graph_files.listing import Listing, check_size, from_rows
from adrnn_jax.base.graph_files.weights import OTHER, rank

if TYPE_CHECKING:
    import lark

GRAMMAR = r"""
    start: "strict"i? (GRAPH | DIGRAPH) [id] body ";"?
    body: "{" (chain | setting | ";")* "}"
    setting: (GRAPH | "node"i | EDGE) attributes+ | id "=" id
    chain: _end (ARROW _end)* attributes*
    _end: nodes | subgraph
    nodes: node ("," node)*
    node: id (":" id)*
    subgraph: ("subgraph"i id?)? body
    attributes: "[" (attribute (";" | ",")?)* "]"
    attribute: id ["=" id]
    id: NAME | HTML | QUOTED ("+" QUOTED)*

    GRAPH: "graph"i
    DIGRAPH: "digraph"i
    EDGE: "edge"i
    ARROW: "->" | "--"
    NAME: /([\w.]|[^\s!-~])+|(?<![\w.])-[\d.]+(?![\w.])/
    QUOTED: /"(\\.|[^"\\])*+"/s
    HTML: /<([^<>]|<([^<>]|<[^<>]*+>)*+>)*+>/
    %ignore /\s+|(#|\/\/)[^\n]*|\/\*.*?\*\//s
"""


class _Defaults(NamedTuple):
    """`edge [weight=2]` holds for the later edges within its braces."""

    first_edge: int
    attributes: dict[str, str]


def _merged(parts: list) -> dict[str, str]:
    return {key: x for part in parts if isinstance(part, dict) for key, x in part.items()}


class _Reader:
    """Called as each rule is parsed. Nodes and subgraphs become ranges of `mentions`."""

    def __init__(self) -> None:
        self.mentions: list[str] = []
        self.edges: list[tuple[str, str]] = []
        self.edge_attributes: list[dict[str, str]] = []
        self.arrows: set[str] = set()
        self.subgraphs: set[str] = set()
        self.reopened: set[range] = set()

    def _since(self, parts: list) -> range:
        spans = (part for part in parts if isinstance(part, range))
        return range(next((x.start for x in spans), len(self.mentions)), len(self.mentions))

    nodes = _since

    def body(self, parts: list) -> range:
        settings = [part for part in parts if isinstance(part, _Defaults)]
        defaults: dict[str, str] = {}
        for this, after in itertools.pairwise([*settings, _Defaults(len(self.edges), {})]):
            defaults |= this.attributes
            span = slice(this.first_edge, after.first_edge)
            self.edge_attributes[span] = [defaults | own for own in self.edge_attributes[span]]
        return self._since(parts)

    attribute = tuple

    def attributes(self, pairs: list[tuple[str, str]]) -> dict[str, str]:
        """Other numbers, such as `penwidth`, say only how to draw."""
        return {key: x for key, x in pairs if rank(key) != OTHER}

    def setting(self, parts: list) -> _Defaults | None:
        given = _merged(parts) if getattr(parts[0], "type", "") == "EDGE" else {}
        return _Defaults(len(self.edges), given) if given else None

    def id(self, tokens: "list[lark.Token]") -> str:
        name = "".join(token if token.type == "NAME" else token[1:-1] for token in tokens)
        return re.sub(r'\\(")|\\\n|(\\\\)', r"\1\2", name) if "\\" in name else name

    def node(self, name_and_ports: list[str]) -> range:
        self.mentions.append(name_and_ports[0])
        return range(len(self.mentions) - 1, len(self.mentions))

    def subgraph(self, parts: list) -> range:
        *name, span = parts
        if self.subgraphs.intersection(name):
            self.reopened.add(span)
        self.subgraphs.update(name)
        return span

    def chain(self, parts: list) -> range:
        self.arrows.update(part for part in parts if isinstance(part, str))
        given = _merged(parts)
        for ends in itertools.pairwise(part for part in parts if isinstance(part, range)):
            if self.reopened.intersection(ends):
                raise ValueError("has an edge to a subgraph that was opened before; name its nodes")
            tails, heads = (dict.fromkeys(self.mentions[end.start : end.stop]) for end in ends)
            check_size(0, len(self.edges) + len(tails) * len(heads))
            self.edges += itertools.product(tails, heads)
            self.edge_attributes += [given] * (len(tails) * len(heads))
        return self._since(parts)

    def start(self, parts: list) -> Listing:
        undirected = parts[0].type == "GRAPH"
        if ("->" if undirected else "--") in self.arrows:
            raise ValueError("has an edge of the other kind; write -> in a digraph, -- in a graph")
        rows = [*zip(dict.fromkeys(self.mentions)), *self.edges]
        return from_rows(rows, undirected, self.edge_attributes)


def read(text: str) -> Listing:
    import lark  # slow to import, and only DOT needs it

    parser: Any = lark.Lark(GRAMMAR, parser="lalr", lexer="basic", transformer=_Reader())
    try:
        return parser.parse(text)
    except lark.UnexpectedInput as error:
        rest = text[error.pos_in_stream :][:20].partition("\n")[0]
        cut = isinstance(error, lark.UnexpectedToken) and error.token.type == "$END"
        raise ValueError(
            f"{'ends early' if cut else f'has {rest!r}'} in line {error.line}; give one whole "
            "graph, with quotes around any name that is not a word or a number"
        ) from error
