from collections import Counter
from collections.abc import Mapping

from pydantic import Field

from streamborn.plugins import Tokenizer


class Shingles(Tokenizer):
    """Every run of `size` characters. A typing error spoils only a few of a word's runs."""

    size: int = Field(default=3, ge=1)

    def tokenize(self, text: str) -> Mapping[str, float]:
        text = f" {text.casefold()} "
        return Counter(text[at : at + self.size] for at in range(len(text) - self.size + 1))
