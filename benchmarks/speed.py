"""Test-then-train over a whole stream, in memory."""

from functools import partial

from benchmarks import corpora
from benchmarks.peers import VowpalWabbit, one_at_a_time, river_naive_bayes
from benchmarks.timing import against, median_seconds
from streamborn import BornClassifier, HybridBornClassifier

# Times Vowpal Wabbit's speed for born and for hybrid, and times River's one at a time.
TARGETS = {
    "20ng": (1.6, 2.0, 45),
    "r8": (2.7, 2.6, 45),
    "r52": (2.7, 3.0, 45),
    "banking77": (4.0, 3.5, 45),
}
SINGLE_DOCUMENTS = 4000


def in_one_call(estimator, texts, labels):
    return estimator().predict_learn_many(texts, labels)


def against_vowpal_wabbit(scratch):
    """predict_learn_many from raw text, against Vowpal Wabbit on ready-made tokens"""
    for name, (born_target, hybrid_target, _) in TARGETS.items():
        texts, labels = corpora.read(*corpora.files(name))
        contenders = {
            "peer": VowpalWabbit(texts, labels, scratch / "features.vw").run,
            "born": partial(in_one_call, BornClassifier, texts, labels),
            "hybrid": partial(in_one_call, HybridBornClassifier, texts, labels),
        }
        median_seconds(contenders, rounds=1)  # compiles
        seconds = median_seconds(contenders)
        yield {
            "corpus": name,
            "VW docs/s": f"{len(texts) / seconds['peer']:,.0f}",
            "born docs/s": f"{len(texts) / seconds['born']:,.0f}",
            "hybrid docs/s": f"{len(texts) / seconds['hybrid']:,.0f}",
            "born (target)": against(seconds["peer"] / seconds["born"], born_target, "{:.2f}×"),
            "hybrid (target)": against(
                seconds["peer"] / seconds["hybrid"], hybrid_target, "{:.2f}×"
            ),
        }


def against_river(scratch):
    """predict_one and then learn_one, against River's BagOfWords and MultinomialNB"""

    def loop(make_model, texts, labels):
        return lambda: one_at_a_time(make_model(), texts, labels)

    for name, (*_, target) in TARGETS.items():
        stream = [each[:SINGLE_DOCUMENTS] for each in corpora.read(*corpora.files(name))]
        hybrid, river = loop(HybridBornClassifier, *stream), loop(river_naive_bayes, *stream)
        hybrid()  # compiles
        seconds = median_seconds({"hybrid": hybrid, "peer": river}, slow=["peer"])
        yield {
            "corpus": name,
            "River docs/s": f"{len(stream[0]) / seconds['peer']:,.0f}",
            "hybrid docs/s": f"{len(stream[0]) / seconds['hybrid']:,.0f}",
            "ratio (target)": against(seconds["peer"] / seconds["hybrid"], target, "{:.0f}×"),
        }
