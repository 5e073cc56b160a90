"""The one loop, the path that it sends each record down, and where it saves its state."""
