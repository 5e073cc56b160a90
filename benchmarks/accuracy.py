"""How often each model is right, with its default settings."""

import json

from benchmarks import corpora
from benchmarks.jobs import STREAMBORN, call
from benchmarks.peers import VowpalWabbit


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
