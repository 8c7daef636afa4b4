use std::time::{Duration, UNIX_EPOCH};

use super::search_cadence;
use crate::input::Recording;
use crate::monitor::Monitor;
use crate::report::{Reason, Verdict};
use crate::search::{SearchOptions, search_recording};
use crate::testing::{add_tone, cpu_engine, noise};

const CENTER_HZ: f64 = 1.42e9;

/// Its frequency at the first scan's start, its drift rate, and its dB over the threshold in each scan.
#[derive(Clone, Copy)]
struct Planted(f64, f64, [f64; 6]);

const NONE: f64 = -99.0;

/// In one scan: its frequency at the start, its drift rate, and its dB over the threshold.
type Tone = (f64, f64, f64);

/// A kind of scan.
struct Telescope {
    band_hz: f64,
    /// From one start to the next.
    period_s: f64,
    max_drift: f64,
    record: fn(u64, &[Tone]) -> Recording,
}

const OF_VOLTAGES: Telescope = Telescope {
    band_hz: 64e3,
    period_s: 10.0,
    max_drift: 0.5,
    record: |seed, tones| {
        const THRESHOLD_DB_HZ: f64 = 5.0;
        let mut samples = noise(8 * 64_000, seed);
        for &(hz, drift, over) in tones {
            add_tone(&mut samples, 64e3, THRESHOLD_DB_HZ + over, |time| Some(hz + drift * time));
        }
        Recording::from_samples(&format!("scan{seed}"), samples, 64e3, CENTER_HZ).unwrap()
    },
};

/// Sixteen spectra of 18 s in falling channels of 3 Hz, as Breakthrough Listen has them.
const OF_POWERS: Telescope = Telescope {
    band_hz: 786e3,
    period_s: 310.0,
    max_drift: 0.15,
    record: |seed, tones| {
        const CHANNELS: usize = 1 << 18;
        const THRESHOLD: f64 = 0.19;
        let first_hz = 3.0 * (CHANNELS / 2) as f64;
        let mut powers = Vec::from_iter(noise(16 * CHANNELS, seed).iter().map(|own| 1.0 + 0.14 * own.re));
        for (&(hz, drift, over), tenth) in tones.iter().flat_map(|tone| (0..160).map(move |tenth| (tone, tenth))) {
            let channel = (first_hz - hz - drift * 1.8 * (tenth as f64 + 0.5)) / 3.0;
            powers[tenth / 10 * CHANNELS + channel.round() as usize] +=
                (THRESHOLD / 10.0 * 10f64.powf(over / 10.0)) as f32;
        }
        Recording::from_spectra(&format!("scan{seed}"), powers, CHANNELS, [CENTER_HZ + first_hz, -3.0], 18.0).unwrap()
    },
};

impl Telescope {
    fn options(&self) -> SearchOptions {
        SearchOptions::builder().max_drift(self.max_drift).kinds([crate::HitKind::Tone]).build().unwrap()
    }

    fn scan(&self, nth: usize, planted: &[Planted]) -> Recording {
        let start_s = nth as f64 * self.period_s;
        let present = planted.iter().filter(|own| own.2[nth] > NONE);
        let tones = Vec::from_iter(present.map(|&Planted(hz, drift, over)| (hz + drift * start_s, drift, over[nth])));
        (self.record)(nth as u64, &tones).starting_at(UNIX_EPOCH + Duration::from_secs_f64(1.7e9 + start_s))
    }

    fn judge(&self, planted: &[Planted]) -> Vec<Verdict> {
        let scans = Vec::from_iter((0..6).map(|nth| self.scan(nth, planted)));
        search_cadence(&mut cpu_engine(), &scans, None, &self.options(), &Monitor::new()).unwrap()
    }

    /// In the sky; the same, but too faint in one ON scan; everywhere; faint in the OFF scans; and in one ON scan.
    fn cases(&self) -> [Planted; 5] {
        let over = [
            [5.0, NONE, 5.0, NONE, 5.0, NONE],
            [5.0, NONE, -2.0, NONE, 5.0, NONE],
            [5.0; 6],
            [5.0, -2.0, 5.0, -2.0, 5.0, -2.0],
            [NONE, NONE, 6.0, NONE, NONE, NONE],
        ];
        let place = |nth: usize| ((nth as f64 - 2.3) * self.band_hz / 6.1, (nth as f64 - 2.4) * self.max_drift / 4.0);
        std::array::from_fn(|nth| Planted(place(nth).0, place(nth).1, over[nth]))
    }

    fn check(&self, interferers: usize) {
        let (cases, mut random) = (self.cases(), fastrand::Rng::with_seed(5));
        let interferer = |nth: usize| {
            let (hz, over) = ((random.f64() - 0.5) * 0.9 * self.band_hz, 3.0 + 20.0 * random.f64());
            let is_in = |scan: usize| !nth.is_multiple_of(4) || scan == nth / 4 % 6;
            let drift = if nth.is_multiple_of(3) { 0.0 } else { (random.f64() - 0.5) * self.max_drift };
            Planted(hz, drift, std::array::from_fn(|scan| if is_in(scan) { over } else { NONE }))
        };
        let verdicts = self.judge(&Vec::from_iter((0..interferers).map(interferer).chain(cases)));
        let reasons = cases.map(|Planted(hz, drift, _)| {
            let is_it = |Verdict { hit, .. }: &&Verdict| {
                (hit.frequency_hz - CENTER_HZ - hz - drift * hit.time_s).abs() < self.band_hz / 1e5 + 1.0
            };
            Vec::from_iter(verdicts.iter().filter(is_it).map(|own| own.rejection.as_ref().map(|own| own.reason)))
        });
        let expected = [None, None, Some(Reason::InOff), Some(Reason::FaintInOff), Some(Reason::MissingFromOn)];
        assert_eq!(reasons, expected.map(|reason| vec![reason]));
        let events = Vec::from_iter(verdicts.iter().filter(|own| own.rejection.is_none()));
        assert_eq!(
            events.len(),
            2,
            "{:?}",
            Vec::from_iter(events.iter().map(|own| (own.hit.frequency_hz, &own.sigmas)))
        );
        assert!(verdicts.len() > interferers * 3 / 4);
        let sigmas = Vec::from_iter(events[0].sigmas.iter().flatten().copied());
        assert!(sigmas.chunks(2).all(|two| two[0] > 7.0 && two[1] < 3.0), "{sigmas:?}");
    }
}

#[test]
fn only_the_tones_in_the_sky_are_events_in_voltages() {
    [0, 1000].into_iter().for_each(|interferers| OF_VOLTAGES.check(interferers));
}

#[test]
fn only_the_tones_in_the_sky_are_events_in_filterbanks() {
    [0, 1000].into_iter().for_each(|interferers| OF_POWERS.check(interferers));
}

#[test]
fn the_cases_thresholds_are_where_half_of_the_tones_are_found() {
    for telescope in [OF_VOLTAGES, OF_POWERS] {
        let tone = |nth: i32| {
            Planted(
                f64::from(nth - 50) * telescope.band_hz / 111.1,
                f64::from(nth % 11 - 5) * telescope.max_drift / 8.0,
                [0.0; 6],
            )
        };
        let scan = telescope.scan(0, &Vec::from_iter((0..100).map(tone)));
        let found = search_recording(&mut cpu_engine(), &scan, &telescope.options(), &Monitor::new()).unwrap().len();
        assert!((35..=65).contains(&found), "{found} in {} Hz", telescope.band_hz);
    }
}

#[test]
fn scans_that_make_no_cadence_are_refused_with_the_cause() {
    let scan = |name, center_hz, start_s: Option<u64>| {
        let own = Recording::from_samples(name, noise(8000, 1), 1000.0, center_hz).unwrap();
        start_s.into_iter().fold(own, |own, start| own.starting_at(UNIX_EPOCH + Duration::from_secs(start)))
    };
    let cases = [
        (scan("b", 5e3, Some(120)), None, "b: its frequencies, 4500 to 5500 Hz, do not overlap"),
        (scan("b", 0.0, Some(80)), None, "b: it starts 20 s before a; the scans are out of order"),
        (scan("b", 0.0, Some(103)), None, "b: it starts 5 s before a ends"),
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
