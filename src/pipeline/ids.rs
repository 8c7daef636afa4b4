//! The ids by which pages, labels and catalogues know a hit. They are the same in every run of one search.
//!
//! Stored labels and catalogues depend on the text that is hashed here.

use xxhash_rust::xxh3::xxh3_64;

use crate::input::Recording;
use crate::model::{Hit, SkyPosition};

/// Hexadecimal digits that stand for some text. They start with a letter, so that no spreadsheet takes them for a number.
pub fn short_hash(letter: char, digits: usize, text: &str) -> String {
    format!("{letter}{:.digits$}", format!("{:016x}", xxh3_64(text.as_bytes())))
}

/// This follows from a recording's name and header, so it is the same wherever the file lies.
pub fn observation_id(recording: &Recording) -> String {
    let observation = recording.observation();
    let band_hz = recording.band();
    let channel_hz = recording.filterbank().map_or(0.0, |source| source.step_hz.abs());
    // Without a start, only its place tells one file from another.
    let when_or_where = match observation.mjd_at(0.0) {
        Some(mjd) => format!("{mjd:.8}"),
        None => std::path::absolute(&recording.path).unwrap_or_default().to_string_lossy().into(),
    };
    let in_header = observation.pointing.filter(|_| recording.options.pointing.is_none());
    let SkyPosition { ra_hours, dec_degrees } = in_header.unwrap_or_default();
    let identity = format!(
        "{}|{when_or_where}|{:.0}|{:.0}|{channel_hz:.6}|{}|{}|{ra_hours:.5}|{dec_degrees:.4}",
        recording.path.file_stem().unwrap_or_default().to_string_lossy(),
        band_hz.start,
        band_hz.end,
        observation.target.as_deref().unwrap_or_default(),
        observation.beam.map_or(-1, i64::from),
    );
    short_hash('o', 12, &identity)
}

/// This tells one search of an observation from another that has other hits.
pub fn search_id(hits: &[Hit]) -> String {
    short_hash('s', 5, &String::from_iter(hits.iter().map(|hit| format!("{:.1} ", hit.frequency_hz))))
}

/// What the ids of a search's hits start with. The number of the hit's row follows, counted from 1.
pub fn id_prefix(recording: &Recording, hits: &[Hit]) -> String {
    format!("{}-{}-", observation_id(recording), search_id(hits))
}
