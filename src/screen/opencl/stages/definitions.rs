//! Writes the source text of a [`Recipe`]: the shared types and constants, and then the kernel's file.
//!
//! The dimensions of every local array are defined here too. So the host knows how much local memory a program takes
//! before it compiles it.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::fmt::Write;

use super::fold_tables::FoldTable;
use super::recipe::{ProgramKind, Recipe, TransformPurpose};
use super::shared_structs::{
    BlockSearch, FftPass, FramedPieces, LineSums, PackedRun, PairRecord, RateGroups, RawCoarsePeak, RowSkew,
    ShortlistedSeries, StripLayout, StripMeans, SubbandCut, TrackChunk, TreeLevel,
};
use super::sieve::{MOST_SUM_LIMITS, SieveTable, SieveTier, TIERS};
use super::sizes::{
    FEWEST_SLICES, HIGHS_PER_SLICE, LINE_WORDS_PER_ITEM, POINTS_PER_ITEM, SHORTLISTED_AT_ONCE, STRIP, WHOLE_SHARE,
};
use super::tally::Tally;
use crate::frontend::noise::frame_sums;
use crate::frontend::{channeliser, whiten};
use crate::science::fixed_fft::ODD_ROOTS;
use crate::science::statistics::SUM_LANES;
use crate::science::tones::{MOST_PARTS, RADIX, ZONE, second_stage};
use crate::science::tracking::{MOST_SHIFT, RATIO_ENTRIES, SCORE_STEPS, TrackModel};
use crate::science::{Kind, filterbank};
use crate::screen::Stage;
use crate::screen::candidate::RawCandidate;
use crate::screen::coarse_pass::{CELLS_BESIDE, POINTS_IN_CELL};
use crate::screen::fixed_point::{BLOCK_DEPTH, GREATEST_FLOOR, GREATEST_POWER, PADDING};
use crate::screen::gaussian_limits::{GaussianLimits, ScoreTable};
use crate::screen::margin::{FAINT_MARGIN, MARGIN, SILENCE};
use crate::screen::opencl::runtime::{Compilable, KernelFile, with_includes};
use crate::screen::rate_groups::{GROUP_RATES, GroupTaps};
use crate::screen::shared::{Float2, Uint4};
use crate::screen::tones::{GREATEST_CELL, MOST_CLOSE_PATHS, TOPS_PER_TOLERANCE};

/// Builds files of `kernels/` into the executable.
macro_rules! kernel_files {
    ($($path:literal),*) => {
        &[$(KernelFile {
            path: concat!("kernels/", $path),
            text: include_str!(concat!("../../../../kernels/", $path)),
        }),*]
    };
}

pub const KERNEL_FILES: &[KernelFile] = kernel_files![
    "lib/common.cl",
    "lib/phasor.cl",
    "lib/fft.cl",
    "measure.cl",
    "transform/spectra.cl",
    "transform/two_passes.cl",
    "transform/passes.cl",
    "transform/tone_spectra.cl",
    "transform/autocorr.cl",
    "transform/envelopes.cl",
    "detect/crests.cl",
    "detect/checksum.cl",
    "detect/peaks.cl",
    "detect/gaussians.cl",
    "detect/strips.cl",
    "detect/sieve.cl",
    "detect/segments.cl",
    "detect/trees.cl",
    "detect/pulses.cl",
    "detect/tree_paths.cl",
    "detect/tone_cells.cl",
    "detect/tones.cl",
    "detect/tracks.cl",
    "detect/second_stage.cl",
    "detect/line_sums.cl",
    "lib/seal.cl",
    "lib/fixed_fft.cl",
    "lib/fixed_sums.cl",
    "front_end/front_end.cl",
    "front_end/unpack.cl",
    "front_end/channelise.cl",
    "front_end/frames.cl",
    "front_end/noise.cl",
    "front_end/whiten.cl"
];

impl Compilable for Recipe {
    fn name(self) -> &'static str {
        let (_folder, name) = main_file(self.program);
        name
    }

    /// All programs but the front end's may fuse products with sums. None gives warnings.
    fn options(self) -> &'static CStr {
        if self.program == ProgramKind::FrontEnd {
            c"-cl-fp32-correctly-rounded-divide-sqrt -w"
        } else {
            c"-cl-mad-enable -w"
        }
    }

    fn group_size(self) -> usize {
        self.group
    }

    fn compiling_effort(self) -> u32 {
        match self.program {
            ProgramKind::Spectra { width: 2.., .. }
            | ProgramKind::Passes { purpose: TransformPurpose::Autocorr, .. } => 2,
            ProgramKind::Gaussians { .. } | ProgramKind::Passes { .. } | ProgramKind::Pulses { .. } => 1,
            _ => 0,
        }
    }

    fn has_lean_variant(self) -> bool {
        matches!(
            self.program,
            ProgramKind::Spectra { width: 2.., .. }
                | ProgramKind::Pulses { shares: 1, .. }
                | ProgramKind::Tracks { is_lean: false, .. }
        )
    }

    fn text(self) -> String {
        let mut text = common_definitions();
        let ProgramDefinitions { constants, literals, .. } = ProgramDefinitions::of(self);
        for (name, value) in constants.into_iter().map(|(name, value)| (name, value.to_string())).chain(literals) {
            let _ = writeln!(text, "#define {name} {value}");
        }
        let (folder, name) = main_file(self.program);
        text + &with_includes(&format!("{folder}{name}.cl"), KERNEL_FILES)
    }
}

/// The bytes of local memory that a program's kernels declare.
pub fn local_bytes(recipe: Recipe) -> usize {
    ProgramDefinitions::of(recipe).local_bytes
}

/// The folder within `kernels/` and the name of the file that a program is compiled from.
fn main_file(program: ProgramKind) -> (&'static str, &'static str) {
    match program {
        ProgramKind::Measure => ("", "measure"),
        ProgramKind::Spectra { .. } => ("transform/", "spectra"),
        ProgramKind::Passes { purpose: TransformPurpose::Autocorr, .. } => ("transform/", "autocorr"),
        ProgramKind::Passes { purpose: TransformPurpose::Tones, .. } => ("transform/", "tone_spectra"),
        ProgramKind::Passes { .. } => ("transform/", "passes"),
        ProgramKind::Peaks => ("detect/", "peaks"),
        ProgramKind::Gaussians { .. } => ("detect/", "gaussians"),
        ProgramKind::Segments => ("detect/", "segments"),
        ProgramKind::Pulses { .. } => ("detect/", "pulses"),
        ProgramKind::ToneSums { .. } => ("detect/", "tones"),
        ProgramKind::Tracks { .. } => ("detect/", "tracks"),
        ProgramKind::SecondStage { .. } => ("detect/", "second_stage"),
        ProgramKind::LineSums => ("detect/", "line_sums"),
        ProgramKind::FrontEnd => ("front_end/", "front_end"),
    }
}

/// The text that starts every program: the shared structs, the codes of the kinds and the stages, and the margins.
fn common_definitions() -> String {
    let typedefs = [
        RawCandidate::typedef(),
        Tally::typedef(),
        PairRecord::typedef(),
        RawCoarsePeak::typedef(),
        StripMeans::typedef(),
        GaussianLimits::typedef(),
        ShortlistedSeries::typedef(),
        StripLayout::typedef(),
        SieveTier::typedef(),
        SieveTable::typedef(),
        FoldTable::typedef(),
        TreeLevel::typedef(),
        RowSkew::typedef(),
        RateGroups::typedef(),
        TrackChunk::typedef(),
        BlockSearch::typedef(),
        LineSums::typedef(),
        FftPass::typedef(),
        PackedRun::typedef(),
        SubbandCut::typedef(),
        FramedPieces::typedef(),
    ];
    let mut text = typedefs.concat();

    let kinds = Kind::ALL.map(|kind| (kind.name(), RawCandidate::code_of(kind)));
    let stages = Stage::ON_DEVICE.map(|stage| (stage.name(), stage as u32));
    for (name, code) in kinds.into_iter().chain(stages) {
        let _ = writeln!(text, "enum {{ {} = {code} }};", name.to_uppercase());
    }

    let floats =
        [("MARGIN", MARGIN), ("FAINT_MARGIN", FAINT_MARGIN), ("SILENCE", SILENCE), ("WHOLE_SHARE", WHOLE_SHARE)];
    for (name, value) in floats {
        let _ = writeln!(text, "#define {name} {value:e}f");
    }
    text
}

/// The constants of one program, and the local memory that follows from them.
#[derive(Default)]
struct ProgramDefinitions {
    constants: BTreeMap<&'static str, usize>,
    /// The constants that are not whole numbers, as OpenCL C.
    literals: Vec<(&'static str, String)>,
    local_bytes: usize,
}

/// Some tables of complex numbers, as the initialiser of an array.
fn initialiser_of(tables: &[&[[f32; 2]]]) -> String {
    let listed =
        |table: &&[[f32; 2]]| String::from_iter(table.iter().map(|[re, im]| format!("{{{re:e}f, {im:e}f}}, ")));
    format!("{{{{{}}}}}", Vec::from_iter(tables.iter().map(listed)).join("}, {"))
}

impl ProgramDefinitions {
    fn of(recipe: Recipe) -> Self {
        let mut definitions = Self::default();
        definitions.define("GROUP", recipe.group);
        definitions.define_for_program(recipe);
        definitions
    }

    fn define(&mut self, name: &'static str, value: usize) {
        self.constants.insert(name, value);
    }

    /// Counts a local array, which the kernels declare with these constants as its dimensions.
    fn count_local_array<Element>(&mut self, dimensions: &[&str]) {
        let len: usize = dimensions.iter().map(|&name| self.constants[name]).product();
        self.local_bytes += size_of::<Element>() * len;
    }

    fn define_for_program(&mut self, recipe: Recipe) {
        let group_size = recipe.group;
        match recipe.program {
            ProgramKind::Measure => {
                self.define("PATTERN_LEN", group_size + 32);
                self.count_local_array::<Uint4>(&["PATTERN_LEN"]);
            }
            ProgramKind::Spectra { len, width, most_parts, native_sine } => {
                if let Some(len) = len {
                    self.define("N", len);
                }
                self.define("WIDTH", width);
                self.define("MOST_PARTS", most_parts);
                self.define_for_fft(group_size, native_sine);
                self.count_local_array::<Float2>(&["GROUP"]);
            }
            ProgramKind::Passes { len, first_pass, purpose, native_sine } => {
                self.define("N", len);
                self.define("N1", first_pass);
                self.define("HALVES", recipe.uses_halves().into());
                self.define_for_fft(group_size, native_sine);
                self.define_for_purpose(purpose);
            }
            ProgramKind::Peaks => self.count_local_array::<Float2>(&["GROUP"]),
            ProgramKind::Gaussians { points, reach } => self.define_for_gaussians(group_size, points, reach),
            ProgramKind::Segments => self.define_for_segments(group_size),
            ProgramKind::Pulses { terms, tests_first_fold, shares } => {
                self.define("TERMS", terms);
                self.define("SHARES", shares);
                self.define("TESTS_FIRST_FOLD", tests_first_fold.into());
                self.define("BLOCK_DEPTH", BLOCK_DEPTH);
                self.define("GREATEST_FLOOR", GREATEST_FLOOR.into());
                self.define_for_strips();
            }
            ProgramKind::ToneSums { parts } => {
                self.define("PARTS", parts);
                self.define("RADIX", RADIX);
                self.define("GREATEST_CELL", GREATEST_CELL.into());
                self.define("GROUP_RATES", GROUP_RATES);
                let GroupTaps { near, far } = GroupTaps::OF_TONES;
                self.define("NEAR_TAPS", near.len());
                self.define("FAR_TAPS", far.len());
                self.literals.push(("TAPS", initialiser_of(&[&near, &far])));
                self.define("ZONE", ZONE);
                self.count_local_array::<u32>(&["GROUP"]);
            }
            ProgramKind::Tracks { period, cells, .. } => self.define_for_tracks(period, cells),
            ProgramKind::SecondStage { native_sine } => self.define_for_second_stage(native_sine),
            ProgramKind::LineSums => {
                self.define("WORDS", LINE_WORDS_PER_ITEM);
                self.define("ZONE", filterbank::ZONE);
                self.count_local_array::<[u16; 2]>(&["WORDS", "GROUP"]);
            }
            ProgramKind::FrontEnd => self.define_for_front_end(group_size),
        }
    }

    fn define_for_front_end(&mut self, group_size: usize) {
        let tile = POINTS_PER_ITEM * group_size;
        self.define("TILE_STORAGE", tile + tile / 16 + tile / 256);
        self.count_local_array::<Float2>(&["TILE_STORAGE"]);
        self.define("SUM_LANES", SUM_LANES);
        self.define("BINS", channeliser::BINS);
        self.define("PIECE", channeliser::PIECE);
        self.define("WRAPPED_SAMPLES", channeliser::WRAPPED_SAMPLES);
        self.define("BROAD_BINS", frame_sums::BROAD_BINS);
        self.define("SAMPLED_FRAMES", frame_sums::SAMPLED_FRAMES);
        self.define("RUN_FRAMES", frame_sums::RUN_FRAMES);
        self.define("MOST_LEVEL_ROUNDS", frame_sums::MOST_LEVEL_ROUNDS);
        self.define("EDGE_BINS", whiten::EDGE_BINS);
        let floats = [
            ("LOUD_RATIO", frame_sums::LOUD_RATIO),
            ("NEARLY_STRONG", frame_sums::NEARLY_STRONG),
            ("NEARLY_LOUD_SUM", frame_sums::NEARLY_LOUD_SUM),
            ("CLIP_RATIO", frame_sums::CLIP_RATIO),
            ("FAINTEST_COUNTED", frame_sums::FAINTEST_COUNTED),
            ("LEVEL_CLIP", frame_sums::LEVEL_CLIP),
            ("LEVEL_UNITS", frame_sums::LEVEL_UNITS),
            ("SETTLED_SHARE", frame_sums::SETTLED_SHARE),
            ("POWER_LIMIT", whiten::POWER_LIMIT),
            ("CLIPPED_POWER", whiten::CLIPPED_POWER),
            ("CLIPPED_SHARE", whiten::CLIPPED_SHARE),
            ("PERHAPS_LOUD_SUM", whiten::PERHAPS_LOUD_SUM),
            ("SWITCHED_ON_MEAN", whiten::SWITCHED_ON_MEAN),
        ];
        self.literals.extend(floats.map(|(name, value)| (name, format!("{value:e}f"))));
        self.literals.push(("ODD_ROOTS", initialiser_of(&ODD_ROOTS.each_ref().map(|roots| &roots[..]))));
    }

    fn define_for_tracks(&mut self, period: usize, cells: usize) {
        let model = TrackModel { period, turn: 0.0 };
        let leaving = |slope, row| cells.min(model.shift(slope, row).unsigned_abs() as usize);
        let moved_after = |row| (0..model.slopes()).map(|slope| leaving(slope, row)).sum();
        self.define("EXCHANGED", (0..period).map(moved_after).max().unwrap_or(0));
        self.define("PERIOD", period);
        self.define("CELLS", cells);
        self.define("MOST_SHIFT", MOST_SHIFT);
        self.define("ZONE", ZONE);
        self.define("RATIO_ENTRIES", RATIO_ENTRIES);
        self.define("SCORE_STEPS", SCORE_STEPS as usize);
        self.count_local_array::<f32>(&["RATIO_ENTRIES"]);
        self.count_local_array::<f32>(&["EXCHANGED", "GROUP"]);
    }

    fn define_for_second_stage(&mut self, native_sine: bool) {
        self.define("NATIVE_SINE", native_sine.into());
        self.define("ZONE", ZONE);
        self.define("ZONES_PER_BLOCK", second_stage::ZONES_PER_BLOCK);
        self.define("SAMPLES_PER_ROW", second_stage::SAMPLES_PER_ROW);
        self.define("SEGMENT_LEN", second_stage::SEGMENT_LEN);
        self.define("FINE_CELLS", second_stage::FINE_CELLS);
        self.define("FREQUENCIES", second_stage::FREQUENCIES);
        self.define("MOST_DRIFTS", second_stage::MOST_DRIFTS);
        self.define("MOST_TEMPLATES", second_stage::MOST_TEMPLATES);
        self.define("MOST_POLARISATIONS", 2);
        self.define("MOST_PARTS", MOST_PARTS);
        self.define("MOST_CLOSE_PATHS", MOST_CLOSE_PATHS);
        self.define("TOPS_PER_TOLERANCE", TOPS_PER_TOLERANCE.into());
        self.count_local_array::<Float2>(&["MOST_POLARISATIONS", "MOST_DRIFTS", "SEGMENT_LEN"]);
        self.count_local_array::<Float2>(&["MOST_POLARISATIONS", "SEGMENT_LEN"]);
        self.count_local_array::<f32>(&["MOST_DRIFTS", "FINE_CELLS"]);
    }

    /// Defines what `lib/fft.cl` needs. Its tile has padding, which spreads each access over all the memory banks.
    fn define_for_fft(&mut self, group_size: usize, native_sine: bool) {
        let tile = POINTS_PER_ITEM * group_size;
        self.define("NATIVE_SINE", native_sine.into());
        self.define("TILE_STORAGE", tile + tile / 8 + 16);
        self.count_local_array::<Float2>(&["TILE_STORAGE"]);
    }

    fn define_for_purpose(&mut self, purpose: TransformPurpose) {
        self.define("AUTOCORR_TOO", (purpose == TransformPurpose::Autocorr).into());
        if purpose != TransformPurpose::Tones {
            self.define("CELLS_BESIDE", CELLS_BESIDE);
            self.define("POINTS_IN_CELL", POINTS_IN_CELL);
            self.count_local_array::<Float2>(&["GROUP"]);
        }
    }

    fn define_for_gaussians(&mut self, group_size: usize, points: usize, reach: usize) {
        self.define("POINTS", points);
        self.define("REACH", reach);
        self.define("SCORE_STEPS", ScoreTable::STEPS);
        self.define("SCORE_STEPS_PER_UNIT", ScoreTable::STEPS_PER_UNIT);
        self.define("SHORTLISTED_AT_ONCE", SHORTLISTED_AT_ONCE.min(group_size));
        // The spare point makes each series start in another memory bank.
        self.define("POINTS_PITCH", points + 1);

        // These are the fields of `GroupMemory`, with the weights and their roots counted together.
        self.count_local_array::<f32>(&["SHORTLISTED_AT_ONCE", "POINTS_PITCH"]);
        self.count_local_array::<[f32; 2]>(&["POINTS"]);
        self.count_local_array::<ShortlistedSeries>(&["GROUP"]);
        self.count_local_array::<u16>(&["SHORTLISTED_AT_ONCE", "POINTS"]);
        self.count_local_array::<Float2>(&["GROUP"]);
    }

    fn define_for_segments(&mut self, group_size: usize) {
        self.define_for_strips();
        self.define("TIERS", TIERS);
        self.define("MOST_SUM_LIMITS", MOST_SUM_LIMITS);
        self.define("HIGHS_PER_SLICE", HIGHS_PER_SLICE);
        self.define("HIGHS_LEN", STRIP * group_size * HIGHS_PER_SLICE);
        self.define("MOST_SEGMENTS", STRIP * group_size / FEWEST_SLICES);

        self.count_local_array::<f32>(&["STRIP", "GROUP"]);
        self.count_local_array::<u32>(&["HIGHS_LEN"]);
        // Each segment has a count of high positions, and the index of its first power.
        self.count_local_array::<[u32; 2]>(&["MOST_SEGMENTS"]);
    }

    /// Defines the layout of the fixed-point powers that `segments` writes and `pulses` reads.
    fn define_for_strips(&mut self) {
        self.define("STRIP", STRIP);
        self.define("PADDING", PADDING);
        self.define("GREATEST_POWER", GREATEST_POWER.into());
    }
}
