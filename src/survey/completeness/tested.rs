//! The search that is tested, of one recording or of a cadence, and how it is run with planted tones.

use std::ops::Range;

use super::options::CompletenessOptions;
use super::planter::Planter;
use super::tones::{InjectionSpace, PlantedTone};
use crate::engine::Engine;
use crate::error::{Error, OptionName, require};
use crate::format::number::general;
use crate::input::Recording;
use crate::monitor::Monitor;
use crate::pipeline::limits::SearchDepth;
use crate::pipeline::{SearchOptions, search_recording};
use crate::report::Verdict;
use crate::science::PerKind;
use crate::survey::cadence::{Cadence, Scan, ScanSlot};

pub struct SearchUnderTest<'a> {
    scans: &'a [Recording],
    slots: Vec<ScanSlot>,
    cadence: Option<Cadence>,
    /// These search for tones alone, and write nothing.
    pub options: SearchOptions,
}

impl<'a> SearchUnderTest<'a> {
    pub fn new(scans: &'a [Recording], pattern: Option<&str>, search: &SearchOptions) -> Result<Self, Error> {
        require(search.tones, OptionName::Kinds, || "only tones are planted, so they must be searched for".into())?;
        require(search.shard == (1, 1), OptionName::Shard, || "completeness needs whole searches".into())?;
        let options = SearchOptions {
            kinds: PerKind([false; 5]),
            needs_tones: true,
            folder: None,
            scratch: search.folder.clone(),
            ..search.clone()
        };
        if let [_] = scans {
            require(pattern.is_none(), OptionName::Pattern, || "one scan is no cadence".into())?;
            return Ok(Self { scans, slots: vec![ScanSlot { start_s: 0.0, is_on: true }], cadence: None, options });
        }
        let unsearched = scans.iter().map(|recording| Scan { recording: recording.clone(), searched_in: None });
        let cadence = Cadence::new(unsearched.collect(), pattern, &options)?;
        Ok(Self { scans, slots: cadence.slots().to_vec(), cadence: Some(cadence), options })
    }

    pub fn on_scans(&self) -> impl Iterator<Item = (&'a Recording, ScanSlot)> {
        self.scans.iter().zip(self.slots.iter().copied()).filter(|(_, slot)| slot.is_on)
    }

    /// Tones are planted in the band that all scans have and the user has selected, and last from the first scan's start
    /// to the last one's end.
    pub fn space(&self, first_on: &Recording, depth: &SearchDepth) -> InjectionSpace {
        let selected_hz = *self.options.hz.start()..*self.options.hz.end();
        let bands = self.scans.iter().map(Recording::band);
        let last = self.scans.len() - 1;
        let end_s = self.slots[last].start_s + self.options.seconds_of(&self.scans[last]).end;
        let filterbank = first_on.filterbank();
        InjectionSpace {
            hz: bands.fold(selected_hz, |common, band| common.start.max(band.start)..common.end.min(band.end)),
            seconds: self.options.seconds_of(&self.scans[0]).start..end_s,
            max_drift: self.options.max_drift,
            bin_hz: depth.bin_hz,
            spectrum_s: filterbank.map_or(depth.bin_hz.recip(), |source| source.spectrum_s),
            smear_s: filterbank.map_or(0.0, |source| source.spectrum_s),
            limits: depth.limits.clone(),
        }
    }

    /// Searches the scans with some tones planted by the ON scans' planters.
    pub fn search(
        &self,
        engine: &mut Engine,
        planters: &[Planter],
        tones: &[PlantedTone],
        monitor: &Monitor,
    ) -> Result<Vec<Verdict>, Error> {
        let mut scans = self.scans.to_vec();
        let on_scans = scans.iter_mut().zip(&self.slots).filter(|(_, slot)| slot.is_on);
        for ((scan, slot), planter) in on_scans.zip(planters) {
            scan.content = planter.with(tones.iter().map(|tone| tone.in_scan(slot.start_s)).collect());
        }
        if let Some(cadence) = &self.cadence {
            return cadence.of_other_samples(scans).run(engine, monitor);
        }
        let hits = search_recording(engine, &scans[0], &self.options, monitor)?;
        let verdict_of = |(hit_number, hit)| Verdict {
            hit,
            scan: 1,
            hit_number,
            other_hits: Box::default(),
            sigmas: Vec::new(),
            rejection: None,
        };
        Ok((1..).zip(hits).map(verdict_of).collect())
    }

    /// Named lines that describe the test.
    pub fn facts(&self, space: &InjectionSpace, planting: &CompletenessOptions) -> Vec<(String, String)> {
        let mut facts = match &self.cadence {
            Some(cadence) => cadence.facts(),
            None => {
                let masks = self.options.masks.describe().map(|text| ("Masks".into(), text));
                [("Recording".into(), self.scans[0].name())].into_iter().chain(masks).collect()
            }
        };
        let widths =
            if planting.width_hz > 0.0 { format!("up to {} Hz wide", planting.width_hz) } else { "pure".into() };
        let drift = general(space.fastest_drift(), 4);
        let Range { start, end } = space.hz;
        let tones =
            format!("{}, {widths}, from {start:.0} to {end:.0} Hz, drifting by up to ±{drift} Hz/s", planting.tones);
        let time = format!("from {:.1} to {:.1} s", space.seconds.start, space.seconds.end);
        facts.extend([("Time".into(), time), ("Tones".into(), tones), ("Seed".into(), planting.seed.to_string())]);
        facts.extend(planting.survey.as_ref().map(|folder| ("Survey".into(), folder.display().to_string())));
        facts.extend(planting.sefd_jy.map(|sefd_jy| ("SEFD".into(), format!("{sefd_jy} Jy"))));
        facts.extend(planting.distance_pc.map(|distance_pc| ("Distance".into(), format!("{distance_pc} pc"))));
        facts
    }
}
