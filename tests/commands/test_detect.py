import io
import itertools
import json
import pickle
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from cases import ROOT, models, random_model
from hypothesis import given, settings
from hypothesis import strategies as st

import detect
from data import read_corpus
from detect import Detector
from support.detection.command import run_command
from support.detection.spans import MARGIN, windows
from support.models.folder import BUNDLED
from support.models.forward import NumpyBdryBot
from support.text.tokeniser import sentences

ADA = "Ada Lovelace lived in London."
PIECES = [
    "Ada",
    "U.S.",
    "'s",
    "n't",
    " ",
    ". ",
    "\r\n",
    "\n\n",
    "\u200b",
    "\u0301",
    "@",
    '"',
]
texts = st.lists(st.sampled_from(PIECES) | st.text(st.characters(), max_size=4)).map(
    "".join
)


@pytest.fixture(scope="module")
def detector():
    return Detector.load()


@pytest.fixture
def run(capsys):
    def run(*flags):
        detect.main([str(flag) for flag in flags])
        return capsys.readouterr().out

    return run


@given(texts)
def test_tokens_are_in_order_and_leave_out_no_letter(text):
    edges = [
        0,
        *(edge for s in sentences(text) for token in s for edge in token),
        len(text),
    ]
    assert edges == sorted(edges)
    gaps = "".join(text[a:b] for a, b in zip(edges[::2], edges[1::2], strict=True))
    assert not any(c.isalnum() for c in gaps)  # quoting marks and bars may be left out


@pytest.mark.parametrize(
    "text, expected",
    [
        (
            "Dr. O'Brien didn't see Ada’s U.S.-led team.",
            "Dr. O'Brien did n't see Ada ’s U.S.-led team .",
        ),
        ("AT&T paid $1,000.50 (in 2009).", "AT&T paid $ 1,000.50 ( in 2009 ) ."),
        (
            "@ada #tag http://a.b/c?d=1, a@b.org :)",
            "@ada #tag http://a.b/c?d=1 , a@b.org :)",
        ),
        (
            '"Go!" she said. "No." He left.',
            '" Go ! " she said . | " No . " | He left .',
        ),
        ("J. R. Hill left the U.S. He wept", "J. R. Hill left the U.S. | He wept"),
        (
            "A Title\nThey went to New\nYork today\n\nand on",
            "A Title | They went to New York today | and on",
        ),
        ("Zoe\u0308 Mar\u00adlow", "Zoe\u0308 Mar\u00adlow"),
    ],
)
def test_text_is_split_as_conll_is(text, expected):
    assert (
        " | ".join(" ".join(text[a:b] for a, b in s) for s in sentences(text))
        == expected
    )


@given(texts, st.integers(0, 20))
def test_a_mention_is_the_text_at_its_offsets(text, seed):
    previous = 0
    for mention in Detector(random_model(seed)).detect(text):
        assert text[mention.start : mention.end] == mention.text != ""
        assert mention.start >= previous
        previous = mention.end


def test_the_bundled_model_is_small_and_finds_plain_names(detector):
    assert sum(path.stat().st_size for path in BUNDLED.glob("*.*")) <= 10_000_000
    found = detector.detect(f"{ADA}\r\n{ADA}")
    assert [(m.start, m.end) for m in found] == [(0, 12), (22, 28), (31, 43), (53, 59)]
    assert detector.detect("") == detector.detect(" \n") == []
    assert detector.detect_tokens([[], ["in", "New", "York"]]) == [[], [(1, 2)]]


@given(st.integers(0, 2000))
def test_windows_own_each_word_once_and_see_around_it(length):
    parts = windows(length)
    assert [i for reads, owns in parts for i in owns if i in reads] == list(
        range(length)
    )
    assert all(reads.stop >= min(owns.stop + MARGIN, length) for reads, owns in parts)


def test_an_endless_sentence_neither_loses_nor_doubles_a_mention(detector):
    found = detector.detect("then she met Ada Mary Lovelace and " * 300)
    assert [mention.text for mention in found] == ["Ada Mary Lovelace"] * 300


def test_detect_many_streams_and_agrees_with_detect(detector):
    cycle = [ADA, "", "We flew to Oslo."]
    results = itertools.islice(detector.detect_many(itertools.cycle(cycle)), 30)
    assert list(results) == [detector.detect(text) for text in cycle] * 10


def test_texts_and_tokens_cannot_be_confused(detector):
    for call, wrong in [
        ("detect", ["a"]),
        ("detect_many", "a"),
        ("detect_tokens", ["a b"]),
    ]:
        with pytest.raises(TypeError):
            list(getattr(detector, call)(wrong))


def test_a_pickled_detector_gives_the_same(detector):
    assert (
        pickle.loads(pickle.dumps(detector)).detect(ADA) == detector.detect(ADA) != []
    )


def test_a_threshold_only_drops_the_less_probable():
    model, text = random_model(3), "Ada met the Bank of X. " * 2 + ADA
    found = Detector(model).detect(text)
    cut = sorted(m.score for m in found)[len(found) // 2] - 1e-4
    assert (
        Detector(model, cut).detect(text)
        == [m for m in found if m.score > cut]
        != found
    )
    with pytest.raises(ValueError, match="probability"):
        Detector(model, 2)


def test_the_heat_map_shows_what_decoding_chose(detector):
    heat_map = detector.heat_map(ADA)
    assert heat_map.starts == [0, 2, 3, 4, 5]
    assert [row.index(max(row)) for row in heat_map.probabilities] == [1, 6, 6, 4, 6]
    assert heat_map.probabilities[0][1] == pytest.approx(
        detector.detect(ADA)[0].score, abs=1e-3
    )


def test_the_svg_is_well_formed_whatever_the_text(run, tmp_path):
    run("--text", "<b> & \x7f Ada", "--svg", tmp_path / "map.svg")
    labels = [node.text for node in ElementTree.parse(tmp_path / "map.svg").iter()]
    assert {"<", "&", "Ada", "inactive"} <= set(labels)


@pytest.mark.parametrize("markup", ["none", "html"])
def test_the_heat_map_has_no_emoji_since_the_model_sees_none(run, tmp_path, markup):
    run("--text", "Ada 🎉 ran", "--markup", markup, "--svg", tmp_path / "map.svg")
    labels = {node.text for node in ElementTree.parse(tmp_path / "map.svg").iter()}
    assert "ran" in labels and "🎉" not in labels


def test_files_are_documents_or_lines_or_json_lines(run, tmp_path):
    (text := tmp_path / "a.txt").write_bytes(f"{ADA}\r\n\r\nx\u2028y\r\n".encode())
    whole = json.loads(run(text))
    assert whole["text"].encode() == text.read_bytes()
    assert list(whole["mentions"][0]) == ["text", "start", "end", "score", "name"]
    lines = [json.loads(line)["text"] for line in run("--lines", text).splitlines()]
    assert lines == [ADA, "", "x\u2028y"]
    (records := tmp_path / "b").write_text(json.dumps({"id": 7, "text": ADA}))
    record = json.loads(run(records))
    assert record["id"] == 7 and len(record["mentions"]) == 2


def test_documents_before_a_bad_line_are_not_lost(run, tmp_path, capsys):
    (path := tmp_path / "a.jsonl").write_text('{"text": "a"}\n{"body": "b"}\n')
    with pytest.raises(SystemExit, match="1"):
        run(path)
    out, err = capsys.readouterr()
    assert json.loads(out)["text"] == "a" and "a.jsonl, line 2" in err


@pytest.mark.parametrize("form", ["json", "brackets", "conll"])
def test_every_output_form_can_be_read_back_as_a_corpus(run, tmp_path, form):
    (path := tmp_path / "out").write_text(run("--format", form, "--text", "[1] " + ADA))
    [sentence] = read_corpus(path)
    assert sentence.tokens[:4] == ["[", "1", "]", "Ada"]
    assert sentence.spans == [(3, 4), (7, 7)]


def test_score_lists_each_error_once_by_kind_after_the_totals(run, tmp_path):
    lines = "[Ada Lovelace] [lived] in London .\nWe flew [to New] York .\n"
    (path := tmp_path / "gold").write_text(lines)
    assert run("--score", path, "--errors").splitlines() == [
        "1 missed, 1 spurious, 1 wrong boundary",
        "missed\tAda Lovelace [lived] in London .",
        "spurious\tAda Lovelace lived in [London] .",
        "wrong boundary\tWe flew [to New] York .\tfound to [New York]",
        "P 33.33  R 33.33  F1 33.33",
    ]


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX pipes")
def test_a_pipe_gets_each_answer_at_once_and_may_close_early():
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [sys.executable, ROOT / "detect.py", "--lines"]
    with subprocess.Popen(command, bufsize=0, **pipes) as process:
        process.stdin.write(b"We flew to Oslo.\n")
        assert b'"Oslo"' in io.BufferedReader(process.stdout).readline()
        process.stdout.close()
        process.stdin.write(b"And back.\n")
        process.stdin.close()
        assert process.stderr.read() == b"" and process.wait() == 0


@pytest.mark.slow
@given(models, st.integers(241, 420), st.randoms(use_true_random=True))
@settings(max_examples=12)
def test_mentions_across_windows_are_in_range_in_order_and_apart(model, length, rng):
    text = " ".join(rng.choices(["Ada", "met", "the", "Bank", "of", "Zoë"], k=length))
    assert len(detect.split_sentences(text)) == 1
    previous = -1
    for mention in Detector(model).detect(text):
        assert previous < mention.start < mention.end <= len(text)
        assert text[mention.start : mention.end] == mention.text
        previous = mention.end


def test_of_two_windows_that_disagree_the_earlier_stands():
    model = random_model()
    # The first window's mention runs into the second, whose own begins at its word 40.
    model.decode = lambda batch: [
        [(158, 162, 0.5)] if len(s.tokens) == 200 else [(40, 44, 0.9), (50, 50, 0.9)]
        for s in batch.sentences
    ]
    assert Detector(model).detect_tokens([["a"] * 250]) == [[(158, 162), (170, 170)]]


def test_a_table_is_refused_and_a_missing_value_is_placed(detector):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"text": [ADA, None]})
    with pytest.raises(TypeError, match="one column"):
        list(detector.detect_many(frame))
    with pytest.raises(TypeError, match="row 1 .* fillna"):
        list(detector.detect_many(frame["text"]))


@pytest.mark.parametrize("known", [None, ["Trinidad and Tobago", "Chile"]])
def test_mentions_and_candidates_together_are_what_each_call_gives(known):
    detector = Detector.load(threshold=0.9, known=known)
    texts = [
        "A Chile-based firm flew 🎉 to Trinidad and Tobago.",
        "",
        "Ada met Bo " * 99,
    ]
    apart = detector.detect_together(texts), detector.candidates_together(texts, 0.02)
    assert detector.with_candidates(texts, 0.02) == apart and all(map(any, apart))


@pytest.mark.parametrize("task", ["--text", "--score"])
def test_candidates_take_one_pass_of_the_model(monkeypatch, file, capsys, task):
    passes, forward = [], NumpyBdryBot.__call__
    detector = Detector.load()
    monkeypatch.setattr(
        NumpyBdryBot, "__call__", lambda *given: passes.append(1) or forward(*given)
    )
    given = "Ada left Oslo" if task == "--text" else file("[Ada] left\n", "a.txt")
    run_command(lambda *_, **__: detector, [task, given, "--candidates"])
    assert "candidates" in capsys.readouterr().out and len(passes) == 1
