import re
import runpy
from unittest.mock import patch

import pytest
from typer.main import get_command

from keepwell_agent.testing import ScriptedModel
from keepwell_graphs.cli.commands import app
from keepwell_graphs.settings import Settings
from keepwell_memory.recall import ranking, signals
from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.name)
def test_a_pages_examples_run_one_after_another(page, memory):
    names = {"memory": memory, "model": ScriptedModel(then="Noted.")}
    with patch.dict(signals.SIGNALS), patch.dict(ranking.CHOSEN):  # The tutorial adds to these.
        for code in examples(page):
            exec(code, names)


def test_every_command_option_and_setting_is_in_the_manual():
    manual = (ROOT / "docs" / "commands.md").read_text(encoding="utf-8")
    for name, command in get_command(app).commands.items():
        row = next(
            line for line in manual.splitlines() if f"`keepwell {name}" in line and "|" in line
        )
        for each in (command, *getattr(command, "commands", {}).values()):
            options = {opt for param in each.params for opt in param.opts if opt.startswith("--")}
            assert {o for o in options - {"--user", "--json"} if o not in row} == set(), name
    for name, field in Settings.model_fields.items():
        assert f"`{field.validation_alias or 'KEEPWELL_' + name.upper()}`" in manual


def test_the_reference_is_up_to_date():
    script = runpy.run_path(ROOT / "docs" / "make_reference.py")
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"]()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_compose_yaml_is_well_formed(ana):
    assert ana.ingest(ROOT / "compose.yaml").entities == ["postgres", "chroma", "redis"]
