import runpy
from pathlib import Path

import numpy as np
import pytest

import nextlabel as nl
from nextlabel.query.strategy import names

torch = pytest.importorskip("torch")
nn = torch.nn


@pytest.fixture
def network():
    torch.set_num_threads(1)
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Linear(5, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Dropout(0.3), nn.Linear(16, 3)
    )


def train(module, X, y):
    optimiser = torch.optim.Adam(module.parameters(), 0.03)
    for _ in range(30):
        optimiser.zero_grad()
        nn.functional.cross_entropy(module(X), y).backward()
        optimiser.step()


def test_it_reads_probabilities_and_the_last_layer_in_mini_batches(network, blobs):
    X, sizes = torch.tensor(blobs[0]).float(), []
    with torch.no_grad():
        proba, hidden = network.eval()(X).softmax(1).numpy(), network[:-1](X).numpy()
    network.register_forward_pre_hook(lambda _, given: sizes.append(len(given[0])))
    for strategy in ("margin", "badge", "margin+coreset"):
        found = nl.select(X, 8, model=nl.TorchModel(network, batch_size=64), strategy=strategy)
        assert found.tolist() == nl.select(hidden, 8, proba=proba, strategy=strategy).tolist()
    assert max(sizes) == 64


@pytest.mark.parametrize("strategy", names())
def test_every_strategy_leaves_the_module_as_it_was(network, blobs, strategy):
    X, y = blobs
    strategy += ",find=1" * (strategy == "relevance")
    network[0].eval()
    before, random_state = (
        {k: v.clone() for k, v in network.state_dict().items()},
        torch.get_rng_state(),
    )
    picks = [
        nl.select(
            X, 5, model=network, strategy=strategy, X_labelled=X[:30], y_labelled=y[:30]
        ).tolist()
        for _ in range(2)
    ]
    assert picks[0] == picks[1]
    assert len(set(picks[0])) == 5
    assert [layer.training for layer in network] == [False, True, True, True, True]
    assert all(torch.equal(value, before[name]) for name, value in network.state_dict().items())
    assert torch.equal(random_state, torch.get_rng_state())


@pytest.mark.parametrize(
    "layer", [torch.nn.Dropout(0.5, inplace=True), torch.nn.AlphaDropout(0.5), torch.nn.Dropout1d()]
)
def test_a_dropout_member_is_one_network_for_every_row(layer):
    parts = torch.nn.Linear(4, 32), torch.nn.Unflatten(1, (16, 2)), layer, torch.nn.Flatten()
    model = nl.TorchModel(torch.nn.Sequential(*parts, torch.nn.Linear(32, 3)), batch_size=7)
    votes = model.dropout_votes(np.ones((20, 4)), members=5, seed=0)
    np.testing.assert_allclose(votes, votes[[0] * 20], atol=1e-6)
    assert (votes.std(axis=1) > 1e-4).all()


def test_dropout_members_differ(network, blobs):
    seen = []
    nl.select(
        blobs[0],
        1,
        model=network,
        strategy=lambda committee: seen.append(committee) or committee[:, 0, 0],
    )
    assert seen[0].shape == (400, 10, 3)
    assert (seen[0].std(axis=1) > 0).all()


def test_the_loop_refits_with_the_users_function(network, blobs):
    X, classes = blobs[0], ["z", "m", "a"]
    y = np.array(classes)[blobs[1]]
    with pytest.raises(nl.NextlabelError, match="train="):
        nl.Learner(X, model=network)
    learner = nl.Learner(
        X, classes=classes, model=nl.TorchModel(network, train), strategy="bald+badge"
    )
    for _ in range(3):
        ids = learner.ask(20)
        learner.tell(ids, y[ids])
    assert np.mean(learner.predict() == y) > 0.8


def test_the_example_runs(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "torch_digits.py"))
    assert float(capsys.readouterr().out.split()[-1]) > 0.85


def test_ids_and_labels_may_be_tensors(blobs):
    X, y = map(torch.tensor, blobs)
    learner = nl.Learner(X, classes=range(3))
    ids = torch.tensor(learner.ask(9))
    learner.tell(ids[:5], y[ids[:5]])
    learner.tell(list(ids[5:]), list(y[ids[5:]]))
    assert learner.labels == dict(zip(ids.tolist(), y[ids].tolist(), strict=True))
    result = nl.simulate(X, y, strategies=["margin"], budget=30, runs=1)
    assert result.plot()._repr_png_().startswith(b"\x89PNG")
