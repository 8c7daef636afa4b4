//! Plants tones in simulated cadences of six scans, and checks the verdicts on them.

use std::time::{Duration, UNIX_EPOCH};

use super::search_cadence;
use crate::input::Recording;
use crate::monitor::Monitor;
use crate::pipeline::{SearchOptions, search_recording};
use crate::report::{Reason, Verdict};
use crate::testing::{add_tone, cpu_engine, noise};

const CENTER_HZ: f64 = 1.42e9;

/// A tone that is planted in a whole cadence.
#[derive(Clone, Copy)]
struct CadenceTone {
    /// Its frequency above the centre, at the start of the first scan.
    offset_hz: f64,
    drift_hz_per_s: f64,
    /// Its strength over the search's threshold in each scan.
    margins_db: [f64; 6],
}

const ABSENT: f64 = -99.0;
const IN_THE_SKY: [f64; 6] = [5.0, ABSENT, 5.0, ABSENT, 5.0, ABSENT];
const FAINT_IN_ON: [f64; 6] = [5.0, ABSENT, -2.0, ABSENT, 5.0, ABSENT];
const EVERYWHERE: [f64; 6] = [5.0; 6];
const FAINT_IN_OFF: [f64; 6] = [5.0, -2.0, 5.0, -2.0, 5.0, -2.0];
const IN_ONE_SCAN: [f64; 6] = [ABSENT, ABSENT, 6.0, ABSENT, ABSENT, ABSENT];

/// A [`CadenceTone`] as one scan has it, with its frequency at that scan's start.
struct ScanTone {
    offset_hz: f64,
    drift_hz_per_s: f64,
    margin_db: f64,
}

/// Makes the scans of one kind of recording.
struct SimulatedTelescope {
    band_hz: f64,
    /// The time from one scan's start to the next.
    period_s: f64,
    max_drift: f64,
    record: fn(seed: u64, &[ScanTone]) -> Recording,
}

const OF_VOLTAGES: SimulatedTelescope =
    SimulatedTelescope { band_hz: 64e3, period_s: 10.0, max_drift: 0.5, record: record_voltages };
const OF_POWERS: SimulatedTelescope =
    SimulatedTelescope { band_hz: 786e3, period_s: 310.0, max_drift: 0.15, record: record_powers };

fn record_voltages(seed: u64, tones: &[ScanTone]) -> Recording {
    const THRESHOLD_DB_HZ: f64 = 4.4;
    let mut samples = noise(8 * 64_000, seed);
    for tone in tones {
        let hz_at = |time_s: f64| Some(tone.offset_hz + tone.drift_hz_per_s * time_s);
        add_tone(&mut samples, 64e3, THRESHOLD_DB_HZ + tone.margin_db, hz_at);
    }
    Recording::from_samples(&format!("scan{seed}"), samples, 64e3, CENTER_HZ).unwrap()
}

/// Sixteen spectra of 18 s in falling channels of 3 Hz, as Breakthrough Listen has them.
fn record_powers(seed: u64, tones: &[ScanTone]) -> Recording {
    const CHANNELS: usize = 1 << 18;
    const THRESHOLD_POWER: f64 = 0.175;
    let first_hz = 3.0 * (CHANNELS / 2) as f64;
    let mut powers: Vec<f32> = noise(16 * CHANNELS, seed).iter().map(|sample| 1.0 + 0.14 * sample.re).collect();
    for tone in tones {
        // A tone is added in tenths of a spectrum, so that it smears over the channels that it crosses.
        let power_in_tenth = (THRESHOLD_POWER / 10.0 * 10f64.powf(tone.margin_db / 10.0)) as f32;
        for tenth in 0..160 {
            let channel = (first_hz - tone.offset_hz - tone.drift_hz_per_s * 1.8 * (tenth as f64 + 0.5)) / 3.0;
            powers[tenth / 10 * CHANNELS + channel.round() as usize] += power_in_tenth;
        }
    }
    Recording::from_spectra(&format!("scan{seed}"), powers, CHANNELS, [CENTER_HZ + first_hz, -3.0], 18.0).unwrap()
}

impl SimulatedTelescope {
    fn options(&self) -> SearchOptions {
        SearchOptions::builder().max_drift(self.max_drift).kinds([crate::HitKind::Tone]).build().unwrap()
    }

    fn scan(&self, index: usize, planted: &[CadenceTone]) -> Recording {
        let start_s = index as f64 * self.period_s;
        let in_this_scan = |tone: &CadenceTone| ScanTone {
            offset_hz: tone.offset_hz + tone.drift_hz_per_s * start_s,
            drift_hz_per_s: tone.drift_hz_per_s,
            margin_db: tone.margins_db[index],
        };
        let tones: Vec<ScanTone> = planted.iter().map(in_this_scan).filter(|tone| tone.margin_db > ABSENT).collect();
        (self.record)(index as u64, &tones).starting_at(UNIX_EPOCH + Duration::from_secs_f64(1.7e9 + start_s))
    }

    fn judge(&self, planted: &[CadenceTone]) -> Vec<Verdict> {
        let scans: Vec<Recording> = (0..6).map(|index| self.scan(index, planted)).collect();
        search_cadence(&mut cpu_engine(), &scans, None, &self.options(), &Monitor::new()).unwrap()
    }

    /// One of `count` tones that lie evenly across the band, with scattered drift rates.
    fn spread_tone(&self, index: usize, count: usize, margins_db: [f64; 6]) -> CadenceTone {
        let place_in_band = (index as f64 + 0.37) / count as f64 - 0.5;
        let place_in_drifts = (0.618 * index as f64).fract() - 0.5;
        CadenceTone {
            offset_hz: 0.9 * place_in_band * self.band_hz,
            drift_hz_per_s: 1.6 * place_in_drifts * self.max_drift,
            margins_db,
        }
    }

    /// The reason of each verdict that lies on a tone's track. An event has none.
    fn reasons(&self, verdicts: &[Verdict], tone: &CadenceTone) -> Vec<Option<Reason>> {
        let is_on_track = |Verdict { hit, .. }: &&Verdict| {
            let error_hz = hit.frequency_hz - CENTER_HZ - tone.offset_hz - tone.drift_hz_per_s * hit.time_s;
            error_hz.abs() < self.band_hz / 1e5 + 0.5
        };
        let reason_of = |verdict: &Verdict| verdict.rejection.as_ref().map(|rejection| rejection.reason);
        verdicts.iter().filter(is_on_track).map(reason_of).collect()
    }

    /// Tones at random frequencies. Every fourth is in only one scan, and every third does not drift.
    fn interferers(&self, count: usize) -> Vec<CadenceTone> {
        let mut random = fastrand::Rng::with_seed(5);
        let interferer = |index: usize| {
            let offset_hz = (random.f64() - 0.5) * 0.9 * self.band_hz;
            let margin_db = 3.0 + 20.0 * random.f64();
            let drift_hz_per_s = if index.is_multiple_of(3) { 0.0 } else { (random.f64() - 0.5) * self.max_drift };
            let is_in = |scan: usize| !index.is_multiple_of(4) || scan == index / 4 % 6;
            let margins_db = std::array::from_fn(|scan| if is_in(scan) { margin_db } else { ABSENT });
            CadenceTone { offset_hz, drift_hz_per_s, margins_db }
        };
        (0..count).map(interferer).collect()
    }

    fn assert_only_the_tone_in_the_sky_is_an_event(&self, interferers: usize) {
        let cases = [IN_THE_SKY, EVERYWHERE, FAINT_IN_OFF, IN_ONE_SCAN];
        let tones: Vec<CadenceTone> = (0..4).map(|index| self.spread_tone(index, 4, cases[index])).collect();
        let verdicts = self.judge(&[self.interferers(interferers), tones.clone()].concat());

        let reasons = Vec::from_iter(tones.iter().map(|tone| self.reasons(&verdicts, tone)));
        assert_eq!(
            [&reasons[0], &reasons[1], &reasons[3]],
            [&[None], &[Some(Reason::InOff)], &[Some(Reason::MissingFromOn)]]
        );
        // Noise lifts some tones over the threshold that lie 2 dB under it.
        assert!(matches!(reasons[2][..], [Some(Reason::FaintInOff | Reason::InOff)]), "{reasons:?}");

        let events = Vec::from_iter(verdicts.iter().filter(|verdict| verdict.rejection.is_none()));
        let summary = Vec::from_iter(events.iter().map(|event| (event.hit.frequency_hz, &event.sigmas)));
        assert_eq!(events.len(), 1, "{summary:?}");
        assert!(verdicts.len() > interferers * 3 / 4);
        let sigmas = Vec::from_iter(events[0].sigmas.iter().flatten().copied());
        assert!(sigmas.chunks(2).all(|on_and_off| on_and_off[0] > 7.0 && on_and_off[1] < 3.0), "{sigmas:?}");
    }
}

#[test]
fn what_lies_under_the_threshold_is_nearly_always_judged_rightly() {
    const EACH: usize = 100;
    let cases = [IN_THE_SKY, FAINT_IN_ON, FAINT_IN_OFF, IN_ONE_SCAN];
    // Measuring a track in voltages gains from longer spectra, which a filterbank cannot give. So of the tones that are
    // faint in an ON scan, about 80 in 100 become events in powers, and nearly all in voltages.
    for (telescope, fewest_faint_events) in [(OF_POWERS, 75), (OF_VOLTAGES, 85)] {
        let planted =
            Vec::from_iter((0..4 * EACH).map(|index| telescope.spread_tone(index, 4 * EACH, cases[index % 4])));
        let verdicts = telescope.judge(&planted);
        let count = |case: usize, reason| {
            planted[case..].iter().step_by(4).filter(|tone| telescope.reasons(&verdicts, tone) == [reason]).count()
        };
        let events = [0, 1, 2, 3].map(|case| count(case, None));
        let faint = count(2, Some(Reason::FaintInOff));
        println!("{} Hz: events of {EACH}: {events:?}; caught only by measuring: {faint}", telescope.band_hz);
        assert!(events[0] >= 98 && events[1] >= fewest_faint_events && events[2] <= 2 && events[3] == 0 && faint >= 50);
    }
}

#[test]
fn only_the_tones_in_the_sky_are_events_in_voltages() {
    for interferers in [0, 1000] {
        OF_VOLTAGES.assert_only_the_tone_in_the_sky_is_an_event(interferers);
    }
}

#[test]
fn only_the_tones_in_the_sky_are_events_in_filterbanks() {
    for interferers in [0, 1000] {
        OF_POWERS.assert_only_the_tone_in_the_sky_is_an_event(interferers);
    }
}

#[test]
fn the_cases_thresholds_are_where_half_of_the_tones_are_found() {
    for telescope in [OF_VOLTAGES, OF_POWERS] {
        let planted = Vec::from_iter((0..100).map(|index| telescope.spread_tone(index, 100, [0.0; 6])));
        let scan = telescope.scan(0, &planted);
        let found = search_recording(&mut cpu_engine(), &scan, &telescope.options(), &Monitor::new()).unwrap().len();
        println!("{} Hz: {found} of 100 are found", telescope.band_hz);
        assert!((35..=65).contains(&found), "{found} in {} Hz", telescope.band_hz);
    }
}

#[test]
fn scans_that_make_no_cadence_are_refused_with_the_cause() {
    let scan = |name, center_hz, start_s: Option<u64>| {
        let recording = Recording::from_samples(name, noise(8000, 1), 1000.0, center_hz).unwrap();
        match start_s {
            Some(start_s) => recording.starting_at(UNIX_EPOCH + Duration::from_secs(start_s)),
            None => recording,
        }
    };
    let cases = [
        (scan("b", 5e3, Some(120)), None, "b: its frequencies, 4500 to 5500 Hz, do not overlap"),
        (scan("b", 0.0, Some(80)), None, "b: it starts 20 s before a; the scans are out of order"),
        (scan("b", 0.0, Some(103)), None, "b: it overlaps a in time, with no other beam"),
        (scan("b", 0.0, None), None, "b: it has no start time"),
        (scan("b", 0.0, Some(120)), Some("ABA"), "a letter for each of the 2 scans"),
        (scan("b", 0.0, Some(120)), Some("Aa"), "no scan is OFF"),
    ];
    for (second, pattern, cause) in cases {
        let scans = [scan("a", 0.0, Some(100)), second];
        let error =
            search_cadence(&mut cpu_engine(), &scans, pattern, &SearchOptions::default(), &Monitor::new()).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
