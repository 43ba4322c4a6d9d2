import bz2
import csv
import gzip
import io
import json
import lzma
import re

import pytest
from cases import ROOT, sentences
from hypothesis import given, settings
from hypothesis import strategies as st

from data import Sentence, read_corpus, tags_to_spans
from support.readers import lines
from support.readers.tags import spans_to_tags

FORMS = ROOT / "tests/forms"
FILES = sorted(p for p in FORMS.glob("*.*") if p.suffix != ".md" and p.name[0] != ".")
EXPECTED = [
    Sentence(s["tokens"], [tuple(span) for span in s["spans"]])
    for s in json.loads((FORMS / "expected.json").read_bytes())
]
SAVED_AS = {
    "as it is": str.encode,
    "crlf and bom": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "trailing spaces": lambda text: text.replace("\n", "  \n").encode(),
    "blank lines": lambda text: (
        "\n\n" + text.replace("\n\n", "\n\n\n") + "\n\n"
    ).encode(),
    "no last newline": lambda text: text.rstrip().encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 with no mark": lambda text: text.encode("utf-16-le"),
}


@pytest.fixture
def read(tmp_path):
    (folder := tmp_path / "données").mkdir()

    def read(content, **layout):
        (folder / "file").write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        return read_corpus(folder / "file", **layout)

    return read


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_every_form_gives_the_expected_corpus_however_it_was_saved(read, path):
    assert read_corpus(path) == EXPECTED
    for name, save in SAVED_AS.items():
        assert read(save(path.read_text("utf-8-sig"))) == EXPECTED, name


@pytest.mark.parametrize(
    "name, message",
    {
        "missing_tag.conll": "line 8: 'Rovers' has no tag",
        "space_inside_token.conll": "line 8: 3 fields",
        "zero_for_o.conll": "line 7: the tag is the digit 0",
        "not_utf8.conll": "line 7: byte 0xF8 .*--encoding",
        "integer_tags.jsonl": "line 1: .*--tag-names",
        "crossing_spans.jsonl": "line 2: two spans cross",
        "offsets_disagree.jsonl": "line 2: .*'Skarnøy'.*'Ferries'",
    }.items(),
)
def test_refused_files_name_file_line_and_cause(name, message):
    with pytest.raises(ValueError, match=f"{name}, {message}"):
        read_corpus(FORMS / "refused" / name)


def test_the_advice_in_a_refusal_works(read):
    latin = read_corpus(FORMS / "refused/not_utf8.conll", encoding="latin-1")
    assert latin[1].tokens[1] == "Skarnøy"
    names = ["O", "B-X", "I-X", "B-Y"]
    numbered = read_corpus(FORMS / "refused/integer_tags.jsonl", tag_names=names)
    assert [s.spans for s in numbered] == [[(0, 1)], [(2, 2)]]
    assert read("a 1\nb 2\nc 0\n", tag_names=names)[0].spans == [(0, 1)]
    assert read("a B-X O\nb O B-X\n", columns=(1, 3))[0].spans == [(1, 1)]


ADA = [Sentence(["Ada", "Byron", "ran"], [(0, 1)]), Sentence(["to", "Rome"], [(1, 1)])]
QUIRKS = {
    "more after": "Ada B-P 0.9 x\nByron I-P 0.8 x\nran O 1 x\n\nto O 1 x\nRome B-L 1 x",
    "remarks after": "Ada\tB-P\tsure?\nByron\tI-P\nran\tO\n\nto\tO\nRome\tB-L",
    "tag first": "B-P\tAda\nI-P\tByron\nO\tran\n\nO\tto\nB-L\tRome",
    "class first": "NNP Ada B-P\nNNP Byron I-P\nVBD ran O\n\nIN to O\nNNP Rome B-L",
    "blank token": "Ada\tB-P\n \tI-P\nByron\tI-P\nran\tO\n\n\tO\nto\tO\nRome\tB-L",
    "blank token, spaces": " B-P\nAda I-P\nByron I-P\nran O\n\nto O\nRome B-L",
    "header": "word tag\nAda B-P\nByron I-P\nran O\n\nto O\nRome B-L",
    "semicolons": "My data\nToken;Label\nAda;B-P\nByron;I-P\nran;O\n;\nto;O\nRome;B-L",
    "comma and space": "Ada, B-P\nByron, I-P\nran, O\n\nto, O\nRome, B-L",
    "ids": "sentence_id,words,labels\n0,Ada,B\n0,Byron,I\n0,ran,O\n1,to,O\n1,Rome,B",
    "ids last": "Tag,Word,Sentence #\nB,Ada,1\nI,Byron,\nO,ran,\nO,to,2\nB,Rome,",
    "numbers restart": "1\tAda\tB\n2\tByron\tI\n3\tran\tO\n1\tto\tO\n2\tRome\tB",
    "bars": "Ada|B-P\nByron|I-P\nran|O\n\nto|O\nRome|B-L",
    "quoted": '"Ada"\t"B"\n"Byron"\t"I"\n"ran"\t"O"\n\n"to"\t"O"\n"Rome"\t"B"',
    "lower case": "Ada b-per\nByron i-per\nran o\n\nto o\nRome b-loc",
    "io": "Ada person-other\nByron person-other\nran O\n\nto O\nRome LOC",
    "role last": "Ada PER-B\nByron PER-I\nran O\n\nto O\nRome LOC-B",
    "one line with a space": "Ada\tB-P\nByron I-P\nran\tO\n\nto\tO\nRome\tB-L",
    "io, named like a header": "Ada\tTYPE\nByron\tTYPE\nran\tO\n\nto\tO\nRome\tLOC",
    "io, with a header": "Name\tType\nAda\tP\nByron\tP\nran\tO\n\nto\tO\nRome\tLOC",
    "nested column": "Ada B-P O\nByron I-P B-L\nran O O\n\nto O O\nRome B-L O",
    "chunks": "Ada B-P B-NP\nByron I-P I-NP\nran O B-VP\n\nto O B-PP\nRome B-L B-NP",
    "slashes": "Ada/PERSON Byron/PERSON ran/O\nto/O Rome/LOCATION",
    "nested brackets": "[Ada [Byron]] ran\nto [Rome]",
    "afet": '{"tokens": ["Ada", "Byron", "ran"], "mentions": [{"start": 0, "end": 2}, '
    '{"start": 0, "end": 2}, {"start": -1, "end": 1}]}\n'
    '{"tokens": ["to", "Rome"], "mentions": [{"start": 1, "end": 2}]}',
    "spacy": '[["Ada Byron ran", {"entities": [[0, 10, "P"]]}],\n'
    '["to Rome", {"entities": [[3, 7, "L"]]}]]',
    "prodigy": '{"text": "Ada Byron ran", "spans": [{"start": 0, "end": 9}]}\n'
    '{"text": "no", "answer": "reject"}\n'
    '{"text": "to Rome", "spans": [{"start": 3, "end": 7}], "answer": "accept"}',
}


@pytest.mark.parametrize("name", QUIRKS)
def test_quirks_are_read(read, name):
    assert read(QUIRKS[name]) == ADA


@pytest.mark.parametrize(
    "content, message",
    [
        ("a B-X O\nb O B-X\n", "line 1: several columns .*--columns"),
        ("a B-X B-X\nb B-X O\nc B-X O\n", "line 1: several columns"),
        ("a B-NP\nb B-VP\n", "phrase chunks"),
        ("a 1\nb 0\n", "--tag-names"),
        ("a B-X\nb O\nc PER\nd I-X\n", "line 3: the tag 'PER' does not fit"),
        ("a\tB-X\nb\t_\nc\t_\n", "line 2: the tag '_'"),
        ("Ada Byron\tB-X I-X\nRome\tB-X\n", "line 1: .*several tags"),
        ("a O\n" * 2001, "line 1: a sentence of more than 2,000"),
        ("a O\n" * 50_000, "line 1: a sentence of more than 2,000"),
        ("a O\n\n" * 60, "double-spaced"),
        ("Just some prose.\nAnd I wrote more.\n", "found no labels"),
        ("[Ada] ran\n[Rome fell\n", "line 2: .*never closed"),
        ("fly to [Rome](city)\n", "Rasa"),
        ("tokens,tags\n" + "\"['a', 'b']\",\"['O', 'O']\"\n" * 2, "lists inside"),
        ('{"text": "to Rome", "label": [[3, 6]]}\n' * 3, "line 1: 3 spans cut words"),
        ("T1\tPER 0 3\tAda\n", "brat"),
        ("#FORMAT=WebAnno TSV 3.3\n", "WebAnno"),
        ('<?xml version="1.0"?>\n', "XML"),
        ("1\tAda\tAda\tPROPN\t_\t_\t0\troot\t_\t_\n", "CoNLL-U"),
        (
            '{"tokens": ["a"], "tags": ["O"]}\n{"tokens": ["a"], "tags": ["O", "O"]}',
            "line 2",
        ),
        ('{"tokens": ["a", "b"], "spans": [[0, 1, "X"]]}', "includes its end"),
        ('{"text": "a", "label": []}\n{"text": "a", "label": [[0, 9, "X"]]}', "line 2"),
        ('{"text": "a", "label": []}\n{"text": ', "line 2: not JSON"),
        (gzip.compress(b"a O\n" * 99, mtime=0), "name it .gz"),
        (b"a O\nb O\nc\xe9 O\n", "line 3: .*--encoding"),
        ("", "empty"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_what_is_ambiguous_or_foreign_is_refused(read, content, message):
    with pytest.raises(ValueError, match=message) as refusal:
        read(content)
    assert re.search(r"données.file, line [1-9]\d*: \S", str(refusal.value))


@pytest.mark.parametrize("tag", ["B-LOC", "LOC"])
def test_a_hashtag_typed_with_a_space_is_no_comment(read, tag):
    corpus = read(f"# id = 1\nto\tO\n#Oslo {tag}\nor\tO\nRome\t{tag}\n")
    assert corpus == [Sentence(["to", "#Oslo", "or", "Rome"], [(1, 1), (3, 3)])]


def test_a_lone_first_tag_that_could_name_a_column_is_a_tag(read):
    assert read("Ada ENTITY\nran O\n") == [Sentence(["Ada", "ran"], [(0, 0)])]


def test_an_endless_line_is_refused(read, monkeypatch):
    monkeypatch.setattr(lines, "LONGEST_LINE", 99)
    with pytest.raises(ValueError, match="line 2: longer than 99"):
        read("a O\n" + "a" * 999)


def test_repairs_are_counted_and_reported_once(read, caplog):
    read(QUIRKS["blank token"])
    assert [m.split("file: ")[1] for m in caplog.messages] == [
        "blank tokens dropped: 2"
    ]


def test_raw_text_is_split_as_the_detector_splits_it(read):
    record = {"text": "Ada's here. She saw Rome, twice.", "label": [[0, 3], [20, 24]]}
    assert read(json.dumps(record)) == [
        Sentence(["Ada", "'s", "here", "."], [(0, 0)]),
        Sentence(["She", "saw", "Rome", ",", "twice", "."], [(2, 2)]),
    ]


@pytest.mark.parametrize("span", [[3, 7], {"start": 3, "end": 7, "text": "Rome"}])
def test_offsets_in_utf16_units_are_recognised(read, span):
    assert read(json.dumps({"text": "🎉 Rome fell", "spans": [span]}))[0].spans == [
        (1, 1)
    ]


def test_label_studio_tasks_without_an_answer_are_not_read_as_empty(read):
    tasks = json.loads((FORMS / "label_studio.json").read_bytes())
    tasks[0]["annotations"][0]["was_cancelled"] = True
    assert read(json.dumps(tasks)) == EXPECTED[1:]
    tasks[1]["annotations"].append({"result": []})
    with pytest.raises(ValueError, match="disagree"):
        read(json.dumps(tasks))


def scheme_tags(sentence, letters):
    tags = ["O"] * len(sentence.tokens)
    for first, last in sentence.spans:
        roles = letters[0] + letters[1] * (last - first - 1) + letters[2]
        tags[first : last + 1] = [
            f"{r}-a-b" for r in (roles if last > first else letters[3])
        ]
    return tags


@given(sentences(), st.sampled_from(["BIIB", "BIES", "BILU", "BMES", "bies"]))
def test_tags_and_spans_round_trip(sentence, letters):
    assert tags_to_spans(scheme_tags(sentence, letters)) == sentence.spans
    tags = spans_to_tags(len(sentence.tokens), sentence.spans)
    assert spans_to_tags(len(tags), tags_to_spans(tags)) == tags


def test_iob1_neighbours_of_two_types_are_two_mentions():
    assert tags_to_spans(["I-MISC", "I-ORG", "I-ORG", "B-ORG"]) == [
        (0, 0),
        (1, 2),
        (3, 3),
    ]


def write(corpus, form):
    out = io.StringIO()
    for number, s in enumerate(corpus):
        pairs = list(zip(s.tokens, scheme_tags(s, "BIES"), strict=True))
        if form in ("{1} {2}", "{1}\t{2}", "{0}\t{1}\t{2}", "{1} NN B-NP {2}"):
            print(
                *(form.format(i, *p) for i, p in enumerate(pairs, 1)),
                "",
                sep="\n",
                file=out,
            )
        elif form == "csv":
            header = [] if number else [["Sentence #", "Word", "Tag"]]
            csv.writer(out).writerows(header + [[number, *pair] for pair in pairs])
        elif form == "bars":
            print(*(f"{token}|NN|{tag}" for token, tag in pairs), file=out)
        elif form == "tags":
            print(
                json.dumps({"tokens": s.tokens, "tags": [t for _, t in pairs]}),
                file=out,
            )
        elif form == "ontonotes":
            for i, (token, tag) in enumerate(pairs):
                mark = {"B": "(X*", "E": "*)", "S": "(X)"}.get(tag[0], "*")
                print("doc 0", i, token, "NN * - - - -", mark, "-", file=out)
            print(file=out)
        else:
            ends = [len(" ".join(s.tokens[: i + 1])) for i in range(len(s.tokens))]
            label = [[ends[a] - len(s.tokens[a]), ends[b], "X"] for a, b in s.spans]
            print(json.dumps({"text": " ".join(s.tokens), "label": label}), file=out)
    return out.getvalue()


AWKWARD = [
    "#",
    "#tag",
    "O",
    "I",
    "B-52",
    '"',
    ",",
    ";",
    "|",
    "[",
    "{",
    "7",
    "*",
    "U.S.",
]
tokens = st.sampled_from(AWKWARD) | st.text(
    "abZé🎉'-/\xa0", min_size=1, max_size=5
).filter(str.strip)
WRITTEN = ["{1} {2}", "{1}\t{2}", "{0}\t{1}\t{2}", "{1} NN B-NP {2}"]


@pytest.mark.parametrize(
    "form", [*WRITTEN, "csv", "bars", "tags", "ontonotes", "offsets"]
)
@given(corpus=st.lists(sentences(tokens), max_size=4))
def test_any_corpus_written_in_any_form_is_read_back_unchanged(read, form, corpus):
    corpus = corpus + ADA
    assert read(write(corpus, form)) == corpus


@st.composite
def damaged_files(draw):
    content = draw(st.sampled_from(FILES)).read_bytes()
    start = draw(st.integers(0, len(content)))
    stop = start + draw(st.sampled_from([0, 1, 5, 10_000]))
    patch = st.sampled_from([b"\n", b"\t", b" ", b'"', b"null", b"[]", b"-1"])
    return content[:start] + draw(patch | st.binary(max_size=3)) + content[stop:]


@settings(max_examples=400)
@given(
    content=st.binary()
    | st.text('aOB-#|/,; \t\n"[]{}*(1').map(str.encode)
    | damaged_files()
)
def test_arbitrary_bytes_give_a_corpus_or_a_value_error(read, content):
    try:
        corpus = read(content)
    except ValueError as error:
        assert re.search(r"données.file, line [1-9]\d*: \S", str(error))
        return
    for sentence in corpus:
        edges = [edge for a, b in sentence.spans for edge in (a, b + 0.5)]
        assert sentence.tokens and edges == sorted(set(edges))
        assert all(0 <= edge < len(sentence.tokens) for edge in edges)


def test_a_spans_own_text_may_have_other_spaces_than_the_record(read):
    span = {"start": 0, "end": 12, "text": "Ada Lovelace"}
    [sentence] = read(json.dumps({"text": "Ada\xa0Lovelace wrote.", "spans": [span]}))
    assert sentence == Sentence(["Ada", "Lovelace", "wrote", "."], [(0, 1)])


@pytest.mark.parametrize("suffix, library", dict(gz=gzip, BZ2=bz2, xz=lzma).items())
def test_a_packed_file_is_known_by_its_suffix(file, suffix, library):
    packed = library.compress("Ada B-PER\nran O\n".encode("utf-16"))
    assert read_corpus(file(packed, f"a.{suffix}"))[0].spans == [(0, 0)]
    with pytest.raises(ValueError, match=r"line \d: damaged or cut off"):
        read_corpus(file(packed[:-9], f"a.{suffix}"))


def test_a_pdf_is_refused_even_if_it_is_all_ascii(file):
    with pytest.raises(ValueError, match="line 1: .*PDF.*save it as text"):
        read_corpus(file("%PDF-1.4\n[Ada] 0 obj\n", "a.pdf"))
