//! Traces the whole curve of a tone, from a *seed*: a track that the tone keeps to for at least a part of its time.
//!
//! The tracker only ever works in a narrow strip along a guide, which is the best track known so far. The strip is
//! dechirped along that guide, so the tone may drift at any rate. There are three steps:
//!
//! 1. `look`: if the seed is a straight line, the tone is followed both ways from where it most surely lies on that.
//! 2. `extension`: each end is extrapolated, and the tone is followed further, until it is lost or the time ends. Narrow bins give a
//!    track inertia, so that it goes straight on where another tone crosses. Wider bins, which have shorter rows and allow
//!    sharper bends, are used only where those fail.
//! 3. `refinement`: the whole curve is followed again in ever narrower bins, for as long as they hold the tone.
//!
//! Times and frequencies are in whichever units the source has.

mod extension;
mod look;
mod refinement;
mod tracer;

use crate::science::tones::Track;
use look::likeliest;
pub use refinement::Curve;
use tracer::CONVINCING_GAIN;
pub use tracer::{CurveTracer, FADE_SHARE, SpectrogramSource};

/// This share of a time counts as all of it.
const WHOLE_TIME_SHARE: f64 = 0.9;

impl CurveTracer<'_> {
    /// The tone's curve, if it clearly leaves a straight line that it was found on.
    pub fn departure_from(&mut self, line: &Track) -> Option<Curve> {
        let first = self.first_look(line)?;
        let (times_on_line, mut ln_ratio_on_line) = first.cells.best_run_on_guide();
        let lasts_throughout =
            times_on_line.end - times_on_line.start >= WHOLE_TIME_SHARE * (self.times.end - self.times.start);
        if lasts_throughout && !first.leaves_guide(ln_ratio_on_line) {
            return None;
        }
        let looks = self.looks_beside(line, first);
        for look in &looks {
            let (_, ln_ratio) = look.cells.best_run_on_guide();
            ln_ratio_on_line = ln_ratio_on_line.max(ln_ratio);
        }
        let best = likeliest(looks)?;
        let leaves_line = best.leaves_guide(ln_ratio_on_line);
        let track = if leaves_line {
            best.cells.smoothed(&best.traced, &best.traced.times)
        } else {
            Track::sampled(Some(&times_on_line).filter(|times| !times.is_empty())?, best.cells.row_len, |time| {
                line.frequency_at(time)
            })
        };
        let rough = self.extended(track, &best);
        if !leaves_line && rough.gain < CONVINCING_GAIN {
            return None;
        }
        self.refined(rough).filter(|curve| !curve.track.is_straight())
    }

    /// The curve of a tone that is known to keep to a track at some time. Returns `None` if it shows no narrow line.
    pub fn trace_from(&mut self, seed: &Track) -> Option<Curve> {
        let first = self.first_look(seed)?;
        let best = likeliest(self.looks_beside(seed, first))?;
        let rough = self.extended(best.cells.smoothed(&best.traced, &best.traced.times), &best);
        self.refined(rough)
    }

    /// The same for a tone that is known to keep to a track throughout, and may go on beyond it.
    pub fn complete(&mut self, seed: &Track) -> Option<Curve> {
        let first = self.first_look(seed)?;
        let rough = self.extended(seed.clone(), &first);
        self.refined(rough)
    }
}
