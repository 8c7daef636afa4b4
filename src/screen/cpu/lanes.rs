//! Sixteen neighbouring bins side by side, in a form that compiles to SIMD.

pub const LANES: usize = 16;

pub type Floats = [f32; LANES];

/// A value for each lane. Unlike `array::from_fn`, this always inlines into its SIMD caller.
#[inline(always)]
pub fn each<T: Copy + Default>(value: impl Fn(usize) -> T) -> [T; LANES] {
    let mut lanes = [T::default(); LANES];
    for (lane, slot) in lanes.iter_mut().enumerate() {
        *slot = value(lane);
    }
    lanes
}

/// Whether the test holds in any lane, without a branch for each.
#[inline(always)]
pub fn any(test: impl Fn(usize) -> bool) -> bool {
    let mut found = false;
    for lane in 0..LANES {
        found |= test(lane);
    }
    found
}

/// One instruction, where `f32::max` needs more to sort out NaN.
#[inline(always)]
pub fn larger(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

/// The sum of some values, and the greatest but the first.
#[inline(always)]
pub fn sum_and_peak(values: &[f32]) -> (f32, f32) {
    let (head, body) = values.split_at(LANES.min(values.len()));
    let (mut sum, mut peak) = (head.iter().sum::<f32>(), head[1..].iter().copied().fold(0.0, larger));
    // Short runs keep the rounding error of the sum small.
    for run in body.as_chunks::<LANES>().0.chunks(256) {
        let (mut sums, mut peaks) = ([0.0; LANES], [0.0; LANES]);
        for row in run {
            sums = each(|lane| sums[lane] + row[lane]);
            peaks = each(|lane| larger(row[lane], peaks[lane]));
        }
        sum += sums.iter().sum::<f32>();
        peak = peaks.into_iter().fold(peak, larger);
    }
    (sum, peak)
}

/// A pair's powers, as rows of lanes. Lanes beyond a short spectrum's end hold 0.
#[derive(Clone, Copy)]
pub struct Powers<'a> {
    pub rows: &'a [Floats],
    /// Rows from one spectrum to the next.
    pub pitch: usize,
}

impl<'a> Powers<'a> {
    /// One spare row keeps a bin's powers from all falling into one set of the cache.
    pub fn pitch_for(fft_len: usize) -> usize {
        fft_len.div_ceil(LANES) + usize::from(fft_len >= 256)
    }

    #[inline(always)]
    pub fn row(self, spectrum: usize, strip: usize) -> &'a Floats {
        &self.rows[spectrum * self.pitch + strip]
    }
}
