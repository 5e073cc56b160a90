"""JSON Lines and CSV files, plain or gzipped."""
