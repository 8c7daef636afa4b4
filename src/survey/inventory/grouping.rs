//! Sorts a survey's observations into cadences, by their headers or as their user lists them.
//!
//! Only observations of one telescope, band and resolution are compared. Those that are simultaneous and look in
//! different directions are beams. Of the rest, a run in which one target keeps coming back is a cadence, and whatever
//! is left over stands alone.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use super::entry::{Entry, EntryKind, folder_name};
use crate::pipeline::short_hash;
use crate::survey::cadence::BEAMS_APART_DEGREES;
use crate::survey::options::Role;

/// Two bands can be compared if they have this share of the wider one in common.
const COMPARABLE_BAND_SHARE: f64 = 0.9;

/// Pointings in turn are at one target if they lie within this many degrees, which lets a planet move.
const SAME_TARGET_DEGREES: f64 = 0.02;

/// The scans of a cadence follow each other within this time, or within two of their own lengths.
const LONGEST_PAUSE_S: f64 = 900.0;

/// One row of a user's list, with the observation's id in place of its path.
#[derive(Clone, PartialEq)]
pub struct Listing {
    pub id: String,
    pub cadence: String,
    pub role: Role,
}

/// Observations that are judged together.
pub struct PlannedCadence<'a> {
    pub id: String,
    /// These are in order of time.
    pub scans: Vec<(&'a Entry, Role)>,
}

impl<'a> PlannedCadence<'a> {
    fn new(mut scans: Vec<(&'a Entry, Role)>) -> Self {
        scans.sort_by(|(a, _), (b, _)| a.seconds().start.total_cmp(&b.seconds().start));
        let mut members = Vec::from_iter(scans.iter().map(|(entry, role)| format!("{} {}", entry.id, role.name())));
        members.sort();
        Self { id: short_hash('c', 12, &members.join(" ")), scans }
    }

    pub fn single(entry: &'a Entry) -> Self {
        Self::new(vec![(entry, Role::Single)])
    }

    pub fn entries(&self) -> impl Iterator<Item = &'a Entry> {
        self.scans.iter().map(|&(entry, _)| entry)
    }

    /// Its target and its id.
    pub fn name(&self) -> String {
        let (first_on, _) = self.scans.iter().find(|(_, role)| *role != Role::Off).unwrap_or(&self.scans[0]);
        folder_name(first_on.observation.target.as_deref().unwrap_or("unnamed"), &self.id)
    }

    /// The letters that say which scans are ON. Beams that take turns have none.
    pub fn pattern(&self) -> Option<String> {
        let letter =
            |&(_, role): &(&Entry, Role)| (role != Role::Beam).then_some(if role == Role::On { 'A' } else { 'B' });
        self.scans.iter().map(letter).collect()
    }
}

fn common_length(a: &Range<f64>, b: &Range<f64>) -> f64 {
    (a.end.min(b.end) - a.start.max(b.start)).max(0.0)
}

fn are_simultaneous(a: &Entry, b: &Entry) -> bool {
    common_length(&a.seconds(), &b.seconds()) > a.duration_s.min(b.duration_s) / 2.0
}

fn are_one_beam(a: &Entry, b: &Entry) -> bool {
    a.observation.telescope == b.observation.telescope
        && !a.observation.looks_elsewhere_than(&b.observation, BEAMS_APART_DEGREES)
}

fn have_one_target(a: &Entry, b: &Entry) -> bool {
    !a.observation.looks_elsewhere_than(&b.observation, SAME_TARGET_DEGREES)
}

fn are_comparable(a: &Entry, b: &Entry) -> bool {
    let widest_hz = (a.band_hz.end - a.band_hz.start).max(b.band_hz.end - b.band_hz.start);
    a.observation.telescope == b.observation.telescope
        && (a.channel_hz - b.channel_hz).abs() <= 1e-3 * a.channel_hz
        && common_length(&a.band_hz, &b.band_hz) >= COMPARABLE_BAND_SHARE * widest_hz
}

/// Splits off the filterbanks whose band the same scan also has in finer channels, unless they are listed. Returns the
/// rest in order of time, and then those.
pub fn without_coarser_products(mut entries: Vec<Entry>, listings: &[Listing]) -> (Vec<Entry>, Vec<Entry>) {
    entries.sort_by(|a, b| a.seconds().start.total_cmp(&b.seconds().start).then_with(|| a.path.cmp(&b.path)));
    let listed: HashSet<&str> = listings.iter().map(|listing| &*listing.id).collect();
    let is_coarser = |entry: &Entry| {
        let starting_before = |time_s: f64| entries.partition_point(|other| other.seconds().start < time_s);
        let near =
            &entries[starting_before(entry.seconds().start - entry.duration_s)..starting_before(entry.seconds().end)];
        let finer = near.iter().filter(|other| {
            other.channel_hz < 0.99 * entry.channel_hz
                && other.kind != EntryKind::Result
                && are_simultaneous(entry, other)
                && are_one_beam(entry, other)
        });
        let mut bands_hz = Vec::from_iter(finer.map(|other| &other.band_hz));
        bands_hz.sort_by(|a, b| a.start.total_cmp(&b.start));
        let mut uncounted_hz = entry.band_hz.clone();
        let mut covered_hz = 0.0;
        for band_hz in bands_hz {
            covered_hz += common_length(&uncounted_hz, band_hz);
            uncounted_hz.start = uncounted_hz.start.max(band_hz.end);
        }
        covered_hz >= COMPARABLE_BAND_SHARE * (entry.band_hz.end - entry.band_hz.start)
    };
    let may_be_coarser = |entry: &Entry| entry.channel_hz > 0.0 && entry.mjd.is_some() && !listed.contains(&*entry.id);
    let coarser: HashSet<String> = entries
        .iter()
        .filter(|entry| may_be_coarser(entry) && is_coarser(entry))
        .map(|entry| entry.id.clone())
        .collect();
    entries.into_iter().partition(|entry| !coarser.contains(&entry.id))
}

/// Groups entries that are in order of time. The cadences are in order of time too.
pub fn cadences_of<'a>(entries: &'a [Entry], listings: &[Listing]) -> Vec<PlannedCadence<'a>> {
    let by_id: BTreeMap<&str, &Entry> = entries.iter().map(|entry| (&*entry.id, entry)).collect();
    let mut cadences = listed_cadences(&by_id, listings);
    let listed: HashSet<&str> = listings.iter().map(|listing| &*listing.id).collect();
    let mut series: Vec<Vec<&Entry>> = Vec::new();
    for entry in entries.iter().filter(|entry| !listed.contains(&*entry.id)) {
        if entry.mjd.is_none() || entry.kind == EntryKind::Result {
            cadences.push(PlannedCadence::single(entry));
            continue;
        }
        // A second recording of one beam, such as its other polarisation, starts a series of its own.
        let fits = |series: &&mut Vec<&Entry>| {
            let mut simultaneous = series.iter().rev().take_while(|other| are_simultaneous(entry, other));
            are_comparable(series[0], entry) && !simultaneous.any(|other| are_one_beam(entry, other))
        };
        match series.iter_mut().find(fits) {
            Some(series) => series.push(entry),
            None => series.push(vec![entry]),
        }
    }
    for series in series {
        let mut in_turn = Vec::new();
        let mut rest = &series[..];
        while let [first, ..] = rest {
            let simultaneous;
            (simultaneous, rest) =
                rest.split_at(1 + rest[1..].iter().take_while(|other| are_simultaneous(first, other)).count());
            match simultaneous {
                &[alone] => in_turn.push(alone),
                beams => cadences.push(PlannedCadence::new(beams.iter().map(|&beam| (beam, Role::Beam)).collect())),
            }
        }
        let follows =
            |a: &&Entry, b: &&Entry| b.seconds().start - a.seconds().end <= LONGEST_PAUSE_S.max(2.0 * a.duration_s);
        in_turn.chunk_by(follows).for_each(|session| add_session(session, &mut cadences));
    }
    cadences.sort_by(|a, b| a.scans[0].0.seconds().start.total_cmp(&b.scans[0].0.seconds().start));
    cadences
}

/// A listed cadence that has lost all its ON scans or all its OFF scans falls apart into single observations.
fn listed_cadences<'a>(by_id: &BTreeMap<&str, &'a Entry>, listings: &[Listing]) -> Vec<PlannedCadence<'a>> {
    let mut by_name: BTreeMap<&str, Vec<(&Entry, Role)>> = BTreeMap::new();
    for Listing { id, cadence, role } in listings.iter().filter(|listing| listing.role != Role::Skip) {
        by_name.entry(cadence).or_default().extend(by_id.get(&**id).map(|&entry| (entry, *role)));
    }
    let mut cadences = Vec::new();
    for scans in by_name.into_values() {
        let count = |wanted| scans.iter().filter(|&&(_, role)| role == wanted).count();
        if count(Role::Beam) >= 2 || count(Role::On) > 0 && count(Role::Off) > 0 {
            cadences.push(PlannedCadence::new(scans));
        } else {
            cadences.extend(scans.into_iter().map(|(entry, _)| PlannedCadence::single(entry)));
        }
    }
    cadences
}

/// Whether a scan has a name such as `HIP1_OFF`, and another has `HIP1`.
fn is_named_off_of(off: &Entry, on: &Entry) -> bool {
    let names = off.observation.plain_target().zip(on.observation.plain_target());
    let has_its_name =
        names.is_some_and(|(off, on)| off.strip_prefix(&on).is_some_and(|rest| !rest.starts_with(char::is_numeric)));
    has_its_name && off.observation.is_named_off() && !on.observation.is_named_off()
}

/// Cuts scans that follow each other closely into cadences and single observations.
fn add_session<'a>(mut scans: &[&'a Entry], cadences: &mut Vec<PlannedCadence<'a>>) {
    // A scan that is no part of a cadence may turn out to be the OFF scan with which the next one starts.
    let mut left_over: Option<&Entry> = None;
    while let [first, ..] = scans {
        let mut len = run_len(scans);
        // Some observers name each OFF scan for its target, and record it first.
        let has_its_off_before = left_over.is_some_and(|before| is_named_off_of(before, first));
        if has_its_off_before && len <= 2 {
            len = 1;
        }
        if len == 0 {
            cadences.extend(left_over.replace(first).map(PlannedCadence::single));
            scans = &scans[1..];
            continue;
        }
        let ends_with_off = match &scans[len..] {
            _ if has_its_off_before => false,
            [] => false,
            [next, after, ..] if have_one_target(next, after) => true,
            // Two cadences share one OFF position.
            [next, rest @ ..] if have_one_target(next, scans[1]) && run_len(rest) > 0 => true,
            rest => run_len(rest) <= run_len(&rest[1..]),
        };
        let is_last_on = have_one_target(first, scans[len - 1]);
        len += usize::from(is_last_on && ends_with_off);
        let leading_off = left_over.take_if(|_| is_last_on && !ends_with_off);
        cadences.extend(left_over.take().map(PlannedCadence::single));
        let with_role = |scan: &'a Entry| (scan, if have_one_target(first, scan) { Role::On } else { Role::Off });
        cadences.push(PlannedCadence::new(
            leading_off.into_iter().chain(scans[..len].iter().copied()).map(with_role).collect(),
        ));
        scans = &scans[len..];
    }
    cadences.extend(left_over.map(PlannedCadence::single));
}

/// The number of scans up to the last return to the first one's target, or 0 if they make no cadence.
///
/// Two other scans may lie between, as when an ON scan was lost, unless the second starts a cadence of its own. Without
/// any return, it takes a second scan that is named as OFF.
fn run_len(scans: &[&Entry]) -> usize {
    let Some(first) = scans.first().filter(|first| !first.observation.is_named_off()) else { return 0 };
    let is_on = |index: usize| scans.get(index).is_some_and(|scan| have_one_target(first, scan));
    let starts_another = |index: usize| scans.get(index + 2).is_some_and(|later| have_one_target(scans[index], later));
    let mut last_on = 0;
    while let Some(step) = (1..=3).find(|step| is_on(last_on + step))
        && !(step == 3 && starts_another(last_on + 2))
    {
        last_on += step;
    }
    if !(0..=last_on).all(is_on) {
        last_on + 1
    } else if scans.get(last_on + 1).is_some_and(|next| next.observation.is_named_off()) {
        last_on + 2
    } else {
        0
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Observation;

    fn entry(number: usize, target: char, start_s: f64) -> Entry {
        let name = if target == 'o' { "A_OFF".into() } else { target.to_string() };
        Entry {
            id: number.to_string(),
            path: format!("{number:02}").into(),
            kind: EntryKind::Recording { searched_in: None },
            observation: Observation { target: Some(name), ..Observation::default() },
            mjd: Some(60_000.0 + start_s / 86_400.0),
            duration_s: 300.0,
            band_hz: 1e9..1.1e9,
            channel_hz: 3.0,
            revision: String::new(),
            content: None,
            stored_request: None,
        }
    }

    /// Each cadence as a word, with ON scans in capitals, OFF scans in lower case, and a mark after any other.
    fn words(entries: Vec<Entry>) -> String {
        let letter = |&(entry, role): &(&Entry, Role)| {
            let name = entry.observation.target.as_deref().unwrap().replace("A_OFF", "o");
            match role {
                Role::On => name,
                Role::Off => name.to_lowercase(),
                Role::Beam => name + "*",
                _ => name + ".",
            }
        };
        let (entries, _) = without_coarser_products(entries, &[]);
        let cadences = cadences_of(&entries, &[]);
        Vec::from_iter(cadences.iter().map(|cadence| String::from_iter(cadence.scans.iter().map(letter)))).join(" ")
    }

    #[test]
    fn cadences_are_told_apart_by_their_targets_and_pauses() {
        // A space is a scan that was lost, and a dash a long pause.
        let cases = [
            ("ABACADEFEGEH", "AbAcAd EfEgEh"),
            ("ABABABBABABA", "AbAbAb BaBaBa"),
            ("ABACDC", "AbA CdC"),
            ("BACADA", "bAcAdA"),
            ("AB CADEFEGEH", "AbcAd EfEgEh"),
            ("ABA ADEFEGEH", "AbAAd EfEgEh"),
            ("ABACADDEDFDG", "AbAcAd DeDfDg"),
            ("ABACADEDEFEG", "AbAcAd EdEfEg"),
            ("ABABABCBCBCB", "AbAbAb CbCbCb"),
            ("oAoAoA-oA-AoAoAo", "oAoAoA oA AoAoAo"),
            ("XABACAD-ABA", "X. AbAcAd AbA"),
            ("ABC-AAA-Ao", "A. B. C. A. A. A. Ao"),
        ];
        for (targets, expected) in cases {
            let mut entries = Vec::new();
            let mut start_s = 0.0;
            for target in targets.chars() {
                entries.extend(target.is_alphabetic().then(|| entry(entries.len(), target, start_s)));
                start_s += if target == '-' { 5000.0 } else { 330.0 };
            }
            assert_eq!(words(entries), expected, "{targets}");
        }
    }

    #[test]
    fn other_bands_and_coarser_products_are_no_beams() {
        let mut entries = Vec::new();
        for (target, start_s) in [('A', 0.0), ('B', 330.0), ('A', 660.0), ('X', 9e3), ('Y', 9e3), ('Z', 9001.0)] {
            let number = entries.len();
            entries.push(entry(number, target, start_s));
            entries.push(Entry { band_hz: 1.1e9..1.2e9, ..entry(number + 1, target, start_s) });
            entries.push(Entry { band_hz: 1e9..1.2e9, channel_hz: 3e3, ..entry(number + 2, target, start_s) });
        }
        assert_eq!(words(entries), "AbA AbA X*Y*Z* X*Y*Z*");
    }
}
