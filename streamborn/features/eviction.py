"""Which words leave a vocabulary that has passed its cap."""

import logging

import numpy as np

from streamborn.kernels.jit import Array

_log = logging.getLogger(__name__)


def survivors(frequencies: Array, cap: int, evicted_before: int) -> Array:
    """Mark three quarters of `cap` words, given their document frequencies in order of arrival.

    The rarest go, oldest first. The newest are spared: after a long run, no new word could
    otherwise gather enough documents to stay.
    """
    if not evicted_before:
        _log.warning(
            "The model has passed max_features (%s). From now on it evicts its rarest words.",
            f"{cap:,}",
        )
    older = frequencies[: len(frequencies) - cap // 8]
    is_kept = np.ones(len(frequencies), np.bool_)
    is_kept[np.argsort(older, kind="stable")[: len(frequencies) - (cap - cap // 4)]] = False
    return is_kept


def spellings_of(spellings: Array, lengths: Array, is_kept: Array) -> dict[str, Array]:
    return {
        "spellings": spellings[np.repeat(is_kept, lengths)],
        "spelling_lengths": lengths[is_kept],
    }
