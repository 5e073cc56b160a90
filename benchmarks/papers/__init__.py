"""The experiments of the two papers, which `make reproduce` writes into docs/papers.md."""
