"""BdryBot (Li, Sun and Ma), section 3, in the paper's order and with its numbers.

An encoder reads the sentence. A decoder then walks along it, and at each word points
either to the end of the mention that starts there, or to an extra position that means
"no mention starts here". The paper calls that position the sentinel, or "inactive".
The letters in the shapes, such as (B, N, 2H), are listed at the top of data.py.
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

    hidden: int = 200  # H. The AT-Bdry paper and train.py --adversarial use 128
    encoder_layers: int = 3
    decoder_layers: int = 3
    char_windows: tuple[int, ...] = (2, 3, 4, 5)
    char_filters: int = 100
    dropout: float = 0.5
    # Paper: gives no value for the next two settings, so these values are ours.
    char_width: int = 32  # the size of a character's embedding
    word_dropout: float = 0.05  # the share of word vectors set to zero in training
    # The last two settings turn on variants of ours, which are not in the paper.
    decoder_reads_states: bool = False  # feed the decoder h instead of x
    toll: bool = False  # penalise long mentions: see the class Toll


def pick(x: Tensor, positions: Tensor) -> Tensor:
    """Gather vectors from each sentence: result[b, m] is x[b, positions[b, m]].

    x (B, N, K) and positions (B, M) give (B, M, K). Every position must lie between 0
    and N - 1, even one whose result is only padding.
    """
    B, N, K = x.shape
    rows = positions + N * torch.arange(B, device=x.device)[:, None]
    return x.reshape(B * N, K).index_select(0, rows.flatten()).view(B, -1, K)


class CharCNN(nn.Module):
    """Section 3.1, figure 1b: a vector for a word, computed from its characters."""

    def __init__(self, alphabet: int, config: Config) -> None:
        super().__init__()
        self.embed = nn.Embedding(alphabet, config.char_width, padding_idx=PAD)
        self.windows = config.char_windows
        filters = config.char_filters // len(self.windows)
        self.width = filters * len(self.windows)
        self.convolutions = nn.ModuleList(
            nn.Linear(window * config.char_width, filters) for window in self.windows
        )

    def windows_of(self, chars: Tensor) -> Tensor:
        """The widest window of characters that starts at each position of each word.

        A window is its characters' embeddings, of size E, joined in reading order. So
        the character ids (W, C) give (W, C, widest * E).
        """
        widest = max(self.windows)
        padded = F.pad(chars, (0, widest - 1), value=PAD)
        windows: Tensor = self.embed(padded.unfold(1, widest, 1))
        return windows.flatten(2)

    def hide_padding(self, matches: Tensor, chars: Tensor) -> Tensor:
        """Set matches (W, C, filters) to -inf where a window starts past its word.

        Otherwise a word's vector would depend on the longest word in its batch.
        """
        outside = torch.where(chars == PAD, -torch.inf, 0.0).to(matches.dtype)
        return matches + outside[..., None]

    def forward(self, chars: Tensor) -> Tensor:
        """Convolution and max pooling: character ids (W, C) give (W, filters).

        `self.convolutions` has a linear layer for each size of window. A layer reads
        the first `layer.in_features` values of each window from `windows_of`. The
        layers' outputs are joined in order.

        Paper: names no activation. We apply tanh to the result, which keeps it on the
        scale of a word's vector.
        """
        windows = self.windows_of(chars)  # (W, C, widest * E)
        matches = torch.cat(
            [conv(windows[..., : conv.in_features]) for conv in self.convolutions], -1
        )
        return torch.tanh(self.hide_padding(matches, chars).amax(1))


class InputLayer(nn.Module):
    """Section 3.1: x is a word's vector joined with the character CNN's output.

    `context`, if given, is a module that maps a batch to one more vector for each word,
    of size `context.width`. The paper's BdryBot+BERT puts a transformer there.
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
        # The table of pretrained vectors never changes. It takes most of a model's
        # memory, so it is stored as 16-bit floats.
        self.register_buffer("vectors", vectors.half())
        # To fine-tune a word's vector, we learn a shift that is added to it. Only the
        # training words have one, so the optimiser never sees the far larger table.
        self.shifts = nn.Parameter(torch.zeros(1 + vocabulary.tuned, vectors.size(1)))
        self.spelling = CharCNN(WORD_END + 1 + len(vocabulary.chars), config)
        self.width: int = vectors.size(1) + self.spelling.width
        self.width += getattr(context, "width", 0)

    def batch(self, sentences: Sequence[Sentence]) -> Batch:
        return self.vocabulary.batch(sentences, self.vectors.device)

    def forward(self, batch: Batch) -> Tensor:
        """The input vector x of each word, (B, N, K)."""
        x = torch.cat([self.look_up(batch.rows), self.spelling(batch.chars)], -1)
        x = F.embedding(batch.words, x)  # from (W, K) to (B, N, K)
        # Paper: drops out the convolution's output. We drop out the word vector too.
        x = F.dropout(x, self.config.dropout, self.training)
        return x if self.context is None else torch.cat([x, self.context(batch)], -1)

    def look_up(self, rows: Tensor) -> Tensor:
        """Each word's vector: its row of the table, or the mean of its pieces' rows."""
        word = F.embedding_bag(rows, self.vectors, padding_idx=0).to(self.shifts.dtype)
        if self.vocabulary.tuned:
            rows = rows.where(rows <= self.vocabulary.tuned, 0)
            word += F.embedding_bag(rows, self.shifts, padding_idx=0)
        # Paper: does not mention unknown words. Their vectors are zero here, so we set
        # some vectors to zero in training, and the model learns to do without them.
        if self.training:
            word = word * (torch.rand_like(word[:, :1]) >= self.config.word_dropout)
        return word


class GRU(nn.Module):
    """Equations (1)-(4), for D independent GRUs at once.

    The encoder has D = 2, a GRU for each direction, and the decoder has D = 1. Vectors
    are rows, so the paper's U x is x @ U here. To compute both gates with one matrix
    product, U_zr holds the H columns of U_z followed by the H columns of U_r. R_zr and
    b_zr are joined in the same way.
    """

    def __init__(self, K: int, H: int, D: int = 1) -> None:
        super().__init__()

        def weights(rows: int, columns: int) -> nn.Parameter:
            bound = (6 / (rows + H)) ** 0.5  # Glorot initialisation, for one gate
            return nn.Parameter(torch.empty(D, rows, columns).uniform_(-bound, bound))

        self.U_zr, self.U_h = weights(K, 2 * H), weights(K, H)
        self.R_zr, self.R_h = weights(H, 2 * H), weights(H, H)
        self.b_zr = nn.Parameter(torch.zeros(D, 1, 2 * H))
        self.b_h = nn.Parameter(torch.zeros(D, 1, H))

    def step(self, Ux_zr: Tensor, Ux_h: Tensor, h: Tensor) -> Tensor:
        """Read one word, and return the new state (D, B, H). h is the old state.

        The terms U x + b are already computed: `Ux_zr` (D, B, 2H) for the two gates,
        and `Ux_h` (D, B, H) for eq. (3).

        Paper: eq. (4) has a typo. Its last factor, y_n, should be the n_n of eq. (3).
        """
        z, r = torch.sigmoid(Ux_zr + h @ self.R_zr).chunk(2, -1)  # eq. (1), (2)
        # As in the paper, r is applied before the matrix. nn.GRU applies it after.
        n = torch.tanh(Ux_h + (r * h) @ self.R_h)  # eq. (3)
        return z * h + (1 - z) * n  # eq. (4)

    def forward(self, x: Tensor, h: Tensor) -> Tensor:
        """x (D, B, N, K) and the first state (D, B, H) give all states (D, B, N, H)."""
        D, B, N, K = x.shape
        # U x + b does not depend on h, so it is computed for all words at once.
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
        """Eq. (5): x (B, N, K) and the sentences' lengths (B,) give h (B, N, 2H).

        `self.gru` is two GRUs, and both read their input from its first position to its
        last. GRU 0 serves the forward direction, and GRU 1 the backward one. Both start
        from a state of zeros. A short sentence is followed by padding, which must not
        affect the states of its words. The states at the padding may be anything.
        """
        B, N, _ = x.shape
        # Each sentence is reversed within its own length. Padding then comes last in
        # both directions, and cannot reach any word's state.
        reverse = (lengths[:, None] - 1 - torch.arange(N, device=x.device)) % N
        both = torch.stack([x, pick(x, reverse)])
        forward, backward = self.gru(both, x.new_zeros(2, B, self.H))
        return torch.cat([forward, pick(backward, reverse)], -1)  # eq. (5)


class Pointer(nn.Module):
    """Section 3.4: attention that gives a probability to each end of a mention."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.G1 = nn.Linear(width, width, bias=False)
        self.G2 = nn.Linear(width, width, bias=False)
        self.v = nn.Parameter(torch.empty(width).uniform_(-1, 1) / width**0.5)

    def keys(self, h: Tensor) -> Tensor:
        """Eq. (7), and the term G1 h of eq. (8): h (B, N, 2H) gives (B, N+1, 2H).

        The sentinel is at position N in every sentence of a batch, after any padding.
        """
        G1h: Tensor = self.G1(F.pad(h, (0, 0, 0, 1)))  # eq. (7)
        return G1h

    def score_ends(self, G1h: Tensor, G2d: Tensor) -> Tensor:
        """Eq. (8): the score u (B, M, N+1) of every end at every step.

        G1h (B, N+1, 2H) and G2d (B, M, 2H) are already multiplied by their matrices.
        """
        pairs = G1h[:, None] + G2d[:, :, None]  # (B, M, N+1, 2H)
        return torch.tanh(pairs) @ self.v  # eq. (8)

    def normalise(self, u: Tensor, allowed: Tensor) -> Tensor:
        """Eq. (9): the scores u (B, M, N+1) give log-probabilities of the same shape.

        `allowed` (B, M, N) is True at the words that may be ends, and the other words
        get a probability of exactly zero. The sentinel may always be chosen.
        """
        allowed = F.pad(allowed, (0, 1), value=True)
        return u.masked_fill(~allowed, -torch.inf).log_softmax(-1)  # eq. (9)

    def forward(self, G1h: Tensor, d: Tensor, allowed: Tensor) -> Tensor:
        """The log-probability of each end (B, M, N+1), from the decoder's states d."""
        # This is score_ends(G1h, G2 d), computed in parts if it would fill the memory.
        u = in_blocks(self.score_ends, G1h, self.G2(d))
        # We use 32 bits, because bfloat16 would round a probability of 0.999 to 1.
        return self.normalise(u.float(), allowed)


class BdryBot(nn.Module):
    def __init__(self, config: Config, inputs: InputLayer) -> None:
        super().__init__()
        self.config = config
        self.inputs = inputs
        K, H = inputs.width, config.hidden
        self.encoder = nn.ModuleList(
            BiGRU(2 * H if i else K, H) for i in range(config.encoder_layers)
        )
        # Paper: the decoder's state has size 2H in sections 3.3 and 4.1, but H in
        # section 3.4. We use 2H.
        self.decoder = nn.ModuleList(
            GRU(2 * H if i or config.decoder_reads_states else K, 2 * H)
            for i in range(config.decoder_layers)
        )
        self.pointer = Pointer(2 * H)
        self.dropout = nn.Dropout(config.dropout)
        self.toll = Toll(2 * H) if config.toll else None  # not in the paper

    def encode(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The input vectors x (B, N, K) and the encoder's states h (B, N, 2H)."""
        x = h = self.inputs(batch)
        for layer in self.encoder:
            h = self.dropout(layer(h, batch.lengths))
        return x, h

    def first_state(self, h: Tensor, lengths: Tensor) -> Tensor:
        """The state from which every layer of the decoder starts, (1, B, 2H).

        Paper: does not give it. We join the final states of the encoder's directions.
        """
        H = self.config.hidden
        forward, backward = pick(h, lengths[:, None] - 1)[:, 0, :H], h[:, 0, H:]
        return torch.cat([forward, backward], -1)[None]

    def decoder_input(self, x: Tensor, h: Tensor) -> Tensor:
        """The vectors that the decoder reads, which in the paper are always x.

        Two variants of ours use h: one feeds h to the decoder, and the other has no
        decoder layers, so that the pointer gets the start word's h directly.
        """
        return h if self.config.decoder_reads_states or not self.decoder else x

    def log_p_of_ends(
        self, starts: Tensor, d: Tensor, batch: Batch, h: Tensor, G1h: Tensor
    ) -> Tensor:
        """Run the pointer: the log-probability of each end, (B, M, N+1).

        d (B, M, 2H) holds the decoder's states after reading the words at `starts`
        (B, M), and G1h is `self.pointer.keys(h)`.
        """
        log_p: Tensor = self.pointer(G1h, d, batch.ends(starts))  # eq. (8), (9)
        if self.toll is not None:  # ours. The sentinel has no toll
            log_p = (log_p - F.pad(self.toll(h, starts), (0, 1))).log_softmax(-1)
        return log_p

    def point(self, batch: Batch, x: Tensor, h: Tensor, starts: Tensor) -> Tensor:
        """Eq. (6): run the decoder over the words at `starts` (B, M), and point.

        x and h come from `encode`. The decoder reads `decoder_input`, and the result
        (B, M, N+1) is that of `log_p_of_ends`. Each layer of `self.decoder` is a GRU
        with D = 1 that starts from `first_state`, and is followed by `self.dropout`.
        """
        d = pick(self.decoder_input(x, h), starts)
        first = self.first_state(h, batch.lengths)
        for layer in self.decoder:
            d = self.dropout(layer(d[None], first).squeeze(0))  # eq. (6), (B, M, 2H)
        return self.log_p_of_ends(starts, d, batch, h, self.pointer.keys(h))

    def tag_loss(self, batch: Batch, x: Tensor, h: Tensor) -> Tensor:
        """Eq. (10) with teacher forcing (section 3.5), as a single number.

        x and h come from `encode`, and `teacher_tensors` gives the right answers.

        Paper: sums over the corpus. We sum over each sentence's steps, and average over
        the batch's sentences. The L2 term is left to the optimiser's weight decay.
        """
        starts, ends = teacher_tensors(batch)
        log_p = self.point(batch, x, h, starts)
        return F.nll_loss(log_p.mT, ends, ignore_index=-1, reduction="sum") / len(h)

    def loss(self, batch: Batch) -> Tensor:
        """To change the loss, change `tag_loss`, which AT-Bdry calls directly."""
        return self.tag_loss(batch, *self.encode(batch))

    def walk(self, sentence: Sentence) -> Iterator[Found]:
        """Decoding (sections 3.4, 3.5): yield each (start, end, probability).

        The decoder begins at the first word, and takes the most probable end at each
        step. As in training, it never reads a mention's later words. Its layers are
        those of `point`, and each keeps its state from one step to the next.
        Positions are ints and the probability is a float. Call `eval()` first.
        """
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
        """The log-probability of each end, with every word as a start: (B, N, N+1)."""
        return walk_together(self, batch)

    def decode(self, batch: Batch) -> list[list[Found]]:
        """What `walk` gives for each sentence, but many times faster."""
        return greedy(self(batch))


# ------------------------------------------------------------------ Ours, from here on


class Toll(nn.Module):
    """A learned penalty for each word of a span after its first.

    Eq. (8) never looks at the words between a start and an end, so the pointer can
    choose an end far away. With the toll, one word that is unlikely inside a name
    rules out every span that contains it.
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

    It returns the log-probability of each end from every word, (B, N, N+1). `walk`
    skips the words inside a mention. Here they are scored too, but they do not update
    the decoder's state.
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


MOST_VALUES = 1 << 26  # the largest tensor that eq. (8) may make at once: 270 MB
BLOCK = 8  # beyond that size, it is computed for this many decoder steps at a time


def in_blocks(score: Callable[..., Tensor], G1h: Tensor, G2d: Tensor) -> Tensor:
    """Compute score(G1h, G2d), in little memory even if the sentences are very long.

    A large input is scored a few decoder steps at a time, with gradient checkpointing:
    the intermediate values are not stored, but computed again in the backward pass.
    """
    B, M, _ = G2d.shape
    if G1h.numel() * M <= MOST_VALUES:
        return score(G1h, G2d)
    # If `score` uses dropout, the backward pass must draw the same random numbers, so
    # torch saves the generator's state for each block. That wastes memory on a CPU, so
    # we first try one step to see whether `score` draws any.
    state = torch.get_rng_state()
    u = score(G1h, G2d[:, :1]).new_empty(B, M, G1h.size(1))
    random = not (u.is_cpu and state.equal(torch.get_rng_state()))
    again = partial(checkpoint, score, use_reentrant=False, preserve_rng_state=random)
    block = again if torch.is_grad_enabled() else score
    for m in range(0, M, BLOCK):
        u[:, m : m + BLOCK] = block(G1h, G2d[:, m : m + BLOCK])
    return u
