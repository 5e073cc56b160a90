"""Asks a teacher about what a model is unsure of, and learns its answers."""
