"""Generated texts on clear subjects, for the tests of unknown texts, topics and suspects."""

import random


def about(n, seed=0, subjects=(0, 1, 2, 3)):
    """Labelled rows. Each has some words of its subject, and some that all subjects use."""
    rng, rows = random.Random(seed), []
    for i in range(n):
        k = rng.choice(subjects)
        words = [f"s{k}x{int(rng.expovariate(0.1))}" for _ in range(rng.randrange(3, 9))]
        words += [f"common{rng.randrange(30)}" for _ in range(rng.randrange(2, 9))]
        rows.append({"id": f"{seed}-{i}", "text": " ".join(words), "label": f"subject{k}"})
    return rows


def strange(n):
    """Unlabelled rows of new words. One word of a known subject makes a plain softmax sure."""
    rng, rows = random.Random(0), []
    for i in range(n):
        words = [f"alien{rng.randrange(10**6)}" for _ in range(12)]
        rows.append({"id": f"strange-{i}", "text": f"s{i % 4}x0 common1 {' '.join(words)}"})
    return rows
