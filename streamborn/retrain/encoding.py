"""Spreads the encoding over a Dask cluster. The learning stays here, so its result is the same."""

import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING

import numpy as np

from streamborn._errors import StreambornError, require
from streamborn.features.embedding import GivenVectors, load_encoder
from streamborn.kernels.arrays import Array
from streamborn.plugins import Encoder, Learner, LoadedEncoder
from streamborn.settings.job import Job

if TYPE_CHECKING:
    from streamborn.retrain.cluster import Cluster

_RECORDS_A_THREAD = 512  # in a batch; the workers rest while it is learned
_MOST_TEXTS_A_TASK = 256


@contextmanager
def encoding_on_cluster(job: Job, learner: Learner) -> Iterator[bool]:
    """If the job has a cluster and the model an encoder, encode there. Say whether that is so."""
    encoder = learner.encoder()
    if not (job.retrain.has_cluster() and encoder) or isinstance(encoder, GivenVectors):
        yield False
        return
    loaded = learner.load_encoder()  # here, so that only one process downloads it
    settled = learner.encoder()  # with the options that loading has settled
    assert loaded
    assert settled
    with open_cluster(job) as cluster:
        learner.use_encoder(encoder_on(cluster, settled, loaded.fingerprint))
        try:
            yield True
        finally:
            learner.use_encoder(None)


def open_cluster(job: Job) -> "AbstractContextManager[Cluster]":
    require("distributed", "dask", "retrain.workers or retrain.scheduler")
    from streamborn.retrain.cluster import cluster_for

    return cluster_for(job.retrain)


def encoder_on(cluster: "Cluster", encoder: Encoder, fingerprint: str) -> LoadedEncoder:
    """Dask has the threads, so each task asks its encoder for one."""
    single = {"threads": 1} if "threads" in type(encoder).model_fields else {}
    settings = encoder.model_copy(update=single).model_dump_json()

    def encode(texts: Sequence[str]) -> Array:
        threads = cluster.threads()
        n = min(threads * math.ceil(len(texts) / (threads * _MOST_TEXTS_A_TASK)), len(texts))
        shares = [list(texts[first::n]) for first in range(n)]  # of like length
        futures = [cluster.submit(_encode, settings, fingerprint, each) for each in shares]
        vectors = np.concatenate(list(map(cluster.result, futures)))
        return vectors[np.argsort(np.argsort(np.arange(len(texts)) % n, kind="stable"))]

    return LoadedEncoder(encode, fingerprint, _RECORDS_A_THREAD * cluster.threads())


def _encode(settings: str, fingerprint: str, texts: list[str]) -> Array:
    loaded = load_encoder(settings)
    if loaded.fingerprint != fingerprint:
        raise StreambornError("a Dask worker has other weights for the encoder than this machine")
    return np.asarray(loaded.encode(texts))
