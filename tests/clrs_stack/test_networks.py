import jax
import jax.numpy as jnp
import networkx as nx
import numpy as np
import optax
import pytest
from flax import nnx
from numpy.testing import assert_allclose, assert_array_equal

from adrnn_jax import build_model, load_model
from adrnn_jax.harness.config.loading import load_config
from adrnn_jax.harness.config.schema import checked_task
from clrs_stack import graphs, traces
from clrs_stack.algorithms.dfs import DFS
from clrs_stack.data import families
from clrs_stack.data.families import FAMILIES
from clrs_stack.graphs import Graph
from clrs_stack.networks import inference
from clrs_stack.networks.processor import Processor


def smoke(spec, **settings):
    task = checked_task(load_config(f"{spec}:smoke", list(settings.items())))
    return task, task.build(nnx.Rngs(0))


@pytest.mark.parametrize("stack", ["graph", "node"])
def test_padding_does_not_change_the_papers_network(stack):
    _, model = smoke("dfs_stack", **{"model.stack": stack})
    graph = families.sample((0,), 1, "paper", 5)
    tight, loose = (inference.run(model, graphs.padded(graph, n, n * n), 4) for n in (5, 8))
    assert_array_equal(tight.answer, loose.answer[:5])
    assert_allclose(tight.chances.pointers, loose.chances.pointers[:, :5], atol=1e-5)


def test_the_processor_has_the_values_and_gradients_of_its_equations():
    def plain(p, real, adjacency, nodes, context):
        terms = p.sender(nodes)[None] + p.receiver(nodes)[:, None] + p.context(context)
        messages = p.message(nnx.relu(terms + adjacency[..., None] * p.edge[...]))
        heard = jnp.where(real[None, :, None], messages, -jnp.inf).max(1)
        return p.norm(nnx.relu(p.own(nodes) + p.heard(heard)))

    rng, processor = np.random.default_rng(0), Processor(8, nnx.Rngs(0))
    processor = jax.tree.map(lambda x: x + rng.normal(0, 0.1, x.shape), processor)
    graph = np.arange(6) < 4, np.float32(rng.random((6, 6)) < 0.5)
    inputs = processor, rng.normal(size=(6, 8)), rng.normal(size=8)

    def results(apply):
        loss = jax.value_and_grad(lambda x: jnp.sin(apply(x[0], *graph, *x[1:])).sum())
        return jax.jit(loss)(inputs)

    jax.tree.map(
        lambda a, b: assert_allclose(a, b, atol=1e-4), *map(results, (Processor.__call__, plain))
    )


@pytest.mark.parametrize("spec", ["dfs_stack", "dfs_exact"])
def test_a_loss_ignores_its_neighbours_and_reaches_the_unlabelled_writer(spec):
    task, model = smoke(spec)
    if spec == "dfs_stack":
        model.graph_decoder.bias[...] = model.graph_decoder.bias[...].at[2].set(50)  # always push
    batch, other = task.batch(0, range(3), None), task.batch(1, range(3), None)
    mixed = jax.tree.map(lambda a, b: np.concatenate([a[:1], b[1:]]), batch, other)
    first = jax.jit(
        jax.value_and_grad(lambda model, batch: jax.vmap(model.losses)(batch)["pointers"][0])
    )
    (loss, grads), (same, _) = first(model, batch), first(model, mixed)
    assert loss == same
    assert 0 < optax.tree.norm(grads.writer) < np.inf


def test_the_shipped_network_is_exact_and_needs_its_stack(one_shape):
    model = load_model("stack-dfs")
    sample = [families.sample((9,), 0, family, 40) for family in FAMILIES] + [Graph.of(1, [])]
    for graph in sample:
        last = inference.search(model, graph)
        assert DFS.check(graph, last.answer)
        assert (last.halted, last.steps) == (True, 3 * graph.n)
    model.zero_stack = True
    assert not any(DFS.check(graph, inference.search(model, graph).answer) for graph in sample[2:5])


@pytest.mark.usefixtures("on_a_cpu")
def test_inference_memory_is_linear_in_nodes_and_edges():
    def memory(n):
        padded = inference.in_bucket(families.sample((0,), 0, "path", n))
        usage = inference.run.lower(load_model("stack-dfs"), padded, 1).compile().memory_analysis()
        return usage.temp_size_in_bytes + usage.output_size_in_bytes

    assert memory(8192) < 9 * memory(1024)


GRAPHS = {"train.families": "sparse", "test.families": "sparse"}
ROWS = {"train.families": "random", "test.families": "random"}
SMALL = {
    "dfs_exact": GRAPHS,
    "dfs_stack": GRAPHS,
    "scc_exact": GRAPHS,
    "quicksort_exact": ROWS,
}
SLOW = [pytest.param(spec, marks=pytest.mark.slow) for spec in ("scc_exact", "quicksort_exact")]


@pytest.mark.parametrize("spec", ["dfs_exact", "dfs_stack", *SLOW])
def test_each_network_learns_small_inputs_and_when_to_stop(fit, spec):
    settings = {"train.steps": "300", "train.sizes": "4", "test.sizes": "4", "test.examples": "30"}
    task = checked_task(load_config(spec, list((settings | SMALL[spec]).items())))
    examples = next(iter(task.test_sets().values()))
    untrained, trained = (
        np.mean([r["correct"] and r["halted"] for r in task.score(model, examples, None)])
        for model in fit(task)
    )
    assert untrained < 0.3
    assert trained > 0.8


@pytest.mark.parametrize("config", ["bridges_exact", "quickselect_exact"])
def test_the_papers_network_takes_any_algorithm(config):
    task, model = smoke(config, **{"model.name": "mpnn", "model.halting": "True"})
    losses = jax.eval_shape(task.loss, model, task.batch(0, range(2), None), 0)[1]
    assert {"mode_loss", "over_loss"} <= losses.keys()
    model.halter.layers[-1].bias[...] -= 1e6
    (record,) = task.score(model, next(iter(task.test_sets().values()))[:1], 25)
    assert not record["halted"]  # as it would have at 3 steps a node


def test_the_papers_network_stops_when_its_head_says():
    _, model = smoke("dfs_stack")
    model.halter.layers[-1].bias[...] += 1e6
    last = inference.search(model, Graph.of(5, []))
    assert (last.halted, last.steps) == (True, 1)


def test_a_search_says_why_it_stopped(one_shape):
    model, graph = load_model("stack-dfs"), Graph.of(3, [(0, 1)])

    def reason(cap):
        return inference.stop_record(inference.search(model, graph, cap))["reason"]

    assert (reason(None), reason(2)) == ("halted", "cap")
    model.control.bias[...] = jnp.array([0, 0, 1e6, -1e6])  # always push, never halt
    assert reason(100) == "overflow"
    model.writer.bias[...] *= np.nan
    assert reason(100) == "nan"
    with pytest.raises(ValueError, match="at least 1"):
        reason(np.int32(0))


def test_a_threshold_moves_the_halt_and_a_record_is_the_trace(one_shape):
    model, graph = load_model("stack-dfs"), families.sample((0,), 0, "sparse", 6)
    (history,) = model(graph.networkx(), record=True).history
    true = traces.trace(DFS, graph)
    for name in ("color", "u", "u_pi", "u_v", "stack_op"):
        assert_array_equal(history[name], true[name])
    assert (history["stack_depth"].max() > 0, history["stack_depth"][-1]) == (True, 0)
    assert model(graph.networkx(), threshold=1e-30).steps < 18
    with pytest.raises(ValueError, match="threshold"):
        model(graph.networkx(), threshold=2)


@pytest.mark.filterwarnings("error::FutureWarning")  # of a scatter that narrows its values
@pytest.mark.parametrize("config", ["dfs_stack", "alphabeta_exact"])
@pytest.mark.slow
def test_the_loops_keep_their_types_in_64_bit_mode(config):
    with jax.enable_x64():
        task, model = smoke(config)
        batch = task.batch(0, range(1), None)
        graph = jax.tree.map(lambda x: x[0], batch.graph)
        assert jax.eval_shape(task.loss, model, batch, 0)[0].shape == ()
        assert jax.eval_shape(inference.run, model, graph, 9).snapshot.states.dtype == np.int32


def test_a_shipped_model_is_exact_in_64_bit_mode():
    """The sparse driver's loop holds the dense step too."""
    row = families.sample((0,), 0, "random", 12)
    with jax.enable_x64():
        last = inference.search(load_model("stack-quicksort"), row, driver="sparse")
    assert_array_equal(last.answer, row.values.argsort())


def test_blank_rows_do_not_count_as_right(one_shape):
    task, _ = smoke("articulation_exact")
    model, path = load_model("stack-articulation"), Graph.of(9, [(0, 1), (1, 2)])
    whole, cut_short = (task.score(model, [path], cap)[0]["node_accuracy"] for cap in (None, 1))
    assert (whole, cut_short) == (1, 0)


def test_validation_is_larger_than_training_and_of_no_test_size():
    task = checked_task(load_config("dfs_exact:smoke", [("test.sizes", "8")]))
    (inputs,) = task.validation_sets().values()
    assert {graph.n for graph in inputs} == {9}


def test_the_papers_network_refuses_a_graph_whose_pairs_would_not_fit():
    model = build_model("dfs_stack:smoke")
    with pytest.raises(ValueError, match="over 1,000 nodes"):
        model(nx.empty_graph(1001))
