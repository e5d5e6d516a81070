"""Stories in which lessons are learned, shared with a team, and withdrawn."""

from hypothesis import strategies as st
from hypothesis.stateful import initialize, invariant, rule

from model.loops import StoryWithLoops
from model.reference import MARKER
from model.story import PICK, PLACE, PLACES, USERS, pick


class StoryWithLessons(StoryWithLoops):
    def __init__(self, new_location):
        self.copies = {}
        """By a lesson's id, its copy's id and markers."""
        super().__init__(new_location)

    def open(self, location):
        super().open(location)
        self.memory.sharing(["team"])  # So its copies don't expire.

    def dead(self):
        return super().dead().difference(*(markers for _, markers in self.copies.values()))

    @initialize(shared=st.booleans())
    def begin_with_a_lesson(self, shared):
        self.learn(PLACES[0], -1)
        if shared:
            self.share("ana", 0, True)

    @rule(place=PLACE, n=PICK)
    def learn(self, place, n):
        user, project, thread = place
        reference, branch = self.references[user], self.references[user].branches.get(thread)
        when, do, seen = (self.marker(place) for _ in range(3))
        lesson = self.memory.user(user).learn(
            when,
            do,
            seen=seen,
            sources=[pick(branch, n), pick(branch, n + 1)] if branch else [],
            within={"project": project},
        )
        reference.lessons[lesson.id] = (f"{when} {do} {seen}", lesson.since)

    @rule(user=st.sampled_from(["ana", *USERS]), n=PICK, seen=st.booleans())
    def share(self, user, n, seen):
        handle = self.memory.user(user)
        if lesson := pick(handle.lessons(), n):
            copy = handle.share(lesson.id, to="team", seen=seen)
            given = f"{lesson.text} {lesson.seen if seen else ''}"
            self.copies[lesson.id] = (copy.id, set(MARKER.findall(given)))

    @rule(user=st.sampled_from(["ana", *USERS]), n=PICK)
    def withdraw(self, user, n):
        if id := pick(self.references[user].lessons, n):
            scopes = self.memory.user(user).withdraw(id)
            assert scopes == ["team"] * bool(self.copies.pop(id, None))

    def has_confirmed(self, checklist):
        """The copy of a lesson that goes is listed, and goes only if it is ticked."""
        listed = {step.id for step in checklist.steps}
        for id, (copy, _) in list(self.copies.items()):
            assert copy in listed or id not in checklist.ticked
            if copy in checklist.ticked:
                del self.copies[id]

    @invariant()
    def the_team_has_what_was_shared_and_no_more(self):
        rows = self.memory.user("team").export()
        stored = {row["id"]: set(MARKER.findall(str(row))) for row in rows}
        assert stored == dict(self.copies.values())
        for user, reference in self.references.items():
            rows = self.memory.user(user).export()
            assert {row["id"] for row in rows if row.get("lesson")} == reference.lessons.keys()
