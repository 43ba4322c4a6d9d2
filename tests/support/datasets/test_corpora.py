import json
import shutil

import pytest
from cases import ROOT, TINY

from data import read_corpus
from support.datasets.corpora import locate, published, unread
from support.datasets.splits import describe, load_splits, load_test
from support.system.download import data_folder, digest


@pytest.mark.parametrize(
    "source, counts",
    {
        "conll03:train": (14_041, 203_621, 23_499),
        "conll03:dev": (3_250, 51_362, 5_942),
        "conll03": (3_453, 46_435, 5_648),
        "wnut16:train": (2_394, 46_469, 1_496),
        "wnut16:dev": (1_000, 16_261, 661),
        "wnut16": (3_850, 61_908, 3_473),
        "wnut17:train": (3_394, 62_730, 1_975),
        "wnut17:dev": (1_009, 15_733, 836),
        "wnut17": (1_287, 23_394, 1_079),
        "wikigold": (1_696, 39_007, 3_558),
    }.items(),
)
def test_real_corpora_have_their_published_counts(real_data, source, counts):
    expected = "{:,} sentences, {:,} tokens, {:,} mentions".format(*counts)
    assert describe(load_test(source)) == expected


def test_the_checksums_are_those_of_the_real_files(real_data):
    for name, corpus in published().items():
        for file, checksum in corpus["files"].values() if name != "wikiner" else ():
            assert digest(data_folder() / name / file, git_blob=False) == checksum


def test_a_real_ontonotes_document_loses_its_numeric_mentions(real_data):
    document = read_corpus(real_data / "oracles/wsj_2320.gold_skel")
    assert describe(document) == "31 sentences, 722 tokens, 59 mentions"


@pytest.mark.parametrize(
    "name, number", [("ontonotes", "LDC2013T19"), ("bbn", "LDC2005T33")]
)
def test_a_licensed_corpus_says_where_to_get_it_and_put_it(name, number):
    with pytest.raises(ValueError, match=f"{number}.*cache.{name}"):
        locate(name)


def test_ontonotes_is_read_from_its_tree_without_the_unlabelled_genre():
    for folder in (
        "train/nw/00",
        "train/bc/01",
        "train/pt/nt",
        "train/data/arabic/nw",
        "train/data/chinese/nw",
        "development/nw",
        "test/nw",
    ):
        (path := data_folder() / "ontonotes" / folder).mkdir(parents=True)
        shutil.copy(ROOT / "tests/forms/ontonotes_brackets.gold_conll", path)
        (path / "x.gold_skel").write_text("not this")
    splits = load_splits(["ontonotes"])
    assert (len(splits.train), len(splits.dev), len(splits.test)) == (16, 8, 8)


def test_bbn_is_read_from_afets_lines():
    (folder := data_folder() / "bbn").mkdir(parents=True)
    record = {
        "tokens": ["a", "b"],
        "mentions": [{"start": 0, "end": 2, "labels": ["/X"]}],
    }
    (folder / "test.json").write_text(json.dumps(record))
    assert load_test("bbn")[0].spans == [(0, 1)]


@pytest.mark.parametrize(
    "names",
    [
        ("train.txt", "valid.txt", "test.txt"),
        ("eng.train", "eng.testa", "eng.testb"),
        ("en_Train.conll.gz", "en-dev.conll", "test_set.jsonl"),
    ],
)
def test_a_folders_parts_are_found_under_their_usual_names(tmp_path, names):
    for name in (*names, "README.md", "train.py", "latest.txt"):
        (tmp_path / name).touch()
    parts = locate(str(tmp_path))
    assert [parts[part] for part in ("train", "dev", "test")] == [
        [tmp_path / n] for n in names
    ]
    (tmp_path / "train.old").touch()
    with pytest.raises(ValueError, match="both"):
        locate(str(tmp_path))


def test_a_training_set_without_mentions_is_refused(tmp_path):
    (tmp_path / "train").write_text("a O\nb O\n")
    (tmp_path / "dev").write_text(TINY)
    with pytest.raises(ValueError, match="training set has no mentions"):
        load_splits([str(tmp_path)])


@pytest.mark.parametrize(
    "stale", [".ipynb_checkpoints/a-checkpoint.txt", "news/.git/refs/main", "a.txt~"]
)
def test_hidden_folders_and_backups_inside_a_split_are_not_read(tmp_path, stale):
    folder = tmp_path / ".cache/corpus"  # a hidden folder above the corpus is fine
    for name in ("a.txt", "news/b.txt", stale):
        (folder / "test" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "test" / name).touch()
    expected = [folder / "test/a.txt", folder / "test/news/b.txt"]
    assert locate(str(folder)) == {"test": expected}


@pytest.mark.parametrize(
    "joined", ["train_dev.tsv", "train+test.tsv", "Dev-and-Test", "traindev.tsv"]
)
def test_a_file_named_after_two_splits_is_left_unread(tmp_path, joined):
    names = {"train": "train.tsv", "dev": "dev.testa", "test": "test.tsv"}
    for name in (*names.values(), joined):
        (tmp_path / name).touch()
    assert locate(str(tmp_path)) == {s: [tmp_path / name] for s, name in names.items()}
    assert unread(str(tmp_path)) == [joined]
