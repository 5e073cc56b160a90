"""Model-written mails, in the forms that mail programs and spammers give them."""

import mailbox
import random
from email.message import EmailMessage
from pathlib import Path

WORDS = {
    "INBOX": "meeting agenda invoice résumé lunch draft review Tuesday budget notes",
    "Junk": "winner prize casino pills crypto gratis € offer click claim",
}
DOMAINS = {"INBOX": "work.example", "Junk": "deals.example"}


def mail(subject="Gebühr", body="zu hoch", sender="Ann <ann@work.example>", html=None, **headers):
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = sender, "me@home.example", subject
    for name, value in headers.items():
        message[name.replace("_", "-")] = value
    if html:
        message.set_content(html, subtype="html", cte="quoted-printable")
    else:
        message.set_content(body, cte="base64" if len(body) % 2 else "8bit")
    return message.as_bytes()


def corpus(n, seed=0):
    """Give each mail with its folder."""
    rng, mails = random.Random(seed), []
    for i in range(n):
        folder = "Junk" if i % 3 == 0 else "INBOX"
        words = rng.choices(WORDS[folder].split(), k=9)
        body = f"{' '.join(words[2:])}\nFrom here on, number {seed}x{i}.\n"
        html = f"<html><body><p>{body}</p></body></html>" if i % 4 == 0 else None
        sender = f"Sender {i} <s{i}@{DOMAINS[folder]}>"
        mails.append((mail(" ".join(words[:2]), body, sender, html, X_Gmail_Labels=folder), folder))
    return mails


def write_mbox(path, mails):
    box = mailbox.mbox(path)
    for data, _ in mails:
        box.add(data)
    box.close()


def write_maildir(path, mails):
    """Every other mail has been opened, and so lies in `cur`."""
    top = mailbox.Maildir(path)
    for n, (data, folder) in enumerate(mails):
        key = (top if folder == "INBOX" else top.add_folder(folder)).add(data)
        place = Path(path, "" if folder == "INBOX" else f".{folder}")
        if n % 2:
            (place / "new" / key).rename(place / "cur" / f"{key}:2,S")


def write_files(path, mails, suffix):
    for n, (data, folder) in enumerate(mails):
        Path(path, folder).mkdir(parents=True, exist_ok=True)
        Path(path, folder, f"{n}{suffix}").write_bytes(data)
