"""What a loop needs on a mesh, where an array's type says how it lies on the devices.

Under explicit sharding the type has the array's sharding, and inside `jax.shard_map` the mesh axes
along which it varies. A loop's carry must start with the type that the loop gives it.
"""

import contextlib
import itertools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.sharding import NamedSharding, PartitionSpec
from jaxtyping import Array, ArrayLike, Bool, PyTree


def _varying(x: Any) -> frozenset[str]:
    return jax.typeof(x).manual_axis_type.varying


def sharding_of(x: Any) -> NamedSharding | None:
    """The sharding in the type of `x`, if there is a mesh with explicit axes."""
    sharding = jax.typeof(x).sharding
    return sharding if sharding.mesh.explicit_axes else None


def anywhere(flags: Bool[Array, "..."]) -> Bool[Array, ""]:
    """Whether any is set on any device. A step may communicate, so all must take the same ones."""
    axes = tuple(sorted(_varying(flags)))
    return lax.psum(jnp.int32(flags.any()), axes) > 0 if axes else flags.any()


def typed_as(x: Array, like: Any) -> Array:
    if sharding_of(like) not in (None, sharding_of(x)):
        x = jax.sharding.reshard(x, sharding_of(like))
    axes = tuple(sorted(_varying(like) - _varying(x)))
    return lax.pcast(x, axes, to="varying") if axes else x


def following(x: Array, leader: Array) -> Array:
    """`x`, with its axes sharded as those of `leader`, unless they are."""
    if not (theirs := sharding_of(leader)) or not any(theirs.spec):
        return x
    pairs = itertools.zip_longest(jax.typeof(x).sharding.spec, theirs.spec)
    spec = PartitionSpec(*(own or other for own, other in pairs))
    return jax.sharding.reshard(x, NamedSharding(theirs.mesh, spec))


def where(flags: Array, chosen: ArrayLike, other: ArrayLike) -> Array:
    """`jnp.where`, which by itself refuses arrays of one shape that are sharded differently."""
    arrays = flags, chosen, other
    if not any(any(jax.typeof(x).sharding.spec) for x in arrays):
        return jnp.where(*arrays)
    dtype = jnp.result_type(chosen, other)
    flags, chosen, other = jnp.broadcast_arrays(*arrays)
    flags = following(following(flags, chosen), other)
    return jnp.where(flags, following(chosen, flags), following(other, flags)).astype(dtype)


def settle(body: Callable[[PyTree], PyTree], carry: PyTree) -> PyTree:
    """`carry`, with the types that it has after `body` has run again and again."""
    leaves = jax.tree.leaves(carry)
    if not any(sharding_of(x) or _varying(x) for x in leaves):
        return carry
    for _ in leaves:  # a pass takes a type at least one leaf further
        before = jax.tree.map(jax.typeof, carry)
        carry = jax.tree.map(typed_as, carry, jax.eval_shape(body, carry))
        if jax.tree.leaves(before) == [jax.typeof(x) for x in jax.tree.leaves(carry)]:
            break
    return carry


def mesh_of(tree: PyTree) -> contextlib.AbstractContextManager:
    """Outside `jit`, JAX can make a sharded array only under `set_mesh`. Enter that of `tree`."""
    for x in jax.tree.leaves(tree) if jax.sharding.get_abstract_mesh().empty else ():
        if isinstance(x, jax.Array) and not isinstance(x, jax.core.Tracer) and sharding_of(x):
            return _outside_jit(x)
    return contextlib.nullcontext()


def _outside_jit(x: Any) -> contextlib.AbstractContextManager:
    traced = isinstance(jnp.zeros(()), jax.core.Tracer)
    return contextlib.nullcontext() if traced else jax.set_mesh(x.sharding.mesh)
