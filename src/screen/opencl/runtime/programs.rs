//! Compiles each program once, or loads it from the cache on disk, and keeps its kernels.

use std::collections::HashMap;
use std::collections::hash_map::Entry::{Occupied, Vacant};
use std::ffi::CStr;
use std::fmt::Debug;
use std::hash::Hash;
use std::sync::{Arc, Mutex, Once};
use std::time::Instant;

use super::api::{Context, Kernel, Program};
use super::cache::{CacheEntry, KernelCache};
use super::devices::DeviceInfo;
use super::tuning::Tuning;
use crate::screen::Fault;
use crate::system::lock;

/// The most lines of a failed build's log that are shown.
const LOG_LINES: usize = 30;

/// The most characters of each such line that are shown.
const LINE_CHARACTERS: usize = 200;

/// A *recipe*, which says what program to compile. Equal recipes must give the same text.
pub trait Compilable: Copy + Debug + Eq + Hash {
    /// The name for messages and cache files. Recipes that differ only in their constants share it.
    fn name(self) -> &'static str;

    /// The whole source text.
    fn text(self) -> String;

    /// The compiler's options.
    fn options(self) -> &'static CStr;

    /// The work-group size that its kernels require.
    fn group_size(self) -> usize;

    /// Ranks it by how long a compiler takes for it.
    fn compiling_effort(self) -> u32;

    /// Whether another recipe does the same work with fewer registers.
    fn has_lean_variant(self) -> bool;
}

/// A program once it has been made, or a failure that no queue has been told of yet. The lock is held while it is compiled.
type ProgramSlot = Mutex<Option<Result<Arc<Program>, Fault>>>;

/// Takes a program's name, the compiler's options and a source text, and may return the binary.
pub(super) type CompileElsewhere<'a> = dyn FnMut(&str, &CStr, &str) -> Option<Vec<u8>> + 'a;

/// The programs that have been made in one context.
pub struct ProgramStore<Recipe> {
    cache: Option<KernelCache>,
    /// A cache that cannot be written fails for every program, and one warning is enough.
    cache_warning: Once,
    device: DeviceInfo,
    programs: Mutex<HashMap<Recipe, Arc<ProgramSlot>>>,
}

impl<Recipe: Compilable> ProgramStore<Recipe> {
    pub fn new(device: &DeviceInfo, tuning: &Tuning) -> Self {
        let cache = tuning.cache.as_ref().map(|folder| KernelCache::new(folder, &device.to_string()));
        if let Some(cache) = &cache
            && tuning.clears_cache
        {
            cache.clear();
        }
        Self { cache, cache_warning: Once::new(), device: device.clone(), programs: Mutex::default() }
    }

    fn slot_of(&self, recipe: Recipe) -> Arc<ProgramSlot> {
        Arc::clone(lock(&self.programs).entry(recipe).or_default())
    }

    pub fn program(&self, context: &Context, recipe: Recipe) -> Result<Arc<Program>, Fault> {
        let slot = self.slot_of(recipe);
        let mut slot = lock(&slot);
        let program = slot.take().unwrap_or_else(|| self.load_or_build(context, recipe, &mut |_, _, _| None))?;
        *slot = Some(Ok(Arc::clone(&program)));
        Ok(program)
    }

    /// Makes a program before it is needed. If that fails, the queue that needs it gets the fault.
    pub(super) fn make_ahead(&self, context: &Context, recipe: Recipe, elsewhere: &mut CompileElsewhere) {
        let slot = self.slot_of(recipe);
        lock(&slot).get_or_insert_with(|| self.load_or_build(context, recipe, elsewhere));
    }

    fn load_or_build(
        &self,
        context: &Context,
        recipe: Recipe,
        elsewhere: &mut CompileElsewhere,
    ) -> Result<Arc<Program>, Fault> {
        let source = recipe.text();
        let entry = self.cache.as_ref().map(|cache| cache.entry(recipe.name(), recipe.options(), &source));
        if let Some(program) = entry.as_ref().and_then(|entry| load(context, recipe, entry)) {
            return Ok(Arc::new(program));
        }

        let start = Instant::now();
        let binary = elsewhere(recipe.name(), recipe.options(), &source);
        let (program, binary) = match binary.and_then(|binary| Some((from_binary(context, recipe, &binary)?, binary))) {
            Some((program, binary)) => (program, Some(binary)),
            None => (build(context, recipe, &source)?, None),
        };
        let place = if binary.is_some() { ", in a helper" } else { "" };
        log::debug!("Built {recipe:?} in {:.3} s{place}", start.elapsed().as_secs_f64());
        if let Some(entry) = entry
            && let Err(error) = entry.store(&binary.unwrap_or_else(|| program.binary().unwrap_or_default()))
        {
            self.cache_warning.call_once(|| {
                log::warn!("Cannot write {}, so the next run will compile again: {error}", entry.path.display());
            });
        }
        Ok(Arc::new(program))
    }

    /// Whether [`Self::program`] would answer at once.
    pub(super) fn has(&self, recipe: Recipe) -> bool {
        self.slot_of(recipe).try_lock().is_ok_and(|slot| slot.is_some())
    }
}

/// The kernels of one queue. Queues share no kernel, since a kernel holds its arguments.
pub struct KernelStore<Recipe> {
    /// The key is the program's recipe and the kernel's name.
    kernels: HashMap<(Recipe, &'static str), Kernel>,
    programs: Arc<ProgramStore<Recipe>>,
}

impl<Recipe: Compilable> KernelStore<Recipe> {
    pub fn new(programs: &Arc<ProgramStore<Recipe>>) -> Self {
        Self { kernels: HashMap::new(), programs: Arc::clone(programs) }
    }

    /// Returns a kernel, and compiles its program if need be.
    ///
    /// It fails with `GroupTooLarge` or `Spills` if the caller should try a smaller or leaner recipe. A device's own
    /// limits cannot say so beforehand, because it depends on how many registers the compiled kernel takes.
    pub fn kernel(&mut self, context: &Context, recipe: Recipe, name: &'static str) -> Result<&mut Kernel, Fault> {
        let kernel_slot = match self.kernels.entry((recipe, name)) {
            Occupied(known) => return Ok(known.into_mut()),
            Vacant(slot) => slot,
        };
        let kernel = context.kernel(&*self.programs.program(context, recipe)?, name)?;

        let device = &self.programs.device;
        let limits = context.kernel_limits(&kernel)?;
        if recipe.group_size() > limits.largest_group || limits.local_bytes > device.local_memory as u64 {
            return Err(Fault::GroupTooLarge { program: recipe.name(), group: recipe.group_size() });
        }
        if device.is_gpu && context.spilled_bytes(&kernel) > 0 && recipe.has_lean_variant() {
            return Err(Fault::Spills(recipe.name()));
        }
        Ok(kernel_slot.insert(kernel))
    }

    /// Call this whenever a buffer may have been replaced. See [`Kernel::forget_arguments`].
    pub fn forget_arguments(&mut self) {
        self.kernels.values_mut().for_each(Kernel::forget_arguments);
    }
}

fn from_binary(context: &Context, recipe: impl Compilable, binary: &[u8]) -> Option<Program> {
    context.program_from_binary(binary).ok().filter(|program| context.build(program, recipe.options()).is_ok())
}

/// Returns `None` if the program is not in the cache, or if its file is damaged or the driver refuses it.
fn load(context: &Context, recipe: impl Compilable, entry: &CacheEntry) -> Option<Program> {
    let binary = entry.load().ok()?;
    let program = binary.and_then(|binary| from_binary(context, recipe, &binary));
    if program.is_none() {
        log::info!("The cached {} kernel is damaged; rebuilding it", recipe.name());
    }
    program
}

/// Compiles source text. If that fails, the start of the compiler's log is shown, and its first error is the cause.
fn build(context: &Context, recipe: impl Compilable, source: &str) -> Result<Program, Fault> {
    let name = recipe.name();
    let program = context.program_from_source(source)?;
    let Err(fault) = context.build(&program, recipe.options()) else { return Ok(program) };

    let log = context.build_log(&program).unwrap_or_default();
    log::warn!("{fault} for the {name} kernel. Build log:");
    for line in log.trim_end().lines().take(LOG_LINES) {
        log::warn!("{line:.LINE_CHARACTERS$}");
    }
    let cause = match log.lines().find(|line| line.contains("error")) {
        Some(first_error) => format!("{:.LINE_CHARACTERS$}", first_error.trim()),
        None => fault.to_string(),
    };
    Err(Fault::Build { program: name, cause })
}
