//! Kernel sources, their compilation, and the cache of compiled programs.

use std::collections::HashMap;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use sha2::{Digest, Sha256};

use super::DeviceInfo;
use super::api::{Context, Kernel, Program};
use super::layout::{PADDING, POINTS};
use super::sieve::MESHES;
use crate::format::{checkpoint, file};
use crate::screen::gaussian_gates::ScoreTable;
use crate::screen::quanta::{BLOCK_DEPTH, GREATEST_BAR, GREATEST_QUANTUM};
use crate::screen::{FAINT_MARGIN, Fault, HALF_SLACK, MARGIN, SILENCE};

const LOG_CHARACTERS: usize = 3000;
const BINARY_BYTES: u64 = 64 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Measure,
    /// Without a length, the program is told it.
    Spectra {
        len: Option<usize>,
        width: usize,
        most_parts: usize,
        native_sine: bool,
    },
    Passes {
        len: usize,
        first_pass: usize,
        purpose: Purpose,
        native_sine: bool,
    },
    Peaks,
    Gaussians {
        points: usize,
        reach: usize,
    },
    Segments,
    Pulses {
        terms: usize,
        tests_first_fold: bool,
    },
}

/// What a transform in two passes is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Purpose {
    Powers,
    /// Spikes alone, for which 16-bit floats will do between the passes.
    Peaks,
    /// The same, and the autocorrelation.
    Autocorr,
}

impl Purpose {
    /// How many tiles a work-group of the second pass takes.
    pub fn tiles_at_once(self) -> usize {
        if self == Self::Autocorr { 2 } else { 1 }
    }
}

/// A program, and the work-group size that it is compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Recipe {
    pub source: Source,
    pub group: usize,
}

macro_rules! kernel_files {
    ($($name:literal),*) => { concat!($(include_str!(concat!("../../../kernels/", $name, ".cl"))),*) };
}

impl Recipe {
    fn name(self) -> &'static str {
        self.contents().0
    }

    /// Whether its points pass through 16-bit floats.
    pub fn uses_halves(self) -> bool {
        matches!(self.source, Source::Passes { purpose: Purpose::Peaks | Purpose::Autocorr, .. })
    }

    /// How far the root of a score that it makes may be off, beyond the margin.
    pub fn slack(self) -> f32 {
        if self.uses_halves() { HALF_SLACK } else { 0.0 }
    }

    /// In how many parts a transform stores each spectrum's peak.
    pub fn parts(self, fft_len: usize) -> usize {
        let tiles_at_once = match self.source {
            Source::Spectra { width, .. } => width,
            Source::Passes { purpose, .. } => purpose.tiles_at_once(),
            _ => 1,
        };
        fft_len.div_ceil(tiles_at_once * POINTS * self.group)
    }

    /// Its name, its source, and the sizes that the source needs defined.
    fn contents(self) -> (&'static str, &'static str, Vec<(&'static str, usize)>) {
        match self.source {
            Source::Measure => ("measure", kernel_files!("phasor", "measure"), vec![]),
            Source::Spectra { len, width, most_parts, native_sine } => {
                let sizes = [("WIDTH", width), ("MOST_PARTS", most_parts), ("NATIVE_SINE", native_sine.into())];
                let sizes = sizes.into_iter().chain(len.map(|len| ("N", len))).collect();
                ("spectra", kernel_files!("phasor", "fft", "spectra"), sizes)
            }
            Source::Passes { len, first_pass, purpose, native_sine } => {
                let sizes = vec![
                    ("N", len),
                    ("N1", first_pass),
                    ("NATIVE_SINE", native_sine.into()),
                    ("HALVES", self.uses_halves().into()),
                    ("AUTOCORR_TOO", (purpose == Purpose::Autocorr).into()),
                ];
                match purpose {
                    Purpose::Autocorr => ("autocorr", kernel_files!("phasor", "fft", "passes", "autocorr"), sizes),
                    _ => ("passes", kernel_files!("phasor", "fft", "passes"), sizes),
                }
            }
            Source::Peaks => ("peaks", kernel_files!("peaks"), vec![]),
            Source::Gaussians { points, reach } => (
                "gaussians",
                kernel_files!("gaussians"),
                vec![
                    ("POINTS", points),
                    ("REACH", reach),
                    ("SCORE_STEPS", ScoreTable::STEPS),
                    ("SCORE_STEPS_PER_UNIT", ScoreTable::STEPS_PER_UNIT),
                ],
            ),
            Source::Segments => ("segments", kernel_files!("strips", "sieve", "segments"), vec![("MESHES", MESHES)]),
            Source::Pulses { terms, tests_first_fold } => (
                "pulses",
                kernel_files!("strips", "trees", "pulses"),
                vec![("TERMS", terms), ("TESTS_FIRST_FOLD", tests_first_fold.into()), ("BLOCK_DEPTH", BLOCK_DEPTH)],
            ),
        }
    }

    fn text(self) -> String {
        let (_, body, sizes) = self.contents();
        let shared = [
            ("GROUP", self.group),
            ("PADDING", PADDING),
            ("GREATEST_QUANTUM", GREATEST_QUANTUM.into()),
            ("GREATEST_BAR", GREATEST_BAR.into()),
        ];
        let mut text = String::new();
        for (name, value) in shared.into_iter().chain(sizes) {
            let _ = writeln!(text, "#define {name} {value}");
        }
        for (name, value) in [("MARGIN", MARGIN), ("FAINT_MARGIN", FAINT_MARGIN), ("SILENCE", SILENCE)] {
            let _ = writeln!(text, "#define {name} {value:e}f");
        }
        text + kernel_files!("common") + body
    }
}

pub struct Programs {
    cache: Option<PathBuf>,
    /// What a compiled program depends on besides its source.
    compiler: String,
    programs: HashMap<Recipe, Program>,
    kernels: HashMap<(Recipe, &'static str), Kernel>,
}

impl Programs {
    pub fn new(device: &DeviceInfo, cache: Option<PathBuf>) -> Self {
        Self { cache, compiler: device.to_string(), programs: HashMap::new(), kernels: HashMap::new() }
    }

    /// Builds the program on first use.
    pub fn kernel(&mut self, context: &Context, recipe: Recipe, name: &'static str) -> Result<&mut Kernel, Fault> {
        use std::collections::hash_map::Entry::{Occupied, Vacant};
        let slot = match self.kernels.entry((recipe, name)) {
            Occupied(known) => return Ok(known.into_mut()),
            Vacant(slot) => slot,
        };
        let program = match self.programs.entry(recipe) {
            Occupied(known) => known.into_mut(),
            Vacant(slot) => slot.insert(build(context, recipe, self.cache.as_deref(), &self.compiler)?),
        };
        Ok(slot.insert(context.kernel(program, name)?))
    }

    pub fn forget_arguments(&mut self) {
        self.kernels.values_mut().for_each(Kernel::forget_arguments);
    }
}

fn build(context: &Context, recipe: Recipe, cache: Option<&Path>, compiler: &str) -> Result<Program, Fault> {
    let source = recipe.text();
    let key: [u8; 32] = Sha256::new().chain_update(compiler).chain_update(&source).finalize().into();
    let path = cache.map(|folder| folder.join(format!("{}-{}.bin", recipe.name(), file::hex(&key[..10]))));

    if let Some(path) = &path
        && let Ok(bytes) = file::read_bounded(path, BINARY_BYTES)
    {
        let load = |binary: Vec<u8>| {
            context.program_from_binary(&binary).ok().filter(|program| context.build(program).is_ok())
        };
        match checkpoint::decode(&key, &bytes).ok().and_then(load) {
            Some(program) => return Ok(program),
            None => log::info!("The cached {} kernel is damaged; rebuilding it", recipe.name()),
        }
    }

    let (start, program) = (Instant::now(), context.program_from_source(&source)?);
    if let Err(fault) = context.build(&program) {
        let log: String = context.build_log(&program).unwrap_or_default().chars().take(LOG_CHARACTERS).collect();
        log::warn!("{fault} for the {} kernel. Build log:\n{}", recipe.name(), log.trim_end());
        return Err(Fault::Build(recipe.name()));
    }
    log::debug!("Built {recipe:?} in {:.3} s", start.elapsed().as_secs_f64());
    if let Some(path) = &path
        && let Err(error) = store(path, &key, &program.binary().unwrap_or_default())
    {
        log::debug!("Cannot cache a kernel as {}: {error}", path.display());
    }
    Ok(program)
}

/// Tasks that start together each write a file of their own, and the last rename wins.
fn store(path: &Path, key: &[u8; 32], binary: &Vec<u8>) -> std::io::Result<()> {
    if binary.is_empty() {
        return Err(std::io::Error::other("the driver gave no binary"));
    }
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let bytes = checkpoint::encode(key, binary)?;
    let aside = file::with_suffix(path, &format!(".{}-{:x}.part", std::process::id(), fastrand::u32(..)));
    file::write_by_way_of(&aside, path, |out| out.write_all(&bytes))
}
