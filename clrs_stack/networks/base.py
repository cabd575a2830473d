"""What the two networks share: their layers, and all that is built in between two steps."""

import itertools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import jraph
from flax import nnx
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from clrs_stack.spec import Spec, Written
from clrs_stack.stack import Stack
from clrs_stack.traces import Outputs, Snapshot, blank, blank_answer, hints_of, outputs_of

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

    written: tuple[Int[Array, " nodes"], ...]  # one for each of `Spec.written`
    named_at: Int[Array, " nodes"]  # the step at which the ordering pointer first named each node


class Progress(NamedTuple):
    """Where a network stands on one graph."""

    snapshot: Snapshot
    stack: Stack
    memory: Memory
    steps: Int[Array, ""]
    halted: Bool[Array, ""]
    nan: Bool[Array, ""]
    threshold: Float[Array, ""]  # the logit of halting over which it halts
    chances: Any = ()  # the snapshot as probabilities, for a network that passes those on

    @property
    def answer(self) -> Any:
        """The first output that is written on the way."""
        return self.memory.written[0]

    def outputs(self, spec: Spec) -> Outputs:
        return outputs_of(spec, self.memory.written, hints_of(spec, self.snapshot))


def _blank_memory(spec: Spec, nodes: int) -> Memory:
    written = tuple(blank_answer(output, nodes, jnp) for output in spec.written)
    return Memory(written, jnp.full(nodes, NEVER, jnp.int32))


def start(spec: Spec, graph: jraph.GraphsTuple, stack: Stack) -> Progress:
    first, no = jax.tree.map(jnp.asarray, blank(spec, graph, jnp)), jnp.bool(False)
    memory = _blank_memory(spec, graph.nodes.shape[0])
    return Progress(first, stack, memory, jnp.int32(0), no, no, jnp.float32(0))


def going(progress: Progress, max_steps: Any) -> Bool[Array, ""]:
    stopped = progress.halted | progress.nan | progress.stack.overflowed.any()
    return ~stopped & (progress.steps < max_steps)


def _write(output: Written, answer: Array, rows: Array, snapshot: Snapshot) -> Array:
    nodes, at, new = answer.shape[0], rows[output.a], snapshot.pointers[output.b]
    if output.swaps:
        at = jnp.stack([rows[output.a], rows[output.b]])
        new = answer.at[at[::-1]].get(mode="clip")
    writes = jnp.array(output.writes)[snapshot.mode] & (at < nodes).all()
    return answer.at[jnp.where(writes, at, nodes)].set(new, mode="drop")


def remember(spec: Spec, memory: Memory, snapshot: Snapshot, step: Array) -> Memory:
    written, named_at = memory
    rows = jnp.where(snapshot.pointers < 0, named_at.shape[0], snapshot.pointers)
    if spec.order is not None:
        named_at = named_at.at[rows[spec.order]].min(step, mode="drop")
    pairs = zip(spec.written, written, strict=True)
    return Memory(tuple(_write(*pair, rows, snapshot) for pair in pairs), named_at)


def advance(
    spec: Spec, progress: Progress, snapshot: Snapshot, stack: Stack, halt: Array, nan: Array
) -> Progress:
    # In JAX's 64-bit mode, a step gives wider types than a loop's carry has.
    snapshot = jax.tree.map(lambda new, old: new.astype(old.dtype), snapshot, progress.snapshot)
    steps = progress.steps + 1
    return progress._replace(
        snapshot=snapshot,
        stack=stack,
        memory=remember(spec, progress.memory, snapshot, steps),
        steps=steps,
        halted=halt > progress.threshold,
        nan=nan,
    )


def compare(spec: Spec, graph: jraph.GraphsTuple, memory: Memory, pointers: Array) -> Compared:
    """Under, equal or over, one-hot. All three are zero if a pointer names nothing."""
    outcomes = [jnp.zeros(0)]
    for a, b, places in spec.comparisons:
        pair = jnp.stack([pointers[a], pointers[b]])
        if places:
            sign = jnp.sign(pair[0] - pair[1])
        else:
            x, y = jnp.asarray(graph.globals["words"])[
                memory.written[0][pair] if spec.swaps else pair
            ]
            high, low = jnp.int32(x > y) - jnp.int32(x < y)
            sign = jnp.where(high, high, low)
        outcomes.append(jax.nn.one_hot(sign + 1, 3) * (pair >= 0).all())
    return jnp.concatenate(outcomes)


def replay(spec: Spec, traced: TracedGraph) -> tuple[Float[Array, "steps compared"], Memory]:
    """The comparisons after each snapshot of a true trace but its last, and the final memory."""

    def one(memory: Memory, given: tuple[Snapshot, Array]) -> tuple[Memory, Compared]:
        memory = remember(spec, memory, *given)
        return memory, compare(spec, traced.graph, memory, given[0].pointers)

    steps, nodes = traced.trace.states.shape
    counted = traced.trace, jnp.arange(steps, dtype=jnp.int32)
    memory, compared = lax.scan(one, _blank_memory(spec, nodes), counted)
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
