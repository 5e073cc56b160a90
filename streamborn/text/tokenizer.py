from streamborn.features.tokenizer import WordsTokenizer as WordsTokenizer
