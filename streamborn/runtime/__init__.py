"""Jobs: their settings, the path of a record, the run loop and checkpoints."""
