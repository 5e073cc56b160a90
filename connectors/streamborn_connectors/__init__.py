"""The built-in sources, sinks and codecs. They use nothing that a third party could not."""
