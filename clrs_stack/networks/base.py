"""What the two networks share: their layers, and all that is built in between two steps."""

import itertools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import jraph
from flax import nnx
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from clrs_stack.spec import Spec
from clrs_stack.stack import Stack
from clrs_stack.traces import Snapshot, blank, blank_answer

Real = Bool[Array, " nodes"]  # False for padding
Losses = dict[str, Float[Array, ""]]
Compared = Float[Array, " 3*comparisons"]
NEVER = 2**31 - 1


class TracedGraph(NamedTuple):
    """One padded graph with its trace, which opens with the blank snapshot."""

    graph: Any
    trace: Snapshot
    steps: Any  # how many snapshots are real
    seed: Any


class Memory(NamedTuple):
    """What the snapshots so far have left behind."""

    answer: Int[Array, " nodes"]
    named_at: Int[Array, " nodes"]  # the step at which the ordering pointer first named each node


class Progress(NamedTuple):
    """Where a network stands on one graph."""

    snapshot: Snapshot
    stack: Stack
    memory: Memory
    steps: Int[Array, ""]
    halted: Bool[Array, ""]
    nan: Bool[Array, ""]
    chances: Any = ()  # the snapshot as probabilities, for a network that passes those on

    @property
    def answer(self) -> Any:
        return self.memory.answer


def _blank_memory(spec: Spec, nodes: int) -> Memory:
    return Memory(blank_answer(spec, nodes, jnp), jnp.full(nodes, NEVER, jnp.int32))


def start(spec: Spec, nodes: int, stack: Stack) -> Progress:
    first, no = jax.tree.map(jnp.asarray, blank(spec, nodes, jnp)), jnp.bool(False)
    return Progress(first, stack, _blank_memory(spec, nodes), jnp.int32(0), no, no)


def going(progress: Progress, max_steps: Any) -> Bool[Array, ""]:
    stopped = progress.halted | progress.nan | progress.stack.overflowed.any()
    return ~stopped & (progress.steps < max_steps)


def remember(spec: Spec, memory: Memory, snapshot: Snapshot, step: Array) -> Memory:
    answer, named_at = memory
    nodes = answer.shape[0]
    rows = jnp.where(snapshot.pointers < 0, nodes, snapshot.pointers)
    if spec.order is not None:
        named_at = named_at.at[rows[spec.order]].min(step, mode="drop")
    a, b = spec.written
    at, new = rows[a], snapshot.pointers[b]
    if spec.swaps:
        at = jnp.stack([rows[a], rows[b]])
        new = answer.at[at[::-1]].get(mode="clip")
    writes = jnp.array(spec.writes)[snapshot.mode] & (at < nodes).all()
    return Memory(answer.at[jnp.where(writes, at, nodes)].set(new, mode="drop"), named_at)


def advance(
    spec: Spec, progress: Progress, snapshot: Snapshot, stack: Stack, over: Array, nan: Array
) -> Progress:
    steps = progress.steps + 1
    return Progress(
        snapshot, stack, remember(spec, progress.memory, snapshot, steps), steps, over, nan
    )


def compare(spec: Spec, graph: jraph.GraphsTuple, answer: Array, pointers: Array) -> Compared:
    """Under, equal or over, one-hot. All three are zero if a pointer names nothing."""
    outcomes = [jnp.zeros(0)]
    for a, b, places in spec.comparisons:
        pair = jnp.stack([pointers[a], pointers[b]])
        if places:
            sign = jnp.sign(pair[0] - pair[1])
        else:
            x, y = jnp.asarray(graph.globals)[answer[pair] if spec.swaps else pair]
            high, low = jnp.int32(x > y) - jnp.int32(x < y)
            sign = jnp.where(high, high, low)
        outcomes.append(jax.nn.one_hot(sign + 1, 3) * (pair >= 0).all())
    return jnp.concatenate(outcomes)


def replay(spec: Spec, traced: TracedGraph) -> tuple[Float[Array, "steps compared"], Memory]:
    """The comparisons after each snapshot of a true trace but its last, and the final memory."""

    def one(memory: Memory, given: tuple[Snapshot, Array]) -> tuple[Memory, Compared]:
        memory = remember(spec, memory, *given)
        return memory, compare(spec, traced.graph, memory.answer, given[0].pointers)

    steps, nodes = traced.trace.states.shape
    memory, compared = lax.scan(one, _blank_memory(spec, nodes), (traced.trace, jnp.arange(steps)))
    return compared[:-1], memory


def width(classes: int) -> int:
    """Of a class's one-hot code. One class says nothing, and so takes no room."""
    return classes if classes > 1 else 0


def likeliest(logits: Float[Array, "*batch classes"]) -> Int[Array, "*batch"]:
    return logits.argmax(-1) if logits.shape[-1] else jnp.zeros(logits.shape[:-1], jnp.int32)


def has_nan(logits: Any) -> Bool[Array, ""]:
    return jnp.stack([jnp.isnan(x).any() for x in jax.tree.leaves(logits)]).any()


def mlp(*widths: int, rngs: nnx.Rngs) -> nnx.Sequential:
    linears = [nnx.Linear(*pair, rngs=rngs) for pair in itertools.pairwise(widths)]
    return nnx.Sequential(*[layer for linear in linears for layer in (nnx.relu, linear)][1:])


def pool(x: Float[Array, "nodes features"], real: Real) -> Float[Array, " features"]:
    return x.max(0, where=real[:, None], initial=-jnp.inf)
