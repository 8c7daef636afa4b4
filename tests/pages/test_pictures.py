"""The contact sheets, the pictures, and the links between pages."""

import struct
from pathlib import Path
from xml.etree import ElementTree

from playwright.sync_api import expect

from reading import EVENTS, HOSTILE, multibeam, saved, visit
from scans import table

UNITS = Path(__file__).parents[2] / "workunits"


def test_every_event_and_unsure_signal_has_a_tile_and_a_stack(page, cadence, survey):
    for folder, counts in [(cadence, [EVENTS, 3]), (survey, [EVENTS + 3])]:
        visit(page, folder)
        for index, count in enumerate(counts):
            tiles = page.locator(".sheet").nth(index).locator("a")
            expect(tiles).to_have_count(count)
            assert tiles.evaluate_all(
                "(tiles) => tiles.every((tile) => document.getElementById(`p-${tile.hash.slice(1)}`))"
            )
            tiles.last.scroll_into_view_if_needed()
            expect(tiles.last.locator("img")).to_have_count(2)
            tiles.last.click()
            expect(page.locator("dialog .title")).to_have_text(["In the sky", "Along the track"])
            page.keyboard.press("Escape")
            expect(tiles.last).to_be_focused()


def test_a_stack_saves_with_its_time_axis(page, survey, tmp_path):
    visit(page, survey)
    page.keyboard.press("l")
    expect(page.locator("dialog .plot")).to_have_count(2)
    svg = ElementTree.parse(saved(page, "v", tmp_path / "stack.svg")).getroot()
    texts = [text.text for text in svg.findall(".//{*}text")]
    assert texts[0].startswith(HOSTILE) and {"time, s", "0", "400", "1000", "1 ON", "4 OFF"} <= set(texts)
    png = saved(page, "p", tmp_path / "stack.png").read_bytes()
    assert struct.unpack(">II", png[16:24]) == (3 * int(svg.get("width")), 3 * int(svg.get("height")))
    assert len(png) > 50_000


def test_pages_link_to_those_above_and_below_them(page, survey, cadence):
    def follow(name, title):
        page.get_by_role("link", name=name).click()
        expect(page.locator("h1")).to_have_text(title)

    visit(page, survey)
    page.keyboard.press("l")
    follow("MJD", "Cadence of 4 scans")
    expect(page.locator("dialog .plot")).to_have_count(2)
    page.keyboard.press("Escape")
    follow("Scan 1 ON", "Search of <b>&amp; #1%.fil")
    follow("↑ Cadence", "Cadence of 4 scans")
    follow("Scan 4 OFF", "Search of scan3.fil")
    follow("↑ Survey", "Survey")
    page.get_by_role("table", name="Observations").get_by_role("link").first.click()
    follow("↑ Survey", "Survey")

    visit(page, cadence)
    follow("Scan 1 ON", "Search of <b>&amp; #1%.fil")
    follow("↑ Cadence", "Cadence of 4 scans")


def test_a_dot_opens_its_hit(page, cadence):
    visit(page, cadence / "scan1")
    page.locator("svg a circle").last.click()
    hz = float(table(cadence / "scan1/hits.csv")[0]["frequency_hz"])
    expect(page.locator("dialog h3")).to_contain_text(f"1. tone at {hz:.2f} Hz")
    expect(page.locator("dialog .title").first).to_have_text("Along the track")


def test_labels_can_be_read_and_time_runs_downwards(page, cadence):
    page.emulate_media(forced_colors="active", color_scheme="dark")
    for folder in [cadence, cadence / "scan1"]:
        visit(page, folder)
        page.keyboard.press("l")
        expect(page.locator("dialog .plot").first).to_be_visible()
        heights = page.locator(".plot > text").evaluate_all(
            "(all) => all.map((text) => text.getBoundingClientRect().height)"
        )
        assert min(heights) >= 11
        assert (
            page.locator("dialog .title").first.evaluate("(text) => getComputedStyle(text).fill")
            == "rgb(255, 255, 255)"
        )
        waterfalls = page.locator(".plot:has(image.data)").all()
        for waterfall in waterfalls:
            ticks = waterfall.locator("text.end").evaluate_all(
                "(all) => all.map((text) => [+text.textContent, text.getBBox().y])"
            )
            assert len(ticks) > 2 and sorted(ticks) == sorted(ticks, key=lambda tick: tick[1])
        assert len(waterfalls) == 2


def test_a_units_page_has_the_figures_of_every_kind(page, tmp_path):
    for name in ["demo.wu", "demo.result.sah"]:
        (tmp_path / name).write_bytes((UNITS / name).read_bytes().replace(b"<name>demo", b"<name>&lt;b&gt;", 1))
    multibeam("report", tmp_path / "demo.wu", tmp_path / "demo.result.sah", "-o", tmp_path / "report.html")
    visit(page, tmp_path)
    expect(page.locator("h1")).to_have_text("Work unit &lt;b&gt;")
    pictures = page.evaluate(
        "Promise.all([...document.querySelectorAll('.sheet a')].map((tile) => unpackedPicture(tile.hash.slice(1))))"
    )
    drawn = "".join(pictures)
    for title in ["Before dechirping", "After dechirping", "Autocorrelation", "Dechirped spectrum", "Folded profile"]:
        assert title in drawn
    assert "Power in the bin" in drawn and "the fitted Gaussian" in drawn
    assert not any(word in drawn for word in ["NaN,", 'NaN"', "NaN%", "inf,", 'inf"'])


def test_a_steady_tone_is_drawn_steady_and_can_be_followed(page, tmp_path):
    recording = tmp_path / "<b>&amp;.sigmf-meta"
    multibeam("synth", "-o", recording, "--inject", "tone:hz=1200,drift=-0.5,power=0.1")
    multibeam("search", recording, "--kinds", "tone", "--backend", "cpu", "-o", tmp_path / "out")
    visit(page, tmp_path / "out")
    page.keyboard.press("l")
    power = page.locator("dialog .plot", has_text="Power on the track")
    noise_y, *power_ys = [
        float(point.split(",")[1])
        for line in [
            power.locator(".track").get_attribute("points").split()[:1],
            power.locator(".data").get_attribute("points").split(),
        ]
        for point in line
    ]
    assert min(noise_y - y for y in power_ys) > 0.7 * max(noise_y - y for y in power_ys)

    multibeam("follow", tmp_path / "out", "--hit", "1", "-o", tmp_path / "track")
    visit(page, tmp_path / "track", "track.html")
    expect(page.locator(".title")).to_contain_text(["Doppler curve", "Drift rate", "Strength", "Along the track"])
    expect(page.locator("body")).to_contain_text("<b>&amp;")
