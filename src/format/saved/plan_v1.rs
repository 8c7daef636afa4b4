//! A search's plan, version 1: the part of the band and the part of the time that each of its jobs covers.
//!
//! A stored search or campaign holds this, so it can be finished and collected however a later release would cut the
//! recording. The detectors are not part of it. The order of fields is the format.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// The jobs are the searched subbands of each stretch for tones, then the pieces of each stretch of a filterbank, and
/// then the tiles of each stretch of each tiling.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PlanV1 {
    pub tones: Vec<ToneStretchV1>,
    pub filterbank: Option<FilterbankV1>,
    pub tilings: Vec<TilingV1>,
    /// Whether it has grown as a stream came. Jobs of such a plan may have been skipped.
    pub is_of_stream: bool,
}

/// One time over which tones in voltages are summed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToneStretchV1 {
    /// The index of its tuning. Two polarisations of one tuning count as one.
    pub tuning: u64,
    /// Its samples, counted from the tuning's first and with those of any gaps.
    pub samples: Range<u64>,
    pub grid: SubbandGridV1,
    /// The indices of the subbands that are searched.
    pub subbands: Vec<u64>,
    /// The false tones that it may have. Without a number, it shares those of the whole search.
    pub false_tones: Option<f64>,
}

/// How a stretch's band is cut into subbands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SubbandGridV1 {
    /// The band, counted from the tuning's centre. The subbands own `count` equal parts of it.
    pub band_hz: Range<f64>,
    pub count: u64,
    /// The number of the recording's samples for 512 samples of a subband.
    pub block_len: u64,
    /// The number of samples in each subband, and in each of its longest spectra.
    pub samples: u64,
    pub fft_len: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FilterbankV1 {
    /// The spectra of each stretch.
    pub stretches: Vec<Range<u64>>,
    /// The selected channels.
    pub channels: Range<u64>,
    /// Piece k owns this many channels, from k times as many on.
    pub piece_channels: u64,
    /// The pieces that are searched in every stretch.
    pub pieces: Vec<u64>,
    /// The threshold that all pieces share: −ln of the probability that one path through noise passes.
    pub minus_ln_p: f64,
}

/// The tiles of one run of samples.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TilingV1 {
    /// The index of the run, among those of all streams that have any samples.
    pub run: u64,
    /// The number of the run's samples for each sample of a tile. Tiles lie 3/4 of their sample rate apart.
    pub decimation: u64,
    pub tile_len: u64,
    /// The first sample of the run that each stretch is made from.
    pub stretch_starts: Vec<u64>,
    /// The subbands that are searched, counted from the centre of the band.
    pub subbands: Vec<i64>,
}
