"""Makes filterbanks like Green Bank's fine product, with lines in them, and runs multibeam on them.

`surveys.py` builds its cadences from these. The environment variable MULTIBEAM names the program.
"""

import csv
import os
import struct
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

FIRST_HZ = 1.5e9
CHANNEL_HZ = 2.7939677238464355
SPECTRUM_S = 18.253611008
SPECTRA = 16
SCAN_S = SPECTRA * SPECTRUM_S

PERIOD_S = SCAN_S + 30
"""From the start of one scan to that of the next."""

SUMMED_POWERS = 102
FIRST_MJD = 60_000.0
GREEN_BANK = 6


@dataclass(frozen=True)
class Line:
    """A straight line, with its frequency at some seconds from `FIRST_MJD`. Its SNR is that of one scan."""

    hz: float
    at_s: float
    drift: float
    snr: float

    def hz_at(self, time_s: float) -> float:
        return self.hz + self.drift * (time_s - self.at_s)


@dataclass(frozen=True)
class Target:
    name: str
    ra_degrees: float = 0.0
    dec_degrees: float = 0.0


def _packed(value: float) -> float:
    """SIGPROC writes 12° 30′ 5.5″ as 123005.5."""
    minutes, seconds = divmod(abs(value) * 3600, 60)
    return float(np.sign(value) * (minutes // 60 * 1e4 + minutes % 60 * 100 + seconds))


def _word(text: str) -> bytes:
    return struct.pack("<I", len(text)) + text.encode()


def write_scan(
    path: Path, channels: int, target: Target, start_s: float, lines: list[Line], random: np.random.Generator
) -> None:
    """Writes one scan with 16-bit powers."""
    powers = random.standard_gamma(SUMMED_POWERS, (SPECTRA, channels), dtype=np.float32) / SUMMED_POWERS
    # A line is added at eight moments of each spectrum, and is shared between the two nearest channels.
    moments = np.arange(8 * SPECTRA)
    for line in lines:
        places = (line.hz_at(start_s) + line.drift * (moments + 0.5) * SPECTRUM_S / 8 - FIRST_HZ) / CHANNEL_HZ
        inside = (places > 0) & (places < channels - 1)
        lower, share = np.divmod(places[inside], 1)
        power = line.snr / (SUMMED_POWERS * SPECTRA) ** 0.5 / 8
        for offset, weight in [(0, 1 - share), (1, share)]:
            np.add.at(powers, (moments[inside] // 8, lower.astype(int) + offset), power * weight)

    floats = {"fch1": FIRST_HZ / 1e6, "foff": CHANNEL_HZ / 1e6, "tsamp": SPECTRUM_S}
    floats |= {"tstart": FIRST_MJD + start_s / 86_400}
    floats |= {"src_raj": _packed(target.ra_degrees / 15), "src_dej": _packed(target.dec_degrees)}
    integers = {"nbits": 16, "nchans": channels, "telescope_id": GREEN_BANK}
    header = [_word("HEADER_START"), _word("source_name"), _word(target.name)]
    header += [_word(key) + struct.pack("<d", value) for key, value in floats.items()]
    header += [_word(key) + struct.pack("<i", value) for key, value in integers.items()]
    data = (1000 * powers).clip(0, 65_535).astype("<u2").tobytes()
    path.write_bytes(b"".join([*header, _word("HEADER_END"), data]))


def run(*arguments: str | Path) -> tuple[float, float]:
    """Runs a command of multibeam's on the CPU, and returns its time in seconds and its peak memory in MiB."""
    began = time.monotonic()
    command = ["time", "-f", "%M", os.environ["MULTIBEAM"], *map(str, arguments), "--backend", "cpu"]
    outcome = subprocess.run([*command, "--fine-channels", "0"], capture_output=True, text=True, check=False)
    if outcome.returncode != 0:
        raise RuntimeError(outcome.stderr)
    return time.monotonic() - began, int(outcome.stderr.split()[-1]) / 1024


def table(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))
