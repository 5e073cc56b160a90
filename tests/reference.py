"""Plain statements of what the kernels compute, to test them against."""

import math
import unicodedata
from collections import Counter
from itertools import pairwise

import numpy as np
import regex

_STYLE = r"[\p{Variation_Selector}\u20e3]"
_SCRIPTS = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=SA}\u30fc]"
_LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}_]--{_STYLE}]"
_WORD = rf"[{_LETTER}--{_SCRIPTS}]+"
_TOKEN = regex.compile(
    rf"(?P<word>{_WORD})(?:[-.'@/](?P<word>{_WORD}))*"
    rf"|(?P<unspaced>[{_LETTER}&&{_SCRIPTS}]+)"
    r"|\p{Regional_Indicator}{1,2}|\p{Extended_Pictographic}",
    regex.VERSION1,
)


TIDY = str.maketrans(
    "\u2018\u2019\u02bc\u00b4", "'" * 4, "\u00ad\u200b\u200d\u200e\u200f\u2060\ufeff"
)


VOWEL_POINTS = dict.fromkeys(
    [*range(0x591, 0x5BE), 0x5BF, 0x5C1, 0x5C2, 0x5C7, *range(0x64B, 0x653), 0x670]
)
PLAIN_LETTERS = {"æ": "ae", "œ": "oe", "ł": "l", "ø": "o", "đ": "d", "ħ": "h", "ı": "i"}


def folded_letter(letter):
    kept = []
    for part in unicodedata.normalize("NFD", letter.casefold()):
        follows_a_base = kept and regex.match(r"[\p{Latin}\p{Greek}е]", kept[-1])
        if not (follows_a_base and "\u0300" <= part <= "\u036f"):
            kept.append(PLAIN_LETTERS.get(part, part))
    return unicodedata.normalize("NFC", "".join(kept))


def tokenize(text, max_token_bytes=256):
    tokens, words = [], []
    for match in _TOKEN.finditer(
        unicodedata.normalize("NFKC", text.translate(TIDY | VOWEL_POINTS))
    ):
        if folded := ["".join(map(folded_letter, word)) for word in match.captures("word")]:
            words += folded
            tokens += folded + ([] if folded == [match[0]] else [match[0]])
        elif match["unspaced"]:
            tokens += [*match[0], *map("".join, pairwise(match[0]))]
        else:
            tokens.append(match[0])
    if len(words) <= 32:
        tokens += map(" ".join, pairwise(words))
    counts = Counter(token for token in tokens if len(token.encode()) <= max_token_bytes)
    return {token: 1 + math.log(count) for token, count in counts.items()}


class DenseBorn:
    """Documents are vectors of t over a fixed vocabulary; classes are 0, 1, ... as they arrive."""

    def __init__(self, n_words, a=0.5, b=1.0, h=1.0, idf=False):
        self.a, self.b, self.h, self.use_idf = a, b, h, idf
        self.P, self.df, self.n = np.zeros((n_words, 0)), np.zeros(n_words), 0

    def idf(self):
        return 1 + np.log((1 + self.n) / (1 + self.df)) * self.use_idf

    def weights(self):
        seen, K = self.df > 0, self.P.shape[1]
        P = self.P[seen]
        q = P / (P.sum(0) ** self.b * P.sum(1, keepdims=True) ** (1 - self.b))
        r = q / q.sum(1, keepdims=True)
        H = 1 + (r * np.log(np.where(r > 0, r, 1))).sum(1) / (np.log(K) or 1)
        weights = np.zeros_like(self.P)
        weights[seen] = np.maximum(H, 0)[:, None] ** self.h * q**self.a
        return weights

    def contributions(self, t):
        return self.weights() * ((t * self.idf() ** 2) ** self.a)[:, None]

    def predict(self, t):
        u = self.contributions(t).sum(0) ** (1 / self.a)
        return u / u.sum() if u.any() else self.P.sum(0) / self.P.sum()

    def learn(self, t, k, w=1.0):
        if k == self.P.shape[1]:
            self.P = np.pad(self.P, [(0, 0), (0, 1)])
        self.P[:, k] += w * t / t.sum()
        self.df += t > 0
        self.n += 1


class DenseHybrid(DenseBorn):
    def __init__(self, n_words, **options):
        super().__init__(n_words, **options)
        self.tau, self.tau_sum = 2.0, 1.0
        self.beta, self.beta_sum = np.zeros(0), np.zeros(0)
        self.D, self.D_sum = np.zeros((n_words, 0)), np.full(n_words, 0.01)
        self.rho, self.rho_sum = 0.0, 1.0
        self.labels, self.recent = [], np.zeros(0)

    def inputs(self, t):
        A, x = self.contributions(t).sum(0), t * self.idf()
        return np.log(A / (np.linalg.norm(A) or 1) + 0.01), np.sqrt(x / x.sum())

    def predict(self, t):
        logs, s = self.inputs(t)
        u = np.exp(self.tau * logs + self.beta + s @ self.D)
        return u / u.sum()

    def learn(self, t, k, w=1.0):
        if k == len(self.beta):
            self.beta, self.beta_sum = np.append(self.beta, 0), np.append(self.beta_sum, 1)
            self.D, self.recent = np.pad(self.D, [(0, 0), (0, 1)]), np.append(self.recent, 0)
        else:
            if set(self.labels[self.labels.index(k) :]) != {k}:  # the class has come back
                self.step(t, k, w)
            self.beta[k] += 0.25 * np.log(1 + 1 / self.labels.count(k))
        self.labels.append(k)
        self.recent = (self.recent + (np.arange(len(self.beta)) == k)) / 2
        super().learn(t, k, w)

    def step(self, t, k, w):
        (logs, s), onehot = self.inputs(t), np.arange(len(self.beta)) == k
        r = np.log(self.recent / (np.bincount(self.labels) / self.n) + 0.01)
        u = self.predict(t) * np.exp(self.rho * r)
        g = w * (u / u.sum() - onehot)
        self.rho_sum += (g @ r) ** 2
        self.rho = np.clip(self.rho - (g @ r) / np.sqrt(self.rho_sum), 0, 1)
        self.tau_sum += (g @ logs) ** 2
        self.tau -= 0.5 * (g @ logs) / np.sqrt(self.tau_sum)
        self.beta_sum += g**2
        self.beta -= 0.2 * g / np.sqrt(self.beta_sum)
        self.D_sum += (g @ g + 2 * self.rho**2 * self.recent[k]) * s**2
        self.D -= np.outer(s / np.sqrt(self.D_sum), g) * ((self.P > 0) | onehot)
