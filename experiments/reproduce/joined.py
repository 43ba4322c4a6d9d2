"""CoNLL-2003 as the papers read it, with the types cut from its tags.

Its IOB1 tags tell neighbours of different types apart by the types alone. Without
them, [UK] [Department of Transport] is one mention, and the corpus has the number of
mentions that both papers give.
"""

import re
from pathlib import Path

from data import read_corpus
from support import UserError
from support.datasets.corpora import locate
from support.system.files import atomic

JOINED = "conll03-joined"
PAPERS_COUNT = 34_841  # table 1 of both papers. With the types there are 35,089


def write_joined(runs: Path) -> Path:
    """Write the three parts to a folder under `runs`, and check their count."""
    folder = runs / JOINED
    mentions = 0
    for part, (original,) in locate("conll03").items():
        path = folder / f"{part}.conll"
        with atomic(path) as file:
            file.write(re.sub(rb"(?m) ([BI])-\w+$", rb" \1", original.read_bytes()))
        mentions += sum(len(sentence.spans) for sentence in read_corpus(path))
    if mentions != PAPERS_COUNT:
        raise UserError(f"{folder} has {mentions:,} mentions, not {PAPERS_COUNT:,}")
    return folder
