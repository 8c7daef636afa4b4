//! The verdicts of cadences and of beams, in filterbanks whose OFF scans or whose tracks are difficult.

use std::f64::consts::TAU;

use crate::support::Folder;
use crate::synthetic::{KnownTone, Row, Spectra, cell, table};

const SCAN_PERIOD_S: f64 = 300.0;

/// Adds a tone whose frequency is a function of the cadence's time.
fn add_curve(spectra: &mut Spectra, start_s: f64, cn0_db_hz: f64, hz_at: impl Fn(f64) -> f64) {
    for row in 0..16 {
        let [from_s, to_s] = [row, row + 1].map(|edge| edge as f64 * Spectra::SPECTRUM_S);
        let drift = (hz_at(start_s + to_s) - hz_at(start_s + from_s)) / Spectra::SPECTRUM_S;
        spectra.add_in(row..row + 1, KnownTone { hz: hz_at(start_s + from_s) - drift * from_s, drift, cn0_db_hz });
    }
}

/// Judges scans that are ON and OFF by turns. `fill` gets each one's number, from 0, and its noise.
fn judge(scans: u32, channels: usize, fill: impl Fn(u32, &mut Spectra)) -> Folder {
    let folder = Folder::new();
    for scan in 0..scans {
        let mut spectra = Spectra::noise(channels, &mut fastrand::Rng::with_seed(scan.into()));
        fill(scan, &mut spectra);
        folder.write(&format!("{scan}.fil"), spectra.bytes(scan, if scan % 2 == 0 { "A" } else { "B" }));
    }
    let names = String::from_iter((0..scans).map(|scan| format!("{scan}.fil ")));
    folder.multibeam(&format!("cadence {names} -o out --backend cpu")).succeeds();
    folder
}

/// The table and the reason of each row that lies within 200 channels of one.
fn verdicts_near(folder: &Folder, channel: f64) -> Vec<String> {
    let is_near = |row: &Row| (cell(row, "frequency_hz") - Spectra::hz_at(channel)).abs() < 200.0 * Spectra::STEP_HZ;
    let of_table = |name: &'static str| {
        let rows = table(folder, &format!("out/{name}.csv")).into_iter().filter(is_near);
        rows.map(move |row| row.get("reason").map_or(name.into(), |reason| format!("{name}: {reason}")))
    };
    ["events", "unsure", "rejected"].into_iter().flat_map(of_table).collect()
}

fn steady(channel: f64, cn0_db_hz: f64) -> KnownTone {
    KnownTone { hz: Spectra::hz_at(channel), drift: 0.0, cn0_db_hz }
}

#[test]
fn off_scans_that_could_not_have_shown_a_signal_leave_it_unsure() {
    let folder = judge(6, 1 << 14, |scan, spectra| {
        if scan % 2 == 1 {
            // The first quarter of the band is dead, and the second 15 dB noisier.
            spectra.map(|_, channel, power| power * [0.0, 32.0, 1.0, 1.0][channel >> 12]);
        } else {
            spectra.add(steady(2000.0, 7.0));
            spectra.add(steady(10_000.0, 7.0));
            spectra.add(steady(7000.0, 25.0));
        }
        spectra.add(steady(5500.0, 7.0));
        if scan % 2 == 0 && scan != 2 {
            spectra.add(steady(12_000.0, 7.0));
        }
        spectra.add(steady(14_000.0, if scan % 2 == 0 { 22.0 } else { 7.0 }));
    });
    let blind = ["unsure: dead or too noisy in OFF scans 2 4 6"];
    assert_eq!([verdicts_near(&folder, 2000.0), verdicts_near(&folder, 5500.0)], [blind, blind]);
    assert_eq!([verdicts_near(&folder, 7000.0), verdicts_near(&folder, 10_000.0)], [["events"], ["events"]]);
    assert_eq!(verdicts_near(&folder, 12_000.0), ["unsure: missing from ON scan 3"]);
    assert_eq!(verdicts_near(&folder, 14_000.0), ["unsure: weaker, but present in OFF scans 2 4 6"]);
}

#[test]
fn a_bent_track_is_an_event_unless_it_runs_through_the_off_scans() {
    let folder = judge(6, 1 << 15, |scan, spectra| {
        let start_s = f64::from(scan) * SCAN_PERIOD_S;
        let bent = |channel| move |time_s: f64| Spectra::hz_at(channel) + 2e-4 * (time_s - 900.0).powi(2);
        if scan % 2 == 0 {
            add_curve(spectra, start_s, 10.0, bent(2000.0));
        }
        add_curve(spectra, start_s, 10.0, bent(5000.0));
        // These snake with the period of the ON scans, which therefore all show the same.
        for nth in (0..8).map(f64::from) {
            let swing_hz = |time_s: f64| 100.0 * (TAU * (time_s / (2.0 * SCAN_PERIOD_S) + nth / 8.0)).sin();
            add_curve(spectra, start_s, 16.0, |time_s| Spectra::hz_at(8000.0 + 3000.0 * nth) + swing_hz(time_s));
        }
    });
    assert_eq!(verdicts_near(&folder, 2000.0), ["events"]);
    assert_eq!(verdicts_near(&folder, 5000.0), ["rejected: present in OFF scans 2 4 6"]);
    assert_eq!(table(&folder, "out/events.csv").len(), 1);
}

#[test]
fn a_long_cadence_keeps_its_events_and_does_not_follow_passing_lines_through_it() {
    let channels = Vec::from_iter((1..=8).map(|nth| 450.0 * f64::from(nth)));
    let folder = judge(60, 1 << 13, |scan, spectra| {
        channels.iter().filter(|_| scan % 2 == 0).for_each(|&channel| spectra.add(steady(channel, 4.0)));
        if scan == 30 {
            spectra.add(steady(6000.0, 9.0));
        }
    });
    for &channel in &channels {
        assert!(verdicts_near(&folder, channel).contains(&"events".into()), "{channel}");
    }
    assert_eq!(table(&folder, "out/events.csv").len(), channels.len());
    assert_eq!(verdicts_near(&folder, 6000.0), ["rejected: missing from ON scans 33 35 37"]);
}

#[test]
fn each_beam_is_judged_against_the_others_by_strength() {
    let folder = Folder::new();
    for beam in 0..4 {
        let mut spectra = Spectra::noise(1 << 13, &mut fastrand::Rng::with_seed(beam.into()));
        spectra.add(steady(1000.0, 9.0 + f64::from(beam)));
        spectra.add(steady(3000.0, if beam == 1 { 38.0 } else { 8.0 }));
        if beam == 3 {
            spectra.add(steady(6000.0, 6.0));
        }
        folder.write(&format!("{beam}.fil"), spectra.bytes_with(0, "Field", &[], &[("ibeam", beam)]));
    }
    let beams = "cadence 0.fil 1.fil 2.fil 3.fil -o out --max-drift 0.2 --backend cpu";
    folder.multibeam(beams).succeeds().says("Scan 4 beam: 3.fil, Field, beam 3");
    let sources = Vec::from_iter(table(&folder, "out/events.csv").iter().map(|row| row["source"].clone()));
    assert_eq!(sources, ["1.fil", "3.fil"]);
    assert_eq!(verdicts_near(&folder, 1000.0), ["rejected: present in OFF scans 1 2 3"]);

    folder.multibeam(&format!("{beams} --pattern BBBA")).succeeds().says("Events: 1,");
    assert_eq!(verdicts_near(&folder, 3000.0), ["rejected: present in OFF scans 1 2 3"]);

    let coarse = Spectra::noise(1 << 7, &mut fastrand::Rng::with_seed(1));
    folder.write(
        "coarse.fil",
        coarse.bytes_with(0, "Field", &[("foff", 64.0 * Spectra::STEP_HZ / 1e6)], &[("ibeam", 0)]),
    );
    folder
        .multibeam("cadence 0.fil coarse.fil -o x --pattern AB")
        .exits(1)
        .says("the same scan as 0.fil, at another resolution");
}
