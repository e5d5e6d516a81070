import pytest

from keepwell_memory import Memory, MiniLM, StoreError
from keepwell_memory.recall.search import PLAINLY
from support import said, texts

GERMAN = ["Ich wohne in Graz", "Meine Katze heißt Minka", "Gestern war ich beim Zahnarzt"]


def apart(lines):
    return [said(line, thread=line) for line in lines]


@pytest.mark.parametrize(
    "query", ["What is my cat called?", "我的猫叫什么？", "Как зовут мою кошку?", "Kedimin adı ne?"]
)
def test_a_question_finds_what_was_said_in_another_language(ana, query):
    ana.record(apart(GERMAN))
    assert "Minka" in ana.recall(query)[0].text
    assert "Minka" in ana.context(query)


@pytest.mark.parametrize(
    "query", ["Was weißt du über mich?", "Cosa sai di me?", "나에 대해 뭘 알아?"]
)
def test_an_open_question_gets_the_latest(ana, query):
    ana.record(apart(GERMAN))
    assert all(line in ana.context(query) for line in GERMAN)


@pytest.mark.parametrize("query", ["Wie lange kocht man ein Ei?", "Wer hat den Faust geschrieben?"])
def test_an_unrelated_question_is_known_to_be_unlikely(ana, query):
    ana.record(apart(GERMAN))
    assert max(hit.evidence for hit in ana.recall(query)) < PLAINLY


def test_a_word_is_found_under_another_ending(ana):
    ana.record(apart(["Los sábados bailamos tango", "El coche es azul"]))
    assert ana.recall("¿Cuándo vamos a bailar?")[0].why["words"] > 0


@pytest.mark.parametrize(
    "text", ["如果stock-db挂了会怎样？", "stock-db가 죽으면?", "库存服务挂了怎么办"]
)
def test_an_entity_is_seen_in_text_without_spaces(ana, text):
    ana.relate("cart-api", "CALLS", "stock-db")
    ana.describe("stock-db", aliases=["库存服务"])
    assert "cart-api" in ana.context(text)
    ana.record([said(text)])
    assert texts(ana.mentions("stock-db")) == [text]


def test_a_store_keeps_the_english_model_until_it_is_reindexed(store):
    with Memory.open(store, embedder=MiniLM()) as memory:
        memory.user("ana").record(apart(GERMAN))
    with Memory.open(store) as memory:
        assert "Graz" in memory.user("ana").recall("Graz")[0].text
    assert Memory.reindex(store) == len(GERMAN)
    with Memory.open(store) as memory:
        assert "Minka" in memory.user("ana").recall("我的猫叫什么？")[0].text
    with pytest.raises(StoreError, match="reindex"):
        Memory.open(store, embedder=MiniLM())
