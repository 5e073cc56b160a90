"""Learning only what is new, behind a gate, on one machine or many."""
