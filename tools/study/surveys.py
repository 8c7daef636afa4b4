"""Measures the verdicts of cadences, the ranking of surveys and the speed of their pages, on simulated data.

docs/cadences.md, docs/surveys.md and docs/pages.md have the methods and the figures.
"""

import argparse
import shutil
import sqlite3
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
from astropy import units
from astropy.coordinates import EarthLocation, SkyCoord
from astropy.time import Time
from astropy.utils import iers
from playwright.sync_api import sync_playwright

from scans import CHANNEL_HZ, FIRST_HZ, FIRST_MJD, PERIOD_S, SCAN_S, Line, Target, run, table, write_scan

Random = np.random.Generator

LIGHT_M_PER_S = 299_792_458
CADENCE_S = 6 * PERIOD_S


def is_on(row: dict[str, str], line: Line, time_s: float) -> bool:
    return abs(float(row["frequency_hz"]) - line.hz_at(time_s)) < 15


def write_cadence(folder: Path, count: int, random: Random) -> tuple[list[Path], list[Line]]:
    """Writes some scans, and returns them with the 250 true signals that every other one has.

    Each scan also has 20 lines of its own, and 20 that are in all scans.
    """
    middle_s = count * PERIOD_S / 2
    places = FIRST_HZ + CHANNEL_HZ * (1000 + 1000 * np.arange(250) + random.uniform(0, 1, 250))
    # No two tracks cross, however long the cadence is.
    drifts = random.uniform(-1, 1, 250) * min(0.1, 1000 / middle_s)
    true = [Line(hz, middle_s, drift, random.uniform(12, 25)) for hz, drift in zip(places, drifts, strict=True)]
    lasting = [Line(hz + 500 * CHANNEL_HZ, 0, 0, 40) for hz in places[:20]]
    paths = [folder / f"{scan}.fil" for scan in range(count)]
    for scan, path in enumerate(paths):
        passing = [
            Line(hz + 500 * CHANNEL_HZ, scan * PERIOD_S, random.uniform(-0.4, 0.4), 40)
            for hz in random.choice(places[20:], 20, replace=False)
        ]
        lines = lasting + passing + ([] if scan % 2 else true)
        write_scan(path, 1 << 18, Target("AB"[scan % 2]), scan * PERIOD_S, lines, random)
    return paths, true


def growth(folder: Path, random: Random) -> None:
    """How the time grows with the number of scans, in the first ten of a cadence and in all its hundred."""
    paths, _ = write_cadence(folder, 100, random)
    for run_number, count in enumerate([10, 10, 100, 10]):
        out = folder / f"out{run_number}"
        seconds, _ = run("cadence", *paths[:count], "--max-drift", "0.5", "-o", out)
        print(f"{count} scans: {len(table(out / 'events.csv'))} events in {seconds:.1f} s")


def scans(folder: Path, random: Random) -> None:
    """How often noise rejects a true signal."""
    print("scans | true signals | events | unsure | rejected | other events")
    for count, cadences in [(2, 8), (4, 8), (6, 8), (10, 8), (30, 4), (100, 4)]:
        verdicts: Counter[str] = Counter()
        for _ in range(cadences):
            paths, true = write_cadence(folder, count, random)
            with tempfile.TemporaryDirectory(dir=folder) as out:
                run("cadence", *paths, "--max-drift", "0.5", "-o", out)
                tables = {name: table(Path(out, f"{name}.csv")) for name in ["events", "unsure", "rejected"]}
            for line in true:
                names = [name for name, rows in tables.items() if any(is_on(r, line, float(r["time_s"])) for r in rows)]
                verdicts[names[0] if names else "lost"] += 1
            verdicts["listed"] += len(tables["events"])
        counts = [250 * cadences, *(verdicts[name] for name in tables), verdicts["listed"] - verdicts["events"]]
        print(count, *counts, sep=" | ")


def received(barycentric_hz: float, target: Target, time_s: float, snr: float) -> Line:
    """The line that Green Bank receives from a source with a steady barycentric frequency."""
    site = EarthLocation.from_geodetic(-79.83984, 38.43313, 824)
    times = Time(FIRST_MJD, format="mjd") + (time_s + np.array([-500, 0, 500])) * units.s
    place = SkyCoord(target.ra_degrees * units.deg, target.dec_degrees * units.deg)
    velocities = place.radial_velocity_correction("barycentric", times, site).to_value("m/s")
    before, middle, after = barycentric_hz * (1 + velocities / LIGHT_M_PER_S)
    return Line(middle, time_s, (after - before) / 1000, snr)


def ranking(folder: Path, random: Random) -> None:
    """Where 20 planted sources come in a survey of 100 cadences, ten on each of ten nights.

    Of 80 targets, 20 are observed twice. Ten of those have a source, and so do ten of the others. The band is narrow,
    so the frequencies that targets share take a third of it. A source there is rejected by design, and none is planted.
    """
    iers.conf.auto_download = False
    channels = 1 << 17
    band_hz = channels * CHANNEL_HZ
    targets = [Target(f"HIP{1000 + n}", random.uniform(0, 360), random.uniform(-20, 80)) for n in range(80)]
    schedule = targets + targets[:20]
    starts_s = [86_400 * (number // 10) + CADENCE_S * (number % 10) for number in range(100)]

    def any_hz() -> float:
        return FIRST_HZ + band_hz * random.uniform(0.02, 0.98)

    def any_snr() -> float:
        return float(np.exp(random.uniform(np.log(15), np.log(300))))

    always: list[list[Line]] = [[] for _ in schedule]
    only_on: list[list[Line]] = [[] for _ in schedule]
    shared_hz = np.array([any_hz() for _ in range(60)])
    for hz in shared_hz[:30]:  # Lines that are in every scan.
        for lines in always:
            lines.append(Line(hz, 0, 0, any_snr()))
    for hz in shared_hz[30:]:  # Transmitters that come and go, and half of the time are only ON.
        for number in random.choice(100, 15, replace=False):
            line = Line(hz + random.uniform(-300, 300), starts_s[number], random.normal(0, 0.05), any_snr())
            (only_on if random.random() < 0.5 else always)[number].append(line)
    for night in range(10):  # A line that drifts through three cadences, and is only ON in each.
        first = 10 * night + random.integers(8)
        line = Line(any_hz(), starts_s[first + 1], random.uniform(-0.5, 0.5), any_snr())
        for lines in only_on[first : first + 3]:
            lines.append(line)
    for number in random.choice(100, 40):  # Steady lines that are only ON, and never come back.
        only_on[number].append(Line(any_hz(), 0, 0, any_snr()))
    interference_only_on = sum(map(len, only_on))

    sources: dict[str, float] = {}
    while len(sources) < 20:
        target, snr = targets[10 + len(sources)], random.uniform(14, 60)
        barycentric_hz = FIRST_HZ + band_hz * random.uniform(-0.5, 1.5)
        numbers = [number for number, observed in enumerate(schedule) if observed == target]
        lines = [received(barycentric_hz, target, starts_s[number] + CADENCE_S / 2, snr) for number in numbers]
        if all(0.02 < (line.hz - FIRST_HZ) / band_hz < 0.98 and min(abs(line.hz - shared_hz)) > 2000 for line in lines):
            sources[target.name] = barycentric_hz
            for number, line in zip(numbers, lines, strict=True):
                only_on[number].append(line)

    (folder / "in").mkdir()
    for number, target in enumerate(schedule):
        for scan in range(6):
            start_s = starts_s[number] + scan * PERIOD_S
            passing = [Line(any_hz(), start_s, random.uniform(-0.5, 0.5), any_snr()) for _ in range(random.poisson(1))]
            aside = Target(f"{target.name}_{scan}", target.ra_degrees, target.dec_degrees + scan)
            lines = always[number] + passing + ([] if scan % 2 else only_on[number])
            write_scan(
                folder / f"in/{number}-{scan}.fil", channels, aside if scan % 2 else target, start_s, lines, random
            )

    seconds, _ = run("survey", folder / "in", "--max-drift", "0.6", "-o", folder / "out")
    candidates = table(folder / "out/candidates.csv")
    planted = [row for row in candidates if abs(float(row["barycentric_hz"]) - sources.get(row["target"], 0)) < 15]
    ranks = [int(row["rank"]) for row in planted]
    print(f"Interference that was only ON: {interference_only_on} lines. Candidates: {len(candidates)}.")
    print(f"Sources in the first 25: {len({row['target'] for row in planted if int(row['rank']) <= 25})} of 20.")
    print(f"Their ranks: {ranks}. Seen twice: {sum(row['observations'] == '2' for row in planted)} of 10.")
    print(f"The survey took {seconds:.0f} s.")


def scale(folder: Path, random: Random) -> None:
    """The time and the memory in which a catalogue of ten million hits is judged and ranked.

    They are written straight into a catalogue, as 100 cadences of 16,667 hits a scan in a band of 800 MHz. Half lie at
    20,000 frequencies that the targets share. One hit of each cadence in ten is an event, and the rest were rejected.
    """
    write_scan(folder / "a.fil", 1 << 12, Target("A"), 0, [], random)
    run("survey", folder / "a.fil", "-o", folder / "out")
    count = 16_667
    shared_hz = random.uniform(1.1e9, 1.9e9, 20_000)
    with sqlite3.connect(folder / "out/catalogue.sqlite") as database:
        for cadence in range(100, 200):
            near_shared = random.choice(shared_hz, count // 2) + random.uniform(-300, 300, count // 2)
            hz = random.permutation(np.append(near_shared, random.uniform(1.1e9, 1.9e9, count - count // 2)))
            drifts = random.normal(0, 0.1, count) * (random.random(count) < 0.5)
            database.execute("INSERT INTO cadences VALUES (?, ?, 1, NULL)", (cadence, f"c{cadence}"))
            for scan in range(6):
                number = 10 * cadence + scan
                mjd = FIRST_MJD + cadence // 10 + (cadence % 10 * 6 + scan) * PERIOD_S / 86_400
                target = f"T{cadence % 80}" + "_OFF" * (scan % 2)
                database.execute(
                    "INSERT INTO observations (observation, id, search, request, path, target, mjd, duration_s, low_hz,"
                    " high_hz, max_drift_hz_per_s) VALUES (?, ?, 's', 'r', '', ?, ?, ?, 1.1e9, 1.9e9, 4)",
                    (number, f"o{number}", target, mjd, SCAN_S),
                )
                role = "off" if scan % 2 else "on"
                database.execute("INSERT INTO scans VALUES (?, ?, ?, ?)", (cadence, scan + 1, number, role))
                database.executemany(
                    f"INSERT INTO hits VALUES ({number}, ?1, 'tone', NULL, ?2, ?3, 146, 292, 2.8, 20, 5, ?2 + 1e4, ?3,"
                    " NULL, NULL)",
                    zip(range(1, count + 1), (hz + drifts * scan * PERIOD_S).tolist(), drifts.tolist(), strict=True),
                )
            database.execute(
                "INSERT INTO verdicts SELECT ?, observation, hit, iif(hit % 10, 'rejected', 'event'),"
                " iif(hit % 10, 'present in OFF scans 2 4 6', NULL), frequency_hz, drift_hz_per_s, barycentric_hz,"
                " barycentric_drift_hz_per_s, sigma FROM hits WHERE observation = ?",
                (cadence, 10 * cadence),
            )
    database.close()
    for memory in ["2GiB", "100MiB"]:
        seconds, peak_mib = run("survey", "-o", folder / "out", "--memory", memory)
        candidates = len(table(folder / "out/candidates.csv"))
        print(f"With --memory {memory}: {seconds:.0f} s and {peak_mib:.0f} MiB, for {candidates} candidates.")


def page(folder: Path, random: Random) -> None:
    """How soon the front page of a survey with 10,000 candidates can be used, and how soon it shows their pictures."""
    (folder / "in").mkdir()
    places_hz = FIRST_HZ + CHANNEL_HZ * (1000 + 200 * np.arange(10_000) + random.uniform(0, 50, 10_000))
    lines = [Line(hz, CADENCE_S / 2, random.uniform(-0.1, 0.1), random.uniform(20, 60)) for hz in places_hz]
    for scan in range(6):
        target = Target("AB"[scan % 2], 0, scan % 2)
        write_scan(folder / f"in/{scan}.fil", 1 << 21, target, scan * PERIOD_S, [] if scan % 2 else lines, random)
    seconds, _ = run("survey", folder / "in", "--max-drift", "0.2", "-o", folder / "out")
    report = folder / "out/report.html"
    candidates = len(table(folder / "out/candidates.csv"))
    print(
        f"The survey took {seconds:.0f} s. Its page of {candidates} candidates has {report.stat().st_size / 1e6:.0f} MB."
    )
    print("seconds until: the table | the first picture | the whole file is read")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(5):
            tab = browser.new_page(bypass_csp=True)
            began = time.monotonic()
            tab.goto(report.resolve().as_uri(), wait_until="commit")
            moments = []
            for condition in ["querySelector('tbody tr')", "querySelector('.sheet img')", "readyState != 'loading'"]:
                tab.wait_for_function(f"document.{condition}", polling=20)
                moments.append(f"{time.monotonic() - began:.2f}")
            print(*moments, sep=" | ")
            tab.close()


STUDIES: dict[str, Callable[[Path, Random], None]] = {
    "scans": scans,
    "growth": growth,
    "ranking": ranking,
    "scale": scale,
    "page": page,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/surveys", description=__doc__)
    parser.add_argument("studies", nargs="+", choices=STUDIES)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the files in a new folder there")
    options = parser.parse_args()
    for name in options.studies:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(tempfile.mkdtemp(prefix=name, dir=options.keep) if options.keep else scratch)
            STUDIES[name](folder, np.random.default_rng(options.seed))


if __name__ == "__main__":
    main()
