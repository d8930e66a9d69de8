"""Training is reproducible, learns, continues from an encoder, and rejects unusable inputs."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch

from hopvec.errors import InputError, TrainingError
from hopvec.nn.device import choose_device
from hopvec.nn.gnn_encoder import ARCHITECTURES
from hopvec.train_options import METHODS, TrainOptions
from hopvec.training.loop import TrainingConfig, run_training_loop
from hopvec.training.methods import METHOD_REGISTRY
from hopvec.training.trainer import train_encoder
from hopvec.utils.progress import ignore_progress
from tests.unit.model_support import (
    CPU,
    PRESETS,
    SMALL_MODEL,
    build_communities,
    build_graph,
    build_typed_graph,
    compute_purity,
    embed_all_nodes,
    train_on_cpu,
)

RING_EDGES = np.arange(30), (np.arange(30) + 1) % 30


def test_registry_covers_all_methods():
    assert list(METHOD_REGISTRY) == list(METHODS)
    assert list(ARCHITECTURES) == PRESETS


@pytest.mark.parametrize("target", [None, "t"])
@pytest.mark.parametrize("method", METHODS)
def test_seed_is_reproducible_across_concurrent_trainings(method, target):
    graph = replace(build_typed_graph(), target=[row % 4 for row in range(120)])
    barrier = threading.Barrier(2, timeout=30)

    def interleave_steps(phase, done, total):
        if phase == "Preparing features" or done < total:
            barrier.wait()

    def train_and_embed(seed, progress):
        options = TrainOptions(method=method, seed=seed, steps=3, target=target, **SMALL_MODEL)
        return embed_all_nodes(train_encoder(graph, options, CPU, progress).encoder, graph)

    random_state = torch.get_rng_state()
    expected = [train_and_embed(seed, ignore_progress) for seed in (1, 2)]
    with ThreadPoolExecutor(2) as executor:
        actual = list(executor.map(train_and_embed, (1, 2), [interleave_steps] * 2))
    assert all(map(torch.equal, actual, expected, strict=True))
    assert not torch.equal(*expected)
    assert torch.equal(torch.get_rng_state(), random_state)


def test_training_never_seeds_global_generator():
    states = [torch.get_rng_state()]
    options = TrainOptions(seed=5, steps=1, **SMALL_MODEL)
    train_encoder(
        build_typed_graph(), options, CPU, lambda *_: states.append(torch.get_rng_state())
    )
    assert len(states) > 1
    assert all(torch.equal(state, states[0]) for state in states)


def test_choose_device_keeps_tf32_settings(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    backends = torch.backends.cuda.matmul, torch.backends.cudnn
    expected = [backend.allow_tf32 for backend in backends]
    assert choose_device("cuda") == torch.device("cuda", 0)
    assert [backend.allow_tf32 for backend in backends] == expected


@pytest.mark.parametrize("method", PRESETS)
def test_preset_separates_groups_better_than_raw_features(method):
    graph, groups = build_communities()
    result = train_on_cpu(graph, method=method, dim=32, fanouts=(5, 5), steps=40, rate=0.01)
    raw_purity = compute_purity(torch.nn.functional.normalize(torch.from_numpy(graph.x)), groups)
    assert compute_purity(embed_all_nodes(result.encoder, graph), groups) > raw_purity + 0.15


@pytest.mark.parametrize("is_multilabel", [False, True])
def test_supervised_training_generalizes_to_unlabeled_nodes(is_multilabel):
    graph, _ = build_communities(node_count=600, width=8)
    signs = graph.x[:, :2] > 0
    target = [np.flatnonzero(row).tolist() if is_multilabel else str(row) for row in signs]
    target[::3] = [None] * 200
    options = {"method": "sage-mean", "target": "t", "steps": 100, **SMALL_MODEL}
    encoder = train_on_cpu(replace(graph, target=target), **options).encoder
    assert compute_purity(embed_all_nodes(encoder, graph)[::3], (signs @ [1, 2])[::3]) > 0.75


@pytest.mark.parametrize("method", ["auto", "sage-mean"])
def test_continued_training_keeps_method_and_initial_encoder(method):
    graph, _ = build_communities()
    initial_encoder = train_on_cpu(graph, method=method, steps=30, **SMALL_MODEL).encoder
    initial_vectors = embed_all_nodes(initial_encoder, graph)
    result = train_on_cpu(graph, initial_encoder, steps=1, seed=7)
    assert torch.equal(embed_all_nodes(initial_encoder, graph), initial_vectors)
    assert result.report["method"] == method
    assert (embed_all_nodes(result.encoder, graph) * initial_vectors).sum(dim=1).mean() > 0.99
    with pytest.raises(InputError, match=f"method is {method}"):
        train_on_cpu(graph, initial_encoder, method="dgi")


def test_early_stopping_restores_best_weights():
    weight = torch.zeros(1, requires_grad=True)
    losses = run_training_loop(
        [weight],
        lambda: -weight.sum(),  # each step adds the learning rate
        TrainingConfig(100, 0.5, evaluation_interval=2, early_stopping_steps=6),
        ignore_progress,
        compute_validation_loss=lambda: abs(weight.item() - 2),
    )
    assert (len(losses), weight.item()) == (10, pytest.approx(2))


def test_non_finite_loss_stops_training():
    weight, config = torch.ones(1, requires_grad=True), TrainingConfig(9, 0.6)
    with pytest.raises(TrainingError, match=r"step 3.*`rate=`"):
        run_training_loop([weight], lambda: weight.log().sum(), config, ignore_progress)


@pytest.mark.parametrize(("value", "message"), [(0, "collapsed"), (torch.nan, "not finite")])
def test_degenerate_model_is_rejected(value, message):
    encoder = train_on_cpu(build_typed_graph(), method="sage-mean", steps=1, **SMALL_MODEL).encoder
    for weight in encoder.parameters():
        weight.data.fill_(value)
    with pytest.raises(TrainingError, match=message):
        train_on_cpu(build_typed_graph(), encoder, steps=1)


@pytest.mark.parametrize(
    ("x", "edges", "method", "message"),
    [
        (np.ones((1, 3)), [], "auto", "at least two nodes"),
        (np.zeros((30, 1)), [], "auto", "`identity=`"),
        (np.zeros((30, 1)), RING_EDGES, "untrained", "`identity=`"),
        (np.full((30, 1), np.inf), RING_EDGES, "auto", "not finite"),
        (np.eye(30), [], "sage-mean", "learns from relationships"),
        (np.eye(30), RING_EDGES, "dgi-many", "separate graphs"),
    ],
)
def test_uninformative_graph_is_rejected(x, edges, method, message):
    with pytest.raises(TrainingError, match=message):
        train_on_cpu(build_graph(x, edges), method=method)


def test_single_feature_keeps_its_order():
    graph = build_graph(np.linspace(-1.7, 1.7, 20)[:, None], [])
    vectors = embed_all_nodes(train_on_cpu(graph).encoder, graph)
    assert ((vectors @ vectors[10])[10:].diff() < 0).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "sage"}, "sage-mean"),
        ({"dim": 4097}, "2 to 4096"),
        ({"fanouts": ()}, "0 layers"),
        ({"fanouts": (2,) * 7}, "`fanouts=` has 7 layers"),
        ({"fanouts": (5, 0)}, "size 0"),
        ({"fanouts": (50, 50, 50)}, "125,000"),
        ({"rate": float("nan")}, "`rate=`"),
        ({"steps": 0}, "`steps=`"),
        ({"start": 1, "dim": 8}, "`start=`"),
    ],
)
def test_out_of_range_options_are_rejected(options, message):
    with pytest.raises(InputError, match=message):
        TrainOptions(**options)
