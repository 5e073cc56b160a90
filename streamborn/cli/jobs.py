"""From a command's JOB, which is a job file or a state folder, to what the command needs of it."""

from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from typing import Any

from streamborn._errors import SettingsError
from streamborn.cli.terminal import say
from streamborn.plugins.registry import name_of
from streamborn.settings.job import Job, read_job, read_state_settings
from streamborn.settings.job_file import expanded, read_tables, written_tables
from streamborn.settings.saved import with_current_model, working_folder
from streamborn.state.folder import SETTINGS, FolderInUse, StateFolder
from streamborn.state.journal import Journal


def state_folder_of(job: Path) -> StateFolder:
    if job.is_dir():
        return StateFolder(job)
    return StateFolder(job.parent / read_state_settings(job).path.expanduser())


@contextmanager
def opened_job(path: Path, serves: bool = False) -> Iterator[Job]:
    """Read all of its settings, and work in the folder that their paths are relative to."""
    job = read_job(path, serves)
    with chdir(working_folder(path)):
        yield job


@contextmanager
def opened_as_it_stands(path: Path) -> Iterator[Job]:
    """As `opened_job`, but with the settings that it last ran with, whatever its file says."""
    folder = state_folder_of(path)
    if not path.is_dir():
        with suppress(SettingsError):  # a secret may be missing, which the job file has
            read_job(folder.path, serves=False)
            path = folder.path
    model = with_current_model(written_tables(path).get("model", {}), folder)
    with opened_job(path) as job:
        yield job.with_model(expanded({"model": model})["model"])


@contextmanager
def opened_folder(
    path: Path, needs_journal: bool = True
) -> Iterator[tuple[StateFolder, dict[str, Any]]]:
    """Give the state folder and the `[model]` table, for which no connector's secret is needed."""
    if needs_journal:
        take_in_any_journal(path)
    folder = StateFolder(state_folder_of(path).path.absolute())
    has_settings = not path.is_dir() or (path / SETTINGS).exists()
    model = read_tables(path, only="model").get("model", {}) if has_settings else {}
    with chdir(working_folder(path)):  # where the code of a River pipeline may lie
        yield folder, model


def take_in_any_journal(path: Path) -> None:
    """A job that was killed has labels in its journal, and no command may pass those over."""
    folder = state_folder_of(path)
    if folder.is_running() or not Journal(folder.path).is_ahead_of(folder.last().positions):
        return
    from streamborn.runtime.runner import take_in_journal

    with suppress(SettingsError, FolderInUse), opened_as_it_stands(path) as job:
        if not (_prints_answers(job) or (job.is_copy() and job.has_source())):
            take_in_journal(job)
            say("The job had been killed. All that it had acknowledged is now taken in.")


def _prints_answers(job: Job) -> bool:
    """Then only the job itself can repeat them to whoever reads its output."""
    sinks = job.sinks().values() if job.has_source() else filter(None, [job.unsure])
    return any(name_of(each) == "stdout" for each in sinks)
