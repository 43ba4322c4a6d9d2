"""detect.py's command line, and the tables that it reads, on a stand-in detector."""

import csv
import gzip
import io
import json
import re
import subprocess
import sys
import tracemalloc
from types import SimpleNamespace

import pytest
from cases import ROOT
from hypothesis import given
from hypothesis import strategies as st

import metrics
from support import VERSION
from support.datasets.splits import load_splits, load_target
from support.detection.command import run_command
from support.detection.documents import as_brackets, read_documents
from support.readers.formats import read_labelled
from support.training.flags import parse_flags


class FindsAda:
    def __init__(self):
        self.calls = []

    def load(self, *arguments, **options):
        self.options = options
        return self

    def detect_together(self, texts, markup=None):
        self.calls += [(text, markup) for text in texts]
        found = (re.finditer("Ada", text) for text in texts)
        return [
            [SimpleNamespace(start=m.start(), end=m.end()) for m in r] for r in found
        ]

    def detect_tokens(self, sentences):
        return [[(i, i) for i, t in enumerate(s) if t == "Ada"] for s in sentences]


@pytest.fixture
def file(tmp_path):
    def file(content, name="a.csv"):
        content = content.encode() if isinstance(content, str) else content
        (tmp_path / name).write_bytes(content)
        return str(tmp_path / name)

    return file


@pytest.fixture
def run(capsys):
    def run(*flags):
        run.detector = FindsAda()
        run_command(run.detector.load, flags)
        return capsys.readouterr().out

    return run


def rows(path, **layout):
    return list(read_documents(path, False, None, int, **layout))


def texts(path, **layout):
    return [row["text"] for row in rows(path, **layout)]


def labelled(path, **layout):
    return read_labelled(ROOT / path, None, None, None, **layout)


def saved(table, style):
    separator, quoting, end, encoding = style
    out = io.StringIO()
    csv.writer(out, delimiter=separator, quoting=quoting, lineterminator=end).writerows(
        table
    )
    return out.getvalue().encode(encoding)


styles = st.tuples(
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig"]),
)
cells = st.text('ab ,;|"é', max_size=8).map("Ada {}.".format) | st.just("Ada,\nhello")


@given(posts=st.lists(cells, min_size=1, max_size=4), style=styles)
def test_a_table_gives_the_same_however_it_was_saved(file, posts, style):
    table = [["id", "Name, full; or not", "Body"], *([7, "x", p] for p in posts)]
    path = file(saved(table, style))
    assert rows(path) == [{"id": "7", table[0][1]: "x", "text": p} for p in posts]
    target = load_target(file("\n".join(map(json.dumps, rows(path))), "b")).train
    assert load_target(path).train == target


@pytest.mark.parametrize(
    "table",
    [
        [["id", "text"], [1, '[Ada] said , " no "'], [2, "to [Rome]"]],
        [['[Ada] said , " no "'], ["to [Rome]"]],
        [
            ["Sentence #", "Word", "Tag"],
            *(
                [1, w, "B-P" if w == "Ada" else "O"]
                for w in 'Ada said , " no "'.split()
            ),
            [2, "to", "O"],
            ["", "Rome", "B-L"],
        ],
    ],
    ids=["brackets", "one column", "tags"],
)
@given(style=styles)
def test_a_labelled_table_gives_the_same_however_it_was_saved(file, table, style):
    assert labelled(file(saved(table, style))) == [
        (["Ada", "said", ",", '"', "no", '"'], [(0, 0)]),
        (["to", "Rome"], [(1, 1)]),
    ]


@pytest.mark.parametrize(
    "content, expected",
    [
        ("Review\nid,text\n1,a b\n", ["a b"]),
        ("Exported,today,\nid,n,text\n1,2,a b\n", ["a b"]),
        ("Exported,today\n\nid,text\n1,a b\n", ["a b"]),
        ("review,comment\n4.5,a b\nN/A,c\n3,d\n", ["a b", "c", "d"]),
        ("post,comment\nt3_17a,a b\n", ["a b"]),
        ('id,text\n1,"Hi Ada\nthanks, Bob"\n', ["Hi Ada\nthanks, Bob"]),
        ('id\ttext\n1\t"a"\n2\t"b" she said\n', ['"a"', '"b" she said']),
        ('id\ttext\nx\t"a\ny\tb"\n', ['"a', 'b"']),
        ('hello\ncomment\n"a, b"\n', ["hello", "comment", "a, b"]),
        ("id,text\n1," + "a" * 200_000, ["a" * 200_000]),
    ],
    ids=range(10),
)
def test_a_tables_texts_are_found(file, content, expected):
    assert texts(file(content)) == expected


@pytest.mark.parametrize(
    "content, flag, value, expected",
    [
        ("id,kind,note\n1,text,a b\n2,bug,c\n", "text_column", "note", ["a b", "c"]),
        ("1,comment,a b\n2,bug,c\n", "text_column", "3", ["a b", "c"]),
        ('kind,note\ntext,"a\nb"\n', "text_column", "note", ["a\nb"]),
        ("post,Notes\n17,a b\n", "text_column", "notes", ["a b"]),
        ('{"body": "a b"}\n', "text_column", "body", ["a b"]),
        ('id,text\n1,"a\n2,b"\n', "read_as", "unquoted-table", ['"a', 'b"']),
        ('id,text\n1,"a\n2,b"\n', "read_as", "table", ["a\n2,b"]),
        ("Well, no.\n", "read_as", "text", ["Well, no.\n"]),
        ('{"a": b} is a map', "read_as", "text", ['{"a": b} is a map']),
    ],
)
def test_a_refusal_names_the_flag_that_settles_it(file, content, flag, value, expected):
    with pytest.raises(ValueError, match="a.csv, line .*--" + flag.replace("_", "-")):
        texts(file(content))
    assert texts(file(content), **{flag: value}) == expected


@pytest.mark.parametrize(
    "content, first",
    [
        ("[Person Centred Care] won\n", "Person"),
        ("[Ada] ran\n" + "so\n" * 20, "Ada"),
        ("[Ada and her many] [friends from all over the world]\n", "Ada"),
    ],
)
def test_doubtful_brackets_are_read_when_named(file, content, first):
    with pytest.raises(ValueError, match="--read-as"):
        labelled(path := file(content, "a"))
    tokens, spans = labelled(path, read_as="brackets")[0]
    assert tokens[spans[0][0]] == first


@pytest.mark.parametrize(
    "form, name",
    [
        ("columns", "kaggle_layout.csv"),
        ("joined", "sentence_per_line.iob"),
        ("ontonotes", "ontonotes_brackets.gold_conll"),
        ("json", "doccano.jsonl"),
    ],
)
def test_a_named_form_is_the_only_one_tried(form, name):
    path = f"tests/forms/{name}"
    assert labelled(path, read_as=form) == labelled(path)
    with pytest.raises(ValueError, match="line"):
        labelled(path, read_as="joined" if form == "json" else "json")
    with pytest.raises(ValueError, match="--read-as takes .*brackets"):
        labelled(path, read_as="xml")


def test_a_flag_for_the_target_leaves_the_source_alone(file):
    source = file("[Ada] ran\n" * 20, "a.txt")
    for layout in ({"read_as": "text"}, {"text_column": "note"}):
        assert load_splits([source], **layout).train[0].spans == [(0, 0)]
    assert load_splits(["sample/news"], read_as="json").train
    assert load_target(source, read_as="text").train[0].tokens[0] == "["
    target = load_target(file("id,note\n1,hi there\n", "b"), text_column="note")
    assert target.train[0].tokens == ["hi", "there"]


@pytest.mark.parametrize(
    "prose",
    ["[]\nAda", "{}\nAda", '["Heroes"]\nby Bowie', '{"Hi" he said}', "[ ] milk"],
)
def test_prose_may_begin_as_json_does(file, prose):
    assert texts(file(prose, "a")) == [prose]


def test_no_column_of_the_users_is_lost(run, file):
    assert json.loads(run(file("a,a,text,text,mentions\n1,2,Ada,x,@b\n"))) == {
        **{"a": "1", "a_": "2", "text": "Ada", "text_": "x", "mentions_": "@b"},
        "mentions": [{"start": 0, "end": 3}],
    }
    assert rows(file("text,note\na,b\n"), text_column="note") == [
        {"text_": "a", "text": "b"}
    ]


@pytest.mark.parametrize("separator", ",\t")
def test_a_table_is_not_held_in_memory(file, separator):
    path = file(f"id{separator}text\n" + f"1{separator}{'a ' * 1000}\n" * 2000)
    tracemalloc.start()
    count = sum(1 for _ in read_documents(path, False, None, int))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 2000 and peak < 2_000_000


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
def test_the_advice_for_a_file_from_windows_keeps_its_quotes(
    run, file, capsys, encoding
):
    path = file("text\n“Ada”\n".encode(encoding))
    with pytest.raises(SystemExit):
        run(path)
    advice = re.search(r"--encoding \S+", capsys.readouterr().err)[0]
    assert json.loads(run(path, *advice.split()))["text"] == "“Ada”"


def test_each_files_suffix_sets_its_markup_unless_the_flag_does(run, file):
    paths = [file("a", "a.HTM"), file("b", "b.txt")]
    paths += [file(gzip.compress(b"c"), "c.v2.md.gz"), file("d", "md")]
    run(*paths)
    assert run.detector.calls == [
        *[("a", "html"), ("b", None), ("c", "markdown"), ("d", None)]
    ]
    for flag, markup in (("none", None), ("html", "html")):
        run(*paths, "--markup", flag)
        assert {markup for _, markup in run.detector.calls} == {markup}


def test_conll_has_the_tokens_that_the_detector_read(run):
    flags = ["--format", "conll", "--markup", "html"]
    assert run(*flags, "--text", "<b>Ada</b> &amp; co") == "Ada B-ENT\n& O\nco O\n\n"


def test_known_names_are_passed_on_only_when_given(run, file):
    run("--text", "a", "--known", file("\ufeffAda Byron \r\n\r\nRome", "names"))
    assert run.detector.options == {"known": ["Ada Byron", "Rome"]}
    run("--text", "a")
    assert run.detector.options == {}


def test_errors_in_json_are_json_and_a_path_may_start_at_home(run, file, monkeypatch):
    path = ROOT / file("Ada met [Bob]\n", "gold")
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(path.parent))
    assert json.loads(run("--score=~/gold", "--errors", "--format", "json"))[
        "errors"
    ] == {
        "missed": ["Ada met [Bob]"],
        "spurious": ["[Ada] met Bob"],
        "wrong boundary": [],
    }


def test_a_long_run_of_spaces_in_a_mention_is_written_as_it_is():
    text = "a" + " " * 1_000_000 + "b"  # quadratic time would be hours
    document = {"text": text, "mentions": [{"start": 0, "end": len(text)}]}
    assert as_brackets(document) == f"[{text}]"


def test_every_command_gives_its_version(run, capsys):
    for main in (lambda flags: run(*flags), metrics.main, parse_flags):
        with pytest.raises(SystemExit, match="0"):
            main(["--version"])
        assert capsys.readouterr().out == f"bdrybot {VERSION}\n"


@pytest.mark.parametrize("platform, keys", [("win32", "Ctrl-Z"), ("darwin", "Ctrl-D")])
def test_a_terminal_is_told_how_to_end_its_input(
    run, monkeypatch, caplog, platform, keys
):
    monkeypatch.setattr(sys, "platform", platform)
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(isatty=lambda: True))
    monkeypatch.setattr("support.detection.command.read_documents", lambda *a, **k: [])
    run()
    assert keys in caplog.text


def test_the_command_imports_no_torch():
    check = "import sys, support.detection.command; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], cwd=ROOT).returncode == 0
