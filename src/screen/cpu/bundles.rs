//! Chooses the *bundles* of a request: the pairs whose drift rates lie so close that they can share one transform.

use super::bundle_taps::greatest_chirp_offset;
use super::task::PairTask;
use crate::science::Kind;

/// At shorter lengths, a spectrum's taps take longer to work out than they save.
const SHORTEST_FFT_LEN: usize = 1024;

/// The padded transform costs as much as the interpolation saves at about three rates.
const FEWEST_RATES: usize = 4;

/// A longer bundle would save little more, and its taps would take much memory.
const MOST_RATES: usize = 64;

/// Takes the tasks that can share transforms out of a list, and returns them in bundles.
pub fn take_bundles<'a>(tasks: &mut Vec<PairTask<'a>>) -> Vec<Vec<PairTask<'a>>> {
    let may_share = |task: &mut PairTask| {
        let length = task.length();
        let is_whole = task.spectra.len() == length.spectra;
        is_whole && length.fft_len >= SHORTEST_FFT_LEN && task.wants_series() && !task.wants(Kind::Autocorr)
    };
    let mut sharing = Vec::from_iter(tasks.extract_if(.., may_share));
    sharing.sort_by_key(|task| (task.pair.length, task.pair.drift_index));

    let mut bundles = Vec::new();
    while let Some(first) = sharing.first() {
        let is_near = |task: &&PairTask| {
            task.pair.length == first.pair.length
                && task.chirp().0.wrapping_sub(first.chirp().0) <= 2 * greatest_chirp_offset(task.length().fft_len)
        };
        let rates = sharing.iter().take(MOST_RATES).take_while(is_near).count();
        if rates >= FEWEST_RATES {
            bundles.push(sharing.drain(..rates).collect());
        } else {
            tasks.extend(sharing.drain(..rates));
        }
    }
    bundles
}
