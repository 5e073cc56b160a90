"""From text to numbered features: the tokenizer and the vocabulary."""
