"""How often each model is right, with its default settings."""

import json
import random
from itertools import chain

from benchmarks import corpora
from benchmarks.jobs import STREAMBORN, call
from benchmarks.peers import VowpalWabbit
from streamborn import HybridBornClassifier


def evaluate(types, *arguments):
    return json.loads(call(STREAMBORN, "evaluate", *arguments, "--type", types, "--json").stdout)


def against_peers(scratch):
    """Accuracy in %, over the stream unless it says hold-out"""
    for name in corpora.NAMES:
        files = corpora.files(name)
        bayes, born, hybrid = evaluate("naive-bayes,born,hybrid", *files)
        held_out = evaluate("born,hybrid", files[0], "--test", files[1]) if files[1:] else []
        peer = VowpalWabbit(*corpora.read(*files), scratch / "features.vw").run()
        yield {
            "corpus": name,
            "River naive Bayes": f"{100 * bayes['accuracy']:.1f}",
            "VW": f"{100 * peer:.1f}",
            "born": f"{100 * born['accuracy']:.1f}",
            "hybrid": f"{100 * hybrid['accuracy']:.1f}",
            "hybrid calibration error": f"{hybrid['calibration_error']:.3f}",
            "hold-out born / hybrid": " / ".join(f"{100 * r['accuracy']:.1f}" for r in held_out),
        }


def held_out_by_order(name, seed):
    """Give hybrid's accuracy in % on a random fifth, for each of three orders of the rest."""
    pairs, rng = list(zip(*corpora.read(*corpora.files(name)), strict=True)), random.Random(seed)
    rng.shuffle(pairs)
    held_out, shuffled = pairs[: len(pairs) // 5], pairs[len(pairs) // 5 :]
    in_order = sorted(shuffled, key=lambda pair: pair[1])
    runs = [in_order[start : start + 50] for start in range(0, len(in_order), 50)]
    rng.shuffle(runs)

    def accuracy(stream):
        model = HybridBornClassifier()
        model.learn_many(*zip(*stream, strict=True))
        return 100 * sum(model.predict_one(x) == y for x, y in held_out) / len(held_out)

    orders = {"shuffled": shuffled, "sorted": in_order, "runs of 50": chain(*runs)}
    return {order: accuracy(stream) for order, stream in orders.items()}


def sorted_streams(scratch):
    """hybrid's accuracy in % on a random fifth, by the order of the rest; means of five fifths"""
    for name in corpora.NAMES:
        trials = [held_out_by_order(name, seed) for seed in range(5)]
        means = {order: f"{sum(each[order] for each in trials) / 5:.1f}" for order in trials[0]}
        worst = max(each["shuffled"] - each["sorted"] for each in trials)
        yield {"corpus": name, **means, "largest loss when sorted": f"{worst:.1f}"}
