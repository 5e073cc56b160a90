"""Gives a job's documents to a stage that searches them, also while the job runs."""

from collections.abc import Sequence
from pathlib import Path

from streamborn._errors import SettingsError
from streamborn.cli.jobs import opened_as_it_stands, opened_folder, state_folder_of
from streamborn.documents.document import Document, Kind, Outcome, is_among
from streamborn.documents.stage import Stage
from streamborn.models.loading import load_model
from streamborn.models.trained import TrainedModel
from streamborn.plugins import StreambornError
from streamborn.retrain.losses import count_in_sources
from streamborn.runtime.commands import send_command
from streamborn.runtime.history import repeatable_sources
from streamborn.state.commands import TakeCheckpoint
from streamborn.state.folder import DATABASE
from streamborn.state.shards import has_shards


def job_among(inputs: Sequence[str]) -> Path | None:
    """Give the one input, if it is a job file or a state folder."""
    path = Path(inputs[0])
    is_job = path.suffix.lower() == ".toml" or (path / DATABASE).exists() or has_shards(path)
    if is_job and len(inputs) > 1:
        raise SettingsError(f"{path} is a job, so it must be the only input")
    return path if is_job else None


def model_of(job: Path) -> TrainedModel:
    """Also see to it that the state folder has all that the job has acknowledged."""
    with opened_folder(job) as (folder, settings):
        if has_shards(folder.path):
            raise SettingsError("replicas keep no documents; give their folder as -m, with INPUT")
        if not folder.last().model_number:
            raise SettingsError(f"the job has not run yet: {folder.path} has no checkpoint")
        if folder.is_running() or folder.has_outdated_ledger():
            send_command(folder, TakeCheckpoint(), settings)
        return load_model(folder.path).with_unsaved(settings)


def search_job(job: Path, model: TrainedModel, stage: Stage, labelled: bool) -> None:
    """Hand over the documents that have a label, or else those that have none.

    They come from the job's ledger or, if it keeps no documents, from its source.
    """
    folder = state_folder_of(job)
    if folder.has_ledger():
        with folder.ledger_to_read() as ledger:
            if ledger.last_number:
                for page in ledger.labelled() if labelled else ledger.unlabelled():
                    entries = [e for e in page if e.learned_at is not None or not labelled]
                    stage.process([each.document() for each in entries], Kind.DOCUMENT)
                return
    chooser = _Chooser(stage, labelled, frozenset(folder.forgotten_ids()))
    positions = folder.last().positions
    with opened_as_it_stands(job) as settings:
        if settings.has_source() and not repeatable_sources(settings, positions):
            raise StreambornError("the job keeps no documents, and its source cannot be read again")
        count_in_sources(settings.with_defaults(model.fields), model, positions, False, chooser)


class _Chooser(Stage):
    def __init__(self, stage: Stage, labelled: bool, forgotten: frozenset[str]) -> None:
        self._stage = stage
        self._labelled = labelled
        self._forgotten = forgotten

    def process(self, documents: Sequence[Document], kind: Kind) -> list[Outcome]:
        wanted = [each for each in documents if bool(each.label) == self._labelled]
        self._stage.process([d for d in wanted if not is_among(d, self._forgotten, {})], kind)
        return super().process(documents, kind)
