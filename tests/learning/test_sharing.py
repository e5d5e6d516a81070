"""A team gets a lesson's `when` and `do`, only when it is shared, and forgetting lists the copy."""

import json

import pytest

from keepwell_memory import Checklist, InvalidInputError, Memory, NotFoundError
from learning.oncall import DO, SEEN, WHEN, run
from support import on_disk

pytestmark = pytest.mark.conformance


@pytest.fixture
def lesson(ana):
    run(ana)
    return ana.learn(WHEN, DO, seen=SEEN, sources=["run-wrong", "run-right"])


@pytest.fixture
def team(memory):
    return memory.user("team")


def test_the_copy_has_nothing_of_its_owner(ana, team, lesson):
    preview = ana.share(lesson.id, to="team", dry_run=True)
    assert team.lessons() == []
    ana.share(lesson.id, to="team")
    [copy] = team.lessons()
    assert (copy.when, copy.do, copy.seen) == (preview.when, preview.do, None) == (WHEN, DO, None)
    stored = json.dumps(list(team.export()))
    assert not any(word in stored for word in ("acme", '"ana"', "run-wrong", lesson.id))


def test_sharing_again_leaves_one_copy(ana, team, lesson):
    for seen in (True, True, False):
        ana.share(lesson.id, to="team", seen=seen)
        assert [copy.seen for copy in team.lessons()] == [SEEN if seen else None]
    better = ana.revise(lesson.id, "Delete the pending release's secret.")
    ana.share(better.id, to="team")
    assert [(copy.when, copy.do) for copy in team.lessons()] == [(WHEN, better.do)]


def test_two_people_withdraw_only_their_own_copies(memory, ana, team, lesson):
    bo = memory.user("bo")
    bo.share(bo.learn(WHEN, DO).id, to="team")
    ana.share(lesson.id, to="team", seen=True)
    assert ana.withdraw(lesson.id) == ["team"]
    assert [copy.seen for copy in team.lessons()] == [None]
    assert ana.lessons() == [lesson]


def test_only_ones_own_lesson_that_holds_is_shared(memory, ana, lesson):
    for user, id in ((ana, ana.remember("Keeps bees").id), (memory.user("bo"), lesson.id)):
        with pytest.raises(NotFoundError):
            user.share(id, to="team")
    ana.retract(lesson.id)
    with pytest.raises(InvalidInputError):
        ana.share(lesson.id, to="team")


def test_an_ended_lesson_is_listed_until_it_is_withdrawn(ana, lesson):
    ana.share(lesson.id, to="team")
    ana.retract(lesson.id)
    assert (ana.lessons(), len(ana.lessons(ended=True))) == ([], 1)
    ana.withdraw(lesson.id)
    assert ana.lessons(ended=True) == []


def test_forgetting_a_source_lists_the_copy(ana, team, lesson):
    copy = ana.share(lesson.id, to="team", seen=True)
    receipt = ana.forget("run-wrong")
    assert lesson.id in receipt.ids
    assert copy.id in receipt.suspects
    assert team.lessons() == [copy]


def test_a_ticked_copy_goes_too(store, ana, team, lesson):
    copy = ana.share(lesson.id, to="team", seen=True)
    result = Checklist.of(ana, thread="run")
    assert "team" in result.lines(ana)[copy.id]
    result = result.with_ticks({*result.ticked, copy.id})
    while isinstance(result, Checklist):
        result = result.confirm(ana)
    assert copy.id in result.ids
    assert on_disk(store, "acme-billing") == on_disk(store, DO) == []


def test_erasing_a_user_lists_their_copies(ana, lesson):
    copy = ana.share(lesson.id, to="team")
    assert copy.id in ana.erase().suspects


def test_an_export_keeps_lessons_and_their_copies(memory, ana, lesson, tmp_path):
    ana.share(lesson.id, to="team")
    with Memory.open(tmp_path / "other") as other:
        other.restore(json.loads(json.dumps(list(memory.export()))))
        [restored] = other.user("ana").lessons()
        assert (restored.when, restored.do, restored.seen) == (WHEN, DO, SEEN)
        assert other.user("ana").withdraw(restored.id) == ["team"]
        assert other.user("team").lessons() == []


def test_the_screen_sees_what_was_seen(store):
    with Memory.open(store, screen=lambda text: text.replace("acme", "[customer]")) as memory:
        assert "acme" not in memory.user("ana").learn(WHEN, DO, seen=SEEN).seen
