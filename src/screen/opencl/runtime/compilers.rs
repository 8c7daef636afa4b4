//! Makes programs before they are needed, on several threads, since a driver compiles each on one core.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use super::api::Context;
use super::opened::OpenedDevice;
use super::programs::Compilable;
use crate::screen::ReadySignal;
use crate::system::lock;

/// Drivers' compilers need much stack.
const STACK_BYTES: usize = 16 << 20;

/// Each program waits with a share in the signal of the work that needs it.
type WaitingPrograms<Recipe> = Mutex<VecDeque<(Recipe, Arc<ReadySignal>)>>;

/// Dropping this waits for the programs that have been begun, because a driver may crash if the process exits under it.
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

        self.threads.retain(|thread| !thread.is_finished());
        // A thread that is still counted may be about to end, so one is always started.
        for _ in 0..missing.len().min(most_threads.saturating_sub(self.threads.len()).max(1)) {
            let (device, waiting) = (device.clone(), Arc::clone(&self.waiting));
            let compile = move || {
                // Without a queue nothing is made, and the screen then meets the same fault itself.
                let context = Context::with_new_queue(&device.context);
                for (recipe, _ready) in std::iter::from_fn(|| lock(&waiting).pop_front()) {
                    context.iter().for_each(|context| device.programs.make_ahead(context, recipe));
                }
            };
            self.threads.extend(thread::Builder::new().name("compiler".into()).stack_size(STACK_BYTES).spawn(compile));
        }
        if self.threads.is_empty() {
            lock(&self.waiting).clear();
        }
    }
}

impl<Recipe> Drop for Compilers<Recipe> {
    fn drop(&mut self) {
        lock(&self.waiting).clear();
        self.threads.drain(..).for_each(|thread| _ = thread.join());
    }
}
