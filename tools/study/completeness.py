"""Checks `multibeam completeness` against tones that others plant: setigen in a filterbank, and numpy in voltages.

In each range of drift rates, the two must agree on the strength at which half are found. `tools/peers` runs this.
"""

import csv
import os
import subprocess
from pathlib import Path

import numpy as np
import setigen

import planting
from planting import half_point
from sensitivity import plant_and_search

MOST_DIFFERENCE_DB = 0.5

CHANNELS = 1 << 20
STEP_HZ = 2.7939677238464355
SPECTRUM_S = 18.253611008
NOISE_MEAN = 10.0
TONES_A_FRAME = 600

Row = dict[str, str]


def run(command: str, path: str, out: str, table: str, *options: str) -> list[Row]:
    """Runs multibeam, and returns the rows of one of its tables."""
    words = [os.environ["MULTIBEAM"], command, path, "-o", out, "--kinds", "tone", "--backend", "cpu", *options]
    subprocess.run(words, capture_output=True, check=True)
    with Path(out, table).open() as file:
        return list(csv.DictReader(file))


def noise_frame(seed: int) -> setigen.Frame:
    """Its noise is that of two polarisations."""
    frame = setigen.Frame(fchans=CHANNELS, tchans=16, df=STEP_HZ, dt=SPECTRUM_S, fch1=6e9, seed=seed, mjd=60000.5)
    frame.add_noise(x_mean=NOISE_MEAN, noise_type="chi2")
    return frame


def half_point_by_setigen(drift_range: Row, seed: int) -> float:
    """Plants tones with the drift rates of one row of completeness.csv, and searches for them."""
    random = np.random.default_rng(seed)
    frame = noise_frame(seed)
    slowest, fastest = (float(drift_range[f"{end}_drift_hz_per_s"]) for end in ("low", "high"))
    starts_hz = [frame.get_frequency(1700 * (index + 1)) + random.uniform(0, STEP_HZ) for index in range(TONES_A_FRAME)]
    drifts = random.uniform(slowest, fastest, TONES_A_FRAME) * random.choice([-1, 1], TONES_A_FRAME)
    strengths = float(drift_range["half_db_hz"]) + random.uniform(-3, 3, TONES_A_FRAME)
    for start_hz, drift, cn0_db_hz in zip(starts_hz, drifts, strengths, strict=True):
        end_hz = start_hz + drift * 16 * SPECTRUM_S
        frame.add_signal(
            setigen.constant_path(start_hz, drift),
            setigen.constant_t_profile(NOISE_MEAN * 10 ** (cn0_db_hz / 10) / (2 * STEP_HZ)),
            # This is the response of an FFT without a window, whose shares of a tone add up to 1.
            setigen.sinc2_f_profile(2 * STEP_HZ, trunc=False),
            bounding_f_range=(min(start_hz, end_hz) - 60, max(start_hz, end_hz) + 60),
            doppler_smearing=True,
            smearing_subsamples=8 + int(3 * fastest * SPECTRUM_S / STEP_HZ),
        )
    frame.save_fil("planted.fil")
    hits = run("search", "planted.fil", f"planted-{seed}", "hits.csv")
    hit_times_s, hit_frequencies_hz = (
        np.array([float(hit[key]) for hit in hits]) for key in ("time_s", "frequency_hz")
    )
    found = [
        bool(np.any(abs(hit_frequencies_hz - start_hz - drift * hit_times_s) < 100))
        for start_hz, drift in zip(starts_hz, drifts, strict=True)
    ]
    return half_point(list(strengths), found)[0]


def filterbank_comparisons() -> list[tuple[str, float, float]]:
    """For each range of drift rates: its name, the command's half point, and setigen's."""
    noise_frame(0).save_fil("noise.fil")
    ranges = run("completeness", "noise.fil", "filterbank", "completeness.csv", "--tones", "4000")
    return [
        (
            f"filterbank, {row['low_drift_hz_per_s']} to {row['high_drift_hz_per_s']} Hz/s",
            float(row["half_db_hz"]),
            half_point_by_setigen(row, seed),
        )
        for seed, row in enumerate(ranges, 1)
    ]


def voltage_comparison(polarisations: int) -> tuple[str, float, float]:
    """Voltages have one limit at all drift rates, so all their tones make one curve."""
    case = planting.Case(seconds=60, max_drift=1, polarisations=polarisations)
    noise = planting.write(case, planting.voltages(case, [], np.random.default_rng(0)), Path())
    tones = run("completeness", str(noise), f"voltages-{polarisations}", "injections.csv", "--max-drift", "1")
    ours, _ = half_point([float(tone["cn0_db_hz"]) for tone in tones], [tone["found"] == "1" for tone in tones])
    trials = [plant_and_search(case, (ours - 3, ours + 3), False, ["--backend", "cpu"], seed) for seed in range(15)]
    strengths = [strength for trial in trials for strength in trial.strengths]
    theirs, _ = half_point(strengths, [rows > 0 for trial in trials for rows in trial.rows])
    return str(case), ours, theirs


def main() -> None:
    comparisons = [*filterbank_comparisons(), voltage_comparison(1), voltage_comparison(2)]
    for name, ours, theirs in comparisons:
        print(f"{name}: completeness gives {ours:+.2f} dB-Hz, and the other tones {theirs:+.2f}")
    assert all(abs(ours - theirs) <= MOST_DIFFERENCE_DB for _, ours, theirs in comparisons)


if __name__ == "__main__":
    main()
