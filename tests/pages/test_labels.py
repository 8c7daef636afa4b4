"""Labelling from the keyboard, and the labels' way through the catalogue."""

from playwright.sync_api import expect

from reading import EVENTS, HOSTILE, REJECTED, multibeam, saved, saved_labels, shown_rows, visit
from scans import run, table

LABELS = ["interesting", "interference", "unsure"]
NOTE = f"=1+1, {HOSTILE} żółć; 123jk"


def test_every_event_is_labelled_by_keys_and_comes_back_from_the_catalogue(page, cadence, survey, tmp_path):
    visit(page, cadence)
    page.keyboard.press("l")
    expect(page.locator(".place")).to_contain_text(f"Events: 1 of {EVENTS}")
    page.keyboard.press("n")
    page.keyboard.type(NOTE)
    page.reload()
    expect(page.get_by_label("Note", exact=True)).to_have_value(NOTE)
    page.keyboard.press("n")
    page.keyboard.press("Enter")
    for index in range(EVENTS):
        page.keyboard.press(str(1 + index % 3))
    expect(page.locator(".place")).to_contain_text("this is the last")
    wanted = [LABELS[index % 3] for index in range(EVENTS)]

    page.reload()
    expect(page.locator("dialog [aria-pressed=true]")).to_contain_text(wanted[-1], ignore_case=True)
    path = saved(page, "s", tmp_path / "labels.csv")
    page.keyboard.press("Escape")
    shown = shown_rows(page, "Events")
    assert [row["label"] for row in shown] == wanted and shown[0]["your note"] == NOTE
    labels = saved_labels(path)
    assert [row["label"] for row in labels] == wanted and labels[0]["note"] == f"'{NOTE}"

    run("survey", "-o", survey, "--labels", path)
    stored = {row["frequency_hz"]: row for name in ["candidates", "rejected"] for row in table(survey / f"{name}.csv")}
    assert [stored[event["frequency_hz"]]["label"] for event in table(cadence / "events.csv")] == wanted

    page.evaluate("localStorage.clear()")
    visit(page, survey)
    rows = {row["id"]: row for name in ["Candidates", "Labelled as interference"] for row in shown_rows(page, name)}
    assert [rows[label["id"]]["label"] for label in labels] == wanted
    assert rows[labels[0]["id"]]["your note"] == NOTE
    expect(page.locator("td b, dd b")).to_have_count(0)

    # Taking a label away makes its signal a candidate again.
    page.goto(f"{page.url}#{labels[1]['id']}")
    expect(page.locator("dialog .plot")).to_have_count(2)
    page.keyboard.press("0")
    run("survey", "-o", survey, "--labels", saved(page, "s", tmp_path / "again.csv"))
    candidates = {row["id"]: row for row in table(survey / "candidates.csv")}
    assert candidates[labels[1]["id"]]["label"] == "" and candidates[labels[0]["id"]]["note"] == f"'{NOTE}"


def test_the_keys_step_through_the_rows_and_lead_back_to_them(page, cadence):
    visit(page, cadence)
    events = table(cadence / "events.csv")
    page.locator(".sheet a").nth(149).click()
    for key, number in [("j", 151), ("ArrowRight", 152), ("k", 151), ("ArrowLeft", 150), ("k", 149)]:
        page.keyboard.press(key)
        expect(page.locator("dialog h3")).to_contain_text(
            f"{number}. tone at {float(events[number - 1]['frequency_hz']):.0f}"[:-2]
        )
    page.keyboard.press("r")
    expect(page.locator("tbody a:focus")).to_have_text("149")
    # No heading hides the link, even as the focus moves upwards.
    for _ in range(30):
        page.keyboard.press("Shift+Tab")
    assert (
        page.evaluate("""() => {
        const { x, y, width, height } = document.activeElement.getBoundingClientRect();
        return document.elementFromPoint(x + width / 2, y + height / 2).textContent;
    }""")
        == "119"
    )


def test_a_rejected_signal_is_drawn_by_the_command_that_its_page_gives(page, survey):
    folder = next((survey / "cadences").iterdir())
    visit(page, folder)
    page.get_by_role("table", name="Rejected").get_by_role("link").last.click()
    _, command, _, flag, signal = page.locator("dialog code").inner_text().split()
    expect(page.locator("dialog .plot")).to_have_count(0)
    assert "newly drawn: 1." in multibeam(command, folder, flag, signal)
    page.reload()
    expect(page.locator("dialog .plot")).to_have_count(2)
    assert "newly drawn: 29." in multibeam(command, folder)
    assert "newly drawn: 1." in multibeam(command, survey, flag, signal)


def test_a_label_on_any_of_its_hits_reaches_an_event(page, survey, tmp_path):
    visit(page, next((survey / "scans").glob("scan2-*")))
    page.keyboard.press("l")
    expect(page.locator("dialog")).to_be_visible()
    page.keyboard.type("2" * (EVENTS + REJECTED))
    run("survey", "-o", survey, "--labels", saved(page, "s", tmp_path / "labels.csv"))
    assert [row["verdict"] for row in table(survey / "candidates.csv")] == ["unsure"] * 3
