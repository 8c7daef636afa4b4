//! The small operations that the detectors and the screens share: rounding as the search defines it, sums in a fixed
//! order, and the solution of a few linear equations.

use std::array::from_fn;

/// Rounds half up, as the search defines rounding.
pub fn round(x: f64) -> f64 {
    (x + 0.5).floor()
}

/// Rounds to single precision, at the steps where SETI@home's stock application does and it changes what is found.
pub fn single(x: f64) -> f64 {
    f64::from(x as f32)
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The greatest of some powers, none of which is negative.
pub fn greatest(powers: &[f64]) -> f64 {
    // Separate running maxima let the compiler vectorise this, the hottest loop of the exact search.
    let larger = |a: f64, b: f64| if b > a { b } else { a };
    let (chunks, rest) = powers.as_chunks::<8>();
    let lanes = chunks.iter().fold([0.0; 8], |lanes, chunk| std::array::from_fn(|i| larger(lanes[i], chunk[i])));
    lanes.iter().chain(rest).copied().fold(0.0, larger)
}

/// Solves a linear system by Gauss–Jordan elimination. The matrix is positive definite, so no rows are swapped.
pub fn solve<const LEN: usize>(mut matrix: [[f64; LEN]; LEN], mut right_side: [f64; LEN]) -> [f64; LEN] {
    for pivot in 0..LEN {
        for row in (0..LEN).filter(|&row| row != pivot) {
            let factor = matrix[row][pivot] / matrix[pivot][pivot];
            matrix[row] = from_fn(|column| matrix[row][column] - factor * matrix[pivot][column]);
            right_side[row] -= factor * right_side[pivot];
        }
    }
    from_fn(|row| right_side[row] / matrix[row][row])
}
