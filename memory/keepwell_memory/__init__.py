"""What is remembered, and how it is found. No language model is needed for either.

`Memory` opens a store, `UserMemory` is one user's part of it, and `ThreadMemory` one thread's.
Besides the names here, `records`, `text`, `recall.describe` and `connections`
are public.
"""

from keepwell_memory.credentials import mask
from keepwell_memory.embeddings.hub import download
from keepwell_memory.embeddings.minilm import MiniLM, MultilingualMiniLM
from keepwell_memory.errors import (
    InvalidInputError,
    KeepwellError,
    LimitError,
    NotFoundError,
    SetupError,
    StoreError,
    WhichPersonError,
    safe_cause,
)
from keepwell_memory.forgetting.checklist import Checklist
from keepwell_memory.forgetting.notes import Watch
from keepwell_memory.forgetting.receipts import Receipt
from keepwell_memory.imports import Imported, import_file
from keepwell_memory.ingest.documents import Document
from keepwell_memory.ingest.origins import Report
from keepwell_memory.keyed_values.shelf import Entry, Shelf
from keepwell_memory.ledger.checkpointed import Purge
from keepwell_memory.ledger.encryption import Cipher
from keepwell_memory.ledger.ledger import MAX_ITEMS
from keepwell_memory.ledger.reading import Stamp
from keepwell_memory.memory import Memory
from keepwell_memory.recall.clips import Clip, clip_key, is_in_profile
from keepwell_memory.recall.lessons import Step
from keepwell_memory.recall.search import Hit
from keepwell_memory.records import (
    Digest,
    Dispute,
    Entity,
    Fact,
    KeyedValue,
    Lesson,
    Message,
    Passage,
    Readable,
    Relation,
    validation,
)
from keepwell_memory.records.timelines import amended
from keepwell_memory.records.typed import field_value
from keepwell_memory.thread import ThreadMemory
from keepwell_memory.upkeep.known import Known
from keepwell_memory.upkeep.sameness import Sameness, sameness, share_a_key
from keepwell_memory.upkeep.saving import Extracted
from keepwell_memory.upkeep.status import Status
from keepwell_memory.upkeep.work_queue import CALLS_A_DAY, WorkQueue
from keepwell_memory.user import UserMemory
from keepwell_memory.views.combined_graph import GraphChange
from keepwell_memory.views.conversations import Conversation
from keepwell_memory.views.fields import parse as check_filter
from keepwell_memory.views.topics import By, Topic, Total
from keepwell_memory.views.traversal import Reached
from keepwell_memory.writes.branches import Said
from keepwell_memory.writes.messages import check_message

__all__ = [
    "CALLS_A_DAY",
    "MAX_ITEMS",
    "By",
    "Checklist",
    "Cipher",
    "Clip",
    "Conversation",
    "Digest",
    "Dispute",
    "Document",
    "Entity",
    "Entry",
    "Extracted",
    "Fact",
    "GraphChange",
    "Hit",
    "Imported",
    "InvalidInputError",
    "KeepwellError",
    "KeyedValue",
    "Known",
    "Lesson",
    "LimitError",
    "Memory",
    "Message",
    "MiniLM",
    "MultilingualMiniLM",
    "NotFoundError",
    "Passage",
    "Purge",
    "Reached",
    "Readable",
    "Receipt",
    "Relation",
    "Report",
    "Said",
    "Sameness",
    "SetupError",
    "Shelf",
    "Stamp",
    "Status",
    "Step",
    "StoreError",
    "ThreadMemory",
    "Topic",
    "Total",
    "UserMemory",
    "Watch",
    "WhichPersonError",
    "WorkQueue",
    "amended",
    "check_filter",
    "check_message",
    "clip_key",
    "download",
    "field_value",
    "import_file",
    "is_in_profile",
    "mask",
    "safe_cause",
    "sameness",
    "share_a_key",
    "validation",
]
