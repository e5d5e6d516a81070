"""Masking credentials, so that a pasted key is neither stored nor embedded.

A name such as `API_KEY` only says where to look. The form of the value decides whether it goes.
"""

import re
import string
from bisect import bisect_left
from collections.abc import Iterator
from enum import IntEnum

MASK = "[credential removed]"


class Form(IntEnum):
    """How much a value looks like a secret."""

    HARMLESS = 0  # Code, a template or a placeholder.
    WORDS = 1  # swordfish
    MIXED = 2  # hunter2
    RANDOM = 3  # 9f86d081884c7d65


_ESCAPE = re.compile(r"\\(?=[_*-])")
"""The backslash that editors put before `_`, `*` and `-` when they save Markdown."""


def mask(text: str) -> str:
    """The text, with `MASK` in place of each credential."""
    text = _PRIVATE_KEY.sub(MASK, text)
    # Credentials are found in the text without its escapes, and masked in the text with them.
    bare = _ESCAPE.sub("", text)
    escapes = [found.start() - n for n, found in enumerate(_ESCAPE.finditer(text))]
    kept = []
    position = 0
    for span in sorted([*_by_format(bare), *_by_place(bare), *_by_name(bare)]):
        start, end = (at + bisect_left(escapes, at) for at in span)
        if start >= position:
            kept += [text[position:start], MASK]
        position = max(position, end)
    return "".join([*kept, text[position:]])


# Credentials that have a format of their own

_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
    r"(?:(?=(?:(?!-----)[\s\S]){0,300}?[A-Za-z\d+/]{20})"
    r"(?:(?!-----)[\s\S]){0,20000}+-----END [A-Z ]{0,50}-----|(?:(?:\s|\\n)++[\w+/=]{20,})+)"
)
_FORMATS = (
    r"sk-(?=[\w-]{0,200}[A-Z\d])[\w-]*?[A-Za-z\d]{16}",  # OpenAI, Anthropic
    r"sk-(?:proj|ant|svcacct|admin|or)-[\w-]{16,}",
    r"[sr]k_(?:live|test)_\w{16,}|whsec_\w{24,}",  # Stripe
    r"gh[pousr]_\w{30,}|github_pat_\w{30,}|glpat-[\w.-]{19,}\w",
    r"(?:AKIA|ASIA)[A-Z\d]{16}\b",  # AWS
    r"AIza[\w-]{35}|ya29\.[\w.-]{30,}|GOCSPX-[\w-]{24,}",  # Google
    r"(?:xox[abeprs]|xapp)-[\w-]{10,}",  # Slack
    r"(?:hf|npm|gsk|r8|dop_v1|shpat|lsv2_\w\w)_[A-Za-z\d]{30,}|(?:xai|pplx)-[A-Za-z\d]{40,}",
    r"pypi-AgE[\w-]{40,}|SG\.[\w-]{20,}\.[\w-]{30,}|hvs\.[\w-]{24,}|\d{8,10}:AA[\w-]{33}",
    r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.",  # JWT
)
_TOKEN = re.compile(rf"(?<![\w-])(?:{'|'.join(_FORMATS)})[\w-]*", re.ASCII)
_STAND_IN = re.compile(r"(?i)x{8}|(?:^|[_-])your[_-]|[_-]here\b")


def _by_format(text: str) -> Iterator[tuple[int, int]]:
    return (token.span() for token in _TOKEN.finditer(text) if not _STAND_IN.search(token[0]))


# Credentials that have a place of their own. Each pattern has the least form that goes there.

_PLACES = [
    (re.compile(pattern, re.ASCII), least)
    for pattern, least in (
        (r"""://[^\s:/@\["']{0,100}:(?!\d{1,5}[/?#,\s])([^\s"]{1,200})@[\w\[${]""", Form.WORDS),
        (
            r"""curl(?<!\wcurl) (?:\\\n|(?!curl ).)*?(?:-u|--user) ["']?[\w.@-]++:([^\s"'`]++)""",
            Form.WORDS,
        ),
        (r"""mysql\w{0,5} (?:(?!mysql).)*?(?<= )-p(?!\d+:)["']?([^\s"'`]++)""", Form.MIXED),
        (r"IDENTIFIED (?:WITH \w+ )?BY '([^'\n]++)'", Form.WORDS),
        (r"PASSWORD '([^'\n]++)'", Form.WORDS),
        (r"hooks\.slack\.com/services/([\w/-]++)", Form.RANDOM),
        (r"discord\.com/api/webhooks/([\w/-]++)", Form.RANDOM),
        (r"Bearer ([\w.~+/=-]*[\w=])", Form.RANDOM),
    )
]


def _by_place(text: str) -> Iterator[tuple[int, int]]:
    for pattern, least in _PLACES:
        yield from (found.span(1) for found in pattern.finditer(text) if _form(found[1]) >= least)


# Values that are given to a name

_ASSIGNMENT = re.compile(
    r"""
    (?=[pstkac])(?P<name>(?:pass|pw|secret|sig|salt|token|key|auth|cred)[\w-]{0,40}+)
    (?:
        (?:\\?["'`]\]?|\*\*)?
        (?:
            (?::\ ?[&\w.\[\]|?\ ]{1,30}?|\ string)\ =\ (?=b?["'`])  # password: str = "
          | ,?\s{1,40}"?value"?[:=]\ ?                              # Kubernetes, .NET
          | [\ \t]{0,40}(?:=>|:=|\?=|:-|=(?!=)|:(?!:)(?:\*\*)?|>(?=[^<\s]{1,200}</))[\ \t]{0,40}
          | (?P<loose>(?:\(|,|\ (?:\|\||\?\?|===?))\ ?(?=["'])|\ is:?\ |\ )
        )
    )
    (?:(?:basic|bearer|token)\ (?=[\w+/-]{12}) | (?:\[\]byte)?\((?=["']) | ["']{2}(?=["']\w))?
    """,
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)
_QUOTED = re.compile(
    r"""[bfru]?(\\?"|'|`)(?![\s),;\]])(?P<value>(?:(?!\1)(?:\\.|.))++)\1(?![\w\[])""", re.ASCII
)
# It takes in few `=`, `:` and `>`, or every name in `key=key=key=...` would read to the end.
_BARE_PART = r"""(?:(?![,;&](?:[A-Za-z][A-Za-z_ ]{1,30}[=:,)]|[\s&])|</|["'`\\=:>])[!-~À-ɏ])*+"""
_BARE = re.compile(
    rf"""(?P<unclosed>["'])?(?=\S)(?P<value>{_BARE_PART}(?:[=:>]{_BARE_PART}){{0,4}})""", re.ASCII
)
# A call, an index, a collection or a generic type.
_CALL = re.compile(
    r"(?:[*&!@$]?[A-Za-z_]\w*+(?:(?:[?!]?\.|::|->)\w++)*+!?|\$)?"
    r"(?:[(\[{](?:.{0,200}?[)\]}]|\s|\Z)|<[\w ,]{1,60}>)",
    re.ASCII,
)
# `$name`, `:name`, `config.db.login` and the like.
_REFERENCE = re.compile(
    r"[*&!@$:][A-Za-z_][\w.:]*|[A-Za-z_$]\w*(?:(?:[?!]?\.|::|->)[A-Za-z_]\w*)+!?"
)
_NAME_CHARACTERS = string.ascii_letters + string.digits + "_-"
_NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")

# These read a name as its words in lower case, with spaces between.
_PASSWORD_NAME = re.compile(r"pass(?:word|wd|phrase)$")
_SECRET_NAME = re.compile(r"(?:\b(?:db)?pass|\bpw|pwd|secret|(?:secret|api) ?key)$")
_KEY_NAME = re.compile(
    r"(?:pass(?:word|wd|phrase)|dbpass|pwd|secret|token|(?<!mon|don|tur|hoc|hot)key"
    r"|\b(?:pass|pw|auth|authorization|cred|credential|salt|sig))s?\b"
)
_PUBLIC_NAME = re.compile(
    r"\b(?:public|pub|cache|idempotency|primary|foreign|partition|sort|row|object|page) (?:key|tok)"
    r"|\b(?:u?u?id|hash|sha|md|checksum|digest|fingerprint|commit|name|path|file|url|address"
    r"|pattern|regex|chars|alphabet)$"
)


def _by_name(text: str) -> Iterator[tuple[int, int]]:
    done = 0
    for assignment in _ASSIGNMENT.finditer(text):
        if assignment.end() >= done and (span := _secret_after(assignment)):
            done = span[1]
            yield span


def _secret_after(assignment: re.Match[str]) -> tuple[int, int] | None:
    """Where an assignment's value is, if it is a secret."""
    text = assignment.string
    start, end = assignment.span("name")
    earlier = text[max(start - 60, 0) : start]
    before = earlier.rstrip(_NAME_CHARACTERS)
    name = earlier[len(before) :] + assignment["name"]
    between = text[end : assignment.end()]
    least = _least_secret(before, name, assignment["loose"])
    if least is None:
        return None

    if quoted := _QUOTED.match(text, assignment.end()):
        at = quoted.start("value")
        value = quoted["value"]
    elif bare := _BARE.match(text, assignment.end()):
        at = bare.start("value")
        value = bare["value"].rstrip(".,;:?)]}")
        is_noise = re.search(r".[#%^@!*$]", value) and _is_random(value)
        if _CALL.match(text, at) and not is_noise:
            return None
        after = text[at + len(value) : at + len(value) + 40]
        if bare["unclosed"] or _may_be_code(before, name, between, value, after):
            least = Form.RANDOM
    else:
        return None

    is_row_key = name.lower() == "key" and "api" not in before[-4:].lower() and _UUID.match(value)
    if is_row_key or _form(value) < least:
        return None
    return at, at + len(value)


def _least_secret(before: str, name: str, loose: str | None) -> Form | None:
    """The least form that is a secret under this name. People choose passwords, but not keys.

    `loose` is what follows the name, if that isn't a sure sign of an assignment.
    """
    words = " ".join(_NAME_WORD.findall(name)).lower()
    if _PUBLIC_NAME.search(words) or not _KEY_NAME.search(words):
        return None
    if loose == " " and name.isalpha() and name[1:].islower():
        return None  # Prose, as in "signed with the key 4AEE18F83AFDEB23".
    is_flag = name.startswith("--")
    is_setting = name.isupper() and "," in (loose or "")
    is_noun = name == "pass" and re.search(r"\w $", before)  # As in "boarding pass".
    if is_noun or (loose and not is_flag and not is_setting):
        return Form.RANDOM
    if _PASSWORD_NAME.search(words) or name.endswith(("_PASS", "_PWD")):
        return Form.MIXED if loose else Form.WORDS
    return Form.MIXED if _SECRET_NAME.search(words) else Form.RANDOM


def _may_be_code(before: str, name: str, between: str, value: str, after: str) -> bool:
    """Whether a value without quotes could be a variable, a type, or a word of a sentence."""
    if _REFERENCE.fullmatch(value):
        return True
    if not re.fullmatch(r"[^\W\d][\w-]*", value):
        return False
    in_a_list = before.endswith((";", "?", "&")) or re.match(r"[;&]\w", after)
    if between == "=" and (in_a_list or name.startswith("--")):  # A connection string, or a flag.
        return False
    if after.startswith((",", ";", ")", "}", " }")):
        return True
    ends_the_line = re.match(r" *(?:[#\r\n]|\Z)", after)
    if name.isupper() and (between == "=" or (between == ": " and ends_the_line)):  # .env, YAML
        return False
    return "_" in value or not re.search(r"\d", value)


# The form of a value

_UUID = re.compile(r"(?i)[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}")
_TEMPLATE = re.compile(
    r"\$\{[\w.]+[}:]|\$\([a-z]+[ )]|\{\{|\{[\w.\[\]'\"()]*\}|%\(\w+\)s|<[\w -]+>|\.\.\.|…"
    r"|\[credential|^(?:%\w+%?|\$\d+|\[.*\]|<[a-z]+|<.*>|\+.*\+|\^.*\$|[|>][-+]?)$"
    r"|^required\||^\d{1,3}[./-]\d{1,3}[a-z%]{0,2}$"  # A rule of validation, or a measure.
)
_PATH_OR_HASH = re.compile(
    r"^(?:[a-z+]+://|arn:|~/|\.+/|/[a-z]+(?:/|$)|[A-Z]:\\|0x[\da-fA-F]{40}$)"
    r"|^(?:\$2[aby]\$|\$argon2|pbkdf2[:_]|scrypt:|sha\d{1,3}[:-])"
    r"|\.(?:pem|key|crt|json|ya?ml|txt|csv|png|jpe?g|pdf)$"
)
# A word list that only ever spares a value.
_PLACEHOLDER = re.compile(
    r"pass|pwd|secret|token|key|your|example|sample|dummy|test|fake|change|replace|placeholder"
    r"|redacted|hash|required|invalid|incorrect|wrong|confirm|x{3}"
    r"|^(?:none|null|nil|undefined|true|false|str|string|text|bytes|any|optional|queue|foo|bar|abc"
    r"|pw|user|admin|root|guest|postgres|mysql|short|weak|hidden)$"
)
_HEX = re.compile(r"(?i)(?=\d{0,30}[a-f])(?=[a-f]{0,30}\d)[\da-f]{16}")
# Such as `user:42:2024-05-01`, but not the groups of a licence key.
_SHORT_PARTS = re.compile(r"(?!(?:\w{4,}-){3,}\w{4,}$)[^\W_]{0,8}(?:[_./:#-][^\W_]{0,8}){2,}")
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_PRONOUNCEABLE = re.compile(r"(?i)(?=.*[aeiouy])(?!.*[^aeiouy]{5})(?!.*[jqxz].*[jqxz])[a-z]{3,}")


def _form(value: str) -> Form:
    value = value[:300]
    if len(value) < 4 or len(set(value)) < 3:
        return Form.HARMLESS
    if _STAND_IN.search(value) or _TEMPLATE.search(value) or _PATH_OR_HASH.search(value):
        return Form.HARMLESS
    if any(map(_is_random, value.split())):
        return Form.RANDOM
    # Counting, as in `password123`, adds nothing to a word.
    words = re.sub(r"(?<!\d)(?:[12]|1234?5?6?7?8?9?0?)$", "", value)
    is_words = re.fullmatch(
        r"\$?(?:[^\W\d]|[ .,:'/|-])*|[^\W\d]+(?: \S+){2,}|[A-Z][a-z]+ [a-z]+[?!]", words
    )
    if not words or (is_words and _PLACEHOLDER.search(words.lower())):
        return Form.HARMLESS
    is_variable = re.fullmatch(r"\$[A-Z_]+\d?|\$[a-z_]+|[A-Z][A-Z\d]*(?:_[A-Z]+)+", value)
    is_label = is_words and (not value.isascii() or (" " in value and not value.islower()))
    if is_variable or is_label or not any(map(str.isalnum, value)):
        return Form.HARMLESS
    return Form.WORDS if is_words and words == value else Form.MIXED


def _is_random(value: str) -> bool:
    """Whether a value is long, and doesn't read as words. `base64EncodedKey2` reads as words."""
    if len(value) < 12 or not value.isascii():
        return False
    if _UUID.search(value) or _HEX.search(value):
        return True
    if _SHORT_PARTS.fullmatch(value) or (value.isdigit() and len(value) < 24):
        return False
    # Random text changes often between cases and digits, and its runs of letters can't be said.
    pieces = _PIECE.findall(value)
    noise = sum(len(piece) for piece in pieces if not _PRONOUNCEABLE.fullmatch(piece))
    is_choppy = len(value) < 3.2 * len(pieces) or len(re.findall(r"\d[A-Za-z]", value)) >= 3
    return noise >= 7 and (is_choppy or noise >= 0.45 * len(value))
