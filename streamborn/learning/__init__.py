"""Only for opening old pickles of a `ThresholdClassifier`, which name these three modules."""
