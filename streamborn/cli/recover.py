"""streamborn recover"""

from streamborn.cli import arguments
from streamborn.cli.terminal import counted, say, warn


def recover(job_file: arguments.JobFile) -> None:
    """Replace a job's damaged model file with the one before it, and replay the rest."""
    from streamborn.cli.jobs import opened_folder
    from streamborn.retrain import recovery

    with opened_folder(job_file, needs_journal=False) as (folder, model):
        labels, relearned = recovery.recover(folder, model)
    if relearned is None:
        again = counted(labels, "label")
        say(f"The checkpoint before is current again. `streamborn run` learns {again} anew.")
        return
    say(f"Learned {counted(relearned, 'kept document')} again, on top of the model before.")
    if relearned < labels:
        warn(
            f"{counted(labels - relearned, 'label')} had expired since. `streamborn retrain JOB "
            "--from-scratch` learns those that the sources still have."
        )
