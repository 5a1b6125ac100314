"""A project that only estimates, in the page."""

from page_server import say, take
from playwright.sync_api import expect


def test_progress_leads_with_the_shares_and_second_opinions_still_come(
    serve_early, visit, write_csv, tickets
):
    write_csv("t.csv", [{"text": text} for text in tickets[0]])
    server = serve_early("t.csv", "--estimate", "--classes", "billing,bug,other", overlap=1)
    for row in (first := take(server, "a", size=30)):
        say(server, "a", row, row % 2)
    assert server.get("progress")["estimate"]["answers"] == 30
    assert set(take(server, "b", size=5)) <= set(first)
    page = visit(server)
    page.fill("#name", "c")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Progress").click()
    lead = page.locator("#view-progress .panel").first
    expect(lead).to_contain_text("Of 300 rows, from 30 random answers")
    expect(lead).to_contain_text("points takes about")
    expect(page.get_by_role("link", name="Confirm")).to_have_count(0)
