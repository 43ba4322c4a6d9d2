"""Tracks which sentences a model has trained on, so that a score can warn of them.

A model lists its training sentences as hashes. With plain hashes, anyone who had the
model could guess a private sentence and check the guess. So each hash is keyed (by
HMAC) with a secret that stays in the user's own cache folder. The bundled model's text
is public, so its hashes are plain.
"""

import hmac
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from data import Sentence
from metrics import Counts, Score
from support.datasets.splits import distinct, hash_of
from support.system.download import cache_folder, size_of
from support.system.files import locked

SECRET_BYTES = 32


@cache
def temporary_secret() -> bytes:
    return secrets.token_bytes(SECRET_BYTES)


def secret() -> bytes:
    """The user's secret. If it cannot be saved, it lasts only for this process."""
    try:
        path = cache_folder() / "private" / "secret"
        with locked(path.parent, wait=True):
            if size_of(path) < SECRET_BYTES:
                path.touch(0o600)
                path.write_bytes(secrets.token_bytes(SECRET_BYTES))
            return path.read_bytes()
    except (OSError, RuntimeError):  # RuntimeError means that there is no home folder
        return temporary_secret()


def keyed(hashes: Iterable[str]) -> list[str]:
    """Each hash hashed again, together with the user's secret."""
    key = secret()
    return [hmac.digest(key, text.encode(), "sha256").hex()[:10] for text in hashes]


def secret_id() -> str:
    """A short id of the user's secret, which does not reveal the secret."""
    return keyed(["id"])[0]


@dataclass(frozen=True)
class TrainedOn:
    """Hashes of the labelled sentences that a model, or its starting model, learned."""

    hashes: frozenset[str] = frozenset()
    secret_id: str | None = None  # which secret keyed the hashes; None if they're plain
    complete: bool = False  # False if the model may have learned other sentences too

    @classmethod
    def read(cls, description: dict[str, Any]) -> "TrainedOn":
        """The list that is stored in `description`, the contents of a model.json."""
        hashes = frozenset(str(description.get("trained_on", "")).split())
        complete = bool(description.get("trained_on_complete", hashes))
        return cls(hashes, description.get("secret_id"), complete)

    def entries(self) -> dict[str, Any]:
        """The entries that store this list in a model.json, with its hashes keyed."""
        own = self.plus([]) if self.hashes and not self.secret_id else self
        return {
            "trained_on": " ".join(sorted(own.hashes)),
            "trained_on_complete": own.complete,
            "secret_id": own.secret_id,
        }

    @property
    def readable(self) -> bool:
        """Whether we can look sentences up: the hashes are plain, or use our secret."""
        return not self.secret_id or self.secret_id == secret_id()

    @property
    def tells_all(self) -> bool:
        """Whether a sentence that we do not find on the list is certainly unseen."""
        return self.complete and self.readable

    def plus(self, sentences: Iterable[Sentence]) -> "TrainedOn":
        """The list plus these sentences. Hashes keyed by another secret are dropped."""
        earlier = self.hashes if self.secret_id else keyed(self.hashes)
        hashes = {*(earlier if self.readable else ()), *keyed(map(hash_of, sentences))}
        return TrainedOn(frozenset(hashes), secret_id(), self.tells_all)

    def among(self, sentences: Sequence[Sentence]) -> list[int]:
        """The positions in `sentences` of those that are on the list."""
        if not self.hashes:
            return []
        plain = map(hash_of, sentences)
        hashes = keyed(plain) if self.secret_id else plain
        return [i for i, value in enumerate(hashes) if value in self.hashes]


def evidence(gold: Sequence[Sentence]) -> dict[str, int]:
    """A labelled set's size: its sentences, its duplicates and its mentions.

    Mentions in duplicates are not counted, since they make a score no more certain.
    """
    once = distinct(gold)
    return {
        "sentences": len(gold),
        "duplicates": len(gold) - len(once),
        "distinct_mentions": sum(len(sentence.spans) for sentence in once),
    }


def coverage(
    seen: TrainedOn, gold: Sequence[Sentence], counts: Counts, exempt: Sequence[bool]
) -> dict[str, Any]:
    """How many gold sentences the model trained on, and its score on the others.

    Both are None if the model's list finds no sentence but may have missed some.
    `exempt` is True for each sentence of a built-in corpus's test set, which always
    counts as unseen. Such a test set may share a few sentences with its training set.
    Published scores include those, so ours do too.
    """
    if all(exempt):
        seen = TrainedOn(complete=True)
    trained = [i for i in seen.among(gold) if not exempt[i]]
    unseen = Score.of(np.delete(counts, trained, 0)).as_dict()
    known = bool(trained) or seen.tells_all
    return {
        "trained_on": len(trained) if known else None,
        "unseen": unseen if known else None,
        "cannot_tell": not seen.tells_all,
    }


def in_words(score: dict[str, Any]) -> str:
    """Format a score that is stored as a dict. Partial labels give only a recall."""
    if "f1" not in score:
        return f"R {100 * score['recall']:.2f}"
    return str(Score(score["correct"], score["found"], score["gold"]))


def remarks(facts: dict[str, Any]) -> str:
    """The caveats to print after a score. `facts` merges `evidence` and `coverage`."""
    total, trained = facts["sentences"], facts.get("trained_on")
    said = []
    if facts["duplicates"] > total / 10:
        said.append(f"{facts['duplicates']:,} of {total:,} sentences are duplicates")
    if trained:
        said.append(f"the model trained on {trained:,} of {total:,} sentences")
    if facts.get("cannot_tell"):
        said.append(f"cannot tell what {'else ' * bool(trained)}it trained on")
    text = f"  ({'; '.join(said)})" if said else ""
    if trained == total:
        text += "\nno unseen sentence is left to score"
    elif trained:
        rest = f"on the other {total - trained:,} sentences"
        text += f"\nunseen {in_words(facts['unseen'])}  {rest}"
    return text
