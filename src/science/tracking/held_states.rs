//! The memory of the tracker's recursion.

use std::ops::Range;

use aligned_vec::{AVec, ConstAlign};

/// The number of cells in a zone, which is also the number of lanes in a vector.
pub const TRACKED_ZONE: usize = 16;

/// The recursion takes this many zones at a time through all rows, so that their states stay in the first-level cache.
pub const ZONES_PER_PASS: usize = 16;

/// The states of the zones that the next passes need.
///
/// Each row stores a zone's states before they move, one *place* lower than the row before. The next row moves them as it
/// loads them. So all stores are aligned, and none overwrites what is still needed. Only a window of the places is held,
/// so that it stays in the cache.
pub struct HeldStates {
    /// The layout is [slope][place][cell]. An odd number of places keeps the slopes in different sets of the cache.
    pub states: AVec<f32, ConstAlign<64>>,
    pub pitch: usize,
    pub first_place: usize,
    rows: usize,
    /// The places from which row 0 loads, and the weight that they start with. All others start with 0.
    start_places: Range<usize>,
    start_weight: f32,
}

impl HeldStates {
    pub fn new(slopes: usize, rows: usize, zones: usize, start_weight: f32) -> Self {
        let places = (zones + rows + 2).min(3 * (2 * rows + ZONES_PER_PASS + 2)) | 1;
        let pitch = places * TRACKED_ZONE;
        let states = AVec::from_iter(64, std::iter::repeat_n(0.0, slopes * pitch));
        let mut held =
            Self { states, pitch, first_place: 0, rows, start_places: rows + 1..rows + 1 + zones, start_weight };
        held.start_from(0);
        held
    }

    /// Gives the places from an index of the window on the values that they start with.
    fn start_from(&mut self, index: usize) {
        for of_slope in self.states.chunks_mut(self.pitch) {
            for (place, states) in (self.first_place..).zip(of_slope.chunks_mut(TRACKED_ZONE)).skip(index) {
                states.fill(if self.start_places.contains(&place) { self.start_weight } else { 0.0 });
            }
        }
    }

    /// Moves the window on, if it does not hold all that the pass which starts at some zone touches.
    pub fn slide_to(&mut self, pass_start: usize) {
        let places = self.pitch / TRACKED_ZONE;
        let end_place = (pass_start + ZONES_PER_PASS + self.rows + 2).min(self.start_places.end + 1);
        if end_place > self.first_place + places {
            let dropped = pass_start - self.rows - self.first_place;
            self.states.chunks_mut(self.pitch).for_each(|of_slope| of_slope.copy_within(dropped * TRACKED_ZONE.., 0));
            self.first_place += dropped;
            self.start_from(places - dropped);
        }
    }
}
