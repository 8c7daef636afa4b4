"""Makes recordings of noise with drifting tones planted in them, and has multibeam search them.

`sensitivity.py` runs its trials with these. The environment variable MULTIBEAM names the program.
"""

import csv
import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from motions import MOTIONS, Departure, Floats

Voltages = NDArray[np.complex64]
"""[polarisation][sample], with a noise power of 1."""

CENTRE_HZ = 1e9


@dataclass(frozen=True)
class Case:
    """The kind of recording, of tone and of search that one measurement is for."""

    seconds: int = 300
    max_drift: float = 4.0
    polarisations: int = 1
    width_hz: float = 0.0
    """The width of each tone's line. With 0 the tones are perfectly steady."""
    rate: int = 12_000
    coherence: float = 4.0
    motion: str = ""
    """The name of one of `motions.MOTIONS`. Without one the tones are straight."""

    def __str__(self) -> str:
        """This text also seeds the case's random numbers, so a change to it changes the measurements."""
        line = f"{self.width_hz} Hz wide" if self.width_hz else "narrow"
        line = self.motion or line
        coherence_flag = "" if self.coherence == Case.coherence else f", --coherence {self.coherence:g}"
        sizes = f"{self.rate // 1000} kHz, {self.seconds} s, ±{self.max_drift:g} Hz/s"
        return f"{sizes}, {self.polarisations} pol, {line}{coherence_flag}"


@dataclass(frozen=True)
class Track:
    """A tone's frequency, as an offset from the band's centre.

    It is a straight line, given by its offset halfway through the recording and its drift in Hz/s, plus any departure.
    """

    middle_hz: float
    drift: float
    departure: Departure | None = None

    def is_near(self, other: "Track", case: Case, tolerance_hz: float) -> bool:
        """Whether the two lines are within the tolerance at the middle, and part by at most twice that at the ends."""
        is_near_at_middle = abs(self.middle_hz - other.middle_hz) <= tolerance_hz
        return is_near_at_middle and abs(self.drift - other.drift) * case.seconds <= 4 * tolerance_hz

    def hz_at(self, times_s: Floats, case: Case) -> Floats:
        on_line = self.middle_hz + self.drift * (times_s - case.seconds / 2)
        return on_line + self.departure.hz_at(times_s) if self.departure else on_line

    def errors_of(self, hit: "Hit", case: Case) -> Floats:
        """How far a hit's track lies from this one, at even times."""
        times_s = np.linspace(hit.times_s[0], hit.times_s[-1], 200)
        return np.abs(np.interp(times_s, hit.times_s, hit.offsets_hz) - self.hz_at(times_s, case))


@dataclass(frozen=True)
class Hit:
    """One of multibeam's tones: the points of its track, and the width of the bins in which it is strongest."""

    times_s: Floats
    offsets_hz: Floats
    bin_hz: float


def random_tracks(case: Case, count: int, random: np.random.Generator) -> list[Track]:
    """Draws a track in each of `count` equal parts of the band, less the margins that keep every track inside it."""
    motion = MOTIONS[case.motion] if case.motion else None
    max_drift = motion.max_drift if motion else case.max_drift
    half_width_hz = 0.48 * case.rate - max_drift * case.seconds / 2 - (motion.reach_hz if motion else 0)
    middles_hz = half_width_hz * (2 * (np.arange(count) + random.uniform(0.1, 0.9, count)) / count - 1)
    return [
        Track(hz, random.uniform(-max_drift, max_drift), motion.draw(case.seconds, random) if motion else None)
        for hz in middles_hz
    ]


def voltages(case: Case, tones: list[tuple[Track, float]], random: np.random.Generator) -> Voltages:
    """Makes noise with tones in it.

    Each tone comes with its C/N0 (its power over that of the noise in 1 Hz) in dB-Hz, and is split evenly between the
    polarisations.
    """
    count = case.seconds * case.rate
    noise = random.standard_normal((case.polarisations, 2 * count), dtype=np.float32)
    samples = noise.view(np.complex64) * np.float32(0.5**0.5)
    times = (np.arange(count) - count / 2) / case.rate
    for track, cn0_db_hz in tones:
        turns = times * (track.middle_hz + track.drift / 2 * times)
        amplitude = (10 ** (cn0_db_hz / 10) / case.rate / case.polarisations) ** 0.5
        on = slice(None)
        if track.departure:
            turns += np.cumsum(track.departure.hz_at(times + case.seconds / 2)) / case.rate
            on = slice(*(round(time_s * case.rate) for time_s in track.departure.on_s))
        steady_phase = np.float32(2 * np.pi) * (turns - np.floor(turns)).astype(np.float32)
        for polarisation in samples:
            phase = steady_phase + _phase_noise(case, random)
            polarisation.real[on] += amplitude * np.cos(phase[on])
            polarisation.imag[on] += amplitude * np.sin(phase[on])
    return samples


def _phase_noise(case: Case, random: np.random.Generator) -> NDArray[np.float32]:
    """A phase that walks at random, which makes a line Lorentzian."""
    steps_a_second = 1000
    spread = (2 * np.pi * case.width_hz / steps_a_second) ** 0.5
    walk = random.uniform(0, 2 * np.pi) + np.cumsum(random.normal(0, spread, case.seconds * steps_a_second))
    return np.repeat(walk.astype(np.float32), case.rate // steps_a_second)


def write(case: Case, samples: Voltages, folder: Path) -> Path:
    """Writes one polarisation as SigMF, or two as 8-bit GUPPI, and returns the file to search."""
    if case.polarisations == 1:
        samples.tofile(folder / "r.sigmf-data")
        description = {"core:datatype": "cf32_le", "core:sample_rate": case.rate, "core:version": "1.2.0"}
        capture = {"core:sample_start": 0, "core:frequency": CENTRE_HZ}
        (folder / "r.sigmf-meta").write_text(json.dumps({"global": description, "captures": [capture]}))
        return folder / "r.sigmf-meta"
    data = np.rint(24 * np.ascontiguousarray(samples.T).view(np.float32)).clip(-127, 127).astype(np.int8)
    cards = {"BLOCSIZE": data.size, "OBSNCHAN": 1, "NPOL": 4, "CHAN_BW": case.rate / 1e6, "OBSFREQ": CENTRE_HZ / 1e6}
    lines = [f"{key:8}= {value}" for key, value in cards.items()] + ["END"]
    (folder / "r.raw").write_bytes("".join(line.ljust(80) for line in lines).encode() + data.tobytes())
    return folder / "r.raw"


def search(case: Case, samples: Voltages, folder: Path, options: list[str]) -> list[Hit]:
    """The tones that multibeam reports."""
    command = [os.environ["MULTIBEAM"], "search", str(write(case, samples, folder)), "-o", str(folder)]
    command += ["--kinds", "tone", "--max-drift", str(case.max_drift), "--coherence", str(case.coherence), *options]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    if run.returncode != 0:
        raise RuntimeError(run.stderr)

    with (folder / "hits.csv").open() as hits, (folder / "tracks.csv").open() as tracks:
        points: dict[int, list[tuple[float, float]]] = {}
        for row in csv.DictReader(tracks):
            points.setdefault(int(row["hit"]), []).append((float(row["time_s"]), float(row["frequency_hz"])))
        tones = [(number, row) for number, row in enumerate(csv.DictReader(hits), 1) if row["kind"] == "tone"]
    curves = [np.array(points[number]).T for number, _ in tones]
    return [
        Hit(curve[0], curve[1] - CENTRE_HZ, float(row["bin_width_hz"]))
        for curve, (_, row) in zip(curves, tones, strict=True)
    ]


def half_point(strengths: list[float], found: list[bool]) -> tuple[float, float]:
    """Fits a logistic curve to the chance of being found, and returns its middle and the standard error of that.

    They are the mean and the deviation of the likelihood over a grid of middles, summed over a grid of slopes.
    """
    middles = np.arange(-15, 20, 0.02)
    slopes = np.geomspace(0.5, 6, 20)
    margins_db = (np.array(strengths) - middles[:, None]) * np.where(found, 1, -1)
    # A misfit is the negative logarithm of a likelihood.
    misfits = np.array([np.logaddexp(0, -slope * margins_db).sum(axis=1) for slope in slopes])
    weights = np.exp(misfits.min() - misfits).sum(axis=0)
    middle = np.average(middles, weights=weights)
    return float(middle), float(np.average((middles - middle) ** 2, weights=weights) ** 0.5)
