//! Puts the polarisations of one tuning on one clock. A recording's stream may come in runs with gaps between them. A
//! timeline reads as one unbroken series of samples, with zeros in the gaps, so that every sample keeps its true time.

use std::collections::HashMap;
use std::io;
use std::ops::Range;

use num_complex::Complex32;

use super::stretches;
use crate::input::{CodeValues, Recording, Samples};
use crate::model::{Origin, Polarisation, StreamId};

pub struct Timeline {
    /// The layout is [polarisation][run].
    runs: Vec<Vec<Samples>>,
    /// Where each run lies, in samples from the start of the first.
    run_spans: Vec<Range<u64>>,
    /// The sample rate, in hertz.
    pub rate: f64,
    pub center_hz: f64,
    /// The time of sample 0, from the start of the recording.
    pub start_s: f64,
}

impl Timeline {
    /// One timeline for each of a recording's tunings.
    pub fn all_of(recording: &Recording) -> Vec<Self> {
        let runs: Vec<Samples> = recording.runs().collect();
        // The layout is [tuning][polarisation][run].
        let mut tunings: Vec<Vec<Vec<Samples>>> = Vec::new();
        let mut index_of_tuning = HashMap::new();
        for stream_runs in runs.chunk_by(|a, b| std::ptr::eq(a.stream(), b.stream())) {
            let id = stream_runs[0].stream().id;
            // Only streams that name a polarisation can share a tuning.
            let index = match id.polarisation {
                Some(_) => *index_of_tuning.entry(StreamId { polarisation: None, ..id }).or_insert(tunings.len()),
                None => tunings.len(),
            };
            match tunings.get_mut(index) {
                Some(tuning) => tuning.push(stream_runs.to_vec()),
                None => tunings.push(vec![stream_runs.to_vec()]),
            }
        }
        tunings.into_iter().map(Self::new).collect()
    }

    /// The timeline of one run in one polarisation.
    pub fn of_run(samples: &Samples) -> Self {
        Self::new(vec![vec![samples.clone()]])
    }

    fn new(runs: Vec<Vec<Samples>>) -> Self {
        let rate = runs[0][0].stream().rate;
        let center_hz = runs[0][0].stream().center_hz;
        let start_s = runs[0][0].run().start_s;
        let mut run_spans = Vec::new();
        let mut end = 0;
        for samples in &runs[0] {
            // A run that claims to start within the one before it is put right after that one.
            let first = (((samples.run().start_s - start_s) * rate).round().min(1e18) as u64).max(end);
            end = first + samples.run().samples;
            run_spans.push(first..end);
        }
        Self { runs, run_spans, rate, center_hz, start_s }
    }

    pub fn polarisations(&self) -> usize {
        self.runs.len()
    }

    /// The time that it covers, from the start of the recording.
    pub fn seconds(&self) -> Range<f64> {
        self.start_s..self.start_s + self.len() as f64 / self.rate
    }

    /// The number of samples, with those of the gaps.
    pub fn len(&self) -> u64 {
        self.run_spans.last().map_or(0, |span| span.end)
    }

    /// The parts of a range of samples that are not gaps.
    pub fn recorded(&self, samples: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let overlaps = self.run_spans.iter().map(move |span| span.start.max(samples.start)..span.end.min(samples.end));
        overlaps.filter(|overlap| !overlap.is_empty())
    }

    /// Cuts the selected samples into [`stretches`] of about `target_samples`, none of which starts or ends in a gap. No
    /// stretch bridges a gap that is longer than that. If the selection `may_grow`, those that depend on its end are left out.
    pub fn stretches(&self, selected: Range<u64>, target_samples: f64, may_grow: bool) -> Vec<Range<u64>> {
        let recorded_in = |samples: Range<u64>| Vec::from_iter(self.recorded(samples));
        let hull = |parts: &[Range<u64>]| Some(parts.first()?.start..parts.last()?.end);
        let is_bridged = |end: u64, next_start: u64| (next_start - end) as f64 <= target_samples;
        let parts = recorded_in(selected.clone());
        let spans = parts.chunk_by(|before, after| is_bridged(before.end, after.start)).filter_map(hull);
        let cut_span = |span: Range<u64>| {
            let may_grow = may_grow && is_bridged(span.end, selected.end);
            stretches::cut(span, target_samples, may_grow)
        };
        spans.flat_map(cut_span).filter_map(|stretch| hull(&recorded_in(stretch))).collect()
    }

    /// Fills `out` with one polarisation's samples from `first` on. Returns how many of them were not numbers.
    pub fn read(&self, polarisation: usize, first: u64, out: &mut [Complex32]) -> io::Result<usize> {
        self.read_with(Samples::read, polarisation, first, out)
    }

    /// As [`Self::read`], with some other way to read a run.
    pub fn read_with(
        &self,
        read: impl Fn(&Samples, u64, &mut [Complex32]) -> io::Result<usize>,
        polarisation: usize,
        first: u64,
        out: &mut [Complex32],
    ) -> io::Result<usize> {
        let end = first + out.len() as u64;
        let runs_before = self.run_spans.partition_point(|span| span.end <= first);
        let mut filled = 0;
        let mut bad_samples = 0;
        for (span, samples) in self.run_spans.iter().zip(&self.runs[polarisation]).skip(runs_before) {
            let overlap = span.start.max(first)..span.end.min(end);
            if overlap.is_empty() {
                break;
            }
            let indices = (overlap.start - first) as usize..(overlap.end - first) as usize;
            out[filled..indices.start].fill(Complex32::ZERO);
            filled = indices.end;
            bad_samples += read(samples, overlap.start - span.start, &mut out[indices])?;
        }
        out[filled..].fill(Complex32::ZERO);
        Ok(bad_samples)
    }

    /// As [`Self::read`], if the samples are two codes of up to a byte, and no gap lies among them. Else it returns `None`.
    pub fn read_codes(&self, polarisation: usize, first: u64, out: &mut [[u8; 2]]) -> io::Result<Option<CodeValues>> {
        let run = self.run_spans.partition_point(|span| span.end <= first);
        match self.run_spans.get(run).filter(|span| span.start <= first && first + out.len() as u64 <= span.end) {
            Some(span) => self.runs[polarisation][run].read_codes(first - span.start, out),
            None => Ok(None),
        }
    }

    /// The origin of a hit that is found at some sample.
    pub fn origin(&self, recording: &Recording, sample: u64) -> Origin {
        let run = &self.runs[0][self.run_spans.partition_point(|span| span.start <= sample).saturating_sub(1)];
        let mut stream = run.stream().id;
        if self.polarisations() > 1 {
            stream.polarisation = Some(Polarisation::Both);
        }
        Origin::Recording { name: recording.name(), stream, capture: run.run().capture }
    }
}
