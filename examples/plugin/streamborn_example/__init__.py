"""One streamborn plugin of each kind."""
