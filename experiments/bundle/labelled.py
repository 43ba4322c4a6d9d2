"""The bundled model's labelled sets, with spans adjusted to CoNLL-2003's rules."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from bdry import BdryBot
from data import Sentence, Span, read_corpus, tags_to_spans
from support.datasets.splits import load_splits
from support.training.self_training import PseudoLabelled, answers, names_in

# In MultiCoNER, a word tagged O is trusted only if the model is at least this sure that
# no mention starts there.
SURE = 0.9
TITLE = re.compile(
    r"(Mr|Mrs|Ms|Dr|Prof|Rev|Sen|Gov|Gen|Col|Capt|Lt|Sgt|Mme|Mlle)\.?|Dear|Sir|Dame"
    r"|Miss|Madame?|Monsieur|Doctor|Professor|Reverend|President|Senator|Governor"
    r"|Chancellor|Mayor|Judge|Inspector|Colonel|Lieutenant|Sergeant|Uncle|Aunt|Pope"
)
# These words also begin the names of places and firms, such as "General Motors". So
# they are removed only from a mention that is labelled as a person.
RANK = re.compile(
    r"King|Queen|Prince|Princess|Emperor|Empress|Lord|Lady|Count|Duke|General|Major"
    r"|Captain|Admiral|Bishop|Archbishop|Cardinal|Father|Vice|Prime|Minister"
)
# Never names, although the teacher may take "who" for the band, or "@user" for a name.
NO_NAME = re.compile(r"who|what|when|where|which|why|how|@user")
MODIFIER = re.compile(r".+-(based|born|led|owned|backed|listed)")


def conform(tokens: list[str], span: Span, person: bool = False) -> Iterator[Span]:
    """Yield the span as CoNLL-2003 would label it, which may be no span or several.

    A leading title or "the" is removed, and so is a person's final 's. A word such as
    "London-based" becomes a mention of its own.
    """
    first, last = span
    titled = False
    while first <= last:
        word = tokens[first]
        if TITLE.fullmatch(word) or (person and first < last and RANK.fullmatch(word)):
            titled = True
        elif word not in (("the", "of", ".") if titled else ("the",)):
            break
        first += 1
    last -= tokens[last] in ("'s", "’s") and (person or titled)
    for i in range(first, last):
        if MODIFIER.fullmatch(tokens[i]):
            yield first, i
            first = i + 1
    if first <= last and not NO_NAME.fullmatch(" ".join(tokens[first : last + 1])):
        yield first, last


def conformed(sentence: Sentence) -> Sentence:
    tokens = sentence.tokens
    return Sentence(tokens, [s for old in sentence.spans for s in conform(tokens, old)])


def without_concepts(sentence: Sentence) -> Sentence:
    """Drop lower-case mentions: some corpora label common nouns like "text mining"."""
    tokens = sentence.tokens
    spans = sentence.spans
    named = [(i, j) for i, j in spans if not " ".join(tokens[i : j + 1]).islower()]
    return Sentence(tokens, named)


def join_hyphens(words: list[str]) -> tuple[list[str], list[int]]:
    """Join the words that Re-DocRED splits at a hyphen: "x - y" becomes "x-y".

    Return the new tokens and, for each of the old words, the position of its token.
    """
    tokens: list[str] = []
    places = []
    for i, word in enumerate(words):
        threes = (words[max(k - 1, 0) : k + 2] for k in (i - 1, i))
        if any(re.fullmatch(r"\S*[^\W\d] - [^\W\d]\S*", " ".join(t)) for t in threes):
            tokens[-1] += word
        else:
            tokens.append(word)
        places.append(len(tokens) - 1)
    return tokens, places


def read_docred(path: Path) -> Iterator[Sentence]:
    for document in json.loads(path.read_bytes()):
        mentions = [m for entity in document["vertexSet"] for m in entity]
        for number, words in enumerate(document["sents"]):
            tokens, places = join_hyphens(words)
            spans = set()
            for m in mentions:
                if m["sent_id"] == number and m["type"] not in ("TIME", "NUM"):
                    first, last = places[m["pos"][0]], places[m["pos"][1] - 1]
                    while m["type"] == "LOC" and "," in tokens[first + 1 : last]:
                        # "Dayton , Ohio" is two mentions.
                        comma = tokens.index(",", first + 1)
                        spans.add((first, comma - 1))
                        first = comma + 1
                    spans.update(conform(tokens, (first, last), m["type"] == "PER"))
            kept: list[Span] = []
            for span in sorted(spans, key=lambda span: (span[0], -span[1])):
                if not kept or span[0] > kept[-1][1]:  # of nested spans, keep the outer
                    kept.append(span)
            if all(token.split() == [token] for token in tokens):
                yield without_concepts(Sentence(tokens, kept))


def read_multiconer(path: Path, model: BdryBot) -> Iterator[Sentence]:
    """Read MultiCoNER, a corpus that is all in lower case.

    Its labels miss many names, so an unlabelled word is left out of the loss if `model`
    suspects that it starts one. Words labelled as products are left out as well,
    because most of them are common nouns.
    """
    blocks = path.read_text("utf-8").split("\n\n")
    rows = [
        row for block in blocks if (row := re.findall(r"(?m)^(\S+) _ _ (\S+)", block))
    ]
    text = [Sentence([token for token, _ in row]) for row in rows]
    for sentence, row, guesses in zip(text, rows, answers(model, text), strict=True):
        tags = [tag for _, tag in row]
        spans = [span for span in tags_to_spans(tags) if "PROD" not in tags[span[0]]]
        plain = [
            tag == "O" and end >= len(row) and p >= SURE
            for tag, (end, p) in zip(tags, guesses, strict=False)
        ]
        masked = {i for i, sure in enumerate(plain) if not sure} - set(dict(spans))
        yield PseudoLabelled(sentence.tokens, spans, frozenset(masked))


def typed_names(docred: list[Path]) -> dict[str, set[str]]:
    """The people, organisations and places of Re-DocRED and CoNLL-2003."""
    typed: dict[str, set[str]] = {"PER": set(), "ORG": set(), "LOC": set()}
    for document in (d for path in docred for d in json.loads(path.read_bytes())):
        for mention in (m for entity in document["vertexSet"] for m in entity):
            words = document["sents"][mention["sent_id"]][slice(*mention["pos"])]
            typed.get(mention["type"], set()).add(" ".join(words))
    for kind, names in typed.items():
        others = sorted({"MISC", *typed} - {kind})
        text = load_splits(["conll03"], skip_types=others).train
        names.update(" ".join(name) for s in text for name in names_in(s))
    return typed


def labelled_sets(docred: list[Path]) -> dict[str, list[Sentence]]:
    """The labelled training sentences of each corpus.

    WNUT17's dev set is included, because labelled informal text is scarce.
    """
    wnut = load_splits(["wnut17"])
    crossner = map(without_concepts, load_splits(["crossner"]).train)
    return {
        "conll03": load_splits(["conll03"]).train,
        "wnut17": [conformed(sentence) for sentence in wnut.train + wnut.dev],
        "crossner": [conformed(sentence) for sentence in crossner],
        "re-docred": [sentence for path in docred for sentence in read_docred(path)],
        "written": read_corpus(Path(__file__).with_name("written.txt")),
    }
