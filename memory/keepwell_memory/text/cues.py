"""What the wording of a message or a query gives away. English only. They add to what the
embedder's probes find in any language."""

import re

from keepwell_memory.text.terms import terms_of


def _cue(pattern: str) -> re.Pattern[str]:
    """A pattern of whole words, for lower-case text. An apostrophe may be curly or missing."""
    return re.compile(rf"\b(?:{pattern})\b".replace("'", "['’]?"))


# In a message
PREFERS = _cue(
    r"prefer\w*|avers\w+|dislike\w*|hate|detest|avoid|refuse|allerg\w+|intoleran\w+|\w*phobia"
    r"|vegan|vegetarian|pescatarian|halal|kosher|c[o]?eliac|diabet\w+|sensitivity|fear of"
    r"|afraid of|not (?:a fan|interested|comfortable)|no interest|steer clear|^always|^never"
    r"|i (?:\w+ly )?(?:can't|cannot|don't|do not|won't|will not|never|only) (?:\w+ly )?"
    r"(?:have|eat|drink|stand|like|enjoy|use|wear|want|tolerate|consume|buy|watch|listen|do)"
    # A restriction is often told by what happens.
    r"|hives|anaphyla\w+|epi-?pen|(?:bad|severe|nasty) reactions?|react (?:\w+ly )?to|off.limits"
    r"|(?:gives?|makes?|sends?|puts?|lands?|leaves?) me (?:\w+ ){0,3}(?:sick|ill|nause\w+|dizzy"
    r"|throw up|swell|rash|migraines?|headaches?|heartburn|cramps|bloated|wheeze|itch\w*|hospital)"
    r"|(?:upsets?|triggers?|irritates?) my|disagrees? with me"
    r"|(?:doesn't|don't) agree with me|(?:gluten|dairy|nut|lactose).free|teetotal"
    r"|i(?:'m| am) not (?:allowed|supposed)|(?:stay|keep) (?:away from|off)"
)
DID = _cue(r"(?:i|we) (?:\w+ )?(?:\w+ed|went|got|had|took|made|saw|bought|met|won|found)")
TIME = _cue(
    r"yesterday|today|tonight|tomorrow|ago|last|next|recently|since|weekend|(?:week|month|year)s?"
    r"|(?:mon|tues|wednes|thurs|fri|satur|sun)day|20\d\d|january|february|march|april|june|july"
    r"|august|september|october|november|december"
)

# In a fact, with its key
_LASTING = _cue(
    r"allerg\w+|intoleran\w+|c[o]?eliac|diabet\w+|asthma|epilep\w+|born|birth\w*|name[ds]?"
    r"|blood|native|grew up|graduated|died|handed"
)
_CHANGEABLE = _cue(
    r"lives?|living|moved|home|city|address|works?|working|job|employer|currently|now|plans?"
    r"|planning|studying|drives?|dating|years old|age|weighs?|takes|taking|phone|project"
)

# In a query
ADVICE = _cue(
    r"recommend\w*|suggest\w*|should|advice|ideas?|options?|looking for|find me|restrictions?"
    r"|preferences?|^(?:book|order|pick)|(?:where|what) can't (?:i|we)"
    "|tips?|best|good|help me|ways|plan|what are some"
    "|(?:how do|(?:how|where|what) (?:can|could|would)) (?:i|we|you)"
    "|(?:can|could) you(?! explain| define| translate)"
)
ASKER = _cue("i|me|my|we|us|you|some|^(?:suggest|recommend|plan|book|order|pick|any)")
PAST = _cue(r"did|was|were|have i|had|happened|summar\w+|we've|conversations?")
ASSISTANT = _cue(
    r"(?:did|have|had) you|your (?:\w+ )?(?:answer|reply|advice|recommendation|suggestion)s?"
    r"|you(?:'ve| have)? (?:\w+ )?(?:said|told|gave|wrote|made|found|sent|\w{3,}[^e]ed)"
    r"|(?:previous|earlier|last) (?:chat|conversation)|we (?:discussed|talked)|assistant|summar\w+"
)
AHEAD = _cue(
    r"(?:com(?:es?|ing)) up|upcoming|ahead|calendar|schedule\w*|diary|agenda|planned|plans"
)
WHEN = _cue("when|how long|(?:what|which) (?:year|month|day|date)")
OWN = _cue(
    "my|mine|our|(?:am|did|have|had|was) (?:i|we)|i'm|i am"
    r"|(?:who|what|which|where|when|how many|how much)(?: \w+){0,3} do (?:i|we)"
    "|^do (?:i|we)|remember|remind"
)
ABOUT_ME = _cue(
    r"about (?:me|myself)|who (?:am i|i am)|(?:know|remember) me|my profile|in your memory"
    r"|do you (?:\w+ )?(?:remember|recall)(?!.*\b(?:we|our|i)\b)"
)
_SO_FAR = _cue(
    r"leave off|our (?:last |previous )?(?:chat|conversation)s?"
    r"|(?:we|i)(?:'ve| have)? (?:last |just |been )?(?:talk|discuss|chat|tell|told|say|said)\w*"
)
_NO_TOPIC = frozenset(
    terms_of(
        """know remember recall memory tell told talk discuss chat say said leave learned profile
        conversation last time far earlier previously recently everything anything thing still
        summarise summarize list hi hello hey please myself"""
    )
)
_FOLLOWS = _cue(r"^(?:and|but|so|also|then|what about|how about|what else)")
_POINTS_BACK = _cue("he|him|his|she|her|they|them|their|it|its|that|those|there|one")


def is_changeable(text: str, key: str | None) -> bool:
    """Whether a fact may stop being true without anyone saying so."""
    words = f"{text} {key or ''}".lower().replace("_", " ")
    return bool(key or _CHANGEABLE.search(words)) and not _LASTING.search(words)


def is_open(text: str) -> bool:
    """Whether a query asks for whatever is remembered, like "what do you know about me?"."""
    return bool(ABOUT_ME.search(text) or _SO_FAR.search(text)) and {*terms_of(text)} <= _NO_TOPIC


def is_follow_up(text: str) -> bool:
    """Whether a message means little without the turn before it, like "and what about her?"."""
    term_count = len(terms_of(text[:1000]))
    text = text.lower().strip()
    if term_count > 3 or is_open(text):
        return False
    return term_count == 0 or bool(_FOLLOWS.match(text) or _POINTS_BACK.search(text))
