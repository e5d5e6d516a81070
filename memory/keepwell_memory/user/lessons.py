"""Stating a user's lessons, and sharing them with a team."""

from collections.abc import Iterable, Mapping
from typing import Any

from keepwell_memory.errors import NotFoundError
from keepwell_memory.reader.base import Reader
from keepwell_memory.records import Lesson, project_of, validation
from keepwell_memory.tables import Table
from keepwell_memory.text.strings import excerpt
from keepwell_memory.writes import facts, sharing

SEEN_TOKENS = 600
"""Of a longer `seen`, the start and the end are kept."""


class Lessons(Reader):
    """A lesson is a fact in all else, so `revise`, `retract` and `forget` take its id too."""

    def learn(
        self,
        when: str,
        do: str,
        *,
        seen: str | None = None,
        sources: Iterable[str] = (),
        within: Mapping[str, Any] | None = None,
    ) -> Lesson | None:
        """Stores a lesson. It returns None only if the screen withholds it.

        Args:
            when: The situation, such as "Helm says that another operation is in progress".
            do: What to do in it.
            seen: The call and the result that showed it. It comes after results that look alike.
            sources: The ids of the steps of one run that taught it. If any goes, so does this.
            within: Its project, as for `remember`.
        """
        when = validation.text(when, "`when`", validation.MAX_FACT // 2)
        do = validation.text(do, "`do`", validation.MAX_FACT // 2)
        now = self.now()
        project = validation.metadata(within)
        lesson = Lesson(
            text=Lesson.text_for(when, do),
            source=excerpt(validation.text(seen, "`seen`"), SEEN_TOKENS) if seen else None,
            sources=validation.labels(sources, "A source"),
            since=now,
            stated=(now,),
            metadata=project,
            project=project_of(project, project),
        )
        stored = facts.remember(self._store, lesson, None)
        self._shown([stored.id] if stored else ())
        return stored if isinstance(stored, Lesson) else None

    def lessons(self, *, ended: bool = False) -> Table[Lesson]:
        """The user's own lessons that hold, oldest first.

        Args:
            ended: Also those that have ended here, and are still shared.
        """
        now = self.now()
        with self._store.search() as view:
            every = sorted(view.facts.values(), key=lambda fact: fact.since)
        lessons = [each for each in every if isinstance(each, Lesson)]
        return Table(
            self._given(
                lesson
                for lesson in lessons
                if lesson.holds(now) or (ended and sharing.copies(self._store, lesson))
            )
        )

    def share(self, id: str, *, to: str, seen: bool = False, dry_run: bool = False) -> Lesson:
        """Copies a lesson's `when` and `do` to a shared scope, and returns the copy.

        Args:
            id: Of the lesson. Its copy takes the place of one that an earlier version has there.
            to: The scope.
            seen: Also the call and the result that showed it, which may have a customer's words.
            dry_run: Only return what the team would get.
        """
        scope = validation.name(to, "The scope")
        lesson = self._lesson(id)
        if dry_run:
            return sharing.copy_of(lesson, self._store, seen=seen)
        return sharing.share(self._store, lesson.id, scope, seen=seen)

    def shared_copies(self, id: str) -> dict[str, Lesson]:
        """By their scopes, the copies that teams have of the lesson `id`."""
        return sharing.copies(self._store, self._lesson(id))

    def withdraw(self, id: str, *, scope: str | None = None) -> list[str]:
        """Destroys the copies of the lesson `id`, or its copy in `scope`. Returns their scopes."""
        copies = self.shared_copies(id)
        scopes = [each for each in copies if scope in (None, each)]
        for each in scopes:
            sharing.destroy(self._store.of(each), copies[each].id)
        return scopes

    def _lesson(self, id: str) -> Lesson:
        found = self.get([validation.name(id, "The id")]).get(id)
        if not isinstance(found, Lesson):
            raise NotFoundError(f"No lesson has the id {id!r}.")
        return found
