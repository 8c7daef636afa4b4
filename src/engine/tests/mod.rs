//! The engine's tests form a chain of trust: planted signals test the reference, and the reference tests the screens.
//! This file has the helpers that they share.

mod coarse_pass;
mod injections;
mod rate_bundles;
mod screens;
mod shortcuts;

use std::sync::Arc;

use super::decide::{ALL_PERIODS, PlacedSignal, decide};
use super::{Backend, Engine, EngineBuilder, Sink, Statistics};
use crate::cancel::CancelToken;
use crate::format::samples::Depth;
use crate::format::unit::WorkUnit;
use crate::science::synth;
use crate::science::synth::Injection;
use crate::science::{Ledger, ScoreFloors, Search, Settings, UnitObservation};
use crate::screen::{Report, ScreenRequest};
use crate::testing::one_at_a_time;

/// How far from a threshold a planted value lies, as a share of it.
const TINY_SHARE: f64 = 5e-6;

fn builder(backend: Backend) -> EngineBuilder {
    Engine::builder().backend(backend).threads(2).kernel_cache(None)
}

fn engine(backend: Backend) -> Engine {
    builder(backend).build().unwrap()
}

fn unit(observation: &UnitObservation, settings: &Settings, depth: Depth, plants: &[Injection], seed: u64) -> WorkUnit {
    WorkUnit::new("test", observation, settings, depth, &synth::unit_samples(observation, plants, seed)).unwrap()
}

fn prepare(unit: &WorkUnit) -> Arc<Search> {
    super::prepare(&unit.spec, unit.samples())
}

/// Runs a whole search, which must meet no fault.
fn run(engine: &mut Engine, search: &Arc<Search>) -> (Ledger, Statistics) {
    let mut ledger = Ledger::default();
    let statistics = engine.first_worker().run(search, &mut ledger, &mut |_| (), &CancelToken::new()).unwrap();
    assert!(ledger.is_complete(&search.spec));
    assert_eq!(statistics.faults, 0);
    (ledger, statistics)
}

/// Decides every place of a search, and returns the signals that are reported or reach the floors.
fn reference_signals(search: &Search, floors: ScoreFloors) -> Vec<PlacedSignal> {
    let of_pair = |pair: usize| {
        let places = search.spec.places(search.spec.plan.pairs[pair]).map(|place| (place, ALL_PERIODS));
        decide(search, pair, places, floors, usize::MAX, &CancelToken::default()).signals
    };
    (0..search.spec.plan.pairs.len()).flat_map(of_pair).collect()
}

/// Screens the whole plan as one window.
fn screen(engine: &mut Engine, search: &Arc<Search>, floors: ScoreFloors) -> Report {
    let request = ScreenRequest::new(search, (0..search.spec.plan.pairs.len()).collect(), floors);
    let device = engine.first_worker().device.as_mut().unwrap();
    let cancel = &CancelToken::new();
    device.make_ready(cancel).unwrap();
    let report = device.submit(vec![request], cancel).wait(cancel).unwrap().reports.remove(0);
    assert!(!report.full && report.left_to_cpu.is_empty());
    report
}

/// Asserts that each screen names all that the reference finds at these floors, and returns that.
fn assert_named(engines: &mut [Engine], search: &Arc<Search>, floors: ScoreFloors) -> Vec<PlacedSignal> {
    let expected = reference_signals(search, floors);
    for engine in engines {
        let report = screen(engine, search, floors);
        for found @ PlacedSignal { position, signal } in &expected {
            let named = report.candidates.iter().find(|candidate| candidate.position == *position);
            let named = named.unwrap_or_else(|| panic!("not named: {found:?}"));
            assert!(named.score >= signal.score && named.may_report >= signal.is_reported, "{named:?} for {found:?}");
        }
    }
    expected
}

#[test]
fn the_self_test_has_every_kind_and_both_screens_pass() {
    let _turn = one_at_a_time();
    for backend in [Backend::Cpu, Backend::OpenCl] {
        let outcomes = engine(backend).first_worker().selftest().unwrap();
        let passed: Vec<_> = outcomes.into_iter().map(|(kind, outcome)| outcome.map(|()| kind).unwrap()).collect();
        assert_eq!(passed, crate::science::Kind::ALL);
    }
}
