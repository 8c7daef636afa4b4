//! The tail of the gamma distribution, from which every false-alarm probability and threshold follows.
//!
//! A noise power is exponentially distributed, so the sum of n of them, in units of their mean, follows a gamma
//! distribution of shape n. Probabilities are handled as −ln p, since they are very small.

/// ln Q(a, x), the regularised upper incomplete gamma function, for x ≥ a + 1.
pub fn ln_q(a: f64, x: f64) -> f32 {
    // Legendre's continued fraction, evaluated from the front by Lentz's method.
    let mut denominator = x + 1.0 - a;
    let mut forward = f64::MAX;
    let mut backward = 1.0 / denominator;
    let mut fraction = backward;
    for term in (1..10_000).map(f64::from) {
        let numerator = term * (a - term);
        denominator += 2.0;
        backward = 1.0 / (denominator + numerator * backward);
        forward = denominator + numerator / forward;
        fraction *= forward * backward;
        if (forward * backward - 1.0).abs() < 1e-15 {
            break;
        }
    }
    (a * libm::log(x) - x - libm::lgamma(a) + libm::log(fraction)) as f32
}

/// −ln of the probability that noise powers whose mean sum is `shape` reach `sum`. It is about 1 for any sum that is
/// near that mean or below it.
pub fn minus_ln_p(shape: f64, sum: f64) -> f64 {
    -f64::from(ln_q(shape, sum.max(shape + 1.0)))
}

/// The sum whose [`minus_ln_p`] is `wanted`, found by bisection.
pub fn exceeded_with(shape: f64, wanted: f64) -> f64 {
    let mut low = shape;
    let mut high = shape + 2.0 * wanted + (2.0 * shape * wanted).sqrt() + 2.0;
    for _ in 0..30 {
        let middle = (low + high) / 2.0;
        if minus_ln_p(shape, middle) < wanted {
            low = middle;
        } else {
            high = middle;
        }
    }
    high
}

/// −ln of the chance that noise makes some independent tests so significant together, given each one's −ln p.
///
/// This is the truncated product method of Zaykin et al. (2002). Unlike Fisher's, it counts only what exceeds
/// `truncation`, so a slight bias in each of many tests does not add up to a signal.
pub fn combined_minus_ln_p(minus_ln_ps: &[f64], truncation: f64) -> f64 {
    let excess: f64 = minus_ln_ps.iter().map(|minus_ln_p| (minus_ln_p - truncation).max(0.0)).sum();
    if excess <= 0.0 {
        return 0.0;
    }
    let ln_sum = |a: f64, b: f64| a.max(b) + libm::log1p(libm::exp(-(a - b).abs()));
    let tests = minus_ln_ps.len() as f64;
    let ln_miss = libm::log1p(-libm::exp(-truncation));
    // The number of tests that exceed the truncation is binomial. Their excess has a gamma distribution of that shape,
    // whose tail is a sum of Poisson terms.
    let mut ln_binomial = tests * ln_miss;
    let mut ln_poisson = -excess;
    let mut ln_tail = f64::NEG_INFINITY;
    let mut ln_p = f64::NEG_INFINITY;
    for count in (1..=minus_ln_ps.len()).map(|count| count as f64) {
        ln_binomial += libm::log((tests - count + 1.0) / count) - truncation - ln_miss;
        ln_tail = ln_sum(ln_tail, ln_poisson);
        ln_poisson += libm::log(excess / count);
        ln_p = ln_sum(ln_p, ln_binomial + ln_tail);
    }
    -ln_p
}

/// The number of standard deviations that a normal variable exceeds with probability exp(−`minus_ln_p`).
pub fn sigma(minus_ln_p: f64) -> f64 {
    // This is Newton's method on the tail's asymptote, which is within 0.03 from 3 deviations up.
    let wanted = minus_ln_p.max(2.0);
    let mut x = (2.0 * wanted).sqrt();
    for _ in 0..4 {
        let miss = x * x / 2.0 + libm::log(x * std::f64::consts::TAU.sqrt()) - wanted;
        x -= miss / (x + 1.0 / x);
    }
    x
}

/// The sum of `terms` noise powers, in units of their mean, that one of `elements` such sums
/// exceeds with probability exp(−`minus_ln_p`).
///
/// The coarse Newton search in `f32` is part of the definition: an exact root moves the threshold by
/// up to 1e-4, away from the stock application's.
pub fn sum_threshold(elements: usize, terms: usize, minus_ln_p: f64) -> f32 {
    let n = terms as f32;
    let target = (-minus_ln_p - libm::log(elements as f64)) as f32;
    let tail = |x: f32| ln_q(n.into(), x.into());
    let mut x = ((n - 2.0 * target * n.sqrt()) + (n + 1.5)) / 2.0;
    let mut miss = tail(x) - target;
    for _ in 0..100 {
        let slope = (tail(x + 0.1) - tail(x - 0.1)) / 0.2;
        let next = x - miss / slope;
        if next == x || !next.is_finite() {
            break;
        }
        x = next;
        miss = tail(x) - target;
        if miss.abs() < 1e-4 * target.abs() {
            break;
        }
    }
    x
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For whole a, Q(a, x) is the chance of fewer than a Poisson events.
    fn poisson(a: u32, x: f64) -> f64 {
        let term = |k: u32| (f64::from(k) * x.ln() - x - libm::lgamma(f64::from(k + 1))).exp();
        (0..a).map(term).sum::<f64>().ln()
    }

    #[test]
    fn tail_matches_the_poisson_sum() {
        for (a, x) in [(1, 2.0), (3, 36.0), (31, 32.0), (31, 70.0), (6144, 6700.0)] {
            let got = f64::from(ln_q(a.into(), x));
            let want = poisson(a, x);
            assert!((got / want - 1.0).abs() < 1e-7, "a={a} x={x}: {got} vs {want}");
        }
    }

    #[test]
    fn a_sum_has_the_minus_ln_p_that_it_was_made_for() {
        for shape in [1, 2, 75, 2400] {
            assert!((poisson(shape, exceeded_with(shape.into(), 25.0)) + 25.0).abs() < 1e-3, "{shape}");
        }
        assert!((sigma(-(9.866e-10f64).ln()) - 6.0).abs() < 0.01);
    }

    #[test]
    fn noise_passes_combined_tests_as_often_as_they_say() {
        assert!((combined_minus_ln_p(&[9.0], 2.0) - 9.0).abs() < 1e-12);
        let mut random = fastrand::Rng::with_seed(1);
        for tests in [2, 5, 50] {
            let mut combine = || combined_minus_ln_p(&Vec::from_iter((0..tests).map(|_| -random.f64().ln())), 2.0);
            let passed = (0..20_000).filter(|_| combine() > 50f64.ln()).count();
            assert!((340..460).contains(&passed), "{passed} of {tests}");
        }
    }

    #[test]
    fn threshold_has_the_asked_minus_ln_p() {
        for (elements, terms) in [(5, 3), (10_000, 3), (40, 96), (4, 10_240)] {
            let x = sum_threshold(elements, terms, 20.0);
            let minus_ln_p = -poisson(terms as u32, x.into()) - (elements as f64).ln();
            assert!((minus_ln_p - 20.0).abs() < 4e-3, "m={elements} n={terms}: {minus_ln_p}");
        }
    }
}
