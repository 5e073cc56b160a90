"""What a running job answers over HTTP."""
