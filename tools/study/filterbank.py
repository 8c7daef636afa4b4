"""One setigen frame of Breakthrough Listen's shape, searched by multibeam and by turboSETI."""

import contextlib
import csv
import io
import logging
import os
import resource
import subprocess
import time
from pathlib import Path

import blimpy
import numpy as np
import setigen
from turbo_seti.find_doppler.find_doppler import FindDoppler

CHANNELS, SPECTRA, STEP_HZ, SPECTRUM_S = 1 << 20, 16, 2.7939677238464355, 18.253611008
STRENGTHS, DRIFTS = (10, 15, 25, 40, 80, 160), (0.0, 0.1, -0.4, 1.1, -1.7, 2.4, -3.1, 3.8)

Tone = tuple[float, float]
"""Its frequency at the start, and its drift."""


def write_frame() -> dict[Tone, int]:
    """Each tone's SNR, as it would be without smearing."""
    frame = setigen.Frame(fchans=CHANNELS, tchans=SPECTRA, df=STEP_HZ, dt=SPECTRUM_S, fch1=6e9, seed=1, mjd=60000.5)
    frame.add_noise(x_mean=10, noise_type="chi2")
    planted = {}
    for nth, (snr, drift) in enumerate((snr, drift) for snr in STRENGTHS for drift in DRIFTS):
        hz = frame.get_frequency(20_000 * (nth + 1))
        frame.add_signal(
            setigen.constant_path(hz, drift),
            setigen.constant_t_profile(frame.get_intensity(snr)),
            setigen.sinc2_f_profile(STEP_HZ),
            bounding_f_range=(hz - 2000, hz + 2000),
            doppler_smearing=True,
            smearing_subsamples=100,
        )
        planted[hz, drift] = snr
    frame.save_fil("frame.fil")
    frame.save_h5("frame.h5")
    return planted


def multibeam(path: str, backend: str) -> tuple[list[Tone], float]:
    """The tones, and the seconds of the whole process."""
    out, before = f"{path}-{backend}", resource.getrusage(resource.RUSAGE_CHILDREN)
    words = [os.environ["MULTIBEAM"], "search", path, "-o", out, "--threads", "1", "--backend", backend]
    trace = subprocess.run(words, capture_output=True, text=True, check=True).stderr
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    header = blimpy.Waterfall(path, load_data=False).header
    assert f"from {header['fch1'] * 1e6:.3f} Hz" in trace and f"of {header['tsamp']:.7g} s" in trace, trace
    with Path(out, "hits.csv").open() as table:
        rows = [
            [float(row[key]) for key in ("frequency_hz", "drift_hz_per_s", "time_s", "mjd")]
            for row in csv.DictReader(table)
        ]
    assert all(abs(mjd - at / 86_400 - header["tstart"]) < 1e-8 for _, _, at, mjd in rows)
    return [(hz - drift * at, drift) for hz, drift, at, _ in rows], sum(after[:2]) - sum(before[:2])


def turbo() -> tuple[list[Tone], float]:
    """At its usual SNR of 10. The seconds are of its search alone."""
    logging.disable(logging.WARNING)
    with contextlib.redirect_stdout(io.StringIO()):
        finder = FindDoppler("frame.h5", max_drift=4, min_drift=0, snr=10, n_coarse_chan=1)
        start = time.process_time()
        finder.search()
    seconds = time.process_time() - start
    return [(row[3] * 1e6, row[1]) for row in np.loadtxt("frame.dat", ndmin=2)], seconds


def main() -> None:
    planted = write_frame()

    def among(hits: list[Tone]) -> set[Tone]:
        return {
            own for own in planted if any(abs(hz - own[0]) < 150 and abs(drift - own[1]) < 0.6 for hz, drift in hits)
        }

    (theirs, their_s), (_, again_s) = turbo(), turbo()
    runs = {name: multibeam(*name) for name in [("frame.fil", "cpu"), ("frame.h5", "cpu"), ("frame.h5", "opencl")]}
    hits = runs["frame.fil", "cpu"][0]
    print(f"turboSETI: {their_s:.2f} s, and {again_s:.2f} s once numba has compiled it")
    print("; ".join(f"{' on '.join(name)}: {run[1]:.2f} s" for name, run in runs.items()))
    for snr in STRENGTHS:
        counts = [sum(planted[tone] == snr for tone in among(own)) for own in (hits, theirs)]
        print(f"SNR {snr}: multibeam finds {counts[0]} of {len(DRIFTS)}, turboSETI {counts[1]}")
    assert all(run[0] == hits for run in runs.values()) and len(hits) <= len(among(hits)) + 1
    assert among(theirs) <= among(hits) and any(abs(drift) > 1 for _, drift in among(hits) - among(theirs))


if __name__ == "__main__":
    main()
