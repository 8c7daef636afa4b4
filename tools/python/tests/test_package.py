"""The installed package and its command."""

import csv
import json
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import multibeam

ROOT = Path(__file__).parents[3]
COMMAND = Path(sys.executable).with_name("multibeam")


@pytest.fixture
def recording(tmp_path):
    path = tmp_path / "a.sigmf-meta"
    signals = ["--inject", "tone:hz=1200,drift=0.4,power=0.004", "--inject", "pulse:hz=-900,period=0.3,width=0.02"]
    subprocess.run([COMMAND, "synth", "-o", path, "--rate", "8k", "--samples", "131072", *signals], check=True)
    return path


def test_the_documented_example_runs():
    example = ROOT / "tools/python/example.py"
    assert example.read_text().split("\n", 2)[2] in (ROOT / "docs/library.md").read_text()
    shown = subprocess.run([sys.executable, "-I", example], check=True, capture_output=True, text=True).stdout
    assert [round(float(word), 2) for word in shown.splitlines()[1].split()[2:3]] == [0.7]
    assert "cn0_db_hz" in shown


def test_python_gives_the_hits_of_the_command(recording, tmp_path):
    # With the default back end, the command starts itself again under a supervisor.
    subprocess.run(
        [COMMAND, "search", recording, "-o", tmp_path / "out", "--max-drift", "1", "--kinds", "tone"], check=True
    )
    assert multibeam.search(recording, max_drift=1, kinds=["tone"], backend="cpu") == json.loads(
        (tmp_path / "out/hits.json").read_text()
    )

    subprocess.run(
        [COMMAND, "search", recording, "-o", tmp_path / "all", "--max-drift", "1", "--backend", "cpu"], check=True
    )
    hits, table = multibeam.search(recording, max_drift=1, backend="cpu"), pd.read_csv(tmp_path / "all/hits.csv")
    assert hits == json.loads((tmp_path / "all/hits.json").read_text())
    assert list(pd.DataFrame(hits)) == list(table) == list(multibeam.Hit.__annotations__)
    samples = np.fromfile(recording.with_suffix(".sigmf-data"), np.complex64)
    of_array = multibeam.search(samples, 8e3, 1420e6, max_drift=1, backend="cpu")
    assert {"tone", "pulse"} <= set(table.kind) and [hit["power"] for hit in of_array] == [hit["power"] for hit in hits]


def test_python_gives_the_completeness_of_the_command(recording, tmp_path):
    options = ["--max-drift", "1", "--tones", "60", "--seed", "3", "--sefd", "10", "--backend", "cpu"]
    subprocess.run([COMMAND, "completeness", recording, "-o", tmp_path / "out", *options], check=True)
    injections, ranges = multibeam.completeness(recording, max_drift=1, tones=60, seed=3, sefd=10, backend="cpu")
    table = pd.read_csv(tmp_path / "out/injections.csv")
    assert list(pd.DataFrame(injections)) == list(table) and [tone["found"] for tone in injections] == list(table.found)
    assert [row["half_db_hz"] for row in ranges] == list(pd.read_csv(tmp_path / "out/completeness.csv").half_db_hz)


def test_errors_have_types(recording, tmp_path):
    with pytest.raises(multibeam.ReadError, match="absent"):
        multibeam.search(tmp_path / "absent.wav")
    with pytest.raises(multibeam.OptionError, match="drift"):
        multibeam.search(recording, max_drift=-1)
    with pytest.raises(multibeam.OptionError, match="none of tone"):
        multibeam.search(recording, kinds=["tones"])
    with pytest.raises(multibeam.WriteError):
        multibeam.search(recording, folder=recording / "within", backend="cpu")
    with pytest.raises(multibeam.ContentError, match="complex"):
        multibeam.search(np.zeros(9999), 1e3)
    with pytest.raises(multibeam.ContentError, match="out of order"):
        multibeam.cadence([multibeam.open(recording, start=datetime(2025, 1, day)) for day in (2, 1)])
    with pytest.raises(TypeError, match="drift_max"):
        multibeam.search(recording, drift_max=1)
    with pytest.raises(TypeError, match="max_drift"):
        multibeam.search(recording, max_drift="fast")


def test_a_cadence_unpacks_into_two_and_keeps_the_unsure_apart():
    noise = np.random.default_rng(1).gamma(100, 0.01, (6, 16, 4096))
    noise[::2, :, 1000] += 1
    noise[:4:2, :, 3000] += 1
    scans = [multibeam.spectrogram(powers, 1e9, 3, 18, start=1.7e9 + 300 * n) for n, powers in enumerate(noise)]
    outcome = pickle.loads(pickle.dumps(multibeam.cadence(scans, max_drift=0.1, backend="cpu")))
    events, rejected = outcome
    assert [round(row["frequency_hz"], -1) for row in events] == [1e9 + 3000]
    assert [row["reason"] for row in outcome.unsure] == ["missing from ON scan 5"]
    assert all(row["sigma"] < 8 for row in rejected)


def test_a_survey_returns_the_rows_of_its_table_and_names_a_bad_file(recording, tmp_path):
    (tmp_path / "bad.fil").write_text("no header")
    out = tmp_path / "survey"
    with pytest.warns(UserWarning, match="bad.fil"):
        candidates, skipped = multibeam.survey([recording, tmp_path], folder=out, max_drift=2, backend="cpu")
    with (out / "candidates.csv").open() as table:
        rows = list(csv.DictReader(table))
    assert len(skipped) == 1
    assert [(list(row), row["id"]) for row in rows] == [(list(row), row["id"]) for row in candidates] != []
    labelled = multibeam.survey(folder=out, labels=[(rows[0]["id"], "interesting", "look again")])
    assert labelled.candidates[0]["note"] == "look again"


def test_other_threads_run_and_ctrl_c_stops_a_search(recording):
    # A shell's background job inherits an ignored SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    started = threading.Event()

    def interrupt():
        started.wait()
        time.sleep(0.5)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt).start()
    shares = []
    with pytest.raises(KeyboardInterrupt):
        multibeam.search(
            recording, max_drift=1000, backend="cpu", progress=lambda share: (started.set(), shares.append(share))
        )
    assert 0 <= max(shares) < 0.9


def test_a_known_motion_is_taken_out():
    times_s = np.arange(60_000) / 1000
    frequencies_hz = 100 + 20 * np.sin(times_s / 5)
    noise = np.random.default_rng(1).standard_normal((len(times_s), 2)) @ [1, 1j]
    recording = multibeam.voltages(noise + 0.1 * np.exp(2j * np.pi * frequencies_hz.cumsum() / 1000), 1000)
    steadied = recording.steadied_by(times_s[::500], frequencies_hz[::500])
    hit = multibeam.search(steadied, kinds=["tone"], max_drift=0.1, backend="cpu")[0]
    assert abs(hit["frequency_hz"] - frequencies_hz[30_000]) < 0.1
    assert hit["wander_hz"] < 0.05
    with pytest.raises(multibeam.OptionError, match="where the receiver stood"):
        recording.steadied_for_satellite("")
