"""Normalising is quadratic in a run of combining marks, so it must never be given a long one."""

import sys
import unicodedata
from itertools import groupby

import pytest

from keepwell_memory.text import names
from keepwell_memory.text.strings import normalize, stream_safe
from support import said, texts

PILE = "e" + "\u0301\u0316" * 25_000
LONGEST = 64
"""Thirty characters of two marks each, and those of the letter before them."""


def longest_run(text):
    decomposed = "".join(unicodedata.normalize("NFKD", character) for character in text)
    runs = groupby(decomposed, lambda character: unicodedata.combining(character) > 0)
    return max((len(list(run)) for is_mark, run in runs if is_mark), default=0)


def test_no_character_makes_a_long_run():
    for character in map(chr, range(sys.maxunicode + 1)):
        if unicodedata.combining(unicodedata.normalize("NFKD", character)[0]):
            assert longest_run(stream_safe(character * 100)) <= LONGEST, hex(ord(character))


@pytest.mark.parametrize("text", ["Vie\u0302\u0323t Nam", "ｶﾞｷﾞ", "བསྒྲུབས", "e" + "\u0301" * 30])
@pytest.mark.parametrize("form", ["NFC", "NFKC", "NFKD"])
def test_ordinary_text_is_normalised_as_usual(form, text):
    assert normalize(form, text) == unicodedata.normalize(form, text)


def test_names_that_differ_after_a_long_run_stay_apart():
    assert names.key(PILE[:100] + "\u0300") != names.key(PILE[:100] + "\u0302")


def test_a_pile_of_marks_is_stored_as_it_is_and_never_normalised_whole(ana, monkeypatch):
    usual = unicodedata.normalize

    def checked(form, text):
        assert len(text) == 1 or longest_run(text) <= LONGEST
        return usual(form, text)

    monkeypatch.setattr(unicodedata, "normalize", checked)
    ana.record([said(PILE, id="m1"), said(PILE, role="assistant")])
    ana.relate(PILE[:500], "CALLS", "db")
    assert texts(ana.recall(PILE)) == [PILE, PILE]
    assert ana.entity(PILE[:500]).name == PILE[:500]
    assert ana.context(PILE)
    assert "m1" in ana.forget("m1").ids
