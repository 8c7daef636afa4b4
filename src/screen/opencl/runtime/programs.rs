//! Compiles programs on first use, and keeps their kernels.

use std::collections::HashMap;
use std::collections::hash_map::Entry::{Occupied, Vacant};
use std::fmt::Debug;
use std::hash::Hash;
use std::time::Instant;

use super::api::{BUILD_OPTIONS, Context, Kernel, Program};
use super::cache::{self, Cache};
use super::{DeviceInfo, Tuning};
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

    /// Whether the same work can be done with fewer registers.
    fn has_leaner(self) -> bool;
}

pub struct Programs<Recipe> {
    cache: Option<Cache>,
    device: DeviceInfo,
    programs: HashMap<Recipe, Program>,
    kernels: HashMap<(Recipe, &'static str), Kernel>,
}

impl<Recipe: Compilable> Programs<Recipe> {
    pub fn new(device: &DeviceInfo, tuning: &Tuning) -> Self {
        let cache = tuning.cache.as_ref().map(|folder| Cache::new(folder, &device.to_string(), BUILD_OPTIONS));
        cache.iter().filter(|_| tuning.distrusts_cache).for_each(Cache::clear);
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
            Vacant(slot) => slot.insert(load_or_build(context, recipe, self.cache.as_ref())?),
        };
        let kernel = context.kernel(program, name)?;
        let (largest_group, local_bytes) = context.kernel_limits(&kernel)?;
        if recipe.group() > largest_group || local_bytes > self.device.local_memory as u64 {
            return Err(Fault::GroupTooLarge { program: recipe.name(), group: recipe.group() });
        }
        if self.device.is_gpu && context.spilled_bytes(&kernel) > 0 && recipe.has_leaner() {
            return Err(Fault::Spills(recipe.name()));
        }
        Ok(slot.insert(kernel))
    }

    pub fn forget_arguments(&mut self) {
        self.kernels.values_mut().for_each(Kernel::forget_arguments);
    }
}

fn load_or_build(context: &Context, recipe: impl Compilable, cache: Option<&Cache>) -> Result<Program, Fault> {
    let source = recipe.text();
    let entry = cache.map(|cache| cache.entry(recipe.name(), &source));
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
