//! The narrow bands that a stream keeps around its hits once their samples are dropped.
//!
//! Each is a SigMF recording, which is named for its time and its band.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::input::sigmf;

const FOLDER: &str = "cutouts";

#[derive(Clone)]
pub struct CutOut {
    /// Its time, from the stream's start.
    pub seconds: Range<f64>,
    /// The part of its band that is true to the stream.
    pub hz: Range<f64>,
}

impl CutOut {
    pub fn all_in(store: &Path) -> Vec<Self> {
        let of_name = |name: &str| {
            let mut parts = name.strip_suffix(".sigmf-meta")?.split('_');
            let mut number = |unit| parts.next()?.strip_suffix(unit)?.parse().ok();
            Some(Self { seconds: number("s")?..number("s")?, hz: number("Hz")?..number("Hz")? })
        };
        let entries = fs::read_dir(store.join(FOLDER)).into_iter().flatten().flatten();
        let mut cut_outs = Vec::from_iter(entries.filter_map(|entry| of_name(entry.file_name().to_str()?)));
        cut_outs.sort_by(|a, b| a.seconds.start.total_cmp(&b.seconds.start).then(a.hz.start.total_cmp(&b.hz.start)));
        cut_outs
    }

    /// The paths of its metadata and of its samples.
    pub fn paths(&self, store: &Path) -> [PathBuf; 2] {
        let Self { seconds, hz } = self;
        let name = format!("{:.3}s_{:.3}s_{:.0}Hz_{:.0}Hz.sigmf-meta", seconds.start, seconds.end, hz.start, hz.end);
        let meta = store.join(FOLDER).join(name);
        [meta.clone(), sigmf::data_path(&meta)]
    }

    /// How far inside it a place lies, from 0 at its edge to 1 at its middle. Outside it this is negative.
    pub fn depth_of(&self, hz: f64, time_s: f64) -> f64 {
        let depth = |range: &Range<f64>, value: f64| {
            2.0 * (value - range.start).min(range.end - value) / (range.end - range.start)
        };
        depth(&self.hz, hz).min(depth(&self.seconds, time_s))
    }
}
