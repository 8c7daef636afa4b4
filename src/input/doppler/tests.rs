//! Takes known curves out of voltages and filterbanks, and holds a satellite's shift to an independent prediction.

use std::time::{Duration, UNIX_EPOCH};

use num_complex::Complex32;

use crate::input::Recording;
use crate::model::Site;

/// The elements of a made-up satellite in a polar orbit.
const ELEMENTS: &str = "1 99001U 26001A   26060.50000000  .00002000  00000-0  20000-3 0  9994\n\
                        2 99001  97.8000 120.0000 0012000  80.0000 280.0000 14.90000000 10004\n";

/// Its shift at 146 MHz during one pass, every 15 s, as Skyfield gives it for the site and the start below.
const SHIFTS_HZ: [f64; 9] = [1895.46, 1524.4, 1079.76, 571.1, 23.69, -525.32, -1038.26, -1488.61, -1865.56];

fn during_pass(later_s: u64) -> Recording {
    let recording = Recording::from_samples("pass", vec![Complex32::ONE; 120 * 5000], 5000.0, 146e6).unwrap();
    let mut recording = recording.starting_at(UNIX_EPOCH + Duration::from_secs(1_772_401_926 + later_s));
    recording.metadata.observation.site = Some(Site::at([48.1, -11.6, 520.0]));
    recording
}

#[test]
fn a_satellites_shift_is_the_one_that_skyfield_predicts() {
    let as_pasted = format!("SAT 1\r\n\r\n{}", ELEMENTS.replace('\n', "  \r\n").replace("  97", "\u{a0} 97"));
    for elements in [ELEMENTS, &as_pasted] {
        let steadied = during_pass(0).steadied_for_satellite(elements, None).unwrap();
        assert_eq!(steadied.warnings().count(), 0);
        for (step, expected_hz) in (0..).zip(SHIFTS_HZ) {
            let shift_hz = steadied.doppler_curves[0].hz_at(15.0 * f64::from(step));
            assert!((shift_hz - expected_hz).abs() < 0.3, "{shift_hz} is not {expected_hz}");
        }
    }
}

#[test]
fn elements_that_cannot_be_right_are_refused_or_warned_of() {
    let another = ELEMENTS.replace("99001", "99010");
    for (elements, cause) in [
        ("ISS", "no two-line elements"),
        (&ELEMENTS.replace("97.8", "97.9"), "hecksum"),
        (&ELEMENTS.replace("  ", " "), "were spaces lost"),
        (&(ELEMENTS.to_owned() + &another), "several satellites"),
    ] {
        let refusal = during_pass(0).steadied_for_satellite(elements, None).err().unwrap().to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }
    for (later_s, warning) in [(3000, "below the horizon"), (30 * 86_400, "30 days from the recording")] {
        assert!(
            during_pass(later_s)
                .steadied_for_satellite(ELEMENTS, None)
                .unwrap()
                .warnings()
                .any(|line| line.contains(warning))
        );
    }
}

#[test]
fn a_tone_that_follows_a_table_keeps_its_phase_however_it_is_read() {
    let rate = 1000.0;
    let hz_at = |time_s: f64| 100.0 + 3.0 * time_s - 0.04 * time_s * time_s;
    let turns_at = |time_s: f64| 100.0 * time_s + 1.5 * time_s.powi(2) - 0.04 / 3.0 * time_s.powi(3);
    let phasor = |turns: f64| Complex32::cis((std::f64::consts::TAU * turns.fract()) as f32);
    let samples = Vec::from_iter((0..60_000).map(|n| phasor(turns_at(f64::from(n) / rate))));
    let points = [0.0, 7.0, 20.0, 24.5, 45.0, 60.0].map(|time_s| (time_s, hz_at(time_s)));
    let steadied = Recording::from_samples("a", samples, rate, 0.0).unwrap().steadied_by(&points).unwrap();

    let run = steadied.runs().next().unwrap();
    let mut whole = vec![Complex32::ZERO; 60_000];
    run.read(0, &mut whole).unwrap();
    assert!(
        (0..)
            .zip(&whole)
            .all(|(n, sample)| (sample - whole[0] * phasor(hz_at(30.0) * f64::from(n) / rate)).norm() < 1e-3)
    );
    let mut part = vec![Complex32::ZERO; 777];
    run.read(31_313, &mut part).unwrap();
    assert_eq!(part, whole[31_313..][..777]);
}

#[test]
fn a_filterbanks_spectra_are_moved_along_the_curve_in_either_order_of_channels() {
    for step_hz in [2.0, -2.0] {
        let channel_in = |row: usize| 40 + row * row / 10;
        let mut powers = vec![1.0; 21 * 128];
        (0..21).for_each(|row| powers[row * 128 + channel_in(row)] = 9.0);
        let points = Vec::from_iter((0..21).map(|row| (row as f64 + 0.5, 1e6 + step_hz * channel_in(row) as f64)));
        let steadied =
            Recording::from_spectra("a", powers, 128, [1e6, step_hz], 1.0).unwrap().steadied_by(&points).unwrap();
        let mut read = vec![0.0; 21 * 3];
        steadied.filterbank().unwrap().read(0..21, channel_in(10) - 1..channel_in(10) + 2, &mut read).unwrap();
        assert_eq!(read, [1.0, 9.0, 1.0].repeat(21));
    }
}

#[test]
fn a_table_that_does_not_fit_the_recording_is_refused() {
    let tables: [(&[(f64, f64)], &str); 5] = [
        (&[(0.0, 5.0)], "this has 1"),
        (&[(0.0, 5.0), (0.0, 6.0)], "must rise"),
        (&[(1.77e9, 5.0), (1.77e9 + 60.0, 6.0)], "count from the start"),
        (&[(0.0, 146.001), (120.0, 146.0)], "in MHz"),
        (&[(0.0, 0.0), (120.0, 1e6)], "the band is only 5000 Hz wide"),
    ];
    for (points, cause) in tables {
        let refusal = during_pass(0).steadied_by(points).err().unwrap().to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn a_curve_keeps_near_its_points_across_a_long_step_and_beyond_its_ends() {
    let curve = super::ShiftCurve::through(vec![(0.0, 0.0), (0.01, 1.0), (100.0, 1.0), (102.0, 2.0)]).unwrap();
    assert!((1..100).all(|time_s| (curve.hz_at(time_s.into()) - 1.0).abs() < 0.01));
    assert!((2.4..2.6).contains(&curve.hz_at(500.0)));
}

#[test]
fn shifts_that_look_like_the_band_in_megahertz_are_taken_for_shifts() {
    assert!(during_pass(0).steadied_by(&[(0.0, 140.0), (120.0, 152.0)]).is_ok());
}
