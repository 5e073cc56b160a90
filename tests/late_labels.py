"""A trial of late labels, for any pair of sources."""

import random
import time
from pathlib import Path

from streamborn import BornClassifier, load
from streamborn.state.folder import StateFolder
from tests.support import digest, trained


def survive_kills(daemon, rows, sources, send, kills=5):
    """Send shuffled labels apart from their documents, 5% of them wrong at first."""
    rng, names = random.Random(0), sorted({row["label"] for row in rows})
    documents = [{"id": row["id"], "text": row["text"]} for row in rows]
    timed = []
    for row in rows:
        timed.append((when := rng.random(), {"id": row["id"], "label": row["label"]}))
        if rng.random() < 0.05:
            wrong = rng.choice([name for name in [*names, "typo"] if name != row["label"]])
            timed.append((when * rng.random(), {"id": row["id"], "label": wrong}))
    labels = [label for _, label in sorted(timed, key=lambda pair: pair[0])]

    job = sources | {"model": {"type": "born"}}
    state = {"path": "state", "checkpoint_documents": len(rows) // 11, "checkpoint_seconds": 0.5}
    for kill in range(kills):
        running = daemon(**job, state=state).ready()
        for role, records in (("source", documents), ("labels", labels)):
            send(role, records[kill * len(records) // kills : (kill + 1) * len(records) // kills])
        running.has_read(rng.randrange(len(rows) // kills, len(rows) * 3 // 2 // kills))
        time.sleep(rng.uniform(0, 0.03))
        running.kill()

    send("source", [{"id": "last", "text": "last"}])
    send("labels", [{"id": "last", "label": names[0]}])
    texts, truth = [row["text"] for row in rows], [row["label"] for row in rows]
    expected = digest(trained(BornClassifier(), [*texts, "last"], [*truth, names[0]]))
    running = daemon(**job, state=state).ready()
    running.until(lambda: StateFolder(Path("state")).last().learned > len(rows))
    running.until(lambda: digest(load("state")) == expected)
    running.stop()
    assert digest(load("state")) == expected
