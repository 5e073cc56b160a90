"""A tokenizer plugin as a step of a River pipeline."""

from collections.abc import Hashable, Mapping
from itertools import accumulate
from typing import Any

from river import base

from streamborn import plugins
from streamborn._errors import RecordError
from streamborn.features.tokenizer import WordsTokenizer, compiled
from streamborn.features.versions import NEWEST, FeatureVersion
from streamborn.plugins.options import as_settings_error
from streamborn.plugins.registry import resolve


class Tokenizer(base.MiniBatchTransformer):
    """Turns a text into the features that the classifiers make of it.

    A classifier takes a dict as it comes, so after this step give it `idf=True` to get what the
    plain text would have given.

    Parameters
    ----------
    tokenizer
        The name of a tokenizer plugin, or a dict of its `type` and options.
    on
        The key of the text, if each input is a dict.

    Examples
    --------
    >>> from streamborn import Tokenizer

    >>> Tokenizer().transform_one("Late fee")
    {'late': 1.0, 'Late': 1.0, 'fee': 1.0, 'late fee': 1.0}

    """

    _version: int = FeatureVersion.TIDY  # of a pickle that has none of its own

    def __init__(self, tokenizer: str | Mapping[str, Any] = "words", on: Hashable = None) -> None:
        self.tokenizer = tokenizer
        self.on = on
        self._version = NEWEST.value
        with as_settings_error("tokenizer"):
            self._plugin = resolve(plugins.Tokenizer, tokenizer)

    def transform_one(self, x: Any) -> dict[Any, float]:
        text = x if self.on is None else x[self.on]
        if not isinstance(text, str):
            raise RecordError(f"expected a text, or `on` to name its key, but got {text!r:.40}")
        if isinstance(self._plugin, WordsTokenizer) and compiled(self._plugin):
            return self._plugin.tokenize_as(text, FeatureVersion(self._version))
        return dict(self._plugin.tokenize(text))

    def transform_many(self, X: Any) -> Any:
        """Give a frame with a column for each feature, as `BagOfWords` does; for a list, dicts."""
        if isinstance(X, list | tuple):
            return list(map(self.transform_one, X))
        from river.utils import dataframe  # both are slow to import
        from scipy.sparse import csr_matrix

        like: Any = dataframe.into_series(X) if self.on is None else dataframe.into_frame(X)
        rows = list(map(self.transform_one, like if self.on is None else like.rows(named=True)))
        columns: dict[Any, int] = {}
        indices = [columns.setdefault(feature, len(columns)) for row in rows for feature in row]
        values = [value for row in rows for value in row.values()]
        bounds = [0, *accumulate(map(len, rows))]
        matrix = csr_matrix((values, indices, bounds), (len(rows), len(columns)))
        return dataframe.sparse_to_native_frame(matrix, columns=list(columns), like=like)

    def _more_tags(self) -> set[str]:
        return {base.tags.TEXT_INPUT}
