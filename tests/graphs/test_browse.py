"""`keepwell browse` as a process, in headless Chromium."""

import html
import json
import re
import socket
import subprocess
from datetime import timedelta
from decimal import Decimal

import httpx
import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

from keepwell_graphs.browse import drawing, figures, serve
from keepwell_graphs.cli import jobs
from keepwell_graphs.settings import Settings
from keepwell_memory import Checklist, InvalidInputError
from servers import eventually
from support import BIN, on_disk, said, texts

MARKUP = "<script>document.title='run'</script><img src=x> {{7*7}} \"</textarea>"


@pytest.fixture
def link(ana):
    ana.record(
        [said("I live in Porto", id="m1", at="2024-01-01"), said(MARKUP + "\ud800")], thread="a/b?"
    )
    ana.remember("Lives in Porto", key="home", sources=["m1"], at="2024-01-01")
    ana.remember("Lives in Ghent", key="home", at="2024-06-01")
    ana.retract(ana.relate("billing", "CONSUMES", "orders", at="2024-01-01").id, at="2024-06-01")
    ana.relate(MARKUP, "CONSUMES", "orders", at="2024-01-01")
    with subprocess.Popen(
        [BIN / "keepwell", "browse", "--user", "ana"], stdout=subprocess.PIPE, text=True
    ) as server:
        yield server.stdout.readline().strip()
        server.terminate()


class Page:
    def __init__(self, driver):
        self.driver = driver

    def find(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def follow(self, element, keys=None):
        """Waits for the next page."""
        self.driver.execute_script("window.old = true")
        element.send_keys(keys) if keys else element.click()
        eventually(
            lambda: self.driver.execute_script(
                "return !window.old && document.readyState == 'complete'"
            )
        )
        assert self.find("script, img") == []
        return self.find("main")[0].text

    def press(self, label):
        return self.follow(
            self.driver.find_element(By.XPATH, f"//*[self::a or self::button][.='{label}']")
        )


@pytest.fixture
def page(link, chromium):
    options = webdriver.ChromeOptions()
    options.binary_location, driver = chromium
    for flag in ("--headless", "--no-sandbox", "--disable-dev-shm-usage", "--window-size=1100,800"):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        browser.get(link)
        yield Page(browser)


def test_a_person_reads_edits_retracts_and_forgets(page, ana, store):
    page.press("Facts")
    shown = page.find("article")[0].text
    assert (
        shown.index("Lives in Ghent")
        < shown.index("Lives in Porto")
        < shown.index("I live in Porto")
    )
    assert MARKUP in page.press("2024-01-01")
    assert "2 messages" in page.press("Threads")
    found = page.follow(page.find("[name=q]")[0], "Where do I live?\n")
    assert all(part in found for part in ("Lives in Ghent", "has changed since", "meaning"))
    page.find("[name=q]")[0].clear()
    assert MARKUP in page.follow(page.find("[name=q]")[0], "textarea\n")

    page.press("Facts")
    page.find(".edit summary")[0].click()
    page.find("textarea")[0].send_keys(MARKUP)
    assert MARKUP in page.press("Save")
    assert texts(ana.facts()) == ["Lives in Ghent" + MARKUP]
    page.press("Retract")
    assert ana.facts() == []
    assert "I live in Porto" in page.press("Forget")
    assert on_disk(store, "Porto")
    assert "destroyed: 4" in page.press("Forget for good")
    assert on_disk(store, "Porto") == []


def test_a_person_adds_filters_and_undoes(page, ana):
    page.press("Profile")
    assert "Allergic to figs" in page.follow(page.find("[name=text]")[0], "Allergic to figs\n")
    assert "figs" in ana.profile()
    assert "kept as history" in page.press("Retract")
    assert ana.profile() == ""
    page.press("Facts")
    page.press("Restore")
    assert "figs" in ana.profile()
    page.press("Facts")
    assert "Ghent" not in page.follow(page.find("[name=filter]")[0], "figs\n")
    page.press("Forget")
    assert "Ghent" not in page.press("Cancel")


def test_search_marks_what_matches_and_leaves_out_the_rest(page):
    page.follow(page.find("[name=q]")[0], "Ghent\n")
    assert [mark.text for mark in page.find("mark")] == ["Ghent"]
    assert page.find(".edit")
    for query, shown in (("tungsten", "No message or fact"), ("order", "In the graph:")):
        page.find("[name=q]")[0].clear()
        assert shown in page.follow(page.find("[name=q]")[0], f"{query}\n")


def test_a_reply_is_markdown_and_a_conversation_can_be_forgotten_in_part(page, ana):
    reply = f"**Bold** ![x](http://127.0.0.1:1/x) [y](http://127.0.0.1:1/) {MARKUP}"
    ana.record([said("Tell me about sourdough"), said(reply, "assistant")], thread="bread")
    page.press("Threads")
    page.press("Tell me about sourdough")
    assert page.find(".reply strong")[0].text == "Bold"
    assert page.find(".reply a") == []
    page.press("Forget this conversation")
    page.find("[name=ticked]")[1].click()
    page.press("Forget for good")
    assert texts(ana.transcript("bread")) == [reply]


def test_a_document_is_listed_and_forgotten_whole(page, ana):
    ana.add_document("# A\nOne.\n# B\nTwo.", id="d", title="Handbook")
    assert "2 passages" in page.press("Documents")
    page.press("Forget")
    page.press("Forget for good")
    assert ana.documents() == []


def test_saving_twice_or_unchanged_adds_no_history(link, ana):
    def save(id, text):
        origin = {"Origin": link.rsplit("/", 2)[0]}
        return httpx.post(f"{link}edit", data={"id": id, "text": text}, headers=origin).status_code

    [fact] = ana.facts()
    assert [save(fact.id, text) for text in (fact.text, "In Lille", "In Lille")] == [303] * 3
    assert texts(ana.histories()[0]) == ["In Lille", "Lives in Ghent", "Lives in Porto"]


def test_the_graph_looks_back(page):
    assert "billing" not in page.press("Graph")
    page.driver.execute_script("document.querySelector('[name=date]').value = '2024-05-31'")
    assert "2 would be affected" in page.follow(page.find("[name=entity]")[0], "orders\n")
    assert len(page.find("svg .affected")) == 2
    assert "2 would be affected" in page.press("Retract")
    assert "Nearest: orders" in page.follow(page.find("[name=entity]")[0], "x\n")


def test_it_is_closed_to_other_sites_and_users(link, ana):
    origin = link.rsplit("/", 2)[0]
    retract = {"url": f"{link}retract", "data": {"id": ana.facts()[0].id}}
    refused = [
        httpx.get(origin),
        httpx.get(f"{origin}/wrong/export"),
        httpx.get(link, headers={"Host": "evil.example"}),
        httpx.get(link, headers={"Origin": "http://evil.example"}),
        httpx.post(**retract),
        httpx.post(**retract, headers={"Origin": "http://127.0.0.1:1"}),
    ]
    assert all(r.status_code in (400, 403) and "Ghent" not in r.text for r in refused)
    assert origin.startswith("http://127.0.0.1:")
    assert len(ana.facts()) == 1
    assert list(map(json.loads, httpx.get(f"{link}export").text.splitlines())) == list(ana.export())


def test_home_leads_to_a_topic_that_is_added_up_renamed_and_forgotten(page, ana):
    for day, euros in (("2024-01-05", 1200), ("2024-03-01", 80.5)):
        ana.remember(f"Paid {euros} for the roof", topic="House", value=euros, unit="EUR", on=day)
    ana.remember("Dentist", on=ana.now().date() + timedelta(3))
    ana.remember("Allergic to figs", importance=0.9)
    assert all(words in page.press("Home") for words in ("Dentist", "figs", "2 facts"))
    assert "In all: 1,280.50 EUR" in page.press("House")
    assert [round(float(bar.get_attribute("height"))) for bar in page.find("svg rect")] == [100, 7]
    page.find("summary")[0].click()
    assert "House works" in page.follow(page.find("details [name=text]")[0], " works\n")
    page.press("Forget this topic")
    page.press("Forget for good")
    assert "House" not in page.press("Back")
    assert "roof" not in str(list(ana.export()))


def test_a_title_is_renamed_and_forgotten(page, ana):
    page.press("Threads")
    page.follow(page.find("article a")[0])
    page.find("summary")[0].click()
    page.find("details [name=text]")[0].clear()
    page.follow(page.find("details [name=text]")[0], "Bankruptcy\n")
    assert ana.conversations()[0].title == "Bankruptcy"
    page.press("Forget its title")
    page.press("Forget for good")
    assert "Bankruptcy" not in page.press("Back")
    assert len(ana.transcript("a/b?")) == 2


def test_a_phone_shows_numbers_whole_and_arabic_from_the_right(page, ana):
    table = "|a" * 9 + "|\n" + "|-" * 9 + "|\n" + "|1234567890" * 9 + "|"
    ana.record([said("مرحبا، أين المحطة؟"), said(table, "assistant")], thread="t")
    page.driver.set_window_size(390, 800)
    page.press("Threads")
    page.follow(page.find("article a")[0])
    assert page.find("article .text")[0].value_of_css_property("direction") == "rtl"
    assert page.find(".reply td")[0].size["height"] < 30
    assert page.driver.execute_script("return document.body.scrollWidth <= innerWidth")


@pytest.fixture
def client(ana):
    """The same page, in this process."""
    server, link = serve(ana, 0, 100, lambda listed: listed, lambda receipt: receipt)
    origin = {"Origin": link.rsplit("/", 2)[0]}
    transport = httpx.WSGITransport(server.app)
    yield httpx.Client(transport=transport, base_url=link, headers=origin, follow_redirects=True)
    server.server_close()


def test_the_profile_marks_what_the_agent_is_not_told(client, ana):
    for number in range(12):
        ana.remember(f"Always wants thing number {number}", importance=0.9)
    client.post("add", data={"text": "Allergic to figs", "kind": "health"})
    told = ana.choose("", budget=0, profile_budget=100, ids=True)
    assert client.get("profile").text.count("left out: there is no room") == 13 - len(told) > 0
    assert "Allergic to figs" in client.get("").text


def test_forgetting_twice_gives_the_same_receipt(client, ana):
    [id] = ana.record([said("I have lupus")], thread="t")
    form = client.get("forget", params={"id": id}).text
    listed = html.unescape(re.search(r'name="listed" value="(.*?)"', form)[1])
    for _ in range(2):
        assert "destroyed: 1" in client.post("forget", data={"listed": listed, "ticked": id}).text
    assert client.get("thread", params={"id": "t"}).url.path.endswith("/threads")


def test_an_old_tab_is_told_that_the_fact_has_changed(client, ana):
    old = ana.remember("Lives in Porto")
    ana.revise(old.id, "Lives in Ghent")
    assert "It has changed, to: Lives in Ghent" in client.post("retract", data={"id": old.id}).text
    assert "Lives in Porto" in client.get("search?q=porto").text


def test_a_fact_that_begins_tomorrow_and_an_edge_are_retracted_and_restored(client, ana):
    tomorrow = ana.now() + timedelta(1)
    fact, edge = ana.remember("Works at Acme", at=tomorrow), ana.relate("web", "CALLS", "db")
    for item, where in ((fact, "facts"), (edge, "graph")):
        assert "kept as history" in client.post("retract", data={"id": item.id}).text
        assert "Restore" in client.get(where).text
        client.post("undo", data={"id": item.id})
    assert (len(ana.facts(as_of=tomorrow)), len(ana.relations())) == (1, 1)


def test_search_finds_all_that_have_the_word_or_the_date(client, ana):
    ana.record([said(f"Walk {n} round Kraków", at="2026-03-05") for n in range(64)])
    ana.record([said("Rye bread", at="2026-05-05")])
    for query in ("krakow", "March 2026"):
        found = [client.get("search", params={"q": query, "page": n}).text for n in (1, 2)]
        assert len(set(re.findall(r"Walk (\d+)", "".join(found)))) == 64
        assert "Rye" not in "".join(found)


def test_a_filter_ignores_accents_and_hides_no_change(client, ana):
    ana.remember("Grew up in Łódź")
    assert "Grew up" in client.get("facts?filter=lodz").text
    back = f"{client.base_url.path}facts?filter=lodz"
    assert "Keeps bees" in client.post("add", data={"text": "Keeps bees", "back": back}).text


def test_a_hit_opens_at_its_words_in_its_own_file(client, ana, tmp_path):
    (folder := tmp_path / "notes").mkdir()
    (folder / "roof.md").write_text("The **gutter** leaks.")
    (folder / "car.md").write_text("The clutch slips.")
    ana.ingest(folder)
    ana.record([said("Nothing new. " * 3000 + "The boiler is loud.")])

    def opened(query):
        path = re.search(r'href="([^"]*)">in its', client.get("search", params={"q": query}).text)
        return client.get(client.base_url.join(html.unescape(path[1]))).text

    assert "<mark>boiler</mark>" in opened("boiler")
    assert "<strong>gutter</strong>" in opened("gutter")
    assert "clutch" not in opened("gutter")


def test_a_review_that_hangs_is_given_up_and_says_so(ana, monkeypatch):
    ana.record([said("I have lupus", id="m1")], thread="a")
    ana.record([said("Is lupus catching?")], thread="b")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{silent.getsockname()[1]}/v1")
        monkeypatch.setattr(jobs, "REVIEW_SECONDS", 0.2)
        listed = jobs.reviewed_by_model(ana, Checklist.of(ana, ["m1"]))
    assert "couldn't review" in listed.remarks(ana)[-1]


def test_no_arrow_runs_behind_a_box(ana):
    for pair in ("ab", "bc", "cd", "ad", "ac"):
        ana.relate(pair[0], "CALLS", pair[1])
    picture = drawing.lay_out(ana.relations())
    for _, path in picture.arrows:
        for x, y in re.findall(r"([\d.]+),([\d.]+) L", path):
            tops = [top for left, top in picture.boxes.values() if left == float(x)]
            assert all(not 0 <= float(y) - top <= drawing.BOX_HEIGHT for top in tops)
    assert sum(path.count("L") for _, path in picture.arrows) == 3


def words(response):
    """A page's text, as a person reads it."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


def form_of(response, action):
    """What the page's first form for an action sends, if nothing is typed."""
    form = re.search(rf'<form[^>]*/{action}".*?</form>', response.text, re.DOTALL)[0]
    fields = re.findall(r'<input[^>]* name="(\w+)" value="(.*?)"', form, re.DOTALL)
    fields += re.findall(r'<textarea[^>]* name="(\w+)"[^>]*>(.*?)<', form, re.DOTALL)
    return {name: html.unescape(value) for name, value in fields}


def correct(client, **typed):
    return client.post("edit", data=form_of(client.get("facts"), "edit") | typed)


@pytest.mark.parametrize(
    "typed", ["1234.5", "1234,50", "1.234,50", "1,234.50", "1 234,50", "1\u00a0234,5", "1'234.50"]
)
def test_an_amount_is_read_as_any_country_writes_it(typed):
    assert figures.read(typed) == (Decimal("1234.5"), None)
    assert figures.read(f"-{typed}") == (Decimal("-1234.5"), None)


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("1,200", "comma in 1,200 can be read in two ways. Write 1200 or 1.2"),
        ("2 * 1.200", "point in 1.200"),
        ("1,2,3", "out of place"),
        (".", "out of place"),
        ("€12", "goes under Unit"),
    ],
)
def test_an_amount_that_cannot_be_read_is_told_why(typed, cause):
    with pytest.raises(InvalidInputError, match=cause):
        figures.read(typed)


def test_money_has_cents_and_other_units_do_not():
    given = [("601.2", "EUR"), ("1.789", "eur"), ("33.33333", "£"), ("5.50", "km"), ("900", "JPY")]
    shown = [figures.amount(Decimal(number), unit) for number, unit in given]
    assert shown == ["601.20 EUR", "1.789 eur", "33.33 £", "5.5 km", "900 JPY"]


def test_an_expense_is_added_once_by_a_double_click(client, ana):
    typed = {"text": "Ply", "amount": "3 x 4,20", "unit": "EUR", "on": "2024-11-03", "topic": "Job"}
    form = form_of(client.get("facts"), "add") | typed
    for _ in range(2):
        assert "12.60 EUR = 3 * 4.20" in words(client.post("add", data=form))
    assert [(each.group, each.count) for each in ana.tally("Job", by="day")] == [("2024-11-03", 1)]
    client.post("add", data=form_of(client.get("facts"), "add") | typed)
    assert ana.tally("Job")[0].count == 2


@pytest.mark.parametrize(
    "wrong", [{"amount": "1/0"}, {"amount": MARKUP}, {"amount": "="}, {"unit": "km"}, {"due": "x"}]
)
def test_a_refused_form_comes_back_with_what_was_typed(client, ana, wrong):
    refused = client.post("add", data={"text": MARKUP, "topic": MARKUP, **wrong})
    assert (refused.status_code, ana.facts()) == (400, [])
    assert MARKUP in words(refused)
    assert "<script" not in refused.text


def test_an_amount_follows_its_text_and_its_loss_is_told(client, ana):
    ana.remember("Taxi cost 450", value=450, unit="EUR", topic="Trip", on="2024-11-03")
    assert "lost" not in words(correct(client, text="Taxi cost 45"))
    assert ana.tally("Trip")[0].total == 45
    lost = correct(client, text="A cab to the airport")
    assert "It has lost its amount" in words(lost)
    client.post("edit", data=form_of(lost, "edit"))
    [fact] = ana.facts()
    assert (fact.amount, fact.unit, str(fact.on)) == (45, "EUR", "2024-11-03")


def test_each_field_is_corrected_and_an_old_tab_changes_nothing(client, ana):
    ana.remember("Taxi", value=12, unit="EUR", topic="Trip")
    typed = {"amount": "8,10", "unit": "£", "on": "2024-11-03", "due": "2024-12-01", "topic": "Job"}
    form = form_of(client.get("facts"), "edit") | typed
    assert [client.post("edit", data=form).status_code for _ in range(2)] == [200, 200]
    assert client.post("edit", data=form | {"amount": "9"}).status_code == 400
    assert "can't take it away" in words(correct(client, due=""))
    [fact] = ana.facts()
    assert (fact.value, fact.unit, fact.topic) == (8.1, "£", "Job")
    assert (str(fact.on), str(fact.due)) == ("2024-11-03", "2024-12-01")


def test_correcting_a_past_events_text_keeps_the_day_in_its_form(client, ana):
    ana.remember("Dentsit", on="2024-11-03")
    correct(client, text="Dentist")
    assert str(ana.facts()[0].on) == "2024-11-03"


def test_a_topic_prints_its_months_its_gaps_and_its_repeats(client, ana):
    van = {"topic": "Van", "unit": "EUR", "at": "2024-10-01"}
    lease = ana.remember("Lease", value=289, on="2024-10-01", repeats="FREQ=MONTHLY", **van)
    ana.retract(lease.id, at="2024-12-15")
    assert "In all: 867.00 EUR from 3 entries" in words(client.get("topic?name=Van"))
    ana.remember("Tyres", formula="2 * 156.1", on="2024-11-09", **van)
    ana.remember("A wash", topic="Van", on="2024-11-20")
    shown = words(client.get("topic?name=Van"))
    assert "2024-11 601.20 EUR 3 entries, 1 with no amount" in shown
    assert "1 entry has no amount" in shown
    assert "312.20 EUR = 2 * 156.1" in shown
    assert "every month from 2024-10-01" in shown


def test_home_has_what_is_overdue_above_what_is_coming(client, ana):
    assert "Overdue" not in client.get("").text
    ana.remember("Dinner tonight at 8", on=ana.now().date())
    ana.remember(MARKUP, due="2024-10-07")
    shown = words(client.get(""))
    places = [shown.index(part) for part in ("Overdue", MARKUP, "Coming up", "Dinner")]
    assert places == sorted(places)


def test_topics_merge_only_after_a_warning_and_a_double_click_is_harmless(client, ana):
    ana.remember("Tiles", topic="Roof")
    ana.remember("Paint", topic="House")
    for _ in range(2):
        assert "Tiles" in client.post("rename", data={"topic": "Roof", "text": "Attic"}).text
    merging = {"topic": "Attic", "text": "house"}
    assert "Merge two topics?" in client.post("rename", data=merging).text
    assert len(ana.topics()) == 2
    for _ in range(2):
        assert "Tiles" in client.post("rename", data=merging | {"merge": "yes"}).text
    assert len(ana.topics()) == 1


def test_the_profile_has_the_room_that_the_default_model_gives_it(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    assert jobs.profile_tokens(Settings.read()) == 2_000


def test_search_looks_further_when_asked(client, ana):
    ana.record([said(f"Walk {n} round Kraków") for n in range(110)])
    usual = words(client.get("search?q=krakow&page=9"))
    further = words(client.get("search?q=krakow&page=9&further=1"))
    assert "Page 2 of 2" in usual
    assert "Look further" in usual
    assert "Page 3 of 3" in further
    assert "Look further" not in further


def test_a_phone_opens_the_graph_at_the_chosen_entity(page, link, ana):
    for pair in ("ab", "bc", "cd", "de"):
        ana.relate(pair[0], "CALLS", pair[1])
    page.driver.set_window_size(390, 800)
    page.driver.get(f"{link}graph?entity=e")
    right = "return document.querySelector('svg .chosen').getBoundingClientRect().right"
    eventually(lambda: page.driver.execute_script(f"{right} <= innerWidth"))


def test_a_new_entry_has_its_logs_unit_and_a_note_has_none(client, ana):
    ana.remember("Tiles", value=20, unit="EUR", topic="Roof")
    for typed in ({"text": "Nails", "amount": "4,50"}, {"text": "Ask about slate"}):
        client.post("add", data=form_of(client.get("topic?name=Roof"), "add") | typed)
    [total] = ana.tally("Roof")
    assert (total.total, total.unit, total.missing) == (Decimal("24.5"), "EUR", 1)


def test_a_repeating_amount_is_corrected_from_its_first_day(client, ana):
    lease = {"topic": "Van", "unit": "EUR", "on": "2024-10-01", "at": "2024-10-01"}
    ana.remember("The lease is 289", value=289, repeats="FREQ=MONTHLY;COUNT=3", **lease)
    assert "298.00 EUR every month (COUNT=3)" in words(correct(client, text="The lease is 298"))
    assert "In all: 894.00 EUR" in words(client.get("topic?name=Van"))
