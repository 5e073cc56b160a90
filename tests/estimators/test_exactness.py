"""What must not depend on order, batches, restarts, merging or forgetting."""

import pickle
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamborn import BornClassifier, HybridBornClassifier, Tokenizer, load, save
from streamborn.engines.born import engine
from tests.support import describe, digest, stream, trained

TEXTS, LABELS = stream(200)
PAIRS = list(zip(TEXTS, LABELS, strict=True))

cuts = st.lists(st.integers(0, 200), max_size=5).map(sorted)


def parts(items, cuts):
    return [items[a:b] for a, b in zip([0, *cuts], [*cuts, len(items)], strict=True)]


def learned(model, pairs):
    return trained(model, [x for x, _ in pairs], [y for _, y in pairs])


@settings(max_examples=20)
@given(st.permutations(PAIRS), cuts)
def test_born_has_one_digest_in_any_order_batches_or_merges(pairs, cuts):
    batched, merged = BornClassifier(), BornClassifier()
    for part in parts(pairs, cuts):
        learned(batched, part)
        merged.merge(learned(BornClassifier(), part))
    whole = learned(BornClassifier(), PAIRS)
    assert digest(batched) == digest(merged) == digest(whole)
    assert merged.predict_proba_one(TEXTS[0]) == pytest.approx(whole.predict_proba_one(TEXTS[0]))


def test_the_digest_sees_every_difference(estimator):
    variants = [[("a b", "x")], [("a c", "x")], [("a b", "y")], [("a b", "x")] * 2, []]
    variants += [[("a", 1)], [("a", "1")], [("a", "x"), ("b", "y")], [("a", "y"), ("b", "x")]]
    assert len({digest(learned(estimator(), pairs)) for pairs in variants}) == len(variants)


def test_the_hybrid_digest_includes_its_correction():
    forward, backward = (learned(HybridBornClassifier(), each) for each in (PAIRS, PAIRS[::-1]))
    assert digest(forward) != digest(backward)


def test_a_text_and_its_tokens_in_any_order_give_the_same_counts():
    shuffled = [list(Tokenizer().transform_one(text).items()) for text in TEXTS]
    for items in shuffled:
        random.Random(0).shuffle(items)
    from_tokens = trained(BornClassifier(), list(map(dict, shuffled)), LABELS)
    assert digest(from_tokens) == digest(learned(BornClassifier(), PAIRS))


@settings(max_examples=15)
@given(cuts)
def test_batches_give_exactly_what_the_loop_gives(estimator, cuts):
    texts = ["" if i % 41 == 0 else text for i, text in enumerate(TEXTS)]
    labels = [None if i % 7 == 3 else label for i, label in enumerate(LABELS)]
    looped, guesses, probabilities = estimator(), [], []
    for text, label in zip(texts, labels, strict=True):
        guesses.append(looped.predict_one(text))
        probabilities.append(looped.predict_proba_one(text))
        if label is not None:
            looped.learn_one(text, label)

    for proba, expected in [(False, guesses), (True, probabilities)]:
        model, found = estimator(), []
        for X, y in zip(parts(texts, cuts), parts(labels, cuts), strict=True):
            found += model.predict_learn_many(X, y, proba=proba)
        assert found == expected
        assert digest(model) == digest(looped)


def test_a_batch_larger_than_one_chunk(estimator):
    texts, labels = stream(3000)
    looped = estimator()
    for text, label in zip(texts, labels, strict=True):
        looped.learn_one(text, label)
    assert digest(trained(estimator(), texts, labels)) == digest(looped)


@pytest.mark.parametrize(
    "between",
    [
        lambda model: model.learn_one(TEXTS[150], "new"),
        lambda model: model.learn_many(TEXTS[:9], LABELS[:9]),
        lambda model: model.forget_one(TEXTS[150], LABELS[150]),
        lambda model: model.explain_one(TEXTS[7]),
        lambda model: model.clone().predict_one(TEXTS[150]),
    ],
)
def test_an_outdated_prediction_is_not_reused_for_learning(between):
    predicted, plain = (learned(HybridBornClassifier(), PAIRS) for _ in range(2))
    predicted.predict_one(TEXTS[150])
    between(predicted)
    predicted.learn_one(TEXTS[150], LABELS[0])
    between(plain)
    plain.learn_many([TEXTS[150]], [LABELS[0]])
    assert digest(predicted) == digest(plain)


def test_a_restart_changes_nothing(estimator, tmp_path):
    straight = learned(estimator(), PAIRS[:100])
    save(straight, tmp_path / "model")
    restarted = [load(tmp_path / "model"), pickle.loads(pickle.dumps(straight))]
    expected = straight.predict_learn_many(TEXTS[100:], LABELS[100:], proba=True)
    for model in restarted:
        assert model.predict_learn_many(TEXTS[100:], LABELS[100:], proba=True) == expected
        assert digest(model) == digest(straight)


@pytest.mark.parametrize("every", [1, 37])
def test_rows_follow_from_what_is_saved(estimator, every):
    """Classes outgrow the rows' width, and forgetting takes words below the bar for a row."""
    pairs, calm, restarted = (
        list(zip(*stream(150, classes=20), strict=True)),
        estimator(),
        estimator(),
    )
    for i, (text, label) in enumerate(pairs):
        assert restarted.predict_proba_one(text) == calm.predict_proba_one(text)
        for model in (calm, restarted):
            model.learn_one(text, label)
            if i % 3 == 2:
                model.forget_one(*pairs[i // 3])
        if i % every == 0:
            restarted = pickle.loads(pickle.dumps(restarted))
    assert calm._learner.engine._counts.words["row"].any()
    assert digest(restarted) == digest(calm)


@pytest.mark.parametrize("options", [{}, {"max_features": 900}, {"half_life": 70}], ids=str)
def test_no_result_depends_on_the_threads(estimator, options, two_cores, monkeypatch):
    monkeypatch.setattr("streamborn.estimators.counting._CHUNK_CHARACTERS", 2000)
    texts, labels = stream(1500, classes=20)
    results = []
    for threads in (1, None):
        model = estimator(**options, threads=threads)
        results.append((model.predict_learn_many(texts, labels, proba=True), digest(model)))
        assert len(two_cores) == (threads is None)
    assert results[0] == results[1]


def test_a_document_too_large_for_the_kept_arrays(estimator):
    large = " ".join(f"w{n}" for n in range(5000))
    texts, labels = [*TEXTS[:99], large, large + large, *TEXTS[99:]], [*LABELS[:99], *LABELS[97:]]
    looped, guesses = estimator(), []
    for text, label in zip(texts, labels, strict=True):
        guesses.append(looped.predict_proba_one(text))
        looped.learn_one(text, label)
    batched = estimator()
    assert batched.predict_learn_many(texts, labels, proba=True) == guesses
    assert digest(batched) == digest(looped)


def test_predicting_changes_nothing(estimator):
    model = learned(estimator(), PAIRS)
    before = pickle.dumps(model), model._raw_memory_usage
    for _ in range(1000):
        model.predict_one("zorblat quux")
    assert (pickle.dumps(model), model._raw_memory_usage) == before


@settings(max_examples=20)
@given(st.permutations(PAIRS), st.integers(0, 200))
def test_forgetting_in_any_order_leaves_no_residue(pairs, n):
    model = learned(BornClassifier(), PAIRS)
    for text, label in pairs[n:]:
        model.forget_one(text, label)
    expected = learned(BornClassifier(), pairs[:n])
    assert describe(model) == describe(expected)
    assert model.predict_proba_one(TEXTS[9]) == pytest.approx(expected.predict_proba_one(TEXTS[9]))
    assert digest(learned(model, pairs[n:])) == digest(learned(BornClassifier(), PAIRS))


def test_learning_and_forgetting_in_turn_takes_no_more_and_more_memory():
    words = dict.fromkeys(range(50), 1)
    model = learned(BornClassifier(), [(words, "a"), ({"other": 1}, "b")])
    for _ in range(500):
        model.learn_one(words, "b")
        model.forget_one(words, "b")
    assert len(model._learner.engine._counts.pool.cells) < 1000
    assert model._learner.engine._counts.rows.counts.shape[1] < 200


def test_forgotten_words_and_classes_leave_the_file(estimator, tmp_path):
    model = learned(estimator(), PAIRS)
    before = describe(model)
    extra = [("zorblat w1 quuxal", "secret"), ("quuxal frobnic", "class 0"), ("frobnic", "secret")]
    learned(model, extra)
    for i in (1, 2, 0):
        model.forget_one(*extra[i])
    save(model, tmp_path / "model")
    content = (tmp_path / "model").read_bytes()
    assert not any(word in content for word in (b"zorblat", b"quuxal", b"frobnic", b"secret"))
    assert describe(model)[:3] == before[:3]


@pytest.mark.parametrize(
    ("x", "y", "w"),
    [
        ({"a": 1, "new": 1}, "x", 1),
        ({"c": 1}, "x", 1),
        ({"a": 1}, "x", 1),
        ({"a": 1, "b": 1}, "x", 0.5),
        ({"a": 1, "b": 1}, "x", 1e30),
        ({"a": 1, "b": 1}, "z", 1),
    ],
)
def test_what_was_never_learned_cannot_be_forgotten(estimator, x, y, w):
    model = learned(estimator(), [({"a": 1, "b": 1}, "x"), ({"c": 1}, "y")])
    before = digest(model)
    with pytest.raises(ValueError, match=r"not learned|no class"):
        model.forget_one(x, y, w)
    assert digest(model) == before


def test_what_cannot_merge_says_why():
    with pytest.raises(ValueError, match=r"settings differ \(a is 0.5 and 1.0\)"):
        BornClassifier().merge(BornClassifier(a=1))
    with pytest.raises(TypeError, match="only a BornClassifier"):
        BornClassifier().merge(HybridBornClassifier())
    with pytest.raises(TypeError, match="order"):
        HybridBornClassifier().merge(HybridBornClassifier())


def test_threads_lose_no_document():
    model = BornClassifier()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda pair: (model.predict_one(pair[0]), model.learn_one(*pair)), PAIRS * 5))
    assert digest(model) == digest(learned(BornClassifier(), PAIRS * 5))


def test_an_interrupted_batch_leaves_whole_documents(estimator, monkeypatch):
    model, reserve = estimator(), engine.with_room_for

    def interrupt(counts, size):
        if counts.totals["n_classes"] == 2:
            raise KeyboardInterrupt
        return reserve(counts, size)

    with monkeypatch.context() as patch:
        patch.setattr(engine, "with_room_for", interrupt)
        with pytest.raises(KeyboardInterrupt):
            learned(model, PAIRS)
    assert describe(model) == describe(learned(estimator(), PAIRS[: describe(model).documents]))
    assert len(model._learner.engine._vocabulary) == describe(model).features


def test_a_thread_that_outlives_the_main_one_still_learns():
    script = """if True:
        import threading
        from streamborn import BornClassifier
        def learn(model=BornClassifier()):
            threading.main_thread().join()
            print(model.predict_learn_many(["a", "b"] * 2000, ["x", "y"] * 2000)[-1])
        threading.Thread(target=learn).start()
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "y\n", done.stderr
