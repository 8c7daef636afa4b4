//! Threads that take items from one producer, and stop together.

use std::sync::mpsc::sync_channel;
use std::sync::{Arc, Mutex};
use std::thread;

use crate::cancel::CancelToken;
use crate::error::Error;
use crate::system::lock;

/// Waits until an item is taken, or has a place in the queue.
pub type HandOver<'a, Item> = &'a (dyn Fn(Item) -> Result<(), Error> + Sync);

/// Waits for an item. None after the last.
pub type Next<'a, Item> = &'a (dyn Fn() -> Option<Item> + Sync);

/// `produce` runs on this thread, up to `lead` items ahead, and `serve` on one for each of the `hands`. An error
/// on either side cancels the rest through `cancel`, and is the one that is returned.
pub fn fan_out<Hand: Send, Item: Send>(
    hands: impl IntoIterator<Item = Hand>,
    lead: usize,
    cancel: &CancelToken,
    produce: impl FnOnce(HandOver<Item>) -> Result<(), Error>,
    serve: impl Fn(Hand, Next<Item>) -> Result<(), Error> + Sync,
) -> Result<(), Error> {
    let (sender, receiver) = sync_channel(lead);
    // The last hand to leave drops the queue, which ends a send that is waiting.
    let (queue, serve) = (Arc::new(Mutex::new(receiver)), &serve);
    thread::scope(|scope| {
        let spawn = |hand| {
            let queue = Arc::clone(&queue);
            let work = move || serve(hand, &|| lock(&queue).recv().ok()).inspect_err(|_| cancel.cancel());
            thread::Builder::new().name("worker".into()).spawn_scoped(scope, work)
        };
        let threads: Vec<_> = hands.into_iter().map(spawn).collect();
        drop(queue);
        let produced =
            produce(&|item| sender.send(item).map_err(|_| Error::Cancelled)).inspect_err(|_| cancel.cancel());
        drop(sender);
        first_error(threads, produced)
    })
}

type Spawned<'scope> = std::io::Result<thread::ScopedJoinHandle<'scope, Result<(), Error>>>;

/// Waits for threads that cancel each other when they fail, and gives the failure that started it.
pub fn first_error<'scope>(
    threads: impl IntoIterator<Item = Spawned<'scope>>,
    own: Result<(), Error>,
) -> Result<(), Error> {
    let joined = threads.into_iter().map(|thread| {
        let thread = thread.map_err(|error| Error::Threads(error.to_string()))?;
        thread.join().unwrap_or_else(|_| Err(Error::Threads("one ended unexpectedly".into())))
    });
    joined
        .chain([own])
        .filter_map(Result::err)
        .min_by_key(|error| matches!(error, Error::Cancelled))
        .map_or(Ok(()), Err)
}
