"""The built-in types of model. Each has a file, with its plugin and its River class."""
