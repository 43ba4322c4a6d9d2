"""BdryBot (Li, Sun and Ma), section 3, in the paper's order and with its numbers.

An encoder reads the sentence. A decoder then walks along it, and at each word points
either to the end of the mention that starts there or to a sentinel, "inactive". Under
the divider are our toll, decoding in batches, and a way to save memory.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from data import (
    PAD,
    WORD_END,
    Batch,
    Found,
    Sentence,
    Vocabulary,
    greedy,
    teacher_tensors,
)


@dataclass(frozen=True)
class Config:
    """The model's sizes. The defaults are the paper's (section 4.1)."""

    hidden: int = 200  # Paper: AT-Bdry has 128, and so has train.py --adversarial
    encoder_layers: int = 3
    decoder_layers: int = 3
    char_windows: tuple[int, ...] = (2, 3, 4, 5)
    char_filters: int = 100
    dropout: float = 0.5
    # Paper: silent on these two.
    char_width: int = 32
    word_dropout: float = 0.05
    # Paper: has neither. In the compact recipe the decoder reads h in place of x, and
    # a mention pays a Toll.
    decoder_reads_states: bool = False
    toll: bool = False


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
        outside = torch.where(chars == PAD, -torch.inf, 0.0).to(matches.dtype)
        # Paper: has no tanh. It keeps the matches on the scale of a word's vector.
        return torch.tanh((matches + outside[..., None]).amax(1))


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
        if len(vectors) != 1 + len(vocabulary.words):
            raise ValueError(
                f"the table of vectors needs {1 + len(vocabulary.words)} rows, not "
                f"{len(vectors)}: row 0 for unknown words, then one for each word"
            )
        self.config = config
        self.vocabulary = vocabulary
        self.context = context
        # A word's vector is its row of this table plus its learned shift. The table
        # never changes and is most of a model, so 16 bits a value halve the model.
        self.register_buffer("vectors", vectors.half())
        self.shifts = nn.Parameter(torch.zeros(1 + vocabulary.tuned, vectors.size(1)))
        self.spelling = CharCNN(WORD_END + 1 + len(vocabulary.chars), config)
        self.width: int = vectors.size(1) + self.spelling.width
        self.width += getattr(context, "width", 0)

    def batch(self, sentences: Sequence[Sentence]) -> Batch:
        return self.vocabulary.batch(sentences, self.vectors.device)

    def forward(self, batch: Batch) -> Tensor:
        """x, (B, N, K)."""
        x = torch.cat([self.look_up(batch.rows), self.spelling(batch.chars)], -1)
        x = F.embedding(batch.words, x)  # from (W, K) to (B, N, K)
        # Paper: drops out the convolution's output. We drop out the word vector too.
        x = F.dropout(x, self.config.dropout, self.training)
        return x if self.context is None else torch.cat([x, self.context(batch)], -1)

    def look_up(self, rows: Tensor) -> Tensor:
        """Each word's vector: its row of the table, or the mean of its pieces' rows."""
        word = F.embedding_bag(rows, self.vectors, padding_idx=0).float()
        # Fine-tuning learns a shift for each training word, so the optimiser never
        # sees the far larger table of pretrained words.
        if self.vocabulary.tuned:
            rows = rows.where(rows <= self.vocabulary.tuned, 0)
            word += F.embedding_bag(rows, self.shifts, padding_idx=0)
        if self.training:  # Paper: silent. Practice for unknown words, which are zero
            word = word * (torch.rand_like(word[:, :1]) >= self.config.word_dropout)
        return word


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

    def step(self, Ux_zr: Tensor, Ux_h: Tensor, h: Tensor) -> Tensor:
        """Read one word: its U x + b and the old state (D, B, H) give the new state."""
        z, r = torch.sigmoid(Ux_zr + h @ self.R_zr).chunk(2, -1)  # eq. (1), (2)
        # Paper: applies r before the matrix. nn.GRU does so after, and cannot stand in.
        n = torch.tanh(Ux_h + (r * h) @ self.R_h)  # eq. (3)
        # Paper: eq. (4) ends in y_n, which is never defined. We read it as n_n.
        return z * h + (1 - z) * n  # eq. (4)

    def forward(self, x: Tensor, h: Tensor) -> Tensor:
        """x (D, B, N, K) and the first state (D, B, H) give all states (D, B, N, H)."""
        D, B, N, K = x.shape
        # U x + b does not wait for h, so one large product serves the whole sentence.
        x = x.reshape(D, B * N, K)
        Ux_zr = torch.baddbmm(self.b_zr, x, self.U_zr).view(D, B, N, -1)
        Ux_h = torch.baddbmm(self.b_h, x, self.U_h).view(D, B, N, -1)
        states = []
        for word_zr, word_h in zip(Ux_zr.unbind(2), Ux_h.unbind(2), strict=True):
            h = self.step(word_zr, word_h, h)
            states.append(h)
        return torch.stack(states, 2)


class BiGRU(nn.Module):
    """One layer of the encoder (section 3.2)."""

    def __init__(self, K: int, H: int) -> None:
        super().__init__()
        self.H = H
        self.gru = GRU(K, H, D=2)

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

    def score_ends(self, G1h: Tensor, G2d: Tensor) -> Tensor:
        """Each end (B, N+1, 2H) against each step (B, M, 2H): u, (B, M, N+1)."""
        pairs = G1h[:, None] + G2d[:, :, None]  # (B, M, N+1, 2H)
        return torch.tanh(pairs) @ self.v  # eq. (8)

    def forward(self, G1h: Tensor, d: Tensor, allowed: Tensor) -> Tensor:
        """Log-probabilities (B, M, N+1), given which words (B, M, N) may be ends."""
        # This is score_ends(G1h, G2 d), in parts only if the pairs would fill memory.
        u = in_blocks(self.score_ends, G1h, self.G2(d))
        u = u.float()  # in bfloat16, a probability of 0.999 would be rounded to 1
        # The sentinel is always allowed, so no row is all -inf and none turns into NaN.
        allowed = F.pad(allowed, (0, 1), value=True)
        return u.masked_fill(~allowed, -torch.inf).log_softmax(-1)  # eq. (9)


class BdryBot(nn.Module):
    def __init__(self, config: Config, inputs: InputLayer) -> None:
        super().__init__()
        self.config = config
        self.inputs = inputs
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
        self.dropout = nn.Dropout(config.dropout)
        self.toll = Toll(2 * H) if config.toll else None  # Paper: has none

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

    def decoder_input(self, x: Tensor, h: Tensor) -> Tensor:
        """Paper: always x. With no decoder at all, d is simply the start word's h."""
        return h if self.config.decoder_reads_states or not self.decoder else x

    def log_p_of_ends(
        self, starts: Tensor, d: Tensor, batch: Batch, h: Tensor, G1h: Tensor
    ) -> Tensor:
        """Ask the pointer about `starts` (B, M), whose states are d: (B, M, N+1)."""
        log_p: Tensor = self.pointer(G1h, d, batch.ends(starts))  # eq. (8), (9)
        if self.toll is not None:  # ours. The sentinel pays none
            log_p = (log_p - F.pad(self.toll(h, starts), (0, 1))).log_softmax(-1)
        return log_p

    def point(self, batch: Batch, x: Tensor, h: Tensor, starts: Tensor) -> Tensor:
        """Feed the decoder the words at `starts` (B, M): log p of ends, (B, M, N+1)."""
        d = pick(self.decoder_input(x, h), starts)
        first = self.first_state(h, batch.lengths)
        for layer in self.decoder:
            d = self.dropout(layer(d[None], first).squeeze(0))  # eq. (6), (B, M, 2H)
        return self.log_p_of_ends(starts, d, batch, h, self.pointer.keys(h))

    def tag_loss(self, batch: Batch, x: Tensor, h: Tensor) -> Tensor:
        """Teacher forcing (section 3.5): the decoder is fed the true starts."""
        starts, ends = teacher_tensors(batch)
        log_p = self.point(batch, x, h, starts)
        # Eq. (10), averaged over sentences. Its L2 term is the optimiser's.
        return F.nll_loss(log_p.mT, ends, ignore_index=-1, reduction="sum") / len(h)

    def loss(self, batch: Batch) -> Tensor:
        return self.tag_loss(batch, *self.encode(batch))

    def walk(self, sentence: Sentence) -> Iterator[Found]:
        """Decoding (section 3.4): point, emit, go on after the end. Use eval mode."""
        batch = self.inputs.batch([sentence])
        x, h = self.encode(batch)
        N = len(sentence.tokens)
        G1h = self.pointer.keys(h)
        states = [self.first_state(h, batch.lengths)] * len(self.decoder)
        start = 0
        while start < N:
            d = self.decoder_input(x, h)[:, [start]]
            for i, layer in enumerate(self.decoder):
                d = states[i] = layer(d[None], states[i]).squeeze(0)  # eq. (6)
            log_p = self.log_p_of_ends(batch.positions[None, [start]], d, batch, h, G1h)
            end = int(log_p.argmax())
            if end < N:  # N is the sentinel
                yield start, end, log_p.max().exp().item()
                start = end
            start += 1

    def forward(self, batch: Batch) -> Tensor:
        """Log p of the ends from every word of a batch, (B, N, N+1)."""
        return walk_together(self, batch)

    def decode(self, batch: Batch) -> list[list[Found]]:
        """What `walk` gives for each sentence, but many times faster."""
        return greedy(self(batch))


# ------------------------------------------------------------------ Ours, from here on


class Toll(nn.Module):
    """Paper: eq. (8) never looks between a start and an end, so it can leap over names.

    Here a span pays a penalty for each word after its first, so one word that is
    unlikely inside a name rules out every longer span.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.w = nn.Linear(width, 1)

    def forward(self, h: Tensor, starts: Tensor) -> Tensor:
        """What each end costs from each of the starts (B, M): (B, M, N)."""
        stays = self.w(h).float()  # a running sum in bfloat16 would lose small terms
        total = -F.logsigmoid(stays).cumsum(1)  # (B, N, 1), from the first word
        return total.mT - pick(total, starts)


def walk_together(model: BdryBot, batch: Batch) -> Tensor:
    """BdryBot.walk for a whole batch, with all sentences at word n at the same time.

    A word inside a mention gets its row too, but the decoder does not remember it.
    """
    x, h = model.encode(batch)
    B, N, _ = h.shape
    every_word = batch.positions.expand(B, N)
    if not model.decoder:  # then no step waits for another
        return model.point(batch, x, h, every_word)
    G1h = model.pointer.keys(h)
    states = [model.first_state(h, batch.lengths)] * len(model.decoder)
    start = torch.zeros_like(batch.lengths)  # where each sentence goes on, (B,)
    rows = []
    for n in range(N):
        reads = start == n
        d = model.decoder_input(x, h)[:, n, None]
        for i, layer in enumerate(model.decoder):
            d = layer(d[None], states[i]).squeeze(0)  # eq. (6), (B, 1, 2H)
            states[i] = torch.where(reads[:, None], d.transpose(0, 1), states[i])
        rows.append(model.log_p_of_ends(every_word[:, n, None], d, batch, h, G1h))
        end = rows[-1][:, 0].argmax(-1)  # N is the sentinel
        start = torch.where(reads, torch.where(end < N, end, n) + 1, start)
    return torch.cat(rows, 1)


MOST_VALUES = 1 << 26  # of eq. (8)'s pairs at once, which is 270 MB
BLOCK = 8  # steps


def in_blocks(score: Callable[..., Tensor], G1h: Tensor, G2d: Tensor) -> Tensor:
    """score(G1h, G2d). If that is large: a few steps at a time, and never stored."""
    B, M, _ = G2d.shape
    if G1h.numel() * M <= MOST_VALUES:
        return score(G1h, G2d)
    # Keeping the random state for each block fragments a CPU's memory, so that is
    # done only if `score` draws random numbers, as with dropout.
    state = torch.get_rng_state()
    u = score(G1h, G2d[:, :1]).new_empty(B, M, G1h.size(1))
    random = not (u.is_cpu and state.equal(torch.get_rng_state()))
    again = partial(checkpoint, score, use_reentrant=False, preserve_rng_state=random)
    block = again if torch.is_grad_enabled() else score
    for m in range(0, M, BLOCK):
        u[:, m : m + BLOCK] = block(G1h, G2d[:, m : m + BLOCK])
    return u
