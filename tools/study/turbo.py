"""turboSETI's search of the same voltages, with every doubt decided in its favour."""

import contextlib
import io
import logging
from pathlib import Path
from typing import Any
from unittest import mock

import h5py
import numpy as np
from turbo_seti.find_doppler import find_doppler

from planting import CENTRE_HZ, Case, Track, Voltages

LEAST_SNR = 5.5
"""Below every threshold that noise calls for."""


def spectrum_counts(case: Case) -> list[int]:
    """The resolutions to try. Its tree sums a power of two of spectra, which should last about 1/√drift."""
    return [1 << bits for bits in range(2, 12) if 0.28 <= case.seconds / (1 << bits) <= 2.5 / case.max_drift**0.5]


def search(case: Case, samples: Voltages, spectra: int, folder: Path) -> list[tuple[Track, float]]:
    """Every channel's best track with its SNR. They are taken before turboSETI thins out neighbouring hits."""
    channels = samples.shape[1] // spectra
    rows = samples[:, : spectra * channels].reshape(case.polarisations, spectra, channels)
    powers = np.fft.fftshift((np.abs(np.fft.fft(rows)) ** 2).sum(axis=0), axes=1)
    # Its tree is wrong near the edges, so the band is carried on round its circle.
    margin, step_hz = 2 * spectra, case.rate / channels
    powers, lowest_hz = np.pad(powers, [(0, 0), (margin, margin)], "wrap"), -(channels // 2 + margin) * step_hz
    with h5py.File(folder / f"{spectra}.h5", "w") as file:
        file.attrs.update(CLASS="FILTERBANK", VERSION="1.0")
        data = file.create_dataset("data", data=powers[:, None, :].astype(np.float32))
        data.attrs.update(fch1=(CENTRE_HZ + lowest_hz) / 1e6, foff=step_hz / 1e6, nchans=powers.shape[1])
        data.attrs.update(
            tsamp=1 / step_hz, nifs=1, nbits=32, tstart=60000.0, source_name="noise", src_raj=0.0, src_dej=0.0
        )

    hits: list[tuple[Track, float]] = []

    def take(_finder: object, _tree: object, best: Any, *_rest: object, **_named: object) -> None:
        for channel in margin + np.nonzero(best.maxsnr[margin:-margin])[0]:
            drift = float(best.maxdrift[channel])
            middle_hz = lowest_hz + channel * step_hz + drift * (case.seconds - 1 / step_hz) / 2
            hits.append((Track(middle_hz, drift), float(best.maxsnr[channel])))

    logging.disable(logging.WARNING)
    with mock.patch.object(find_doppler, "tophitsearch", take), contextlib.redirect_stdout(io.StringIO()):
        find_doppler.FindDoppler(
            str(folder / f"{spectra}.h5"),
            max_drift=case.max_drift,
            min_drift=0,
            snr=LEAST_SNR,
            out_dir=str(folder),
            n_coarse_chan=1,
            blank_dc=False,
        ).search()
    return hits
