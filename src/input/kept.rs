//! Finds the samples around a place in a recording of which only parts are kept, as of a long stream.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use num_complex::Complex32;

use super::piped::CutOut;
use super::{Content, Recording, Source, Stream};
use crate::error::Error;

/// A source whose samples start later than they say.
struct Delayed {
    source: Arc<dyn Source>,
    streams: Vec<Stream>,
}

impl Source for Delayed {
    fn streams(&self) -> &[Stream] {
        &self.streams
    }

    fn read(&self, stream: usize, run: usize, first: u64, out: &mut [Complex32]) -> io::Result<()> {
        self.source.read(stream, run, first, out)
    }
}

impl Recording {
    /// Whether none of the samples of some time has been dropped.
    pub(crate) fn has_kept(&self, seconds: &Range<f64>) -> bool {
        // Edges that differ only by rounding do not overlap.
        let overlaps = |dropped: &Range<f64>| dropped.end.min(seconds.end) - dropped.start.max(seconds.start) > 1e-6;
        !self.metadata.piped.iter().flatten().any(overlaps)
    }

    pub(crate) fn has_kept_moment(&self, time_s: f64) -> bool {
        self.has_kept(&(time_s - 1e-3..time_s + 1e-3))
    }

    /// The recording itself, or the cut-out that stands in for it around a frequency and a time.
    pub(crate) fn kept_around(&self, hz: f64, time_s: f64) -> Result<Self, Error> {
        let store = self.path.with_file_name("");
        let cut_outs = if self.metadata.piped.is_some() { CutOut::all_in(&store) } else { Vec::new() };
        let depth_in = |cut_out: &CutOut| cut_out.depth_of(hz, time_s);
        let best = cut_outs.iter().max_by(|a, b| depth_in(a).total_cmp(&depth_in(b)));
        let Some(cut_out) = best.filter(|cut_out| depth_in(cut_out) >= 0.0) else {
            let gone = || {
                Error::about(&self.path)(format!("its samples around {hz:.0} Hz at {time_s:.0} s are no longer kept"))
            };
            return if self.has_kept_moment(time_s) { Ok(self.clone()) } else { Err(gone()) };
        };
        let [path, _] = cut_out.paths(&store);
        let Content::Voltages(source) = Self::open(&path)?.content else {
            return Err(Error::about(&path)("it holds no voltages"));
        };
        let mut streams = source.streams().to_vec();
        streams.iter_mut().flat_map(|stream| &mut stream.runs).for_each(|run| run.start_s += cut_out.seconds.start);
        let mut recording = self.clone();
        recording.content = Content::Voltages(Arc::new(Delayed { source, streams }));
        recording.metadata.is_real = false;
        recording.metadata.piped = None;
        Ok(recording)
    }
}
