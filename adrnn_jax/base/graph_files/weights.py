"""The one rule, for every format, that says which attribute of the edges is their weight."""

import functools
import logging
import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from adrnn_jax.base.files import listed
from adrnn_jax.base.graph_files.listing import Attributes, Listing

log = logging.getLogger("adrnn")
# What an attribute's name says of it, from the likeliest weight to none.
WEIGHT, MEASURE, VALUE, LABEL, OTHER, NEVER = range(6)
NAMES = {"weight": WEIGHT, "weights": WEIGHT, "w": MEASURE, "value": VALUE, "label": LABEL}
MEASURES = re.compile(
    r"\b((edge)?weight|length|len|cost|distance|dist|(travel)?time|duration|price|km|mile"
    r"|metre|meter|second|minute|hour)s?\b"
)
IDENTIFIERS = re.compile(
    r"\b(id|fid|osmid|key|index|unnamed|type|directed|timestamp|date|year)\b|^(source|target)"
)
NUMERIC = re.compile(r"[-+−]?([\d.,]+(e[-+]?\d+)?|nan|inf(inity)?)", re.I)  # or meant to be


def unnamed(fields: Sequence[str], first: int) -> Attributes:
    """The fields of a line from `first` on. One alone is the weight."""
    if len(fields) == first + 1:
        return {"weight": fields[first]}
    return {f"column {i}": x for i, x in enumerate(fields[first:], first + 1)}


@functools.lru_cache(1024)
def rank(name: str) -> int:
    words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z\d])", " ", name).lower().strip()
    if words in NAMES or MEASURES.search(words):
        return NAMES.get(words, MEASURE)
    return NEVER if IDENTIFIERS.search(words) else OTHER


def _is_numeric(column: list[Any]) -> bool:
    """Most are, so that a stray word among weights is met, and a road named 66 is no weight."""
    given = [str(x).strip() for x in column if x not in (None, "")]
    return 2 * sum(1 for x in given if NUMERIC.fullmatch(x)) >= len(given)


def _chosen(attributes: list[Attributes]) -> str | None:
    names = dict.fromkeys(key for x in attributes for key in x if x[key] not in (None, ""))
    for level in range(NEVER):
        alike = [name for name in names if rank(name) == level]
        numeric = [name for name in alike if _is_numeric([x.get(name) for x in attributes])]
        # A name such as length is chosen even over words, which are then refused.
        found = numeric or (alike if level <= MEASURE else [])
        if found[1:]:
            raise ValueError(
                f"has several attributes that could be the weight, {listed(map(repr, found)):.200}"
                "; name one of them weight, or keep only one"
            )
        if found and level == OTHER:
            log.warning("%.40r is taken for the weights, as the edges' only number", found[0])
        if found:
            return found[0]
    return None


def _number(value: Any) -> float:
    try:
        return float(str(value).replace("−", "-"))  # as text, so that true is no number
    except ValueError:
        return math.nan


def weights_of(listing: Listing) -> Float[np.ndarray, " edges"] | None:
    attributes = list(listing.attributes)
    if (name := _chosen(attributes)) is None:
        return None
    weights = np.array([_number(x.get(name)) for x in attributes])
    if len(bad := np.flatnonzero(~np.isfinite(weights))):
        value = attributes[bad[0]].get(name)
        source, target = (listing.names[end] for end in listing.edges[bad[0]])
        said = "nothing" if value in (None, "") else repr(str(value))
        raise ValueError(
            f"has {said:.30} for {name!r:.30} on the edge from {source!r:.40} to {target!r:.40}; "
            "give every edge a finite number, with a point for decimals and no unit"
        )
    return weights
