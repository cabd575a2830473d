import inspect
import itertools
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from ml_collections import ConfigDict
from numpy.testing import assert_allclose

from adrnn_jax import ACT, CELLS, RULES, ConvGRUCell, LocRNNCell, Rounded, UniversalTransformerCell
from adrnn_jax.cells import GRID_CELLS


def load(data, name, module):
    for field in ("kernel", "scale", "bias"):
        if f"{name}.{field}" in data:
            parameter = getattr(module, field)
            parameter[...] = jnp.asarray(data[f"{name}.{field}"]).reshape(parameter.shape)


def assert_matches(ours, theirs, name):
    """To a part in 10,000 of each value, plus as much of the array's scale, since rounding errors
    pass from large entries to small ones. A gradient's scale may be far under 1.
    """
    largest = abs(theirs).max()
    scale = max(largest, min(1, 10 * largest))
    assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4 * scale, err_msg=name)


def states(cell, h0, steps):
    drive = cell.drive(h0)
    return jax.lax.scan(lambda s, _: (cell(s, drive),) * 2, cell.initial_state(h0), length=steps)[1]


def test_locrnn_with_act_matches_the_reference(reference):
    data, rngs = np.load(reference / "locrnn_act.npz"), nnx.Rngs(0)
    h0, (steps, *_, features) = jnp.asarray(data["h0"]), data["L"].shape
    sizes = {
        "kernel_size": len(data["W_to_L.kernel"]),
        "interneuron_kernel_size": len(data["W_to_S.kernel"]),
    }
    cell = LocRNNCell(h0.shape[-1], features, **sizes, norm="image", rngs=rngs)
    layer = ACT(cell, head_features=len(data["halt_conv.bias"]), rngs=rngs)
    modules = {"halt_conv": layer.head.conv, "halt_dense": layer.head.dense}
    for x, population, lateral in zip("LS", cell.populations, cell.lateral.convs, strict=True):
        modules |= {
            f"U_{x}": population.input_gate,
            f"U_{x}{x}": population.state_gate,
            f"W_{x}": population.feedforward,
            f"W_to_{x}": lateral,
            f"norm_U_{x}": population.input_gate_norm,
            f"norm_U_{x}{x}": population.state_gate_norm,
            f"norm_{x}": population.norm,
        }
    for name, module in modules.items():
        load(data, name, module)

    def loss(layer):
        out = layer(h0, max_steps=steps, differentiable=True)
        return jnp.square(out.output).mean() + 0.01 * out.ponder_cost.mean(), out

    (value, out), grads = jax.jit(jax.value_and_grad(loss, has_aux=True))(layer)
    long, short = states(cell, h0, steps)
    scores = jax.nn.sigmoid(jax.vmap(layer.head)(jnp.concatenate([0 * long[:1], long[:-1]]))).T
    place = np.arange(1, steps + 1) - out.steps[:, None]
    ours = {
        "L": long,
        "S": short,
        "weights": scores * (place < 0) + out.ponder_cost[:, None] * (place == 0),
        "h_act": out.output,
        "ponder_cost": out.ponder_cost.mean(),
        "loss": value,
        "grad.W_to_L.kernel": grads.cell.lateral.convs[0].kernel[...],
        "grad.halt_conv.kernel": grads.head.conv.kernel[...][None, None],
    }
    for name, array in ours.items():
        assert_matches(array, data[name], name)
    assert_matches(layer(h0, max_steps=steps).output, data["h_act"], "h_act, by while_loop")


def test_convgru_matches_the_reference(reference):
    data = np.load(reference / "convgru.npz")
    size, _, inputs, features = data["W_x.kernel"].shape
    cell = ConvGRUCell(inputs, features, size, norm="channel", rngs=nnx.Rngs(0))
    for name, from_input, from_state in zip(
        "zr", cell.from_input.convs, cell.gates.convs, strict=False
    ):
        halves = jnp.split(jnp.asarray(data[f"W_{name}.kernel"]), [inputs], axis=2)
        from_input.kernel[...], from_state.kernel[...] = halves
        from_input.bias[...] = jnp.asarray(data[f"W_{name}.bias"])
    load(data, "W_x", cell.from_input.convs[2])
    load(data, "W_h", cell.candidate.convs[0])
    norms = cell.update_norm, cell.reset_norm, cell.input_norm, cell.state_norm
    for name, norm in zip("zrxh", norms, strict=True):
        load(data, f"norm_W_{name}", norm)
    assert_matches(states(cell, jnp.asarray(data["h0"]), len(data["H"])), data["H"], "H")


def test_hconvgru_has_symmetric_gradients_and_reuses_its_last_norm():
    cell = CELLS["hconvgru"](3, 4, 3, norm_steps=2, rngs=nnx.Rngs(0))
    h0 = jax.random.normal(jax.random.key(0), (1, 5, 4, 3))
    grad = jax.jit(jax.grad(lambda cell: states(cell, h0, 3)[0].sum()))(cell).excitation.kernel[...]
    assert abs(grad).max() > 0
    assert_allclose(grad, grad.swapaxes(2, 3), atol=1e-6)
    cell.norms[3].bias[...] = cell.norms[3].bias[...].at[1].set(1.0)
    at = [cell((cell.drive(h0), jnp.full(1, t)), cell.drive(h0))[0] for t in (0.0, 1.0, 50.0)]
    assert not np.allclose(at[0], at[1])
    assert_allclose(at[1], at[2])


def test_every_cell_and_rule_documents_each_of_its_arguments():
    cells = CELLS | {"transformer": UniversalTransformerCell, "rounded": Rounded}
    for part in (cells | RULES).values():
        section = inspect.getdoc(part).partition("Args:\n")[2].partition("\n\n")[0]
        _, *arguments = inspect.signature(part.__init__).parameters
        assert sorted(re.findall(r"(?m)^ {4}(\w+): ", section)) == sorted(arguments), part


@pytest.mark.parametrize("name, rule", list(zip(GRID_CELLS, itertools.cycle(RULES))))
def test_every_cell_and_every_rule_keeps_the_contract(name, rule):
    """They meet only in the contract, so each is compiled with one partner."""
    options = ConfigDict(
        {"epsilon": 0.01, "head_features": 2, "initial_bias": 0.0, "floor": 0.0, "steps": 3}
    )
    rngs, small = nnx.Rngs(0), {"blocks": 1} if name == "resnet" else {}
    size = [] if name in ("relaxation", "transport", "latch", "exchange") else [3]
    layer = RULES[rule].from_config(CELLS[name](3, 4, *size, **small, rngs=rngs), options, rngs)
    h0 = np.random.default_rng(0).normal(size=(2, 4, 5, 3)).astype(np.float32)

    @jax.jit
    def everything(layer, h0):
        out, pull = jax.vjp(lambda h0: layer(h0, max_steps=5, differentiable=True).output, h0)
        return layer(h0, max_steps=5), out, pull(out.at[1].set(0))[0]

    inferred, scanned, grad = jax.device_get(everything(layer, h0))
    assert inferred.output.shape == (2, 4, 5, 4)
    assert ((inferred.steps >= 1) & (inferred.steps <= 5)).all()
    assert (inferred.halted | (inferred.steps == 5)).all()
    assert_allclose(inferred.output, scanned, atol=1e-4)
    assert 0 < abs(grad[0]).max() < np.inf
    assert not grad[1].any()  # the first example owes nothing to the second
    half = jax.eval_shape(lambda h0: layer(h0, max_steps=5), h0.astype(jnp.bfloat16))
    assert (half.output.dtype, half.mass.dtype) == (jnp.bfloat16, jnp.float32)
