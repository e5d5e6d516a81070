"""A query's language, as far as keyword search needs it: its empty words, and its endings.

Only queries are read this way. The index keeps every word, so a wrong guess hides no message.
"""

import re
from collections.abc import Callable

import regex
import Stemmer

from keepwell_memory.text.terms import STOP_WORDS, fold, terms_of

_EMPTY = {
    "spanish": """a al como con cual cuales cuando cuanto cuantos de del donde el ella en es esta
        fue ha han he la las le lo los me mi mis o para por que quien se son su sus te un una y""",
    "portuguese": """a ao as com como da das de do dos e ela ele em eu foi meu minha na no o onde os
        ou para por qual quais quando quanto quantos que quem se seu sua tem um uma""",
    "french": """a ai au aux avec ce combien comment d dans de des du elle en est et il j je l la le
        les ma mes mon ou par pour qu quand que quel quelle quels qui sa se ses son sur t un une""",
    "italian": """a al che chi come con cosa da del della di dove e gli ha ho i il in la le lo mi
        mia mio nel per qual quale quando quanti quanto si sono su sua suo un una""",
    "german": """am an auf bei das dem den der des die du ein eine einen er es fur habe haben hat
        ich im in ist mein meine meiner mich mir mit sein seine sich sie sind und von wann war warum
        was welche welcher welches wer wie wo zu zum""",
    "dutch": """aan de die dat een en heb heeft het hij hoe hoeveel ik in is je met mijn naar op te
        van voor waar wanneer was wat welke wie ze zijn""",
    "swedish": "att av den det en ett for han har hon hur i jag med min nar och om pa som vad var",
    "polish": "co czy do gdzie i jak jaki jakie jest kiedy kto ma moj moja na o sie to w z ze",
    "turkish": "ben benim bir bu da de hangi icin ile kac kim mi mu nasil ne nedir nerede ve",
    "indonesian": "apa berapa dan dari dengan di ini itu kapan ke mana saya siapa untuk yang",
    "russian": """а был была было в где для его ее и из к как какая какие какои когда кто ли меня
        мне мои моя на не о он она по почему с сколько у что это я""",
    "arabic": "اين ان الى التي الذي عن على في كم كيف ما ماذا متى مع من هل هو هي",
    "hindi": "और कब कहाँ का कि किस की के कैसे को कौन क्या था थी ने पर में मेरा मेरी मैं से है हैं",
}
EMPTY_WORDS = {"english": STOP_WORDS | {"many", "much"}} | {
    k: frozenset(fold(v).split()) for k, v in _EMPTY.items()
}
# In scripts without spaces, grammar and question words.
_PARTICLES = regex.compile(
    r"什么时候|为什么|什么|怎么样?|哪[里些个]?|多少|[的了吗呢吧是]|何"
    r"|(?<=[\p{Han}\p{Katakana}\p{Latin}ー])\p{Hiragana}+"
)
_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+(?:[-._/:][\p{L}\p{N}]+)*")
_ENGLISH = re.compile(r"\b(?:[Tt]he|and|[Yy]ou|with|that|[Ww]hat|have|for|[Ii]t|I)\b")

Stem = Callable[[str], str]


def language_of(text: str) -> str:
    """The language whose empty words a text has most of. In a tie, English."""
    words = _WORD.findall(fold(text))
    return max(EMPTY_WORDS, key=lambda name: sum(word in EMPTY_WORDS[name] for word in words))


def search_terms(text: str, language: str) -> list[str]:
    """A text's distinct terms, without those that only hold the sentence together."""
    empty = EMPTY_WORDS[language]
    telling = _WORD.sub(lambda word: "" if word[0] in empty else word[0], fold(text))
    return list(dict.fromkeys(terms_of(_PARTICLES.sub(" ", telling)) or terms_of(text)))


def stemmer(language: str) -> Stem | None:
    """A language's stemmer. None for English, in which all terms are stemmed already."""
    return None if language == "english" else Stemmer.Stemmer(language, 0).stemWord


def is_english(text: str) -> bool:
    """Whether a text is plainly English, by a look quick enough for every message of a history."""
    return _ENGLISH.search(text) is not None
