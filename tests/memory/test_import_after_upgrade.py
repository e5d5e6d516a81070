"""A file that 0.1.0 imported is imported again. formats/1/make_imported.py has the files."""

import json
from pathlib import Path
from zipfile import ZipFile

import pytest

from keepwell_memory import Memory, import_file
from support import ROOT, said, texts

ARCHIVE = ROOT / "tests" / "formats" / "1" / "imported.zip"
with ZipFile(ARCHIVE) as archive:
    USERS = [Path(name).stem for name in archive.namelist() if name.endswith(".json")]


@pytest.fixture
def memory(tmp_path):
    with ZipFile(ARCHIVE) as archive:
        archive.extractall(tmp_path)
    with Memory.open(tmp_path / "store") as opened:
        yield opened


@pytest.mark.parametrize("user", USERS)
def test_nothing_is_doubled_and_nothing_forgotten_is_back(memory, user):
    before = list(memory.user(user).export())
    imported = import_file(memory, user, f"{user}.json")
    assert (imported.new, imported.problems) == (0, [])
    assert list(memory.user(user).export()) == before


@pytest.mark.parametrize("user", USERS)
def test_a_longer_file_adds_only_what_is_new(memory, user):
    records = json.loads((file := Path(f"{user}.json")).read_text())
    messages = records[0].get("messages", records)
    messages.append(messages[-1] | said("I sold the honey.", id="new"))
    file.write_text(json.dumps(records))
    assert [import_file(memory, user, file).new for _ in range(2)] == [1, 0]
    assert "I sold the honey." in texts(memory.user(user).recall("honey"))
    assert "lupus" not in str(list(memory.user(user).export()))


def test_another_user_gets_the_whole_file_with_its_fields_read(memory):
    assert import_file(memory, "ana", "chat_id.json").new == 4
    assert memory.user("ana").threads() == ["c0", "c1"]
