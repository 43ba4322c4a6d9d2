"""Tables of texts, and the flags that say what a file is."""

import csv
import io
import json
import tracemalloc

import pytest
from cases import ROOT
from hypothesis import given
from hypothesis import strategies as st

from data import read_corpus
from support.datasets.splits import load_splits, load_target
from support.detection.documents import read_documents


def rows(path, **layout):
    return list(read_documents(path, False, None, int, **layout))


def texts(path, **layout):
    return [row["text"] for row in rows(path, **layout)]


def labelled(path, **layout):
    return [(s.tokens, s.spans) for s in read_corpus(ROOT / path, **layout)]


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
    source = file("[Ada] ran\n[Bo] ran\n" * 10, "a.txt")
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


def test_a_column_named_text_makes_way_for_the_chosen_one(file):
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


def test_on_an_equal_fit_the_suffix_decides(file):
    assert texts(file("1,a;b;c\n2,d;e;f\n"), text_column="2") == ["a;b;c", "d;e;f"]
    assert texts(file("1\ta,b,c\n", "a.tsv"), text_column="2") == ["a,b,c"]


def test_a_column_is_a_position_then_an_exact_name_then_one_in_any_case(file):
    path = file("Note,note,2024,1\na,b,c,d\n")
    found = [texts(path, text_column=name) for name in ("note", "NOTE", "2024", "1")]
    assert found == [["b"], ["a"], ["c"], ["Note", "a"]]
    with pytest.raises(ValueError, match="'body' among .'Note', 'note', '2024', '1'"):
        texts(path, text_column="body")


@pytest.mark.parametrize(
    "header, row", [("", ""), ("," * 1200, "," * 1200), ("", ",,")]
)
def test_empty_last_cells_and_columns_may_be_there_or_not(file, header, row):
    assert rows(file(f"id,text,seen{header}\n1,a b{row}\n2,c,yes{row}\n")) == [
        {"id": "1", "text": "a b", "seen": ""},
        {"id": "2", "text": "c", "seen": "yes"},
    ]


def test_no_cell_is_lost_to_a_row_of_another_width(file):
    assert rows(file("text,,\na,,b\n")) == [{"text": "a", "3": "b"}]
    assert texts(file('id\ttext\tn\n1\t"a\tx\n2\tb\ty"\n')) == ['"a', "b"]
    with pytest.raises(ValueError, match="line 3: 3 cells.*in quotes$"):
        texts(file("id,text\n1,a\n2,b,c\n"))


@pytest.mark.parametrize("separator", ",;\t |")
def test_tokens_and_tags_may_all_be_in_quotes(file, separator):
    table = [["token", "tag"], ["A|B", "B-PER"], ['"', "O"], ["", ""], ["In", "O"]]
    path = file(saved(table, (separator, csv.QUOTE_ALL, "\n", "utf-8")))
    assert labelled(path) == [(["A|B", '"'], [(0, 0)]), (["In"], [])]


@pytest.mark.parametrize(
    "content, cause",
    [
        ("call [contact: nora finch] now\n", "hold types"),
        ("call [nora finch|contact] now\n", "hold types"),
        ('{"tokens": ["Ada", "ran"], "ner_tags": ["B-PER", null]}', "'ran' is null"),
    ],
)
def test_a_slots_type_and_a_null_tag_are_refused_with_their_cause(file, content, cause):
    with pytest.raises(ValueError, match=cause):
        labelled(file(content, "a"))


@pytest.mark.parametrize("header", [[], ["text", "labels"], ["tokens", "ner_tags"]])
@pytest.mark.parametrize("between", [" ", ",", ", "])
@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("tags", ["B-PER I-PER O O", "PER PER O O", "1 0 0 0"])
def test_a_sentences_tags_in_one_cell_are_refused_as_such(
    file, header, between, separator, tags
):
    row = ["Ada Byron ran .", tags.replace(" ", between)]
    style = (separator, csv.QUOTE_MINIMAL, "\n", "utf-8")
    with pytest.raises(ValueError, match="tags in one cell"):
        labelled(file(saved([header, row, row], style)))


def test_a_cell_of_tags_is_recognised_without_its_quotes(file):
    with pytest.raises(ValueError, match="tags in one cell"):
        labelled(file("text,labels\n" + "Ada Byron ran .,B-PER,I-PER,O,O\n" * 2))


@pytest.mark.parametrize(
    "content",
    [
        "Ada\tB-PER\tB-PER\tB-PER\nran\tO\tO\tO\n",
        "Ada a,b O O B-PER\nran a,b O O O\n",
        'text,topics\n[Ada] ran,"0,1,0,0,0,0,0,0"\n',
    ],
)
def test_several_tags_or_numbers_in_a_row_need_not_be_a_sentences(file, content):
    assert labelled(file(content, "a")) == [(["Ada", "ran"], [(0, 0)])]


@pytest.mark.parametrize("header", [[], ["Token", "Tag"], ["text", "label"]])
@pytest.mark.parametrize("separator", ",;\t ")
@pytest.mark.parametrize("tag", ["B-PER", "PER"])
@pytest.mark.parametrize("name", ["a.csv", "a.txt"])
def test_empty_cells_in_place_of_o_are_refused_as_such(
    file, header, separator, tag, name
):
    rows = [["Ada", tag], ["ran", ""], ["far", ""], ["away", ""], [".", ""]] * 2
    style = (separator, csv.QUOTE_MINIMAL, "\n", "utf-8")
    with pytest.raises(ValueError, match="column 2 has empty cells.*write O"):
        labelled(file(saved([header, *rows], style), name))


def test_a_table_of_texts_with_a_sparse_column_has_no_labels(file):
    with pytest.raises(ValueError, match="found no labels"):
        labelled(file("text,land\n" + "We all ran far away,UK\nSo did the dog,\n" * 2))


@pytest.mark.parametrize("read", [labelled, texts, load_target])
@pytest.mark.parametrize(
    "frame", [{"text": {"0": "Ada ran"}}, {"0": {"text": "Ada ran", "spans": []}}]
)
def test_a_pandas_frame_by_columns_or_index_is_refused_with_the_fix(file, read, frame):
    with pytest.raises(ValueError, match='orient="records"'):
        read(file(json.dumps(frame), "a.json"))
