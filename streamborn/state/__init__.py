"""Bytes on disk: the model file, the state folder and its ledger."""
