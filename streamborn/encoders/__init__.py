"""The built-in encoder plugins. Each imports its libraries only when it is loaded."""
