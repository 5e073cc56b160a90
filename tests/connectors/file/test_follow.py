import gzip
import json
import logging
import os
import random
import shutil
from pathlib import Path
from typing import ClassVar

import pytest

from streamborn.plugins import StreambornError
from streamborn_connectors.file.follow import follower as follow
from streamborn_connectors.file.follow import resumption, tail
from streamborn_connectors.file.positions import ranges
from streamborn_connectors.file.source import FileSource

FEED = Path("feed.jsonl")


@pytest.fixture(autouse=True)
def _without_pauses(here, monkeypatch):
    monkeypatch.setattr(follow, "_POLL_SECONDS", 0)
    monkeypatch.setattr(follow, "_SCAN_SECONDS", 0)
    yield
    while Following.opened:
        Following.opened.pop()._reader.close()


class Following:
    opened: ClassVar = []

    def __init__(self, path=FEED, **options):
        self._source = FileSource(path=path, follow=True, **options)
        self._reader = self._source.open(None)
        self.opened.append(self)

    def restart(self, meanwhile=lambda: None):
        position = json.loads(json.dumps(self._reader.position()))
        self._reader.close()
        meanwhile()
        self._reader = self._source.open(position)

    def payloads(self):
        """Read until a scan that began after this call has found nothing more."""
        found, self._reader._next_scan = [], 0
        while (batch := self._reader.read(7, 0.001)) or self._reader._candidates or self._is_due():
            found += [message.error or message.payload for message in batch]
        return found

    def _is_due(self):
        return not self._reader._next_scan

    def numbers(self):
        return [json.loads(payload)["n"] for payload in self.payloads()]


def lines(numbers, padding=0):
    return b"".join(b'{"n": %d}%s\n' % (n, b" " * padding) for n in numbers)


def write(data, path=FEED):
    with Path(path).open("ab") as file:
        file.write(data)


def rotate_by_renaming(to):
    FEED.rename(to)


def rotate_by_copying(to):
    shutil.copy(FEED, to)
    os.truncate(FEED, 0)


def rotate_by_compressing(to):
    Path(f"{to}.gz").write_bytes(gzip.compress(FEED.read_bytes()))
    FEED.unlink()


ROTATIONS = [rotate_by_renaming, rotate_by_copying, rotate_by_compressing]


def test_waits_for_the_file_and_for_the_rest_of_a_line():
    feed = Following()
    assert feed.numbers() == []
    write(b'{"n": 1}\n{"n": 2')
    assert feed.numbers() == [1]
    feed.restart()
    assert feed.numbers() == []
    write(b"0}\n")
    assert feed.numbers() == [20]


def test_a_table_written_byte_by_byte_gives_what_the_whole_file_does():
    table = (
        b'\xef\xbb\xbftext,label\r\n"two\r\nlines",a\r\n\r\n' + b"x" * 99 + b",b\ncaf\xc3\xa9,c\n"
    )
    feed, found = Following("feed.csv", max_record_bytes=40), []
    for byte in table:
        write(bytes([byte]), "feed.csv")
        found += feed.payloads()
    whole = FileSource(path="feed.csv", max_record_bytes=40).open(None).read(10, 1)
    assert found == [message.error or message.payload for message in whole]
    assert len(found) == 3


@pytest.mark.parametrize("rotate", ROTATIONS)
@pytest.mark.parametrize("pattern", ["feed.jsonl", "feed*"])
@pytest.mark.parametrize("rotated", ["feed.jsonl.1", "feed.old"])
@pytest.mark.parametrize("is_running", [True, False])
def test_rotation_loses_nothing_and_repeats_nothing(rotate, pattern, rotated, is_running):
    def go_on():
        write(lines([2, 3]))
        rotate(rotated)
        write(lines(range(4, 10)))

    write(lines([0, 1]))
    feed = Following(pattern)
    assert feed.numbers() == [0, 1]
    go_on() if is_running else feed.restart(go_on)
    assert feed.numbers() == list(range(2, 10))
    feed.restart()
    assert feed.numbers() == []


def test_rotations_from_before_the_first_run_are_left_alone_and_later_ones_are_not():
    write(lines([-1]), "feed.jsonl.9")
    os.utime("feed.jsonl.9", (1, 1))
    write(lines([0]))
    feed = Following()
    assert feed.numbers() == [0]

    def rotate_twice():
        for n in (1, 2):
            FEED.rename(f"feed.jsonl.{n}")
            write(lines([n]))

    feed.restart(rotate_twice)
    assert feed.numbers() == [1, 2]


def test_a_rotated_file_is_read_until_its_writer_has_left(monkeypatch):
    write(lines([0]))
    feed = Following()
    assert feed.numbers() == [0]
    FEED.rename("elsewhere")
    write(lines([1]))
    assert feed.numbers() == [1]
    write(b'{"n": 2}\n{"n": 3}', "elsewhere")
    assert feed.numbers() == [2]
    monkeypatch.setattr(tail, "QUIET_SECONDS", 0)
    assert feed.numbers() == [3]


def test_a_line_that_stays_unfinished_draws_one_warning(monkeypatch, caplog):
    monkeypatch.setattr(tail, "QUIET_SECONDS", 0)
    write(b'{"n": 0}\n{"n": 1}')
    feed = Following()
    assert feed.numbers() + feed.numbers() + feed.numbers() == [0]
    warnings = [each.message for each in caplog.records if each.levelno == logging.WARNING]
    assert warnings == ["Waiting at feed.jsonl:2 for a line break or a closing quote."]


@pytest.mark.parametrize("kept", [0, 1, 50])
@pytest.mark.parametrize("added", [1, 200])
def test_after_truncation_only_new_lines_are_read(kept, added):
    write(lines(range(100), 100))
    feed = Following()
    assert len(feed.numbers()) == 100
    os.truncate(FEED, len(lines(range(kept), 100)))
    write(lines(range(1000, 1000 + added), 100))
    assert feed.numbers() == list(range(1000, 1000 + added))
    feed.restart()
    assert feed.numbers() == []


def test_a_truncated_table_gets_its_new_header():
    write(b"text,label\na,b\n", "feed.csv")
    feed = Following("feed.csv")
    assert feed.payloads() == [{"text": "a", "label": "b"}]
    Path("feed.csv").write_bytes(b"label,text\nc,d\n")
    assert feed.payloads() == [{"text": "d", "label": "c"}]


@pytest.mark.parametrize("target", ["feed.jsonl", "feed.copy"])
@pytest.mark.parametrize("padding", [0, 5000])
def test_a_file_that_is_slowly_written_again_repeats_nothing(target, padding):
    write(lines(range(100), padding))
    feed = Following("feed*")
    assert len(feed.numbers()) == 100
    Path(target).write_bytes(b"")
    for start in range(0, 110, 10):
        assert feed.numbers() == []
        write(lines(range(start, start + 10), padding), target)
    assert feed.numbers() == list(range(100, 110))


def test_a_file_cut_back_too_far_to_tell_where_stops_the_job(monkeypatch):
    monkeypatch.setattr(resumption, "QUIET_SECONDS", 0)
    write(lines(range(100), 5000))
    feed = Following()
    assert len(feed.numbers()) == 100
    os.truncate(FEED, len(lines(range(3), 5000)))
    with pytest.raises(StreambornError, match=r"feed\.jsonl was rewritten"):
        feed.numbers()


def test_a_folder_of_more_files_than_stay_open(monkeypatch):
    monkeypatch.setattr(follow, "_MOST_OPEN_FILES", 2)
    Path("in").mkdir()
    feed, zipped = Following("in"), gzip.compress(lines([5]))
    for n in range(5):
        write(lines([n]), f"in/{n}.jsonl")
    write(zipped[:-12], "in/5.jsonl.gz")
    assert feed.numbers() == [0, 1, 2, 3, 4]
    write(zipped[-12:], "in/5.jsonl.gz")
    write(lines([6]), "in/0.jsonl")
    assert feed.numbers() == [6, 5]


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("pattern", ["feed.jsonl", "feed*", "*.jsonl", "."])
def test_any_mix_of_writes_rotations_and_restarts_reads_each_line_once(seed, pattern):
    rng, found, written = random.Random(seed), [], 0
    feed = Following(pattern)
    for step in range(60):
        action = rng.choice(["write", "write", "read", "restart", "rotate"])
        if action == "write":
            count = rng.randrange(1, 20)
            write(lines(range(written, written + count), rng.choice([0, 900])))
            written += count
        elif action == "read":
            found += feed.numbers()
        elif action == "restart":
            feed.restart()
        elif FEED.exists():
            rng.choice(ROTATIONS)(f"feed.jsonl.{step}")
    assert sorted(found + feed.numbers()) == list(range(written))


def test_a_copy_that_was_skipped_stays_known_when_its_original_has_gone():
    write(lines([0, 1]))
    feed = Following(".")
    assert feed.numbers() == [0, 1]
    shutil.copy(FEED, "copy.jsonl")
    assert feed.numbers() == []
    write(lines([2]))
    assert feed.numbers() == [2]
    feed.restart(FEED.unlink)
    assert feed.numbers() == []


def test_a_file_that_is_never_quiet_lets_others_be_read():
    feed, found = Following("."), []
    for n in range(200):
        write(lines([n]))
        if n == 5:
            write(lines([-1]), "other.jsonl")
        feed._reader._next_scan = 0
        found += [message.origin for message in feed._reader.read(100, 0.001)]
    assert "other.jsonl:1" in found


def test_old_content_that_cannot_be_found_draws_a_warning(caplog):
    write(lines([0]))
    feed = Following()
    assert feed.numbers() == [0]
    feed.restart(lambda: FEED.write_bytes(lines([1])))
    assert feed.numbers() == [1]
    assert "no file beside it has the old" in caplog.text


def test_a_writer_that_does_not_append_leaves_holes_that_are_skipped():
    feed = Following(max_record_bytes=1000)
    with FEED.open("wb", buffering=0) as writer:
        for start in range(0, 300, 100):
            writer.write(lines(range(start, start + 100), 100))
            assert feed.numbers() == list(range(start, start + 100))
            os.truncate(FEED, 0)


def test_a_stray_quote_holds_back_only_a_few_rows():
    write(b'text,label\n"stray,a\n' + b"good,b\n" * 5, "feed.csv")
    reason, *rows = Following("feed.csv").payloads()
    assert "stray quote" in reason
    assert rows == [{"text": "good", "label": "b"}] * 5


def test_the_position_does_not_grow_with_files_that_are_gone(monkeypatch):
    monkeypatch.setattr(ranges, "_MOST_DISPLACED", 3)
    monkeypatch.setattr(follow, "_MOST_OPEN_FILES", 1)
    feed = Following(".")
    for n in range(20):
        write(lines([n]), f"{n}.jsonl")
        assert feed.numbers() == [n]
        Path(f"{n}.jsonl").unlink()
    assert len(feed._reader.position()["ranges"]) <= 5
