"""mem0's retriever over the same raw messages and the same embedder, with no model call."""

import os
import tempfile
import warnings

from keepwell_memory import MultilingualMiniLM
from keepwell_memory.text.terms import STOP_WORDS


class Mem0:
    def __init__(self, folder):
        os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=folder)
        import spacy.util
        from fastembed import SparseTextEmbedding
        from mem0 import Memory

        if not spacy.util.is_package("en_core_web_sm"):
            raise SystemExit("mem0 needs spaCy's en_core_web_sm: see docs/benchmarks.md.")
        warnings.simplefilter("ignore")
        folder = tempfile.mkdtemp(dir=folder)
        self._memory = Memory.from_config(
            {
                "embedder": {"provider": "langchain", "config": {"model": MultilingualMiniLM()}},
                "llm": {"provider": "openai", "config": {"api_key": "unused"}},
                "vector_store": {
                    "provider": "qdrant",
                    "config": {"path": folder, "embedding_model_dims": 384},
                },
            }
        )
        self._memory.vector_store._bm25_encoder = SparseTextEmbedding(
            "Qdrant/bm25", specific_model_path=folder, stopwords=set(STOP_WORDS)
        )

    def record(self, messages):
        for message in messages:
            text = ": ".join(filter(None, [message.get("name"), message["content"]]))
            said = [{"role": message["role"], "content": text}]
            self._memory.add(said, user_id="u", infer=False, metadata={"ref": message["id"]})

    def recall(self, query):
        found = self._memory.search(query, filters={"user_id": "u"}, top_k=10, threshold=0.0)
        return [hit["metadata"]["ref"] for hit in found["results"]]
