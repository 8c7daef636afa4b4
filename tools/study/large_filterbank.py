"""Writes the filterbank that docs/performance.md times: coarse channels of 2^20 by 16 spectra, each with one tone."""

import argparse
import os
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

FINE_CHANNELS = 1 << 20
SPECTRA = 16
CHANNEL_HZ = 187.5e6 / 64 / FINE_CHANNELS
# Each power is the sum of 51 spectra in two polarisations, as in Breakthrough Listen's finest product.
SUMMED_POWERS = 102
SPECTRUM_S = 51 / CHANNEL_HZ
TONE_DEVIATIONS = 5.0


def header(channels: int) -> bytes:
    def text(word: str) -> bytes:
        return struct.pack("<i", len(word)) + word.encode()

    whole = {"nchans": channels, "nbits": 32, "nifs": 1, "data_type": 1}
    real = {"fch1": 1500.0, "foff": -CHANNEL_HZ / 1e6, "tsamp": SPECTRUM_S, "tstart": 60000.0}
    cards = [text(key) + struct.pack("<i", value) for key, value in whole.items()]
    cards += [text(key) + struct.pack("<d", value) for key, value in real.items()]
    return text("HEADER_START") + b"".join(cards) + text("HEADER_END")


def coarse_channel(number: int, lines: int) -> NDArray[np.float32]:
    """Makes the powers as [spectrum][channel]. The tone starts in channel 300,000, and moves by half a channel a spectrum."""
    random = np.random.default_rng(number)
    powers = random.standard_gamma(SUMMED_POWERS, (SPECTRA, FINE_CHANNELS), dtype=np.float32)
    spectra = np.arange(SPECTRA)
    deviation = SUMMED_POWERS**0.5
    powers[spectra, 300_000 + spectra // 2] += TONE_DEVIATIONS * deviation
    for _ in range(lines):
        channels = random.uniform(100, FINE_CHANNELS - 100) + random.uniform(-1, 1) * spectra
        powers[spectra, channels.astype(int)] += deviation * 10 ** random.uniform(0.7, 2.5)
    powers *= 1 - 0.5 * np.linspace(-1, 1, FINE_CHANNELS, dtype=np.float32) ** 8
    return powers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    parser.add_argument("--channels", type=int, default=64, help="the number of coarse channels")
    parser.add_argument("--lines", type=int, default=0, help="the lines of interference in each")
    arguments = parser.parse_args()
    start = header(arguments.channels * FINE_CHANNELS)
    with open(arguments.path, "wb", buffering=0) as file, ThreadPoolExecutor(os.cpu_count()) as pool:
        file.write(start)

        def write(number: int) -> None:
            for spectrum, powers in enumerate(coarse_channel(number, arguments.lines)):
                offset = len(start) + powers.nbytes * (spectrum * arguments.channels + number)
                os.pwrite(file.fileno(), powers.tobytes(), offset)

        list(pool.map(write, range(arguments.channels)))


if __name__ == "__main__":
    main()
