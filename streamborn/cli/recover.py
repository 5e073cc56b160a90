"""streamborn recover"""

from streamborn.cli import arguments
from streamborn.cli.terminal import counted, say, warn


def recover(job_file: arguments.JobFile) -> None:
    """Replace a job's damaged model file with the one before it, and replay the rest."""
    from streamborn.retrain import recovery

    labels, relearned = recovery.recover(arguments.state_folder_of(job_file))
    if relearned is None:
        again = counted(labels, "label")
        say(f"The checkpoint before is current again. `streamborn run` learns {again} anew.")
        return
    say(f"Learned {counted(relearned, 'kept document')} again, on top of the model before.")
    say("A label that was changed in that time may still count for its old class too.")
    if relearned < labels:
        warn(f"{counted(labels - relearned, 'label')} had been replaced or had expired since.")
