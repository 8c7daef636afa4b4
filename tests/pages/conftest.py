"""A simulated cadence, its survey, and a browser to look at their pages."""

import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from reading import EVENTS, HOSTILE, REJECTED
from scans import CHANNEL_HZ, FIRST_HZ, PERIOD_S, Line, Target, run, write_scan

# The machine may be busy.
PATIENCE_MS = 60_000


@pytest.fixture(scope="session")
def scans(tmp_path_factory):
    """Four scans. The first has a name that needs care in a page and in an address."""
    folder = tmp_path_factory.mktemp("in")
    random = np.random.default_rng(1)
    places_hz = FIRST_HZ + CHANNEL_HZ * (1000 + 400 * np.arange(EVENTS + REJECTED + 3) + random.uniform(0, 1))
    lines = [Line(hz, 600, random.uniform(-0.2, 0.2), random.uniform(25, 60)) for hz in random.permutation(places_hz)]
    events, lasting, unsure = lines[:EVENTS], lines[EVENTS:-3], lines[-3:]
    paths = [folder / name for name in ["<b>&amp; #1%.fil", "scan1.fil", "scan2.fil", "scan3.fil"]]
    for scan, path in enumerate(paths):
        present = lasting + ([] if scan % 2 else events) + ([] if scan else unsure)
        target = Target("OFF", 10, 21) if scan % 2 else Target(HOSTILE, 10, 20)
        write_scan(path, 1 << 17, target, scan * PERIOD_S, present, random)
    return paths


@pytest.fixture(scope="session")
def cadence(scans, tmp_path_factory):
    out = tmp_path_factory.mktemp("cadence")
    run("cadence", *scans, "--max-drift", "0.3", "-o", out)
    return out


@pytest.fixture(scope="session")
def first_survey(scans, tmp_path_factory):
    out = tmp_path_factory.mktemp("survey")
    run("survey", scans[0].parent, "--max-drift", "0.3", "-o", out)
    return out


@pytest.fixture
def survey(first_survey, tmp_path):
    """A copy in another place, which a test may change."""
    return shutil.copytree(first_survey, tmp_path / "moved survey")


@pytest.fixture(scope="session")
def browser():
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture(params=[1920, 500], ids=["wide", "narrow"])
def page(browser, request):
    """A tab without a network. Its test fails if a script throws, or if anything but a file is asked for."""
    context = browser.new_context(viewport={"width": request.param, "height": 900}, offline=True)
    context.set_default_timeout(PATIENCE_MS)
    page = context.new_page()
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda asked: asked.url.startswith(("file:", "data:", "blob:")) or faults.append(asked.url))
    yield page
    context.close()
    assert not faults
