"""A cluster only encodes, so its result is the serial one."""

import shutil
from pathlib import Path

import pytest
from distributed import LocalCluster

from streamborn.plugins import StreambornError
from streamborn.retrain import cluster, encoding
from tests.retrain.support import digest_of, retrain, served, write_job
from tests.support import append, tickets

pytestmark = pytest.mark.usefixtures("here")
SEMANTIC = {"model": {"type": "semantic"}, "state": {"path": "state", "checkpoint_documents": 100}}


@pytest.fixture(scope="module")
def workers():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, silence_logs=50, **options) as running:
        yield {"scheduler": running.scheduler_address}


def test_a_run_that_dies_keeps_its_work_and_ends_as_the_serial_one(workers, monkeypatch, caplog):
    append("validation.jsonl", tickets()[:20])
    write_job(**SEMANTIC)
    retrain(a=tickets())
    serial, sent, submit = served(), [], cluster.Cluster.submit
    shutil.rmtree("state")

    def submit_until_a_checkpoint(self, *task):
        if "died" not in sent and any(Path("state/candidate").glob("model-*")):
            sent.append("died")
            raise KeyboardInterrupt
        sent.extend(task[-1])
        return submit(self, *task)

    monkeypatch.setattr(cluster.Cluster, "submit", submit_until_a_checkpoint)
    write_job(retrain=workers | {"validation": "validation.jsonl"}, **SEMANTIC)
    with pytest.raises(KeyboardInterrupt):
        retrain()
    assert retrain().version == 1
    assert served() == serial
    assert 0 < sent.index("died") < len(sent) - 1
    assert len(set(sent)) == len(sent)  # nothing was encoded twice
    assert "serially" not in caplog.text


@pytest.mark.parametrize("type_", ["semantic", "born"])
def test_workers_with_other_code_are_refused(workers, monkeypatch, type_):
    monkeypatch.setattr(cluster, "_code_hash", lambda: "another")
    write_job(retrain=workers, model={"type": type_})
    with pytest.raises(StreambornError, match="has other code"):
        retrain(a=tickets())


def test_a_worker_with_other_weights_refuses():
    with pytest.raises(StreambornError, match="other weights"):
        encoding._encode('{"type": "onnx"}', "another", ["a text"])


def test_the_names_of_the_classes_are_learned_once(workers):
    write_job(retrain=workers, model={"type": "born", "classes": ["billing"]})
    retrain(a=tickets())
    assert served() == digest_of([{"text": "billing", "label": "billing"}, *tickets()])
