"""Results are plain lists that a notebook shows as tables."""

import pickle

import pytest

from keepwell_memory.tables import MAX_ROWS

MARKUP = "<img src=x> & co"
READS = {
    "recall": lambda user: user.recall("co"),
    "facts": lambda user: user.facts(),
    "transcript": lambda user: user.transcript("t"),
    "relations": lambda user: user.relations(),
    "relations of one": lambda user: user.relations(entity="db"),
    "walk": lambda user: user.walk("db"),
    "impact": lambda user: user.impact("db"),
}


@pytest.fixture
def user(memory):
    return memory.user("ana")


@pytest.mark.parametrize("read", READS.values(), ids=READS)
def test_a_result_is_a_list_whose_table_keeps_text_as_text(user, read):
    user.record([{"role": "user", "content": MARKUP, "name": MARKUP}], thread="t")
    user.remember(MARKUP, key=MARKUP, category=MARKUP)
    user.relate(MARKUP, "CALLS", "db")
    result = read(user)
    assert result == list(result) == pickle.loads(pickle.dumps(result))
    assert repr(result) == repr(list(result))
    assert "&lt;img src=x&gt; &amp; co" in result._repr_html_()
    assert "<img" not in result._repr_html_()


def test_a_long_table_says_how_much_it_leaves_out(user):
    user.record([{"role": "user", "content": f"n{n}"} for n in range(MAX_ROWS + 7)], thread="t")
    html = user.transcript("t")._repr_html_()
    assert html.count("<tr>") == 1 + MAX_ROWS
    assert "And 7 more." in html


def test_a_long_text_is_an_excerpt(user):
    user.record([{"role": "user", "content": "word " * 2000}], thread="t")
    html = user.transcript("t")._repr_html_()
    assert len(html) < 2000
    assert "characters left out" in html


def test_an_empty_result_says_so(user):
    assert user.facts() == []
    assert "Nothing." in user.facts()._repr_html_()


def test_a_column_shows_only_if_a_row_fills_it(user):
    user.remember("I live in Porto", key="home", at="2024-01-01")
    user.remember("I live in Oslo", key="home", at="2024-06-01")
    assert ">until<" not in user.facts()._repr_html_()
    assert ">2024-06-01<" in user.facts(as_of="2024-03-01")._repr_html_()
