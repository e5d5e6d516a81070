"""Writes reference.md from the docstrings: uv run docs/make_reference.py"""

import dataclasses
import inspect
import re
from pathlib import Path

from keepwell_agent import Context, Limits, client_tools, memory_tools
from keepwell_agent.judge import Claim, model_judge
from keepwell_agent.middleware import MemoryMiddleware
from keepwell_agent.tools import TOOLS
from keepwell_graphs import KeepwellStore, build_api, build_graph, build_upkeep, start_upkeep
from keepwell_memory import (
    Conversation,
    Digest,
    Document,
    Entity,
    Fact,
    Hit,
    KeyedValue,
    Memory,
    Message,
    Passage,
    Receipt,
    Relation,
    Status,
    Topic,
    Total,
    UserMemory,
    import_file,
)

PAGE = Path(__file__).with_name("reference.md")
HEAD = """# Reference

Generated from the docstrings by `uv run docs/make_reference.py`. The commands and settings are in
[their own page](commands.md).
"""


def function(name, it):
    signature = inspect.signature(it)
    bare = [
        p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"
    ]
    shown = re.sub(r"<function (?:\S+\.)?(\S+) at \w+>", r"\1", str(inspect.Signature(bare)))
    shown = re.sub(r"'[^']{60,}'", "...", shown).replace("<lambda>", "...")
    shown = re.sub(r"<class '\S+\.(\w+)'>", r"\1", shown)
    about, _, rest = (inspect.getdoc(it) or "").partition("Args:\n")
    arguments, _, returns = rest.partition("\n\nReturns:\n")
    arguments = re.sub(r"(?m)^    (\w[\w, ]*):", r"- `\1`:", arguments)
    parts = f"### `{name}`", f"`{name}{shown}`", about.strip(), arguments, returns.strip()
    return "\n\n".join(filter(None, parts))


def methods(kind, prefix):
    names = (name for base in kind.__mro__[:-1] for name in vars(base) if name[0] != "_")
    return [function(prefix + n, it) for n in names if callable(it := getattr(kind, n))]


def record(kind):
    source, rows = "".join(inspect.getsource(base) for base in kind.__mro__[:-1]), []
    for field in dataclasses.fields(kind):
        declaration = rf"(?m)^    {field.name}:.*\n(?:        .*\n)*(?:    \)\n)?"
        docstring = r'    """([^"]*(?:"(?!"")[^"]*)*)"""'
        about = re.search(declaration + docstring, source)
        default = "" if field.default is dataclasses.MISSING else f"`{field.default!r}`"
        rows.append(
            f"| `{field.name}` | {default} | {' '.join(about[1].split()) if about else ''} |"
        )
    return table(kind.__name__, rows)


def table(name, rows):
    return "\n".join([f"### `{name}`\n", "| Field | Default | Meaning |", "|---|---|---|", *rows])


def context():
    def row(name, field):
        default = repr(field.default) if len(repr(field.default)) < 40 else "prompts.SYSTEM"
        return f"| `{name}` | `{default}` | {field.description} |"

    return table("Context", [row(*each) for each in Context.model_fields.items()])


def page():
    graphs = build_graph, start_upkeep, build_upkeep, build_api, KeepwellStore, MemoryMiddleware
    sections = {
        "Graphs": [
            function(it.__name__, it) for it in (*graphs, memory_tools, client_tools, model_judge)
        ],
        "A run": [context(), record(Limits), record(Claim)],
        "The model's tools": ["\n".join(f"- `{it.__name__}`: {it.__doc__}" for it in TOOLS)],
        "The store": [*methods(Memory, "memory."), function("import_file", import_file)],
        "A user's memory": methods(UserMemory, "user."),
        "Records": map(
            record,
            (
                Hit,
                Message,
                Passage,
                KeyedValue,
                Digest,
                Fact,
                Relation,
                Entity,
                Topic,
                Total,
                Conversation,
                Document,
                Receipt,
                Status,
            ),
        ),
    }
    parts = (part for title, its in sections.items() for part in (f"## {title}", *its))
    return "\n\n".join([HEAD.strip(), *parts]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
