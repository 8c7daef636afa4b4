//! Turns the results that hosts have sent into the hits of a campaign's jobs.
//!
//! No result is trusted. Each of its findings is computed again from the unit's samples, which is cheap once its place
//! is known. Tones are also confirmed and measured here, since a host only screens for them.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::ThreadPool;

use super::findings::{rate_bests_of, tile_hit_of, untrue_finding};
use super::inbox::{ReceivedFile, files_by_unit};
use super::names::{CampaignNames, read_record};
use super::task::{CampaignTask, UnitContent};
use crate::cancel::CancelToken;
use crate::engine::tones::candidates_at;
use crate::error::Error;
use crate::format::campaign::CampaignResult;
use crate::format::saved::campaign_v1::SubbandV1;
use crate::format::saved::campaign_v2::{CampaignV2, PartV2};
use crate::format::saved::search_v3::{HitV3, JobV3};
use crate::format::saved::{Fingerprint, Saved};
use crate::model::Hit;
use crate::monitor::Monitor;
use crate::pipeline::collect::{Coverage, Gathered, Problem};
use crate::pipeline::finished_jobs::Finished;
use crate::pipeline::job::{Job, JobOutcome, SubbandId, TileId};
use crate::pipeline::manifest::restore_search;
use crate::pipeline::plan::SearchPlan;
use crate::pipeline::saved::{restore_hits, restore_outcome};
use crate::pipeline::tile::place_in_recording;
use crate::pipeline::tones::{ReadySubband, outcome_of, whiten_on_host};

enum Judgement {
    /// The result is true, and this is its job's outcome.
    True(JobOutcome),
    /// This says what is wrong with the result.
    Untrue(String),
}

/// A job that was sent out as a unit, with what the campaign's record says of it.
struct SentUnit {
    number: usize,
    job: Job,
    digest: Fingerprint,
    /// The bursts, the blind regions and the carriers were found when the recording was split.
    known: JobV3,
    carriers: Vec<HitV3>,
}

struct Gatherer<'a> {
    plan: &'a SearchPlan,
    names: CampaignNames,
    pool: &'a ThreadPool,
    cancel: &'a CancelToken,
}

/// `folder` is the campaign's, and `results` are files of results, or folders with such files.
pub fn gather(
    folder: &Path,
    results: &[PathBuf],
    memory: usize,
    pool: &ThreadPool,
    monitor: &Monitor,
) -> Result<Gathered, Error> {
    let cancel = &monitor.cancel;
    let CampaignV2 { id, manifest, parts: records } =
        read_record(folder)?.ok_or_else(|| Error::about(folder)("it holds no campaign"))?;
    let restored = restore_search(&manifest, memory, pool, cancel)?;
    let plan = &restored.plan;
    let gatherer = Gatherer { plan, names: CampaignNames::new(folder, &manifest, &id), pool, cancel };
    let mut coverage = Coverage::new("units");
    let mut finished = Finished::new(memory);
    let mut files = files_by_unit(results, &gatherer.names, &records, &mut coverage, cancel)?;

    let job_count = records.len();
    for (number, (job, record)) in plan.jobs().zip(records).enumerate() {
        // A tile without any power has no unit.
        let PartV2 { digest: Some(digest), known, lines: carriers } = record else { continue };
        cancel.check()?;
        let unit = SentUnit { number, job, digest, known, carriers };
        let outcome =
            gatherer.outcome_of_best_result(&unit, files.remove(&number).unwrap_or_default(), &mut coverage)?;
        coverage.count(&gatherer.names.unit(number), plan.cost_of(job), outcome.is_some(), Some(plan.extent_of(job)));
        if let Some(outcome) = outcome {
            finished.add(job, outcome);
        }
        monitor.progress((number + 1) as f64 / job_count as f64);
    }
    Ok(Gathered { restored, manifest, finished, coverage })
}

impl Gatherer<'_> {
    /// Takes the fullest true result of a unit, and notes what is wrong with the others. A host can leave a finding out
    /// but cannot make one up, so of two true results the fuller is the better.
    fn outcome_of_best_result(
        &self,
        unit: &SentUnit,
        mut files: Vec<ReceivedFile>,
        coverage: &mut Coverage,
    ) -> Result<Option<JobOutcome>, Error> {
        files.sort_by(|a, b| (Reverse(a.finding_count), &a.path).cmp(&(Reverse(b.finding_count), &b.path)));
        let mut files = files.into_iter();
        while let Some(ReceivedFile { path, .. }) = files.next() {
            let result = CampaignResult::read(&path)?;
            match self.judge(unit, &result)? {
                Judgement::Untrue(cause) => coverage.note(Problem::Untrue, &path.display(), &cause),
                Judgement::True(outcome) => {
                    note_unused_results(files, &result, coverage)?;
                    return Ok(Some(outcome));
                }
            }
        }
        Ok(None)
    }

    fn judge(&self, unit: &SentUnit, result: &CampaignResult) -> Result<Judgement, Error> {
        match unit.job {
            Job::Tones(id) => self.judge_tones(unit, id, result),
            Job::Tile(tile) => self.judge_tile(unit, tile, result),
        }
    }

    /// Confirms and measures the tones at the drift rates that the result names.
    fn judge_tones(&self, unit: &SentUnit, id: SubbandId, result: &CampaignResult) -> Result<Judgement, Error> {
        let mut known = restore_outcome(unit.known.clone(), self.plan, unit.job);
        let Some(tones) = self.plan.voltage_tones().filter(|_| !result.findings.is_empty()) else {
            known.hits.extend(self.restore(unit, &unit.carriers));
            return Ok(Judgement::True(known));
        };
        let kept_path = self.names.kept_path(unit.number);
        let kept = load_kept_subband(&kept_path, &unit.digest)?;
        self.pool.install(|| {
            let pieces_of = |polarisation: usize| Ok(bytemuck::pod_collect_to_vec(&kept.pieces[polarisation]).into());
            let ready = ReadySubband::flattened(tones, id, kept.power, pieces_of, &whiten_on_host)
                .map_err(Error::reading(&kept_path))?;
            // Another release may flatten differently, so the unit's own samples decide.
            let UnitContent::Tones(subband) = self.open(unit)?.content else {
                return Err(Error::about(&self.names.unit_path(unit.number))("it is no unit for tones"));
            };
            let candidates = match rate_bests_of(&result.findings) {
                Ok(bests) => candidates_at(&subband, &bests, self.cancel)?,
                Err(untrue_index) => Err(untrue_index),
            };
            let ready = ReadySubband { subband: Arc::new(subband), known, ..ready };
            Ok(match candidates {
                Ok(candidates) => {
                    Judgement::True(outcome_of(tones, &self.plan.recording, ready, &candidates, self.cancel)?)
                }
                Err(untrue_index) => Judgement::Untrue(untrue_finding(untrue_index)),
            })
        })
    }

    fn judge_tile(&self, unit: &SentUnit, tile: TileId, result: &CampaignResult) -> Result<Judgement, Error> {
        if !result.findings.is_empty()
            && let Some(flaw) = self.pool.install(|| self.open(unit)?.flaw_in(result, self.cancel))?
        {
            return Ok(Judgement::Untrue(flaw));
        }
        let origin = self.plan.origin_of(unit.job);
        let rate = self.plan.specs[tile.tiling].sample_rate;
        let carriers = self.restore(unit, &unit.carriers);
        let found = result.findings.iter().filter_map(|finding| tile_hit_of(finding, rate, &origin, &carriers));
        let hits = place_in_recording(self.plan, tile, found.map(|found| found.hit));
        Ok(Judgement::True(Vec::from_iter(hits.chain(self.restore(unit, &unit.known.hits))).into()))
    }

    fn restore(&self, unit: &SentUnit, saved: &[HitV3]) -> Vec<Hit> {
        restore_hits(saved.to_vec(), self.plan, unit.job)
    }

    /// Call it within a thread pool.
    fn open(&self, unit: &SentUnit) -> Result<CampaignTask, Error> {
        let path = self.names.unit_path(unit.number);
        let task = CampaignTask::open(&path)?;
        if task.digest != unit.digest {
            return Err(Error::about(&path)(
                "it is not the unit that was sent; splitting the recording again restores it",
            ));
        }
        Ok(task)
    }
}

fn note_unused_results(
    files: impl Iterator<Item = ReceivedFile>,
    taken: &CampaignResult,
    coverage: &mut Coverage,
) -> Result<(), Error> {
    for ReceivedFile { path, .. } in files {
        if CampaignResult::read(&path)? == *taken {
            coverage.note(Problem::Duplicated, &path.display(), "");
        } else {
            coverage.note(Problem::Disputed, &path.display(), "another result has more, or other findings");
        }
    }
    Ok(())
}

fn load_kept_subband(path: &Path, digest: &Fingerprint) -> Result<SubbandV1, Error> {
    let problem = match SubbandV1::load(path, digest) {
        Ok(Some(kept)) => return Ok(kept),
        Ok(None) => "is missing".into(),
        Err(problem) => problem.to_string(),
    };
    Err(Error::about(path)(format!("it {problem}; splitting the recording again restores it")))
}
