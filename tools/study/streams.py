"""Measures the search of streams: tones across the boundaries of stretches, a whole night, and the band that is kept up with.

The environment variable MULTIBEAM names the program. Options after `--` go to its search.
"""

import argparse
import csv
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from planting import half_point

STRETCH_S = 300
HOUR_S = 3600

Row = dict[str, str]


@dataclass(frozen=True)
class Tone:
    """A straight tone. Its frequency is that at its start."""

    hz: float
    drift: float
    start_s: float
    end_s: float
    cn0_db_hz: float

    def has_row(self, row: Row) -> bool:
        time_s = float(row["time_s"])
        is_near = abs(float(row["frequency_hz"]) - self.hz - self.drift * (time_s - self.start_s)) < 2
        return is_near and self.start_s - STRETCH_S < time_s < self.end_s + STRETCH_S


def blocks(rate: int, seconds: int, tones: list[Tone], random: np.random.Generator) -> Iterator[NDArray[np.uint8]]:
    """Noise with tones in it, as a dongle's bytes, ten seconds at a time."""
    for start_s in range(0, seconds, 10):
        samples = random.standard_normal(20 * rate, dtype=np.float32).view(np.complex64) * np.float32(0.5**0.5)
        times_s = start_s + np.arange(10 * rate) / rate
        for tone in [tone for tone in tones if tone.start_s < start_s + 10 and tone.end_s > start_s]:
            is_on = (times_s >= tone.start_s) & (times_s < tone.end_s)
            since_s = times_s[is_on] - tone.start_s
            phase = (2 * np.pi * (since_s * (tone.hz + tone.drift / 2 * since_s) % 1)).astype(np.float32)
            samples[is_on] += (10 ** (tone.cn0_db_hz / 10) / rate) ** 0.5 * (np.cos(phase) + 1j * np.sin(phase))
        yield (20 * samples.view(np.float32) + 128).clip(0, 255).astype(np.uint8)


def start_search(folder: Path, rate: int, options: list[str]) -> "subprocess.Popen[bytes]":
    command = [os.environ["MULTIBEAM"], "search", "-", "--format", "cu8", "--rate", str(rate), "--center", "0"]
    with (folder / "trace").open("w") as trace:
        return subprocess.Popen(
            [*command, "-o", folder / "out", *options], stdin=subprocess.PIPE, stdout=trace, stderr=trace
        )


def send(search: "subprocess.Popen[bytes]", block: NDArray[np.uint8]) -> None:
    assert search.stdin
    search.stdin.write(block.tobytes())


def finish(search: "subprocess.Popen[bytes]", folder: Path) -> list[Row]:
    """Closes the pipe, and returns the tones."""
    search.communicate()
    if search.returncode != 0:
        raise RuntimeError((folder / "trace").read_text()[-1000:])
    return [row for row in table(folder / "out/hits.csv") if row["kind"] == "tone"]


def table(path: Path) -> list[Row]:
    with path.open() as file:
        return list(csv.DictReader(file))


def seams(arguments: argparse.Namespace) -> None:
    """The strength at which half of the tones are found that last as long as a stretch, by where in a stretch they start."""
    rate = 4000

    def trial(start_s: int, seed: int) -> list[tuple[float, int]]:
        random = np.random.default_rng([arguments.seed, start_s, seed])
        frequencies_hz = np.linspace(-1800, 1800, 30) + random.uniform(-5, 5, 30)
        tones = [
            Tone(hz, random.uniform(-0.15, 0.15), start_s, start_s + STRETCH_S, random.uniform(-10, -3))
            for hz in frequencies_hz
        ]
        with tempfile.TemporaryDirectory() as scratch:
            search = start_search(Path(scratch), rate, ["--kinds", "tone", "--max-drift", "1", *arguments.options])
            for block in blocks(rate, 3 * STRETCH_S, tones, random):
                send(search, block)
            rows = finish(search, Path(scratch))
        return [(tone.cn0_db_hz, sum(map(tone.has_row, rows))) for tone in tones]

    print("start, s | half are found at, dB-Hz | tones with several rows")
    for start_s in [300, 335, 375, 450]:
        with ThreadPoolExecutor(arguments.jobs) as pool:
            trials = pool.map(trial, [start_s] * arguments.trials, range(arguments.trials))
            outcomes = [outcome for of_trial in trials for outcome in of_trial]
        middle, error = half_point([strength for strength, _ in outcomes], [rows > 0 for _, rows in outcomes])
        print(f"{start_s} | {middle:.2f} ± {error:.2f} | {sum(rows > 1 for _, rows in outcomes)} of {len(outcomes)}")


def resident_mib(process_id: int) -> float:
    """The memory of a process and of its children."""
    status = Path(f"/proc/{process_id}/status").read_text()
    children = Path(f"/proc/{process_id}/task/{process_id}/children").read_text().split()
    return int(status.split("VmRSS:")[1].split()[0]) / 1024 + sum(resident_mib(int(child)) for child in children)


def kept_bytes(folder: Path) -> int:
    total = 0
    for path in folder.glob("out/piped-*/*/*"):
        try:
            total += path.stat().st_size
        except FileNotFoundError:
            continue
    return total


def night(arguments: argparse.Namespace) -> None:
    """Twelve hours with passing tones and with lines that last throughout, fed as fast as the search takes them."""
    rate, seconds, keep_bytes = arguments.rate or 4000, 12 * HOUR_S, 40_000_000 * (arguments.rate or 4000) // 4000
    random = np.random.default_rng(arguments.seed)
    lasting = [
        Tone(-0.45 * rate + 100 * index, 0.0005 * index, 0, seconds, cn0) for index, cn0 in enumerate([20, 5, -3])
    ]
    passing = []
    for start_s in np.linspace(200, seconds - 600, 60) + random.uniform(-150, 150, 60):
        hz, drift = random.uniform(-0.2, 0.35) * rate, random.uniform(-0.9, 0.9)
        passing.append(Tone(hz, drift, start_s, start_s + random.uniform(100, 330), random.uniform(3, 20)))

    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        options = ["--kinds", "tone", "--max-drift", "1", "--keep", str(keep_bytes), *arguments.options]
        began = time.monotonic()
        search = start_search(folder, rate, options)
        memory_mib = np.zeros(12)
        most_bytes = 0
        for index, block in enumerate(blocks(rate, seconds, lasting + passing, random)):
            send(search, block)
            hour = index * 10 // HOUR_S
            memory_mib[hour] = max(memory_mib[hour], resident_mib(search.pid))
            most_bytes = max(most_bytes, kept_bytes(folder) if index % 5 == 0 else 0)
        rows = finish(search, folder)
        most_bytes = max(most_bytes, kept_bytes(folder))
    print(f"Time: {time.monotonic() - began:.0f} s. Most memory in each hour, MiB: {memory_mib.round().tolist()}")
    print(f"Most bytes of samples and cut-outs: {most_bytes} of {keep_bytes}")
    print(f"Passing tones with one row: {sum(sum(map(tone.has_row, rows)) == 1 for tone in passing)} of {len(passing)}")
    print(
        "Groups of each lasting tone:", [len({row["group"] for row in rows if tone.has_row(row)}) for tone in lasting]
    )
    print("Other tones:", sum(not any(tone.has_row(row) for tone in lasting + passing) for row in rows))


def pace(arguments: argparse.Namespace) -> None:
    """The time that a whole search takes for each second of a wide stream with one tone, which is fed as fast as it is taken."""
    rate = arguments.rate or 2_400_000
    random = np.random.default_rng(arguments.seed)
    # The tone has whole turns in a second, so one second of it serves for all.
    tone = Tone(rate // 5, 0, 0, arguments.seconds, 10)
    carrier = 20 * (10 ** (tone.cn0_db_hz / 10) / rate) ** 0.5 * np.exp(2j * np.pi * tone.hz * np.arange(rate) / rate)
    parts = carrier.astype(np.complex64).view(np.float32)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with (folder / "samples").open("wb") as samples:
            for _ in range(arguments.seconds):
                noise = np.float32(200**0.5) * random.standard_normal(2 * rate, dtype=np.float32)
                (noise + parts + 128).astype(np.uint8).tofile(samples)
        began = time.monotonic()
        search = start_search(folder, rate, ["--integration", str(arguments.integration), *arguments.options])
        subprocess.run(["cat", folder / "samples"], stdout=search.stdin, check=False)
        rows = finish(search, folder)
        # Each stretch adds half of its time to the stream, apart from the first, which adds all of it.
        load = (time.monotonic() - began) / (arguments.seconds - arguments.integration / 2)
    found = sum(map(tone.has_row, rows))
    print(
        f"{rate} samples a second: {load:.2f} s for each second. Rows of the tone: {found}; others: {len(rows) - found}"
    )


def main() -> None:
    studies = {"seams": seams, "night": night, "pace": pace}
    parser = argparse.ArgumentParser(prog="tools/streams", description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rate", type=int, help="samples a second, for night and pace")
    parser.add_argument("--seconds", type=int, default=600, help="the length of the stream, for pace")
    parser.add_argument("--integration", type=int, default=STRETCH_S, help="for pace")
    parser.add_argument("--trials", type=int, default=12, help="streams of 30 tones at each start, for seams")
    parser.add_argument("--jobs", type=int, default=2, help="searches at once, for seams")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the night's outputs there")
    parser.add_argument("options", nargs="*", help="options of the search")
    arguments = parser.parse_intermixed_args()
    studies[arguments.study](arguments)


if __name__ == "__main__":
    main()
