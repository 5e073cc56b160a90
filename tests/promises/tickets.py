"""The generated records behind the released fixtures, which any change here would invalidate."""

QUEUES = ("billing", "bug", "account")


def tickets(start, stop):
    return [
        {
            "ticket": f"T{n}",
            "subject": f"{QUEUES[n % 3]}{n % 2} note{n % 5}",
            "body": f"please {QUEUES[(n + n // 11) % 3]}word{n % 4} today{n % 7}",
            "queue": QUEUES[n % 3],
        }
        for n in range(start, stop)
    ]


def texts_and_labels(start, stop):
    rows = tickets(start, stop)
    return [f"{row['subject']}\n{row['body']}" for row in rows], [row["queue"] for row in rows]
