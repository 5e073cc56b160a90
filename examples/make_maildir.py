"""Writes the model-written messages of messages.csv as mails, in a Maildir with a folder Junk.

Usage: python examples/make_maildir.py FOLDER
"""

import csv
import mailbox
import random
import sys
from email.message import EmailMessage
from pathlib import Path

DOMAINS = {
    "ham": ["work.example", "family.example", "webmail.example"],
    "spam": ["deals.example", "prizes.example", "webmail.example"],
}

inbox = mailbox.Maildir(sys.argv[1])
folders = {"ham": inbox, "spam": inbox.add_folder("Junk")}
senders = random.Random(0)

with Path(__file__).with_name("messages.csv").open(encoding="utf-8", newline="") as file:
    for number, row in enumerate(csv.DictReader(file)):
        mail = EmailMessage()
        mail["From"] = f"sender{number}@{senders.choice(DOMAINS[row['label']])}"
        mail["To"] = "me@home.example"
        mail["Subject"] = " ".join(row["text"].split()[:3])
        mail.set_content(row["text"])
        folders[row["label"]].add(mail)
