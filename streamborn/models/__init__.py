"""Models in memory: the learners of the built-in types, and any model with its file's facts."""
