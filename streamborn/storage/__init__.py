"""The model file and the state folder."""
