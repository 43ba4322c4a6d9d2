"""detect.py's command line, on a stand-in detector."""

import gzip
import json
import re
import runpy
import subprocess
import sys
from types import SimpleNamespace

import pytest
from cases import ROOT

import metrics
from support import VERSION
from support.detection.command import run_command
from support.detection.documents import as_brackets
from support.training.flags import parse_flags


class FindsAda:
    known_names = active_model = None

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

    def tokens_with_candidates(self, sentences, floor):
        rows = [[(i, i, 1) for i, t in enumerate(s) if t == "Ada"] for s in sentences]
        return rows, rows


@pytest.fixture
def run(capsys):
    def run(*flags):
        run.detector = FindsAda()
        run_command(run.detector.load, flags)
        return capsys.readouterr().out

    return run


def test_no_column_of_the_users_is_lost(run, file):
    path = file("a,a,text,text,mentions\n1,2,Ada,x,@b\n")
    assert json.loads(run(path)) == {
        "file": path,
        **{"a": "1", "a_": "2", "text": "Ada", "text_": "x", "mentions_": "@b"},
        "mentions": [{"start": 0, "end": 3}],
    }


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
def test_the_advice_for_a_file_from_windows_keeps_its_quotes(
    run, file, capsys, encoding
):
    path = file("“Ada”\n".encode(encoding))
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


def test_known_names_are_passed_on(run, file):
    run("--text", "a", "--known", file("\ufeffAda Byron \r\n\r\nRome", "names"))
    assert run.detector.options == {"known": ["Ada Byron", "Rome"]}
    run("--text", "a")
    assert run.detector.options == {"known": None}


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
    monkeypatch.setattr(
        "support.detection.documents.read_documents", lambda *a, **k: []
    )
    run()
    assert keys in caplog.text


def test_the_command_imports_no_torch():
    check = "import sys, support.detection.command; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], cwd=ROOT).returncode == 0


def test_of_several_files_each_line_says_whose_it_is(run, file):
    paths = file("Ada", "a.txt"), file('{"text": "b", "file": "mine"}', "b.jsonl")
    lines = map(json.loads, run(*paths).splitlines())
    assert [line["file"] for line in lines] == [paths[0], "mine"]


def test_an_unreadable_file_is_reported_and_the_rest_are_read(run, file, capsys):
    with pytest.raises(SystemExit, match="1"):
        run(file(b"\xff", "bad.txt"), "gone.txt", file("Ada", "a.txt"))
    out, errors = capsys.readouterr()
    assert json.loads(out)["text"] == "Ada"
    assert "bad.txt, line 1" in errors and "gone.txt" in errors


def test_only_a_mail_with_an_encoded_part_is_refused(run, file, capsys):
    mail = "Content-Transfer-Encoding: {}\n\nQWRh\n"
    assert run(file(mail.format("8bit"), "a.eml"))
    assert run(path := file(mail.format("BASE64"), "b.eml"), "--read-as", "text")
    with pytest.raises(SystemExit):
        run(path)
    assert "email module" in capsys.readouterr().err


def test_a_record_names_its_file_even_if_there_is_only_one(run, file):
    path = file("Ada", "a.txt")
    assert json.loads(run(path))["file"] == path
    assert "file" not in json.loads(run("--text", "Ada"))
    command = [sys.executable, ROOT / "detect.py", "-"]
    assert "file" not in json.loads(subprocess.check_output(command, input=b"Ada"))


def test_a_folder_is_told_what_to_type(run, tmp_path, capsys):
    with pytest.raises(SystemExit):
        run(str(tmp_path))
    assert f"as in {tmp_path / '*.txt'}" in capsys.readouterr().err


def test_the_installed_command_gives_its_version(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["bdrybot", "--version"])
    runpy.run_path(str(ROOT / "support/package/__main__.py"), run_name="__main__")
    assert capsys.readouterr().out == f"bdrybot {VERSION}\n"


def test_lists_of_known_names_add_up(run, file):
    run("--text", "a", "--known", file("Ada", "one"), "--known", file("Rome", "two"))
    assert run.detector.options == {"known": ["Ada", "Rome"]}


@pytest.mark.parametrize("flag", ["--text-column", "--model", "--text", "--skip-types"])
def test_a_flag_that_would_drop_its_first_value_is_refused(run, capsys, flag):
    with pytest.raises(SystemExit, match="2"):
        run(flag, "a", flag, "b")
    assert f"{flag} takes one value" in capsys.readouterr().err


def test_the_heat_map_overwrites_no_file_but_an_svg(run, file):
    with pytest.raises(SystemExit, match="2"):
        run("--text", "Ada ran", "--svg", notes := file("mine", "notes.txt"))
    assert (ROOT / notes).read_text() == "mine"
