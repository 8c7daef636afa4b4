"""The tables, their filters and their order are held to the CSV files."""

from playwright.sync_api import expect

from reading import EVENTS, HOSTILE, REJECTED, filter_box, shown_numbers, shown_rows, visit
from scans import table


def assert_has_cells_of(page, name, path, left_out=()):
    rows, shown = table(path), shown_rows(page, name)
    assert len(shown) == len(rows) > 0
    for row, cells in zip(rows, shown, strict=True):
        wanted = {column: text for column, text in row.items() if column not in left_out}
        assert {column: cells.get(column, "") for column in wanted} == wanted
        assert "-0" not in cells.values()


def test_the_tables_have_the_cells_of_the_files(page, cadence, survey):
    visit(page, cadence)
    assert [len(shown_rows(page, name)) for name in ["Events", "Unsure", "Rejected"]] == [EVENTS, 3, REJECTED]
    for name in ["Events", "Unsure", "Rejected"]:
        assert_has_cells_of(page, name, cadence / f"{name.lower()}.csv")
    visit(page, cadence / "scan2")
    assert_has_cells_of(page, "Hits", cadence / "scan2/hits.csv")
    visit(page, survey)
    assert_has_cells_of(page, "Candidates", survey / "candidates.csv", ["rank", "folder"])
    assert_has_cells_of(page, "Targets", survey / "targets.csv")
    assert_has_cells_of(page, "Observations and their limits", survey / "limits.csv", ["folder"])
    assert shown_rows(page, "Targets")[0]["target"] == HOSTILE
    expect(page.locator("svg .title")).to_have_text("The chance that a target has a hit near a frequency")


def test_filters_pass_the_rows_that_the_file_says(page, cadence):
    visit(page, cadence)
    events = table(cadence / "events.csv")
    chosen = events[17]
    hz, drift, sigma = (float(chosen[column]) for column in ["frequency_hz", "drift_hz_per_s", "sigma"])
    cases = [
        ("frequency_hz", chosen["frequency_hz"], lambda value: value == hz),
        ("frequency_hz", f"{int(hz)}", lambda value: value == hz),
        ("frequency_hz", f"{hz:,.2f} Hz", lambda value: value == hz),
        ("frequency_hz", "1500200000..1500100000", lambda value: 1500.1e6 <= value <= 1500.2e6),
        ("frequency_hz", "1500.1..1500.2M", lambda value: 1500.1e6 <= value <= 1500.2e6),
        ("frequency_hz", "1500.1-1500.2M", lambda value: 1500.1e6 <= value <= 1500.2e6),
        ("frequency_hz", ">1500.1M <1500.2M", lambda value: 1500.1e6 < value < 1500.2e6),
        ("frequency_hz", "1500200000..", lambda value: value >= 1500.2e6),
        ("frequency_hz", ">1500.2 MHz", lambda value: value > 1500.2e6),
        ("frequency_hz", "!>1500.2 MHz", lambda value: value <= 1500.2e6),
        ("sigma", f"<{sigma}", lambda value: value < sigma),
        ("sigma", f"<={sigma}", lambda value: value <= sigma),
        ("mjd", "<60000.005", lambda value: value < 60000.005),
    ]
    for column, typed, passes in cases:
        filter_box(page, "Events", column).fill(typed)
        wanted = [number for number, row in enumerate(events, 1) if passes(float(row[column]))]
        assert shown_numbers(page, "Events") == wanted and 0 < len(wanted) < EVENTS, typed
        expect(page.locator(".sheet").first.locator("a")).to_have_count(len(wanted))
        filter_box(page, "Events", column).fill("")

    filter_box(page, "Events", "drift_hz_per_s").fill(f"{drift:+.3f}")
    assert 18 in shown_numbers(page, "Events") and len(shown_numbers(page, "Events")) < 10
    filter_box(page, "Events", "drift_hz_per_s").fill("fast")
    expect(page.locator("output").first).to_contain_text("is no number, range or comparison")


def test_a_column_sorts_both_ways_with_empty_cells_last(page, survey, cadence):
    visit(page, cadence)
    events = table(cadence / "events.csv")
    for column in ["drift_hz_per_s", "mjd"]:
        values = sorted(float(row[column]) for row in events)
        for wanted in [values, values[::-1]]:
            page.get_by_role("table", name="Events").get_by_role("button", name=column).first.click()
            assert [float(row[column]) for row in shown_rows(page, "Events")] == wanted

    page.locator(".sheet a").nth(5).click()
    page.keyboard.press("3")
    page.keyboard.press("Escape")
    for _ in range(2):
        page.get_by_role("table", name="Events").get_by_role("button", name="label").click()
        assert [row["label"] for row in shown_rows(page, "Events")[:2]] == ["unsure", ""]


def test_after_back_a_filter_still_holds(page, cadence):
    visit(page, cadence)
    filter_box(page, "Events", "drift_hz_per_s").fill(">0.1")
    before = shown_numbers(page, "Events")
    page.get_by_role("link", name="Scan 4 OFF").click()
    expect(page.locator("h1")).to_have_text("Search of scan3.fil")
    page.go_back()
    expect(filter_box(page, "Events", "drift_hz_per_s")).to_have_value(">0.1")
    assert shown_numbers(page, "Events") == before and len(before) < EVENTS


def test_what_a_verdict_rests_on_is_in_view_and_the_page_fits_its_window(page, cadence):
    visit(page, cadence)
    width = page.viewport_size["width"]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    names = list(shown_rows(page, "Rejected")[0])
    assert names[:6] == ["#", "kind", "frequency_hz", "drift_hz_per_s", "reason", "sigma"] and names[-1] == "source"
    if width > 1000:
        box = page.get_by_role("table", name="Rejected").get_by_role("button", name="sigma_4 OFF").bounding_box()
        assert box["x"] + box["width"] < width


def test_printing_shows_every_row(page, cadence):
    visit(page, cadence)
    page.emulate_media(media="print")
    assert (
        page.locator(".scroll").evaluate_all("(boxes) => boxes.map((box) => box.scrollHeight - box.clientHeight)")
        == [0] * 3
    )
