"""The forward pass in numpy of a BdryBot with word pieces, the toll and no decoder.

It gives what bdry.py gives, and a test holds the two equal. Read that file to learn the
model; this one is arranged for speed. T counts all the words of a batch, unpadded.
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
HIGHEST_TOLL = 10  # an end that pays more (odds divided by 22,000) is not scored
CACHED_WORDS = 12_000  # at 2.3 kB each


def to_16_bits(x: Floats) -> Floats:
    """Rounded to float16's ten binary places, several times faster than by a cast."""
    bits = (x.view(np.uint32) + np.uint32(0x1000)) & np.uint32(0xFFFFE000)
    return bits.view(np.float32)


class BiGRU:
    """Equations (1)-(5), with both directions in each product.

    numpy's tanh is fast, and 2 sigmoid(a) = 1 + tanh(a / 2). So the gates' weights are
    halved, which gives 2z and 2r, and so is R_h, which meets 2r.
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
        """(N, 2, B, H). Each direction's steps read the rows `reads`, (N, 2, B)."""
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
    """Made from a description and its arrays. Threads may share one with no lock."""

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
        # What each character adds to each filter's match, at each place in a window.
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
            raise KeyError(f"this pass has no use for {min(w)}")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.description, self.arrays)

    def vectors(self, words: list[str]) -> Floats:
        """The mean of each word's pieces, rounded to 16 bits as InputLayer's is."""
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
        """The character CNN. The words stand in one row, with padding after each."""
        gap = [PAD] * (len(self.matches) - 1)
        spelt = [self.vocabulary.spell(word) + gap for word in words]
        chars = np.array(list(chain.from_iterable(spelt)))
        starts = np.flatnonzero(chars != PAD)
        matches = self.matches[0].take(chars[starts], 0)
        for k in range(1, len(self.matches)):
            matches += self.matches[k].take(chars[starts + k], 0)
        # Row k has each word's kth window, or its last. np.maximum.reduceat is slow.
        lengths = np.array(list(map(len, spelt))) - len(gap)
        places = np.minimum(np.arange(lengths.max())[:, None], lengths - 1)
        by_place = matches.take(lengths.cumsum() - lengths + places, 0)
        best: Floats = np.tanh(by_place.max(0) + self.bias)
        return best

    def inputs(self, words: list[str]) -> Floats:
        """The first layer's U x + b. It depends on the word alone, so it is kept."""
        cache = self.cache  # never emptied, only replaced: other threads may hold it
        if new := [word for word in words if word not in cache]:
            x = np.hstack([self.vectors(new), self.spellings(new)])
            cache.update(zip(new, self.encoder[0].project(x), strict=True))
        if len(cache) > CACHED_WORDS or max(map(len, new), default=0) > 1000:
            self.cache = {}
        return np.array([cache[word] for word in words])

    def encode(self, batch: Text, lengths: Indices, b: Indices, n: Indices) -> Floats:
        """h, (T, 2H), for the words at the places `n` of the sentences `b`."""
        tokens = list(chain.from_iterable(s.tokens for s in batch))
        ids = dict(zip(dict.fromkeys(tokens), count()))
        rows = np.array(list(map(ids.__getitem__, tokens)))
        # The step at which each direction reads each word, as a place in (N, 2, B).
        # Padding comes last in both, so it reaches no word's state.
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
        """log p of the ends from every word, (B, N, N+1)."""
        lengths = np.array([len(sentence.tokens) for sentence in batch])
        N = lengths.max()
        b, n = np.nonzero(np.arange(N) < lengths[:, None])  # (T,)
        h = self.encode(batch, lengths, b, n)
        G1h, G2d = h @ self.G1, h @ self.G2
        costs = np.logaddexp(0, -(h @ self.toll_w + self.toll_b))
        costs = np.append(np.where(n > 0, costs, np.inf), np.inf)  # sentences end there
        u = np.full((len(n), N + 1), -np.inf, np.float32)
        u[:, N] = np.tanh(G2d) @ self.v  # the sentinel's h is zero
        # One distance at a time. A start drops out once its toll is too high.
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
