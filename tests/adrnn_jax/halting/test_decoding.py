"""Generation from a cache gives what the whole pass gives."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from numpy.testing import assert_allclose, assert_array_equal

from adrnn_jax import ACT, AttentionCell, Cell, PonderNet, UniversalTransformerCell

TOKENS = 3 * np.random.default_rng(0).normal(size=(2, 12, 8)).astype(np.float32)


class Block(AttentionCell):
    features = 8

    def __init__(self, rngs, decode=False):
        self.attention = nnx.MultiHeadAttention(2, 8, decode=decode, rngs=rngs)

    def entry(self, x):
        return jnp.tanh(x)

    def attend(self, x, entries, visible):
        return x + self.attention(x, entries, mask=visible[:, None])


class Counted(AttentionCell):
    """A token is its own halting logit."""

    features = 1

    def __init__(self, calls):
        self.count = calls.append

    def entry(self, x):
        return x

    def attend(self, x, entries, visible):
        jax.debug.callback(lambda: self.count(1))
        return x


def by_token(cell, rule=ACT):
    return rule(cell, initial_bias=-1.0, per_position=True, rngs=nnx.Rngs(1))


def transformer(**options):
    return UniversalTransformerCell(8, 2, **{"causal": True} | options, rngs=nnx.Rngs(0))


@pytest.mark.parametrize(
    "rule, cell", [(ACT, transformer), (PonderNet, lambda: Block(nnx.Rngs(0)))]
)
def test_unequal_prompts_and_then_single_tokens_give_the_whole_pass(rule, cell):
    layer, mask = by_token(cell(), rule), np.ones((2, 12), bool)
    mask[0, :2] = mask[1, 3:5] = mask[1, 8] = False
    tokens = np.where(mask[..., None], TOKENS, np.nan)

    @jax.jit
    def both(layer, tokens):
        def one(cache, token):
            out, cache = layer.decode(token[0][:, None], cache, mask=token[1][:, None])
            return cache, (out.output[:, 0], out.steps[:, 0])

        cache = layer.init_cache(batch=2, length=10, max_steps=6)
        prompt, cache = layer.decode(tokens[:, :5], cache, mask=mask[:, :5])
        cache, rest = jax.lax.scan(one, cache, (tokens[:, 5:].swapaxes(0, 1), mask[:, 5:].T))
        pairs = zip((prompt.output, prompt.steps), rest, strict=True)
        joined = [jnp.concatenate([a, b.swapaxes(0, 1)], 1) for a, b in pairs]
        return *joined, cache.filled, layer(tokens, max_steps=6, mask=mask)

    output, steps, filled, whole = jax.device_get(both(layer, tokens))
    assert (np.diff(steps[0, 4:]) > 1).any()  # so a token reads one that halted before it
    assert_array_equal(steps, whole.steps)
    assert_allclose(output, whole.output, atol=1e-4, equal_nan=False)
    assert filled.tolist() == [10, 9]


def test_a_token_costs_its_own_steps_and_a_full_cache_is_an_error():
    calls = []
    layer = ACT(
        Counted(calls), head_features=1, initial_bias=0, per_position=True, rngs=nnx.Rngs(0)
    )
    layer.head.conv.kernel[...] = -jnp.ones((1, 1))
    decode = jax.jit(layer.decode)
    cache = layer.init_cache(batch=1, length=2, max_steps=50)
    for score, steps in [(0.3, 4), (0.6, 2)]:
        calls.clear()
        out, cache = decode(token := np.full((1, 1, 1), np.log(score / (1 - score))), cache)
        jax.effects_barrier()
        assert out.steps.item() == len(calls) == steps
    with pytest.raises(ValueError, match="cache is full"):
        layer.decode(token, cache)
    quiet = by_token(Block(nnx.Rngs(0)))
    with pytest.raises(Exception, match="cache is full"):  # even if the new cache is not used
        jax.jit(lambda: quiet.decode(TOKENS, quiet.init_cache(2, 11, 2))[0].output)().tolist()


def test_an_export_decodes_as_the_layer_does_and_marks_what_has_no_room():
    layer = by_token(transformer())
    cache, decode = layer.init_cache(2, 3, 4), jax.jit(layer.decode)
    exported = jax.export.export(decode, platforms=("cpu", "cuda", "tpu"))(TOKENS[:, :2], cache)
    program = jax.export.deserialize(exported.serialize())
    first, cache = program.call(TOKENS[:, :2], cache)
    second, cache = program.call(TOKENS[:, 2:4], cache)
    output = np.concatenate([first.output, second.output], 1)
    assert_allclose(output[:, :3], layer(TOKENS[:, :3], max_steps=4).output, atol=1e-4)
    assert np.isnan(output[:, 3]).all() and not second.halted[:, 1].any()


def test_what_a_cache_cannot_serve_gets_a_remedy():
    class Doubled(UniversalTransformerCell):
        def __call__(self, state, drive):
            return super().__call__(super().__call__(state, drive), drive)

    class Flax(Cell):
        features = 8

        def __init__(self):
            self.attention = Block(nnx.Rngs(0), decode=True).attention
            self.attention.init_cache((2, 12, 8))

        def __call__(self, state, drive):
            return self.attention(state)

    for layer, remedy in [
        (by_token(transformer(causal=False)), "causal=True"),
        (ACT(transformer(), rngs=nnx.Rngs(0)), "per_position=True"),
        (by_token(Doubled(8, 2, causal=True, rngs=nnx.Rngs(0))), "entry and attend"),
        (by_token(transformer(dropout=0.1)), "eval"),
    ]:
        with pytest.raises(ValueError, match=remedy):
            jax.eval_shape(lambda x=layer: x.decode(TOKENS, x.init_cache(2, 12, 3)))
    with pytest.raises(ValueError, match="init_cache and decode"):
        by_token(Flax())(TOKENS[:, :1], max_steps=2)


@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.usefixtures("on_a_cpu")
def test_a_step_makes_no_copy_of_the_cache(batch):
    layer = by_token(transformer())
    cache = layer.init_cache(batch, length=256, max_steps=32)
    decode = jax.jit(lambda layer, token, cache: layer.decode(token, cache), donate_argnums=2)
    memory = decode.lower(layer, jnp.ones((batch, 1, 8)), cache).compile().memory_analysis()
    assert memory.temp_size_in_bytes < cache.entries[0].nbytes / 2


@pytest.mark.parametrize(
    "rule, cell", [(ACT, transformer), (PonderNet, lambda: Block(nnx.Rngs(0)))]
)
def test_sequences_that_generate_at_their_own_pace_give_the_whole_pass(rule, cell, monkeypatch):
    monkeypatch.setattr("adrnn_jax.halting.cache.SHORTEST", 6)  # so that it is cut to three lengths
    layer, mask = by_token(cell(), rule), np.arange(3) < np.array([[3], [1]])

    def feed(count, output):
        token = jnp.tanh(output) + jnp.asarray(TOKENS)[np.arange(2), count][:, None]
        return count + 1, token, (output, token)

    @jax.jit
    def run(layer):
        _, cache = layer.decode(TOKENS[:, :3], layer.init_cache(2, 13, 6), mask=mask)
        out, cache = layer.generate(feed, jnp.zeros(2, int), TOKENS[:, 3:4], cache, tokens=9)
        last, cache = layer.decode(out.output[1][:, -1:], cache)
        tokens = jnp.hstack([TOKENS[:, :4], out.output[1]])
        whole = layer(tokens, max_steps=6, mask=np.c_[mask, np.ones((2, 10), bool)])
        return out, last, cache.filled, whole

    out, last, filled, whole = run(layer)
    assert filled.tolist() == [13, 11] and (out.steps[0] != out.steps[1]).any()
    assert_array_equal(np.c_[out.steps, last.steps], whole.steps[:, 3:])
    assert_allclose(np.hstack([out.output[0], last.output]), whole.output[:, 3:], atol=1e-4)
    with pytest.raises(ValueError, match="the cache is full"):
        layer.generate(feed, jnp.zeros(2, int), TOKENS[:, :1], layer.init_cache(2, 3, 6), tokens=4)
