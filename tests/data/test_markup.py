import html

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgelift.data.markup import clean


def cleaned(text):
    return clean(pa.array([text], pa.string()))[0].as_py()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Salt &amp; pepper &#8211; 2&nbsp;oz", "Salt & pepper – 2 oz"),
        ("Salt &amp;amp; pepper", "Salt & pepper"),
        ("Mug<script>if (a < b) alert('<b>')</script> in blue", "Mug in blue"),
        ("<style type='text/css'>.a > .b {color: red}</style>Mug<!-- <b>note</b> -->", "Mug"),
        ("Mug<SCRIPT>never closed", "Mug"),
        ("one<br>two<br />three</p><p>four", "one two three four"),
        ("un<b>break</b>able", "unbreakable"),
        ('<a href="/x?a=1&b=2" title="a > b">link</a>', "link"),
        ("&lt;p&gt;escaped markup&lt;/p&gt;", "escaped markup"),
        ("<o:p>from Word</o:p>", "from Word"),
        ('cut short <span class="a-size', "cut short"),
        ("var aPageStart = (new Date()).getTime();\nvar ue_t0=ue_t0||+new Date();", None),
        (" a\t\r\n b\u00a0\u3000c\x00 ", "a b c"),
        ("\x1b[32mgreen\x1b[0m", "green"),
        ("cafe\u0301", "café"),
        ("q" + "\u0301" * 99, "q" + "\u0301" * 30),
        ("<br> &nbsp; ", None),
        ("", None),
        (None, None),
    ],
)
def test_markup_goes(text, expected):
    assert cleaned(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "a < b",
        "a<b and c>d",
        "x<y",
        "I <3 it, 5 > 4",
        "Tea <Limited Edition>",
        "R&D at AT&T, shop?a=1&copy=2",
        "緑茶 <初回限定> セット",
        "Зелёный чай",
        "شاي أخضر",
        "می\u200cخواهم",
        "हरी चाय",
        "녹차 세트",
        "👩\u200d🎨 10 ℃, 13 ㎡",
    ],
)
def test_plain_text_stays(text):
    assert cleaned(text) == text


@given(st.lists(st.text("abcé茶&'\"", min_size=1), min_size=1))
def test_words_survive_being_put_in_a_page(words):
    page = "<ul>" + "".join(f'<li class="x">\n<i>{html.escape(word)}</i></li>' for word in words) + "</ul>"
    assert cleaned(page) == " ".join(words)


@given(st.lists(st.none() | st.text("<>/ab &;\n")))
def test_a_text_does_not_depend_on_its_neighbours(texts):
    column = pa.chunked_array([["first"], texts], pa.string())[1:]
    assert clean(column).to_pylist() == [cleaned(text) for text in texts]
