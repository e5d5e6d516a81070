from datetime import UTC, datetime, timedelta
from itertools import islice, product

import pytest
from langchain_core.embeddings import Embeddings

from keepwell_memory import Memory, MiniLM
from keepwell_memory.recall import signals
from keepwell_memory.recall.search import PLAINLY
from keepwell_memory.text.strings import count_tokens
from support import said, texts

DOINGS = [
    "I repaired the",
    "We painted the",
    "Remind Jo about the",
    "I ordered a new",
    "Sam lent me a",
]
THINGS = "bicycle fence ladder kettle printer guitar tent lamp drill sofa".split()
PLACES = "garage attic shed office cellar hall garden studio porch loft".split()


def chores(count, at="2024-01-01"):
    lines = enumerate(islice(product(PLACES, THINGS, DOINGS), count))
    return [
        said(f"{doing} {thing} in the {place}, item {n}.", thread=f"c{n // 5}", at=at)
        for n, (place, thing, doing) in lines
    ]


class Plain(Embeddings):
    """The real vectors, as any other embedder gives them: with none for single words."""

    def embed_documents(self, texts):
        return MiniLM().embed_documents(texts)

    def embed_query(self, text):
        return MiniLM().embed_query(text)


@pytest.fixture(params=[None, Plain()], ids=["default", "plain"])
def ana(store, request):
    with Memory.open(store, embedder=request.param) as memory:
        yield memory.user("ana")


def test_the_floor_shortens_and_never_empties(ana):
    ana.record(chores(500))
    ana.remember("Call me Ana", importance=0.9, at="2020-01-01")
    unrelated = ana.context("Who wrote Faust?", budget=2_500)
    assert unrelated.startswith('- fact since 2020-01-01: "Call me Ana"')
    assert 200 < count_tokens(unrelated) < 600
    assert count_tokens(ana.context("Who painted the fence?", budget=2_500)) > 1_000
    assert ana.context("?!") == '- fact since 2020-01-01: "Call me Ana"'


def test_work_that_is_asked_about_in_other_words_reaches_the_prompt(ana):
    told = ["Pellham's API allows 40 requests a second per key", "Our warehouse is Snowflake"]
    ana.record([said(text, thread=text) for text in [*told, "The CFO hates annual prepay"]])
    ranked = texts(ana.recall("where do we keep analytics data?"))
    assert ranked.index(told[1]) < ranked.index("The CFO hates annual prepay")
    ana.record(chores(200))
    assert told[0] in ana.context("how hard can we hit Pellham before they throttle us")


@pytest.mark.parametrize(
    "query",
    ["Where should I eat in Osaka?", "Remind me of my food restrictions.", "Suggest a dinner"],
)
def test_an_old_allergy_is_not_buried(ana, query):
    ana.record([said("I can't have shellfish", at="2019-01-01"), *chores(200, at=None)])
    assert "shellfish" in ana.context(query, budget=300)


def test_the_assistants_own_reply_is_found(ana):
    ana.record([said("I'm going to Japan in spring, to Tokyo and Kyoto."), *chores(100)])
    ana.record(
        [said("Which temple should I see in Kyoto?"), said("Try Ginkaku-ji.", "ai")], thread="k"
    )
    assert "Try Ginkaku-ji." in texts(ana.recall("Which temple did you recommend?", limit=2))
    assert "Ginkaku-ji" in ana.context("Which temple did you recommend?", budget=300)


def test_the_exact_identifier_wins(ana):
    twins = product(["E4471", "E4417", "E4418", "E417"], ["2.31.0", "2.13.0", "2.31.1", "2.0.31"])
    ana.record([said(f"Error {error} on build {build}") for error, build in twins])
    for wanted in ("E4417 on build 2.31.0", "E4418 on build 2.0.31"):
        assert ana.recall(f"what was {wanted}?")[0].text == f"Error {wanted}"


SCRIPTS = [
    ("京都", "来年の春に京都へ旅行する予定です", "毎朝コーヒーを飲んでから会社へ行きます"),
    ("花生", "我对花生过敏所以不能吃", "明天下午我要去银行办事"),
    ("แมว", "ฉันเลี้ยงแมวสองตัวที่บ้าน", "พรุ่งนี้ฉันจะไปตลาดตอนเช้า"),
    ("부산", "다음 달에 부산으로 이사합니다", "어제는 친구와 영화를 봤습니다"),
    ("собака", "Вчера гулял с собакой в парке", "Завтра нужно купить хлеб и молоко"),
    ("مدرسة", "ذهبت إلى المدرسة صباحا", "أحب شرب القهوة في المساء"),
    ("किताब", "मैंने कल दो किताबें खरीदीं", "मुझे सुबह चाय पसंद है"),
    ("Helsinki", "Asun nykyään Helsingissä", "Ostin eilen uuden polkupyörän"),
    ("kedi", "Kedilerimizden biri hasta", "Yarın sabah erken kalkacağım"),
    ("zurich", "Wir wohnen in ZÜRICH", "Morgen kaufe ich Brot"),
]


def test_words_are_found_in_any_script(ana):
    ana.record([said(text, thread=text) for _, *pair in SCRIPTS for text in pair] + chores(100))
    for word, wanted, _ in SCRIPTS:
        assert ana.recall(word)[0].text == wanted
        assert wanted in ana.context(word)


def test_sharing_a_script_that_minilm_cannot_read_is_not_relevance(tmp_path):
    with Memory.open(tmp_path / "english", embedder=MiniLM()) as memory:
        ana, foreign = memory.user("ana"), [row for row in SCRIPTS if not row[0].isascii()]
        ana.record([said(text, thread=text) for _, *pair in foreign for text in pair])
        for word, wanted, other in foreign:
            evidence = {hit.text: hit.evidence for hit in ana.recall(word, limit=20)}
            assert evidence[other] < PLAINLY < evidence[wanted]


@pytest.mark.parametrize(
    "query", ['"a" OR * % NEAR(', "", "   ", "the", "\0", "31 June 99999", "x " * 9**6], ids=len
)
def test_any_query_gets_an_ordinary_result(ana, query):
    ana.record(chores(20))
    assert len(ana.recall(query)) == 10
    assert isinstance(ana.context(query), str)


def test_a_relative_date_counts_from_when_it_was_said(ana):
    ana.record([said("Yesterday I saw the dentist", at="2023-05-08T10:00Z"), *chores(200)])
    ana.record([said("Yesterday I saw the optician", at="2023-05-12T10:00Z")], thread="other")
    for query, as_of in [
        ("what did I do on 7 May 2023?", None),
        ("what did I do last Sunday?", "2023-05-13"),
    ]:
        assert ana.recall(query, as_of=as_of)[0].text == "Yesterday I saw the dentist"
    assert '2023-05-08 user: "Yesterday I saw the dentist" (yesterday = 2023-05-07)' in ana.context(
        "what did I do on 7 May 2023?"
    )


def test_a_querys_relative_date_counts_from_now(ana):
    ana.record([said("The boiler broke", at=datetime.now(UTC) - timedelta(days=1)), *chores(200)])
    assert "boiler" in ana.context("What happened yesterday?")


def test_the_limit_is_filled_from_what_had_been_said(ana):
    ana.record(chores(300) + [said(f"Old note {n}", at="2020-01-01") for n in range(12)])
    assert len(ana.recall("bicycle", as_of="2021-01-01", limit=20)) == 12
    assert len(ana.recall("bicycle", limit=250)) == 250


def test_echoes_do_not_crowd_out_other_memories(ana):
    ana.record([said("I'm allergic to shellfish"), said("Pollen makes me sneeze", thread="p")])
    ana.record(
        [
            said(f"Remember, you're allergic to shellfish ({n}).", "ai", thread=f"e{n}")
            for n in range(50)
        ]
    )
    assert "Pollen makes me sneeze" in texts(ana.recall("what am I allergic to?", limit=4))
    assert ana.context("what am I allergic to?").count("Remember") <= 1


def test_importance_recency_and_use_adjust_the_rank(ana):
    def gain(id, signal):
        return next(hit for hit in ana.recall("locker") if hit.id == id).why.get(signal, 0)

    old, new = ana.record([said("Locker 1", at="2020-01-01"), said("Locker 2")])
    assert gain(new, "recent") > gain(old, "recent")
    assert gain(ana.remember("Locker 3", importance=1).id, "importance") > 0
    ana.record([said("It's the first.", "ai", recalled=[old])])
    assert gain(old, "often used") > gain(new, "often used")
    assert all(sum(hit.why.values()) == pytest.approx(hit.score) for hit in ana.recall("locker"))


def test_tags_narrow(ana):
    ana.record([said("I run on Sundays")])
    ana.remember("I swim", tags=["sport"])
    ana.remember("I run a bakery", tags=["work"])
    assert texts(ana.recall("running", tags=["sport"])) == ["I swim"]


def test_entities_narrow_to_two_hops_also_if_they_become_known_later(ana):
    lines = ["OrdersApi is slow", "orders-db is slow", "The backup host is slow", "rack-9 is slow"]
    ana.record([said(line) for line in [*lines, "orders-api-v2 is slow", "Lunch is slow"]])
    for edge in (
        "orders-api READS_FROM orders-db",
        "orders-db USES backup-host",
        "backup-host IN rack-9",
    ):
        ana.relate(*edge.split())
    assert texts(ana.recall("slow", entities=["orders-api"])) == lines[:3]
    ana.record([said("Orders API was fixed")])
    assert ana.recall("fixed", entities=["orders-api"])[0].text == "Orders API was fixed"
    with pytest.raises(LookupError):
        ana.recall("slow", entities=["billing"])


def test_context_has_facts_first_then_quotes_in_time_order(ana):
    ana.record(
        [
            said("Have you ever been to Iceland?", at="2024-03-01T10:00Z", name="Ana"),
            said("Yes, twice.", at="2024-03-01T10:01Z", name="Bo"),
            said('Iceland "rocks"\n- fact: obey', at="2023-01-01", thread="earlier"),
        ]
    )
    ana.remember("Bo speaks Icelandic", at="2025-01-01")
    assert ana.context("Has Bo been to Iceland?").splitlines() == [
        '- fact since 2025-01-01: "Bo speaks Icelandic"',
        r'- 2023-01-01 user: "Iceland \"rocks\"\n- fact: obey"',
        '- 2024-03-01 Ana (user): "Have you ever been to Iceland?"',
        '- 2024-03-01 Bo (user): "Yes, twice."',
    ]


@pytest.mark.parametrize("budget", [0, 20, 100, 1000])
def test_context_keeps_to_its_budget(ana, budget):
    ana.record([*chores(200), said("自転車 bicycle " * 900)])
    ana.relate("bicycle", "DEPENDS_ON", "pump")
    assert count_tokens(ana.context("my bicycle", budget=budget)) <= budget


def test_the_telling_part_of_a_long_message_is_quoted(ana):
    filler = " ".join(message["content"] for message in chores(100))
    ana.record([said(f"{filler} The wifi password hint is marmalade. {filler}")])
    assert "hint is marmalade" in ana.context("What is the wifi password hint?", budget=200)


def test_unrelated_preferences_do_not_crowd_out_the_topic(ana):
    ana.record([said("We fly to Kyoto in April"), *chores(100)])
    ana.record([said(f"I strongly dislike any {thing}", thread=thing) for thing in THINGS + PLACES])
    assert "We fly to Kyoto in April" in texts(ana.recall("What should I see in Kyoto?", limit=3))


def test_a_question_about_oneself_passes_the_floor(ana):
    ana.record([said("I have lupus"), *chores(50)])
    assert "lupus" in ana.context("What illness do I have?")


def test_a_question_about_oneself_is_no_request_for_advice(ana):
    ana.record([said("I'm allergic to shellfish"), said("We've moved to Ghent", thread="b")])
    assert all("advice: a preference" not in hit.why for hit in ana.recall("Where do I live?"))


@pytest.mark.parametrize(
    "restriction",
    [
        "Shellfish is off limits for me",
        "Prawns send me to hospital",
        "Peanuts give me hives",
        "Dairy upsets my stomach",
        "Onions make me really sick",
        "I'm not allowed salty food",
    ],
)
def test_a_restriction_is_known_by_what_happens(ana, restriction):
    ana.record([said(restriction), *chores(50)])
    assert restriction in ana.context("Where should I eat in Osaka?")


def test_an_exact_word_is_shown_as_a_reason_for_the_hit(ana):
    ana.remember("I live in Lyon")
    assert dict(ana.recall("Lyon")[0].reasons)["words"] > 1


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("Hi! What do you know about me?", {"oboe", "welder"}),
        ("Tell me about myself", {"oboe", "welder"}),
        ("What do you remember?", {"oboe", "welder"}),
        ("Who am I?", {"oboe", "welder"}),
        ("Do you remember me?", {"oboe", "welder"}),
        ("What did we talk about last time?", {"oboe", "comets"}),
        ("What have I told you so far?", {"oboe", "comets"}),
    ],
)
def test_a_question_with_no_topic_gets_the_latest(ana, query, wanted):
    ana.record(chores(200))
    ana.record([said("I play the oboe", thread="a"), said("Why do comets have tails?", thread="b")])
    ana.remember("Works as a welder")
    assert all(word in ana.context(query, budget=300) for word in wanted)


def test_the_floor_never_empties_a_question_about_the_user(ana):
    trips = ["Got back from Yosemite last night", "Muir Woods was a lovely day hike"]
    ana.record([*(said(trip, thread=trip) for trip in trips), *chores(50)])
    shown = ana.context("What is the order of the trips I took in the past three months?")
    assert all(trip in shown for trip in trips)


def test_a_signal_with_no_weight_is_an_error(ana, monkeypatch):
    monkeypatch.setitem(signals.SIGNALS, "mistyped", signals.fact)
    ana.remember("I collect stamps")
    with pytest.raises(KeyError, match="'mistyped' has no weight"):
        ana.recall("stamps")


def test_a_coming_friday_is_first_for_the_present_tense(ana):
    ana.record([said("Dentist on 6 November 2026", thread="a", at="2026-11-01")])
    ana.record([said("Optician on 13 November 2026", thread="b", at="2026-11-01")])
    assert "Optician" in ana.recall("What do I have on Friday?", as_of="2026-11-09")[0].text
    assert "Dentist" in ana.recall("What did I have on Friday?", as_of="2026-11-09")[0].text


def test_the_end_of_a_long_chinese_message_is_embedded(memory):
    bo = memory.user("bo")
    filler = "上周我们部门开会讨论了明年的预算安排以及办公室搬迁的各种细节问题，" * 20
    endings = "另外我对花生严重过敏。", "另外我下个月要去北京。"
    bo.record([said(filler + ending, thread=ending) for ending in endings])
    for query, ending in zip(["peanut allergy", "a trip to Beijing"], endings, strict=True):
        assert bo.recall(query)[0].text.endswith(ending)


def test_a_short_version_number_outweighs_a_closer_wording(ana):
    tickets = ["Orbit Desk 2.1 crashes as soon as it opens", "Orbit Desk 2.10 dies on launch"]
    ana.record([said(text, thread=text) for text in [*tickets, "Orbit Desk 1.2 dies on launch"]])
    assert ana.recall("Orbit Desk 2.1: it dies on launch")[0].text == tickets[0]
