"""The ways in which documents have been turned into features."""

from enum import IntEnum


class FeatureVersion(IntEnum):
    """A model keeps the one that it was made with, since its counts fit no other."""

    PLAIN = 0  # a soft hyphen or a ’ cuts a word in two
    TIDY = 1  # invisible marks are dropped, and all apostrophes are one
    # A word also counts without its accents, a number at three resolutions, and a mail in a text
    # field without its headers.
    UNACCENTED = 2


NEWEST = max(FeatureVersion)
