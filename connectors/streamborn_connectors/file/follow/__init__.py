"""Reading files that are still being written."""
