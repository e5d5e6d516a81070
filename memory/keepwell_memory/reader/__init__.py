"""The ways to read a user's memory, a file for each job."""

from keepwell_memory.reader.facts import ReadingFacts
from keepwell_memory.reader.graph import ReadingGraph
from keepwell_memory.reader.recalling import Recalling


class MemoryReader(Recalling, ReadingFacts, ReadingGraph):
    """All the ways to read. A user's handle and a thread's both have them."""
