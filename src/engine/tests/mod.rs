//! The chain of trust: planted signals test the reference, and the reference tests the screens.

mod injections;
mod screens;
mod shortcuts;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::decide::{ALL_PERIODS, Found, decide};
use super::{Backend, Engine, Options, Statistics};
use crate::science::{Bars, Ledger, PerKind, Search};
use crate::screen::opencl::DeviceChoice;
use crate::screen::{CAPACITY, Gate, Job, Report};

const OPENCL: Backend = Backend::OpenCl { choice: DeviceChoice::Best, required: true };

/// How close to a threshold a planted value lies.
const HAIR: f64 = 5e-6;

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

fn everything(search: &Search, bars: Bars) -> Vec<Found> {
    let of_pair = |pair: usize| {
        let places = search.places(search.plan.pairs[pair]).map(|place| (place, ALL_PERIODS));
        decide(search, pair, places, bars, usize::MAX, &Gate::default()).found
    };
    (0..search.plan.pairs.len()).flat_map(of_pair).collect()
}

/// One window over the whole plan.
fn screen(engine: &mut Engine, search: &Arc<Search>, bars: Bars) -> Report {
    let pairs = 0..search.plan.pairs.len();
    let job = Job { search: Arc::clone(search), pairs, kinds: PerKind([true; 5]), bars, capacity: CAPACITY };
    let device = engine.device.as_mut().unwrap();
    device.make_ready().unwrap();
    let report = device.station().submit(vec![job]).wait().unwrap().0.remove(0);
    assert!(!report.full && report.left_to_cpu.is_empty());
    report
}

/// Asserts that each screen names all that the reference finds at these bars, and returns that.
fn assert_named(engines: &mut [Engine], search: &Arc<Search>, bars: Bars) -> Vec<Found> {
    let expected = everything(search, bars);
    for engine in engines {
        let report = screen(engine, search, bars);
        for found in &expected {
            let named = report.candidates.iter().find(|candidate| candidate.position() == found.position());
            let named = named.unwrap_or_else(|| panic!("not named: {found:?}"));
            assert!(
                named.score >= found.finding.score && named.may_report >= found.finding.reported,
                "{named:?} for {found:?}"
            );
        }
    }
    expected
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
