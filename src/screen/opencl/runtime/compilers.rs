//! Makes programs before they are needed, on several threads, since a driver compiles each on one core. Where it
//! can, each thread has a helper process do the compiling.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::ffi::CStr;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use super::api::Context;
use super::cache::KernelCache;
use super::devices::DeviceInfo;
use super::helper::CompileHelper;
use super::opened::OpenedDevice;
use super::programs::Compilable;
use super::tuning::Tuning;
use crate::screen::ReadySignal;
use crate::system::lock;

/// Drivers' compilers need much stack.
const STACK_BYTES: usize = 16 << 20;

/// A helper opens a context, which takes up to a quarter of this from the device.
const DEVICE_BYTES_PER_THREAD: usize = 2 << 30;

/// Each program waits with a share in the signal of the work that needs it.
type WaitingPrograms<Recipe> = Mutex<VecDeque<(Recipe, Arc<ReadySignal>)>>;

/// Dropping this waits for the programs that have been begun, because a driver may crash if it is unloaded under them.
pub struct Compilers<Recipe> {
    waiting: Arc<WaitingPrograms<Recipe>>,
    threads: Vec<JoinHandle<()>>,
    /// The helpers that were started early, until the first programs are asked for.
    early_helpers: Vec<CompileHelper>,
}

impl<Recipe> Default for Compilers<Recipe> {
    fn default() -> Self {
        Self { waiting: Arc::default(), threads: Vec::new(), early_helpers: Vec::new() }
    }
}

impl<Recipe: Compilable + Send + Sync + 'static> Compilers<Recipe> {
    /// Starts helpers if the device is a GPU that has nothing in the cache. A helper needs much of a second to open
    /// the device, which it can then do at the same time as this process.
    pub fn with_early_helpers(device: &DeviceInfo, tuning: &Tuning) -> Self {
        let mut compilers = Self::default();
        let count = tuning.early_helpers.min(device.memory / DEVICE_BYTES_PER_THREAD);
        let is_empty = |folder: &PathBuf| KernelCache::new(folder, &device.to_string()).is_empty();
        if device.is_gpu && count > 1 && tuning.cache.as_ref().is_none_or(is_empty) {
            compilers.early_helpers.extend((0..count).map_while(|_| start_helper(device, tuning)));
        }
        compilers
    }

    /// Begins to make those of some programs that the device lacks, the slowest first. `ready` is dropped once all are made.
    pub fn start(
        &mut self,
        device: &OpenedDevice<Recipe>,
        recipes: &[Recipe],
        most_threads: usize,
        ready: ReadySignal,
    ) {
        let is_missing =
            |&(index, &recipe): &(usize, &Recipe)| !recipes[..index].contains(&recipe) && !device.programs.has(recipe);
        let mut missing = Vec::from_iter(recipes.iter().enumerate().filter(is_missing).map(|(_, &recipe)| recipe));
        missing.sort_by_key(|recipe| Reverse(recipe.compiling_effort()));
        let ready = Arc::new(ready);
        lock(&self.waiting).extend(missing.iter().map(|&recipe| (recipe, Arc::clone(&ready))));

        let most_threads = most_threads.min(device.info.memory / DEVICE_BYTES_PER_THREAD);
        self.threads.retain(|thread| !thread.is_finished());
        // A thread that is still counted may be about to end, so one is always started.
        let new_threads = missing.len().min(most_threads.saturating_sub(self.threads.len()).max(1));
        let mut early_helpers = std::mem::take(&mut self.early_helpers);
        for _ in 0..new_threads {
            let (device, waiting) = (device.clone(), Arc::clone(&self.waiting));
            let helper = early_helpers.pop();
            // A single thread may mean that there is no memory for a second process.
            let compile = move || compile_waiting(&device, &waiting, helper, most_threads > 1);
            self.threads.extend(thread::Builder::new().name("compiler".into()).stack_size(STACK_BYTES).spawn(compile));
        }
        if self.threads.is_empty() {
            lock(&self.waiting).clear();
        }
    }
}

fn note_failure(error: &io::Error) {
    log::debug!("A compiling helper has failed: {error}");
}

fn start_helper(device: &DeviceInfo, tuning: &Tuning) -> Option<CompileHelper> {
    let command = tuning.helper_command.as_ref()?;
    CompileHelper::start(command, device, tuning.cache.as_deref()).inspect_err(note_failure).ok()
}

fn compile_waiting<Recipe: Compilable>(
    device: &OpenedDevice<Recipe>,
    waiting: &WaitingPrograms<Recipe>,
    mut helper: Option<CompileHelper>,
    mut may_start_helper: bool,
) {
    // Without a queue nothing is made, and the screen then meets the same fault itself.
    let context = Context::with_new_queue(&device.context);
    // If there is no helper yet, one is started for the first program that is not in the cache. It is given up if it fails.
    let mut in_helper = |name: &str, options: &CStr, source: &str| {
        if std::mem::take(&mut may_start_helper) && helper.is_none() {
            helper = start_helper(&device.info, &device.tuning);
        }
        let mut working = helper.take()?;
        let binary = working.compile(name, options, source).inspect_err(note_failure).ok()?;
        helper = Some(working);
        Some(binary)
    };
    for (recipe, _ready) in std::iter::from_fn(|| lock(waiting).pop_front()) {
        context.iter().for_each(|context| device.programs.make_ahead(context, recipe, &mut in_helper));
    }
}

impl<Recipe> Drop for Compilers<Recipe> {
    fn drop(&mut self) {
        lock(&self.waiting).clear();
        self.threads.drain(..).for_each(|thread| _ = thread.join());
    }
}
