//! A digital downconverter: it goes back to a recording for the narrow bands around given tracks.
//!
//! Reading is what takes the time, so each pass over the recording serves as many tracks as the memory holds. Voltages
//! are filtered and mixed down in [`cut`]. From a filterbank, the channels around each track are read and normalised.

mod cut;

use std::io;
use std::ops::Range;

use rayon::ThreadPool;
use rayon::prelude::*;

use super::zoom::{ChannelPowers, Zoom, ZoomContent};
use crate::cancel::CancelToken;
use crate::error::Error;
use crate::frontend::filterbank_rows::{read_rows, rows_for};
use crate::frontend::noise::filterbank::flatten;
use crate::frontend::timeline::Timeline;
use crate::input::{Filterbank, Recording};
use crate::science::filterbank::{Image, Noise, summed_polarisations};
use crate::science::tones::Track;
pub use cut::Guide;
use cut::{BandCutter, LEAST_RATE_HZ};

/// The memory that each sample of a band takes while it waits in pieces, and while it is inspected.
const PIECE_BYTES_PER_SAMPLE: usize = 4;
const INSPECTING_BYTES_PER_SAMPLE: usize = 32;

/// A filterbank's noise is measured in this many more channels on each side of a band.
const NOISE_MARGIN_CHANNELS: f64 = 1024.0;

/// Skipping this many channels in a file costs about as much as reading them.
const SKIPPED_CHANNELS: usize = 1 << 14;

/// A steady rise in a filterbank's power is taken for its bandpass if it is wider than this.
const WIDEST_LINE_CHANNELS: usize = 256;

/// About this many of a filterbank's powers are read at once, at most.
const MOST_POWERS: usize = 1 << 24;

pub struct Downconverter<'a> {
    recording: &'a Recording,
    timelines: Vec<Timeline>,
    pool: &'a ThreadPool,
    /// What each of its uses of memory may take, which is a quarter of the whole.
    share_bytes: usize,
    cancel: &'a CancelToken,
}

/// Where a guide is cut out of voltages. Requests with the same timeline and class of width are served together.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct BandRequest {
    timeline: usize,
    width_class: usize,
    guide: usize,
}

/// The channels of a filterbank that a guide needs.
struct ChannelRequest {
    channels: Range<usize>,
    guide: usize,
}

impl<'a> Downconverter<'a> {
    pub fn new(recording: &'a Recording, pool: &'a ThreadPool, memory_bytes: usize, cancel: &'a CancelToken) -> Self {
        Self { recording, timelines: Timeline::all_of(recording), pool, share_bytes: memory_bytes / 4, cancel }
    }

    /// Whether its memory holds the narrowest band for so long a time.
    pub fn holds(&self, seconds: &Range<f64>) -> bool {
        self.timelines.iter().all(|timeline| {
            let common = common_seconds(timeline, seconds);
            let bytes_per_sample = timeline.polarisations() * INSPECTING_BYTES_PER_SAMPLE;
            (common.end - common.start) * LEAST_RATE_HZ * bytes_per_sample as f64 <= self.share_bytes as f64
        })
    }

    /// Calls `inspect`, in parallel, with each guide's index and the band around that guide. Returns its results in the
    /// guides' order, with `None` where the recording has nothing of a band.
    pub fn each<T: Send>(
        &self,
        seconds: &Range<f64>,
        guides: &[Guide],
        inspect: impl Fn(usize, Zoom) -> T + Sync,
    ) -> Result<Vec<Option<T>>, Error> {
        let inspect = |guide: usize, zoom: Zoom| (guide, inspect(guide, zoom));
        let numbered = match self.recording.filterbank() {
            Some(source) => self.each_in_filterbank(source, seconds, guides, &inspect),
            None => self.each_in_voltages(seconds, guides, &inspect),
        };
        self.cancel.check()?;
        let mut results: Vec<Option<T>> = guides.iter().map(|_| None).collect();
        for (guide, result) in numbered.map_err(Error::reading(&self.recording.path))? {
            results[guide] = Some(result);
        }
        Ok(results)
    }

    /// The band around a single guide, if the recording has any of it.
    pub fn one(&self, seconds: &Range<f64>, guide: Guide) -> Result<Option<Zoom>, Error> {
        Ok(self.each(seconds, &[guide], |_, zoom| zoom)?.pop().flatten())
    }

    /// The timeline that holds a track for longest. Of equal ones it is the first.
    fn timeline_for(&self, track: &Track, seconds: &Range<f64>) -> Option<usize> {
        let usable_s = |timeline: &Timeline| {
            let Range { start, end } = common_seconds(timeline, seconds);
            let offset_hz = track.frequency_at((start + end) / 2.0) - timeline.center_hz;
            let is_usable = offset_hz.abs() <= timeline.rate / 2.0 && (end - start) * timeline.rate >= 16.0;
            is_usable.then_some(end - start)
        };
        let usable =
            self.timelines.iter().enumerate().filter_map(|(index, timeline)| Some((index, usable_s(timeline)?)));
        usable.rev().max_by(|(_, a), (_, b)| a.total_cmp(b)).map(|(index, _)| index)
    }

    fn each_in_voltages<T: Send>(
        &self,
        seconds: &Range<f64>,
        guides: &[Guide],
        inspect: &(impl Fn(usize, Zoom) -> T + Sync),
    ) -> io::Result<Vec<T>> {
        let request_for = |(guide, (track, half_width_hz)): (usize, &Guide)| {
            // Bands that are cut together share a sample rate, so a class spans only a factor of 8 in width.
            let width_class = (half_width_hz.max(256.0).log2() / 3.0).ceil() as usize;
            Some(BandRequest { timeline: self.timeline_for(track, seconds)?, width_class, guide })
        };
        let mut requests: Vec<BandRequest> = guides.iter().enumerate().filter_map(request_for).collect();
        requests.sort_unstable();

        let mut results = Vec::new();
        for alike in requests.chunk_by(|a, b| a.timeline == b.timeline && a.width_class == b.width_class) {
            let timeline = &self.timelines[alike[0].timeline];
            let alike_guides = alike.iter().map(|request| &guides[request.guide]);
            let cutter = BandCutter::new(timeline, common_seconds(timeline, seconds), alike_guides);
            let band_samples = timeline.polarisations() * cutter.len();
            let bands_per_pass = (self.share_bytes / (PIECE_BYTES_PER_SAMPLE * band_samples)).max(1);
            let inspected_at_once = (self.share_bytes / (INSPECTING_BYTES_PER_SAMPLE * band_samples)).max(1);

            for pass in alike.chunks(bands_per_pass) {
                let tracks: Vec<&Track> =
                    pass.iter().map(|request| &guides[request.guide]).map(|(track, _)| track).collect();
                let slices = self.pool.install(|| cutter.cut_pieces(&tracks, self.share_bytes, self.cancel))?;
                let inspect_band =
                    |index: usize| inspect(pass[index].guide, cutter.join_pieces(tracks[index], &slices, index));
                for first in (0..pass.len()).step_by(inspected_at_once).take_while(|_| self.cancel.check().is_ok()) {
                    let batch = first..pass.len().min(first + inspected_at_once);
                    self.pool.install(|| results.par_extend(batch.into_par_iter().with_max_len(1).map(inspect_band)));
                }
            }
        }
        Ok(results)
    }

    fn each_in_filterbank<T: Send>(
        &self,
        source: &Filterbank,
        seconds: &Range<f64>,
        guides: &[Guide],
        inspect: &(impl Fn(usize, Zoom) -> T + Sync),
    ) -> io::Result<Vec<T>> {
        let spectrum_at = |time_s: f64| ((time_s / source.spectrum_s).round() as u64).min(source.spectra);
        let spectra = spectrum_at(seconds.start)..spectrum_at(seconds.end);
        if spectra.is_empty() {
            return Ok(Vec::new());
        }
        let seconds = spectra.start as f64 * source.spectrum_s..spectra.end as f64 * source.spectrum_s;
        let rows = rows_for(spectra.end - spectra.start);
        let request_for =
            |guide: usize| Some(ChannelRequest { channels: channels_for(source, &guides[guide], &seconds)?, guide });
        let mut requests: Vec<ChannelRequest> = (0..guides.len()).filter_map(request_for).collect();
        requests.sort_by_key(|request| request.channels.start);

        let mut results = Vec::new();
        let channels_per_read = (MOST_POWERS.min(self.share_bytes / 8) / rows).max(1);
        let read_of = |request: &ChannelRequest| request.channels.start / channels_per_read;
        // The channels between two bands are read along only if they are few, or would be unpacked anyway.
        let (_, unpacked_bytes) = source.grain();
        let widest_gap = (unpacked_bytes / size_of::<f32>()).max(SKIPPED_CHANNELS);
        let are_near = |a: &ChannelRequest, b: &ChannelRequest| b.channels.start <= a.channels.end + widest_gap;
        for together in requests.chunk_by(|a, b| read_of(a) == read_of(b) && are_near(a, b)) {
            let held =
                together[0].channels.start..together.iter().map(|request| request.channels.end).max().unwrap_or(0);
            let mut image = Image::default();
            read_rows(source, &spectra, rows, held.clone(), 1, &mut image, self.cancel)?;
            let inspect_band = |request: &ChannelRequest| {
                let (track, _) = &guides[request.guide];
                let row_s = (seconds.end - seconds.start) / rows as f64;
                let powers = normalised_channels(source, &image, held.start, &request.channels, row_s);
                let content = ZoomContent::Powers(powers);
                inspect(request.guide, Zoom { guide: track.clone(), seconds: seconds.clone(), content })
            };
            self.pool.install(|| results.par_extend(together.par_iter().map(inspect_band)));
        }
        Ok(results)
    }
}

/// The part of some time that a timeline covers.
fn common_seconds(timeline: &Timeline, seconds: &Range<f64>) -> Range<f64> {
    timeline.seconds().start.max(seconds.start)..timeline.seconds().end.min(seconds.end)
}

/// The channels that a guide's band passes through, with a margin for measuring the noise. There are none if the
/// middle of its track lies outside the file.
fn channels_for(source: &Filterbank, (track, half_width_hz): &Guide, seconds: &Range<f64>) -> Option<Range<usize>> {
    let hull_hz = track.hull(seconds);
    // Channels may be numbered downwards in frequency.
    let ends = [hull_hz.start, hull_hz.end].map(|hz| source.channel_at(hz));
    let margin = NOISE_MARGIN_CHANNELS + half_width_hz / source.step_hz.abs();
    let first = (ends[0].min(ends[1]) - margin) as usize;
    let end = ((ends[0].max(ends[1]) + margin) as usize).min(source.channels);
    (-0.5..source.channels as f64).contains(&((ends[0] + ends[1]) / 2.0)).then_some(first..end)
}

/// Copies some of the file's channels out of an image that starts at channel `held_from`, and flattens their noise.
fn normalised_channels(
    source: &Filterbank,
    held: &Image,
    held_from: usize,
    channels: &Range<usize>,
    row_s: f64,
) -> ChannelPowers {
    let rows: Vec<&[f32]> = held.each_row().map(|row| &row[channels.start - held_from..][..channels.len()]).collect();
    let mut image = Image { values: rows.concat(), channels: channels.len() };
    let dc_columns = (0..channels.len()).filter(|column| source.is_middle(channels.start + column));
    let flattened = flatten(&mut image, WIDEST_LINE_CHANNELS.min(channels.len() / 8).max(8), dc_columns);
    let shape = Noise::of(&image.values).shape;
    image.values.iter_mut().filter(|value| value.is_nan()).for_each(|value| *value = 1.0);
    let polarisations = summed_polarisations(flattened.shape, source.step_hz.abs(), row_s);
    ChannelPowers {
        image,
        first_hz: source.hz_at(channels.start as f64),
        step_hz: source.step_hz,
        shape,
        polarisations: Some(polarisations).filter(|_| !flattened.flaws.has_no_level),
        live_share: flattened.live_share,
        dead: flattened.dead,
        ln_levels: flattened.ln_levels,
    }
}
