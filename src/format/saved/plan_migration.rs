//! Works out the plan of a search that release 0.2.0 or 0.1.0 stored without one.
//!
//! Those releases planned a search again from its options whenever they opened it, and saved each job's hits under its
//! index in that plan. This is their planner, reduced to the band and the time of each job. It is frozen: every number
//! and the order of every operation must stay, whatever becomes of today's planner.

use std::ops::Range;

use super::manifest_v1::{OptionsV1, ShapeV1, StreamV1};
use super::plan_v1::{FilterbankV1, PlanV1, SubbandGridV1, TilingV1, ToneStretchV1};

pub fn plan_without_record(shape: &ShapeV1, options: &OptionsV1) -> PlanV1 {
    match *shape {
        ShapeV1::Voltages(ref streams) => PlanV1 {
            tones: if options.tones { tone_stretches(streams, options).unwrap_or_default() } else { Vec::new() },
            filterbank: None,
            tilings: if options.kinds.contains(&true) { tilings(streams, options) } else { Vec::new() },
            is_of_stream: false,
        },
        ShapeV1::Powers { spectra, channels, axes, coarse } => {
            PlanV1 { filterbank: filterbank(spectra, channels, axes, coarse, options), ..PlanV1::default() }
        }
    }
}

/// Whether one excluded range holds all of a band, whose job is then left out.
fn is_masked(options: &OptionsV1, low_hz: f64, high_hz: f64) -> bool {
    options.excluded.iter().any(|&(start_hz, end_hz)| start_hz <= low_hz && high_hz <= end_hz)
}

/// Cuts a range into equal parts.
fn even_parts(whole: &Range<u64>, count: u64) -> impl Iterator<Item = Range<u64>> {
    let edge = move |index| whole.start + (u128::from(whole.end - whole.start) * index / u128::from(count)) as u64;
    (0..u128::from(count)).map(move |index| edge(index)..edge(index + 1))
}

/// The start in seconds and the number of samples of each run that has any.
fn runs_of(stream: &StreamV1) -> impl Iterator<Item = (f64, u64)> {
    stream.runs.iter().filter(|(_, samples, _)| *samples > 0).map(|&(start_s, samples, _)| (start_s, samples))
}

fn tilings(streams: &[StreamV1], options: &OptionsV1) -> Vec<TilingV1> {
    let runs = streams.iter().flat_map(|stream| runs_of(stream).map(move |run| (stream, run)));
    let tiling_of = |(run, (stream, (start_s, run_len))): (u64, (&StreamV1, (f64, u64)))| {
        let sample_at = |time_s: f64| (((time_s - start_s) * stream.rate) as u64).min(run_len);
        let (from_s, to_s) = options.seconds;
        let selected = sample_at(to_s).saturating_sub(sample_at(from_s));
        let for_rate = if stream.rate < 20_000.0 { 0 } else { (stream.rate / 10_000.0 / 3.0).round() as u64 };
        let decimation = (3 * for_rate.min(selected / 6300)).max(1);
        let taps = if decimation == 1 { 1 } else { 52 * decimation };
        let outputs = Some((selected + decimation).saturating_sub(taps) / decimation).filter(|&len| len >= 256)?;

        let tile_len = (1 << outputs.ilog2()).min(1 << 20);
        let excess = outputs - tile_len;
        let steps = if excess * 64 < tile_len { 0 } else { excess.div_ceil(tile_len / 8 * 7) };
        let offsets = even_parts(&(0..excess), steps).map(|step| step.end).collect::<Vec<_>>();
        let stretch_starts = [0].into_iter().chain(offsets).map(|offset| sample_at(from_s) + offset * decimation);
        let subbands = tile_subbands(stream, decimation, options)?;
        Some(TilingV1 { run, decimation, tile_len, stretch_starts: stretch_starts.collect(), subbands })
    };
    (0..).zip(runs).filter_map(tiling_of).collect()
}

/// Returns `None` if the selected frequencies lie outside the stream's band.
fn tile_subbands(
    &StreamV1 { rate, center_hz, .. }: &StreamV1,
    decimation: u64,
    options: &OptionsV1,
) -> Option<Vec<i64>> {
    let count = decimation as i64 * 4 / 3;
    let (from_hz, to_hz) = options.hz;
    let top_hz = center_hz + rate / 2.0;
    let middle_of = |subband: i64| center_hz + subband as f64 * rate / count as f64;
    let is_wanted_at = |hz: f64| {
        let half_spacing_hz = rate / count as f64 / 2.0;
        (hz - half_spacing_hz).max(center_hz - rate / 2.0) <= to_hz && (hz + half_spacing_hz).min(top_hz) >= from_hz
    };
    let is_selected = |&subband: &i64| {
        is_wanted_at(middle_of(subband)) || (count > 1 && subband == -count / 2 && is_wanted_at(top_hz))
    };
    let mut subbands = Vec::from_iter((-count / 2..count - count / 2).filter(is_selected));
    subbands.first()?;
    let half_width_hz = rate / decimation as f64 / 2.0;
    subbands
        .retain(|&subband| !is_masked(options, middle_of(subband) - half_width_hz, middle_of(subband) + half_width_hz));
    Some(subbands)
}

/// Returns `None` if any stretch cannot be cut, since the search then went without tones.
fn tone_stretches(streams: &[StreamV1], options: &OptionsV1) -> Option<Vec<ToneStretchV1>> {
    let mut tunings: Vec<&StreamV1> = Vec::new();
    for stream in streams.iter().filter(|stream| runs_of(stream).next().is_some()) {
        let [channel, polarisation, antenna] = stream.id;
        let is_its_pair = |known: &&StreamV1| matches!(known.id, [c, Some(_), a] if c == channel && a == antenna);
        if polarisation.is_none() || !tunings.iter().any(is_its_pair) {
            tunings.push(stream);
        }
    }
    let mut stretches = Vec::new();
    for (tuning, stream) in (0..).zip(tunings) {
        let (from_hz, to_hz) = options.hz;
        let band_hz =
            (from_hz - stream.center_hz).max(-stream.rate / 2.0)..(to_hz - stream.center_hz).min(stream.rate / 2.0);
        for samples in summed_times(stream, options).into_iter().filter(|_| band_hz.start <= band_hz.end) {
            let grid = subband_grid(stream.rate, samples.end - samples.start, &band_hz, options)?;
            let subbands =
                (0..grid.count).filter(|&subband| !is_subband_masked(stream, &grid, subband, options)).collect();
            stretches.push(ToneStretchV1 { tuning, samples, grid, subbands, false_tones: None });
        }
    }
    Some(stretches)
}

/// The stretches of one tuning. None starts or ends in a gap, or bridges one that is longer than a stretch.
fn summed_times(stream: &StreamV1, options: &OptionsV1) -> Vec<Range<u64>> {
    let first_s = runs_of(stream).next().map_or(0.0, |(start_s, _)| start_s);
    let mut runs: Vec<Range<u64>> = Vec::new();
    for (start_s, len) in runs_of(stream) {
        let first =
            (((start_s - first_s) * stream.rate).round().min(1e18) as u64).max(runs.last().map_or(0, |run| run.end));
        runs.push(first..first + len);
    }
    let recorded = |within: Range<u64>| {
        let overlaps = runs.iter().map(|run| run.start.max(within.start)..run.end.min(within.end));
        Vec::from_iter(overlaps.filter(|overlap| !overlap.is_empty()))
    };
    let hull = |parts: &[Range<u64>]| Some(parts.first()?.start..parts.last()?.end);

    let wanted_len = (options.integration_s * stream.rate).max(512.0);
    let [first, end] = <[f64; 2]>::from(options.seconds).map(|time_s| ((time_s - first_s) * stream.rate) as u64);
    let mut stretches = Vec::new();
    for span in recorded(first..end).chunk_by(|a, b| (b.start - a.end) as f64 <= wanted_len).filter_map(hull) {
        let count = (((span.end - span.start) as f64 / wanted_len).round() as u64).max(1);
        stretches.extend(even_parts(&span, count).filter_map(|part| hull(&recorded(part))));
    }
    stretches.retain(|stretch| stretch.end - stretch.start >= 256);
    stretches
}

fn subband_grid(input_rate: f64, len: u64, band_hz: &Range<f64>, options: &OptionsV1) -> Option<SubbandGridV1> {
    let duration_s = len as f64 / input_rate;
    let wanted_s = options.coherence_s;
    let even_s = duration_s / (duration_s / wanted_s).round().max(1.0);
    let is_near = even_s < wanted_s * (1.0 + 0.15) && (even_s > wanted_s * (1.0 - 0.15) || duration_s < wanted_s);
    let spectrum_s = if is_near { even_s } else { wanted_s };
    let width_hz = band_hz.end - band_hz.start;
    let rate_of = |block_len: u64| input_rate / (block_len as f64 / 512.0);

    let grid_for = |fft_len: u64| {
        let is_widest = fft_len == 1 << 20;
        let decimation =
            Some(input_rate * spectrum_s / fft_len as f64).filter(|&ratio| ratio <= 4096.0 || is_widest)?;
        let block_len =
            8 * (((decimation * 512.0 / 8.0 - 1e-9).ceil() as u64).max(2)..).find(|&len| is_7_smooth(len))?;
        let rate = rate_of(block_len);
        let usable = 0.95 - 0.05;
        let margin = options.max_drift * duration_s / 2.0 / rate + 0.008 + 4.0 / 1024.0;
        let owned = if input_rate <= (usable - 0.01) * rate { usable } else { usable - 2.0 * margin };
        let will_do = owned * rate >= width_hz || (owned >= 0.7 && fft_len >= 1 << 15) || (owned > 0.1 && is_widest);
        let all_samples = (duration_s * rate) as u64;
        let left_over = all_samples % fft_len;
        let samples =
            if all_samples > fft_len && left_over < fft_len / 16 { all_samples - left_over } else { all_samples };
        let count = (width_hz / (owned * rate)).ceil().max(1.0) as u64;
        will_do.then(|| SubbandGridV1 { band_hz: band_hz.clone(), count, block_len, samples, fft_len })
    };
    let total_rate = |grid: &SubbandGridV1| grid.count as f64 * rate_of(grid.block_len);
    let mut grids = (8..=20).filter_map(|bits| grid_for(1 << bits));
    let narrowest = grids.next()?;
    Some(grids.next().filter(|wider| total_rate(wider) < 0.75 * total_rate(&narrowest)).unwrap_or(narrowest))
}

/// Whether a positive number has no prime factor above 7.
fn is_7_smooth(number: u64) -> bool {
    number == 1
        || [2, 3, 5, 7]
            .into_iter()
            .find(|&prime| number.is_multiple_of(prime))
            .is_some_and(|prime| is_7_smooth(number / prime))
}

/// The edges of what a subband owns are worked out by way of its own axes, whose rounding can decide a tie with a mask.
fn is_subband_masked(stream: &StreamV1, grid: &SubbandGridV1, subband: u64, options: &OptionsV1) -> bool {
    let rate = stream.rate / (grid.block_len as f64 / 512.0);
    let bin_hz = stream.rate / grid.block_len as f64;
    let owned_hz = (grid.band_hz.end - grid.band_hz.start) / grid.count as f64;
    let from_hz = grid.band_hz.start + subband as f64 * owned_hz;
    let lowest_hz = ((from_hz + (owned_hz - rate) / 2.0) / bin_hz / 4.0).round() * 4.0 * bin_hz;
    let [low_hz, high_hz] =
        [from_hz, from_hz + owned_hz].map(|hz| stream.center_hz + lowest_hz + (hz - lowest_hz) / rate * rate);
    is_masked(options, low_hz, high_hz)
}

fn filterbank(
    spectrum_count: u64,
    channel_count: u64,
    [first_hz, step_hz, spectrum_s]: [f64; 3],
    coarse: Option<u64>,
    options: &OptionsV1,
) -> Option<FilterbankV1> {
    let [from, to] = <[f64; 2]>::from(options.hz).map(|hz| (hz - first_hz) / step_hz);
    let channels = (from.min(to) + 0.5) as u64..((from.max(to) + 1.5) as u64).min(channel_count);
    let [first, end] =
        <[f64; 2]>::from(options.seconds).map(|time_s| ((time_s / spectrum_s).round() as u64).min(spectrum_count));
    if channels.is_empty() || first >= end {
        return None;
    }
    let selected = end - first;
    let stretch_count = ((selected as f64 * spectrum_s / options.integration_s).round() as u64).clamp(1, selected);
    let rows = (selected / stretch_count).div_ceil((selected / stretch_count).div_ceil(512));
    let row_s = selected as f64 / stretch_count as f64 / rows as f64 * spectrum_s;
    let smear = options.max_drift * row_s / step_hz.abs();
    let sweep = (smear * (rows - 1) as f64).min(channel_count as f64);
    let for_bandpass = (coarse.unwrap_or(channel_count) / 64).next_power_of_two();
    let block_len = for_bandpass.max(((8.0 * smear) as u64).min(channel_count / 8)).clamp(32, 1024);
    let margin = (sweep as u64 + block_len / 2).next_multiple_of(block_len);
    let piece_channels = ((1 << 19) / rows).max(8 * margin).next_multiple_of(block_len);

    let widest = (1.4 * smear).max(8.0).min(block_len as f64 / 4.0);
    let paths_at = |width: u64| {
        (2 * (sweep / width as f64).ceil() as u64 + 1) * (channels.end - channels.start) / width.div_ceil(2)
    };
    let widths = (0..).map(|bits| 1 << bits).take_while(|&width: &u64| width as f64 <= widest);
    let trials = widths.map(|width| paths_at(width) as f64).sum::<f64>() * stretch_count as f64;

    let is_searched = |&piece: &u64| {
        let edges = [piece * piece_channels, channel_count.min((piece + 1) * piece_channels)];
        let [one_hz, other_hz] = edges.map(|edge| first_hz + (edge as f64 - 0.5) * step_hz);
        !is_masked(options, one_hz.min(other_hz), one_hz.max(other_hz))
    };
    Some(FilterbankV1 {
        stretches: even_parts(&(first..end), stretch_count).collect(),
        pieces: (channels.start / piece_channels..channels.end.div_ceil(piece_channels)).filter(is_searched).collect(),
        minus_ln_p: options.threshold.unwrap_or((trials.max(1e4) / 0.1).ln()),
        channels,
        piece_channels,
    })
}
