"""Env files, and the variables in Compose values. The process's environment is never read."""

import re
from collections import ChainMap
from collections.abc import Mapping
from io import StringIO
from pathlib import Path

from dotenv.parser import parse_stream

from keepwell_memory.manifests.documents import MAX_DEPTH, MAX_VALUE, BrokenError, Text, read_text

_TOKEN = re.compile(r"\$\$|\$([A-Za-z_]\w*)|\$\{(\w+)(:?[-+?])?|\}|[^$}]+|\$")
# A name and its delimiter, which may be a colon. A quoted value is passed over, with all its lines.
_ASSIGNMENT = re.compile(
    r"""^([ \t]*(?:export[ \t]+)?[\w.\[\]-]+[ \t]*)[=:]"""
    r"""([ \t]*(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')?)""",
    re.MULTILINE | re.DOTALL,
)


def read_raw_env(file: Path) -> dict[str, Text]:
    """An env file's values as they are written, with their quotes and dollar signs."""
    values = {}
    for number, line in enumerate(read_text(file).split("\n"), 1):
        name, equals, value = line.lstrip().partition("=")
        if equals and not name.startswith("#"):
            values[name] = Text(value).at(file, number)
    return values


def read_env(file: Path, given: Mapping[str, str]) -> dict[str, Text]:
    values: dict[str, Text] = {}
    for binding in parse_stream(StringIO(_ASSIGNMENT.sub(r"\1=\2", read_text(file)))):
        source = binding.original.string
        line = binding.original.line + source[: -len(source.lstrip())].count("\n")
        if binding.error:
            raise BrokenError(file, line, "this isn't NAME=value")
        if binding.key and binding.value is not None:
            value = Text(binding.value).at(file, line)
            literal = re.match(r"[^=]*=\s*'", source)
            known = ChainMap[str, str](given, values)  # type: ignore[arg-type]
            values[binding.key] = value if literal else interpolate(value, known)
    return values


def interpolate(text: Text, variables: Mapping[str, str]) -> Text:
    """The text with its variables filled in, as Compose does it.

    What is unset is empty, also with `:?`: it would come from the shell at deployment.
    """
    if "$" not in text:
        return text
    # For each `${` that is open: the result before it, its variable, and its operator.
    opened: list[tuple[str, str, str]] = []
    result = ""
    for token in _TOKEN.finditer(text):
        if token[1]:
            result += variables.get(token[1], "")
        elif token[2]:
            opened.append((result, token[2], token[3] or ""))
            result = ""
        elif token[0] == "}" and opened:
            before, name, operator = opened.pop()
            value = variables.get(name, "")
            is_set = bool(value) if ":" in operator else name in variables
            if operator.endswith("+"):
                value = result if is_set else ""
            elif operator.endswith("-") and not is_set:
                value = result
            result = before + value
        else:
            result += "$" if token[0] == "$$" else token[0]
        if len(result) > MAX_VALUE or len(opened) > MAX_DEPTH:
            raise text.error("its variables expand too far")
    if opened:
        raise text.error("a `${` isn't closed")
    return text.becomes(result)
