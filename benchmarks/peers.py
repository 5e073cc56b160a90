"""Vowpal Wabbit and River, set up to do the same job."""

from river import feature_extraction, naive_bayes

from streamborn import Tokenizer

_RESERVED = str.maketrans(" :|", "~;!")


class VowpalWabbit:
    """Is given each document's distinct tokens, ready-made and bare, in its own format."""

    def __init__(self, texts, labels, path):
        tokenizer, numbers = Tokenizer(), {}
        with path.open("w", encoding="utf-8") as file:
            for text, label in zip(texts, labels, strict=True):
                features = (word.translate(_RESERVED) for word in tokenizer.transform_one(text))
                print(numbers.setdefault(label, len(numbers) + 1), "|", *features, file=file)
        self._arguments = ["--oaa", str(len(numbers)), "-b", "22", "-d", str(path), "--quiet"]
        self._documents = len(texts)

    def run(self):
        """Predict and learn each document, and return the accuracy."""
        import vowpalwabbit  # here, since tests borrow from the benchmarks and do not install it

        workspace = vowpalwabbit.Workspace(arg_list=self._arguments)
        examples, mistakes = workspace.get_weighted_examples(), workspace.get_sum_loss()
        workspace.finish()
        assert examples == self._documents
        return 1 - mistakes / examples


def river_naive_bayes():
    return feature_extraction.BagOfWords() | naive_bayes.MultinomialNB()


def one_at_a_time(model, texts, labels):
    guesses = []
    for text, label in zip(texts, labels, strict=True):
        guesses.append(model.predict_one(text))
        model.learn_one(text, label)
    return guesses
