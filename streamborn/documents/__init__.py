"""Plain data, with no input or output: a document, its result, and their records."""
