//! Samples and spectra with known tones, which tests can spoil in any way before they search them.
//!
//! The noise has a power of 1, and the arithmetic shares nothing with the program's.

use std::collections::BTreeMap;
use std::f64::consts::{PI, TAU};
use std::ops::Range;

use num_complex::Complex64;
use rustfft::FftPlanner;
use serde_json::Value;

use crate::filterbanks::header;
use crate::signals::{number, search};
use crate::support::Folder;

pub type Row = BTreeMap<String, String>;

/// The rows of a CSV file whose cells have no commas.
pub fn table(folder: &Folder, name: &str) -> Vec<Row> {
    let text = folder.text(name);
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
}

#[track_caller]
pub fn cell(row: &Row, column: &str) -> f64 {
    row[column].parse().unwrap_or_else(|_| panic!("no {column} in {row:?}"))
}

pub fn between(random: &mut fastrand::Rng, range: Range<f64>) -> f64 {
    range.start + (range.end - range.start) * random.f64()
}

fn complex_normal(random: &mut fastrand::Rng) -> Complex64 {
    Complex64::from_polar((-(1.0 - random.f64()).ln()).sqrt(), TAU * random.f64())
}

/// A steady tone. Its frequency is that at time 0.
#[derive(Clone, Copy, Debug)]
pub struct KnownTone {
    pub hz: f64,
    pub drift: f64,
    pub cn0_db_hz: f64,
}

impl KnownTone {
    pub fn hz_at(self, time_s: f64) -> f64 {
        self.hz + self.drift * time_s
    }

    /// Whether a hit is a tone that lies within some distance of this one at both of its ends.
    pub fn has_row(self, hit: &Value, within_hz: f64) -> bool {
        let is_near = |side: f64| {
            let since_s = side * number(hit, "duration_s") / 2.0;
            let hit_hz = number(hit, "frequency_hz") + number(hit, "drift_hz_per_s") * since_s;
            (hit_hz - self.hz_at(number(hit, "time_s") + since_s)).abs() <= within_hz
        };
        hit["kind"] == "tone" && is_near(-1.0) && is_near(1.0)
    }
}

/// I/Q samples that are centred on 0.
pub struct Voltages {
    pub rate: f64,
    pub samples: Vec<Complex64>,
}

impl Voltages {
    pub fn noise(rate: f64, seconds: f64, random: &mut fastrand::Rng) -> Self {
        Self { rate, samples: (0..(rate * seconds) as usize).map(|_| complex_normal(random)).collect() }
    }

    /// Replaces each sample by a function of its time and its value.
    pub fn map(&mut self, change: impl Fn(f64, Complex64) -> Complex64) {
        (0..).zip(&mut self.samples).for_each(|(n, sample)| *sample = change(f64::from(n) / self.rate, *sample));
    }

    /// Adds a signal whose amplitude is multiplied, and whose phase in turns is given, by functions of time.
    pub fn add_signal(&mut self, cn0_db_hz: f64, envelope: impl Fn(f64) -> f64, turns: impl Fn(f64) -> f64) {
        let amplitude = (10f64.powf(cn0_db_hz / 10.0) / self.rate).sqrt();
        self.map(|time_s, sample| sample + Complex64::from_polar(amplitude * envelope(time_s), TAU * turns(time_s)));
    }

    pub fn add(&mut self, tone: KnownTone) {
        self.add_signal(tone.cn0_db_hz, |_| 1.0, |time_s| tone.hz_at(time_s / 2.0) * time_s);
    }

    /// Multiplies the power at each frequency by some gain.
    pub fn filter(&mut self, gain_at: impl Fn(f64) -> f64) {
        let len = self.samples.len();
        let mut planner = FftPlanner::new();
        planner.plan_fft_forward(len).process(&mut self.samples);
        for (bin, value) in self.samples.iter_mut().enumerate() {
            let turns = bin as f64 / len as f64;
            *value *= gain_at((turns - turns.round()) * self.rate).sqrt() / len as f64;
        }
        planner.plan_fft_inverse(len).process(&mut self.samples);
    }

    /// Writes `a.cf32`, and returns the words that name it in a command.
    pub fn write(&self, folder: &Folder) -> String {
        let parts = self.samples.iter().flat_map(|sample| [sample.re as f32, sample.im as f32]);
        folder.write("a.cf32", Vec::from_iter(parts.flat_map(f32::to_le_bytes)));
        format!("a.cf32 --rate {} --center 0", self.rate)
    }

    pub fn search(&self, folder: &Folder, options: &str) -> Vec<Value> {
        search(folder, &format!("{} {options}", self.write(folder)))
    }
}

/// A filterbank like Green Bank's finest, but with rising frequencies. Each power sums two polarisations.
pub struct Spectra {
    /// The layout is [spectrum][channel].
    pub rows: Vec<Vec<f64>>,
}

impl Spectra {
    pub const FIRST_HZ: f64 = 1.5e9;
    pub const STEP_HZ: f64 = 2.794;
    pub const SPECTRUM_S: f64 = 18.25;
    pub const SECONDS: f64 = 16.0 * Self::SPECTRUM_S;
    const POWERS_SUMMED: f64 = 102.0;

    pub fn hz_at(channel: f64) -> f64 {
        Self::FIRST_HZ + channel * Self::STEP_HZ
    }

    pub fn noise(channels: usize, random: &mut fastrand::Rng) -> Self {
        // The cube root of a sum of many powers is normal.
        let deviation = (9.0 * Self::POWERS_SUMMED).sqrt().recip();
        let mut power = |_| (1.0 + deviation * (2f64.sqrt() * complex_normal(random).re - deviation)).powi(3);
        Self { rows: (0..16).map(|_| (0..channels).map(&mut power).collect()).collect() }
    }

    /// Replaces each power by a function of its spectrum, its channel and its value.
    pub fn map(&mut self, change: impl Fn(usize, usize, f64) -> f64) {
        for (spectrum, row) in self.rows.iter_mut().enumerate() {
            row.iter_mut().enumerate().for_each(|(channel, power)| *power = change(spectrum, channel, *power));
        }
    }

    pub fn add(&mut self, tone: KnownTone) {
        self.add_in(0..16, tone);
    }

    /// Adds a tone to some of the spectra, smeared by its drift and by the FFT's response.
    pub fn add_in(&mut self, spectra: Range<usize>, tone: KnownTone) {
        const MOMENTS: usize = 128;
        let power = 10f64.powf(tone.cn0_db_hz / 10.0) / (2.0 * Self::STEP_HZ) / MOMENTS as f64;
        for moment in spectra.start * MOMENTS..spectra.end * MOMENTS {
            let time_s = (moment as f64 + 0.5) / MOMENTS as f64 * Self::SPECTRUM_S;
            let place = (tone.hz_at(time_s) - Self::FIRST_HZ) / Self::STEP_HZ + 1e-9;
            let sine = (PI * place).sin();
            for (channel, sum) in
                self.rows[moment / MOMENTS].iter_mut().enumerate().skip((place - 20.0) as usize).take(41)
            {
                *sum += power * (sine / (PI * (place - channel as f64))).powi(2);
            }
        }
    }

    /// The bytes of a `.fil`, which is some scan of a cadence.
    pub fn bytes(&self, scan: u32, source: &str) -> Vec<u8> {
        self.bytes_with(scan, source, &[], &[])
    }

    /// As [`Self::bytes`], with further keys in the header.
    pub fn bytes_with(&self, scan: u32, source: &str, floats: &[(&str, f64)], integers: &[(&str, u32)]) -> Vec<u8> {
        let start_mjd = 60_000.0 + f64::from(scan) * 300.0 / 86_400.0;
        let axes = [
            ("fch1", Self::FIRST_HZ / 1e6),
            ("foff", Self::STEP_HZ / 1e6),
            ("tsamp", Self::SPECTRUM_S),
            ("tstart", start_mjd),
        ];
        let sizes = [("nbits", 32), ("nchans", self.rows[0].len() as u32)];
        let mut bytes = header(&[&axes, floats].concat(), &[&sizes, integers].concat(), source);
        bytes.extend(self.rows.iter().flatten().flat_map(|&power| (power as f32).to_le_bytes()));
        bytes
    }

    pub fn search(&self, folder: &Folder, options: &str) -> Vec<Value> {
        folder.write("a.fil", self.bytes(0, ""));
        search(folder, &format!("a.fil {options}"))
    }
}

/// The limit that the last search in a folder has stated for some drift rate.
pub fn stated_limit(folder: &Folder, drift: f64) -> f64 {
    let limits = table(folder, "out/limits.csv");
    let pair = limits.windows(2).find(|pair| cell(&pair[1], "drift_hz_per_s") >= drift.abs()).unwrap();
    let [slower, faster] = [0, 1].map(|end| cell(&pair[end], "drift_hz_per_s"));
    let share = (drift.abs() - slower) / (faster - slower);
    (1.0 - share) * cell(&pair[0], "cn0_db_hz") + share * cell(&pair[1], "cn0_db_hz")
}
