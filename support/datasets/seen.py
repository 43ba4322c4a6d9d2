"""The list of sentences that a model has trained on, and what a score says about them.

A model lists its training sentences as hashes. With plain hashes, anyone could test a
guess at a private sentence, so each is keyed with a secret that stays in the user's own
cache folder. The bundled model's text is public, so its hashes are plain.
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
    except (OSError, RuntimeError):  # the second means that there is no home folder
        return temporary_secret()


def keyed(hashes: Iterable[str]) -> list[str]:
    key = secret()
    return [hmac.digest(key, text.encode(), "sha256").hex()[:10] for text in hashes]


def secret_id() -> str:
    """Tells one secret from another, without revealing it."""
    return keyed(["id"])[0]


@dataclass(frozen=True)
class TrainedOn:
    """The labelled sentences that a model learned, or a model that it started from."""

    hashes: frozenset[str] = frozenset()
    secret_id: str | None = None  # of the secret that keyed them, if they are keyed
    complete: bool = False  # False if the model may have learned other sentences too

    @classmethod
    def read(cls, description: dict[str, Any]) -> "TrainedOn":
        """From the contents of a model.json."""
        hashes = frozenset(str(description.get("trained_on", "")).split())
        complete = bool(description.get("trained_on_complete", hashes))
        return cls(hashes, description.get("secret_id"), complete)

    def entries(self) -> dict[str, Any]:
        """For a model.json. The hashes in it are always keyed."""
        own = self.plus([]) if self.hashes and not self.secret_id else self
        return {
            "trained_on": " ".join(sorted(own.hashes)),
            "trained_on_complete": own.complete,
            "secret_id": own.secret_id,
        }

    @property
    def readable(self) -> bool:
        return not self.secret_id or self.secret_id == secret_id()

    @property
    def tells_all(self) -> bool:
        return self.complete and self.readable

    def plus(self, sentences: Iterable[Sentence]) -> "TrainedOn":
        """With these sentences added. Hashes keyed by another secret are dropped."""
        earlier = self.hashes if self.secret_id else keyed(self.hashes)
        hashes = {*(earlier if self.readable else ()), *keyed(map(hash_of, sentences))}
        return TrainedOn(frozenset(hashes), secret_id(), self.tells_all)

    def among(self, sentences: Sequence[Sentence]) -> list[int]:
        """The positions of those of the sentences that are on the list."""
        if not self.hashes:
            return []
        plain = map(hash_of, sentences)
        hashes = keyed(plain) if self.secret_id else plain
        return [i for i, value in enumerate(hashes) if value in self.hashes]


def evidence(gold: Sequence[Sentence]) -> dict[str, int]:
    """How large a labelled set is. A duplicate of a sentence adds no evidence."""
    once = distinct(gold)
    return {
        "sentences": len(gold),
        "duplicates": len(gold) - len(once),
        "distinct_mentions": sum(len(sentence.spans) for sentence in once),
    }


def coverage(
    seen: TrainedOn, gold: Sequence[Sentence], counts: Counts, exempt: Sequence[bool]
) -> dict[str, Any]:
    """How many of the sentences were trained on, and the score of the others.

    The `exempt` sentences are those of a built-in corpus's test set. Published scores
    include the few that the corpus also has in its training set, so ours do too.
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
    """A score that is stored as a dict. With partial labels it has only a recall."""
    if "f1" not in score:
        return f"R {100 * score['recall']:.2f}"
    return str(Score(score["correct"], score["found"], score["gold"]))


def remarks(facts: dict[str, Any]) -> str:
    """What follows a score's figures, given its `evidence` and its `coverage`."""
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
