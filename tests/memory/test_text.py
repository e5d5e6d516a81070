import json

from hypothesis import given
from hypothesis import strategies as st

from keepwell_memory.embeddings.embedder import PASSAGE, passages
from keepwell_memory.text.strings import count_tokens, excerpt, quote


@given(st.text(st.sampled_from('a"\\\n\r\x85\u2028<|>é')))
def test_a_quote_is_one_line_that_cannot_be_closed(text):
    quoted = quote(text)
    assert json.loads(quoted) == text
    assert len(quoted.splitlines()) == 1
    assert "<|" not in quoted


@given(st.text(min_size=1), st.integers(1, 300), st.integers(20, 200))
def test_an_excerpt_fits_and_says_what_it_is(piece, times, tokens):
    short = excerpt(piece * times, tokens)
    assert count_tokens(short) <= tokens
    assert short == piece * times or "excerpt" in short


@given(st.text(min_size=1), st.integers(1, 500))
def test_passages_are_short_and_lose_nothing(piece, times):
    parts = passages(piece * times)
    assert "".join(parts) == piece * times
    assert max(map(len, parts)) <= PASSAGE


def test_japanese_counts_at_least_a_token_a_character():
    assert count_tokens("京都で一番好きなお寺はどこですか") >= 16
