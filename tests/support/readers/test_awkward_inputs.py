"""Files as other tools really write them: tests/inputs/, and more of the same kinds."""

import gzip
import json
import re
import tarfile
import zipfile

import pytest
from cases import ROOT, random_model

import detect
import metrics
from data import Sentence, read_corpus
from support.datasets.splits import load_target
from support.detection import documents
from support.detection.known import KnownNames
from support.text.tokeniser import read, sentences, tokenise

FOLDER = ROOT / "tests/inputs"
CASES = json.loads((FOLDER / "expected.json").read_bytes())
GIVEN = {"type", "flags", "markup", "known", "read_with", "predicted"}  # of a case
POSTS = ["Nora is in Leeds, again.", 'see "you" there!', "who won?"]
TOKENS = [[post[a:b] for a, b in tokenise(post)] for post in POSTS]


@pytest.fixture(scope="module")
def detector():
    """Untrained, since a rule decides only which spans are possible."""
    return detect.Detector(random_model())


@pytest.fixture
def file(tmp_path):
    def file(content, name="file"):
        if not isinstance(content, str):
            content = "\n".join(map(json.dumps, content))
        (tmp_path / name).write_bytes(content.encode())
        return tmp_path / name

    return file


def texts(path, by_line=False):
    return [d["text"] for d in documents.read_documents(str(path), by_line, None, int)]


def among(names, case):
    return [name for name in case.get("finds", []) if name in names]


def scored(path, case, capsys, found):
    """detect.py's output on the file, by both scorers."""

    def printed(main, *flags):
        main(list(map(str, flags)))
        return capsys.readouterr().out

    found.write_text(printed(detect.main, path), "utf-8")
    gold = path if case["type"] == "scorers" else found
    direct = json.loads(printed(detect.main, "--score", gold, "--format", "json"))
    other = json.loads(printed(metrics.main, gold, found, "--json"))
    assert all(direct[key] == other[key] for key in other.keys() - {"f1_95"})
    tokens = [token for sentence in read_corpus(gold) for token in sentence.tokens]
    left = [token for token in tokens if re.search(r"[<>*]|example", token)]
    return {"agree": True, "f1": direct["f1"], "markup_tokens": left}


def outcome(path, case, detector, capsys, folder):
    if case["type"] == "labelled":
        options = {
            key: tuple(value) for key, value in case.get("read_with", {}).items()
        }
        rows = read_corpus(path, **options)
        return {
            "sentences": json.loads(json.dumps([*map(vars, rows)])),
            "count": len(rows),
            "names": [" ".join(s.tokens[a : b + 1]) for s in rows for a, b in s.spans],
        }
    if case["type"] in ("scorers", "own output"):
        return scored(path, case, capsys, folder / "found.jsonl")
    if case["type"] == "target":
        return {"sentences": [s.tokens for s in load_target(str(path)).train]}
    if case["type"] == "documents":
        try:
            detect.main([*case.get("flags", []), str(path)])
        except SystemExit:
            raise ValueError(capsys.readouterr().err) from None
        rows = list(map(json.loads, capsys.readouterr().out.splitlines()))
        names = [m["name"] for row in rows for m in row["mentions"]]
        return {"texts": [row["text"] for row in rows], "finds": among(names, case)}
    if case["type"] == "score":
        metrics.main([str(path), str(path.with_name(case["predicted"])), "--json"])
        return json.loads(capsys.readouterr().out)
    text = path.read_text("utf-8")
    detector.known_names = KnownNames(case["known"]) if "known" in case else None
    spans = detector.candidates(text, int("known" in case), case.get("markup"))
    originals = [span.text for span in spans]
    return {
        "tokens": [text[a:b] for a, b in tokenise(text)],
        "sentences": [text[a:b] for a, b in detect.split_sentences(text)],
        "mentions": [name for name in case.get("mentions", []) if name in originals],
        "finds": among([span.name for span in spans], case),
        "read": " | ".join(" ".join(w.tokens) for w in read(text, case.get("markup"))),
    }


@pytest.mark.parametrize("name", CASES)
def test_each_input_gives_its_right_result_or_its_refusal(
    name, detector, capsys, tmp_path
):
    case = CASES[name]
    if "refused" in case:
        message = rf"{name}, line \d+: .*{re.escape(case['refused'])}"
        with pytest.raises(ValueError, match=message) as refusal:
            outcome(FOLDER / name, case, detector, capsys, tmp_path)
        assert case.get("hint_must_not_be", "\0") not in str(refusal.value)
        return
    got = outcome(FOLDER / name, case, detector, capsys, tmp_path)
    expected = {key: case[key] for key in case.keys() - GIVEN}
    assert expected and {key: got[key] for key in expected} == expected


@pytest.mark.parametrize(
    "expected",
    [
        "É. Marchand met I. M. Pei .",
        "So did I . | Then we left .",
        "They use ASP.NET and .NET at Acme Pty. Ltd. in MT. VERNON .",
        "we saw john f. kennedy in ft. worth . | it rained",
        "Assoc. Prof. Kim lives in Hamilton Twp. Ohio .",
        "I met Ng . | He left .",
        "I met Bob . | Sue left .",
        "She likes Panic ! at the Disco and Yahoo ! News .",
        "It is Yahoo ! | The end .",
        "Acme Inc. | The firm grew .",
        "He lives at No. 10 now .",
    ],
)
def test_a_sentence_breaks_only_on_good_evidence(expected):
    text = re.sub(r" ([.!])(?= |$)", r"\1", expected.replace("| ", ""))
    found = (" ".join(text[a:b] for a, b in part) for part in sentences(text))
    assert " | ".join(found) == expected


@pytest.mark.parametrize(
    "text, expected",
    [
        ("Geneva¹ and _Rome_ or a_b", "Geneva ¹ and _ Rome _ or a_b"),
        ("He won.[12][a] Ada lost.² So", "He won . [ 12 ] [ a ] | Ada lost . ² | So"),
        ("J.K.Rowling met Mr.Smith", "J.K. Rowling met Mr. Smith"),
        ("we went home.Nora came", "we went home . | Nora came"),
        ("Socket.IO, Last.FM or OpenAI.COM's", "Socket.IO , Last.FM or OpenAI.COM 's"),
        ("in Paris.NASA and Rome.AIG said", "in Paris . NASA and Rome . AIG said"),
        ("in Leeds.I know it.AI helps", "in Leeds . | I know it . | AI helps"),
        ("ಬೆಂಗಳೂರು, తెలుగు", "ಬೆಂಗಳೂರು , తెలుగు"),
    ],
)
def test_marks_come_off_names_and_vowel_signs_stay_on(text, expected):
    found = (" ".join(text[a:b] for a, b in part) for part in sentences(text))
    assert " | ".join(found) == expected


def min_task(id, annotation, *spans):
    marks = [{"start": a, "end": b, "labels": ["X"]} for a, b in spans]
    return {"id": id, "annotation_id": annotation, "text": "to Rome", "who": marks}


def test_two_annotators_of_a_task_count_once_and_must_agree(file):
    unseen = {"id": 2, "text": "to Oslo"}
    agreed = [min_task(1, 1, (3, 7)), min_task(1, 2, (3, 7)), unseen]
    assert read_corpus(file(agreed)) == [Sentence(["to", "Rome"], [(1, 1)])]
    with pytest.raises(ValueError, match="line 2: .*disagree"):
        read_corpus(file([min_task(1, 1, (3, 7)), min_task(1, 2)]))


def test_a_records_own_tokens_are_kept_by_every_road(file):
    words = ["New", "-", "York", "can't", "."]
    record = {"text": "New-York can't.", "tokens": [{"text": w} for w in words]}
    path = file([record | {"spans": [{"start": 0, "end": 8}]}])
    assert read_corpus(path) == [Sentence(words, [(0, 2)])]
    assert load_target(str(path)).train == [Sentence(words)]


@pytest.mark.parametrize(
    "content, message",
    [
        ("Ada\tPER\nran\tNONE\nto\tNONE\n", "no labels|no token has the tag O"),
        ([{"tokens": ["a", "b"], "tags": ["DET", "NOUN"]}], "word classes"),
        ([{"tokens": list("abcdefghijkl"), "tags": ["B-NP"] * 12}], "12 of 12 tokens"),
        ([{"text": "to Rome", "label": []}], "no record has a mention"),
        ("[Ada|PER] ran\n", "hold types"),
        ("[Ada]PER ran\n", "hold types"),
        ("[DRUG aspirin] helps\n" * 4, "hold types"),
        ("[person: Ada] ran\n", "hold types"),
        ("text,spans\nto Rome,\"[(3, 7, 'L')]\"\nno,[]\n", "lists inside"),
        ([{"text": "в Москве жил", "label": [[2, 7]]}], "cut words"),
        ([{"text": "في القاهرة اليوم", "label": [[3, 9]]}], "cut words"),
        (
            [
                {
                    "text": "A B C D\r\nE\r\nin Rome",
                    "label": [[0, 1], [2, 3], [4, 5], [13, 17]],
                }
            ],
            "CRLF",
        ),
        ("a\tO\tB-X\nb\tB-X\tO\nc\tO\tB-X\n", "1 in column 2, 2 in column 3.*1,3"),
    ],
    ids=range(13),
)
def test_labels_that_would_be_misread_are_refused(file, content, message):
    with pytest.raises(ValueError, match=rf"file, line 1: .*({message})"):
        read_corpus(file(content))


def test_a_few_dense_sentences_are_read_but_a_corpus_of_them_is_refused(file):
    record = {"tokens": [*"abcdefghijkl", "."], "tags": ["B-X"] * 12 + ["O"]}
    assert [len(s.spans) for s in read_corpus(file([record] * 3))] == [12] * 3
    with pytest.raises(ValueError, match="240 of 260 tokens"):
        read_corpus(file([record] * 20))


def test_names_in_capitals_and_particles_on_names_are_not_taken_for_faults(file):
    assert read_corpus(file("[BBC News] ran\n"))[0].spans == [(0, 1)]
    bodies = "[UEFA Cup] , [NASA Ames] , [HSBC Bank] and [Leeds United AFC]\n"
    assert len(read_corpus(file(bodies))[0].spans) == 4
    korean = read_corpus(file([{"text": "민수가 왔다", "label": [[0, 2]]}]))
    assert korean == [Sentence(["민수", "가", "왔다"], [(0, 0)])]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "name, lines",
    {
        "a.txt": POSTS,
        "a.jsonl": [json.dumps({"text": post, "label": []}) for post in POSTS],
        "array": json.dumps([{"text": post} for post in POSTS], indent=1).split("\n"),
        "strings": [json.dumps(POSTS)],
        "a.csv": [
            "My posts",
            "",
            "ID;Tweet Text",
            " ",
            *(f"1;{post}" for post in POSTS),
        ],
        "b.csv": ["text", *('"' + p.replace('"', '""') + '"' for p in POSTS)],
        "a.tsv": ["TEXT\tlabel", *(f"{post}\t1" for post in POSTS)],
    }.items(),
    ids=range(7),
)
def test_the_same_text_gives_the_same_tokens_by_every_road(file, name, lines, end):
    path = file(end.join(lines) + end, name)
    assert [s.tokens for s in load_target(str(path)).train] == TOKENS
    assert texts(path, by_line=name == "a.txt") == POSTS


@pytest.mark.parametrize("first", ["My export", '{"text": "cut', "{'text': 'a'}"])
def test_json_lines_under_a_bad_first_line_are_not_prose(file, first):
    path = file(first + '\n{"text": "a"}\n{"text": "b"}\n')
    for reader in (texts, read_corpus, lambda path: load_target(str(path))):
        with pytest.raises(ValueError, match="line 1: not JSON"):
            reader(path)


def test_a_post_that_looks_like_a_header_is_a_post(file):
    assert len(load_target(str(file("like, comment, share\nwho won?\n"))).train) == 2


def test_a_table_without_a_column_of_text_is_no_target(file):
    with pytest.raises(ValueError, match="header"):
        load_target(str(file("1,hello there\n2,so long\n", "posts.csv")))


def test_the_output_is_json_whatever_numbers_came_in(file, capsys):
    detect.main([str(file('{"text": "a", "x": NaN, "y": 1e999, "z": 0.5}'))])
    record = json.loads(capsys.readouterr().out)
    assert (record["x"], record["y"], record["z"]) == (None, None, 0.5)


def test_a_wrapped_name_in_brackets_is_read_back(file):
    document = {"text": "to New\nYork now", "mentions": [{"start": 3, "end": 11}]}
    assert read_corpus(file(documents.as_brackets(document)))[0].spans == [(1, 2)]


def test_a_document_beyond_the_limit_is_refused_before_it_is_read(file, monkeypatch):
    (bomb := file("", "file.gz")).write_bytes(gzip.compress(b"\n" * 2_000_000))
    for reader in (texts, read_corpus):
        with pytest.raises(ValueError, match="line 1: more than 100,000 blank"):
            reader(bomb)
    monkeypatch.setattr(documents, "LARGEST_DOCUMENT", 10)
    with pytest.raises(ValueError, match="line 6: a document may have at most"):
        texts(file("a\n" * 99))


def names_in(path):
    rows = read_corpus(path)
    return [" ".join(s.tokens[a : b + 1]) for s in rows for a, b in s.spans]


def test_a_label_in_fenced_code_is_dropped_and_counted_by_both_scorers(
    file, caplog, capsys, tmp_path
):
    text = "Nora Finch wrote it.\n\n```\nuse Docker now\n```\n\nShe left."
    label = [[0, 10], [text.index("Docker"), text.index(" now")]]
    path = file([{"text": text, "markup": "markdown", "label": label}], "a.jsonl")
    assert names_in(path) == ["Nora Finch"]
    assert re.search("fenced code.*dropped: 1", caplog.text)
    assert scored(path, {"type": "scorers"}, capsys, tmp_path / "found")["f1"] == 1
    metrics.main([str(path), str(path), "--json"])
    assert json.loads(capsys.readouterr().out)["f1"] == 1


@pytest.mark.parametrize("slip", [-1, 1])
@pytest.mark.parametrize("quoted", [False, True])
def test_a_slipped_span_is_snapped_and_a_blank_one_dropped(file, caplog, slip, quoted):
    text = "Ada, Bo and Cy saw New York today."
    places = [(0, 3), (5, 7), (11, 12), (12, 14), (19 + slip, 27 + slip)]
    spans = [
        {"start": a, "end": b} | ({"text": text[a:b]} if quoted else {})
        for a, b in places
    ]
    path = file([{"text": text, "spans": spans}])
    assert names_in(path) == ["Ada", "Bo", "Cy", "New York"]
    assert "they touch: 1" in caplog.text and "white space dropped: 1" in caplog.text


def test_spans_that_all_slipped_are_refused(file):
    record = {"text": "we saw Ada in New York now", "label": [[6, 9], [13, 21]]}
    with pytest.raises(ValueError, match="2 spans cut words"):
        read_corpus(file([record]))


def zipped(folder, member, content):
    with zipfile.ZipFile(path := folder / "Archive.zip", "w") as archive:
        archive.writestr(member, content)
        archive.writestr("__MACOSX/._notes", "")
        archive.writestr("./.DS_Store", "")
    return path


def test_a_zips_member_says_what_it_is(tmp_path, capsys):
    detect.main(
        [str(zipped(tmp_path, "a/notes.html", "<a href='Oslo'>Nora Finch</a>"))]
    )
    [mention] = json.loads(capsys.readouterr().out)["mentions"]
    assert mention["text"] == "Nora Finch"
    assert texts(zipped(tmp_path, "a.csv", "id,text\n1,hello\n")) == ["hello"]
    assert names_in(zipped(tmp_path, "./train.txt", "[Ada] ran\n")) == ["Ada"]
    with pytest.raises(ValueError, match="save it as text"):
        texts(zipped(tmp_path, "a.pdf", "%PDF-1.4"))


@pytest.mark.parametrize("name", ["a.tar.gz", "a.TGZ", "a.tar"])
def test_a_tar_archive_must_be_unpacked(file, tmp_path, name):
    with tarfile.open(tmp_path / name, "w" if name == "a.tar" else "w:gz") as archive:
        archive.add(file("[Ada] ran\n"))
    with pytest.raises(ValueError, match="unpack it first"):
        read_corpus(tmp_path / name)


def test_captions_are_refused_only_with_word_times_and_rtf_by_its_content(file):
    plain = "WEBVTT\n\n00:00.000 --> 00:04.000\nWe met Nora\n"
    assert texts(file(plain)) == [plain]
    with pytest.raises(ValueError, match="line 5: .*a time for each word"):
        texts(file(plain + "in<00:03.100><c> York</c>\n"))
    for reader in (texts, read_corpus):
        with pytest.raises(ValueError, match="line 1: this is rich text"):
            reader(file("{\\rtf1\\ansi [Ada] ran}", "labels.txt"))


@pytest.mark.parametrize(
    "flags", ["", "--format conll", "--format brackets", "--to-label 3"]
)
def test_a_null_text_has_no_mentions(capsys, flags):
    detect.main([str(FOLDER / "null-text.jsonl"), *flags.split()])
    out = capsys.readouterr().out
    assert "Leeds" in out
    assert flags or '"id": 2, "text": null, "mentions": []' in out


def test_a_null_text_is_no_sentence(file):
    path = file([{"text": None, "label": []}, {"text": "to Rome", "label": [[3, 7]]}])
    assert len(read_corpus(path)) == len(load_target(str(path)).train) == 1


@pytest.mark.parametrize("kinds", ["I-PER I-PER", "B I", "B-PER E-PER", "PER O O"])
def test_offsets_with_a_tag_for_each_word_are_refused(file, kinds):
    label = [[2 * i, 2 * i + 1, kind] for i, kind in enumerate(kinds.split())]
    with pytest.raises(ValueError, match="each word would be a mention"):
        read_corpus(file([{"text": "A B c d", "label": label}]))


def test_a_type_or_a_hashtag_that_only_looks_like_a_tag_or_a_piece_is_read(file):
    [one] = read_corpus(file([{"text": "to a@b.org", "label": [[3, 10, "E-MAIL"]]}]))
    assert one.spans == [(1, 1)]
    assert (
        len(read_corpus(file("Ada B\n##wow O\n\n" * 2 + "Bo B\nran O\n\n" * 20))) == 22
    )


@pytest.mark.parametrize("mark", ["##", "▁", "Ġ"])
def test_word_pieces_are_refused_without_their_markers_too(file, mark):
    record = {"tokens": ["Had", f"{mark}dad", "ran"], "ner_tags": ["B", "I", "O"]}
    with pytest.raises(ValueError, match="word pieces"):
        read_corpus(file([record] * 3))


def test_xml_is_refused_by_its_suffix_too_and_read_as_html_if_told(file, capsys):
    path = file('<a by="Ida Marsh">We met Nora Finch.</a>', "a.xml")
    with pytest.raises(ValueError, match="XML is not read"):
        load_target(str(path))
    detect.main([str(path), "--markup", "html", "--format", "conll"])
    assert capsys.readouterr().out.split()[::2] == "We met Nora Finch .".split()


@pytest.mark.parametrize(
    "old, new, cause",
    [
        ("é".encode(), b"\xff\xff", "a name in the zip is not UTF-8"),
        (b"\x00\x08\x00\x00", b"\x00\x08\x09\x00", "Deflate64"),  # flags, then method
    ],
)
def test_a_zip_that_python_cannot_open_is_not_called_damaged(tmp_path, old, new, cause):
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w") as archive:
        archive.writestr(zipfile.ZipInfo("é.txt"), "[Ada] ran")
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(ValueError, match=f"{cause}; unpack it"):
        read_corpus(path)
