//! Kernel sources, their compilation, and the cache of compiled programs.

use std::collections::HashMap;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::DeviceInfo;
use super::api::{Context, Kernel, Program};
use crate::format::{checkpoint, file};
use crate::screen::gaussian_gates::ScoreTable;
use crate::screen::quanta::{GREATEST_BAR, GREATEST_QUANTUM};
use crate::screen::{FAINT_MARGIN, Fault, MARGIN, SILENCE};

const LOG_CHARACTERS: usize = 3000;
const BINARY_BYTES: u64 = 64 << 20;

/// A transform of `len` points, in two passes if `first_pass` is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fft {
    pub len: usize,
    pub first_pass: Option<usize>,
    pub native_sine: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Measure,
    Spectra(Fft),
    Autocorr(Fft),
    Peaks,
    Gaussians { points: usize },
    Segments,
    Pulses { block_depth: usize },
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
        self.parts().0
    }

    fn parts(self) -> (&'static str, &'static str, Vec<(&'static str, usize)>) {
        let shape = |fft: Fft| {
            let first_pass = fft.first_pass.map(|len| ("N1", len));
            [("N", fft.len), ("NATIVE_SINE", fft.native_sine.into())].into_iter().chain(first_pass).collect()
        };
        match self.source {
            Source::Measure => ("measure", kernel_files!("phasor", "measure"), vec![]),
            Source::Spectra(fft) => ("spectra", kernel_files!("phasor", "fft", "spectra"), shape(fft)),
            Source::Autocorr(fft) => ("autocorr", kernel_files!("phasor", "fft", "autocorr"), shape(fft)),
            Source::Peaks => ("peaks", kernel_files!("peaks"), vec![]),
            Source::Gaussians { points } => (
                "gaussians",
                kernel_files!("gaussians"),
                vec![
                    ("POINTS", points),
                    ("SCORE_STEPS", ScoreTable::STEPS),
                    ("SCORE_STEPS_PER_UNIT", ScoreTable::STEPS_PER_UNIT),
                ],
            ),
            Source::Segments => ("segments", kernel_files!("strips", "segments"), vec![]),
            Source::Pulses { block_depth } => {
                ("pulses", kernel_files!("strips", "pulses"), vec![("BLOCK_DEPTH", block_depth)])
            }
        }
    }

    fn text(self) -> String {
        let (_, body, sizes) = self.parts();
        let shared = [
            ("GROUP", self.group),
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

    let program = context.program_from_source(&source)?;
    if let Err(fault) = context.build(&program) {
        let log: String = context.build_log(&program).unwrap_or_default().chars().take(LOG_CHARACTERS).collect();
        log::warn!("{fault} for the {} kernel. Build log:\n{}", recipe.name(), log.trim_end());
        return Err(Fault::Build(recipe.name()));
    }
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
