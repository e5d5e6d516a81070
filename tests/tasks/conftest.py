import pytest

from keepwell_memory import Memory, MultilingualMiniLM


class Cached(MultilingualMiniLM):
    """The real embedder. These tests read the same files again and again, so it keeps answers."""

    def __init__(self):
        self.known = {}

    def encode(self, texts):
        if new := [text for text in dict.fromkeys(texts) if text not in self.known]:
            self.known.update(zip(new, super().encode(new), strict=True))
        return [self.known[text] for text in texts]


EMBEDDER = Cached()


@pytest.fixture
def memory(store):
    with Memory.open(store, embedder=EMBEDDER) as opened:
        yield opened
