"""`keepwell browse` as a process, in headless Chromium."""

import json
import re
import subprocess

import httpx
import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

from keepwell_graphs.browse import drawing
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
    page.press("Undo")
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


def test_no_arrow_runs_behind_a_box(ana):
    for pair in ("ab", "bc", "cd", "ad", "ac"):
        ana.relate(pair[0], "CALLS", pair[1])
    picture = drawing.lay_out(ana.relations())
    for _, path in picture.arrows:
        for x, y in re.findall(r"([\d.]+),([\d.]+) L", path):
            tops = [top for left, top in picture.boxes.values() if left == float(x)]
            assert all(not 0 <= float(y) - top <= drawing.BOX_HEIGHT for top in tops)
    assert sum(path.count("L") for _, path in picture.arrows) == 3
