//! What real bands have is found, measured rightly, or listed as blind, and makes no false rows.

use std::f64::consts::TAU;

use fastrand::Rng;
use serde_json::Value;

use crate::signals::{number, search};
use crate::support::{Folder, shared};
use crate::synthetic::{KnownTone, Spectra, Voltages, between, cell, stated_limit, table};

fn at_channel(channel: f64, drift: f64, cn0_db_hz: f64) -> KnownTone {
    KnownTone { hz: Spectra::hz_at(channel), drift, cn0_db_hz }
}

#[track_caller]
fn only_row(hits: &[Value], tone: KnownTone, within_hz: f64) -> &Value {
    match Vec::from_iter(hits.iter().filter(|hit| tone.has_row(hit, within_hz)))[..] {
        [row] => row,
        _ => panic!("{tone:?} is not once in {hits:#?}"),
    }
}

#[test]
fn a_bright_tone_in_a_few_spectra_has_its_duration_and_its_strength() {
    let mut spectra = Spectra::noise(1 << 14, &mut Rng::with_seed(1));
    let tones = [1, 2, 4, 8].map(|count: usize| (count, at_channel(1500.3 * count as f64, 0.1, 22.0)));
    tones.into_iter().for_each(|(count, tone)| spectra.add_in(5..5 + count, tone));
    // A wide blob must not be taken for a long, faint line that crosses it.
    spectra.map(|spectrum, channel, power| {
        power + if (3..5).contains(&spectrum) && (15_000..15_030).contains(&channel) { 20.0 } else { 0.0 }
    });
    let hits = spectra.search(&Folder::new(), "");
    for (count, tone) in tones {
        let row = only_row(&hits, tone, 6.0);
        assert!((number(row, "duration_s") / Spectra::SPECTRUM_S - count as f64).abs() < 0.1, "{row:#}");
        assert!((number(row, "cn0_db_hz") - 22.0).abs() < 1.0, "{row:#}");
    }
    assert!(hits.len() == 5 && hits.iter().all(|hit| number(hit, "duration_s") < 150.0), "{hits:#?}");
}

#[test]
fn a_cut_outs_middle_is_searched_and_its_strong_line_does_not_spoil_the_noise() {
    let snr_and_sigma = |cn0_db_hz| {
        let folder = Folder::new();
        let tone = at_channel(84.0, -0.38, cn0_db_hz);
        let mut spectra = Spectra::noise(128, &mut Rng::with_seed(1));
        spectra.add(tone);
        let hits = spectra.search(&folder, "");
        let table = folder.text("out/hits.dat");
        let snr: f64 = table.lines().last().unwrap().split_whitespace().nth(2).unwrap().parse().unwrap();
        (snr, number(only_row(&hits, tone, 6.0), "sigma"))
    };
    let [(faint_snr, faint_sigma), (strong_snr, strong_sigma)] = [13.0, 23.0].map(snr_and_sigma);
    assert!((8.0..12.5).contains(&(strong_snr / faint_snr)), "{faint_snr} and {strong_snr}");
    assert!(strong_sigma > 2.0 * faint_sigma, "{faint_sigma} and {strong_sigma}");

    let mut spectra = Spectra::noise(1024, &mut Rng::with_seed(2));
    spectra.add(at_channel(512.0, 0.0, 12.0));
    only_row(&spectra.search(&Folder::new(), ""), at_channel(512.0, 0.0, 12.0), 3.0);
}

#[test]
fn a_faint_tone_is_found_after_thousands_of_stronger_ones() {
    let random = &mut Rng::with_seed(1);
    let mut spectra = Spectra::noise(1 << 15, random);
    for nth in 0..1500 {
        let channel = 100 + 20 * nth + random.usize(..10);
        spectra.rows.iter_mut().for_each(|row| row[channel] += 3.0);
    }
    let faint = at_channel(32_000.0, 0.0, 5.0);
    spectra.add(faint);
    let hits = spectra.search(&Folder::new(), "");
    only_row(&hits, faint, 3.0);
    assert!((1501..1504).contains(&hits.len()), "{}", hits.len());
}

#[test]
fn faint_tones_are_found_beside_a_strong_wide_beacon() {
    let random = &mut Rng::with_seed(1);
    let mut voltages = Voltages::noise(2000.0, 120.0, random);
    // Four tones, 1.5 Hz apart, are keyed without a jump in phase.
    let mut turns = vec![0.0];
    (0..181).for_each(|symbol| turns.push(turns[symbol] + f64::from(random.u8(..4))));
    let keying = |symbols: f64| {
        turns[symbols as usize] + (turns[symbols as usize + 1] - turns[symbols as usize]) * symbols.fract()
    };
    voltages.add_signal(43.0, |_| 1.0, |time_s| 100.0 * time_s + keying(1.5 * time_s));
    let faint = [-300.0, -60.0, 45.0, 120.0, 400.0].map(|gap_hz: f64| KnownTone {
        hz: 100.0 + gap_hz,
        drift: 0.1 * gap_hz.signum(),
        cn0_db_hz: 3.0,
    });
    faint.into_iter().for_each(|tone| voltages.add(tone));
    let hits = voltages.search(&Folder::new(), "--kinds tone");
    faint.into_iter().for_each(|tone| _ = only_row(&hits, tone, 1.0));
}

#[test]
fn gaps_and_steps_in_the_gain_give_no_rows_and_gaps_are_blind() {
    let folder = Folder::new();
    let mut voltages = Voltages::noise(4096.0, 32.0, &mut Rng::with_seed(1));
    voltages.map(|time_s, sample| {
        if (10.0..13.0).contains(&time_s) { 0.0.into() } else { sample * (1.0 + (time_s / 5.0).floor() % 2.0) }
    });
    let hits = voltages.search(&folder, "--max-drift 0.5 --exclude 500:600");
    assert!(hits.is_empty(), "{hits:#?}");
    let blind = table(&folder, "out/blind.csv");
    let has = |reason: &str, columns: [&str; 2], edges: [f64; 2]| {
        let is_at_edges = |region: &_| (0..2).all(|end| (cell(region, columns[end]) - edges[end]).abs() < 0.3);
        blind.iter().any(|region| region["reason"] == reason && is_at_edges(region))
    };
    assert!(
        has("dead", ["start_s", "end_s"], [10.0, 13.0]) && has("masked", ["low_hz", "high_hz"], [500.0, 600.0]),
        "{blind:#?}"
    );
    assert!(folder.text("out/report.html").contains("Blind regions"));
}

#[test]
fn tones_are_found_while_the_gain_is_low_and_a_gap_is_no_modulation() {
    let folder = Folder::new();
    let mut voltages = Voltages::noise(4096.0, 60.0, &mut Rng::with_seed(1));
    let [early, steady] =
        [(300.0, 16.0), (-900.0, 20.0)].map(|(hz, cn0_db_hz)| KnownTone { hz, drift: 0.1, cn0_db_hz });
    voltages.add_signal(
        early.cn0_db_hz,
        |time_s| f64::from(time_s < 15.0),
        |time_s| early.hz_at(time_s / 2.0) * time_s,
    );
    voltages.add(steady);
    let gain_at = |time_s: f64| if time_s < 15.0 { 0.1 } else { f64::from(!(30.0..40.0).contains(&time_s)) };
    voltages.map(|time_s, sample| sample * gain_at(time_s));
    let hits = voltages.search(&folder, "--kinds tone --max-drift 0.5");
    assert!((number(only_row(&hits, early, 1.0), "cn0_db_hz") - 16.0).abs() < 1.0, "{hits:#?}");
    assert!(number(only_row(&hits, steady, 1.0), "modulation_index") < 0.15, "{hits:#?}");
    let blind = table(&folder, "out/blind.csv");
    // The first frame lies half before the recording, and may count as dead.
    let is_at_low_gain = |region: &_| cell(region, "start_s") < 29.0 && cell(region, "end_s") > 0.2;
    assert!(!blind.iter().any(|region| region["reason"] == "dead" && is_at_low_gain(region)), "{blind:#?}");
}

#[test]
fn wide_interference_is_blind_and_gives_no_tones_when_it_is_keyed() {
    let with_interference = |from_s: f64| {
        let mut interference = Voltages::noise(16_000.0, 60.0, &mut Rng::with_seed(1));
        interference.filter(|hz| if (2000.0..4000.0).contains(&hz) { 50.0 } else { 0.0 });
        interference.map(|time_s, sample| sample * f64::from(time_s >= from_s));
        let mut voltages = Voltages::noise(16_000.0, 60.0, &mut Rng::with_seed(2));
        voltages.samples.iter_mut().zip(interference.samples).for_each(|(sample, added)| *sample += added);
        voltages
    };
    let folder = Folder::new();
    let hits = with_interference(25.0).search(&folder, "--kinds tone --max-drift 0.2");
    assert!(hits.len() <= 1, "{hits:#?}");

    let steady = with_interference(0.0);
    steady.search(&folder, "--kinds tone --max-drift 0.2");
    let raised =
        Vec::from_iter(table(&folder, "out/blind.csv").into_iter().filter(|region| region["reason"] == "raised"));
    let is_at = |column, hz: f64| (cell(&raised[0], column) - hz).abs() < 150.0;
    assert!(raised.len() == 1 && is_at("low_hz", 2000.0) && is_at("high_hz", 4000.0), "{raised:#?}");

    folder
        .multibeam(&format!("completeness {} --max-drift 0.2 --tones 200 --backend cpu -o c", steady.write(&folder)))
        .succeeds();
    let is_under_it =
        |tone: &_| (2300.0..3700.0).contains(&cell(tone, "frequency_hz")) && cell(tone, "cn0_db_hz") < 10.0;
    let under_it = Vec::from_iter(table(&folder, "c/injections.csv").into_iter().filter(is_under_it));
    assert!(under_it.len() > 5 && under_it.iter().all(|tone| tone["lost_at"] == "raised"), "{under_it:#?}");
}

#[test]
fn what_a_retuned_recording_lacks_is_blind() {
    let folder = Folder::new();
    Voltages::noise(2000.0, 70.0, &mut Rng::with_seed(1)).write(&folder);
    folder.write("a.sigmf-data", folder.read("a.cf32"));
    let captures =
        r#"[{"core:sample_start": 0, "core:frequency": 1e6}, {"core:sample_start": 120000, "core:frequency": 1.01e6}]"#;
    let global = r#"{"core:datatype": "cf32_le", "core:sample_rate": 2000}"#;
    folder.write("a.sigmf-meta", format!(r#"{{"global": {global}, "captures": {captures}}}"#));
    search(&folder, "a.sigmf-meta --kinds tone --max-drift 0.2");
    let blind = table(&folder, "out/blind.csv");
    let reason_at = |hz: f64, time_s: f64| {
        let holds = |region: &&_| {
            (cell(region, "low_hz")..cell(region, "high_hz")).contains(&hz)
                && (cell(region, "start_s")..cell(region, "end_s")).contains(&time_s)
        };
        blind.iter().find(holds).map_or("", |region| &region["reason"])
    };
    let places = [(1e6, 30.0), (1e6, 65.0), (1.005e6, 30.0), (1.01e6, 30.0), (1.01e6, 65.0)];
    assert_eq!(places.map(|(hz, time_s)| reason_at(hz, time_s)), ["", "gap", "gap", "gap", "short"]);
}

#[test]
fn dead_spectra_raise_the_limit_and_leave_a_tone_its_drift_and_its_strength() {
    let folder = Folder::new();
    let mut spectra = Spectra::noise(1 << 14, &mut Rng::with_seed(1));
    let tone = at_channel(5000.2, -0.04, 20.0);
    spectra.add(tone);
    spectra.search(&folder, "");
    let whole_db_hz = stated_limit(&folder, 0.0);
    folder.multibeam("follow out --hit 1 -o closer").succeeds();
    assert!(table(&folder, "closer/track.csv").iter().all(|point| (cell(point, "cn0_db_hz") - 20.0).abs() < 2.0));

    spectra.map(|spectrum, _, power| if spectrum < 4 { power } else { 0.0 });
    let hits = spectra.search(&folder, "");
    let row = only_row(&hits, tone, 4.0);
    assert!((number(row, "duration_s") - 73.0).abs() < 1.0 && (number(row, "cn0_db_hz") - 20.0).abs() < 1.0, "{row:#}");
    assert!((stated_limit(&folder, 0.0) - whole_db_hz - 3.0).abs() < 0.5);

    spectra.map(|_, channel, power| power - 1.0 + 1e-3 * (channel % 7) as f64);
    spectra.rows.truncate(4);
    spectra.search(&folder, "");
    folder.multibeam("collect out -o again").succeeds();
    assert!(table(&folder, "out/limits.csv").is_empty() && table(&folder, "again/limits.csv").is_empty());
}

#[test]
fn the_threshold_for_spikes_changes_no_tone() {
    let folder = Folder::new();
    let mut voltages = Voltages::noise(4096.0, 32.0, &mut Rng::with_seed(1));
    voltages.add(KnownTone { hz: 700.0, drift: 0.3, cn0_db_hz: 4.0 });
    let hits = voltages.search(&folder, "--kinds tone --max-drift 0.5");
    assert!(hits.len() == 1 && hits == voltages.search(&folder, "--kinds tone --max-drift 0.5 --threshold 500"));
}

#[test]
fn a_tones_modulation_index_is_how_much_its_power_varies() {
    let mut voltages = Voltages::noise(2000.0, 120.0, &mut Rng::with_seed(1));
    let [steady, fading] = [300.0, -450.0].map(|hz| KnownTone { hz, drift: 0.05, cn0_db_hz: 15.0 });
    voltages.add(steady);
    let envelope = |time_s: f64| (1.0 + 0.7 * (TAU * time_s / 60.0).sin()).sqrt();
    voltages.add_signal(15.0, envelope, |time_s| fading.hz_at(time_s / 2.0) * time_s);
    let hits = voltages.search(&Folder::new(), "--kinds tone --max-drift 0.5");
    let [of_steady, of_fading] = [steady, fading].map(|tone| number(only_row(&hits, tone, 1.0), "modulation_index"));
    assert!(of_steady < 0.15 && (of_fading - 0.7 / 2f64.sqrt()).abs() < 0.12, "{of_steady} and {of_fading}");
}

#[test]
fn a_filterbanks_stated_limit_is_where_half_are_found() {
    let folder = Folder::new();
    let random = &mut Rng::with_seed(1);
    let mut spectra = Spectra::noise(1 << 18, random);
    spectra.search(&folder, "");
    let drifts = [0.02, 1.0, 3.9];
    let tone = |nth: usize| {
        at_channel(500.0 + 850.0 * nth as f64 + random.f64(), drifts[nth % 3], stated_limit(&folder, drifts[nth % 3]))
    };
    let tones = Vec::from_iter((0..300).map(tone));
    tones.iter().for_each(|&tone| spectra.add(tone));
    let hits = spectra.search(&folder, "");
    for drift in drifts {
        let is_found = |tone: &&KnownTone| tone.drift == drift && hits.iter().any(|hit| tone.has_row(hit, 150.0));
        // These shares lie about 0.4 dB to either side.
        let found = tones.iter().filter(is_found).count();
        assert!((28..=72).contains(&found), "{found} of 100 at {drift} Hz/s");
    }
}

#[test]
fn half_of_the_tones_are_found_at_the_headline_strength() {
    let random = &mut Rng::with_seed(1);
    let mut voltages = Voltages::noise(12_000.0, 300.0, random);
    // The documents give −7.3 dB-Hz.
    let tone =
        |nth| KnownTone { hz: -4700.0 + 200.0 * f64::from(nth), drift: between(random, -4.0..4.0), cn0_db_hz: -7.1 };
    let tones = Vec::from_iter((0..48).map(tone));
    tones.iter().for_each(|&tone| voltages.add(tone));
    let folder = Folder::new();
    let hits = voltages.search(&folder, "--kinds tone");
    let found = tones.iter().filter(|tone| hits.iter().any(|hit| tone.has_row(hit, 1.0))).count();
    assert!(
        found >= 20 && (stated_limit(&folder, 0.0) + 7.3).abs() < 0.3,
        "{found} of 48, {}",
        stated_limit(&folder, 0.0)
    );
}

#[test]
fn real_recordings_have_no_phantoms_and_few_groups() {
    let Some(recordings) = shared("recordings") else { return };
    let hits_of = |name: &str| search(&Folder::new(), &format!("{} --kinds tone", recordings.join(name).display()));
    let low_hum = Vec::from_iter(hits_of("hum_audio.wav").into_iter().filter(|hit| number(hit, "frequency_hz") < 90.0));
    assert!(low_hum.len() == 1 && (number(&low_hum[0], "frequency_hz") - 49.99).abs() < 0.01, "{low_hum:#?}");

    // Most of its lines are the teeth of a comb of 60 Hz.
    let hits = hits_of("V16-beacon-NB-IoT-uplink.sigmf-meta");
    assert!(hits.len() > 200 && hits.iter().all(|hit| number(hit, "group") <= 60.0));
}
