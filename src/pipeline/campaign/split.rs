//! Splits a planned search into a campaign: a unit for each job, a table of the units, and the project's record.
//!
//! The cheap stages are done here: blanking, channelising and flattening. What they find, the bursts and the strong
//! carriers, goes into the record. Splitting the same recording again restores units that were lost.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use rayon::prelude::*;

use super::names::{CampaignNames, KEPT, RECORD, UNIT_TABLE, read_record};
use super::task::{describe_tile, describe_tones};
use crate::engine::tones::ToneCandidates;
use crate::error::Error;
use crate::format::campaign::{UnitHeader, UnitWork};
use crate::format::saved::campaign_v1::SubbandV1;
use crate::format::saved::campaign_v2::{CAMPAIGN_OWNER, CampaignV2, PartV2};
use crate::format::saved::{Fingerprint, Saved};
use crate::model::Hit;
use crate::monitor::Monitor;
use crate::pipeline::cutter::Cutter;
use crate::pipeline::job::{Job, JobExtent, JobOutcome};
use crate::pipeline::manifest::{have_one_plan, manifest, revision_of};
use crate::pipeline::plan::SearchPlan;
use crate::pipeline::preface::Preface;
use crate::pipeline::saved::{freeze_hit, freeze_outcome};
use crate::pipeline::tile::ConditionedTile;
use crate::pipeline::tones::{
    ReadySubband, StoreMaker, SubbandStore, ToneBudget, TonePlan, outcome_of, whiten_on_host,
};
use crate::pipeline::{RecordingSearch, fingerprint};
use crate::report::tables;
use crate::report::tables::Field;
use crate::system::output;
use crate::system::output_folder::{OutputFolder, OutputNames};

const OUTPUTS: OutputNames = OutputNames { record: ".multibeam-campaign", files: &[UNIT_TABLE], link: None };

const COLUMNS: [&str; 9] =
    ["name", "kind", "operations", "bytes", "memory_bytes", "start_s", "end_s", "low_hz", "high_hz"];

/// The memory of a task on one CPU thread: a fixed part, and a part for each byte of its unit. That is about half as
/// much again as tasks were measured to take.
const HOST_BYTES: usize = 32 << 20;
const HOST_BYTES_PER_TILE_BYTE: usize = 10;
const HOST_BYTES_PER_SUBBAND_BYTE: usize = 16;

/// How much was written.
pub struct Totals {
    pub units: usize,
    pub bytes: usize,
}

struct UnitFile {
    digest: Fingerprint,
    bytes: usize,
}

/// A job that has been split off.
struct SplitJob {
    /// What the campaign's record keeps of it.
    record: PartV2,
    /// This is 0 for a tile without any power, which gets no unit.
    unit_bytes: usize,
}

impl SplitJob {
    fn new(unit: UnitFile, known: &JobOutcome, carriers: &[Hit]) -> Self {
        let lines = carriers.iter().map(freeze_hit).collect();
        let record = PartV2 { digest: Some(unit.digest), known: freeze_outcome(known), lines };
        Self { record, unit_bytes: unit.bytes }
    }

    fn without_unit() -> Self {
        Self { record: PartV2::default(), unit_bytes: 0 }
    }
}

struct Splitter<'a> {
    plan: &'a SearchPlan,
    cutter: &'a Cutter,
    names: CampaignNames,
    /// The records of the same campaign's jobs, if it was split before and hosts may have its units.
    earlier: Option<&'a [PartV2]>,
    monitor: &'a Monitor<'a>,
    job_count: usize,
    /// The jobs that are done, in the plan's order. A job's index here is the number of its unit.
    done: Vec<SplitJob>,
}

pub fn split(search: &RecordingSearch, folder: &Path, monitor: &Monitor) -> Result<Totals, Error> {
    let RecordingSearch { plan, cutter, budget, .. } = search;
    let recording = &plan.recording;
    if recording.filterbank().is_some() {
        return Err(Error::about(&recording.path)(
            "a filterbank takes longer to send than to search; use shards for it",
        ));
    }
    let mut outputs = OutputFolder::claim(folder, &OUTPUTS, &recording.paths())?;
    let revision = recording.revision(true, &cutter.pool, &monitor.cancel)?;
    let manifest = manifest(plan, &Preface::new(plan, &cutter.pool, &monitor.cancel)?, &revision)?;
    let earlier = read_record(folder)?;
    let is_another = |earlier: &CampaignV2| {
        !have_one_plan(&earlier.manifest, &manifest) || revision_of(&earlier.manifest).matches(&revision) == Some(false)
    };
    if earlier.as_ref().is_some_and(is_another) {
        return Err(Error::about(folder)("it holds another campaign; choose another folder"));
    }
    let id = earlier.as_ref().map_or(fingerprint::of_revision(manifest.fingerprint, &revision), |earlier| earlier.id);
    fs::create_dir_all(folder.join(KEPT)).map_err(Error::writing(folder))?;

    let job_count = plan.jobs().count();
    let mut splitter = Splitter {
        plan,
        cutter,
        names: CampaignNames::new(folder, earlier.as_ref().map_or(&manifest, |earlier| &earlier.manifest), &id),
        earlier: earlier.as_ref().map(|earlier| &*earlier.parts),
        monitor,
        job_count,
        done: Vec::with_capacity(job_count),
    };
    if let (Some(tones), Some(budget)) = (plan.voltage_tones(), &budget.voltage_tones) {
        splitter.split_subbands(tones, budget)?;
    }
    splitter.split_tiles()?;

    let unit_table = outputs.draft(UNIT_TABLE, |out| splitter.write_unit_table(out))?;
    outputs.commit(vec![unit_table], None, None)?;
    let jobs = splitter.done;
    let totals = Totals {
        units: jobs.iter().filter(|job| job.unit_bytes > 0).count(),
        bytes: jobs.iter().map(|job| job.unit_bytes).sum(),
    };
    if earlier.is_none() {
        let record = CampaignV2 { id, manifest, parts: jobs.into_iter().map(|job| job.record).collect() };
        output::write(&folder.join(RECORD), |out| CampaignV2::write(out, &CAMPAIGN_OWNER, &record))?;
    }
    Ok(totals)
}

impl Splitter<'_> {
    fn split_subbands(&mut self, tones: &TonePlan, budget: &ToneBudget) -> Result<(), Error> {
        let Self { plan, cutter, monitor, .. } = *self;
        let folder = self.names.folder.clone();
        let scratch_folder = budget.uses_scratch_file.then_some(folder.as_path());
        let maker = StoreMaker {
            plan: tones,
            recording: &plan.recording.path,
            scratch_folder,
            cutter: Default::default(),
            pool: &cutter.pool,
            cancel: &monitor.cancel,
        };
        for (index, stretch) in tones.stretches.iter().enumerate().filter(|(_, stretch)| !stretch.wanted.is_empty()) {
            let (store, _) = maker.cut(index, stretch.wanted.clone())?;
            if store.has_bad_samples {
                plan.recording.warn_of_bad_samples();
            }
            let first_number = self.done.len();
            for slots in Vec::from_iter(0..store.subbands.len()).chunks(budget.deciders) {
                monitor.cancel.check()?;
                let split = |&slot: &usize| self.split_subband(tones, &store, slot, first_number + slot);
                for job in cutter.pool.install(|| slots.par_iter().map(split).collect::<Result<Vec<_>, _>>())? {
                    self.add(job);
                }
            }
        }
        Ok(())
    }

    /// Writes the unit of the subband in a store's `slot`, and keeps its unflattened samples for measuring tones later.
    fn split_subband(
        &self,
        tones: &TonePlan,
        store: &SubbandStore,
        slot: usize,
        number: usize,
    ) -> Result<SplitJob, Error> {
        let recording = &self.plan.recording;
        let mut ready = ReadySubband::new(tones, recording, store, slot, &whiten_on_host)
            .map_err(Error::reading(&self.names.folder))?;
        let unit =
            self.write_unit(number, describe_tones(&ready.subband), bytemuck::cast_slice(&ready.subband.samples))?;

        let kept_path = self.names.kept_path(number);
        output::write(&kept_path, |out| {
            write_kept_subband(out, store, slot, ready.subband.polarisations, &unit.digest)
        })?;

        // Without its bursts and without candidates, a subband's hits are the carriers that flattening has subtracted.
        let known = std::mem::take(&mut ready.known);
        let carriers = outcome_of(tones, recording, ready, &ToneCandidates::NONE, &self.monitor.cancel)?.hits;
        Ok(SplitJob::new(unit, &known, &carriers))
    }

    fn split_tiles(&mut self) -> Result<(), Error> {
        let Self { plan, cutter, monitor, .. } = *self;
        cutter.cut(plan, &Vec::from_iter(plan.tiles()), true, &monitor.cancel, |raw| {
            let job = match cutter.pool.install(|| ConditionedTile::new(plan, raw)) {
                Some(ConditionedTile { tile, samples, carriers, bursts }) => {
                    let band = plan.tilings[tile.tiling].band(tile.subband);
                    let work = describe_tile(&plan.specs[tile.tiling], band, &plan.options, &carriers);
                    let unit = self.write_unit(self.done.len(), work, bytemuck::cast_slice(&samples))?;
                    SplitJob::new(unit, &bursts.into(), &carriers)
                }
                None => SplitJob::without_unit(),
            };
            self.add(job);
            Ok(())
        })
    }

    fn add(&mut self, job: SplitJob) {
        self.done.push(job);
        self.monitor.progress(self.done.len() as f64 / self.job_count as f64);
    }

    /// Refuses to write a unit that differs from the one that hosts may already have.
    fn write_unit(&self, number: usize, work: UnitWork, samples: &[u8]) -> Result<UnitFile, Error> {
        let header = UnitHeader { name: self.names.unit(number), campaign: self.names.campaign.clone(), work };
        let path = self.names.unit_path(number);
        let (bytes, digest) = header.with_samples(samples).map_err(Error::writing(&path))?;
        if self.earlier.is_some_and(|records| records.get(number).and_then(|record| record.digest) != Some(digest)) {
            return Err(Error::about(&self.names.folder)(
                "its units were made from other samples, by another release, or on another kind of processor; choose another folder",
            ));
        }
        output::write(&path, |out| out.write_all(&bytes))?;
        Ok(UnitFile { digest, bytes: bytes.len() })
    }

    fn write_unit_table(&self, out: &mut dyn Write) -> io::Result<()> {
        let jobs = self.plan.jobs().zip(&self.done).enumerate();
        let rows = jobs.filter(|(_, (_, done))| done.unit_bytes > 0).map(|(number, (job, done))| {
            let texts = [self.names.unit(number), job.kind_name().into()].map(Field::Text);
            let operations = self.plan.cost_of(job).ceil() as usize;
            let per_byte =
                if matches!(job, Job::Tile(_)) { HOST_BYTES_PER_TILE_BYTE } else { HOST_BYTES_PER_SUBBAND_BYTE };
            let memory_bytes = HOST_BYTES + per_byte * done.unit_bytes;
            let counts = [operations, done.unit_bytes, memory_bytes].map(Field::Count);
            let JobExtent { start_s, end_s, low_hz, high_hz } = self.plan.extent_of(job);
            let extent = [start_s, end_s, low_hz, high_hz].map(|edge| Field::rounded(Some(edge), 1e3));
            texts.into_iter().chain(counts).chain(extent)
        });
        tables::write_rows(out, &COLUMNS, rows)
    }
}

fn write_kept_subband(
    out: &mut dyn Write,
    store: &SubbandStore,
    slot: usize,
    polarisations: usize,
    digest: &Fingerprint,
) -> io::Result<()> {
    let bytes_of =
        |polarisation| Ok(Vec::from_iter(store.read(slot, polarisation)?.runs().map(bytemuck::cast_slice)).concat());
    let pieces = (0..polarisations).map(bytes_of).collect::<io::Result<_>>()?;
    SubbandV1::write(out, digest, &SubbandV1 { power: store.survey.mean_power(), pieces })
}
