"""The teachers that are reached over HTTP."""
