"""BIOES tags, and a linear-chain CRF over them, with its loss and Viterbi decoding.

A word Begins a mention, is Inside one, is Outside any, Ends one, or is a Single-word
mention.
"""

import torch
from torch import Tensor, nn

from data import Batch, Found, Sentence, pad, tags_to_spans

TAGS = "OBIES"
IMPOSSIBLE = -1e4


def bioes(sentence: Sentence) -> str:
    tags = ["O"] * len(sentence.tokens)
    for first, last in sentence.spans:
        inner = "I" * (last - first - 1)
        tags[first : last + 1] = f"B{inner}E" if last > first else "S"
    return "".join(tags)


def gold_tags(batch: Batch) -> Tensor:
    rows = [[TAGS.index(tag) for tag in bioes(s)] for s in batch.sentences]
    return pad(rows, batch.words.device)


class Chain(nn.Module):
    """A CRF that allows only legal tag sequences: for example, I cannot follow O.

    A sentence is treated as if an O came before it and after it. If `learned` is False,
    no transition scores are learned and the loss is a softmax at each word. Decoding
    still returns a legal sequence.
    """

    illegal: Tensor

    def __init__(self, learned: bool) -> None:
        super().__init__()
        legal = [[(a in "BI") == (b in "IE") for b in TAGS] for a in TAGS]
        self.register_buffer("illegal", IMPOSSIBLE * ~torch.tensor(legal))
        self.learned = learned
        self.transitions = nn.Parameter(torch.zeros(len(TAGS), len(TAGS)))

    def losses(self, scores: Tensor, batch: Batch) -> Tensor:
        """Each sentence's negative log-likelihood, from scores (B, N, tags)."""
        scores = scores.float()  # sums over a sentence need more than bfloat16
        tags = gold_tags(batch)
        mask = batch.mask
        if not self.learned:
            return -(
                scores.log_softmax(-1).gather(2, tags[..., None])[..., 0] * mask
            ).sum(1)
        moves = self.transitions + self.illegal
        # Add an O (tag 0) at each end. The padding is O too.
        closed = nn.functional.pad(tags, (1, 1))
        steps = nn.functional.pad(mask, (1, 0), value=True)
        gold = (moves[closed[:, :-1], closed[:, 1:]] * steps).sum(1)
        gold = gold + (scores.gather(2, tags[..., None])[..., 0] * mask).sum(1)
        total = moves[0] + scores[:, 0]
        for n in range(1, scores.size(1)):
            step = (total[..., None] + moves).logsumexp(1) + scores[:, n]
            total = torch.where(mask[:, n, None], step, total)
        return (total + moves[:, 0]).logsumexp(1) - gold

    def decode(self, scores: Tensor, batch: Batch) -> list[list[Found]]:
        """The best sequence's mentions. Their probability is simply given as 1."""
        moves = self.transitions + self.illegal
        mask = batch.mask
        best = moves[0] + scores[:, 0]
        pointers = []
        for n in range(1, scores.size(1)):
            step, came_from = (best[..., None] + moves).max(1)
            best = torch.where(mask[:, n, None], step + scores[:, n], best)
            pointers.append(came_from)
        found = []
        steps = torch.stack(pointers).tolist() if pointers else []
        for i, last in enumerate((best + moves[:, 0]).argmax(1).tolist()):
            path = [last]
            for back in reversed(steps[: len(batch.sentences[i].tokens) - 1]):
                path.append(back[i][path[-1]])
            spans = tags_to_spans(TAGS[tag] for tag in reversed(path))
            found.append([(first, end, 1.0) for first, end in spans])
        return found
