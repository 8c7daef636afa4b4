//! Runs the searches over time on a pair's powers: `gaussians`, and `segments` for triplets and pulses.

use super::gaussians::GaussianScreen;
use super::powers::PairPowers;
use super::pulses::PulseFolder;
use super::task::PairTask;
use super::{segments, simd};
use crate::science::Kind;
use crate::screen::{Profile, Stage};

/// The limits and the working space for the pairs of one request and one FFT length. Each part is made when a pair first
/// needs it.
#[derive(Default)]
pub struct SeriesScreen<'a> {
    gaussians: Option<GaussianScreen>,
    folder: Option<PulseFolder<'a>>,
}

impl<'a> SeriesScreen<'a> {
    pub fn screen(&mut self, task: &PairTask<'a>, powers: PairPowers, profile: &mut Profile) {
        if task.wants(Kind::Gaussian) {
            let gaussians = self.gaussians.get_or_insert_with(|| GaussianScreen::new(task));
            let screen = || fearless_simd::dispatch!(simd::level(), _ => gaussians.screen(task, powers));
            profile.time(Stage::Gaussians, task.length().fft_len, screen);
        }
        let folder = task.wants(Kind::Pulse).then(|| self.folder.get_or_insert_with(|| PulseFolder::new(task)));
        if task.wants(Kind::Triplet) || folder.is_some() {
            segments::screen(task, powers, folder, profile);
        }
    }
}
