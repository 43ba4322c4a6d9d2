"""Downloads unlabelled text of many genres, and selects some for the teacher."""

import csv
import html
import json
import random
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from support.system.download import download
from support.text.tokeniser import read

# Each genre's share of the words.
GENRES = {
    "tweeteval/sentiment": 0.18,
    "tweeteval/emoji": 0.055,
    "tweeteval/emotion": 0.02,
    "goemotions": 0.11,
    "novels": 0.135,
    "onestop": 0.065,
    "wikisplit": 0.175,
    "gap": 0.12,
    "gsm8k": 0.075,
    "nq-open": 0.025,
    "multiconer1": 0.04,
}
POSTS = ("tweeteval", "goemotions", "nq-open")  # each post is kept as one sentence
QUESTIONS = ("gsm8k", "nq-open")  # these files are in the JSON Lines format
LONGEST = 60  # tokens
OFTEN = 4  # a name counts as new until it is in this many chosen sentences


def fetch(folder: Path) -> dict[str, list[Path]]:
    """Each genre's files. Those that the folder lacks are downloaded and checked."""
    files: dict[str, list[Path]] = {}
    with Path(__file__).with_name("sources.tsv").open(encoding="utf-8") as sources:
        for row in csv.DictReader(sources, delimiter="\t"):
            if not (path := folder / row["file"]).exists():
                place = quote(
                    "/".join(row[k] for k in ("repository", "commit", "path"))
                )
                download(
                    f"https://raw.githubusercontent.com/{place}", path, row["sha256"]
                )
            files.setdefault(row["file"].rpartition("/")[0], []).append(path)
    return files


def passages(genre: str, path: Path) -> Iterator[str]:
    text = path.read_text("utf-8-sig", errors="replace").replace(" \ufe0f", "")
    if genre == "multiconer1":  # use only the text, since its labels are incomplete
        for block in text.split("\n\n"):
            yield " ".join(re.findall(r"(?m)^(\S+) _ _ ", block))
    elif genre == "novels":
        yield from (" ".join(block.split()) for block in text.split("\n\n"))
    else:
        for line in filter(None, text.split("\n")[genre == "gap" :]):
            line = json.loads(line)["question"] if genre in QUESTIONS else line
            line = html.unescape(line.split("\t")[genre == "gap"])
            line = re.sub(r"\\u([0-9a-f]{4})", lambda m: chr(int(m[1], 16)), line)
            yield re.sub(r"``|''( '')?", '"', line).replace("\\n", " ")


def read_genre(genre: str, paths: list[Path]) -> list[list[str]]:
    """A genre's distinct sentences, tokenised as detect.py would tokenise them.

    Sentences with damaged or masked words, such as "[NAME]", are left out.
    """
    damaged = re.compile(r"\[NAME]|\[RELIGION]|[\ufffdﬀ-ﬄ]" + r"|\*" * (genre == "gap"))
    rows: dict[tuple[str, ...], None] = {}  # a set that keeps its order
    for text in (text for path in paths for text in passages(genre, path)):
        parts = [words.shown().tokens for words in read(text)]
        for row in [sum(parts, [])] if genre.startswith(POSTS) else parts:
            if 1 < len(row) <= LONGEST and not damaged.search("".join(row)):
                rows[tuple(row)] = None
    return [list(row) for row in rows]


def most_varied_first(rows: list[list[str]], rng: random.Random) -> list[list[str]]:
    """Shuffle the sentences, and put first those that seem to have a new name.

    A random tenth of the other sentences is put among them. A capitalised word is taken
    for a name if it is more frequent than its lower-case form.
    """
    words = Counter(token for row in rows for token in row)
    seen: Counter[str] = Counter()
    first, rest = [], []
    for row in rng.sample(rows, len(rows)):
        names = {t for t in row if t[0].isupper() and words[t] > words[t.lower()]}
        if any(seen[name] < OFTEN for name in names) or rng.random() < 0.1:
            first.append(row)
            seen.update(names)
        else:
            rest.append(row)
    return first + rest


def shards(
    files: dict[str, list[Path]], count: int, words: int
) -> list[list[list[str]]]:
    """Divide text into `count` shards of about `words` words, mixed as GENRES says."""
    result: list[list[list[str]]] = [[] for _ in range(count)]
    for genre, share in GENRES.items():
        done = 0
        for row in most_varied_first(read_genre(genre, files[genre]), random.Random(0)):
            if (shard := int(done / (share * words))) < count:
                result[shard].append(row)
            done += len(row)
    return result
