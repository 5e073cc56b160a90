"""A job's settings: their tables, reading them, and inferring them for `init`."""
