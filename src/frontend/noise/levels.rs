//! Fits a smooth level to a row of noisy mean powers, such as the bins of a band, and says how far it can be trusted.
//!
//! `smoothing` makes one fit, and `ripple` measures what is periodic. This file tries them until the residuals look like
//! noise.
//!
//! Where the level bends sharply, or the means scatter around it more than noise explains, the fit cannot be right to
//! the precision that a search needs. Such places get a margin, by which the level must be raised.

use fearless_simd::{Level, dispatch};

use super::ripple::{likely_errors, periodic_part};
use super::smoothing::Fit;
pub use super::smoothing::{Levels, MeanPowers};
use crate::science::elementary::{exp, ln};
use crate::science::statistics::quantile;

/// The margin of an uneven band, in standard deviations of the scatter that noise does not explain.
const UNEVEN_DEVIATIONS: f32 = 3.0;

/// Ripple is measured, and the rest fitted again, up to this many times.
const RIPPLE_ROUNDS: usize = 3;

/// No fit follows a bump that is narrower than this.
const FINEST_BUMP: usize = 8;

/// A finer fit is taken if it leaves less than this share of the misfit.
const CLEARLY_BETTER: f32 = 0.8;

impl Levels {
    pub fn of(means: MeanPowers) -> Self {
        let mut logs = means.values.to_vec();
        dispatch!(Level::new(), _ => logs.iter_mut().for_each(|value| *value = ln(*value)));
        // A band that the usual fit cannot follow has ripple or finer structure. A finer fit gives up on the widest
        // lines, so each is tried only if those before have failed.
        let attempt_with =
            |narrowest_bump| Attempt::with_ripple(Fit::new(MeanPowers { narrowest_bump, ..means }), &logs);
        let mut narrowest_bump = means.narrowest_bump;
        let mut best = attempt_with(narrowest_bump);
        while best.misfit > 0.0 && narrowest_bump > FINEST_BUMP {
            narrowest_bump = FINEST_BUMP.max(narrowest_bump / 3);
            let finer = attempt_with(narrowest_bump);
            if finer.misfit < CLEARLY_BETTER * best.misfit {
                best = finer;
            }
        }
        best.with_margins()
    }

    /// As [`Self::of`], for a band whose last value is followed by its first.
    pub fn around_circle(means: MeanPowers) -> Self {
        let len = means.values.len();
        let padding = len / 4;
        let padded = [&means.values[len - padding..], means.values, &means.values[..padding]].concat();
        let Self { ln_levels, margins } = Self::of(MeanPowers { values: &padded, ..means });
        Self { ln_levels: ln_levels[padding..][..len].to_vec(), margins: margins[padding..][..len].to_vec() }
    }

    /// A level that the noise does not exceed.
    #[inline(always)]
    pub fn safe_level(&self, index: usize) -> f32 {
        exp(self.ln_levels[index] + self.margins[index])
    }

    /// All of those, in a form that compiles to SIMD.
    #[inline(always)]
    pub fn safe_levels(&self) -> impl Iterator<Item = f32> {
        self.ln_levels.iter().zip(&self.margins).map(
            #[inline(always)]
            |(level, margin)| exp(level + margin),
        )
    }
}

/// One fit, with some ripple taken out beforehand and added again afterwards.
struct Attempt {
    fit: Fit,
    levels: Levels,
    ripple: Vec<f32>,
    /// Each value's logarithm, less its level and its ripple.
    residuals: Vec<f32>,
    /// How much further the residuals scatter than noise explains. It is 0 for a good fit.
    misfit: f32,
}

impl Attempt {
    fn new(fit: Fit, logs: &[f32], ripple: Vec<f32>) -> Self {
        let mut residuals = Vec::from_iter(logs.iter().zip(&ripple).map(|(log, ripple)| log - ripple));
        let levels = fit.smooth(&residuals);
        residuals.iter_mut().zip(&levels.ln_levels).for_each(|(residual, level)| *residual -= level);
        Self { misfit: fit.misfit(&residuals), fit, levels, ripple, residuals }
    }

    /// Fits the logarithms, and takes ripple out of them for as long as that helps.
    fn with_ripple(fit: Fit, logs: &[f32]) -> Self {
        let mut best = Self::new(fit, logs, vec![0.0; logs.len()]);
        for _ in 0..RIPPLE_ROUNDS {
            match (best.misfit > 0.0).then(|| best.with_more_ripple(logs)) {
                Some(next) if next.misfit < best.misfit => best = next,
                _ => break,
            }
        }
        best
    }

    /// Ripple is periodic, and so can be measured across the whole band even if it is too fine to be followed.
    fn with_more_ripple(&self, logs: &[f32]) -> Self {
        let mut live = Vec::from_iter(self.residuals.iter().copied().filter(|residual| !residual.is_nan()));
        let limit = 3.0 * self.fit.deviation.max(-quantile(&mut live, 0.1587));
        // Lines and notches count as missing, or a comb of them would pass for ripple.
        let mut ripple = periodic_part(
            self.residuals.iter().map(|&residual| if residual.abs() < limit { residual } else { f32::NAN }),
        );
        ripple.iter_mut().zip(&self.ripple).for_each(|(ripple, earlier)| *ripple += earlier);
        Self::new(self.fit, logs, ripple)
    }

    fn with_margins(self) -> Levels {
        let Self { fit, mut levels, ripple, residuals, .. } = self;
        for (window, scatter) in fit.unexplained_scatters(&residuals) {
            levels.margins[window].iter_mut().for_each(|margin| *margin += UNEVEN_DEVIATIONS * scatter);
        }
        if ripple.iter().any(|&value| value != 0.0) {
            let errors = likely_errors(&ripple, &residuals, fit.deviation * fit.correlation.sqrt());
            levels.margins.iter_mut().zip(errors).for_each(|(margin, error)| *margin += error);
        }
        levels.ln_levels.iter_mut().zip(ripple).for_each(|(level, ripple)| *level += ripple + fit.bias);
        levels
    }
}

#[cfg(test)]
mod tests {
    use super::{Levels, MeanPowers};
    use crate::testing::normals;

    const LEN: usize = 4096;
    const DEVIATION: f32 = 0.02;

    /// Fits noisy means of a true level, with a strong line in every hundredth. Returns each safe level over the true
    /// one, in standard deviations of a mean.
    fn errors(narrowest_bump: usize, truth: impl Fn(f32) -> f32) -> Vec<f32> {
        let mean_at = |(index, normal): (usize, f64)| {
            truth(index as f32) * (1.0 + DEVIATION * normal as f32 + if index % 100 == 50 { 30.0 } else { 0.0 })
        };
        let values = Vec::from_iter(normals(LEN, 1).into_iter().enumerate().map(mean_at));
        let levels =
            Levels::of(MeanPowers { values: &values, shape: DEVIATION.powi(-2), correlation: 1.0, narrowest_bump });
        let live = (0..LEN).filter(|&index| values[index] > 0.0);
        live.map(|index| (levels.safe_level(index) / truth(index as f32)).ln() / DEVIATION).collect()
    }

    #[test]
    fn a_flat_band_is_known_far_better_than_any_of_its_means() {
        for narrowest_bump in [8, 64, 512] {
            let errors = errors(narrowest_bump, |_| 7.0);
            let rms = (errors.iter().map(|error| error * error).sum::<f32>() / LEN as f32).sqrt();
            assert!(rms < 0.08, "{narrowest_bump}: {rms}");
        }
    }

    #[test]
    fn no_shape_of_band_gets_a_level_that_is_too_low_and_few_places_a_high_one() {
        let shapes: [(&str, &dyn Fn(f32) -> f32); 5] = [
            ("roll-off", &|index| (-9.0 * (index / 2048.0 - 1.0).powi(8)).exp()),
            ("step", &|index| if index < 1234.0 { 1.0 } else { 4.0 }),
            ("scallops", &|index| 1.0 - 0.5 * (index % 1024.0 / 512.0 - 1.0).powi(8)),
            ("ripple", &|index| 1.0 + 0.3 * (index * 0.61).cos()),
            ("dead part", &|index| if (700.0..1777.0).contains(&index) { 0.0 } else { 1.0 + index / 999.0 }),
        ];
        for narrowest_bump in [8, 32] {
            for (name, shape) in shapes {
                let errors = errors(narrowest_bump, shape);
                let lowest = errors.iter().copied().fold(0.0, f32::min);
                let high = errors.iter().filter(|&&error| error > 2.5 || error.is_nan()).count();
                assert!(lowest > -3.0 && high < LEN / 16, "{name}, {narrowest_bump}: {lowest}, and {high} high");
            }
        }
    }
}
