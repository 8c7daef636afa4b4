//! Compiles programs on first use, and keeps their kernels.

use std::collections::HashMap;
use std::collections::hash_map::Entry::{Occupied, Vacant};
use std::fmt::Debug;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::api::{Context, Kernel, Program};
use super::{DeviceInfo, cache};
use crate::screen::Fault;

/// So much of a failed build's log is shown.
const LOG_LINES: usize = 30;
const LINE_CHARACTERS: usize = 200;

/// Says which program to compile, and how.
pub trait Compilable: Copy + Debug + Eq + Hash {
    fn name(self) -> &'static str;

    fn text(self) -> String;

    /// The work-group size that its kernels require.
    fn group(self) -> usize;
}

pub struct Programs<Recipe> {
    cache: Option<PathBuf>,
    device: DeviceInfo,
    programs: HashMap<Recipe, Program>,
    kernels: HashMap<(Recipe, &'static str), Kernel>,
}

impl<Recipe: Compilable> Programs<Recipe> {
    pub fn new(device: &DeviceInfo, cache: Option<PathBuf>) -> Self {
        Self { cache, device: device.clone(), programs: HashMap::new(), kernels: HashMap::new() }
    }

    /// A device's own limits do not settle whether a kernel can run: its registers count too. So
    /// the compiled kernel is asked.
    pub fn kernel(&mut self, context: &Context, recipe: Recipe, name: &'static str) -> Result<&mut Kernel, Fault> {
        let slot = match self.kernels.entry((recipe, name)) {
            Occupied(known) => return Ok(known.into_mut()),
            Vacant(slot) => slot,
        };
        let program = match self.programs.entry(recipe) {
            Occupied(known) => known.into_mut(),
            Vacant(slot) => slot.insert(load_or_build(context, recipe, self.cache.as_deref(), &self.device)?),
        };
        let kernel = context.kernel(program, name)?;
        let (largest_group, local_bytes) = context.kernel_limits(&kernel)?;
        if recipe.group() > largest_group || local_bytes > self.device.local_memory as u64 {
            return Err(Fault::GroupTooLarge { program: recipe.name(), group: recipe.group() });
        }
        Ok(slot.insert(kernel))
    }

    pub fn forget_arguments(&mut self) {
        self.kernels.values_mut().for_each(Kernel::forget_arguments);
    }
}

fn load_or_build(
    context: &Context,
    recipe: impl Compilable,
    cache: Option<&Path>,
    device: &DeviceInfo,
) -> Result<Program, Fault> {
    let source = recipe.text();
    let entry = cache.map(|folder| cache::Entry::new(folder, recipe.name(), &device.to_string(), &source));
    if let Some(Ok(binary)) = entry.as_ref().map(cache::Entry::load) {
        let program = binary.and_then(|binary| context.program_from_binary(&binary).ok());
        match program.filter(|program| context.build(program).is_ok()) {
            Some(program) => return Ok(program),
            None => log::info!("The cached {} kernel is damaged; rebuilding it", recipe.name()),
        }
    }

    let start = Instant::now();
    let program = build(context, recipe.name(), &source)?;
    log::debug!("Built {recipe:?} in {:.3} s", start.elapsed().as_secs_f64());
    if let Some(entry) = entry
        && let Err(error) = entry.store(&program.binary().unwrap_or_default())
    {
        log::debug!("Cannot cache a kernel as {}: {error}", entry.path.display());
    }
    Ok(program)
}

fn build(context: &Context, name: &'static str, source: &str) -> Result<Program, Fault> {
    let program = context.program_from_source(source)?;
    let Err(fault) = context.build(&program) else { return Ok(program) };
    let log = context.build_log(&program).unwrap_or_default();
    log::warn!("{fault} for the {name} kernel. Build log:");
    log.trim_end().lines().take(LOG_LINES).for_each(|line| log::warn!("{line:.LINE_CHARACTERS$}"));
    let first_error = log.lines().find(|line| line.contains("error"));
    let cause = first_error.map_or_else(|| fault.to_string(), |line| format!("{:.LINE_CHARACTERS$}", line.trim()));
    Err(Fault::Build { program: name, cause })
}
