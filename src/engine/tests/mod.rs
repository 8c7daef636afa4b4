//! The chain of trust: planted signals test the reference, and the reference tests the screens.

mod injections;
mod screens;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{Backend, Engine, Options, Statistics};
use crate::science::{Ledger, Search};
use crate::screen::opencl::DeviceChoice;

const OPENCL: Backend = Backend::OpenCl { choice: DeviceChoice::Best, required: true };

/// PoCL crashes when contexts of one process compile at the same time.
fn one_at_a_time() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

fn engine(backend: Backend) -> Engine {
    Engine::start(&Options { threads: 2, ..Options::new(backend) }, &Arc::default()).unwrap()
}

fn run(engine: &mut Engine, search: &Arc<Search>) -> (Ledger, Statistics) {
    let mut ledger = Ledger::default();
    let statistics = engine.run(search, &mut ledger, &mut ()).unwrap();
    assert!(ledger.is_complete(search));
    assert_eq!(statistics.faults, 0);
    (ledger, statistics)
}

#[test]
fn the_self_test_has_every_kind_and_both_screens_pass() {
    let _turn = one_at_a_time();
    for backend in [Backend::Cpu, OPENCL] {
        let outcomes = engine(backend).selftest().unwrap();
        let passed: Vec<_> = outcomes.into_iter().map(|(kind, outcome)| outcome.map(|()| kind).unwrap()).collect();
        assert_eq!(passed, crate::science::Kind::ALL);
    }
}
