//! Cuts a span of time into the stretches over which tones are summed.
//!
//! Stretches overlap by half, so a tone that lasts as long as one has at least three quarters of its time within one.
//! They lie on a grid that starts with the span. A stream's stretches are therefore known before its end is, and are
//! the same as those of a file.
//!
//! ```text
//! span       |-----------------------------|
//! stretches  |-----------|-----------|
//!                  |-----------|
//!                              |-----------|    the last ends with the span
//! ```

use std::ops::Range;

/// A span of less than this many times the wanted length is one stretch.
pub const LONGEST_SINGLE: f64 = 1.5;

/// What is left at the end gets no stretch if it is shorter than a stretch divided by this.
const NEGLIGIBLE_DIVISOR: u64 = 256;

/// Cuts a span of samples or spectra. If it `may_grow`, only the stretches that any longer span has too are returned.
pub fn cut(span: Range<u64>, wanted_len: f64, may_grow: bool) -> Vec<Range<u64>> {
    if ((span.end - span.start) as f64) < LONGEST_SINGLE * wanted_len {
        return Vec::from_iter((!may_grow).then_some(span));
    }
    let len = (wanted_len.round() as u64).max(1);
    let starts = (span.start..=span.end - len).step_by(len.div_ceil(2) as usize);
    let mut stretches = Vec::from_iter(starts.map(|start| start..start + len));
    if !may_grow && stretches.last().is_some_and(|last| span.end - last.end > len / NEGLIGIBLE_DIVISOR) {
        stretches.push(span.end - len..span.end);
    }
    stretches
}

/// Whether any of some stretches starts before the one before it ends.
pub fn overlap(stretches: &[Range<u64>]) -> bool {
    stretches.windows(2).any(|pair| pair[1].start < pair[0].end)
}

#[cfg(test)]
mod tests {
    use super::cut;

    #[test]
    fn a_growing_span_has_the_first_stretches_of_every_longer_one() {
        assert_eq!(cut(10..159, 100.0, false), vec![10..159]);
        assert_eq!(cut(10..230, 100.0, false), [10..110, 60..160, 110..210, 130..230]);
        for end in 11..500 {
            let so_far = cut(10..end, 101.0, true);
            assert!((end..520).all(|later| cut(10..later, 101.0, false).starts_with(&so_far)), "{end}");
            assert_eq!(cut(10..end, 101.0, false).last().unwrap().end, end);
        }
    }
}
