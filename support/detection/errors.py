"""What --errors prints: each of a detector's mistakes once, grouped by kind."""

from collections.abc import Iterator, Sequence

from data import Sentence, Span

CONTEXT = 5  # words shown on each side of an error
KINDS = ("missed", "spurious", "wrong boundary")


def tangles(gold: Sequence[Span], found: Sequence[Span]) -> list[list[Span]]:
    """The spans that only one side has, with those that overlap in one group."""
    groups: list[list[Span]] = []
    for span in sorted(set(gold) ^ set(found)):
        if not groups or span[0] > max(last for _, last in groups[-1]):
            groups.append([])
        groups[-1].append(span)
    return groups


def bracketed(tokens: Sequence[str], spans: Sequence[Span], shown: range) -> str:
    firsts, lasts = {a for a, _ in spans}, {b for _, b in spans}
    return " ".join("[" * (i in firsts) + tokens[i] + "]" * (i in lasts) for i in shown)


def list_errors(gold: Sequence[Sentence], found: Sequence[list[Span]]) -> Iterator[str]:
    """The totals, then the errors of each kind in the order of their names."""
    errors: dict[str, list[tuple[str, str]]] = {kind: [] for kind in KINDS}
    for sentence, spans in zip(gold, found, strict=True):
        tokens = sentence.tokens
        for group in tangles(sentence.spans, spans):
            right = [span for span in group if span in sentence.spans]
            ours = [span for span in group if span not in right]
            near = range(group[0][0], max(last for _, last in group) + 1)
            wide = range(
                max(near[0] - CONTEXT, 0), min(near.stop + CONTEXT, len(tokens))
            )
            line = bracketed(tokens, right or ours, wide)
            if right and ours:
                line += f"\tfound {bracketed(tokens, ours, near)}"
            kind = KINDS[bool(ours) + bool(ours and right)]
            errors[kind].append((bracketed(tokens, [], near).lower(), line))
    yield ", ".join(f"{len(errors[kind])} {kind}" for kind in KINDS)
    for kind in KINDS:
        yield from (f"{kind}\t{line}" for _, line in sorted(errors[kind]))
