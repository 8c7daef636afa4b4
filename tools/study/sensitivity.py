"""Measures the strength at which half of all tones are found. `tools/sensitivity` runs it."""

import argparse
import itertools
import tempfile
from concurrent.futures import Executor, ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

import numpy as np

import planting
from planting import Case

FALSE_HITS = 0.1
TONES_A_RECORDING = 30

NEAR_HZ = 1.5
"""A hit counts for a tone within this, and for turboSETI within two of its channels more."""


@dataclass
class Outcome:
    """What became of the tones of some recordings."""

    strengths: list[float] = field(default_factory=list)
    rows: list[int] = field(default_factory=list)
    other_rows: int = 0
    turbo_snrs: dict[int, list[float]] = field(default_factory=dict)


@dataclass(frozen=True)
class Study:
    pool: Executor
    tones: int
    noise_searches: int
    options: tuple[str, ...]

    def plant(self, case: Case, strengths: tuple[float, float], with_turbo: bool) -> Outcome:
        total = Outcome()
        trial = partial(plant_and_search, case, strengths, with_turbo, list(self.options))
        for own in self.pool.map(trial, range(-(-self.tones // TONES_A_RECORDING))):
            total.strengths += own.strengths
            total.rows += own.rows
            total.other_rows += own.other_rows
            for spectra, snrs in own.turbo_snrs.items():
                total.turbo_snrs.setdefault(spectra, []).extend(snrs)
        return total


def generator(case: Case, *seeds: int) -> np.random.Generator:
    return np.random.default_rng([*str(case).encode(), *seeds])


def plant_and_search(
    case: Case, strengths: tuple[float, float], with_turbo: bool, options: list[str], seed: int
) -> Outcome:
    random = generator(case, 0, seed)
    tracks = planting.random_tracks(case, TONES_A_RECORDING, random)
    outcome = Outcome(strengths=list(random.uniform(*strengths, len(tracks))))
    samples = planting.voltages(case, list(zip(tracks, outcome.strengths, strict=True)), random)
    with tempfile.TemporaryDirectory() as folder:
        found = planting.search(case, samples, Path(folder), options)
        outcome.rows = [sum(track.is_near(hit, case, NEAR_HZ) for hit in found) for track in tracks]
        outcome.other_rows = len(found) - sum(outcome.rows)
        if with_turbo:
            import turbo

            for spectra in turbo.spectrum_counts(case):
                hits, near = turbo.search(case, samples, spectra, Path(folder)), NEAR_HZ + 2 * spectra / case.seconds
                outcome.turbo_snrs[spectra] = [
                    max((snr for hit, snr in hits if track.is_near(hit, case, near)), default=0.0) for track in tracks
                ]
    return outcome


def false_tones(case: Case, options: list[str], seed: int) -> int:
    with tempfile.TemporaryDirectory() as folder:
        return len(planting.search(case, planting.voltages(case, [], generator(case, 1, seed)), Path(folder), options))


def turbo_peaks(case: Case, seed: int) -> dict[int, float]:
    """The greatest SNR that turboSETI finds in one recording of noise, at each resolution."""
    import turbo

    samples = planting.voltages(case, [], generator(case, 1, seed))
    with tempfile.TemporaryDirectory() as folder:
        found = {count: turbo.search(case, samples, count, Path(folder)) for count in turbo.spectrum_counts(case)}
    return {count: max((snr for _, snr in hits), default=turbo.LEAST_SNR) for count, hits in found.items()}


@cache
def turbo_thresholds(study: Study, case: Case) -> dict[int, float]:
    peaks = list(study.pool.map(partial(turbo_peaks, case), range(study.noise_searches)))
    return {count: float(np.quantile([own[count] for own in peaks], 1 - FALSE_HITS)) for count in peaks[0]}


def half_point(strengths: list[float], found: list[bool]) -> tuple[float, float]:
    """The middle of a logistic curve through what was found, and its standard error."""
    middles, slopes = np.arange(-15, 20, 0.02), np.geomspace(0.5, 6, 20)
    sides = (np.array(strengths) - middles[:, None]) * np.where(found, 1, -1)
    misfits = np.array([np.logaddexp(0, -slope * sides).sum(axis=1) for slope in slopes])
    weights = np.exp(misfits.min() - misfits).sum(axis=0)
    middle = np.average(middles, weights=weights)
    return float(middle), float(np.average((middles - middle) ** 2, weights=weights) ** 0.5)


def expected_half_point(case: Case) -> float:
    """Only centres the strengths that are tried."""
    wide = (3.6 if case.seconds > 100 else 1.5) if case.width_hz else -0.9 * np.log2(case.coherence / 4)
    return float(-5.7 + 5.8 * np.log10(300 / case.seconds) + 1.3 * (case.polarisations - 1) + wide)


def alone(study: Study) -> None:
    for rate in (12_000, 48_000):
        usual = Case(rate=rate)
        for case in (
            usual,
            replace(usual, polarisations=2),
            replace(usual, width_hz=0.5),
            replace(usual, coherence=13),
        ):
            middle = expected_half_point(case)
            outcome = study.plant(case, (middle - 2, middle + 3), with_turbo=False)
            half, error = half_point(outcome.strengths, [rows > 0 for rows in outcome.rows])
            twice = sum(rows > 1 for rows in outcome.rows)
            print(f"{case}: {half:+.1f} ± {error:.1f} dB-Hz; {twice} found twice, {outcome.other_rows} other rows")


def noise(study: Study) -> None:
    short = Case(seconds=20)
    for case in (Case(), Case(rate=48_000), Case(polarisations=2), Case(max_drift=0.1), short):
        count = sum(study.pool.map(partial(false_tones, case, list(study.options)), range(study.noise_searches)))
        print(f"{case}: {count} false tones in {study.noise_searches} searches")


def beside_turbo(study: Study) -> None:
    for seconds, max_drift, polarisations, width_hz in itertools.product((20, 300), (0.1, 4.0), (1, 2), (0.0, 0.5)):
        case = Case(seconds, max_drift, polarisations, width_hz)
        middle = expected_half_point(case)
        outcome = study.plant(case, (middle - 3, middle + 7), with_turbo=True)
        half, error = half_point(outcome.strengths, [rows > 0 for rows in outcome.rows])
        (theirs, their_error), spectra = min(
            (half_point(outcome.strengths, [snr > threshold for snr in outcome.turbo_snrs[spectra]]), spectra)
            for spectra, threshold in turbo_thresholds(study, replace(case, width_hz=0.0)).items()
        )
        print(
            f"{case}: multibeam {half:+.1f} ± {error:.1f}, turboSETI {theirs:+.1f} ± {their_error:.1f} dB-Hz "
            f"with channels of {spectra / seconds:.2f} Hz; lead {theirs - half:+.1f} dB"
        )


def main() -> None:
    parts = {"alone": alone, "noise": noise, "turboseti": beside_turbo}
    parser = argparse.ArgumentParser(prog="tools/sensitivity", epilog="Other options go to multibeam search.")
    parser.add_argument("--only", choices=parts, help="one part [default: all]")
    parser.add_argument("--tones", type=int, default=300, help="planted for each case [default: 300]")
    parser.add_argument("--noise-searches", type=int, default=100, help="for each case [default: 100]")
    parser.add_argument("--jobs", type=int, help="searches side by side [default: one for each core]")
    arguments, options = parser.parse_known_args()
    with ProcessPoolExecutor(arguments.jobs) as pool:
        study = Study(pool, arguments.tones, arguments.noise_searches, tuple(options))
        for part in [parts[arguments.only]] if arguments.only else parts.values():
            part(study)


if __name__ == "__main__":
    main()
