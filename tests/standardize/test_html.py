"""Values that were copied out of a web page."""

import pytest

from stream_dq.fields.several import items_in
from tests.standardize.reading import pick, read, standardizer


@pytest.mark.parametrize(
    ("type", "text", "forms"),
    [
        ("given_name", "<b>Anna</b>", "ANNA|Anna"),
        ("given_name", "<B>A</B>nna&nbsp;", "ANNA|Anna"),
        ("given_name", "&lt;b&gt;Anna&lt;/b&gt;", "ANNA|Anna"),
        ("given_name", "<p><br /></p>", "|"),
        ("surname", "O&#39;Neil</strong>", "ONEIL|O'Neil"),
        ("surname", "M&uuml;ller", "MULLER|Müller"),
        ("name", '<a href="/who?id=7">Anna</a><br>Vole', "ANNA VOLE|Anna Vole"),
        ("city", '<span class="town">Reno</span>', "RENO|Reno"),
        ("date", "<td>1985-03-04</td>", "1985-03-04|1985-03-04"),
        ("identifier", "<i>4417</i>", "4417|4417"),
        ("email", "<b>ann@x.org</b>", "ann@x.org|ann@x.org"),
        ("email", "Ann <a@x.org>", "a@x.org|a@x.org"),
        ("text", "<b>Red</b> shoe", "B RED B SHOE|<b>Red</b> shoe"),
    ],
)
def test_a_value_is_read_as_a_browser_shows_it(type, text, forms):
    assert pick(read(type, text), "value display") == forms


@pytest.mark.parametrize(
    ("text", "shown"),
    [("Vole &amp;amp; Sons", "Vole & Sons"), ("Vole&notary; Ltd", "Vole&notary; Ltd")],
)
def test_only_a_whole_entity_is_replaced(text, shown):
    assert read("firm", text)["display"] == shown


@pytest.mark.parametrize(
    ("html", "plain"),
    [
        (["<p>12 Elm St<br>Apt 4<br>Reno NV 89501</p>"], ["12 Elm St\nApt 4\nReno NV 89501"]),
        (["Lindenweg 4<br>10115 Berlin<br>Germany"], ["Lindenweg 4\n10115 Berlin\nGermany"]),
        (["12 Elm <b>St</b>", "Reno", "NV", "89501"], ["12 Elm St", "Reno", "NV", "89501"]),
        (["12 Elm St", "<b>Reno</b>", "NV&nbsp;", "89501"], ["12 Elm St", "Reno", "NV", "89501"]),
    ],
)
def test_an_address_keeps_its_lines(html, plain):
    columns = ["street", "city", "state", "zip"][: len(html)]
    reader = standardizer(f'fields.home = {{ type = "address", columns = {columns} }}', "home")
    assert reader.standardize(tuple(html)) == reader.standardize(tuple(plain))


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("Vole &amp; Sons; Heron Ltd", ["Vole &amp; Sons", "Heron Ltd"]),
        ("A &amp;amp; B;C", ["A &amp;amp; B", "C"]),
        ("HR&IT;Marketing&PR;Meyer&Lang;", ["HR&IT", "Marketing&PR", "Meyer&Lang", ""]),
        ('["a &quot;x&quot;","b"]', ["a &quot;x&quot;", "b"]),
    ],
)
def test_the_end_of_an_entity_separates_no_values(text, items):
    assert items_in(text, ";") == items


@pytest.mark.parametrize(
    ("type", "text", "value"),
    [
        ("identifier", "77<A>1", "77A1"),
        ("address", "12 Main St Unit <B>, Troy NY 12180", "12 MAIN ST UNIT B, TROY, NY 12180"),
        ("firm", "Meyer&Lang; Vole", "MEYER LANG VOLE"),
    ],
)
def test_what_only_looks_like_html_is_kept(type, text, value):
    assert read(type, text)["value"] == value
