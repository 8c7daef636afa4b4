//! Makes a subband ready to be screened for tones: its noise is flattened, and a detector is set up for each coherence
//! level.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use super::store::SubbandStore;
use super::{PlannedLevel, TonePlan};
use crate::frontend::pieces::Pieces;
use crate::frontend::subband_frames::SubbandFrames;
use crate::frontend::whiten::{Filler, Flattening, Whitened, Whitener, WhiteningGains};
use crate::input::Recording;
use crate::model::{Axes, BlindReason, BlindRegion, Hit};
use crate::pipeline::job::{JobOutcome, SubbandId};
use crate::refine::bursts;
use crate::science::statistics::{LEAKAGE, runs_of};
use crate::science::tones::{Detector, PerMethod, Subband};

/// A subband without noise of its own is filled with some. That has this share of the whole stream's power in each
/// hertz, which covers the filter bank's leakage.
const FILLER_SHARE_PER_HZ: f64 = 1e-7;

/// The thresholds of such a subband are raised by this much in −ln p, since filler noise must never make a tone.
const EXTRA_THRESHOLD_IN_FILLER: f64 = 20.0;

/// A bin is blind if a tone there needs this many times the usual power.
const BLINDING_LOSS: f64 = 1.3;

/// Whitens so many samples of each polarisation's frames, and pads them to some length.
pub type Whiten<'a> = dyn Fn(&[SubbandFrames], usize, usize) -> Whitened + 'a;

pub fn whiten_on_host(polarisations: &[SubbandFrames], sample_count: usize, padded_len: usize) -> Whitened {
    let gains = Vec::from_iter(polarisations.iter().map(WhiteningGains::of));
    let mut samples = vec![[0; 2]; polarisations.len() * padded_len];
    for ((frames, gains), out) in polarisations.iter().zip(&gains).zip(samples.chunks_mut(padded_len)) {
        Flattening { frames, gains }.flatten_from(0, &mut out[..sample_count]);
    }
    Whitened { gains, samples }
}

pub struct ReadySubband {
    pub id: SubbandId,
    pub subband: Arc<Subband>,
    /// There is one for each polarisation. They hold the samples as they were before limiting, for measuring.
    pub whiteners: Vec<Whitener>,
    /// What is known before the search: the hits of the bursts, and where nothing can be found.
    pub known: JobOutcome,
}

impl ReadySubband {
    /// Flattens the subband that a store holds in this `slot`.
    pub fn new(
        plan: &TonePlan,
        recording: &Recording,
        store: &SubbandStore,
        slot: usize,
        whiten: &Whiten,
    ) -> io::Result<Self> {
        let id = SubbandId { stretch: store.stretch, subband: store.subbands[slot] };
        let ready = Self::flattened(
            plan,
            id,
            store.survey.mean_power(),
            |polarisation| store.read(slot, polarisation),
            whiten,
        )?;
        Ok(Self {
            known: JobOutcome {
                hits: ready.burst_hits(plan, recording, store),
                blind: ready.blind_regions(plan),
                levels: ready.levels(plan),
            },
            ..ready
        })
    }

    /// `pieces_of` gives the subband's samples in one polarisation.
    pub fn flattened(
        plan: &TonePlan,
        id: SubbandId,
        stream_power: f64,
        pieces_of: impl Fn(usize) -> io::Result<Pieces>,
        whiten: &Whiten,
    ) -> io::Result<Self> {
        let stretch = &plan.stretches[id.stretch];
        let layout = &stretch.layout;
        let polarisations = stretch.timeline.polarisations();
        let frames_of = |polarisation| Ok(SubbandFrames::new(pieces_of(polarisation)?, layout.frame_len));
        let frames = (0..polarisations).map(frames_of).collect::<io::Result<Vec<_>>>()?;
        let Whitened { gains, mut samples } = whiten(&frames, layout.samples, layout.padded_len());
        let mut whiteners = Vec::new();
        let mut noisy_samples = 0.0;
        for (polarisation, (frames, gains)) in frames.into_iter().zip(gains).enumerate() {
            let filler = Filler {
                below: LEAKAGE * stream_power * layout.rate / stretch.timeline.rate,
                power: FILLER_SHARE_PER_HZ * stream_power * layout.rate,
                seed: (2 * id.subband + polarisation) as u64,
            };
            let whitener = Whitener::new(frames, gains, layout.samples, filler);
            if whitener.has_edited() {
                whitener.flatten(&mut samples[polarisation * layout.padded_len()..][..layout.samples]);
            }
            noisy_samples += whitener.noisy_samples().min(layout.samples as f64);
            whiteners.push(whitener);
        }
        let is_filled = whiteners.iter().all(|whitener| whitener.is_filled);
        let extra_threshold = if is_filled { EXTRA_THRESHOLD_IN_FILLER } else { 0.0 };
        let searched_turns = layout.subbands[id.subband].searched();
        let detector = |level: &PlannedLevel| {
            let thresholds =
                PerMethod(stretch.thresholds.of(level).0.map(|threshold| Some(threshold? + extra_threshold)));
            Detector::new(level.spectra.clone(), &searched_turns, polarisations, noisy_samples, thresholds)
        };
        let detectors = layout.levels.iter().map(detector).collect();
        let subband = Arc::new(Subband { samples, polarisations, detectors });
        Ok(Self { id, subband, whiteners, known: JobOutcome::default() })
    }

    /// The power of the noise in 1 Hz, across the band that the subband owns.
    fn levels(&self, plan: &TonePlan) -> Vec<f32> {
        let stretch = &plan.stretches[self.id.stretch];
        let layout = &stretch.layout;
        let lowest_hz = stretch.timeline.center_hz + layout.subbands[self.id.subband].lowest_hz;
        let level_at = |hz: f64| {
            let bin = (((hz - lowest_hz) / layout.rate * layout.frame_len as f64) as usize).min(layout.frame_len - 1);
            (self.whiteners.iter().map(|whitener| whitener.sample_noise_at(bin)).sum::<f64>() / layout.rate) as f32
        };
        stretch.extent_of(self.id.subband).level_places_hz().map(level_at).collect()
    }

    /// The times in which the subband has no noise, and the bins in which its level is too uncertain.
    fn blind_regions(&self, plan: &TonePlan) -> Vec<BlindRegion> {
        let stretch = &plan.stretches[self.id.stretch];
        let layout = &stretch.layout;
        let lowest_hz = stretch.timeline.center_hz + layout.subbands[self.id.subband].lowest_hz;
        let axes = Axes::of_samples(stretch.start_s(), layout.rate, lowest_hz);
        let longest = &self.subband.detectors[0];
        let needed_excess = longest.threshold as f64 / longest.scale / longest.noise_sum - 1.0;
        let is_blind = |&excess: &f32| f64::from(excess) * (1.0 + needed_excess) - 1.0 > BLINDING_LOSS * needed_excess;

        let mut regions = Vec::new();
        if self.whiteners.iter().all(|whitener| whitener.is_filled) {
            regions.push(axes.blind_region(0.0..layout.samples as f64, 0.0..1.0, BlindReason::Dead));
        }
        for whitener in &self.whiteners {
            // The frames at the two ends lie half outside the samples.
            let is_inside = |samples: &Range<f64>| samples.start < (layout.samples - layout.frame_len / 2) as f64;
            let dead = whitener.dead_samples().filter(is_inside);
            regions.extend(dead.map(|samples| axes.blind_region(samples, 0.0..1.0, BlindReason::Dead)));
            let turns_at = |bin: usize| (bin as f64 - 0.5) / layout.frame_len as f64;
            for bins in runs_of(whitener.excesses().iter().map(is_blind)) {
                let turns = turns_at(bins.start)..turns_at(bins.end);
                regions.push(axes.blind_region(0.0..layout.samples as f64, turns, BlindReason::Uneven));
            }
        }
        let extent = stretch.extent_of(self.id.subband);
        regions.into_iter().filter_map(|region| region.within(&extent.hz(), &extent.seconds())).collect()
    }

    /// The bursts that this subband shows itself. A stretch's first subband also reports those that were blanked in the
    /// whole stream, before it was channelised.
    fn burst_hits(&self, plan: &TonePlan, recording: &Recording, store: &SubbandStore) -> Vec<Hit> {
        let stretch = &plan.stretches[self.id.stretch];
        let timeline = &stretch.timeline;
        let layout = &stretch.layout;
        let origin = timeline.origin(recording, stretch.samples.start);
        let start_s = stretch.start_s();
        let center_hz = timeline.center_hz + layout.subbands[self.id.subband].lowest_hz + layout.rate / 2.0;
        let in_subband = self.whiteners.iter().flat_map(|whitener| whitener.bursts()).collect();
        let mut hits = bursts::hits(in_subband, Axes::of_samples(start_s, layout.rate, center_hz), &origin);
        // A subband can be wider than the stream that it was made from.
        for hit in hits.iter_mut().filter(|_| layout.rate > timeline.rate) {
            hit.frequency_hz = timeline.center_hz;
            hit.bin_width_hz = timeline.rate;
            hit.width_hz = Some(timeline.rate);
        }
        if stretch.wanted.first() == Some(&self.id.subband) {
            let stream_axes = Axes::of_samples(start_s, timeline.rate, timeline.center_hz);
            hits.extend(bursts::hits(store.survey.bursts.clone(), stream_axes, &origin));
        }
        hits
    }
}
