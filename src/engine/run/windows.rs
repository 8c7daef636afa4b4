//! Screens the plan a window at a time, and confirms each window's candidates while the screen works on the next.

use std::ops::Range;
use std::time::Instant;

use super::in_flight::{InFlight, Submission, SubmittedWork};
use super::{SearchRun, WINDOW_GROWTH};
use crate::engine::Sink;
use crate::engine::coarse_bounds::CoarseBounds;
use crate::engine::device::{Device, TimedReports};
use crate::engine::device_thread::Pending;
use crate::engine::spot_check::{self, SpotCheckAnswers};
use crate::science::Kind;
use crate::screen::{Fault, Report, ScreenRequest, SpotChecks};

/// The screen is kept this many windows ahead, so that it works on while the host decides.
const WINDOWS_IN_FLIGHT: usize = 2;

#[derive(PartialEq)]
enum WindowOutcome {
    /// The sink has the window's signals.
    Confirmed,
    /// The window named too many places, and must be screened again in smaller parts.
    ScreenAgain,
}

impl<S: Sink> SearchRun<'_, S> {
    /// Screens all the pairs that the sink lacks. If it succeeds, all of the work has been checked.
    pub(super) fn screen_windows(&mut self, device: &mut Device) -> Result<(), Fault> {
        let mut bounds = if device.may_make_coarse_pass() {
            CoarseBounds::new(self.search, S::WANTS_BESTS)
        } else {
            CoarseBounds::disabled(self.search)
        };
        let mut in_flight = InFlight::starting_at(self.sink.pairs_done());
        loop {
            while self.needs_another_window(&in_flight) {
                self.submit_window(device, &mut in_flight, &mut bounds)?;
            }
            let Some(Submission { work, answer }) = in_flight.queue.pop_front() else {
                if self.checked_pairs == self.sink.pairs_done() {
                    return Ok(());
                }
                in_flight.queue.push_back(self.submit_check(device));
                continue;
            };
            match work {
                SubmittedWork::Check(probes) => self.judge_check(device, &probes, answer.wait(self.cancel)?)?,
                SubmittedWork::LikeliestSpectra => {
                    let report = answer.wait(self.cancel)?.into_last_report();
                    self.raise_hints(&report.candidates);
                }
                SubmittedWork::Window { pairs, spot_checks } => {
                    let report = self.await_window(&pairs, &spot_checks, &answer)?;
                    let outcome = self.confirm_window(pairs, report)?;
                    if outcome == WindowOutcome::ScreenAgain || self.sink.room(&self.search.spec) == 0 {
                        // What was submitted after this window is of no use now.
                        in_flight = InFlight::starting_at(self.sink.pairs_done());
                    }
                    if !device.needs_checks() {
                        self.commit();
                    }
                }
            }
        }
    }

    fn needs_another_window(&self, in_flight: &InFlight) -> bool {
        in_flight.window_count() < WINDOWS_IN_FLIGHT
            && in_flight.next_pair < self.search.spec.plan.pairs.len()
            && !self.sink.is_complete(&self.search.spec)
    }

    /// Submits the next window, and after it a probe check if one is due.
    fn submit_window(
        &mut self,
        device: &mut Device,
        in_flight: &mut InFlight,
        bounds: &mut CoarseBounds,
    ) -> Result<(), Fault> {
        let plan = &self.search.spec.plan;
        let budget = self.next_budget();
        let pairs = plan.within(in_flight.next_pair, budget);
        in_flight.next_pair = pairs.end;
        self.budget = WINDOW_GROWTH * budget;
        self.extend_coarse_bounds(device, in_flight, bounds, &pairs)?;

        let is_check_due = Instant::now() >= self.next_check || self.watcher.wants_commit();
        let is_last_window = pairs.end == plan.pairs.len();
        let is_before_check = device.needs_checks() && (is_last_window || (is_check_due && !in_flight.has_check()));
        let spot_checks = if device.needs_checks() {
            spot_check::draw(plan, &pairs, is_before_check, self.search.sample_power.to_bits())
        } else {
            SpotChecks::default()
        };

        let mut request = ScreenRequest { spot_checks: spot_checks.clone(), ..self.request(pairs.clone()) };
        let statistics = &mut self.statistics;
        self.pool.install(|| bounds.narrow(&mut request, statistics));
        let answer = device.submit(vec![request], self.cancel);
        in_flight.queue.push_back(Submission { work: SubmittedWork::Window { pairs, spot_checks }, answer });
        if is_before_check {
            in_flight.queue.push_back(self.submit_check(device));
        }
        Ok(())
    }

    /// Computes a window's spot checks while the screen works, and then returns its report if that passes them.
    fn await_window(
        &mut self,
        pairs: &Range<usize>,
        spot_checks: &SpotChecks,
        answer: &Pending<TimedReports>,
    ) -> Result<Report, Fault> {
        let search = self.search;
        let right_answers = self.pool.install(|| SpotCheckAnswers::compute(search, spot_checks));
        let timed = answer.wait(self.cancel)?;
        let time = timed.time;
        let report = timed.into_last_report();
        right_answers.judge(&report)?;
        self.note_speed(pairs, time);
        Ok(report)
    }

    fn confirm_window(&mut self, pairs: Range<usize>, report: Report) -> Result<WindowOutcome, Fault> {
        self.statistics.named += report.candidates.len();
        self.statistics.profile.merge(report.profile);
        for (kind, fft_len) in report.left_to_cpu {
            self.statistics.note_left_to_cpu(kind.name(), fft_len);
        }
        if !report.full {
            self.confirm(pairs.end, |confirmation| confirmation.decide_candidates(&report.candidates))?;
            return Ok(WindowOutcome::Confirmed);
        }

        // The list of candidates overflowed. Higher floors and a smaller window will name fewer.
        let old_floors = self.floors();
        self.raise_hints(&report.candidates);
        let new_floors = self.floors();
        self.budget = self.cost(&pairs) / WINDOW_GROWTH;
        let would_name_as_many = |kind: Kind| {
            new_floors.score[kind] == old_floors.score[kind]
                || old_floors.score[kind] > self.search.spec.report_score(kind)
        };
        if pairs.len() == 1 && Kind::ALL.into_iter().all(would_name_as_many) {
            // Neither can help, so the pair is decided whole.
            self.confirm(pairs.end, |confirmation| confirmation.decide_pairs(pairs))?;
            return Ok(WindowOutcome::Confirmed);
        }
        Ok(WindowOutcome::ScreenAgain)
    }
}
