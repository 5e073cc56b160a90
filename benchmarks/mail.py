"""Mailboxes, and tables that have only numbers."""

import mailbox
import subprocess
import sys
from email.message import EmailMessage

import numpy as np
from sklearn import datasets
from sklearn.model_selection import StratifiedKFold

from benchmarks import corpora
from benchmarks.timing import against, median_seconds
from streamborn import iter_source
from streamborn.sklearn import HybridBornClassifier

MAILS = 2000
ATTACHMENT = bytes(1_000_000)  # of every fiftieth mail
COPIES = (1, 20)
TABLES = {"wine": 96, "breast_cancer": 95, "digits": 94, "iris": 93}
PEAK = "import re; print(re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1])"


def write_mbox(path):
    box = mailbox.mbox(path)
    texts, labels = corpora.read(corpora.files("20ng")[0])
    for n, (text, label) in enumerate(zip(texts[:MAILS], labels, strict=False)):
        mail = EmailMessage()
        mail["From"] = f"sender{n}@example.com"
        mail["Subject"] = f"Message {n}"
        mail["X-Label"] = label
        mail.set_content(text)
        if n % 50 == 0:
            mail.add_attachment(ATTACHMENT, "application", "octet-stream", filename="a.bin")
        box.add(mail)
    box.close()


def mbox(scratch):
    """Reading an mbox, against Python's mailbox; and the peak memory of learning from it"""
    path = scratch / "all.mbox"
    write_mbox(path)

    def peer():
        for mail in mailbox.mbox(path):
            [part.get_payload(decode=True) for part in mail.walk() if not part.get_filename()]

    def ours():
        list(iter_source({"type": "file", "path": path}, label="x-label"))

    seconds = median_seconds({"peer": peer, "ours": ours}, rounds=3)
    row = {"mails/s": f"{MAILS / seconds['ours']:,.0f}"}
    row["against mailbox"] = f"{seconds['peer'] / seconds['ours']:.2f}"
    data = path.read_bytes()
    for copies in COPIES:
        with path.open("wb") as file:
            file.writelines([data] * copies)
        megabytes = _peak_megabytes(path, scratch / f"model-{copies}")
        row[f"{copies * len(data) / 1e6:,.0f} MB of mail"] = f"{megabytes:.0f} MB"
    yield row


def _peak_megabytes(path, model):
    program = f"from streamborn.cli.main import main\ntry: main()\nfinally: {PEAK}"
    command = [sys.executable, "-c", program, "learn", path, "--label", "x-label", "-m", model]
    return int(subprocess.run(command, capture_output=True, check=True).stdout) / 1024


def tables(scratch):
    """hybrid with numbers="*" on scikit-learn's tables, in five folds, in %"""
    for name, floor in TABLES.items():
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        shuffled = [_accuracy(X, y, seed, shuffles=True) for seed in range(6)]
        yield {
            "table": name,
            "seed 0 (floor)": against(shuffled[0], floor, "{:.1f}"),
            "mean of six seeds": f"{np.mean(shuffled):.1f}",
            "in the table's order": f"{_accuracy(X, y, 0, shuffles=False):.1f}",
        }


def _accuracy(X, y, seed, shuffles):
    right = 0
    for train, test in StratifiedKFold(5, shuffle=True, random_state=seed).split(X, y):
        if shuffles:
            train = np.random.default_rng(seed).permutation(train)
        model = HybridBornClassifier(numbers="*").fit(X[train], y[train])
        right += (model.predict(X[test]) == y[test]).sum()
    return 100 * right / len(y)
