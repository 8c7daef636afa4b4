//! Finds the items that touch a band, among many that are known beforehand.

use std::ops::Range;

/// Items that each cover some frequencies, sorted so that those which touch a band are quickly found.
pub struct ByFrequency<T> {
    /// These are in order of their lowest frequency.
    items: Vec<(Range<f64>, T)>,
    /// For each item, the highest frequency of it and of all before it.
    highest_so_far_hz: Vec<f64>,
}

impl<T> ByFrequency<T> {
    pub fn new(items: impl Iterator<Item = (Range<f64>, T)>) -> Self {
        let mut items = Vec::from_iter(items);
        items.sort_by(|(a, _), (b, _)| a.start.total_cmp(&b.start));
        let raise = |highest: &mut f64, (hz, _): &(Range<f64>, T)| {
            *highest = highest.max(hz.end);
            Some(*highest)
        };
        Self { highest_so_far_hz: items.iter().scan(f64::MIN, raise).collect(), items }
    }

    pub fn touching(&self, band_hz: Range<f64>) -> impl Iterator<Item = &T> {
        let from_first = &self.items[self.highest_so_far_hz.partition_point(|&highest| highest < band_hz.start)..];
        let starting_below = from_first.iter().take_while(move |(hz, _)| hz.start <= band_hz.end);
        starting_below.filter(move |(hz, _)| hz.end >= band_hz.start).map(|(_, item)| item)
    }
}
