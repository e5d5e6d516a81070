"""What is remembered, and how it is found. No language model is needed for either."""

from keepwell_memory.checklist import Checklist
from keepwell_memory.embeddings.minilm import MiniLM
from keepwell_memory.errors import (
    InvalidInputError,
    KeepwellError,
    LimitError,
    NotFoundError,
    SetupError,
    StoreError,
)
from keepwell_memory.ingest.origins import Report
from keepwell_memory.ledger.transaction import Stamp
from keepwell_memory.memory import Memory
from keepwell_memory.privacy.forgetting import Receipt
from keepwell_memory.recall.context import Clip
from keepwell_memory.recall.search import Hit
from keepwell_memory.records import Entity, Fact, Message, Relation
from keepwell_memory.thread import ThreadMemory
from keepwell_memory.user import UserMemory
from keepwell_memory.views.traversal import Reached
from keepwell_memory.writes.branches import Said

__all__ = [
    "Checklist",
    "Clip",
    "Entity",
    "Fact",
    "Hit",
    "InvalidInputError",
    "KeepwellError",
    "LimitError",
    "Memory",
    "Message",
    "MiniLM",
    "NotFoundError",
    "Reached",
    "Receipt",
    "Relation",
    "Report",
    "Said",
    "SetupError",
    "Stamp",
    "StoreError",
    "ThreadMemory",
    "UserMemory",
]
