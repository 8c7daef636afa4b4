//! Tests that the host and the kernels agree on each kernel's arguments and on its local memory.

use super::definitions::{KERNEL_FILES, local_bytes};
use super::kernels::*;
use super::limits::SPARE_LOCAL_BYTES;
use super::recipe::{ProgramKind, Recipe, TransformPurpose};
use crate::screen::opencl::runtime::{DeviceChoice, KernelArguments, LaunchQueue, Tuning, list_devices};
use crate::testing::one_at_a_time;

/// The parameters that the queue passes to every kernel of the search.
const COMMON_PARAMETERS: [&str; 2] = ["uint first_group", "global Tally *tally"];

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct KernelSignature {
    name: String,
    /// These leave out the common parameters, and the words `const` and `restrict`.
    parameters: Vec<String>,
}

impl KernelSignature {
    fn passed_by_host<Args: KernelArguments>() -> Self {
        Self { name: Args::KERNEL.to_owned(), parameters: Args::declarations() }
    }

    /// Parses source text that starts with a kernel's name.
    fn parse(text: &str) -> Self {
        let (name, rest) = text.split_once('(').unwrap();
        let (parameter_list, _body) = rest.split_once(')').unwrap();
        let without_qualifiers = |parameter: &str| {
            let words: Vec<_> = parameter.split_whitespace().filter(|&word| word != "const").collect();
            words.join(" ").replace("restrict ", "")
        };
        let parameters = parameter_list.split(',').map(without_qualifiers);
        let is_common = |parameter: &String| COMMON_PARAMETERS.contains(&parameter.as_str());
        Self { name: name.to_owned(), parameters: parameters.skip_while(is_common).collect() }
    }
}

#[test]
fn every_kernel_takes_what_the_host_passes() {
    let mut passed = vec![
        KernelSignature::passed_by_host::<SpectraArgs>(),
        KernelSignature::passed_by_host::<ColumnsArgs>(),
        KernelSignature::passed_by_host::<RowsArgs>(),
        KernelSignature::passed_by_host::<RowsToAutocorrArgs>(),
        KernelSignature::passed_by_host::<AutocorrRowsArgs>(),
        KernelSignature::passed_by_host::<RowsInPlaceArgs>(),
        KernelSignature::passed_by_host::<CrestsArgs>(),
        KernelSignature::passed_by_host::<RowsToEnvelopesArgs>(),
        KernelSignature::passed_by_host::<EnvelopesArgs>(),
        KernelSignature::passed_by_host::<PeaksArgs>(),
        KernelSignature::passed_by_host::<RunsArgs>(),
        KernelSignature::passed_by_host::<GaussiansArgs>(),
        KernelSignature::passed_by_host::<SieveArgs>(),
        KernelSignature::passed_by_host::<SegmentsArgs>(),
        KernelSignature::passed_by_host::<PulsesArgs>(),
        KernelSignature::passed_by_host::<ToneColumnsArgs>(),
        KernelSignature::passed_by_host::<ToneRowsArgs>(),
        KernelSignature::passed_by_host::<ToneCellsArgs>(),
        KernelSignature::passed_by_host::<TracksArgs>(),
        KernelSignature::passed_by_host::<ClosePathsArgs>(),
        KernelSignature::passed_by_host::<SecondStageArgs>(),
        KernelSignature::passed_by_host::<JoinRowsArgs>(),
        KernelSignature::passed_by_host::<LastSumsArgs>(),
        KernelSignature::passed_by_host::<LineGainsArgs>(),
        KernelSignature::passed_by_host::<LineSumsArgs>(),
        KernelSignature::passed_by_host::<FftPassArgs>(),
        KernelSignature::passed_by_host::<UnpackArgs>(),
        KernelSignature::passed_by_host::<BlankArgs>(),
        KernelSignature::passed_by_host::<CutPiecesArgs>(),
        KernelSignature::passed_by_host::<FrameSpectraArgs>(),
        KernelSignature::passed_by_host::<SampledBinsArgs>(),
        KernelSignature::passed_by_host::<FrameLevelsArgs>(),
        KernelSignature::passed_by_host::<RunSumsArgs>(),
        KernelSignature::passed_by_host::<WhitenFramesArgs>(),
        KernelSignature::passed_by_host::<JoinFramesArgs>(),
        KernelSignature::passed_by_host::<ChecksumArgs>(),
        KernelSignature::passed_by_host::<NativePhasorsArgs>(),
        KernelSignature::passed_by_host::<CopyArgs>(),
        KernelSignature::passed_by_host::<ReadLocalArgs>(),
    ];
    let kernel_texts = KERNEL_FILES.iter().flat_map(|file| file.text.split("\nKERNEL ").skip(1));
    let mut declared: Vec<_> = kernel_texts.map(KernelSignature::parse).collect();
    passed.sort();
    declared.sort();
    assert_eq!(passed, declared);
}

#[test]
fn compiled_kernels_take_the_local_memory_that_the_host_counts() {
    let passes = |purpose| ProgramKind::Passes { len: 4096, first_pass: 64, purpose, native_sine: false };
    let programs = [
        (ProgramKind::Measure, "read_local"),
        (ProgramKind::Spectra { len: None, width: 1, most_parts: 1, native_sine: false }, "spectra"),
        (passes(TransformPurpose::Powers), "rows"),
        (passes(TransformPurpose::Peaks), "rows"),
        (passes(TransformPurpose::Autocorr), "rows_to_autocorr"),
        (passes(TransformPurpose::Tones), "tone_rows"),
        (ProgramKind::ToneSums { parts: 3 }, "last_sums"),
        (ProgramKind::Tracks { period: 1, cells: 8, is_lean: true }, "tracks"),
        (ProgramKind::SecondStage { native_sine: false }, "second_stage"),
        (ProgramKind::FrontEnd, "cut_pieces"),
        (ProgramKind::LineSums, "line_sums"),
        (ProgramKind::Peaks, "peaks"),
        (ProgramKind::Gaussians { points: 16, reach: 2 }, "gaussians"),
        (ProgramKind::Segments, "segments"),
        (ProgramKind::Pulses { terms: 3, tests_first_fold: false, shares: 1 }, "pulses"),
    ];
    let _turn = one_at_a_time();
    let devices = list_devices().unwrap();
    let mut queue = LaunchQueue::open(DeviceChoice::Best.pick(&devices).unwrap(), &Tuning::default()).unwrap();
    for (program, name) in programs {
        let recipe = Recipe { program, group: 32 };
        let kernel = queue.kernels.kernel(&queue.context, recipe, name).unwrap();
        let taken = queue.context.kernel_limits(kernel).unwrap().local_bytes as usize;
        let counted = local_bytes(recipe);
        assert!((counted..=counted + SPARE_LOCAL_BYTES).contains(&taken), "{name} takes {taken}, not {counted}");
    }
}
