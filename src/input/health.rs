//! Inspects a recording before its search, and warns of gaps and of samples that are dead, clipped or not truly I/Q.
//!
//! Only short pieces are read, spread evenly over the recording, so this takes little time however large the file is.

use std::collections::HashMap;
use std::io;
use std::ops::Range;

use num_complex::{Complex32, Complex64};

use super::encoding::{Encoding, Number};
use super::interleaved::Interleaved;
use super::opening::Opening;
use super::{Run, Source, Stream};
use crate::error::Error;
use crate::science::statistics::quantile;

/// The number of pieces that are read in all.
const TOTAL_PIECES: usize = 1024;

/// Each stream that is inspected gets at least this many pieces. If there are too many streams, some are skipped.
const FEWEST_PIECES: usize = 4;

const PIECE_SAMPLES: usize = 256;

/// The share of the values that may lie at the very ends of their range without a warning.
const MOST_CLIPPED: f64 = 0.005;

/// The share of the power that lies along one line of the complex plane when I and Q are one signal.
const ON_A_LINE: f64 = 0.999;

/// An analogue-to-digital converter has at least this many steps on each side of 0.
const LEAST_RANGE: f32 = 127.0;

/// Samples outside this range have powers that single precision cannot hold.
const USABLE_SIZES: Range<f32> = 1e-20..1e14;

/// The gaps of one channel. Summaries compare by the time that was lost, first of all.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct GapSummary {
    lost_s: f64,
    count: usize,
    first_at_s: f64,
}

/// Follows one channel's runs in order of time.
#[derive(Default)]
struct GapFinder {
    /// Where the latest run ended.
    end_s: f64,
    gaps: Option<GapSummary>,
}

impl GapFinder {
    fn add(&mut self, run: Run, rate: f64) {
        let gap_s = run.start_s - self.end_s;
        if gap_s * rate > 0.5 {
            let gaps = self.gaps.get_or_insert(GapSummary { lost_s: 0.0, count: 0, first_at_s: self.end_s });
            gaps.lost_s += gap_s;
            gaps.count += 1;
        }
        self.end_s = run.end_s(rate);
    }
}

/// Warns of the gaps in the channel that has lost the most time, if any has lost some.
pub fn warn_of_gaps(opening: &mut Opening, streams: &[Stream]) {
    // A channel that is retuned has several streams with one id.
    let mut finders: HashMap<_, GapFinder> = HashMap::new();
    for stream in streams {
        let finder = finders.entry(stream.id).or_default();
        for &run in &stream.runs {
            finder.add(run, stream.rate);
        }
    }
    let summaries = finders.values().filter_map(|finder| finder.gaps);
    let worst = summaries.reduce(|worst, summary| if summary > worst { summary } else { worst });
    if let Some(GapSummary { lost_s, count, first_at_s }) = worst {
        let gaps = if count > 1 { format!("{count} gaps, the first") } else { "a gap".into() };
        let text = format!("{lost_s:.3} s are missing, in {gaps} at {first_at_s:.3} s; the rest keeps its true times");
        opening.warn(text, None);
    }
}

/// What the pieces of the inspected streams show. A piece is *dead* if all its samples are equal.
#[derive(Default)]
struct Inspection {
    streams: usize,
    /// The number of streams whose every piece is dead.
    dead_streams: usize,
    pieces: usize,
    dead_pieces: usize,
    /// The greatest share of clipped values in any stream.
    clipped_share: f64,
    /// Whether some stream's Q tells nothing that its I does not.
    lacks_quadrature: bool,
    /// The size of each live sample's I, if that is finite and not zero.
    sizes: Vec<f32>,
}

impl Inspection {
    fn add_stream(&mut self, pieces: &[Vec<Complex32>], encoding: Encoding) {
        let is_dead = |piece: &&Vec<Complex32>| piece.iter().all(|sample| *sample == piece[0]);
        let dead_pieces = pieces.iter().filter(is_dead).count();
        self.streams += 1;
        self.dead_streams += usize::from(dead_pieces > 0 && dead_pieces == pieces.len());
        self.pieces += pieces.len();
        self.dead_pieces += dead_pieces;

        let live: Vec<Complex32> = pieces.iter().filter(|piece| !is_dead(piece)).flatten().copied().collect();
        self.lacks_quadrature |= encoding.is_complex && lie_on_a_line(&live);
        self.sizes
            .extend(live.iter().map(|sample| sample.re.abs()).filter(|size| size.is_normal() || size.is_subnormal()));
        let parts_per_sample = if encoding.is_complex { 2 } else { 1 };
        let values = live.iter().flat_map(|sample| [sample.re, sample.im].into_iter().take(parts_per_sample));
        self.clipped_share = self.clipped_share.max(clipped_share(&Vec::from_iter(values), encoding));
    }

    /// The samples' usual size, if all are too small to be searched, or most are too large.
    fn unusable_size(&mut self) -> Option<f32> {
        let greatest = self.sizes.iter().copied().reduce(f32::max)?;
        let median = quantile(&mut self.sizes, 0.5);
        (greatest < USABLE_SIZES.start || median > USABLE_SIZES.end).then_some(median)
    }

    fn dead_samples_warning(&self) -> Option<String> {
        if self.dead_pieces == 0 {
            None
        } else if self.dead_pieces == self.pieces {
            Some("the samples are dead: all zero or constant, so nothing can be found".into())
        } else if self.dead_streams == 0 {
            let percent = (100.0 * self.dead_pieces as f64 / self.pieces as f64).max(0.1);
            Some(format!("about {percent:.1}% of the samples are dead: zero or constant"))
        } else {
            Some(format!("{} of {} streams are dead: all zero or constant", self.dead_streams, self.streams))
        }
    }
}

/// Reads some pieces, and warns if their samples are dead, clipped or not truly I/Q. It refuses samples of an unusable size.
pub fn inspect(opening: &mut Opening, source: &Interleaved) -> Result<(), Error> {
    let stream_count = source.streams().len();
    let chosen_streams = (0..stream_count).step_by(stream_count.div_ceil(TOTAL_PIECES / FEWEST_PIECES).max(1));
    let chosen_count = chosen_streams.len();
    let mut inspection = Inspection::default();
    for stream in chosen_streams {
        let pieces = read_pieces(source, stream, TOTAL_PIECES / chosen_count).map_err(Error::reading(opening.path))?;
        inspection.add_stream(&pieces, source.encoding);
    }
    if let Some(size) = inspection.unusable_size() {
        let Range { start, end } = USABLE_SIZES;
        return Err(opening.refuse(format!(
            "its samples are about {size:.0e}; scale them to between {start:e} and {end:e}, or check the format"
        )));
    }

    if let Some(text) = inspection.dead_samples_warning() {
        opening.warn(text, None);
    }
    if inspection.lacks_quadrature {
        let text = "I and Q hold the same signal, or one of them is constant, so every line also shows mirrored \
            about the centre, and only one of the two is real";
        opening.warn(text, None);
    }
    if inspection.clipped_share > MOST_CLIPPED {
        let percent = 100.0 * inspection.clipped_share;
        opening.warn(format!("about {percent:.1}% of the samples are clipped, which can make false signals"), None);
    }
    Ok(())
}

/// Whether samples fill a line of the complex plane and no area, as those of one real signal do.
fn lie_on_a_line(samples: &[Complex32]) -> bool {
    let wide = || samples.iter().map(|sample| Complex64::new(sample.re.into(), sample.im.into()));
    let mean = wide().sum::<Complex64>() / samples.len() as f64;
    let power: f64 = wide().map(|sample| (sample - mean).norm_sqr()).sum();
    // The squares of points on a line through 0 all have one phase, and so add up to the whole power.
    let squares: Complex64 = wide().map(|sample| (sample - mean).powu(2)).sum();
    squares.norm() > ON_A_LINE * power
}

/// Reads up to `most_pieces` pieces, spread evenly over a stream. No piece spans a gap.
fn read_pieces(source: &Interleaved, stream: usize, most_pieces: usize) -> io::Result<Vec<Vec<Complex32>>> {
    let runs = &source.streams()[stream].runs;
    let pieces_in = |run: usize| runs[run].samples / PIECE_SAMPLES as u64;
    let available: u64 = (0..runs.len()).map(pieces_in).sum();
    let count = available.min(most_pieces as u64);
    let mut pieces = Vec::new();
    let mut run = 0;
    let mut pieces_before_run = 0;
    for index in 0..count {
        let wanted = ((index as f64 + 0.5) / count as f64 * available as f64) as u64;
        while wanted >= pieces_before_run + pieces_in(run) {
            pieces_before_run += pieces_in(run);
            run += 1;
        }
        let mut piece = vec![Complex32::ZERO; PIECE_SAMPLES];
        source.read(stream, run, (wanted - pieces_before_run) * PIECE_SAMPLES as u64, &mut piece)?;
        pieces.push(piece);
    }
    Ok(pieces)
}

/// The share of the values that lie at a converter's limits. A converter of 12 bits may fill only part of 16, so the
/// limits are taken from the values themselves.
fn clipped_share(values: &[f32], encoding: Encoding) -> f64 {
    let ends = [f32::min, f32::max].map(|end| values.iter().copied().fold(0.0, end));
    let is_limit = |end: &f32| match encoding.number {
        Number::Float => (end.abs() - 1.0).abs() < 0.01,
        _ => end.abs() >= LEAST_RANGE,
    };
    let at_ends = values.iter().filter(|value| ends.contains(value) && is_limit(value)).count();
    // Two values lie at the ends of any range.
    at_ends.saturating_sub(2) as f64 / values.len().max(1) as f64
}
