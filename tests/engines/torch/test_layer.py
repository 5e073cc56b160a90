import numpy as np
import pytest
import torch
from scipy.stats import entropy

from benchmarks.accuracy import evaluate
from benchmarks.papers import born
from streamborn import BornClassifier, BornLayerClassifier, load, save
from streamborn.nn import BornLayer
from streamborn.plugins import SettingsError
from tests.runtime.support import run
from tests.subjects import about
from tests.support import describe, stream, trained


@pytest.mark.parametrize("loss", ["l1", "log"])
def test_a_step_is_row_wise_adam_on_the_plain_layers_gradient(loss):
    random, names = np.random.default_rng(0), [f"{j:02}" for j in range(20)]
    model = BornLayerClassifier(batch_size=4, loss=loss, lr=0.001, device="cpu")
    model.learn_many([dict.fromkeys(names, 1)] * 4, [0, 1, 2, 0])
    state = {name: each.astype(float) for name, each in model._learner.engine.snapshot().items()}
    weights, first, second = state["weights"], state["first_moments"], state["second_moments"]
    steps, layer = np.ones(20), BornLayer(20, 3, dtype=torch.float64)
    for _ in range(5):
        X = random.random((4, 20)) * (random.random((4, 20)) < 0.3) + np.eye(4, 20)
        y, rows = torch.tensor(random.integers(3, size=4)), X.any(0)
        layer.weight = torch.nn.Parameter(torch.tensor(weights).permute(2, 0, 1))
        p = layer(torch.tensor(X).sqrt())
        losses = (p - torch.eye(3)[y]).abs().sum(1) if loss == "l1" else -p[range(4), y].log()
        losses.mean().backward()
        g = layer.weight.grad.permute(1, 2, 0).numpy()[rows]

        steps[rows] += 1
        first[rows] = 0.5 * first[rows] + 0.5 * g
        second[rows] = 0.999 * second[rows] + 0.001 * (g**2).sum((1, 2))
        scale = (1 - 0.5**steps) * np.sqrt(second / (1 - 0.999**steps))
        weights[rows] -= 0.001 * (first / scale[:, None, None])[rows]
        model.learn_many([dict(zip(names, x, strict=True)) for x in X], y.tolist())
        assert model._learner.engine.snapshot()["weights"] == pytest.approx(weights, abs=1e-6)


def test_new_weights_have_the_given_modulus_and_phases_by_seed():
    def polar(seed):
        model = BornLayerClassifier(batch_size=1, init_scale=0.25, seed=seed, loss="l1")
        model.learn_one(dict.fromkeys(range(4000), 1), "only")  # one class has nothing to learn
        return np.array([row[1:] for row in sorted(model.top_features("only", 4000, polar=True))]).T

    moduli, phases = polar(0)
    assert moduli == pytest.approx(0.25, abs=1e-3)
    assert np.histogram(phases, 8)[0].min() > 0.85 * 500
    assert abs(np.exp(1j * (phases - polar(1)[1])).mean()) < 0.05


def test_a_warm_start_predicts_as_the_classifier_does_and_learns_on():
    texts, labels = stream(400)
    classifier = trained(BornClassifier(), texts[:301], labels[:301])
    classifier.forget_one(texts[300], labels[300])
    layer = BornLayerClassifier.from_born(classifier, loss="log")
    for text in [*texts[300:], "unknown"]:
        assert layer.predict_proba_one(text) == pytest.approx(
            classifier.predict_proba_one(text), abs=1e-5
        )
    weights = layer._learner.engine.snapshot()["weights"]
    assert weights[..., 0].mean() == pytest.approx(len(weights) ** -0.5, rel=1e-4)
    layer.learn_many(texts[300:], labels[300:])
    assert np.isfinite(layer._learner.engine.snapshot()["weights"]).all()
    assert len(layer.predict_proba_one("w1")) == 5


def test_a_warm_start_from_nothing_is_a_cold_one():
    layer = trained(BornLayerClassifier.from_born(BornClassifier()), *stream(64))
    assert layer.predict_proba_one("w1") == trained(
        BornLayerClassifier(loss="l1"), *stream(64)
    ).predict_proba_one("w1")


def test_explanations_add_up_to_each_classes_amplitude():
    texts, labels = stream(320)
    model, text = trained(BornLayerClassifier(loss="l1"), texts, labels), texts[-1]
    p = model.predict_proba_one(text)
    intensities = np.array([sum(w for _, w in model.explain_one(text, k)) ** 2 for k in p])
    assert intensities / intensities.sum() == pytest.approx(list(p.values()), abs=1e-5)
    polar = {word: r * np.cos(phase) for word, r, phase in model.explain_one(text, polar=True)}
    assert polar == pytest.approx(dict(model.explain_one(text)))


def test_the_default_layer_answers_by_its_formula():
    random = np.random.default_rng(0)
    X = random.random((40, 12)) * (random.random((40, 12)) < 0.4) + np.eye(40, 12)
    X[:, 0] += 0.1
    y, names = np.arange(40) % 3, [f"{j:02}" for j in range(12)]
    model = BornLayerClassifier(batch_size=8, device="cpu")
    model.learn_many([dict(zip(names, X[0] + 1, strict=True))] * 8, y[:8].tolist(), w=[0.5] * 8)
    model.learn_many([dict(zip(names, x, strict=True)) for x in X], y.tolist())
    state = model._learner.engine.snapshot()

    shares = np.vstack([X[0] + 1] * 8 + [X])
    shares /= shares.sum(1, keepdims=True)
    targets = np.eye(3)[[*y[:8], *y]] * np.repeat([0.5, 1], [8, 40])[:, None]
    q = shares.T @ targets / targets.sum(0)
    born = (1 - entropy(q, axis=1) / np.log(3))[:, None] * np.sqrt(q)
    g, trust = [3, 1.5] * np.exp(state["log_factors"])
    weights = state["weights"] @ [1, 1j] + trust * born
    intensities = abs(0.2 + np.sqrt(shares[-1]) @ weights) ** 2
    expected = (intensities / intensities.sum() + 0.001) ** g
    found = model.predict_proba_one(dict(zip(names, X[-1], strict=True)))
    assert list(found.values()) == pytest.approx(expected / expected.sum(), abs=1e-5)
    assert state["log_factors"].all()


def test_the_default_layer_learns_many_classes_and_knows_how_sure_it_is(real):
    [result] = evaluate("born-layer", *real.files("banking77"))
    assert result["accuracy"] > 0.81
    assert result["calibration_error"] < 0.03


def test_its_top_words_speak_for_their_class():
    rows = about(600)
    model = trained(BornLayerClassifier(), [r["text"] for r in rows], [r["label"] for r in rows])
    assert all("s2x" in word.lower() for word, _ in model.top_features("subject2"))
    assert dict(model.explain_one("s1x0 s1x1 s2x0", "subject2"))["s1x0"] < 0


@pytest.mark.parametrize(("first", "later"), [({}, "log"), ({"loss": "l1"}, None)])
def test_a_layer_stays_plain_or_guided(first, later, tmp_path):
    save(trained(BornLayerClassifier(**first), *stream(64)), tmp_path / "model")
    with pytest.raises(SettingsError, match="loss was"):
        load(tmp_path / "model", loss=later)


def test_a_job_goes_on_with_a_plain_layer_that_its_file_does_not_name(here):
    run(about(64), [], model={"type": "born-layer", "loss": "l1"})
    run(about(64, seed=1), [], model={"type": "born-layer"})
    assert (load("state").loss, describe(load("state")).documents) == ("l1", 128)


@pytest.mark.parametrize(
    "name", ["r8", *(pytest.param(name, marks=pytest.mark.exhaustive) for name in ("r52", "20ng"))]
)
@pytest.mark.long
def test_ten_epochs_are_within_half_a_point_of_the_paper(real, name):
    found = dict(born.accuracies(name, most_epochs=10))
    for kind in ("Layer", "Warm-started layer"):
        assert found[kind, 10] >= born.PAPER[kind, 10][born.CORPORA.index(name)] - 0.5
