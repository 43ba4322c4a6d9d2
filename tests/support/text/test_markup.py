"""HTML and Markdown: what a browser shows is read, and no text is lost."""

import re
from collections import Counter
from html import unescape

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from support.text.html import html_edits
from support.text.markdown import markdown_edits
from support.text.tokeniser import read
from support.text.view import View

NEVER_SHOWN = {
    "script",
    "style",
    "template",
    "noscript",
    "noframes",
    "noembed",
    "iframe",
}
SVG = "{http://www.w3.org/2000/svg}"
WORDS = st.from_regex("[A-Z][a-w]{2}", fullmatch=True) | st.just(" ")
HTML = [
    *"<>/=\"' \n&",
    "<!--",
    "-->",
    "<!-->",
    "--!>",
    "<!",
    "<?",
    "</",
    "<a ",
    "<a b=",
]
HTML += [
    "&amp",
    "&not",
    "<br>",
    "<br/>",
    "<![CDATA[",
    "]]>",
    "<svg><desc>d</desc></svg>",
]
HTML += [
    f"<{slash}{name}>"
    for name in "p b a sup pre title textarea xmp script noscript iframe x:y".split()
    for slash in ("", "/")
]
MARKDOWN = [
    *'<>[]()*_`#\\!" \t\n\n\n',
    "\n\n",
    "\r\n",
    "> ",
    "- ",
    "1. ",
    "2) ",
    "    ",
]
MARKDOWN += [
    "```",
    "~~~",
    "\n```\n",
    "](",
    "](u)",
    "[l]",
    "\n[l]: u\n",
    "\n[l]:\n",
    "\n===\n",
    "---",
]
MARKDOWN += ["<!--", "-->", "<b>", "</b>", "<b ", "<div>", "<style>", "</style>", "# "]
MARKDOWN += ["<style-guide>", "<http://a.b>", "http://a.b", "<sup>", "![", "  \n"]


def documents(pieces):
    return st.lists(WORDS | st.sampled_from(pieces), max_size=25).map("".join)


def as_read(text, markup):
    return " | ".join(" ".join(words.tokens) for words in read(text, markup))


def letters(text):
    return Counter(filter(str.isalpha, text))


def kept(text, edits):
    view = View("")
    view.text, view.starts, view.ends = text, range(len(text)), range(1, len(text) + 1)
    view.rewrite(edits(text))
    assert list(view.starts) == sorted(view.starts)
    return view.text


def shown(page):
    def texts(node):
        hidden = node.tag in NEVER_SHOWN or node.tag in (SVG + "title", SVG + "desc")
        if isinstance(node.tag, str) and not hidden:
            yield node.text or ""
            for child in node:
                yield from [*texts(child), child.tail or ""]

    parser = pytest.importorskip("html5lib").HTMLParser(namespaceHTMLElements=False)
    return "".join(texts(parser.parse(page, scripting=True)))


@settings(max_examples=8 * settings().max_examples)
@given(documents(HTML))
def test_every_letter_that_html5lib_shows_is_read(page):
    assert not letters(unescape(shown(page))) - letters(
        unescape(kept(page, html_edits))
    )


@settings(max_examples=8 * settings().max_examples)
@given(documents(MARKDOWN))
def test_every_letter_that_markdown_it_shows_outside_fences_is_read(text):
    assume('""' not in text and "()" not in text)  # it errs on an empty link title
    assume(not re.search(r"[-*.)][ \t]*\r?\n\s*\n", text))  # we keep an empty item open
    parser = pytest.importorskip("markdown_it").MarkdownIt()
    parser.add_render_rule("fence", lambda *_: "<pre></pre>")
    page = parser.render(text)
    assert not letters(shown(page)) - letters(kept(text, markdown_edits))


@pytest.mark.parametrize(
    "text, expected",
    [
        ("<script>a<b; '</p>Bob'</script><!-- <b>Tom -->Ada<style>p {}", "Ada"),
        ("<p>New <b> <i>\r\n   York</i></b>er<br>Oslo", "New Yorker | Oslo"),
        ("<ul><li>Ada<li>Tom</ul><td>Oslo<td>Rome", "Ada | Tom | Oslo | Rome"),
        (
            "<nav><a>Ada</a> <a>Tom</a></nav><a>A</a><a>B</a> <a>C",
            "Ada | Tom | A | B C",
        ),
        ("<pre>Ada    Hull\nTom    York</pre>A\nB", "Ada | Hull | Tom | York | A B"),
        ('<a title="a > Bob">Oslo</a><sup>1</sup> &lt;b&gt;', "Oslo < b >"),
        ("<![odd]>Ada < Tom <b Oslo", "Ada < Tom < b Oslo"),
        ("<svg><title>A</title><desc><b>B</b></desc><text>Oslo</text></svg>", "Oslo"),
        ("New <svg><title>Icon</svg>York<title>Oslo</title>", "New York | Oslo"),
        ("<noscript><p>A</noscript><iframe>B</iframe><noembed>C</noembed>Ada", "Ada"),
        ("<noframes>A</noframes><template><b>B</b></template><script/>Ada", "Ada"),
        ("<title>a <script> b</title><textarea><!-- c", "a < script > b | < ! -- c"),
        ("A &amp B&#233 &eacutet&eacute; &amp;lt;", "A & Bé été & lt ;"),
        ("a<sup>1</sup> <sup>b <i>2</i><p>3<!-->Ada<!--->", "a b 2 | 3Ada"),
        ("<ix:name>Bank</ix:name> of <o:p>Leeds</o:p><h2>A", "Bank of Leeds | A"),
        (
            "<i>Caf&eacute;</i><i>Oslo</i> <b>T</b>he <b>Y</b><i>ork",
            "Café Oslo The York",
        ),
        (
            "we flew up to<br>\n New York<br> <br>and so",
            "we flew up to New York | and so",
        ),
    ],
)
def test_html_is_read_as_a_browser_shows_it(text, expected):
    assert as_read(text, "html") == expected


@pytest.mark.parametrize(
    "text, expected",
    [
        ("# On **C#** ##\nAda\r\n===\r\nTom", "On C# | Ada | Tom"),
        (
            "- Ada went to New\n  York\n* [x] Tom\n1. Oslo",
            "Ada went to New York | Tom | Oslo",
        ),
        ("| A | B |\n|:--|--:|\n| Ada | [Oslo](x) |", "A | B | Ada | Oslo"),
        ("[Ada][a] [Oslo](a_(b) 'T')[^1]\n\n[a]: http://a.b 'Bob'", "Ada Oslo"),
        (
            "[![Ada](a.png)](b) <http://a.b/_c_> Oslo[1][2]",
            "Ada | http://a.b/_c_ Oslo [ 1 ] [ 2 ]",
        ),
        ("`<script>` ***Ada*** a_b 2 * 3 \\*", "< script > Ada a_b 2 * 3 *"),
        ("Ada\n```python\n_x_ <b>\n```\nTom", "Ada | Tom"),
        ("Ada\n\n~~~\nTom\n```\n\nOslo", "Ada | Tom | ` ` ` | Oslo"),
        ("> ```\n> Ada\n\nTom\n\n~~~~\nx\n~~~\n~~~~\nOslo", "Ada | Tom | Oslo"),
        ("[Ada][a]\n\n[a]:\n  <u>\n  'Bob\nOslo'\nTom", "Ada | Tom"),
        ("> [a]: u\n> (Bob)\n\n[a]\n\n[b]: u\n'Tom' left", "a | ' Tom ' left"),
        ("[Ada]:\n\nTom\n\n[Oslo]:\n# Rome", "[ Ada ] : | Tom | [ Oslo ] : | Rome"),
        (
            "we met Ada  \nTom<br>Oslo <!-- Bob --><b>Rome</b>",
            "we met Ada | Tom | Oslo Rome",
        ),
        ("Emmanuel\nMacron said that it was so", "Emmanuel Macron said that it was so"),
        ("Ada\nTom: New\r\nYork in\n1999. ok", "Ada Tom : New York in 1999 . | ok"),
        ("> - Bank\n>   of\nEngland\n> - Tom", "Bank of England | Tom"),
        (
            "x<y [a](x <!-- `\n\nAda > b) --> `",
            "x < y [ a ] ( x < ! -- ` | Ada > b ) -- > `",
        ),
        (
            "<!-- a\n\nb --> Ada\n\n<style>\n\np {}\n</style>\n<!--\n\nTom",
            "Ada | < ! -- | Tom",
        ),
        (
            "- ```sh\n  <a>\n\n  *b*\n  ```\n\n      [c](d)",
            "[ c ] ( d )",
        ),
        ("[A][B] [england] [C][]\n\n[England]: x\n[c]: y", "[ A ] [ B ] england C"),
        ("```\nAda\n    ```\n*b*\n```\n*c*", "c"),
        ("# Learn C#\n## F# ##\n#tag", "Learn C# | F# | #tag"),
        ("A | B\n--|--\nAda | Oslo\nTom | York", "A | B | Ada | Oslo | Tom | York"),
        ("Ada[^a]\n\n[^a]: Oslo\n[^b]: Rome", "Ada | Oslo | Rome"),
    ],
)
def test_markdown_is_read_as_it_is_rendered(text, expected):
    assert as_read(text, "markdown") == expected
