"""Finds the train, dev and test files of a built-in corpus, a folder or a file.

In the code of this package, a "part" is one of those three splits, and a "source" is
the name or path that the user gave for a corpus.
"""

import json
import logging
import re
from pathlib import Path
from typing import Any

from support import UserError
from support.system.download import data_folder, download

log = logging.getLogger("bdrybot")

HERE = Path(__file__).parent
Parts = dict[str, list[Path]]
# The words in a file's name that say which split it holds.
PART_NAMES = {
    "train": {"train", "training"},
    "dev": {"dev", "devel", "development", "val", "valid", "validation", "testa"},
    "test": {"test", "testing", "testb"},
}
NOT_TEXT = {".md", ".py", ".sh", ".log", ".bak", ".pt", ".part", ".lock", ".swp"}
SAMPLES = ("sample/news", "sample/social")
LICENSED = {
    "ontonotes": "OntoNotes 5.0 is licensed by the Linguistic Data Consortium "
    "(LDC2013T19). Put your copy, in the CoNLL-2012 format, at "
    "{folder}/{{train,development,test}}/**/*gold_conll",
    "bbn": "BBN is licensed by the Linguistic Data Consortium (LDC2005T33). Put your "
    "copy, in AFET's JSON lines, at {folder}/train.json and test.json",
}


def published() -> dict[str, Any]:
    """Each downloadable corpus's address, terms, file names and checksums."""
    corpora: dict[str, Any] = json.loads((HERE / "corpora.json").read_bytes())
    return corpora


def fetch(name: str, corpus: dict[str, Any]) -> Parts:
    """The files of a built-in corpus, downloading any that are missing."""
    folder = data_folder() / name
    missing = [f for f in corpus["files"].values() if not (folder / f[0]).exists()]
    if missing:
        log.warning("%s: %s", name, corpus["terms"])
    for file, checksum in missing:
        download(f"{corpus['url']}/{file}", folder / file, checksum)
    return {part: [folder / file] for part, (file, _) in corpus["files"].items()}


def is_data(path: Path) -> bool:
    """False for hidden files and folders, backups, and suffixes such as .md or .py."""
    hidden = any(name.startswith(".") for name in path.parts)
    return not (hidden or path.name.endswith("~") or path.suffix in NOT_TEXT)


def part_of(path: Path) -> str | None:
    """The split that a name like en_train.conll, eng.testa or wnut17train suggests.

    A name like train_dev.tsv suggests none, since that file joins two splits.
    """
    if not is_data(Path(path.name)):
        return None
    words = re.findall("[a-z]+", path.name.lower())
    parts = [part for part, names in PART_NAMES.items() if names.intersection(words)]
    return parts[0] if len(parts) == 1 else None


def files_under(folder: Path) -> list[Path]:
    """The data files in a folder and its subfolders."""
    files = sorted(p for p in folder.rglob("*") if is_data(p.relative_to(folder)))
    files = [p for p in files if p.is_file()]
    if ontonotes := [p for p in files if p.name.endswith("gold_conll")]:
        # We read only OntoNotes' English. Its genre "pt" has no labels, so it would
        # teach the model that the names in it are not mentions.
        others = {"pt", "arabic", "chinese"}
        return [p for p in ontonotes if others.isdisjoint(p.relative_to(folder).parts)]
    return files


def parts_in(folder: Path) -> Parts:
    """Each split's files in a folder, going by the names of files and subfolders."""
    entries: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        if (part := part_of(path)) and entries.setdefault(part, path) != path:
            raise UserError(
                f"{folder}: both {entries[part].name} and {path.name} look like the "
                f"{part} set; move one away, or name the files themselves"
            )
    if not entries:
        raise UserError(
            f"{folder}: no file here has exactly one of train, dev or test in its name"
        )
    return {part: files_under(p) if p.is_dir() else [p] for part, p in entries.items()}


def unread(source: str) -> list[str]:
    """The names in a user's folder that belong to no split, and so are not read."""
    folder = Path(source).expanduser()
    if is_named(source) or not folder.is_dir():
        return []
    return [path.name for path in sorted(folder.glob("[!.]*")) if not part_of(path)]


def is_conll(source: str) -> bool:
    """Whether `source` is a built-in corpus, or its split, that read_conll can read."""
    name = source.partition(":")[0]
    return name in (*published(), "crossner") and name != "wikiner"


def is_named(source: str) -> bool:
    """Whether `source` names a built-in corpus, or a split of one, as in wnut16:dev."""
    return source.partition(":")[0] in (*published(), "crossner", *LICENSED, *SAMPLES)


def locate(source: str) -> Parts:
    """The files of each split of `source`, downloading a built-in corpus if needed.

    A single file is returned as the "train" split. So is a split that is picked out by
    name, as in wnut16:dev.
    """
    path = Path(source).expanduser()
    corpora = published()
    name, _, part = source.rpartition(":")
    if part in PART_NAMES and name and not path.exists():
        if part not in (parts := locate(name)):
            raise UserError(f"{name} has no {part} set")
        return {"train": parts[part]}
    if source in corpora:
        return fetch(source, corpora[source])
    if source == "crossner":
        domains = [locate(name) for name in corpora if name.startswith("crossner/")]
        return {part: [p for d in domains for p in d[part]] for part in PART_NAMES}
    if source in SAMPLES:
        return parts_in(HERE.parent / source)
    if source in LICENSED:
        if (data_folder() / source).is_dir():
            return parts_in(data_folder() / source)
        if not path.exists():
            raise UserError(LICENSED[source].format(folder=data_folder() / source))
    if path.is_dir():
        return parts_in(path)
    if path.exists():
        return {"train": [path]}
    names = ", ".join([*corpora, "crossner", *LICENSED, *SAMPLES])
    raise UserError(f"{source}: no such file or folder, and not one of {names}")
