"""From a file's bytes to its records, with a reader for each format."""
