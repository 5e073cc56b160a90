"""Files as people save them: as a source, followed or not, and as a sink."""
