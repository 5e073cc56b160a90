"""Logistic regression on the sphere: its geometry, and apart from that its optimiser."""
