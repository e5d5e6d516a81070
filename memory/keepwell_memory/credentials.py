"""Masking credentials, so that a pasted key is neither stored nor embedded."""

import re

MASK = "[credential removed]"

_TOKENS = (
    r"sk-(?=[\w-]{0,200}[A-Z\d])(?:[a-z\d]+-){0,2}[\w-]*[A-Za-z\d]{16}[\w-]*",  # OpenAI, Anthropic
    r"sk-(?:proj|ant|svcacct|admin|or)-[\w-]{16,}",
    r"[sr]k_(?:live|test)_\w{16,}|whsec_\w{24,}",  # Stripe
    r"gh[pousr]_\w{30,}|github_pat_\w{30,}|glpat-[\w.-]{19,}\w",
    r"(?:AKIA|ASIA)[A-Z\d]{16}\b",  # AWS
    r"AIza[\w-]{35}|ya29\.[\w.-]{30,}|GOCSPX-[\w-]{24,}",  # Google
    r"(?:xox[abeprs]|xapp)-[\w-]{10,}",  # Slack
    r"(?:hf|npm|gsk|r8|dop_v1|shpat|lsv2_\w\w)_[A-Za-z\d]{30,}\w*|(?:xai|pplx)-[A-Za-z\d]{40,}",
    r"pypi-AgE[\w-]{40,}|SG\.[\w-]{20,}\.[\w-]{30,}|hvs\.[\w-]{24,}|\d{8,10}:AA[\w-]{33}",
    r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*",  # JWT
)
# Each keeps what comes before the secret, as its first group.
_PATTERNS = [
    re.compile(
        r"()-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
        r"(?:(?:(?!-----)[\s\S]){0,20000}+-----END [A-Z ]{0,50}-----|(?:(?:\s|\\n)+[\w+/=]{20,})*)"
    ),
    re.compile(rf"(?<![\w-])()(?:{'|'.join(_TOKENS)})", re.ASCII),
    re.compile(r"(://[^\s:/@\[]{0,100}:)(?!\d{1,5}(?:[/?#,]|\s))\S{1,200}(?=@[\w\[])"),
    re.compile(r"(?i)([?&](?:password|pwd|secret|token|access_token|api_?key|sig)=)[^\s&\"'\[]+"),
    re.compile(r"(hooks\.slack\.com/services/|discord\.com/api/webhooks/)[\w/-]+"),
    re.compile(r"\b(Bearer |Authorization: Basic )(?=[A-Za-z-]*[\d=._])[\w.~+/=-]{16,}"),
    re.compile(
        r"""(?i)((?:secret_?access_?key|api[_-]?key|client_secret|accountkey|[_.]secret|[_.]token)"""
        r"""["']? ?[=:] ?["']?)(?=[a-z_./+-]*\d)[\w/+.-]{16,}=*"""
    ),
    re.compile(
        r"""((?i:(?:password|passwd|[_;]pwd) ?=(?!=)|_password:|password":)|PASSWORD:)"""
        r""" ?(?!["']?[$\[{])(?:"[^"\n]{1,200}"|'[^'\n]{1,200}'|[^\s;"'(]{4,}+(?!\())"""
    ),
]


def mask(text: str) -> str:
    for pattern in _PATTERNS:
        text = pattern.sub(rf"\1{MASK}", text)
    return text
