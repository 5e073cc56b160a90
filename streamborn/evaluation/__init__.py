"""Measuring models on labelled documents."""
