//! Makes programs before they are needed, on several threads, since a driver compiles each on one core. Where it
//! can, each thread has a helper process do the compiling.

use std::collections::VecDeque;
use std::ffi::CStr;
use std::io;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use super::api::Context;
use super::helper::CompileHelper;
use super::opened::OpenedDevice;
use super::programs::Compilable;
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
}

impl<Recipe> Default for Compilers<Recipe> {
    fn default() -> Self {
        Self { waiting: Arc::default(), threads: Vec::new() }
    }
}

impl<Recipe: Compilable + Send + Sync + 'static> Compilers<Recipe> {
    /// Begins to make those of some programs that the device lacks, in their order. `ready` is dropped once all are made.
    pub fn start(
        &mut self,
        device: &OpenedDevice<Recipe>,
        recipes: &[Recipe],
        most_threads: usize,
        ready: ReadySignal,
    ) {
        let is_missing =
            |&(index, &recipe): &(usize, &Recipe)| !recipes[..index].contains(&recipe) && !device.programs.has(recipe);
        let missing = Vec::from_iter(recipes.iter().enumerate().filter(is_missing).map(|(_, &recipe)| recipe));
        let ready = Arc::new(ready);
        lock(&self.waiting).extend(missing.iter().map(|&recipe| (recipe, Arc::clone(&ready))));

        let most_threads = most_threads.min(device.info.memory / DEVICE_BYTES_PER_THREAD);
        self.threads.retain(|thread| !thread.is_finished());
        // A thread that is still counted may be about to end, so one is always started.
        let new_threads = missing.len().min(most_threads.saturating_sub(self.threads.len()).max(1));
        for _ in 0..new_threads {
            let (device, waiting) = (device.clone(), Arc::clone(&self.waiting));
            // A single thread may mean that there is no memory for a second process.
            let compile = move || compile_waiting(&device, &waiting, most_threads > 1);
            self.threads.extend(thread::Builder::new().name("compiler".into()).stack_size(STACK_BYTES).spawn(compile));
        }
        if self.threads.is_empty() {
            lock(&self.waiting).clear();
        }
    }
}

fn compile_waiting<Recipe: Compilable>(
    device: &OpenedDevice<Recipe>,
    waiting: &WaitingPrograms<Recipe>,
    may_have_helper: bool,
) {
    // Without a queue nothing is made, and the screen then meets the same fault itself.
    let context = Context::with_new_queue(&device.context);
    // The helper is started for the first program that is not in the cache, and is given up if it fails.
    let mut command = device.tuning.helper_command.as_ref().filter(|_| may_have_helper);
    let mut helper = None;
    let mut in_helper = |name: &str, options: &CStr, source: &str| {
        let give_up = |error: &io::Error| log::debug!("A compiling helper has failed: {error}");
        let start = |command| {
            CompileHelper::start(command, &device.info, device.tuning.cache.as_deref()).inspect_err(give_up).ok()
        };
        let mut working = command.take().and_then(start).or(helper.take())?;
        let binary = working.compile(name, options, source).inspect_err(give_up).ok()?;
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
