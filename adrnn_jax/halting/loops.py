"""The two drivers of the halting step: a `while_loop` to infer, and a `scan` to differentiate."""

import functools

import jax
import numpy as np
from jax import lax
from jaxtyping import PyTree

from adrnn_jax.halting.step import Cap, Pondered, Step, advance, begin, running


def check_cap(max_steps: Cap) -> None:
    """Refuse a cap of any type whose value is known. Under a traced 0, no step is taken."""
    if not isinstance(max_steps, jax.core.Tracer):
        cap = np.asarray(max_steps)
        if not ((cap >= 1) & (cap == np.floor(cap))).all():
            raise ValueError(f"max_steps must be a whole number of at least 1, not {max_steps}")


def run_to_end(step: Step, carry: Pondered, max_steps: Cap, epsilon: float) -> Pondered:
    return lax.while_loop(
        lambda carry: running(carry, max_steps).any(),
        lambda carry: advance(step, carry, max_steps, epsilon),
        carry,
    )


def _scan(step: Step, carry: Pondered, max_steps: Cap, epsilon: float) -> Pondered:
    if isinstance(max_steps, jax.core.Tracer):
        raise TypeError("differentiable=True needs a static max_steps: it is a scan's length")

    # The checkpoint is outside the cond, so a step stores its carry and nothing else.
    @functools.partial(jax.checkpoint, prevent_cse=False)
    def body(carry: Pondered, _: None) -> tuple[Pondered, None]:
        work = functools.partial(advance, step, max_steps=max_steps, epsilon=epsilon)
        return lax.cond(running(carry, max_steps).any(), work, lambda same: same, carry), None

    return lax.scan(body, carry, length=int(max_steps))[0]


def act(
    step: Step,
    state: PyTree,
    *,
    max_steps: Cap,
    epsilon: float = 0.01,
    differentiable: bool = False,
) -> Pondered:
    """Repeat `step` on each example until its scores add up to 1 − ε.

    With scores p_t, outputs y_t and N = min{n: p_1 + … + p_n ≥ 1 − ε}, or the cap if that is
    sooner, the result is p_1 y_1 + … + p_{N−1} y_{N−1} + R y_N, where R = 1 − p_1 − … − p_{N−1}.

    >>> import jax.numpy as jnp
    >>> count = lambda n: (n + 1, n + 1, jnp.array([0.5, 0.25]))
    >>> out = act(count, jnp.zeros(2), max_steps=100)
    >>> out.steps.tolist(), out.output.tolist()
    ([2, 4], [1.5, 2.5])

    Args:
        step: maps a state to (next state, output, score). Each leaf has the batch first.
        state: the state before the first step.
        max_steps: the cap. It may be traced, unless `differentiable`.
        epsilon: lets a single step halt.
        differentiable: use a rematerialised scan, which has a reverse mode, in place of a
            `while_loop`. Both give the same result, and neither works on once all have halted.

    Returns:
        A `Pondered`, with the mixed output and each example's steps.

    References:
        Graves, Adaptive Computation Time for recurrent neural networks, 2016.
    """
    check_cap(max_steps)
    driver = _scan if differentiable else run_to_end
    return driver(step, begin(step, state), max_steps, epsilon)
