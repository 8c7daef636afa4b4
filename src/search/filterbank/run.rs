//! Reads as many pieces at once as memory allows, and searches them side by side.

use std::io;
use std::ops::Range;

use rayon::ThreadPool;
use rayon::prelude::*;

use super::FilterbankPlan;
use crate::cancel::CancelToken;
use crate::dsp::filterbank::{Flaws, FoundLine, Image, find_lines, flatten};
use crate::error::{Error, OptionName, require};
use crate::input::{Recording, StreamId};
use crate::report::{Footprint, Hit, HitKind, Origin};
use crate::science::tones::{Sketch, Track};
use crate::search::tones::{MOST_TONES, SubbandId};
use crate::system::lock;

/// Bytes for each power of a piece that is being searched, and for each that is read beside others.
const SEARCHING_BYTES: usize = 24;
const READING_BYTES: usize = 16;

/// Reading more than this at once gains nothing.
const MOST_POWERS: usize = 40 << 20;

/// One read takes about so many powers, or else one grain.
const POWERS_AT_ONCE: usize = 1 << 20;

/// A tone counts up to so many of its widths beyond a piece's own part, since the next may put it there too.
const DOUBT: f64 = 2.0;

impl FilterbankPlan {
    /// How many pieces are read together, with so much `memory` of which some is `reserved`.
    pub fn pieces_at_once(&self, threads: usize, memory: usize, reserved: usize) -> Result<usize, Error> {
        let searching = threads.min(self.pieces().count()) * SEARCHING_BYTES * self.piece_powers();
        let (fixed, each) = (reserved + searching + self.source.grain().1, READING_BYTES * self.piece_powers());
        require(memory >= fixed + each, OptionName::Memory, || {
            format!("this needs at least {}MiB", (fixed + each).div_ceil(1 << 20))
        })?;
        Ok(((memory - fixed) / each).min(MOST_POWERS / self.piece_powers()).max(1))
    }

    pub fn origin(recording: &Recording) -> Origin {
        Origin::Recording { name: recording.name(), stream: StreamId::default(), capture: None }
    }

    /// Some channels of a stretch, with its spectra averaged into rows.
    fn read(&self, stretch: usize, channels: Range<usize>, cancel: &CancelToken) -> io::Result<Image> {
        let (spectra, len) = (&self.stretches[stretch], channels.len());
        let (count, grain) = (spectra.end - spectra.start, self.source.grain().0.min(self.rows as u64));
        let at_once = ((POWERS_AT_ONCE / len).min(self.piece_powers() / len) as u64).max(1).next_multiple_of(grain);
        let row_of =
            |spectrum: u64| (u128::from(spectrum - spectra.start) * self.rows as u128 / u128::from(count)) as usize;
        let (mut values, mut counts, mut read) = (vec![0.0; self.rows * len], vec![0u32; self.rows], Vec::new());
        for first in spectra.clone().step_by(at_once as usize).take_while(|_| cancel.check().is_ok()) {
            let own = first..spectra.end.min(first + at_once);
            read.resize((own.end - first) as usize * len, 0.0);
            self.source.read(own.clone(), channels.clone(), &mut read)?;
            for (row, powers) in own.map(row_of).zip(read.chunks(len)) {
                counts[row] += 1;
                let share = 1.0 / counts[row] as f32;
                values[row * len..].iter_mut().zip(powers).for_each(|(mean, power)| *mean += share * (power - *mean));
            }
        }
        Ok(Image { values, channels: len })
    }

    /// Says each flaw once.
    fn note(&self, flaws: Flaws) {
        let mut known = lock(&self.flaws);
        let news = Self::warnings(flaws).filter(|&line| Self::warnings(*known).all(|said| said != line));
        news.for_each(|line| log::warn!("warning: {line}"));
        known.has_bad_values |= flaws.has_bad_values;
        known.has_dead_parts |= flaws.has_dead_parts;
        known.has_no_level |= flaws.has_no_level;
    }

    fn hits_of(&self, id: SubbandId, mut image: Image, origin: &Origin, cancel: &CancelToken) -> Vec<Hit> {
        let (held, own) = (self.held(id), self.own(id));
        // Whether the band was turned over decides which of the two middle channels it is.
        let is_middle =
            |channel: usize| self.source.coarse.is_some_and(|len| (len / 2 - 1..=len / 2).contains(&(channel % len)));
        let flaws = flatten(&mut image, self.block, (0..held.len()).filter(|at| is_middle(held.start + at)));
        self.note(flaws);
        let (mut hits, mut count) = (Vec::new(), 0);
        find_lines(image, &self.ladder, self.rarity, self.block / 2, |mut found| {
            found.line = found.line.shifted(held.start as f64);
            let doubt = DOUBT * found.line.width as f64;
            if (own.start as f64 - doubt..own.end as f64 + doubt).contains(&found.line.middle()) {
                hits.push(self.hit_of(id.stretch, found, flaws, origin));
            }
            count += 1;
            if count == MOST_TONES {
                let hz = self.source.hz_at(own.start as f64);
                log::warn!("warning: the band around {hz:.0} Hz has over {MOST_TONES} tones; the weaker are left out");
            }
            count < MOST_TONES && cancel.check().is_ok()
        });
        hits
    }

    fn hit_of(&self, stretch: usize, found: FoundLine, flaws: Flaws, origin: &Origin) -> Hit {
        let (FoundLine { line, excess, rarity, blanked, mut sketch }, source) = (found, &self.source);
        let [start_s, end_s] =
            [self.stretches[stretch].start, self.stretches[stretch].end].map(|own| own as f64 * source.spectrum_s);
        let (span_s, channel_hz) = (end_s - start_s, source.step_hz.abs());
        let (row_s, width_hz) = (span_s / self.rows as f64, line.width as f64 * channel_hz);
        let drift = (line.ends[1] - line.ends[0]) * source.step_hz / (row_s * (self.rows - 1).max(1) as f64);
        let (time_s, frequency_hz) = (start_s + span_s / 2.0, source.hz_at(line.middle()));
        if source.step_hz < 0.0 {
            sketch.iter_mut().for_each(|row| row.reverse());
        }
        Hit {
            frequency_hz,
            drift_hz_per_s: drift + 0.0,
            time_s,
            power: 1.0 + excess,
            fft_len: source.coarse.unwrap_or(source.channels) / line.width,
            bin_width_hz: width_hz,
            cn0_db_hz: (!flaws.has_no_level).then(|| 10.0 * (excess * width_hz).max(1e-9).log10()),
            width_hz: Some(Some(width_hz - (drift * row_s).abs()).filter(|&own| own > 2.0 * channel_hz).unwrap_or(0.0)),
            duration_s: Some(span_s),
            footprint: Footprint {
                rarity,
                span_s,
                removed_hz: Some(blanked as f64 * channel_hz / 2.0),
                track: Some(Track([start_s, end_s].map(|own| (own, frequency_hz + drift * (own - time_s))).into())),
                sketch: Some(Sketch { powers: sketch, step: width_hz, seconds: (start_s, end_s) }),
            },
            ..Hit::new(HitKind::Tone, origin.clone())
        }
    }
}

/// Searches some pieces, which are in order, and gives each one's hits to `note`.
pub fn search(
    plan: &FilterbankPlan,
    recording: &Recording,
    (pieces, at_once): (&[SubbandId], usize),
    pool: &ThreadPool,
    cancel: &CancelToken,
    note: &(dyn Fn(SubbandId, Vec<Hit>) -> Result<(), Error> + Sync),
) -> Result<(), Error> {
    let (origin, are_neighbours) = (FilterbankPlan::origin(recording), |a: &SubbandId, b: &SubbandId| {
        a.stretch == b.stretch && a.subband + 1 == b.subband
    });
    for together in pieces.chunk_by(are_neighbours).flat_map(|run| run.chunks(at_once)) {
        let channels = plan.held(together[0]).start..plan.held(together[together.len() - 1]).end;
        let all = plan.read(together[0].stretch, channels.clone(), cancel).map_err(Error::reading(&recording.path))?;
        let search = |&id: &SubbandId| {
            cancel.check()?;
            let own = plan.held(id).start - channels.start..plan.held(id).end - channels.start;
            let values = Vec::from_iter(all.each_row().map(|row| &row[own.clone()])).concat();
            let hits = plan.hits_of(id, Image { values, channels: own.len() }, &origin, cancel);
            cancel.check()?;
            note(id, hits)
        };
        pool.install(|| together.par_iter().with_max_len(1).try_for_each(search))?;
    }
    Ok(())
}
