"""Random entries, formulas, prices and retries, each step held against a plain sum."""

from datetime import date, timedelta
from fractions import Fraction
from tempfile import TemporaryDirectory

import time_machine
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from keepwell_memory import Memory

PICK = st.integers(0, 99)
FIRST_MONDAY = date(2025, 1, 6)
RENT = {"key": "rent", "topic": "Costs", "unit": "EUR", "repeats": "FREQ=WEEKLY"}


class Sums(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.today = FIRST_MONDAY + timedelta(2)
        self.travel = time_machine.travel(f"{self.today} 12:00 +00:00")
        self.clock = self.travel.start()
        self.folder = TemporaryDirectory()
        self.memory = Memory.open(self.folder.name, timezone="UTC")
        self.user = self.memory.user("ana")
        self.requests, self.entries = [], {}
        self.prices, self.skipped = {}, set()

    def teardown(self):
        self.memory.close()
        self.folder.cleanup()
        self.travel.stop()

    def mondays(self):
        days = range(0, (self.today - FIRST_MONDAY).days + 1, 7)
        return [FIRST_MONDAY + timedelta(n) for n in days]

    @rule(weeks=st.integers(1, 4))
    def wait(self, weeks):
        self.today += timedelta(weeks=weeks)
        self.clock.shift(timedelta(weeks=weeks))

    @rule(count=st.integers(1, 3), cents=st.sampled_from([410, 1999]))
    def buy(self, count, cents):
        request = {"id": f"order-{len(self.requests)}", "formula": f"{count} * {cents} / 100"}
        self.requests.append(request)
        self.entries[request["id"]] = Fraction(count * cents, 100)
        self.retry(-1)

    @precondition(lambda self: self.requests)
    @rule(n=PICK)
    def retry(self, n):
        request = self.requests[n % len(self.requests)]
        self.user.remember("Coffee", topic="Costs", unit="EUR", **request)

    @precondition(lambda self: self.entries)
    @rule(n=PICK, what=st.sampled_from(["correct", "retract", "forget"]))
    def change_an_entry(self, n, what):
        id = list(self.entries)[n % len(self.entries)]
        del self.entries[id]
        if what == "correct":
            self.entries[self.user.revise(id, "Tea", formula=f"{n} / 4").id] = Fraction(n, 4)
        else:
            getattr(self.user, what)(id)

    @rule(weeks=st.integers(1, 3))
    def announce_a_price(self, weeks):
        """It begins after any that has been announced, which may be in the past by now."""
        start = max(self.prices, default=FIRST_MONDAY) + timedelta(weeks=weeks)
        price = 100 + len(self.prices)
        fact = self.user.remember(f"Rent is {price}", value=price, starts=start, **RENT)
        self.prices[start] = fact

    @rule(n=PICK)
    def skip_a_week(self, n):
        day = self.mondays()[n % len(self.mondays())]
        if fact := self.price_on(day):
            self.user.skip(fact.id, day)
            self.skipped.add(day)

    def price_on(self, day):
        begun = [start for start in self.prices if start <= day]
        return self.prices[max(begun)] if begun else None

    @invariant()
    def the_total_is_the_plain_sum(self):
        paid = [self.price_on(day) for day in self.mondays() if day not in self.skipped]
        expected = sum(self.entries.values()) + sum(fact.value for fact in paid if fact)
        for by in (None, "month"):
            assert Fraction(sum(row.total for row in self.user.tally("Costs", by=by))) == expected


TestSums = Sums.TestCase
TestSums.settings = settings(
    max_examples=25, stateful_step_count=20, derandomize=True, deadline=None
)
