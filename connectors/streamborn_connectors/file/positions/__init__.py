"""How far each file has been read, known by its content and not by its name."""
