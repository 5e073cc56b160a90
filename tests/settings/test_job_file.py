import pytest

from streamborn.plugins import SettingsError
from streamborn.settings.job import read_job
from tests.support import JOB


@pytest.fixture
def job(tmp_path):
    def read(text):
        (tmp_path / "job.toml").write_bytes(text.encode())
        return read_job(tmp_path / "job.toml")

    return read


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            JOB + "checkpoint_second = 1",
            "state.checkpoint_second: .* did you mean 'checkpoint_seconds'",
        ),
        (JOB + "[feilds]", "feilds: unknown setting; did you mean 'fields'"),
        (JOB.replace('path = "in', 'paht = "in'), "source.paht: .* did you mean 'path'"),
        (JOB.replace('"file"', '"fiel"', 1), "source: .* did you mean 'file'"),
        (JOB.replace('type = "file"', "", 1), "source: `type` must be the name of a source plugin"),
        (JOB.replace('path = "state"', ""), "state.path: this setting is required"),
        (JOB + "checkpoint_documents = 0", "state.checkpoint_documents: .* greater than or equal"),
        (JOB.replace("out.jsonl", "${NOT_SET}"), "sink.path: .* variable NOT_SET is not set"),
        (JOB + "oops", "not valid TOML"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(job, text, message):
    with pytest.raises(SettingsError, match=message) as raised:
        job(text)
    assert "\n" not in str(raised.value)


def test_the_environment_is_read_as_text_and_not_as_toml(job, monkeypatch):
    monkeypatch.setenv("NAME", 'a"b')
    assert job(JOB.replace("in.jsonl", "${NAME}-$${NAME}")).source.path.name == 'a"b-${NAME}'


def test_a_rejected_value_is_never_shown(job, monkeypatch):
    monkeypatch.setenv("SECRET", "hunter2")
    for line in ('checkpoint_seconds = "${SECRET}"', 'password = "${SECRET}"'):
        with pytest.raises(SettingsError) as raised:
            job(JOB + line)
        assert "hunter2" not in str(raised.value)


def test_a_file_saved_on_windows(job):
    assert job("\ufeff" + JOB.replace("\n", "\r\n")) == job(JOB)
