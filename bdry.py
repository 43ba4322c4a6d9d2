"""BdryBot (Li, Sun and Ma), section 3, in the paper's order and with its numbers.

An encoder reads the sentence. A decoder then walks along it, and at each word points
either to the end of the mention that starts there or to a sentinel, "inactive".
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from data import PAD, WORD_END, Batch, Found, Sentence, Vocabulary, pad, teacher_steps
from support.system.fast import dropout, recurrent, tanh_

POINTER_BLOCK = 8  # decoder steps that go through eq. (8) together
LONG_SENTENCE = (
    128  # beyond this, the backward pass computes eq. (8) again, to save memory
)


@dataclass(frozen=True)
class Config:
    """The model's sizes. The defaults are the paper's (section 4.1)."""

    hidden: int = 200
    encoder_layers: int = 3
    decoder_layers: int = 3
    char_windows: tuple[int, ...] = (2, 3, 4, 5)
    char_filters: int = 100
    dropout: float = 0.5
    # Paper: silent on these two.
    char_width: int = 32
    word_dropout: float = 0.05
    # Paper: the decoder reads x. The compact recipe gives it the encoder's h.
    decoder_reads_states: bool = False
    toll: bool = False  # Paper: has none. See Toll


def pick(x: Tensor, positions: Tensor) -> Tensor:
    """Each sentence's rows at its own positions: (B, N, K), (B, M) -> (B, M, K)."""
    B, N, K = x.shape
    rows = positions + N * torch.arange(B, device=x.device)[:, None]
    return x.reshape(B * N, K).index_select(0, rows.flatten()).view(B, -1, K)


class CharCNN(nn.Module):
    """A word's spelling as a vector: each filter's best match (figure 1b)."""

    def __init__(self, alphabet: int, config: Config) -> None:
        super().__init__()
        self.embed = nn.Embedding(alphabet, config.char_width, padding_idx=PAD)
        self.windows = config.char_windows
        filters = config.char_filters // len(self.windows)
        self.width = filters * len(self.windows)
        self.convolutions = nn.ModuleList(
            nn.Linear(window * config.char_width, filters) for window in self.windows
        )

    def forward(self, chars: Tensor) -> Tensor:
        """(W, C) characters give (W, filters)."""
        widest = max(self.windows)
        padded = F.pad(chars, (0, widest - 1), value=PAD)
        grams = self.embed(padded.unfold(1, widest, 1)).flatten(2)  # (W, C, widest * E)
        # A convolution is one linear map, applied to the window at every position.
        matches = torch.cat(
            [conv(grams[..., : conv.in_features]) for conv in self.convolutions], -1
        )
        # Windows that start in the padding would make a word depend on its batch.
        outside = torch.where(chars == PAD, -torch.inf, 0.0)[..., None]
        return torch.tanh((matches + outside).amax(1))


class InputLayer(nn.Module):
    """Section 3.1: x is a word's vector joined with its spelling's.

    `context`, if given, is a module with a `width` that maps a batch to one more
    vector for each word. That is BdryBot+BERT.
    """

    vectors: Tensor

    def __init__(
        self,
        config: Config,
        vocabulary: Vocabulary,
        vectors: Tensor,
        context: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.config, self.vocabulary, self.context = config, vocabulary, context
        # Fine-tuning learns a shift for each training word, so the optimiser never
        # sees the far larger table of pretrained words.
        self.register_buffer("vectors", vectors.half())
        self.shifts = nn.Parameter(torch.zeros(1 + vocabulary.tuned, vectors.size(1)))
        self.spelling = CharCNN(WORD_END + 1 + len(vocabulary.chars), config)
        self.width: int = vectors.size(1) + self.spelling.width
        self.width += getattr(context, "width", 0)

    def batch(self, sentences: Sequence[Sentence]) -> Batch:
        return self.vocabulary.batch(sentences, self.vectors.device)

    def forward(self, batch: Batch) -> Tensor:
        """x, (B, N, K)."""
        word = F.embedding_bag(batch.rows, self.vectors, padding_idx=0).float()
        if self.vocabulary.tuned:
            rows = batch.rows.where(batch.rows <= self.vocabulary.tuned, 0)
            word = word + F.embedding_bag(rows, self.shifts, padding_idx=0, sparse=True)
        if self.training:  # practice for unknown words, whose vector is zero
            word = word * (torch.rand_like(word[:, :1]) >= self.config.word_dropout)
        x = torch.cat([word, self.spelling(batch.chars)], -1)  # (W, K)
        x = F.embedding(batch.words, x)  # (B, N, K)
        # Paper: drops out the convolution's output. We drop out the word vector too.
        x = dropout(x, self.config.dropout, self.training)
        return x if self.context is None else torch.cat([x, self.context(batch)], -1)


class GRU(nn.Module):
    """Equations (1)-(4) for D independent GRUs at once; the encoder has D = 2.

    Matrices that meet the same vector stand side by side, to share one product:
    U_zr is [U_z U_r], and likewise R_zr and b_zr. Vectors are rows, so U x is x @ U.
    """

    def __init__(self, K: int, H: int, D: int = 1) -> None:
        super().__init__()

        def weights(rows: int, columns: int) -> nn.Parameter:
            bound = (6 / (rows + H)) ** 0.5  # Glorot's, for each gate's own matrix
            return nn.Parameter(torch.empty(D, rows, columns).uniform_(-bound, bound))

        self.U_zr, self.U_h = weights(K, 2 * H), weights(K, H)
        self.R_zr, self.R_h = weights(H, 2 * H), weights(H, H)
        self.b_zr = nn.Parameter(torch.zeros(D, 1, 2 * H))
        self.b_h = nn.Parameter(torch.zeros(D, 1, H))

    def forward(self, x: Tensor, h: Tensor) -> Tensor:
        """x (D, B, N, K) and the first state (D, B, H) give all states (D, B, N, H)."""
        D, B, N, K = x.shape
        # U x + b does not wait for h, so one large product serves the whole sentence.
        x = x.reshape(D, B * N, K)
        Ux_zr = torch.baddbmm(self.b_zr, x, self.U_zr).view(D, B, N, -1)
        Ux_h = torch.baddbmm(self.b_h, x, self.U_h).view(D, B, N, -1)
        # R_zr(h) is h @ self.R_zr, with a faster backward pass; and so is R_h.
        Ux_zr, R_zr = recurrent(Ux_zr, self.R_zr)
        Ux_h, R_h = recurrent(Ux_h, self.R_h)
        states = []
        for word_zr, word_h in zip(Ux_zr.unbind(2), Ux_h.unbind(2), strict=True):
            z, r = torch.sigmoid(word_zr + R_zr(h)).chunk(2, -1)  # eq. (1), (2)
            # nn.GRU applies r after the matrix, not before, so it cannot stand in here.
            n = tanh_(word_h + R_h(r * h))  # eq. (3)
            # Paper: eq. (4) ends in y_n, which is never defined. We read it as n_n.
            h = torch.lerp(n, h, z)  # eq. (4): z * h + (1 - z) * n
            states.append(h)
        return torch.stack(states, 2)


class BiGRU(nn.Module):
    """One layer of the encoder (section 3.2)."""

    def __init__(self, K: int, H: int) -> None:
        super().__init__()
        self.H, self.gru = H, GRU(K, H, D=2)

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        """(B, N, K) gives (B, N, 2H)."""
        B, N, _ = x.shape
        # Each sentence is reversed within its own length. Padding then comes last in
        # both directions, and cannot reach any word's state.
        reverse = (lengths[:, None] - 1 - torch.arange(N, device=x.device)) % N
        both = torch.stack([x, pick(x, reverse)])
        forward, backward = self.gru(both, x.new_zeros(2, B, self.H))
        return torch.cat([forward, pick(backward, reverse)], -1)  # eq. (5)


class Pointer(nn.Module):
    """Section 3.4: a distribution over a mention's possible ends."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.G1 = nn.Linear(width, width, bias=False)
        self.G2 = nn.Linear(width, width, bias=False)
        self.v = nn.Parameter(torch.empty(width).uniform_(-1, 1) / width**0.5)

    def keys(self, h: Tensor) -> Tensor:
        """G1 h for each word and for the sentinel, which comes last: (B, N+1, 2H)."""
        G1h: Tensor = self.G1(F.pad(h, (0, 0, 0, 1)))  # eq. (7)
        return G1h

    def forward(
        self, G1h: Tensor, d: Tensor, allowed: Tensor, toll: Tensor | None = None
    ) -> Tensor:
        """Log-probabilities (B, M, N+1), given which words (B, M, N) may be ends."""
        pairs = G1h[:, None] + self.G2(d)[:, :, None]  # (B, M, N+1, 2H)
        u: Tensor = tanh_(pairs) @ self.v  # eq. (8)
        if toll is not None:
            u = u + F.pad(toll, (0, 1))  # the sentinel pays none
        # The sentinel is always allowed, so no row is all -inf and none turns into NaN.
        allowed = F.pad(allowed, (0, 1), value=True)
        return u.masked_fill(~allowed, -torch.inf).log_softmax(-1)  # eq. (9)


class Toll(nn.Module):
    """Paper: eq. (8) never looks between a start and an end, so it can leap over names.

    We charge a mention for each word that it takes in after its first.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.w = nn.Linear(width, 1)

    def forward(self, h: Tensor) -> Tensor:
        """Running totals (B, N): the span (i, j) pays total[j] - total[i]."""
        return F.logsigmoid(self.w(h)).squeeze(-1).cumsum(1)


class BdryBot(nn.Module):
    def __init__(self, config: Config, inputs: InputLayer) -> None:
        super().__init__()
        self.config, self.inputs = config, inputs
        K, H = inputs.width, config.hidden
        self.encoder = nn.ModuleList(
            BiGRU(2 * H if i else K, H) for i in range(config.encoder_layers)
        )
        # Paper: d is M x 2H in section 3.3 and M x H in 3.4. Section 4.1 settles on 2H.
        self.decoder = nn.ModuleList(
            GRU(2 * H if i or config.decoder_reads_states else K, 2 * H)
            for i in range(config.decoder_layers)
        )
        self.pointer = Pointer(2 * H)
        self.toll = Toll(2 * H) if config.toll else None
        self.reads_states = config.decoder_reads_states or not config.decoder_layers

    def dropout(self, x: Tensor) -> Tensor:
        return dropout(x, self.config.dropout, self.training)

    def encode(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The words x (B, N, K) and the encoder's states h (B, N, 2H)."""
        x = h = self.inputs(batch)
        for layer in self.encoder:
            h = self.dropout(layer(h, batch.lengths))
        return x, h

    def first_state(self, h: Tensor, lengths: Tensor) -> Tensor:
        """Paper: silent. We start from where the two directions finish, (1, B, 2H)."""
        H = self.config.hidden
        forward, backward = pick(h, lengths[:, None] - 1)[:, 0, :H], h[:, 0, H:]
        return torch.cat([forward, backward], -1)[None]

    def point(self, batch: Batch, x: Tensor, h: Tensor, starts: Tensor) -> Tensor:
        """Feed the decoder the words at `starts` (B, M): log p of ends, (B, M, N+1)."""
        d = pick(h if self.reads_states else x, starts)
        first = self.first_state(h, batch.lengths)
        for layer in self.decoder:
            d = self.dropout(layer(d[None], first).squeeze(0))  # eq. (6), (B, M, 2H)
        # Paper: eq. (8) has j in (m..M), which mixes steps with positions. We read
        # "direction-aware" as: an end lies between the start and the last word.
        positions = torch.arange(h.size(1), device=h.device)
        allowed = (positions >= starts[..., None]) & batch.mask[:, None]  # (B, M, N)
        G1h, blocks = self.pointer.keys(h), []
        total = self.toll(h) if self.toll else h.new_zeros(h.shape[:2])
        toll = total[:, None] - total.gather(1, starts)[..., None]  # (B, M, N)
        # Eq. (8) takes M x N x 2H numbers, so we take a few steps at a time. Step m
        # reads word m or a later one, and the words before it need not be scored.
        for m in range(0, starts.size(1), POINTER_BLOCK):
            steps = slice(m, m + POINTER_BLOCK)
            block = G1h[:, m:], d[:, steps], allowed[:, steps, m:], toll[:, steps, m:]
            if h.size(1) > LONG_SENTENCE:
                log_p = checkpoint(self.pointer, *block, use_reentrant=False)
            else:
                log_p = self.pointer(*block)
            blocks.append(F.pad(log_p, (m, 0), value=-torch.inf))
        return torch.cat(blocks, 1)

    def tag_loss(self, batch: Batch, x: Tensor, h: Tensor) -> Tensor:
        """Teacher forcing (section 3.5): the decoder is fed the true starts."""
        N = h.size(1)
        steps = [teacher_steps(sentence) for sentence in batch.sentences]
        starts = pad([[start for start, _ in row] for row in steps], h.device)
        ends = [[N if end is None else end for _, end in row] for row in steps]
        log_p = self.point(batch, x, h, starts).flatten(0, 1)
        targets = pad(ends, h.device, fill=-1).flatten()
        # Eq. (10), averaged over sentences. Its L2 term is the optimiser's.
        return F.nll_loss(log_p, targets, ignore_index=-1, reduction="sum") / len(steps)

    def loss(self, batch: Batch) -> Tensor:
        return self.tag_loss(batch, *self.encode(batch))

    def decode(self, batch: Batch) -> list[list[Found]]:
        """Greedy decoding: the decoder's own answer decides which word it reads next.

        The whole batch moves along word by word. A sentence that is inside a mention
        keeps its state and its answer is ignored, which is how words are skipped.
        """
        x, h = self.encode(batch)
        B, N, _ = h.shape
        inputs = h if self.reads_states else x
        total = self.toll(h) if self.toll else h.new_zeros(B, N)
        G1h, mask = self.pointer.keys(h), batch.mask[:, None]
        states = [self.first_state(h, batch.lengths)] * len(self.decoder)
        next_start = torch.zeros_like(batch.lengths)
        ends, scores = torch.full_like(batch.words, N), h.new_zeros(B, N)
        for n in range(N):
            reads = (next_start == n) & (n < batch.lengths)  # (B,)
            d = inputs[None, :, n]
            for i, layer in enumerate(self.decoder):
                d = layer(d[:, :, None], states[i]).squeeze(2)  # eq. (6), (1, B, 2H)
                states[i] = torch.where(reads[:, None], d, states[i])
            # The words before n cannot be ends, so they are not even scored.
            toll = (total[:, n:] - total[:, n, None])[:, None]
            log_p = self.pointer(G1h[:, n:], d.transpose(0, 1), mask[..., n:], toll)
            best, offset = log_p[:, 0].max(-1)
            ends[:, n], scores[:, n] = torch.where(reads, n + offset, N), best.exp()
            last_word = torch.where(ends[:, n] < N, ends[:, n], n)
            next_start = torch.where(reads, last_word + 1, next_start)
        return [
            [(n, end, p[n]) for n, end in enumerate(row) if end < N]
            for row, p in zip(ends.tolist(), scores.tolist(), strict=True)
        ]
