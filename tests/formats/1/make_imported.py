"""Makes imported.zip, for tests/memory/test_import_after_upgrade.py. Run it as make.py is run.

Each user of its store has imported the file of the same name, and forgotten what was said of lupus.
"""

import json
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile

from keepwell_memory import Memory
from keepwell_memory.imports import import_file

TEXTS = ["I keep bees.", "I have lupus.", "Thanks.", "Thanks."]


def messages(fields=lambda n: {}, texts=TEXTS):
    return [{"role": "user", "content": text, **fields(n)} for n, text in enumerate(texts)]


def time(n):
    return f"2024-03-0{n + 1}T09:00:00Z"


def blocks(n):
    return {"id": f"m{n}", "content": [{"type": "text", "text": {"value": TEXTS[n]}}]}


FILES = {
    "createdAt": messages(lambda n: {"createdAt": time(n)}),
    "createdAt with ids": messages(lambda n: {"id": f"m{n}", "createdAt": time(n)}),
    "ts in a named thread": messages(lambda n: {"thread": "t", "ts": 1709283600 + n}),
    "createdAt before timestamp": messages(
        lambda n: {"createdAt": time(n), "timestamp": 1709283600000 + n}
    ),
    "chat_id": messages(lambda n: {"chat_id": f"c{n // 2}", "at": time(n)}),
    "chat_id with ids": messages(lambda n: {"chat_id": f"c{n // 2}", "id": f"m{n}"}),
    "chat_id with ids that repeat": messages(lambda n: {"chat_id": f"c{n}", "id": n // 2}),
    "ID": messages(lambda n: {"ID": f"m{n}"}),
    "conversation": [{"sessionId": "s", "createdAt": time(0), "messages": messages()}],
    "conversation with an id": [
        {"id": 7, "chatId": "c", "title": "Life with lupus", "messages": messages()}
    ],
    "System": [{"role": "System", "content": "Be brief."}, *messages()],
    "blocks": messages(blocks),
    "credential": messages(texts=[TEXTS[0], "My lupus app has TOKEN=" + "9f86d081884c7d65" * 2]),
}

if __name__ == "__main__":
    with TemporaryDirectory() as folder, chdir(folder):
        with Memory.open("store") as memory:
            for name, records in FILES.items():
                Path(f"{name}.json").write_text(json.dumps(records))
                assert not import_file(memory, name, f"{name}.json").problems
                user = memory.user(name)
                [id] = [row["id"] for row in user.export() if "lupus" in row.get("text", "")]
                assert list(user.forget(id).ids) == [id]
        with ZipFile(Path(__file__).with_name("imported.zip"), "w", ZIP_DEFLATED) as archive:
            for file in "store/ledger.db", *sorted(Path().glob("*.json")):
                archive.write(file)
