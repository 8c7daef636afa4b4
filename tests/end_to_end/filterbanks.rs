//! The search for tones among powers.

use serde_json::Value;

use crate::signals::{hits, number, search};
use crate::support::{Folder, c_library, eventually};

const STEP_HZ: f64 = -2.79;
const SPECTRUM_S: f64 = 18.25;
const SPECTRA: usize = 16;
const COARSE: usize = 1 << 15;

/// Noise is the mean of so many powers.
const SHAPE: usize = 12;

/// Its channel at the middle, its drift in Hz/s, and its power over the noise of a channel.
type Line = (f64, f64, f32);

pub fn hz_at(channel: f64) -> f64 {
    1.5e9 + channel * STEP_HZ
}

/// The header of a `.fil`.
pub fn header(floats: &[(&str, f64)], integers: &[(&str, u32)], source: &str) -> Vec<u8> {
    let text = |text: &str| [&(text.len() as u32).to_le_bytes(), text.as_bytes()].concat();
    let floats = floats.iter().flat_map(|(key, value)| [text(key), value.to_le_bytes().into()]);
    let integers = integers.iter().flat_map(|(key, value)| [text(key), value.to_le_bytes().into()]);
    let start = [text("HEADER_START"), text("source_name"), text(source)];
    start.into_iter().chain(floats).chain(integers).chain([text("HEADER_END")]).flatten().collect()
}

/// A `.fil` of 8-bit powers with steady lines in some channels. It is scan number `scan` of a cadence.
pub fn with_steady_lines(
    channels: usize,
    lines: impl Iterator<Item = usize> + Clone,
    scan: u32,
    source: &str,
) -> Vec<u8> {
    with_spectra(SPECTRA, channels, lines, scan, source)
}

/// The same, with any number of spectra.
pub fn with_spectra(
    spectra: usize,
    channels: usize,
    lines: impl Iterator<Item = usize> + Clone,
    scan: u32,
    source: &str,
) -> Vec<u8> {
    let start_mjd = 60_000.0 + f64::from(scan) * 330.0 / 86_400.0;
    let axes = [("fch1", 1500.0), ("foff", STEP_HZ / 1e6), ("tsamp", SPECTRUM_S), ("tstart", start_mjd)];
    let mut bytes = header(&axes, &[("nbits", 8), ("nchans", channels as u32)], source);
    let mut random = fastrand::Rng::with_seed(scan.into());
    for _ in 0..spectra {
        // The sum of eight random bytes is close to normal.
        let noise = |_| (random.u64(..).to_le_bytes().into_iter().map(u32::from).sum::<u32>() / 50 + 80) as u8;
        let mut row = Vec::from_iter((0..channels).map(noise));
        lines.clone().for_each(|channel| row[channel] += 60);
        bytes.extend(row);
    }
    bytes
}

/// Each coarse channel has a rounded band and a spike in its middle, and the gain wanders.
pub fn filterbank(coarse_channels: usize, lines: &[Line], seed: u64) -> Vec<u8> {
    let (channels, mut random) = (coarse_channels * COARSE, fastrand::Rng::with_seed(seed));
    let axes = [("fch1", 1500.0), ("foff", STEP_HZ / 1e6), ("tsamp", SPECTRUM_S), ("tstart", 60_000.0)];
    let mut bytes = header(&axes, &[("nbits", 32), ("nchans", channels as u32), ("nfpc", COARSE as u32)], "");
    for spectrum in 0..SPECTRA {
        let mut noise = |_| -(0..SHAPE).map(|_| 1.0 - random.f64()).product::<f64>().ln() as f32 / SHAPE as f32;
        let mut row = Vec::from_iter((0..channels).map(&mut noise));
        for (&(middle, drift, power), moment) in lines.iter().flat_map(|line| (0..64).map(move |moment| (line, moment)))
        {
            let since = (spectrum as f64 + (f64::from(moment) + 0.5) / 64.0 - SPECTRA as f64 / 2.0) * SPECTRUM_S;
            row[(middle + drift * since / STEP_HZ).round() as usize] += power / 64.0;
        }
        let gain = |channel: usize| match (channel % COARSE) as f32 / COARSE as f32 - 0.5 {
            0.0 => 1e13,
            off => 1e9 * (1.0 - 8.0 * off.powi(4)) * (1.0 + 0.05 * spectrum as f32),
        };
        bytes.extend(row.iter().enumerate().flat_map(|(channel, power)| (power * gain(channel)).to_le_bytes()));
    }
    bytes
}

fn is_hit_of(hit: &Value, (middle, drift, _): Line) -> bool {
    let smear_hz = (drift * SPECTRUM_S).abs().max(STEP_HZ.abs());
    (number(hit, "frequency_hz") - hz_at(middle)).abs() < smear_hz
        && (number(hit, "drift_hz_per_s") - drift).abs() < smear_hz / 120.0
}

#[test]
fn each_tone_is_one_row_however_it_smears() {
    // Faint at three rates; on a seam between pieces; strong; and faint across the strong one.
    let lines = [
        (3000.3, 0.02, 1.3),
        (9000.0, -1.3, 3.5),
        (21_000.6, 3.9, 6.0),
        (32_768.0, 0.4, 3.0),
        (40_000.0, 2.0, 1e5),
        (40_020.0, -0.7, 4.0),
    ];
    let folder = Folder::new();
    folder.write("a.fil", filterbank(3, &lines, 1));
    let found = search(&folder, "a.fil");
    assert!(
        found.len() == lines.len() && lines.iter().all(|&line| found.iter().any(|hit| is_hit_of(hit, line))),
        "{found:#?}"
    );
    assert!((number(&found[0], "cn0_db_hz") - 10.0 * (1e5 * STEP_HZ.abs()).log10()).abs() < 1.0);
    assert!((number(&found[0], "mjd") - 60_000.0 - 146.0 / 86_400.0).abs() < 1e-8);
    assert!(folder.text("out/report.html").contains("the other kinds need voltages"));

    let table = folder.text("out/hits.csv");
    let again = folder.multibeam("search a.fil -o out --backend opencl --threads 1 --memory 72MiB").succeeds();
    assert_eq!((again.stderr.matches("need voltages").count(), folder.text("out/hits.csv")), (1, table));
    assert_eq!(search(&folder, &format!("a.fil --min-freq {} --max-freq {}", hz_at(10_000.0), hz_at(8000.0))).len(), 1);
    folder.multibeam("search a.fil -o out --kinds spike").exits(1).says("only for tones");
    folder.multibeam("split a.fil -o out").exits(1).says("only for tones");
}

#[test]
fn noise_alone_gives_a_tone_seldom_but_not_never() {
    let folder = Folder::new();
    let false_tones = |seed| {
        folder.write("a.fil", filterbank(2, &[], seed));
        search(&folder, "a.fil").len()
    };
    // Independent trials would give 8. None at all would mean that the threshold is too high.
    let count: usize = (0..80).map(false_tones).sum();
    assert!((1..=16).contains(&count), "{count}");
}

#[test]
fn a_wide_file_resumes_within_its_memory() {
    let folder = Folder::new();
    folder.write("a.fil", filterbank(48, &[(1000.0, 1.0, 9.0), (1_500_000.0, -1.0, 9.0)], 2));
    let words = "search a.fil -o out --threads 1 --memory 80MiB --backend cpu --max-drift 20";
    let running = folder.multibeam(words).start();
    eventually("a save", || folder.has_state_in("out"));
    running.signal("INT");
    running.exits(130);
    let (output, peak_mib) = folder.measured(words);
    output.says("Resuming");
    assert!(peak_mib <= 80 && hits(&folder).len() == 2, "{peak_mib} MiB");
}

#[test]
fn a_line_that_hops_between_wide_channels_gets_no_drift_beyond_the_search() {
    let (folder, mut random) = (Folder::new(), fastrand::Rng::with_seed(1));
    let mut bytes = header(&[("fch1", 1500.0), ("foff", -1.0), ("tsamp", 0.01)], &[("nbits", 8), ("nchans", 1024)], "");
    for spectrum in 0..256 {
        let mut row = Vec::from_iter((0..1024).map(|_| (0..4).map(|_| random.u8(20..30)).sum::<u8>()));
        row[300 + spectrum / 128] += 100;
        bytes.extend(row);
    }
    folder.write("a.fil", bytes);
    let found = search(&folder, "a.fil --kinds tone");
    assert!((number(&found[0], "frequency_hz") - 1199.5e6).abs() < 1e6, "{found:#?}");
    assert!(found.iter().all(|hit| number(hit, "drift_hz_per_s").abs() <= 4.0), "{found:#?}");
}

#[test]
fn an_hdf5_file_is_searched_where_there_are_no_locks() {
    let folder = Folder::new();
    let file = rust_hdf5::H5File::create(folder.path("a.h5")).unwrap();
    let data = file.new_dataset::<u8>().shape([SPECTRA as u64, 1, 4096]).create("data").unwrap();
    let powers = with_steady_lines(4096, [1000].into_iter(), 0, "");
    data.write_raw(&powers[powers.len() - SPECTRA * 4096..]).unwrap();
    for (key, value) in [("fch1", 1500.0), ("foff", STEP_HZ / 1e6), ("tsamp", SPECTRUM_S)] {
        data.new_attr::<f64>().shape(()).create(key).unwrap().write_numeric(&value).unwrap();
    }
    drop(data);
    file.close().unwrap();
    let call = folder.multibeam("search a.h5 -o out --kinds tone --backend cpu");
    call.env("LD_PRELOAD", c_library("no_flock", "")).succeeds().says("cannot be locked");
    assert!(is_hit_of(&hits(&folder)[0], (1000.0, 0.0, 0.0)));
}
