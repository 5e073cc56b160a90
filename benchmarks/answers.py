"""Several labels, suggestions, and how near thresholds by class come to their targets."""

from collections import Counter

from benchmarks import corpora
from benchmarks.accuracy import evaluate
from benchmarks.timing import against

FLOORS = {"hybrid": (83, 34, 97), "semantic": (87, 34, 97)}
FEWEST_EXAMPLES = 300


def quality(scratch):
    """Held out, in %: several labels on reuters, and three suggestions on banking77"""
    (news, news_test), (bank, bank_test) = corpora.files("reuters"), corpora.files("banking77")
    for type_, (micro, macro, top) in FLOORS.items():
        [topics] = evaluate(type_, news, "--test", news_test, "--multi-label")
        [suggested] = evaluate(type_, bank, "--test", bank_test, "--top", "3")
        yield {
            "type": type_,
            "micro-F1 (floor)": against(100 * topics["micro_f1"], micro, "{:.1f}"),
            "macro-F1 (floor)": against(100 * topics["macro_f1"], macro, "{:.1f}"),
            "among three (floor)": against(100 * suggested["top_accuracy"], top, "{:.1f}"),
        }


def targets(scratch):
    """hybrid over the stream with one target, in %; in brackets, the other figure that it costs"""
    for corpus in ("sms", "r52"):
        files = corpora.files(corpus)
        for name, count in Counter(corpora.read(*files)[1]).most_common():
            if count < FEWEST_EXAMPLES:
                break
            row = {"class": f"{corpus}: {name}", "documents": f"{count:,}"}
            for kind, other in (("recall", "precision"), ("precision", "recall")):
                for target in (90, 95, 98, 99):
                    [result] = evaluate("hybrid", *files, f"--target-{kind}={name}={target / 100}")
                    own = {key: 100 * (each or 0) for key, each in result["classes"][name].items()}
                    row[f"{kind} {target}"] = f"{own[kind]:.1f} ({own[other]:.0f})"
            yield row
