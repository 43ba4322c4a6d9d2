"""Labels and scores mean what the user meant."""

import json
import re

import pytest
from cases import ROOT

import detect
import metrics
from data import Sentence, read_corpus
from support.datasets.splits import load_splits, load_target
from support.datasets.vectors import read_vectors
from support.readers.records import NUMERIC
from support.text.tokeniser import sentences
from train import train

INPUTS = ROOT / "tests/inputs"
PAGE = '<p>Shares in <a href="/Oslo">Marks &amp; Spencer</a> rose.</p><p>Ada left.</p>'


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def names(text):
    return [" ".join(s.tokens[a : b + 1]) for s in text for a, b in s.spans]


@pytest.fixture
def run(capsys):
    def run(*flags, main=detect.main):
        main([str(flag) for flag in flags])
        return capsys.readouterr().out

    return run


def test_every_reader_honours_a_records_markup(run, file):
    found = file(output := run(file(PAGE, "page.html")), "found.jsonl")
    tokens = ["Shares in Marks & Spencer rose .".split(), "Ada left .".split()]
    assert [s.tokens for s in read_corpus(found)] == tokens
    assert [s.tokens for s in load_target(found).train] == [sum(tokens, [])]
    assert json.loads(run(found))["mentions"] == json.loads(output)["mentions"]
    assert json.loads(run(found, "--markup", "none"))["markup"] == "none"
    conll = file(run(found, "--format", "conll"), "gold.conll")
    assert json.loads(run(conll, found, "--json", main=metrics.main))["f1"] == 1


def test_gold_that_does_not_name_its_markup_is_still_scored(run, file):
    gold = file(lines({"text": "<b>Oslo</b> won.", "label": [[3, 7]]}), "gold.jsonl")
    found = file(run(gold, "--markup", "html"), "found.jsonl")
    assert json.loads(run(gold, found, "--json", main=metrics.main))["f1"] == 1


def test_a_field_of_the_users_named_markup_is_kept(run, file):
    path = file(lines({"text": "Oslo", "markup": "15%"}), "prices.jsonl")
    assert json.loads(run(path))["markup"] == "15%"
    assert json.loads(run(path, "--markup", "html"))["markup_"] == "15%"


def test_raw_gold_is_scored_against_real_detection_and_tokens_are_kept(run, file):
    raw = file("A [Leeds]-based firm hired [Nora Finch].\n", "raw.txt")
    assert run("--score", raw, "--errors").splitlines()[1:] == [
        "wrong boundary\tA [Leeds] -based firm hired Nora Finch ."
        "\tfound [Leeds -based]",
        "P 50.00  R 50.00  F1 50.00",
    ]
    tokenised = file("A [Leeds] - based firm hired [Nora Finch] .\n", "tokens.txt")
    assert "F1 100.00" in run("--score", tokenised)


def test_a_predicted_inner_span_is_neither_right_nor_wrong(run, file):
    route = {
        "text": "She flew from London to Paris .",
        "label": [[14, 29], [14, 20], [24, 29]],
    }
    plain = {"text": "Nora Finch lived in Leeds .", "label": [[0, 10], [20, 25]]}
    flags = "--score", file(lines(route, plain), "gold.jsonl"), "--format", "json"
    result = json.loads(run(*flags, "--errors"))
    assert (result["correct"], result["found"]) == (2, 2)
    assert [len(errors) for errors in result["errors"].values()] == [1, 0, 0]


@pytest.mark.parametrize("cut, whole, refused", [(10, 40, 1), (9, 0, 0), (10, 41, 0)])
def test_training_refuses_raw_text_whose_spans_cut_our_tokens(
    file, cut, whole, refused
):
    records = [{"text": f"민수가 {i} 왔다", "label": [[0, 2]]} for i in range(cut)]
    records += [{"text": f"민수 {i} 왔다", "label": [[0, 2]]} for i in range(whole)]
    path = file(lines(*records), "labels.jsonl")
    assert len(read_corpus(path)) == cut + whole
    if refused:
        with pytest.raises(
            ValueError, match="line 1: 10 of 50 spans.*Tokenise the file yourself"
        ):
            load_splits([path])
    else:
        assert load_splits([path]).train


def test_han_and_kana_are_tokens_beside_words_of_other_scripts():
    text = "「iPhoneを買った。」@ada在北京#tag写a@b.org吗"
    found = " | ".join(" ".join(text[a:b] for a, b in s) for s in sentences(text))
    assert found == "「 iPhone を 買 っ た 。 」 | @ada 在 北 京 #tag 写 a@b.org 吗"


def test_a_model_trained_on_chinese_finds_its_names_in_raw_text(file, tmp_path):
    people, places = ["郑海", "李明华", "王芳"], ["南京", "上海", "哈尔滨"]
    text = "".join(
        f"[{a}]去了[{b}]。\n昨天[{a}]在[{b}]。\n" for a in people for b in places
    )
    sizes = dict(hidden=16, encoder_layers=1, dropout=0, learning_rate=0.02, epochs=12)
    flags = dict(recipe="compact", keep_last=True, **sizes)
    train(tmp_path / "run", data=file(text, "labels.txt"), **flags)
    found = detect.Detector.load(tmp_path / "run").detect("王芳去了南京。")
    assert [mention.text for mention in found] == ["王芳", "南京"]


def test_a_long_record_is_split_between_its_mentions_and_a_short_one_is_not(file):
    words, count = "Yahoo ! News met Ada .".split(), 400
    spans = [[6 * i + a, 6 * i + b] for i in range(count) for a, b in [(0, 2), (4, 4)]]
    path = file(lines({"tokens": words * count, "spans": spans}), "long.jsonl")
    assert read_corpus(path) == [Sentence(words, [(0, 2), (4, 4)])] * count
    assert len(load_target(path).train) >= count
    short = file(lines({"tokens": words * 3, "spans": spans[:6]}), "short.jsonl")
    assert len(read_corpus(short)) == 1


def studio(start, end, kind):
    return {"value": {"start": start, "end": end, "labels": [kind]}}


TOKENS, TEXT = ["Ada", "left", "today"], "Ada left today"
TYPED = [
    "Ada B-PER\nleft O\ntoday B-DATE\n",
    "Ada|PER-B left|O today|DATE-B\nso|O",
    {"tokens": TOKENS, "ner_tags": ["PER", "O", "date"]},
    {"text": TEXT, "label": [[0, 3, "PER"], [9, 14, "DATE"]]},
    {
        "text": TEXT,
        "spans": [{"start": 0, "end": 3}, dict(start=9, end=14, label="DATE")],
    },
    {"tokenized_text": TOKENS, "ner": [[0, 0, "person"], [2, 2, "date"]]},
    {
        "data": {"text": TEXT},
        "annotations": [{"result": [studio(0, 3, "PER"), studio(9, 14, "DATE")]}],
    },
]


@pytest.mark.parametrize("content", TYPED, ids=range(len(TYPED)))
def test_types_can_be_skipped_in_every_typed_form(file, content, caplog):
    path = file(content if isinstance(content, str) else lines(content), "labels")
    form = {"read_as": "joined"} if "|" in content else {}
    assert names(read_corpus(path, skip_types=["DATE"], **form)) == ["Ada"]
    assert "--skip-types" not in caplog.text
    assert names(read_corpus(path, **form)) == ["Ada", "today"]
    assert f"--skip-types {','.join(NUMERIC)} " in caplog.text


def test_a_name_inside_a_skipped_span_counts(file):
    record = {"text": "on Ada Day", "label": [[3, 10, "DATE"], [3, 6, "PER"]]}
    assert names(read_corpus(file(lines(record), "a"), skip_types=["DATE"])) == ["Ada"]


def test_the_numeric_types_are_mentioned_once_and_the_flag_can_be_pasted(
    run, tmp_path, caplog
):
    labels = (INPUTS / "dates-and-amounts.conll").read_text()
    for part in ("train", "dev", "test"):
        own = "\nAda B-PER\n" * (part == "train")
        (tmp_path / part).write_text(labels + own)
    load_splits([tmp_path])
    [flag] = re.findall(r"--skip-types \S+", caplog.text)
    assert "F1 100.00" in run("--score", tmp_path, *flag.split())


def test_pairs_that_exclude_their_ends_are_refused_but_long_names_are_not(file):
    with pytest.raises(ValueError, match="are the ends excluded"):
        read_corpus(INPUTS / "ends-excluded.jsonl")
    record = {"tokens": "Ada Byron , of New York .".split(), "spans": [[0, 1], [4, 5]]}
    assert len(read_corpus(file(lines(record, record), "a.jsonl"))) == 2


@pytest.mark.parametrize("remark", ["sic", "1", "Laughter", "citation needed"])
def test_a_remark_in_brackets_is_refused_with_the_way_to_write_it(file, remark):
    path = file(f"[Ada] left .\n[Bo] said [{remark}] so .\n", "labels.txt")
    with pytest.raises(ValueError, match=r"line 2: .* write \\\["):
        read_corpus(path)
    assert remark in names(read_corpus(path, read_as="brackets"))


def test_a_name_that_looks_like_a_remark_is_a_name(file):
    path = file("[Link] read [1984] in [Laughlin] .\n[Ada] left .\n", "labels.txt")
    assert names(read_corpus(path)) == ["Link", "1984", "Laughlin", "Ada"]


def test_under_a_header_a_key_may_end_in_a_number_but_not_every_key(file):
    rows, table = read_vectors(INPUTS / "key-ends-in-a-number.vec", (), 9)
    assert list(rows) == ["the", "new york", "web 2.0", "in"] and table.shape == (4, 5)
    wrong = ROOT / file("4 2\n" + "".join(f"{k} .1 .2 .3\n" for k in "abcd"), "a.vec")
    with pytest.raises(ValueError, match="3 numbers"):
        read_vectors(wrong, (), 9)
