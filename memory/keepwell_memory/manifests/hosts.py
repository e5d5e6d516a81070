"""The hosts that a setting, a command or a configuration file names.

A value alone can't tell: `postgres` is a host in DB_HOST and a user in DB_USER. So each word is
judged with the nearest key, which is its variable, its flag, or the left of its `=` or `:`.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from keepwell_memory.text import names

# These match a key's words, in lower case with spaces between.
_NO_HOST = re.compile(
    r"(pass(word|wd|phrase)?|pwd?|secrets?|token|\bkeys?|apikey|salt|\bauth|credentials?|creds"
    r"|user(name)?|login|image|\btag|version)$"
)
_INBOUND = re.compile(
    r"\b(listen(ers?)?|bind|advertised?|cors|origins?$|jmx|rmi|allow(ed|list)?|whitelist"
    r"|trusted|no proxy|virtual ?host|vhost|letsencrypt|csrf|referr?er)\b"
)
_PUBLIC = re.compile(
    r"\b(public|external (ur[li]|host)|site|website|root url|homepage|canonical|docs?|help|terms"
    r"|documentation|privacy|license|logo|schema$|xmlns|href|issuer|audience|callback|redirect|link)\b"
    r"|^(app |base |server )?(url|host|host ?name)$"
)
_HOST = re.compile(r"((?<!local)(?<!\bg)hosts?|host ?names?|addrs?|address(es)?)( \d+)?$")
_ADDRESS = re.compile(
    r"\b(hosts?|addr|servers?|endpoints?|ur[li]s?|dsn|brokers?|nodes|seeds?|peers?|upstream|target"
    r"|connect|contact points|data source|service|svc)( (\d+|read|write|primary|replica|list))?$"
    r"|^(h|z|zv|vz|nc|nslookup|ping|curl|wget|replicaof|slaveof|source)$"
)

_NAME = r"[a-z0-9_][\w-]{0,62}(?:(?:\.[\w-]{1,63}){1,12}\.?)?"
_PLACE = re.compile(
    rf"({_NAME})(?::(\d{{0,5}}|\$[\w{{}}()]+)(?::\d+)?)?(/.*)?", re.IGNORECASE | re.ASCII
)
_URL = re.compile(r"""(?<![\w+])([\w+]+)://((?:(?![,;][\w+]+://|["'][,\]}\s])\S)*)""")
_NO_NETWORK = re.compile(r"file|unix|npipe|sqlite.*|s3a?|gs|classpath|vault|secret|env|urn|spiffe")
# Where a URL names a bucket or a database, a parameter may name the server.
_SERVER_PARAMETER = re.compile(
    r"[?&;](?:endpoint(?:_?url|_?override)?|host)=(?:\w+://)?(?:[^&;@]*@)?(\w[\w.-]*(?::\d+)?)",
    re.IGNORECASE,
)
_GO_OR_ORACLE_DSN = re.compile(r"(?<![^\s=])[^\s=]*(?:@(?:tcp)?\(|@//|:thin:@)([\w.-]+)\S*")
# A comment, a message, or an owner such as `postgres:999`.
_ASIDE = re.compile(r"(?<!\S)#.*|\b(echo|chown) [^;&|>\n]{0,500}+(?!>)")
_WORD = re.compile(
    r"""(?<![\w$.-])([\w.-]+)["']?(?:[ \t]*=[ \t]*|:[ \t]+|(?<=["']):)|([^\s"';\[\]]+)|[\n;]"""
)
_LOCAL = re.compile(
    r"(.*\.)?localhost(\.localdomain)?|127\..*|0\.0\.0\.0|.*\.docker\.internal|host-gateway"
    r"|true|false|yes|no|on|off|none|null|auto|\d+(\.\d+){0,2}"
)


class Mention(NamedTuple):
    host: str
    certain: bool
    """Whether it is a host even if nothing by that name is defined."""


def in_setting(key: str, value: str, owner: str) -> Iterator[Mention]:
    """The hosts in a setting of the service `owner`. With the key "", the value is a command."""
    key = _spell(key)
    if _INBOUND.search(key):
        return
    if _NO_HOST.search(key):
        # AUTH or USER may hold a service's URL. Being uncertain, it can't leak a secret.
        if _URL.match(value):
            yield Mention(of_url(value), False)
        return
    # To `wiki`, WIKI_HOST is the name that it is served under.
    is_own = key.endswith((" host", " url")) and key.rpartition(" ")[0] == _spell(owner)
    is_public = is_own or _PUBLIC.search(key)
    value = _ASIDE.sub("", _URL.sub(_without_secrets, value))
    value = _GO_OR_ORACLE_DSN.sub(r"tcp://\1", value)
    is_list = not re.search(r"[\w.][ \t\n]+\w", value) or key.endswith(("hosts", "addrs"))
    outer = key if is_list else ""
    nearest = outer
    prose = bool(key) and not is_list
    for match in _WORD.finditer(value):
        inner, word = match.groups()
        if inner or not word:
            nearest = _spell(inner) if inner else outer
            continue
        if not (_NO_HOST.search(nearest) or _INBOUND.search(nearest)):
            for part in word.split(","):
                if mention := _judge(part.strip("(){}"), nearest, prose and not nearest):
                    yield mention._replace(certain=False) if is_public else mention
        if word.startswith("-") or word in ("nc", "nslookup", "ping", "curl", "wget"):
            nearest = _spell(word)
        elif not word.endswith(","):
            nearest = outer


def of_url(url: str) -> str:
    """A URL's host in lower case, or nothing."""
    match = _URL.search(url)
    if not match:
        return ""
    place = _PLACE.fullmatch(_without_secrets(match).partition("://")[2].strip())
    return place[1].lower() if place else ""


def is_local(host: str) -> bool:
    return bool(_LOCAL.fullmatch(host))


@lru_cache(maxsize=4096)
def _spell(key: str) -> str:
    """A key's words, in lower case with spaces between."""
    return " ".join(names.words(key))


def _without_secrets(url: re.Match[str]) -> str:
    """A URL cut down to its scheme and its hosts. A password may hold `@` or `/`, unescaped."""
    scheme = url[1].lower()
    rest = re.split(r"[?;&][\w.]+=", url[2])[0]
    if not scheme.startswith(("http", "ws")):
        server = _SERVER_PARAMETER.search(unquote(url[2]))
        if server:
            scheme = "tcp"
            rest = server[1]
    if _NO_NETWORK.fullmatch(scheme):
        return " "
    if not (scheme.startswith("http") and re.match(r"[\w.-]+(:\d+)?/", rest)):
        rest = rest.rpartition("@")[2]
    if scheme == "dns":
        rest = rest.lstrip("/")
    hosts = re.split(r"""[/?#;"'<>\]\\|]""", rest)[0].rstrip(")").split(",")
    if "." in hosts[0] and re.search(r"^docs\.|/(docs?|wiki|blob|issues)\b", rest):
        scheme = "docs"
    listed = ",".join(f"{scheme}://{host}" for host in hosts if host)
    return listed if url[0].endswith(",") else listed + " "


def _judge(word: str, key: str, prose: bool) -> Mention | None:
    """The host that a word names, if any, going by its form and its nearest key."""
    scheme, _, word = word.rpartition("://")
    # A quorum member is `1@kafka:9093`, and SQL Server is `tcp:db`.
    word = re.sub(r"^(.*@(?=[\w.-]+:\d)|tcp:(?!\d))", "", word)
    place = _PLACE.fullmatch(word)
    if not place:
        return None
    host = place[1].lower().rstrip(".")
    port = place[2]
    path = place[3]
    if is_local(host) or not names.key(host):
        return None
    addressed = bool(_HOST.search(key) or _ADDRESS.search(key))
    if re.search(r"\.svc(\.|$)", host):
        certain = True
    elif scheme:
        on_the_web = scheme.startswith("http") and "." in host and not port
        certain = scheme != "docs" and not (on_the_web and prose)
    elif port and (addressed or len(port) > 2 or port == "80"):
        # Under a key that says nothing, `admin:1234` may still be a login.
        is_plain = len(key) > 1 and not any(map(_NO_HOST.search, key.split()))
        certain = addressed or (is_plain and port.isdigit() and len(port) > 3)
    elif addressed:
        # An address may be a street or a wallet, and a server may be a product.
        vague = key.endswith(("address", "addresses", "server", "servers", "endpoint"))
        certain = not path and ("." in host if vague else bool(_HOST.search(key)))
    else:
        return None
    # Inside a connection string, a plain `Host=` is the other end.
    return Mention(host, certain and (key in ("host", "url") or not _PUBLIC.search(key)))
