//! The host and the kernels agree on arguments and on local memory.

use super::kernels::*;
use super::limits::SPARE_LOCAL_BYTES;
use super::recipe::{Program, Purpose, Recipe, SOURCES};
use crate::screen::opencl::runtime::{Arguments, DeviceChoice, Queue, Tuning, list_devices};
use crate::testing::one_at_a_time;

/// Each kernel's name and parameters, as its source has them.
fn declared() -> Vec<(String, Vec<String>)> {
    let signature = |text: &str| {
        let (name, rest) = text.split_once('(').unwrap();
        let plain = |parameter: &str| {
            let words = parameter.split_whitespace().filter(|&word| word != "const");
            words.collect::<Vec<_>>().join(" ").replace("restrict ", "")
        };
        let own = rest.split_once(')').unwrap().0.split(',').map(plain);
        let is_common = |parameter: &String| ["uint first_group", "global Tally *tally"].contains(&&**parameter);
        (name.to_owned(), own.skip_while(is_common).collect())
    };
    SOURCES.iter().flat_map(|source| source.1.split("\nKERNEL ").skip(1)).map(signature).collect()
}

#[test]
fn every_kernel_takes_what_the_host_passes() {
    macro_rules! passed {
        ($($kernel:ident),*) => { vec![$(($kernel::KERNEL.to_owned(), $kernel::declarations())),*] };
    }
    let mut passed = passed![
        Spectra,
        Columns,
        Rows,
        RowsToAutocorr,
        AutocorrRows,
        RowsInPlace,
        Crests,
        RowsToEnvelopes,
        Envelopes,
        Peaks,
        Runs,
        Gaussians,
        Sieving,
        Segments,
        Pulses,
        ToneColumns,
        ToneRows,
        JoinRows,
        LastSums,
        Checksum,
        NativePhasors,
        Copying,
        ReadLocal
    ];
    let mut declared = declared();
    passed.sort();
    declared.sort();
    assert_eq!(passed, declared);
}

#[test]
fn compiled_kernels_take_the_local_memory_that_the_host_counts() {
    let passes = |purpose| Program::Passes { len: 4096, first_pass: 64, purpose, native_sine: false };
    let programs = [
        (Program::Measure, "read_local"),
        (Program::Spectra { len: None, width: 1, most_parts: 1, native_sine: false }, "spectra"),
        (passes(Purpose::Powers), "rows"),
        (passes(Purpose::Peaks), "rows"),
        (passes(Purpose::Autocorr), "rows_to_autocorr"),
        (passes(Purpose::Tones { polarisations: 2 }), "tone_rows"),
        (Program::ToneSums { parts: 3 }, "last_sums"),
        (Program::Peaks, "peaks"),
        (Program::Gaussians { points: 16, reach: 2 }, "gaussians"),
        (Program::Segments, "segments"),
        (Program::Pulses { terms: 3, tests_first_fold: false, shares: 1 }, "pulses"),
    ];
    let _turn = one_at_a_time();
    let devices = list_devices().unwrap();
    let mut queue = Queue::open(DeviceChoice::Best.pick(&devices).unwrap(), &Tuning::default()).unwrap();
    for (program, name) in programs {
        let recipe = Recipe { program, group: 32 };
        let kernel = queue.programs.kernel(&queue.context, recipe, name).unwrap();
        let (taken, counted) = (queue.context.kernel_limits(kernel).unwrap().1 as usize, recipe.local_bytes());
        assert!((counted..=counted + SPARE_LOCAL_BYTES).contains(&taken), "{name} takes {taken}, not {counted}");
    }
}
