"""The River estimators and their model plugins. They know nothing of files or feeds."""
