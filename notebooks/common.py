"""What the notebooks share: a throwaway memory, the choice of model, and a way to watch."""

import atexit
import textwrap
import warnings
from collections.abc import Iterable
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import matplotlib.pyplot as plt
from IPython import get_ipython
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage

from keepwell_agent.testing import Script, ScriptedModel
from keepwell_graphs import models
from keepwell_graphs.settings import Settings
from keepwell_memory import Memory
from keepwell_memory.tables import Table

BLUE, ORANGE, GREY = "#2b6cb0", "#dd6b20", "#a0aec0"

warnings.filterwarnings("ignore", "IProgress not found")  # A text progress bar will do.
plt.rcParams.update({"axes.spines.top": False, "axes.spines.right": False})

# A notebook also saves each result as plain text, where a relation names its files by full path.
if shell := get_ipython():
    plain = shell.display_formatter.formatters["text/plain"]
    plain.for_type(Table, lambda table, printer, _: printer.text(f"<Table of {len(table)}>"))


def temporary_memory() -> Memory:
    """The real memory and embedder, in a folder that goes when the kernel stops."""
    folder = TemporaryDirectory()
    atexit.register(folder.cleanup)
    memory = Memory.open(folder.name)
    atexit.register(memory.close)
    return memory


def chat_model(*script: Script) -> BaseChatModel:
    """The configured endpoint's model, or else a scripted one. It says which."""
    with chdir(Path(__file__).parent.parent):  # Where .env is.
        settings = Settings.read()
        model: BaseChatModel | None = models.capable_model(settings)
    if model:
        print(f"The replies come from {settings.model}.")
        return model
    print("No endpoint is configured, so the model is scripted. All the rest is real.")
    return ScriptedModel(replies=script, then="(A scripted reply.)")


class Watcher(BaseCallbackHandler):
    """Keeps each prompt that a model is sent, whichever model it is."""

    def __init__(self) -> None:
        self.prompts: list[list[BaseMessage]] = []

    def on_chat_model_start(
        self, serialized: dict[str, Any], messages: list[list[BaseMessage]], **kwargs: Any
    ) -> None:
        self.prompts += messages


def show(messages: Iterable[BaseMessage]) -> None:
    for message in messages:
        calls = [f"calls {c['name']} {c['args']}" for c in getattr(message, "tool_calls", ())]
        lines = [*message.text.splitlines(), *calls]
        wrapped = [part for line in lines for part in textwrap.wrap(line, 90)]
        print(f"{message.type:>6} │", "\n       │ ".join(wrapped))
