//! Finds the signals whose line in time and frequency goes on through the observations of other targets, as that of a
//! drifting transmitter near the telescope does.

use std::collections::HashMap;

use rusqlite::Connection;

use super::signals::{LinePiece, ObservationSummary, Observations, SurveySignal};
use crate::cancel::CancelToken;
use crate::error::Error;
use crate::survey::catalogue::CatalogueResult;

/// A line is followed for this long before and after its signal.
const LONGEST_S: f64 = 7200.0;

/// In that time its drift rate may change by this many Hz/s².
const MOST_BEND: f64 = 2e-5;

/// Two pieces may miss each other by this many times their resolution, in frequency and in drift rate.
const TOLERANCE_RESOLUTIONS: f64 = 1.5;

/// The density of lines like the one that fits is measured among this many hits on each side of it.
const NEIGHBOURS: usize = 100;

/// Where there are no others like it, a line is counted as if there were this many.
const FEWEST_ALIKE: f64 = 0.1;

/// A signal is rejected if unrelated hits would fit it so well less often than this.
const MOST_CHANCE: f64 = 5e-3;

/// How a signal's line fits the observations of other targets.
#[derive(Clone, Default)]
struct LineFits {
    /// For each target that has a hit on the line, the least chance that an unrelated hit would lie there.
    chances: Vec<(u32, f64)>,
}

/// For each signal, the number of other targets along its line, or 0 if chance explains them.
pub fn other_targets(
    database: &Connection,
    observations: &Observations,
    signals: &[SurveySignal],
    cancel: &CancelToken,
) -> CatalogueResult<Vec<usize>> {
    let timed = |(index, signal): (usize, &SurveySignal)| {
        Some((index, signal.time_s(observations).filter(|_| signal.is_narrow)?))
    };
    let mut by_frequency = Vec::from_iter(signals.iter().enumerate().filter_map(timed));
    by_frequency.sort_by(|&(a, _), &(b, _)| signals[a].line.frequency_hz.total_cmp(&signals[b].line.frequency_hz));
    let first_s = by_frequency.iter().map(|&(_, time_s)| time_s).fold(f64::MAX, f64::min);
    let last_s = by_frequency.iter().map(|&(_, time_s)| time_s).fold(f64::MIN, f64::max);
    let sweep_hz = LONGEST_S * signals.iter().map(|signal| signal.line.drift_hz_per_s.abs()).fold(0.0, f64::max);
    let targets = Vec::from_iter(signals.iter().map(|signal| observations[&signal.key.observation].target));

    let mut fits: HashMap<usize, LineFits> = HashMap::new();
    let mut tried = vec![0; signals.len()];
    for (&number, observation) in observations {
        cancel.check().map_err(Error::from)?;
        let Some(start_s) = observation.start_s else { continue };
        let middle_s = start_s + observation.duration_s / 2.0;
        if !(first_s - LONGEST_S..last_s + LONGEST_S).contains(&middle_s) {
            continue;
        }
        let below = |hz: f64| by_frequency.partition_point(|&(index, _)| signals[index].line.frequency_hz < hz);
        let near =
            &by_frequency[below(observation.band_hz.start - sweep_hz)..below(observation.band_hz.end + sweep_hz)];
        let mut pieces = None;
        for &(index, time_s) in near {
            let line = LinePiece { time_s: time_s - start_s, ..signals[index].line };
            let expected_hz = line.frequency_hz + line.drift_hz_per_s * (middle_s - time_s);
            if targets[index] == observation.target
                || (middle_s - time_s).abs() > LONGEST_S
                || !observation.band_hz.contains(&expected_hz)
            {
                continue;
            }
            tried[index] += 1;
            let pieces = match &mut pieces {
                Some(pieces) => pieces,
                empty => empty.insert(lines_of(database, number, observation)?),
            };
            if let Some(chance) = chance_of_fit(&line, pieces, observation) {
                fits.entry(index).or_default().add(observation.target, chance);
            }
        }
    }
    let count_of = |index: usize| {
        let Some(LineFits { chances }) = fits.get(&index) else { return 0 };
        let chance: f64 = chances.iter().map(|&(_, chance)| (f64::from(tried[index]) * chance).min(1.0)).product();
        if chance < MOST_CHANCE { chances.len() } else { 0 }
    };
    Ok((0..signals.len()).map(count_of).collect())
}

impl LineFits {
    fn add(&mut self, target: u32, chance: f64) {
        match self.chances.iter_mut().find(|(known, _)| *known == target) {
            Some((_, least)) => *least = least.min(chance),
            None => self.chances.push((target, chance)),
        }
    }
}

/// An observation's narrowband hits, each moved along its drift to the observation's middle, by rising frequency.
fn lines_of(database: &Connection, number: i64, observation: &ObservationSummary) -> CatalogueResult<Vec<LinePiece>> {
    let mut query = database.prepare_cached(
        "SELECT frequency_hz + drift_hz_per_s * (?2 - time_s), drift_hz_per_s, ?2, duration_s, resolution_hz FROM hits
        WHERE observation = ?1 AND kind IN ('tone', 'spike') AND note IS NOT 'wideband'",
    )?;
    let rows = query.query_map((number, observation.duration_s / 2.0), |row| LinePiece::of_row(row, 0))?;
    let mut pieces: Vec<LinePiece> = rows.collect::<Result<_, _>>()?;
    pieces.sort_unstable_by(|a, b| a.frequency_hz.total_cmp(&b.frequency_hz));
    Ok(pieces)
}

/// If one of an observation's pieces continues a line, returns the chance that an unrelated one would.
fn chance_of_fit(line: &LinePiece, pieces: &[LinePiece], observation: &ObservationSummary) -> Option<f64> {
    let elapsed_s = observation.duration_s / 2.0 - line.time_s;
    let drift_uncertainty = TOLERANCE_RESOLUTIONS * line.drift_resolution();
    let drift_tolerance = drift_uncertainty + MOST_BEND * elapsed_s.abs();
    // On a parabola, the mean of the two drift rates leads from one piece to the other.
    let tolerance_hz = 2.0 * TOLERANCE_RESOLUTIONS * line.resolution_hz + drift_uncertainty * elapsed_s.abs() / 2.0;
    let drifts_alike = |piece: &&LinePiece| (piece.drift_hz_per_s - line.drift_hz_per_s).abs() <= drift_tolerance;
    let continues = |piece: &LinePiece| {
        let mean_drift = (piece.drift_hz_per_s + line.drift_hz_per_s) / 2.0;
        (piece.frequency_hz - line.frequency_hz - mean_drift * elapsed_s).abs() <= tolerance_hz
    };

    let expected_hz = line.frequency_hz + line.drift_hz_per_s * elapsed_s;
    let half_width_hz = tolerance_hz + drift_tolerance * elapsed_s.abs() / 2.0;
    let first = pieces.partition_point(|piece| piece.frequency_hz < expected_hz - half_width_hz);
    let nearby = pieces[first..].iter().take_while(|piece| piece.frequency_hz <= expected_hz + half_width_hz);
    nearby.filter(drifts_alike).find(|piece| continues(piece))?;

    let neighbours = first.saturating_sub(NEIGHBOURS)..pieces.len().min(first + NEIGHBOURS);
    let low_hz = if neighbours.start == 0 { observation.band_hz.start } else { pieces[neighbours.start].frequency_hz };
    let high_hz = pieces.get(neighbours.end).map_or(observation.band_hz.end, |piece| piece.frequency_hz);
    let others_alike = pieces[neighbours].iter().filter(drifts_alike).count() as f64 - 1.0;
    Some(others_alike.max(FEWEST_ALIKE) * 2.0 * tolerance_hz / (high_hz - low_hz))
}
