"""What is done with documents. It knows no job file, sink or thread."""
