"""Other people's programs read what multibeam writes."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import setigen
import sigmf
from turbo_seti.find_event.find_event_pipeline import find_event_pipeline
from turbo_seti.find_event.plot_event_pipeline import plot_event_pipeline

import multibeam

COMMAND = Path(sys.executable).with_name("multibeam")
CHANNELS, STEP_HZ, SPECTRUM_S, PERIOD_S = 1 << 16, 2.7939677238464355, 18.253611008, 310
LOWEST_HZ = 6e9 - (CHANNELS - 1) * STEP_HZ

# Hertz above the band's edge, the drift rate, and the SNR in each scan. Half are found at about 8.
SKY = (40e3, 0.06, [30, 0] * 3)
OTHERS = [(70e3, -0.04, [30] * 6), (110e3, 0.03, [30, 5] * 3), (150e3, -0.08, [0, 0, 30, 0, 0, 0])]


@pytest.fixture(scope="module")
def frames():
    def frame(scan):
        mjd, source = 60000.5 + scan * PERIOD_S / 86400, "ABACAD"[scan]
        own = setigen.Frame(None, CHANNELS, 16, STEP_HZ, SPECTRUM_S, fch1=6e9, mjd=mjd, source_name=source, seed=scan)
        own.add_noise(x_mean=10, noise_type="chi2")
        for hz, drift, snrs in [SKY, *OTHERS]:
            start_hz = LOWEST_HZ + hz + drift * scan * PERIOD_S
            own.add_signal(
                setigen.constant_path(start_hz, drift),
                setigen.constant_t_profile(own.get_intensity(snrs[scan])),
                setigen.sinc2_f_profile(2 * STEP_HZ),
                bounding_f_range=(start_hz - 100, start_hz + 100),
            )
        return own

    return [frame(scan) for scan in range(6)]


def start_hz(row):
    return row["frequency_hz"] - row["drift_hz_per_s"] * row["time_s"] - LOWEST_HZ


def test_a_cadence_of_h5_files_is_judged_and_turbo_seti_reads_its_hits(frames, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for scan, frame in enumerate(frames):
        frame.save_h5(f"scan{scan}.h5")
    subprocess.run([COMMAND, "cadence", *sorted(tmp_path.glob("*.h5")), "-o", "out", "--max-drift", "0.2"], check=True)
    events, rejected = pd.read_csv("out/events.csv"), pd.read_csv("out/rejected.csv")
    assert list(start_hz(events)) == pytest.approx([SKY[0]], abs=4)
    reasons = [reason.split(" scan")[0] for _, reason in sorted(zip(start_hz(rejected), rejected.reason))]
    assert reasons == ["present in OFF", "under the threshold, but present in OFF", "missing from ON"]

    for scan in range(6):
        shutil.copy(f"out/scan{scan}/hits.dat", f"scan{scan}.dat")
    Path("dat.lst").write_text("".join(f"{tmp_path}/scan{scan}.dat\n" for scan in range(6)))
    Path("h5.lst").write_text("".join(f"{tmp_path}/scan{scan}.h5\n" for scan in range(6)))
    theirs = find_event_pipeline("dat.lst", "h5.lst", SNR_cut=10, filter_threshold=3, csv_name="theirs.csv")
    first = theirs[theirs.status == "on_table_1"]
    # It cannot see what is under the threshold in the OFF scans.
    assert sorted(first.Freq * 1e6 - LOWEST_HZ) == pytest.approx([SKY[0], OTHERS[1][0]], abs=4)
    plot_event_pipeline("theirs.csv", "h5.lst", filter_spec="f3")
    assert list(tmp_path.glob("*.png"))


def test_frames_are_searched_judged_and_followed(frames):
    hits = multibeam.search(frames[0], max_drift=0.2, kinds=["tone"])
    assert sorted(map(start_hz, hits)) == pytest.approx([40e3, 70e3, 110e3], abs=4)
    events, rejected = multibeam.cadence(frames, max_drift=0.2)
    assert list(map(start_hz, events)) == pytest.approx([SKY[0]], abs=4) and len(rejected) == 3
    track = pd.DataFrame(multibeam.follow(frames[0], min(hits, key=start_hz)))
    assert len(track) >= 4 and np.abs(track.frequency_hz - LOWEST_HZ - SKY[0] - SKY[1] * track.time_s).max() < 3


@pytest.mark.parametrize("name", ["a.sigmf-meta", "a.cf32", None])
def test_sigmf_validates_the_annotations_and_the_cut_out(name, tmp_path):
    own = tmp_path / "a.sigmf-meta"
    subprocess.run([COMMAND, "synth", "-o", own, "--rate", "8k", "--inject", "tone:hz=1200,drift=0.4"], check=True)
    before, samples = own.read_text(), np.fromfile(own.with_suffix(".sigmf-data"), np.complex64)
    samples.tofile(tmp_path / "a.cf32")
    recording = (
        multibeam.open(tmp_path / name, sample_rate=8e3, center_hz=1420e6)
        if name
        else multibeam.voltages(samples, 8e3, 1420e6)
    )
    hits = multibeam.search(recording, kinds=["tone"], max_drift=1, backend="cpu", folder=tmp_path)
    multibeam.follow(recording, hits[0], folder=tmp_path)
    assert own.read_text() == before

    annotated, cut_out = (sigmf.sigmffile.fromfile(str(tmp_path / stem)) for stem in ("annotations", "cutout"))
    for file in (annotated, cut_out):
        file.validate()
    for stem in ("annotations", "cutout"):
        sigmf.validate.validate(json.loads((tmp_path / f"{stem}.sigmf-meta").read_text()))
    [mark] = annotated.get_annotations()
    assert mark["core:freq_lower_edge"] < 1420e6 + 1201 and 1420e6 + 1212 < mark["core:freq_upper_edge"] < 1420e6 + 1220
    assert name is None or np.array_equal(annotated.read_samples(), samples)
    spectrum = np.abs(np.fft.fft(cut_out.read_samples())) ** 2
    assert spectrum[np.arange(-3, 4)].sum() > 500 * np.median(spectrum)
