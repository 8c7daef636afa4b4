//! Recordings that are made by the tests' own arithmetic, and the hits of a search.

use std::f64::consts::TAU;

use serde_json::Value;

use crate::support::Folder;

/// Its offset at time 0, its drift, its power over the whole band's noise, and when it starts.
#[derive(Clone, Copy, Debug)]
pub struct Tone(pub f64, pub f64, pub f64, pub f64);

/// I and Q in turn, with noise of power 1 and a DC offset.
pub fn baseband(tones: &[Tone], rate: f64, samples: usize, seed: u64) -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(seed);
    let sample = |n: usize| {
        let t = n as f64 / rate;
        let noise = ((-(1.0 - random.f64()).ln()).sqrt(), random.f64());
        let parts =
            tones.iter().filter(|tone| t >= tone.3).map(|tone| (tone.2.sqrt(), tone.0 * t + 0.5 * tone.1 * t * t));
        parts
            .chain([noise, (0.5, 0.1)])
            .fold([0.0; 2], |[i, q], (size, turns)| [i + size * (TAU * turns).cos(), q + size * (TAU * turns).sin()])
    };
    (0..samples).flat_map(sample).collect()
}

pub fn encode(values: &[f64], datatype: &str) -> Vec<u8> {
    let bytes = |&value: &f64| {
        let mut bytes = match datatype.split('_').next().unwrap() {
            "cu8" => vec![(value * 20.0 + 128.0) as u8],
            "ci8" => vec![(value * 20.0).round() as i8 as u8],
            "ci16" => ((value * 999.0).round() as i16).to_le_bytes().into(),
            "cu16" => ((value * 999.0 + 32_768.0) as u16).to_le_bytes().into(),
            "ci32" => ((value * 1e7) as i32).to_le_bytes().into(),
            "cu32" => ((value * 1e7 + 2_147_483_648.0) as u32).to_le_bytes().into(),
            "cf32" => ((value * 1e-6) as f32).to_le_bytes().into(),
            _ => value.to_le_bytes().into(),
        };
        if datatype.ends_with("_be") {
            bytes.reverse();
        }
        bytes
    };
    values.iter().flat_map(bytes).collect()
}

pub fn hits(folder: &Folder) -> Vec<Value> {
    serde_json::from_slice(&folder.read("out/hits.json")).unwrap()
}

pub fn search(folder: &Folder, words: &str) -> Vec<Value> {
    folder.multibeam(&format!("search -o out --backend cpu {words}")).succeeds();
    hits(folder)
}

pub fn number(hit: &Value, name: &str) -> f64 {
    hit[name].as_f64().unwrap()
}

/// The `tone` rows that lie on a tone's track, in a recording that is centred on 0.
pub fn rows_of(hits: &[Value], tone: Tone) -> Vec<&Value> {
    let is_on_track = |hit: &&Value| {
        let apart = number(hit, "frequency_hz") - tone.0 - tone.1 * number(hit, "time_s");
        hit["kind"] == "tone" && apart.abs() < 0.5 && (number(hit, "drift_hz_per_s") - tone.1).abs() < 0.1
    };
    hits.iter().filter(is_on_track).collect()
}

/// Each tone has one row. Returns their groups.
#[track_caller]
pub fn assert_once_each(hits: &[Value], tones: &[Tone]) -> Vec<u64> {
    let group_of = |&tone: &Tone| match rows_of(hits, tone)[..] {
        [row] => row["group"].as_u64().unwrap(),
        _ => panic!("{tone:?} is not once in {hits:#?}"),
    };
    tones.iter().map(group_of).collect()
}

/// The power over the whole band's noise for a strength in dB-Hz.
pub fn power_of(cn0: f64, rate: f64) -> f64 {
    10f64.powf(cn0 / 10.0) / rate
}
