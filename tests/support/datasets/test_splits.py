"""What is scored is never trained on."""

import re
import shutil

import pytest
from cases import ROOT, TINY, tiny_corpus

from support import UserError
from support.datasets.splits import load_splits, load_target, wording
from support.system.download import data_folder
from support.training import open_run

NEWS = ROOT / "support/sample/news"


def numbered(path, count):
    path.write_text("".join(f"[N{i}] ran\n" for i in range(count)))
    return path


def wordings(sentences):
    return set(map(wording, sentences))


def test_a_file_that_grows_moves_nothing_across_its_tenth(tmp_path):
    small, large = (load_splits(numbered(tmp_path / "a", n)) for n in (300, 1000))
    assert (len(small.dev), len(large.dev)) == (26, 104)
    assert wordings(small.dev) < wordings(large.dev)
    assert wordings(small.train) < wordings(large.train)
    assert len(large.train + large.dev) == 1000


def test_copies_stay_on_one_side_of_the_tenth_in_any_file(tmp_path):
    files = numbered(tmp_path / "monday", 60), numbered(tmp_path / "tuesday", 120)
    splits = load_splits(files)
    assert len(splits.train + splits.dev) == 180 and splits.dev
    assert wordings(splits.train).isdisjoint(wordings(splits.dev))


def test_a_tenth_without_a_mention_is_not_held_out(tmp_path):
    plain = "".join(f"day{i} was wet\n" for i in range(40))
    (path := tmp_path / "a").write_text("[Ada] ran\n" * 9 + plain)
    splits = load_splits(path)
    assert (len(splits.train), splits.dev) == (49, [])


def test_a_dev_set_that_was_given_is_the_only_one(tmp_path):
    news = load_splits("sample/news")
    both = load_splits([numbered(tmp_path / "a", 50), "sample/news"])
    assert (len(both.train), both.dev) == (50 + len(news.train), news.dev)


@pytest.mark.parametrize(
    "count, flags, held_out",
    [
        (500, {"init": "bundled"}, True),
        (499, {"init": "bundled"}, False),
        (500, {"init": "bundled", "partial": True}, False),
        (500, {"init": ROOT / "tests/format2"}, False),
        (50, {}, True),
    ],
)
def test_tuning_holds_out_no_tenth_whose_score_could_not_be_trusted(
    tmp_path, count, flags, held_out
):
    run = open_run(tmp_path / "run", data=numbered(tmp_path / "a", count), **flags)
    assert bool(run.source.dev) == held_out
    assert len(run.source.train + run.source.dev) == count


@pytest.mark.parametrize("part", ["dev", "test"])
def test_a_users_folder_does_not_train_on_its_own_repeats(tmp_path, part, caplog):
    repeated = (tiny_corpus(tmp_path) / f"{part}.txt").read_text()
    (tmp_path / "train.txt").write_text(TINY + repeated.replace(" .", "."))
    assert len(load_splits(tmp_path).train) == 6
    assert "6 of 12 training sentences dropped" in caplog.text


def test_the_targets_test_set_is_dropped_from_the_source_but_not_from_its_text(
    tmp_path,
):
    target = shutil.copytree(NEWS, tmp_path / "target")
    shutil.copy(target / "train.txt", target / "test.txt")
    (mine := tmp_path / "mine.txt").write_text("[Zed] ran\n")
    flags = dict(data=["sample/news", mine], adversarial=True, target=target)
    run = open_run(tmp_path / "run", **flags)
    assert wordings(run.source.train) == {"Zedran"}
    assert wordings(run.target.train) == wordings(run.target.test)


def test_a_named_corpus_keeps_its_own_repeats_but_not_anothers(tmp_path):
    (folder := data_folder() / "bbn").mkdir(parents=True)
    for part in ("train", "dev", "test"):
        (folder / f"{part}.txt").write_text(TINY)
    assert len(load_splits("bbn", target=load_target("bbn")).train) == 6
    (tiny_corpus(tmp_path / "mine") / "test.txt").write_text("we saw [Ada] in Japan")
    assert len(load_splits(["bbn", tmp_path / "mine"]).train) == 5


def test_a_folders_unread_files_are_named(tmp_path, caplog):
    (tiny_corpus(tmp_path) / "more-labels.txt").write_text(TINY)
    load_splits(tmp_path)
    assert re.search("not read.*: more-labels.txt\n", caplog.text)


@pytest.mark.parametrize("line, cause", [(b"Ada", "line 1"), (b"\xe9 O", "UTF-8")])
def test_a_bad_line_in_a_named_corpus_is_the_users_error(line, cause):
    (folder := data_folder() / "wikigold").mkdir(parents=True)
    (folder / "wikigold.conll.txt").write_bytes(line)
    with pytest.raises(UserError, match=f"wikigold.conll.txt.*{cause}"):
        load_target("wikigold")
