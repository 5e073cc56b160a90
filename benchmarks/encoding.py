"""What encoding costs, how the cascade and Dask cut that, and what other encoders gain."""

from contextlib import ExitStack, chdir
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks import corpora, retraining
from benchmarks.semantic import percent_right
from benchmarks.timing import against, median_seconds
from streamborn import BornLayerClassifier, SemanticBornClassifier, SphereLogisticRegression
from streamborn.estimators.stepping import epochs
from streamborn.plugins import Encoder
from streamborn.plugins.registry import resolve

TRANSFORMERS = {"type": "sentence-transformers", "batch_size": 32}
ENCODERS = [
    {"type": "onnx", "model": "Xenova/all-MiniLM-L6-v2"},
    TRANSFORMERS | {"model": "intfloat/e5-small-v2", "prefix": "query: "},
    TRANSFORMERS | {"model": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"},
    TRANSFORMERS | {"model": "sentence-transformers/all-mpnet-base-v2"},
]
EPOCHS = 10


def cascade(scratch):
    """semantic with its cascade against encoding everything, in one round"""

    def one_pass(stream, **options):
        SemanticBornClassifier(encoder={"threads": 1}, **options).predict_learn_many(*stream)

    one_pass((["a", "b"], ["a", "b"]))  # loads the kernels and the encoder
    for name, floor in (("banking77", 1.7), ("r52", 3.5)):
        stream = corpora.read(*corpora.files(name))
        contenders = {"cascade": partial(one_pass, stream)}
        seconds = median_seconds(contenders | {"all": partial(one_pass, stream, encode_below=1)}, 1)
        yield {
            "corpus": name,
            **{f"{each} docs/s": f"{len(stream[0]) / took:,.0f}" for each, took in seconds.items()},
            "ratio (floor)": against(seconds["all"] / seconds["cascade"], floor, "{:.2f}×"),
        }


def on_dask(scratch):
    """retrain with semantic on 20ng's train file, on running clusters, in one round"""
    from distributed import LocalCluster

    def retrain(address):
        retraining.write_job("semantic", f'scheduler = "{address}"')
        retraining.run()

    with chdir(scratch), ExitStack() as started:
        options = {"threads_per_worker": 1, "host": "127.0.0.1", "memory_limit": 0}
        options |= {"dashboard_address": "127.0.0.1:0", "silence_logs": 50}
        clusters = {n: started.enter_context(LocalCluster(n_workers=n, **options)) for n in (1, 2)}
        contenders = {n: partial(retrain, each.scheduler_address) for n, each in clusters.items()}
        lines = corpora.content(corpora.files("20ng")[0]).splitlines(keepends=True)
        for some in (lines[:20], lines):  # the first time, the workers load the encoder
            Path("input.jsonl").write_bytes(b"".join(some))
            seconds = median_seconds(contenders, 1)
    yield {
        "one worker": f"{seconds[1]:.1f} s",
        "two workers": f"{seconds[2]:.1f} s",
        "ratio (floor)": against(seconds[1] / seconds[2], 1.6, "{:.2f}×"),
    }


def megabytes_on_disk(name):
    from huggingface_hub import scan_cache_dir

    return sum(each.size_on_disk for each in scan_cache_dir().repos if each.repo_id == name) / 1e6


def texts_a_second(loaded, texts):
    return 1000 / median_seconds({"some": partial(loaded.encode, texts[:1000])}, 1)["some"]


def encoders(scratch):
    """Encoders on banking77: hold-out accuracy in %, and their speed on all cores"""
    from sklearn.linear_model import LogisticRegression

    texts, labels = corpora.read(*corpora.files("banking77"))
    cut = len(corpora.read(corpora.files("banking77")[0])[0])
    for settings in ENCODERS:
        loaded = resolve(Encoder, settings).load()
        rate, vectors = texts_a_second(loaded, texts), loaded.encode(texts)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        pairs = list(zip(texts, vectors, strict=True))

        models = {"semantic": SemanticBornClassifier(encoder="given")}
        models["semantic"].learn_many(pairs[:cut], labels[:cut])
        models["sphere"] = SphereLogisticRegression(encoder="given")
        list(islice(epochs(models["sphere"], pairs[:cut], labels[:cut]), EPOCHS))
        batch = LogisticRegression(C=100, max_iter=1000).fit(vectors[:cut], labels[:cut])
        yield {
            "encoder": settings["model"],
            "MB": f"{megabytes_on_disk(settings['model']):.0f}",
            "texts/s": f"{rate:,.0f}",
            **{k: f"{percent_right(m, pairs[cut:], labels[cut:]):.1f}" for k, m in models.items()},
            "logistic regression": f"{100 * batch.score(vectors[cut:], labels[cut:]):.1f}",
        }


def on_vectors(scratch):
    """The models on torch, on banking77's vectors: hold-out accuracy in %, after one pass"""
    texts, labels = corpora.read(*corpora.files("banking77"))
    cut = len(corpora.read(corpora.files("banking77")[0])[0])
    pairs = list(zip(texts, resolve(Encoder, ENCODERS[0]).load().encode(texts), strict=True))
    models = {
        "born-layer": BornLayerClassifier(encoder="given"),
        "the plain layer": BornLayerClassifier(encoder="given", loss="l1"),
        "sphere": SphereLogisticRegression(encoder="given"),
    }
    for name, model in models.items():
        model.learn_many(pairs[:cut], labels[:cut])
        model.flush()
        yield {"model": name, "right": f"{percent_right(model, pairs[cut:], labels[cut:]):.1f}"}
