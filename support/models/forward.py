"""BdryBot's forward pass in numpy, so that detection need not import torch.

It supports only models like the bundled one: with word pieces, with the toll (see
bdry.Toll) and with no decoder. A test checks that it agrees with bdry.py. Read that
file to learn the model, because this one is arranged for speed.

In the shapes, T is the number of words in a batch, not counting padding.
"""

from collections.abc import Sequence
from itertools import chain, count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from data import PAD, Floats, Found, Sentence, Vocabulary, greedy
from support.models.folder import SCALES, VECTORS, Arrays, word_vectors

Text = Sequence[Sentence]  # a batch; none of its sentences is empty
Indices = NDArray[np.intp]
# An end with a higher toll is not scored. This toll already divides the end's odds by
# exp(10), which is about 22,000.
HIGHEST_TOLL = 10
CACHED_WORDS = 12_000  # each word takes 2.3 kB


def to_16_bits(x: Floats) -> Floats:
    """Round float32 values to float16's precision, several times faster than a cast."""
    bits = (x.view(np.uint32) + np.uint32(0x1000)) & np.uint32(0xFFFFE000)
    return bits.view(np.float32)


class BiGRU:
    """Equations (1)-(5). Each matrix product computes both directions at once.

    numpy's tanh is fast, so we use it for the gates: 2 sigmoid(a) = 1 + tanh(a / 2).
    The gates' weights are halved in advance, so 1 + tanh gives 2z and 2r. R_h is halved
    too, because it is multiplied by 2r where eq. (3) has r.
    """

    def __init__(self, weights: Arrays, prefix: str) -> None:
        U_zr, U_h, R_zr, R_h, b_zr, b_h = (
            weights.pop(f"{prefix}.{matrix}_{gates}")
            for matrix in "URb"
            for gates in ("zr", "h")
        )
        self.U = np.hstack(list(np.concatenate([U_zr / 2, U_h], -1)))  # (K, 2 * 3H)
        self.b = np.concatenate([b_zr / 2, b_h], -1).ravel()
        self.R_zr = R_zr / 2
        self.R_h = R_h / 2

    def project(self, x: Floats) -> Floats:
        """U x + b for each gate of each direction: (rows, K) gives (rows, 2 * 3H)."""
        Ux: Floats = x @ self.U
        Ux += self.b
        return Ux

    def states(self, Ux: Floats, reads: Indices) -> Floats:
        """Run both directions, and return all their states, (N, 2, B, H).

        `Ux` comes from `project`. `reads` (N, 2, B) says which row of `Ux` is read at
        each step, by each direction, in each sentence.
        """
        H = self.R_h.shape[-1]
        Ux = Ux.reshape(-1, 3 * H)
        reads = 2 * reads + np.arange(2)[:, None]
        states = np.empty((*reads.shape, H), np.float32)
        h, n = np.zeros((2, *states.shape[1:]), np.float32)
        zr = np.empty((*h.shape[:2], 2 * H), np.float32)
        z, r = zr[..., :H], zr[..., H:]
        one, half = np.array([1, 0.5], np.float32)
        step = np.empty((*h.shape[:2], 3 * H), np.float32)
        Ux_zr, Ux_h = step[..., :-H], step[..., -H:]
        for rows, new in zip(reads, states, strict=True):
            Ux.take(rows, 0, step, "clip")  # one step's rows stay in the CPU's cache
            np.matmul(h, self.R_zr, zr)
            zr += Ux_zr
            np.tanh(zr, zr)
            zr += one  # eq. (1), (2)
            np.matmul(r * h, self.R_h, n)
            n += Ux_h
            np.tanh(n, n)  # eq. (3)
            h = np.subtract(h, n, new)
            h *= z
            h *= half
            h += n  # eq. (4), as n + z * (h - n)
        return states


class NumpyBdryBot:
    """A model built from model.json and its weights. Threads can safely share one."""

    @np.errstate(all="ignore")  # on Apple's M4, matmul gives false warnings
    def __init__(self, description: dict[str, Any], arrays: Arrays) -> None:
        self.description = description
        self.arrays = arrays
        self.vocabulary = Vocabulary(**description["vocabulary"])
        sizes = description["config"]
        names = arrays.keys() - {VECTORS, SCALES, "inputs.shifts"}
        w = {name: np.asarray(arrays[name], np.float32) for name in names}
        layers = range(sizes["encoder_layers"])
        self.encoder = [BiGRU(w, f"encoder.{i}.gru") for i in layers]
        self.G1, self.G2 = (w.pop(f"pointer.G{i}.weight").T.copy() for i in (1, 2))
        self.v = w.pop("pointer.v")
        self.toll_w = w.pop("toll.w.weight")[0]
        self.toll_b = w.pop("toll.w.bias")
        # Turn the character CNN into a lookup table. matches[k, c] is what the
        # character c adds to each filter's output when it is at position k of the
        # filter's window.
        embed = w.pop("inputs.spelling.embed.weight")
        widest = max(sizes["char_windows"])
        tables, biases = [], []
        for i, window in enumerate(sizes["char_windows"]):
            filters = w.pop(f"inputs.spelling.convolutions.{i}.weight")
            table = embed @ filters.T.reshape(window, -1, len(filters))
            tables.append(np.pad(table, [(0, widest - window), (0, 0), (0, 0)]))
            biases.append(w.pop(f"inputs.spelling.convolutions.{i}.bias"))
        self.matches = np.concatenate(tables, -1)
        self.bias = np.concatenate(biases)
        self.cache: dict[str, Floats] = {}
        if w:
            raise KeyError(
                f"the numpy forward pass does not support the weight {min(w)}"
            )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.description, self.arrays)

    def vectors(self, words: list[str]) -> Floats:
        """Each word's vector: the mean of its pieces' vectors, rounded to 16 bits.

        InputLayer rounds in the same way, so the two give the same results.
        """
        rows = list(map(self.vocabulary.rows, words))
        counts = np.array(list(map(len, rows)))
        firsts = counts.cumsum() - counts
        pieces = to_16_bits(word_vectors(self.arrays, list(chain.from_iterable(rows))))
        sums = pieces[firsts]
        for k in range(1, counts.max()):
            more = np.flatnonzero(counts > k)
            sums[more] += pieces[firsts[more] + k]
        return to_16_bits(sums / counts[:, None].astype(np.float32))

    def spellings(self, words: list[str]) -> Floats:
        """The character CNN's output for each word.

        All the words' characters are joined into one sequence, with padding after each
        word so that no filter sees two words at once.
        """
        gap = [PAD] * (len(self.matches) - 1)
        spelt = [self.vocabulary.spell(word) + gap for word in words]
        chars = np.array(list(chain.from_iterable(spelt)))
        starts = np.flatnonzero(chars != PAD)
        matches = self.matches[0].take(chars[starts], 0)
        for k in range(1, len(self.matches)):
            matches += self.matches[k].take(chars[starts + k], 0)
        # Max-pool over each word's windows. Row k of `places` has each word's kth
        # window, or its last if it has fewer. This is faster than np.maximum.reduceat.
        lengths = np.array(list(map(len, spelt))) - len(gap)
        places = np.minimum(np.arange(lengths.max())[:, None], lengths - 1)
        by_place = matches.take(lengths.cumsum() - lengths + places, 0)
        best: Floats = np.tanh(by_place.max(0) + self.bias)
        return best

    def inputs(self, words: list[str]) -> Floats:
        """The first layer's U x + b for each word, cached since it needs no context."""
        # Another thread may be using this dict, so we replace it and never clear it.
        cache = self.cache
        if new := [word for word in words if word not in cache]:
            x = np.hstack([self.vectors(new), self.spellings(new)])
            cache.update(zip(new, self.encoder[0].project(x), strict=True))
        if len(cache) > CACHED_WORDS or max(map(len, new), default=0) > 1000:
            self.cache = {}
        return np.array([cache[word] for word in words])

    def encode(self, batch: Text, lengths: Indices, b: Indices, n: Indices) -> Floats:
        """The encoder's states h, (T, 2H). Row t is word n[t] of sentence b[t]."""
        tokens = list(chain.from_iterable(s.tokens for s in batch))
        ids = dict(zip(dict.fromkeys(tokens), count()))
        rows = np.array(list(map(ids.__getitem__, tokens)))
        # For each word and direction, the index in the flattened (N, 2, B) array of the
        # step that reads it. Padding comes last in both directions, so it cannot affect
        # any word's state.
        steps = np.stack([2 * n, 2 * (lengths[b] - 1 - n) + 1], 1) * len(batch)
        steps += b[:, None]
        reads = np.zeros((lengths.max(), 2, len(batch)), np.intp)
        for i, layer in enumerate(self.encoder):
            Ux = layer.project(h) if i else self.inputs(list(ids))  # noqa: F821
            reads.reshape(-1)[steps] = (np.arange(len(n)) if i else rows)[:, None]
            states = layer.states(Ux, reads).reshape(reads.size, -1)
            h: Floats = states.take(steps, 0).reshape(len(n), -1)  # eq. (5)
        return h

    @np.errstate(all="ignore")
    def __call__(self, batch: Text) -> Floats:
        """The log-probability of each end, with every word as a start: (B, N, N+1)."""
        lengths = np.array([len(sentence.tokens) for sentence in batch])
        N = lengths.max()
        b, n = np.nonzero(np.arange(N) < lengths[:, None])  # (T,)
        h = self.encode(batch, lengths, b, n)
        G1h, G2d = h @ self.G1, h @ self.G2
        costs = np.logaddexp(0, -(h @ self.toll_w + self.toll_b))
        # An infinite toll at each sentence's first word keeps a span in its sentence.
        costs = np.append(np.where(n > 0, costs, np.inf), np.inf)
        u = np.full((len(n), N + 1), -np.inf, np.float32)
        u[:, N] = np.tanh(G2d) @ self.v  # the sentinel's h is zero
        # Score all spans of one word, then all of two words, and so on. A start is
        # dropped once its span's toll reaches HIGHEST_TOLL.
        starts = ends = np.arange(len(n))
        toll = np.zeros(len(n))
        pairs = G1h + G2d
        while len(starts):
            u[starts, n[ends]] = np.tanh(pairs, pairs) @ self.v - toll  # eq. (8)
            ends = ends + 1
            toll += costs[ends]
            cheap = toll < HIGHEST_TOLL
            starts, ends, toll = starts[cheap], ends[cheap], toll[cheap]
            pairs = G1h.take(ends, 0)
            pairs += G2d.take(starts, 0)
        u -= u.max(1, keepdims=True)
        log_p = np.full((len(batch), N, N + 1), -np.inf, np.float32)
        log_p[..., N] = 0  # padding points to the sentinel
        log_p[b, n] = u - np.log(np.exp(u).sum(1, keepdims=True))  # eq. (9)
        return log_p

    def decode(self, batch: Text) -> list[list[Found]]:
        return greedy(self(batch))
