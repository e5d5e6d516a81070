"""What is remembered, and how it is found. No language model is needed for either."""

from keepwell_memory.account import Stamp
from keepwell_memory.branches import Said
from keepwell_memory.checklist import Checklist
from keepwell_memory.context import Clip
from keepwell_memory.erasure import Receipt
from keepwell_memory.errors import (
    InvalidInputError,
    KeepwellError,
    LimitError,
    NotFoundError,
    SetupError,
    StoreError,
)
from keepwell_memory.ingest import Report
from keepwell_memory.memory import Memory
from keepwell_memory.minilm import MiniLM
from keepwell_memory.recall import Hit
from keepwell_memory.records import Entity, Fact, Message, Relation
from keepwell_memory.thread import ThreadMemory
from keepwell_memory.traversal import Reached
from keepwell_memory.user import UserMemory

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
