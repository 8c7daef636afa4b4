//! Follows signals whose curves are known, in synthetic noise.

use super::{FollowOptions, follow};
use crate::input::Recording;
use crate::model::HitKind;
use crate::monitor::Monitor;
use crate::pipeline::{SearchOptions, search_recording};
use crate::report::{TrackPoint, track};
use crate::testing::{add_tone, cpu_engine, noise};

const RATE: f64 = 12_000.0;

/// A tone's C/N0 in dB-Hz, and its frequency at each time at which it is on.
type PlantedTone<'a> = (f64, &'a dyn Fn(f64) -> Option<f64>);

fn recording(seconds: f64, seed: u64, tones: &[PlantedTone]) -> Recording {
    let mut samples = noise((seconds * RATE) as usize, seed);
    tones.iter().for_each(|(cn0, frequency_at)| add_tone(&mut samples, RATE, *cn0, frequency_at));
    Recording::from_samples("pass", samples, RATE, 0.0).unwrap()
}

fn followed(recording: &Recording, options: &FollowOptions) -> Vec<TrackPoint> {
    follow(&cpu_engine(), recording, options, &Monitor::new()).unwrap()
}

fn rms(errors: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = errors.len() as f64;
    (errors.map(|error| error * error).sum::<f64>() / count).sqrt()
}

/// The Doppler curve of a pass that is nearest at 120 s, when its frequency falls by 30 Hz/s.
fn doppler(turn_s: f64) -> impl Fn(f64) -> f64 + Copy {
    move |time| -30.0 * (time - 120.0) / ((time - 120.0) / turn_s).hypot(1.0)
}

#[test]
fn a_pass_is_followed_from_end_to_end_through_a_fade_and_across_a_stronger_line() {
    for (turn_s, fade_s, at_s) in [(100.0, 100.0, 30.0), (30.0, 103.0, 200.0), (60.0, 150.4, 120.0), (60.0, 20.0, 0.0)]
    {
        let curve = doppler(turn_s);
        let faded = |time: f64| Some(curve(time)).filter(|_| !(fade_s..fade_s + 5.0).contains(&time));
        let pass = recording(240.0, 1, &[(20.0, &faded), (30.0, &|_| Some(curve(80.0)))]);
        let points =
            followed(&pass, &FollowOptions { within_hz: 80.0, ..FollowOptions::new(curve(at_s) + 40.0, at_s) });
        let case =
            format!("{turn_s} {fade_s}: {:?} {:?}", track::summary(&points), Vec::from_iter(track::fades(&points)));
        assert!(points.len() >= 230 && points[0].time_s == 0.5 && points[points.len() - 1].time_s == 239.5, "{case}");
        assert!(points.iter().all(|point| !(fade_s + 0.5..=fade_s + 4.5).contains(&point.time_s)), "{case}");
        let slope = |time: f64| curve(time + 0.5) - curve(time - 0.5);
        let errors = [
            rms(points.iter().map(|point| point.frequency_hz - curve(point.time_s))),
            rms(points.iter().map(|point| point.drift_hz_per_s - slope(point.time_s))),
            rms(points.iter().map(|point| point.cn0_db_hz - 20.0)),
        ];
        assert!(errors[0] < 0.2 && errors[1] < 0.2 && errors[2] < 1.2, "{case} {errors:?}");
    }
}

#[test]
fn no_track_is_made_of_noise_and_none_outlasts_its_signal() {
    for seed in 0..4 {
        assert_eq!(followed(&recording(40.0, seed, &[]), &FollowOptions::new(1000.0, 20.0)), []);
        let short = recording(90.0, seed, &[(20.0, &|time| (30.0..50.0).contains(&time).then_some(7.0 * time))]);
        let times = Vec::from_iter(followed(&short, &FollowOptions::new(280.0, 40.0)).iter().map(|point| point.time_s));
        assert_eq!(times, Vec::from_iter((30..50).map(|second| f64::from(second) + 0.5)));
    }
}

#[test]
fn a_faint_hit_is_followed_in_longer_steps() {
    let line = |time: f64| 2000.0 + 0.3 * time;
    for (cn0, least_points) in [(12.0, 30), (6.0, 6), (1.5, 1)] {
        let faint = recording(120.0, 3, &[(cn0, &|time| Some(line(time)))]);
        let options = SearchOptions::builder().max_drift(0.5).kinds([HitKind::Tone]).build().unwrap();
        let hits = search_recording(&mut cpu_engine(), &faint, &options, &Monitor::new()).unwrap();
        let points = followed(&faint, &FollowOptions::of_hit(&hits[0]));
        let covered = points.iter().map(|point| point.duration_s).sum::<f64>();
        assert!(points.len() >= least_points && covered >= 90.0, "{cn0}: {points:?}");
        assert!(rms(points.iter().map(|point| point.frequency_hz - line(point.time_s))) < 0.2, "{cn0}: {points:?}");
    }
}

#[test]
fn a_line_in_a_filterbank_is_followed() {
    let channels = 4096;
    let line = |time: f64| 1500.0 + 2.0 * time + 0.004 * time * time;
    let mut powers = Vec::from_iter(noise(200 * channels, 2).iter().map(|sample| 1.0 + 0.4 * sample.re));
    (0..200).for_each(|row| powers[row * channels + (line(row as f64 + 0.5) / 3.0).round() as usize] += 6.0);
    let points = followed(
        &Recording::from_spectra("frame", powers, channels, [0.0, 3.0], 1.0).unwrap(),
        &FollowOptions::new(1700.0, 90.0),
    );
    assert!(
        points.len() >= 190 && rms(points.iter().map(|point| point.frequency_hz - line(point.time_s))) < 1.0,
        "{points:?}"
    );
}

#[test]
fn a_steady_tone_has_no_fade_and_its_true_strength() {
    for seed in 0..3 {
        let steady = recording(200.0, seed, &[(6.0, &|time| Some(1000.0 + 0.3 * time))]);
        let points = followed(&steady, &FollowOptions { max_drift: 1.0, ..FollowOptions::new(1030.0, 100.0) });
        let mean_power =
            points.iter().map(|point| point.duration_s * 10f64.powf(point.cn0_db_hz / 10.0)).sum::<f64>() / 200.0;
        assert!(track::fades(&points).count() == 0 && (10.0 * mean_power.log10() - 6.0).abs() < 0.7, "{points:?}");
        assert_eq!(points.iter().map(|point| point.duration_s).sum::<f64>(), 200.0);
    }
}

#[test]
fn a_pass_of_10_db_hz_is_followed_through_its_closest_approach() {
    let curve = |time: f64| 1.5 * doppler(80.0)(time);
    for (seed, at_s) in [(1, 10.0), (2, 120.0), (3, 200.0)] {
        let points = followed(
            &recording(240.0, seed, &[(10.0, &|time| Some(curve(time)))]),
            &FollowOptions::new(curve(at_s), at_s),
        );
        let covered_s = points.iter().map(|point| point.duration_s).sum::<f64>();
        let error_hz = rms(points.iter().map(|point| point.frequency_hz - curve(point.time_s)));
        assert!(covered_s >= 236.0 && error_hz < 0.3, "from {at_s} s: {covered_s} s, {error_hz} Hz");
    }
}

#[test]
fn a_tone_that_only_the_search_can_find_is_followed() {
    let curve = |time: f64| 500.0 + 110.0 * (time / 150.0 - 1.0).powi(2);
    let options = SearchOptions::builder().kinds([HitKind::Tone]).max_drift(2.0).build().unwrap();
    let mut followed_count = 0;
    for seed in [5, 6] {
        let mut samples = noise(300 * 2000, seed);
        add_tone(&mut samples, 2000.0, 0.5, |time| Some(curve(time)));
        let faint = Recording::from_samples("bent", samples, 2000.0, 0.0).unwrap();
        let hits = search_recording(&mut cpu_engine(), &faint, &options, &Monitor::new()).unwrap();
        if hits.iter().any(|hit| (hit.frequency_hz - curve(hit.time_s)).abs() < 2.0) {
            let points = followed(&faint, &FollowOptions { max_drift: 2.0, ..FollowOptions::new(curve(60.0), 60.0) });
            assert!(points.iter().map(|point| point.duration_s).sum::<f64>() >= 250.0, "{hits:?} {points:?}");
            assert!(rms(points.iter().map(|point| point.frequency_hz - curve(point.time_s))) < 0.5, "{points:?}");
            followed_count += 1;
        }
    }
    assert!(followed_count > 0);
}

#[test]
fn a_keyed_signal_is_not_joined_to_its_neighbours() {
    let keyed = |time: f64| (time % 30.0 < 10.0).then_some(-230.0);
    let crowd = recording(120.0, 3, &[(15.0, &keyed), (15.0, &|_| Some(-380.0)), (15.0, &|_| Some(-90.0))]);
    for at_s in [5.0, 22.0] {
        let options = FollowOptions { within_hz: 20.0, max_drift: 1.0, ..FollowOptions::new(-230.0, at_s) };
        let points = followed(&crowd, &options);
        assert!(points.len() >= 5 && points.iter().all(|point| (point.frequency_hz + 230.0).abs() < 3.0), "{points:?}");
    }
}

#[test]
fn a_hit_gives_no_track_in_a_recording_that_lacks_its_signal() {
    let options = SearchOptions::builder().kinds([HitKind::Tone]).max_drift(0.1).build().unwrap();
    let on_source = recording(30.0, 1, &[(10.0, &|_| Some(700.0))]);
    let hits = search_recording(&mut cpu_engine(), &on_source, &options, &Monitor::new()).unwrap();
    let options = FollowOptions { max_drift: 0.1, ..FollowOptions::of_hit(&hits[0]) };
    assert!(!followed(&on_source, &options).is_empty());
    assert_eq!(followed(&recording(30.0, 2, &[]), &options), []);
}
