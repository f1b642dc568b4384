import re

from playwright.sync_api import expect

from tests.integration.pages.data import BOARD, CONTRACTS, COSTS, HOSTILE, HOSTILE_URI, HUB, PAYROLL
from tests.support.server import page_url


def ask(tab, site, table, column, question):
    """Two clicks after a search."""
    tab.goto(site.url)
    tab.get_by_role("searchbox").fill(table)
    tab.keyboard.press("Enter")
    tab.locator(".list .title").first.click()
    tab.get_by_role("link", name=f"{question}: {column}", exact=True).click()
    tab.wait_for_url(re.compile("/asset/"))


def rows(tab, table):
    found = tab.get_by_role("table", name=table).locator("tbody tr:not(.group)")
    found.first.wait_for()
    return [" ".join(text.split()) for text in found.all_inner_texts()]


def cards(tab, kind=""):
    return {card.get_attribute("data-key") for card in tab.locator(f".hw-node{kind}").all()}


def follow(tab, link):
    with tab.expect_navigation():
        link.click()


def test_each_of_the_four_questions_is_two_clicks_from_a_search(tab, site):
    ask(tab, site, "marts daily_revenue", "amount", "Where from")
    assert {
        "acme-dw.raw.orders total acme-dw.marts.daily_revenue amount sum(total) through acme.prod.daily_revenue",
        "shop.public.orders total acme-dw.raw.orders total flows",
    } <= set(rows(tab, "Steps upstream"))
    assert "postgres://db.acme.io:5432/shop.public.orders" in cards(tab, ".hw-lit")

    ask(tab, site, "shop.public.orders", "total", "What breaks")
    assert {
        "revenue revenue flows acme-dw.marts.daily_revenue.amount finance@acme.io 3",
        "churn possible acme-dw.marts.customer_features data-science@acme.io 4",
    } <= set(rows(tab, "What is hit"))

    ask(tab, site, "payroll", "salary", "Who can read")
    assert rows(tab, "Who has access") == ["auditor read (salary) grant declared"]
    follow(tab, tab.get_by_role("link", name="And downstream"))
    expect(tab.get_by_role("complementary", name="What is not known")).to_contain_text("dw.finance.costs")

    ask(tab, site, "payroll", "salary", "Who can change")
    assert rows(tab, "Who has access") == ["clerk update (salary) grant declared"]


def test_signing_in_and_asking_by_keyboard_alone(page, site):
    page.goto(f"{site.url}/workspaces")
    expect(page.get_by_label("Token")).to_be_focused()
    page.keyboard.insert_text(site.token())
    page.keyboard.press("Enter")
    page.wait_for_url(f"{site.url}/workspaces")
    assert page.evaluate("document.cookie") == ""

    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Skip to the content")).to_be_focused()
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    expect(page.locator("main a").first).to_be_focused()
    expect(page.locator(":focus")).to_have_css("outline-style", "solid")

    page.keyboard.press("/")
    page.keyboard.type("payroll")
    for target, destination in (("hr.public.payroll", "/search?"), ("What breaks: salary", "/asset?")):
        page.keyboard.press("Enter")
        page.wait_for_url(re.compile(re.escape(destination)))
        link = page.get_by_role("link", name=target, exact=True)
        for _ in range(40):
            page.keyboard.press("Tab")
            if link.evaluate("link => link === document.activeElement"):
                break
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="What breaks if salary is removed?")).to_be_visible()

    page.get_by_role("button", name="Sign out").press("Enter")
    expect(page.get_by_label("Token")).to_be_visible()


def test_the_graph_keeps_its_state_in_the_address_and_needs_no_script(browser, site):
    with browser.new_context(java_script_enabled=False, extra_http_headers={"X-User": "ada"}) as context:
        tab = context.new_page()
        tab.goto(site.url + page_url("/asset/lineage", uri=PAYROLL, depth=1))
        assert cards(tab) == {CONTRACTS, PAYROLL, COSTS}
        follow(tab, tab.locator("a.hw-more"))
        tab.get_by_label("Type").select_option("Dashboard")
        follow(tab, tab.get_by_role("button", name="Apply"))
        follow(tab, tab.get_by_role("button", name="Dark theme"))

        shared = context.new_page()
        shared.goto(tab.url)
        assert (cards(shared), cards(shared, ".hw-dim")) == ({CONTRACTS, PAYROLL, COSTS, BOARD}, {CONTRACTS, COSTS})
        expect(shared.locator("body")).to_have_css("background-color", "rgb(15, 18, 23)")

        shared.goto(site.url + page_url("/asset/lineage", uri=HUB))
        assert len(cards(shared)) < 12
        follow(shared, shared.locator(".hw-fold a"))
        assert len(cards(shared)) == 31


def test_hostile_text_stays_text_and_every_page_fits_a_phone(tab, site):
    requested = []
    tab.on("request", lambda request: requested.append(request.url))
    tab.set_viewport_size({"width": 375, "height": 700})
    of_a_column = ("/asset/lineage", "/asset/impact", "/asset/access")
    for path in (
        "/",
        page_url("/search", q="pwned", tag=HOSTILE),
        page_url("/workspace", name="default/shop"),
        page_url("/source", uri="x://evil.test"),
        page_url("/asset/history", uri=HOSTILE_URI),
        *(page_url(path, uri=HOSTILE_URI, column=HOSTILE) for path in of_a_column),
        page_url("/asset", uri=HOSTILE_URI),
    ):
        assert tab.goto(site.url + path).status == 200, path
        assert HOSTILE in tab.locator("main").text_content(), path
        assert tab.locator("body :is(img, script, [onerror], [style], [href^=javascript])").count() == 0, path
        assert tab.evaluate("document.documentElement.scrollWidth") == 375, path
    description = tab.locator(".prose").first
    assert description.locator("strong").all_inner_texts() == ["bold"]
    assert description.locator("a").all_inner_texts() == ["tracker"]
    assert [url for url in requested if not url.startswith(site.url)] == []
