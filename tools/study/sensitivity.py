"""Measures the strength, as C/N0 in dB-Hz, at which half of all planted tones are found. `tools/sensitivity` runs it.

Its parts are straight tones, tones that are not straight, the tracks of strong ones, the false hits in pure noise, and a
comparison with turboSETI.
"""

import argparse
import itertools
import math
import tempfile
from concurrent.futures import Executor, ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

import numpy as np

import planting
from motions import MOTIONS
from planting import Case, half_point

FALSE_HITS = 0.1
"""turboSETI's threshold is set so that this share of searches of pure noise have a hit."""

TONES_A_RECORDING = 30

NEAR_HZ = 1.5
"""A hit counts for a tone if it lies within this, and two of its own bins or channels more, for half of its time."""

STRONG_DB = (6.0, 30.0)
"""A strong tone lies this far above the strength at which half are found."""


@dataclass
class Recovery:
    """What became of the tones of some recordings."""

    strengths: list[float] = field(default_factory=list)
    """Each tone's C/N0, in dB-Hz."""
    rows: list[int] = field(default_factory=list)
    """For each tone, how many of multibeam's hits lie near it."""
    track_errors: list[float] = field(default_factory=list)
    """For each tone that was found, how far its track lies from the true one: the root mean square, in hertz."""
    other_rows: int = 0
    """How many hits lie near no tone."""
    turbo_snrs: dict[int, list[float]] = field(default_factory=dict)
    """By the number of spectra, turboSETI's best SNR near each tone, or 0 where it has no hit."""


@dataclass(frozen=True)
class Study:
    pool: Executor
    tones: int
    noise_searches: int
    options: tuple[str, ...]

    def plant(self, case: Case, strengths: tuple[float, float], with_turbo: bool) -> Recovery:
        """Plants tones with strengths drawn evenly from a range, and searches for them."""
        total = Recovery()
        trial = partial(plant_and_search, case, strengths, with_turbo, list(self.options))
        recordings = math.ceil(self.tones / tones_a_recording(case))
        for part in self.pool.map(trial, range(recordings)):
            total.strengths += part.strengths
            total.rows += part.rows
            total.track_errors += part.track_errors
            total.other_rows += part.other_rows
            for spectra, snrs in part.turbo_snrs.items():
                total.turbo_snrs.setdefault(spectra, []).extend(snrs)
        return total


def tones_a_recording(case: Case) -> int:
    return MOTIONS[case.motion].tones_a_recording if case.motion else TONES_A_RECORDING


def generator(case: Case, *seeds: int) -> np.random.Generator:
    return np.random.default_rng([*str(case).encode(), *seeds])


def plant_and_search(
    case: Case, strengths: tuple[float, float], with_turbo: bool, options: list[str], seed: int
) -> Recovery:
    random = generator(case, 0, seed)
    tracks = planting.random_tracks(case, tones_a_recording(case), random)
    recovery = Recovery(strengths=list(random.uniform(*strengths, len(tracks))))
    samples = planting.voltages(case, list(zip(tracks, recovery.strengths, strict=True)), random)
    with tempfile.TemporaryDirectory() as folder:
        found = planting.search(case, samples, Path(folder), options)
        for track in tracks:
            errors = [(track.errors_of(hit, case), hit) for hit in found]
            near = [error for error, hit in errors if np.median(error) <= NEAR_HZ + 2 * hit.bin_hz]
            recovery.rows.append(len(near))
            recovery.track_errors += [float(np.mean(error**2) ** 0.5) for error in near[:1]]
        recovery.other_rows = len(found) - sum(recovery.rows)
        if with_turbo:
            import turbo

            for spectra in turbo.spectrum_counts(case):
                hits = turbo.search(case, samples, spectra, Path(folder))
                near_hz = NEAR_HZ + 2 * spectra / case.seconds
                recovery.turbo_snrs[spectra] = [
                    max((snr for hit, snr in hits if track.is_near(hit, case, near_hz)), default=0.0)
                    for track in tracks
                ]
    return recovery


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
    return {count: float(np.quantile([peak[count] for peak in peaks], 1 - FALSE_HITS)) for count in peaks[0]}


def expected_half_point(case: Case) -> float:
    """A rough guess, which only centres the range of strengths that are tried."""
    line_term_db = (3.6 if case.seconds > 100 else 1.5) if case.width_hz else -0.9 * np.log2(case.coherence / 4)
    return float(-5.7 + 5.8 * np.log10(300 / case.seconds) + 1.3 * (case.polarisations - 1) + line_term_db)


def print_half_point(study: Study, case: Case, strengths: tuple[float, float]) -> None:
    recovery = study.plant(case, strengths, with_turbo=False)
    half, error = half_point(recovery.strengths, [rows > 0 for rows in recovery.rows])
    twice = sum(rows > 1 for rows in recovery.rows)
    print(f"{case}: {half:+.2f} ± {error:.2f} dB-Hz; {twice} found twice, {recovery.other_rows} other rows")


def measure_alone(study: Study) -> None:
    for rate in (12_000, 48_000):
        usual = Case(rate=rate)
        for case in (
            usual,
            replace(usual, polarisations=2),
            replace(usual, width_hz=0.5),
            replace(usual, coherence=13),
        ):
            middle = expected_half_point(case)
            print_half_point(study, case, (middle - 3, middle + 2))


def moving_cases() -> list[tuple[Case, float]]:
    """Each sort of tone that is not straight, with the strength at which about half are found."""
    return [
        (Case(max_drift=motion.searched_drift, motion=name), motion.target_db_hz) for name, motion in MOTIONS.items()
    ]


def measure_moving(study: Study) -> None:
    for case, middle in moving_cases():
        print_half_point(study, case, (middle - 2, middle + 1.5))


def check_strong_tracks(study: Study) -> None:
    for case, middle in moving_cases():
        recovery = study.plant(case, (middle + STRONG_DB[0], middle + STRONG_DB[1]), with_turbo=False)
        median_hz, worst_hz = np.quantile(recovery.track_errors, [0.5, 1])
        print(
            f"{case}: {recovery.rows.count(1)} of {len(recovery.rows)} have one row, {recovery.other_rows} other rows; "
            f"tracks are off by {median_hz:.3f} Hz rms, and at most by {worst_hz:.3f}"
        )


def count_false_tones(study: Study) -> None:
    short = Case(seconds=20)
    for case in (Case(), Case(rate=48_000), Case(polarisations=2), Case(max_drift=0.1), short):
        count = sum(study.pool.map(partial(false_tones, case, list(study.options)), range(study.noise_searches)))
        print(f"{case}: {count} false tones in {study.noise_searches} searches")


def compare_with_turbo(study: Study) -> None:
    for seconds, max_drift, polarisations, width_hz in itertools.product((20, 300), (0.1, 4.0), (1, 2), (0.0, 0.5)):
        case = Case(seconds, max_drift, polarisations, width_hz)
        middle = expected_half_point(case)
        recovery = study.plant(case, (middle - 3, middle + 7), with_turbo=True)
        half, error = half_point(recovery.strengths, [rows > 0 for rows in recovery.rows])
        # turboSETI is given whichever resolution suits it best.
        (theirs, their_error), spectra = min(
            (half_point(recovery.strengths, [snr > threshold for snr in recovery.turbo_snrs[spectra]]), spectra)
            for spectra, threshold in turbo_thresholds(study, replace(case, width_hz=0.0)).items()
        )
        print(
            f"{case}: multibeam {half:+.1f} ± {error:.1f}, turboSETI {theirs:+.1f} ± {their_error:.1f} dB-Hz "
            f"with channels of {spectra / seconds:.2f} Hz; lead {theirs - half:+.1f} dB"
        )


def main() -> None:
    parts = {
        "alone": measure_alone,
        "moving": measure_moving,
        "strong": check_strong_tracks,
        "noise": count_false_tones,
        "turboseti": compare_with_turbo,
    }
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
