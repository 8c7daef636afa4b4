"""Finds a faint drifting tone in an array, and follows it."""

import numpy as np
import pandas as pd

import multibeam

rate = 10_000
time = np.arange(30 * rate) / rate
noise = np.random.default_rng(1).normal(size=(time.size, 2)) @ [1, 1j]
samples = noise + 0.1 * np.exp(2j * np.pi * (1234 * time + 0.7 * time**2 / 2))

recording = multibeam.voltages(samples, sample_rate=rate, center_hz=1420e6)
hits = multibeam.search(recording, kinds=["tone"], max_drift=2)
print(pd.DataFrame(hits)[["frequency_hz", "drift_hz_per_s", "sigma"]])
print(pd.DataFrame(multibeam.follow(recording, hits[0])).head())
