"""What scores and learns. An engine knows only numbers: no label, text or file."""
