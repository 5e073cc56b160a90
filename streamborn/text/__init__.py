"""The names under which released pickles look for their classes."""
