//! Tones that wander, bend or come and go, pure tones below the tree's threshold, and known motion.

use serde_json::Value;

use crate::campaigns::units;
use crate::signals::{number, search};
use crate::support::Folder;
use crate::synthetic::{KnownTone, Spectra, Voltages, cell, table};

const SECONDS: f64 = 300.0;

/// A tone's frequency at each time, and when it is on.
struct MovingTone {
    hz_at: fn(f64) -> f64,
    on_s: (f64, f64),
    /// The tree alone finds hardly any such tones at this strength.
    faint_db_hz: f64,
}

const TONES: [MovingTone; 5] = [
    MovingTone {
        hz_at: |time_s| -700.0 + 0.4 * time_s + 1.4 * (time_s / 35.0).sin(),
        on_s: (0.0, SECONDS),
        faint_db_hz: -2.6,
    },
    MovingTone {
        hz_at: |time_s| -350.0 - 0.3 * time_s + 7.0 * (time_s / 45.0).cos(),
        on_s: (0.0, SECONDS),
        faint_db_hz: -0.8,
    },
    MovingTone { hz_at: |time_s| -100.0 + 30.0 * (-time_s / 120.0).exp(), on_s: (0.0, SECONDS), faint_db_hz: -2.4 },
    MovingTone {
        hz_at: |time_s| 200.0 + 110.0 * (time_s / 150.0 - 1.0).powi(2),
        on_s: (0.0, SECONDS),
        faint_db_hz: 0.5,
    },
    MovingTone { hz_at: |time_s| 600.0 + 0.7 * time_s, on_s: (100.0, 160.0), faint_db_hz: 1.0 },
];

fn add_curve(voltages: &mut Voltages, cn0_db_hz: f64, (start_s, end_s): (f64, f64), hz_at: impl Fn(f64) -> f64) {
    let rate = voltages.rate;
    let mut turns = vec![0.0];
    (0..voltages.samples.len()).for_each(|n| turns.push(turns[n] + hz_at((n as f64 + 0.5) / rate) / rate));
    let envelope = |time_s: f64| f64::from((start_s..end_s).contains(&time_s));
    voltages.add_signal(cn0_db_hz, envelope, |time_s| turns[(time_s * rate).round() as usize]);
}

fn with_moving_tones(strength_of: impl Fn(&MovingTone) -> f64) -> Voltages {
    let mut voltages = Voltages::noise(2000.0, SECONDS, &mut fastrand::Rng::with_seed(1));
    TONES.iter().for_each(|tone| add_curve(&mut voltages, strength_of(tone), tone.on_s, tone.hz_at));
    voltages
}

/// The one row that lies on a curve, and the errors of its points in `tracks.csv`, from the least up.
#[track_caller]
fn row_on<'a>(folder: &Folder, hits: &'a [Value], hz_at: impl Fn(f64) -> f64) -> (&'a Value, Vec<f64>) {
    let is_near =
        |&(_, hit): &(usize, &Value)| (number(hit, "frequency_hz") - hz_at(number(hit, "time_s"))).abs() < 10.0;
    let [(index, hit)] = Vec::from_iter(hits.iter().enumerate().filter(is_near))[..] else { panic!("{hits:#?}") };
    let points = table(folder, "out/tracks.csv").into_iter().filter(|point| cell(point, "hit") == (index + 1) as f64);
    let mut errors_hz =
        Vec::from_iter(points.map(|point| (cell(&point, "frequency_hz") - hz_at(cell(&point, "time_s"))).abs()));
    errors_hz.sort_by(f64::total_cmp);
    (hit, errors_hz)
}

/// The few points at a track's two ends are extrapolated, and may be further off.
#[track_caller]
fn assert_right_to_a_bin(sorted_errors_hz: &[f64], bin_hz: f64) {
    let count_over = |bins: f64| sorted_errors_hz.iter().filter(|&&error_hz| error_hz > bins * bin_hz).count();
    assert!(
        count_over(1.0) <= 2.max(sorted_errors_hz.len() / 25) && count_over(3.0) == 0,
        "{:?}",
        Vec::from_iter(sorted_errors_hz.iter().rev().take(9))
    );
}

#[test]
fn a_strong_tone_of_each_sort_is_one_row_whose_track_is_right_to_a_bin() {
    let folder = Folder::new();
    for cn0_db_hz in [10.0, 28.0] {
        let hits = with_moving_tones(|_| cn0_db_hz).search(&folder, "--kinds tone --max-drift 2");
        assert_eq!(hits.len(), TONES.len(), "{hits:#?}");
        for tone in TONES {
            let (hit, errors_hz) = row_on(&folder, &hits, tone.hz_at);
            assert_right_to_a_bin(&errors_hz, 0.25);
            assert!((number(hit, "duration_s") - (tone.on_s.1 - tone.on_s.0)).abs() < 5.0, "{hit}");
            assert!((number(hit, "cn0_db_hz") - cn0_db_hz).abs() < 0.7, "{hit}");
        }
        let (bent, _) = row_on(&folder, &hits, TONES[3].hz_at);
        assert!(
            (number(bent, "curvature_hz_per_s2") - 0.00978).abs() < 5e-5 && number(bent, "wander_hz") == 32.8,
            "{bent}"
        );
    }
}

#[test]
fn faint_moving_tones_are_found_alike_by_every_back_end_and_by_a_campaign() {
    let folder = Folder::new();
    let mut voltages = with_moving_tones(|tone| tone.faint_db_hz);
    let pure_curves = [(40.0, -0.1), (-50.0, 0.6), (480.0, -0.4), (400.0, 0.25)]
        .map(|(first_hz, drift)| move |time_s: f64| first_hz + drift * time_s + 0.08 * (time_s / 150.0 - 1.0).powi(2));
    pure_curves.iter().for_each(|hz_at| add_curve(&mut voltages, -6.5, (0.0, SECONDS), hz_at));
    let words = format!("{} --kinds tone --max-drift 1.5", voltages.write(&folder));
    let hits = search(&folder, &words);
    for tone in TONES {
        let (hit, errors_hz) = row_on(&folder, &hits, tone.hz_at);
        assert!(errors_hz[errors_hz.len() / 2] < 0.5, "{hit}: {errors_hz:?}");
    }
    let is_found_exactly = |hz_at: &dyn Fn(f64) -> f64| {
        let error_hz = |hit| (number(hit, "frequency_hz") - hz_at(number(hit, "time_s"))).abs();
        hits.iter().any(|hit| error_hz(hit) < 0.03 && number(hit, "coherence_s") > 30.0)
    };
    assert!(pure_curves.iter().filter(|hz_at| is_found_exactly(hz_at)).count() >= 2, "{hits:#?}");

    let [expected_hits, expected_tracks] = ["hits", "tracks"].map(|name| folder.text(&format!("out/{name}.csv")));
    let on_device = folder.multibeam(&format!("search {words} -o opencl --backend opencl")).succeeds();
    assert!(!on_device.stderr.contains("Repeating"), "{}", on_device.stderr);
    folder.multibeam(&format!("split {words} -o campaign --campaign")).succeeds();
    for unit in units(&folder, "campaign") {
        folder.multibeam(&format!("run campaign/{unit}.wu -o {unit}.result --backend cpu")).succeeds();
        let result = folder.text(&format!("{unit}.result"));
        assert!(result.contains("\"tracker\"") && result.contains("\"second_stage\""), "{result}");
        folder.multibeam(&format!("collect campaign {unit}.result -o collected")).succeeds();
    }
    for output in ["opencl", "collected"] {
        assert_eq!(folder.text(&format!("{output}/hits.csv")), expected_hits, "{output}");
        assert_eq!(folder.text(&format!("{output}/tracks.csv")), expected_tracks, "{output}");
    }
}

#[test]
fn a_stronger_tone_with_the_same_drift_does_not_hide_pure_ones_from_the_second_stage() {
    let found_beside = |strong_db_hz: Option<f64>| {
        let mut voltages = Voltages::noise(4000.0, SECONDS, &mut fastrand::Rng::with_seed(5));
        let places_hz = Vec::from_iter((-3..=3).map(|block| 500.0 * f64::from(block) + 230.0));
        for &hz in &places_hz {
            add_curve(&mut voltages, -6.8, (0.0, SECONDS), |time_s| hz + 0.03 * time_s);
            strong_db_hz
                .into_iter()
                .for_each(|cn0| add_curve(&mut voltages, cn0, (0.0, SECONDS), |time_s| hz + 25.0 + 0.03 * time_s));
        }
        let hits = voltages.search(&Folder::new(), "--kinds tone --max-drift 0.5");
        let is_found = |&&hz: &&f64| hits.iter().any(|hit| (number(hit, "frequency_hz") - hz - 4.5).abs() < 0.5);
        places_hz.iter().filter(is_found).count()
    };
    let [alone, beside] = [None, Some(5.0)].map(found_beside);
    assert!(alone >= 5 && beside + 1 >= alone, "{alone} alone, and {beside} beside stronger tones");
}

#[test]
fn a_satellites_pass_is_one_row() {
    let folder = Folder::new();
    let hz_at = |time_s: f64| -45.6 * (time_s - 50.0) / ((time_s - 50.0) / 80.0).hypot(1.0);
    for cn0_db_hz in [10.0, 30.0] {
        let mut voltages = Voltages::noise(4500.0, 100.0, &mut fastrand::Rng::with_seed(2));
        add_curve(&mut voltages, cn0_db_hz, (0.0, 100.0), hz_at);
        let hits = voltages.search(&folder, "--kinds tone --max-drift 50 --coherence 1");
        let (hit, errors_hz) = row_on(&folder, &hits, hz_at);
        assert!(number(hit, "duration_s") > 98.0, "{hit}");
        assert_right_to_a_bin(&errors_hz, 1.0);
    }
}

#[test]
fn a_wandering_tone_is_one_group_across_stretches() {
    let mut voltages = Voltages::noise(500.0, 600.0, &mut fastrand::Rng::with_seed(3));
    add_curve(&mut voltages, 8.0, (0.0, 600.0), |time_s| 80.0 + 3.0 * (time_s / 30.0).sin());
    let hits = voltages.search(&Folder::new(), "--kinds tone --max-drift 0.3 --integration 150");
    let rows = Vec::from_iter(hits.iter().filter(|hit| (number(hit, "frequency_hz") - 80.0).abs() < 5.0));
    let duration_s: f64 = rows.iter().map(|hit| number(hit, "duration_s")).sum();
    assert!(rows.len() > 1 && rows.iter().all(|hit| number(hit, "group") == 1.0), "{hits:#?}");
    assert!((duration_s - 600.0).abs() < 30.0, "{hits:#?}");
}

#[test]
fn a_bent_tone_in_a_filterbank_is_one_row_even_if_no_straight_line_shows_it() {
    let folder = Folder::new();
    let curve_from =
        |first_channel: f64| move |time_s: f64| Spectra::hz_at(first_channel) + 30.0 * (time_s / 146.0 - 1.0).powi(2);
    // Straight lines alone find about one in fifteen of the faint tones, and then only a part of it.
    let tones =
        Vec::from_iter((1..=17).map(|nth| (curve_from(200.3 * f64::from(nth)), if nth == 1 { 15.0 } else { 2.2 })));
    let mut spectra = Spectra::noise(4096, &mut fastrand::Rng::with_seed(4));
    for &(hz_at, cn0_db_hz) in &tones {
        for row in 0..16 {
            let [start_s, end_s] = [row, row + 1].map(|edge| edge as f64 * Spectra::SPECTRUM_S);
            let drift = (hz_at(end_s) - hz_at(start_s)) / Spectra::SPECTRUM_S;
            spectra.add_in(row..row + 1, KnownTone { hz: hz_at(start_s) - drift * start_s, drift, cn0_db_hz });
        }
    }
    let hits = spectra.search(&folder, "--max-drift 0.5");
    let mut whole_count = 0;
    for (hz_at, cn0_db_hz) in tones {
        if cn0_db_hz < 10.0 && hits.iter().all(|hit| (number(hit, "frequency_hz") - hz_at(146.0)).abs() > 50.0) {
            continue;
        }
        let (hit, errors_hz) = row_on(&folder, &hits, hz_at);
        let is_whole = errors_hz[errors_hz.len() * 3 / 4] < Spectra::STEP_HZ
            && number(hit, "duration_s") > 230.0
            && (number(hit, "cn0_db_hz") - cn0_db_hz).abs() < 1.5
            && number(hit, "wander_hz") > 5.0;
        assert!(is_whole || cn0_db_hz < 10.0, "{hit}: {errors_hz:?}");
        whole_count += usize::from(is_whole);
    }
    assert!(whole_count >= 5, "{whole_count} of {hits:#?}");
}

#[test]
fn a_reference_carriers_track_steadies_a_receiver() {
    let folder = Folder::new();
    let error_hz = |time_s: f64| 12.0 * (time_s / 14.0).sin() + 40.0 * (-time_s / 60.0).exp();
    let mut voltages = Voltages::noise(2000.0, 200.0, &mut fastrand::Rng::with_seed(5));
    add_curve(&mut voltages, 30.0, (0.0, 200.0), |time_s| 500.0 + error_hz(time_s));
    let faint_hz_at = |time_s: f64| -300.0 + 0.2 * time_s + error_hz(100.0);
    add_curve(&mut voltages, -3.0, (0.0, 200.0), |time_s| faint_hz_at(time_s) - error_hz(100.0) + error_hz(time_s));
    let recording = voltages.write(&folder);
    assert_eq!(search(&folder, &format!("{recording} --kinds tone --max-drift 1")).len(), 1);

    folder.multibeam(&format!("follow {recording} --near 540 --at 0 -o reference")).succeeds();
    let hits = search(&folder, &format!("{recording} --kinds tone --max-drift 1 --doppler reference/track.csv"));
    let (faint, errors_hz) = row_on(&folder, &hits, faint_hz_at);
    assert!(hits.len() == 2 && errors_hz[errors_hz.len() - 1] < 0.1, "{faint}: {errors_hz:?}");

    // The search's folder remembers the curve, which is taken out neither twice nor not at all.
    folder.multibeam("follow out --hit 2 --doppler reference/track.csv -o faint").exits(1).says("already");
    folder.multibeam(&format!("follow {recording} --hit 2 --search out -o faint")).exits(1).says("the same --doppler");
    folder.multibeam("follow out --hit 2 -o faint").succeeds();
    let points = table(&folder, "faint/track.csv");
    let is_on_line = |point| (cell(point, "frequency_hz") - faint_hz_at(cell(point, "time_s"))).abs() < 0.1;
    assert!(!points.is_empty() && points.iter().all(is_on_line), "{points:?}");
}

#[test]
fn a_satellite_is_found_at_the_frequency_that_it_sends() {
    let folder = Folder::new();
    // Skyfield gives these shifts every 15 s. The tone follows the polynomial through them.
    let shifts_hz = [1895.46, 1524.4, 1079.76, 571.1, 23.69, -525.32, -1038.26, -1488.61, -1865.56];
    let shift_at = |time_s: f64| {
        let weight_of = |node: i32| {
            (0..9)
                .filter(|&other| other != node)
                .map(|other| (time_s / 15.0 - f64::from(other)) / f64::from(node - other))
                .product::<f64>()
        };
        (0..).zip(shifts_hz).map(|(node, hz)| weight_of(node) * hz).sum::<f64>()
    };
    let mut voltages = Voltages::noise(5000.0, 120.0, &mut fastrand::Rng::with_seed(6));
    add_curve(&mut voltages, 1.0, (0.0, 120.0), |time_s| 300.0 + shift_at(time_s));
    voltages.write(&folder);
    folder.write(
        "sat.tle",
        "SAT\n1 99001U 26001A   26060.50000000  .00002000  00000-0  20000-3 0  9994\n\
         2 99001  97.8000 120.0000 0012000  80.0000 280.0000 14.90000000 10004\n",
    );
    let words =
        "a.cf32 --rate 5k --center 146M --kinds tone --max-drift 0.2 --tle sat.tle --start-time 2026-03-01T21:52:06Z";
    let hits = search(&folder, &format!("{words} --site 48.1N,11.6W,520"));
    assert!(
        (number(&hits[0], "frequency_hz") - 146_000_300.0).abs() < 0.5 && number(&hits[0], "duration_s") > 110.0,
        "{hits:#?}"
    );
    folder.multibeam(&format!("search -o out {words}")).exits(1).says("--site");
}

#[test]
fn a_short_blip_has_its_own_time_frequency_and_strength() {
    let mut voltages = Voltages::noise(2000.0, 120.0, &mut fastrand::Rng::with_seed(7));
    let blips = Vec::from_iter((0..8).map(f64::from).map(|nth| (-700.0 + 190.3 * nth, 10.0 + 12.7 * nth)));
    blips.iter().for_each(|&(hz, start_s)| add_curve(&mut voltages, 21.0, (start_s, start_s + 2.0), |_| hz));
    let hits = voltages.search(&Folder::new(), "--kinds tone --max-drift 1");
    for (hz, start_s) in blips {
        let is_blip = |hit: &Value| {
            (number(hit, "frequency_hz") - hz).abs() < 2.0
                && (number(hit, "time_s") - start_s - 1.0).abs() < 6.0
                && number(hit, "duration_s") < 15.0
                && number(hit, "cn0_db_hz") > 11.0
        };
        assert!(hits.iter().any(is_blip), "{hz} Hz at {start_s} s: {hits:#?}");
    }
}

#[test]
fn a_long_coherence_time_does_not_spoil_a_strong_tones_track() {
    let folder = Folder::new();
    let hz_at = |time_s: f64| 100.0 + 3.0 * (time_s / 8.0).sin();
    let mut voltages = Voltages::noise(500.0, 120.0, &mut fastrand::Rng::with_seed(8));
    add_curve(&mut voltages, 15.0, (0.0, 120.0), hz_at);
    for coherence_s in [13, 30] {
        let hits = voltages.search(&folder, &format!("--kinds tone --max-drift 0.4 --coherence {coherence_s}"));
        let (_, errors_hz) = row_on(&folder, &hits, hz_at);
        assert_right_to_a_bin(&errors_hz, 0.25);
    }
}
