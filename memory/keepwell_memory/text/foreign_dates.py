"""Puts the dates of other languages into English, for dates.py to read. They only nudge a rank.

The names of months and weekdays come from CLDR, through Babel.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from keepwell_memory.process import forks
from keepwell_memory.text.terms import fold

LANGUAGES = "es pt fr it de nl sv pl tr id ru uk ar hi zh ja ko".split()
_PHRASES = {
    "day before yesterday": "anteayer|anteontem|avant-hier|l'altro ieri|vorgestern|eergisteren"
    "|позавчера|前天|一昨日|おととい|그저께",
    "yesterday": "ayer|anoche|ontem|hier soir|ieri|gestern|gisteren|igår|wczoraj|dün|kemarin|вчера"
    "|вчора|أمس|昨天|昨晚|昨日|昨夜|きのう|어제",
    "today": "hoy|hoje|aujourd'hui|oggi|heute|vandaag|idag|dzisiaj|bugün|hari ini|сегодня|сьогодні"
    "|اليوم|आज|今天|今日|오늘",
    "day after tomorrow": "pasado mañana|depois de amanhã|après-demain|dopodomani|übermorgen"
    "|послезавтра|后天|明後日|모레",
    "tomorrow": "(?<!la )(?<!esta )mañana|amanhã|demain|domani|(?<!heute )(?<!guten )morgen"
    "|imorgon|jutro|yarın|besok|завтра|غدا|明天|明日|내일",
    "last week": "上个?周(?![一二三四五六日])|上个?星期(?![一二三四五六日天])"
    "|先週(?!の?.曜)|지난 ?주",
    "this week": "这周|本周|今週|이번 ?주",
    "next week": "下个?周(?![一二三四五六日])|下个?星期(?![一二三四五六日天])"
    "|来週(?!の?.曜)|다음 ?주",
    "last month": "上个月|先月|지난 ?달",
    "next month": "下个月|来月|다음 ?달",
    "last year": "去年|昨年|작년",
    "this year": "今年|올해",
}
_UNITS = {
    "day": r"dias?|jours?|giorn[oi]|tag(?:en)?|dag(?:en|ar)?|dni|gun|hari|дн(?:я|еи)|день"
    r"|दिन|天|日|일",
    "week": r"semanas?|semaines?|settiman[ae]|wochen?|week|weken|veck\w+|tygodni\w*|hafta|minggu"
    r"|недел\w|हफ़्ते|सप्ताह|周|週間|주",
    "month": r"mes(?:es|e|i)?|mois|monat(?:en)?|maand(?:en)?|месяц\w*|महीने|个月|[かヶ]月|개월",
    "year": r"an(?:os?|s|nee|n[oi])?|jahr(?:en)?|jaar|год[ау]?|лет|साल|年|년",
}
_WHICH = {
    "last": r"pasad[oa]|passad[oa]|derniere?|scors[oa]|letzte[nrs]?|vergangene[nrs]?|vorige?"
    r"|afgelopen|forra|zesz[lł]\w+|gecen|lalu|прошл\w+|पिछले|上个?|先週の?|지난",
    "next": r"proxim[oa]|que viene|que vem|prochaine?|prossim[oa]|nachste[nrs]?|kommende[nrs]?"
    r"|volgende?|nasta|przysz[lł]\w+|gelecek|depan|следующ\w+|अगले|下个?|来週の?|다음",
    "this": r"est[ae]|nesta|cette|ce|quest[ao]|diese[nrs]?|deze|это[имт]|इस",
}
_BEFORE = "hace|ha|il y a|vor|قبل"
_AFTER = "fa|atras|geleden|sedan|temu|once|назад|पहले|前|전"
_NUMBERS = {
    "1": "una?|uma?|une|einer?|einem|一",
    "2": "dos|dois|duas|deux|due|zwei|twee|дв[ае]|दो|两|二",
    "3": "tres|trois|tre|drei|drie|три|तीन|三",
}
# A word's edge, which scripts without spaces needn't show.
_START, _END = r"(?<![a-zа-я])", r"(?![a-zа-я])"


Rule = tuple[str, str]
"""A pattern, and the English for it."""


def in_english(text: str) -> str:
    """The text folded, and with its dates as English has them."""
    text = fold(text)
    for hint, rules in _groups():
        if hint.search(text):
            for pattern, english in rules:
                text = _whole(pattern).sub(english, text)
    return text


@cache
def _whole(pattern: str) -> re.Pattern[str]:
    return re.compile(f"{_START}(?:{pattern}){_END}")


@cache
@forks.postponed()  # Importing Babel and reading its data both take locks.
def _groups() -> list[tuple[re.Pattern[str], list[Rule]]]:
    """The rules, in order. Most texts have no date, so each group is behind a quick hint."""
    from babel.dates import get_day_names, get_month_names

    in_figures = r"(?:(\d{4}) ?[年년] ?)?(\d\d?) ?[月월] ?(\d\d?) ?[日号일]", r" on \2/\3/\1 ymd "
    groups = {"[月월]": [in_figures]}
    groups |= {fold(words): [(fold(words), f" {english} ")] for english, words in _PHRASES.items()}
    for n, english in reversed(dict(get_month_names(locale="en")).items()):
        month = _names(get_month_names, n, LANGUAGES[:-3])
        groups[f"{month}|ymd|[月월]"] = _month_rules(n, month, english.lower())
    for n, english in get_day_names(locale="en").items():
        day = f"{_names(get_day_names, n, LANGUAGES)}|周{'一二三四五六日'[n]}"
        groups[day] = [*_which_rules(day, english.lower()), (day, f" on {english.lower()} ")]
    for english, unit in reversed(_UNITS.items()):
        which = _which_rules(unit, english) if english != "day" else []
        groups[unit] = [*_ago_rules(unit, english), *which]
    return [(re.compile(hint), rules) for hint, rules in groups.items()]


def _names(get: Callable[..., Any], key: int, languages: list[str]) -> str:
    """A pattern for a month's or a weekday's name in any of the languages, the longest first."""
    contexts = ("format", "stand-alone")
    found = {fold(get("wide", each, language)[key]) for language in languages for each in contexts}
    return "|".join(sorted(found, key=len, reverse=True))


def _month_rules(n: int, month: str, english: str) -> list[Rule]:
    year = r"(?:,? (?:de )?(\d{4}))?"
    return [
        (rf"on 0?{n}/(\d\d?)/(\d*) ymd", rf"{english} \1 \2"),
        (rf"(?<!\d)(?:(\d{{4}}) ?[年년] ?)?{n} ?[月월]", rf" in {english} \1 "),
        (rf"(\d\d?)(?:\.|er)? (?:de )?(?:{month}){year}", rf"\1 {english} \2"),
        (rf"(?:en|em|im|in|a|nel|de) (?:{month}){year}", rf"in {english} \1"),
    ]


def _ago_rules(unit: str, english: str) -> Iterator[Rule]:
    for count, number in {r"\1": r"(\d+)", **_NUMBERS}.items():
        yield f"(?:{_BEFORE}) (?:{number}) (?:{unit})", f" {count} {english}s ago "
        yield f"(?:{number}) ?(?:{unit}) ?(?:{_AFTER})", f" {count} {english}s ago "


def _which_rules(unit: str, english: str) -> list[Rule]:
    return [
        (f"(?:{words}) ?(?:{unit})|(?:{unit}) (?:{words})", f" {which} {english} ")
        for which, words in _WHICH.items()
    ]
