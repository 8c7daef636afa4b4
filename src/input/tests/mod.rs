//! Tests of what all formats share, and the helpers that the tests of each format use.

mod damage;
mod files;
mod filterbanks;
mod sdr;
mod sigmf;
mod telescopes;

use std::fs;

use num_complex::Complex32;

use super::{OpenOptions, Recording, Samples};
use crate::error::{Error, OptionName};

/// Writes named files to a new folder, and opens the first. The samples can be read for as long as the folder is kept.
fn open(files: &[(&str, &[u8])], options: OpenOptions) -> (tempfile::TempDir, Result<Recording, Error>) {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
    let recording = Recording::open_with(folder.path().join(files[0].0), &options);
    (folder, recording)
}

/// Does the same with no options, for a file that must be accepted.
fn opened(files: &[(&str, &[u8])]) -> (tempfile::TempDir, Recording) {
    let (folder, recording) = open(files, OpenOptions::default());
    (folder, recording.unwrap())
}

/// The message with which a file is refused.
fn refusal(name: &str, bytes: &[u8]) -> String {
    open(&[(name, bytes)], OpenOptions::default()).1.err().expect("the file was accepted").to_string()
}

#[track_caller]
fn assert_warns(recording: &Recording, text: &str) {
    let warnings = Vec::from_iter(recording.warnings());
    assert_eq!(warnings.iter().filter(|line| line.contains(text)).count(), 1, "{text:?} in {warnings:?}");
}

/// The first stream's rate and centre, and the start.
fn tuning(recording: &Recording) -> (f64, f64, String) {
    let first = recording.runs().next().unwrap();
    let start = recording.metadata.observation.start;
    (first.stream().rate, first.stream().center_hz, start.map(|start| start.to_string()).unwrap_or_default())
}

/// Each run's start and length.
fn times(recording: &Recording) -> Vec<(f64, u64)> {
    recording.runs().map(|samples| (samples.run().start_s, samples.run().samples)).collect()
}

fn read_run(samples: &Samples) -> Vec<(f32, f32)> {
    let mut out = vec![Complex32::new(f32::NAN, f32::NAN); samples.run().samples as usize];
    samples.read(0, &mut out).unwrap();
    out.iter().map(|sample| (sample.re, sample.im)).collect()
}

#[test]
fn each_sample_type_decodes_to_its_value() {
    let cases: [(&str, &[u8], _); 7] = [
        ("cu8", &[0, 255], (-127.5, 127.5)),
        ("ci8", &[0x80, 0x7F], (-128.0, 127.0)),
        ("ci16_le", &[1, 2, 0xFF, 0xFF], (513.0, -1.0)),
        ("ci16_be", &[1, 2, 0xFF, 0xFE], (258.0, -2.0)),
        ("cu16_le", &[0, 0x80, 0, 0], (0.5, -32_767.5)),
        ("ci32_be", &[0, 1, 0, 0, 0xFF, 0xFF, 0xFF, 0xFD], (65_536.0, -3.0)),
        ("cf32_le", &[0, 0, 0xC0, 0x3F, 0, 0, 0x20, 0xC1], (1.5, -10.0)),
    ];
    for (name, bytes, value) in cases {
        let options = OpenOptions { format: name.parse().ok(), sample_rate: Some(1.0), ..OpenOptions::default() };
        let (_folder, recording) = open(&[("samples", bytes)], options);
        assert_eq!(read_run(&recording.unwrap().runs().next().unwrap()), [value], "{name}");
    }
}

#[test]
fn samples_that_are_not_numbers_are_counted_and_read_as_zero() {
    let values =
        [(1.0, 2.0), (f32::NAN, 0.0), (0.0, f32::INFINITY), (3e20, 0.0)].map(|(re, im)| Complex32::new(re, im));
    let samples = Recording::from_samples("test", values.into(), 1.0, 0.0).unwrap().runs().next().unwrap();
    assert_eq!(samples.read(0, &mut [Complex32::ZERO; 4]).unwrap(), 3);
    assert_eq!(read_run(&samples), [(1.0, 2.0), (0.0, 0.0), (0.0, 0.0), (0.0, 0.0)]);
}

#[test]
fn a_refusal_names_the_option_and_no_flag() {
    let rate = |rate| OpenOptions { sample_rate: Some(rate), ..OpenOptions::default() };
    let cases = [
        ("a.cu8", OpenOptions::default(), OptionName::SampleRate, true),
        ("a.dat", rate(1.0), OptionName::Format, true),
        ("a.cu8", rate(f64::NAN), OptionName::SampleRate, false),
        ("a.cu8", OpenOptions { channel: Some(1), ..rate(1.0) }, OptionName::Channel, false),
        ("a.cu8", OpenOptions { polarisation: Some(1), ..rate(1.0) }, OptionName::Polarisation, false),
    ];
    for (name, options, option, is_missing) in cases {
        let Err(Error::Option(error)) = open(&[(name, &[1, 2])], options).1 else { panic!("{option:?} was accepted") };
        assert_eq!((error.option(), error.is_missing()), (option, is_missing));
        assert!(!error.to_string().contains("--"), "{error}");
    }
}

#[test]
fn what_is_recognised_is_never_read_as_something_else() {
    for (name, bytes) in files::one_of_each() {
        let (_folder, recording) = open(&[("renamed", &bytes)], OpenOptions::default());
        assert!(recording.is_ok() || name.ends_with("meta"), "{name}: {}", recording.err().unwrap());
        let raw = OpenOptions { format: "cu8".parse().ok(), sample_rate: Some(1.0), ..OpenOptions::default() };
        match open(&[(name, &bytes)], raw).1 {
            Ok(_) if name.ends_with("meta") => {}
            Ok(recording) => assert_warns(&recording, "header and all"),
            Err(error) => assert!(error.to_string().contains("cannot be read as another"), "{error}"),
        }
        assert!(name.ends_with("meta") || refusal(name, b"").contains("empty"));
    }
    assert_warns(
        &opened(&[("a.cf32", &files::wav(&[files::fmt(1, 2, 8, 9), files::chunk(b"data", &[1; 8])]))]).1,
        "it is a WAV file",
    );
    assert!(refusal("a.wav", &[1; 99]).contains("does not start as a WAV file does"));
    assert!(refusal("a.dat", b"\xED\xDE\xAD\xAB....").contains("Mark 5B"));
    assert!(refusal("a.sigmf.gz", b"\x1F\x8B\x08.....").contains("gzip"));
}

#[test]
fn dead_and_clipped_samples_get_a_line() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut noise = |deviation: f32| {
        let normal = |_| (0..12).map(|_| random.f32() - 0.5).sum::<f32>();
        Vec::from_iter((0..100_000).map(normal).map(|value| (128.0 + deviation * value) as u8))
    };
    let name = "g1_1M_250k.cu8";
    assert_eq!(opened(&[(name, &noise(30.0))]).1.warnings().count(), 0);
    assert_warns(&opened(&[(name, &noise(80.0))]).1, "% of the samples are clipped");
    assert_warns(&opened(&[(name, &[9; 100_000])]).1, "the samples are dead");
    assert_warns(
        &opened(&[(name, &[noise(30.0), vec![0; 100_000]].concat())]).1,
        "about 49.7% of the samples are dead",
    );
}

#[test]
fn floats_too_small_or_too_large_to_search_are_refused() {
    let scaled = |scale: f32| {
        let samples = Vec::from_iter(crate::testing::noise(4096, 1).into_iter().map(|sample| sample * scale));
        bytemuck::cast_slice::<_, u8>(&samples).to_vec()
    };
    let name = "g1_1M_250k.cf32";
    for scale in [1e-41, 1e-25, 1e17] {
        assert!(refusal(name, &scaled(scale)).contains("scale them to between 1e-20 and 1e14"), "{scale}");
    }
    for scale in [1e-19, 1e13] {
        assert_eq!(opened(&[(name, &scaled(scale))]).1.warnings().count(), 0, "{scale}");
    }
}

#[test]
fn a_file_that_shrinks_says_so() {
    let (folder, recording) = opened(&[("g1_1M_250k.cu8", &[1; 100])]);
    fs::write(folder.path().join("g1_1M_250k.cu8"), [1; 10]).unwrap();
    let error = recording.runs().next().unwrap().read(0, &mut [Complex32::ZERO; 50]).unwrap_err();
    assert_eq!(error.to_string(), "it has become shorter since it was opened");
}

#[test]
fn satdumps_extensions_mean_iq() {
    let (_folder, recording) = opened(&[("2024-03-02_10-11-12_8000SPS_1420000000Hz.s16", &[1, 0, 2, 0])]);
    assert_eq!(tuning(&recording), (8000.0, 1420e6, "2024-03-02T10:11:12, local time".into()));
    assert_eq!(read_run(&recording.runs().next().unwrap()), [(1.0, 2.0)]);
}

#[test]
fn swapping_i_and_q_mirrors_the_spectrum() {
    let swapped = OpenOptions { swap_iq: true, ..OpenOptions::default() };
    let (_folder, recording) = open(&[("g1_1M_250k.cs8", &[1, 2])], swapped);
    assert_eq!(read_run(&recording.unwrap().runs().next().unwrap()), [(1.0, -2.0)]);
    assert!(
        open(&[("g1_1M_250k.s8", &[1, 2])], swapped).1.is_err_and(|error| error.to_string().contains("no I and Q"))
    );
}

#[test]
fn a_q_that_adds_nothing_to_i_gets_a_line() {
    let warns = |make_q: fn(u8, u8) -> u8| {
        let mut random = fastrand::Rng::with_seed(1);
        let pair = |_| {
            let [i, independent] = [(); 2].map(|()| random.u8(100..150));
            [i, make_q(i, independent)]
        };
        let bytes = Vec::from_iter((0..5000).flat_map(pair));
        opened(&[("g1_1M_250k.cu8", &bytes)]).1.warnings().any(|line| line.contains("mirrored"))
    };
    assert!(warns(|i, _| i) && warns(|i, _| 255 - i) && warns(|_, _| 127) && !warns(|_, independent| independent));
}

#[test]
fn text_is_never_offered_as_samples() {
    let sweep = b"2024-03-02, 10:11:00, 1420000000, 1420512000, 1000.00, 1000, -30.01, -29.85\n";
    let as_samples = OpenOptions { format: "cu8".parse().ok(), sample_rate: Some(1.0), ..OpenOptions::default() };
    assert!(open(&[("survey", sweep)], as_samples).1.is_err_and(|error| error.to_string().contains("from rtl_power")));
    assert!(refusal("survey.csv", sweep).contains("from rtl_power"));
    assert!(refusal("notes.txt", b"a quiet night\n").ends_with("it is text, and not a recording"));
}

#[test]
fn a_revision_follows_the_bytes_and_not_the_copy() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    let cancel = crate::CancelToken::new();
    let mut bytes = vec![7; 3 << 20];
    let revision = |bytes: &[u8]| {
        let (_folder, recording) = opened(&[("g1_1M_250k.cu8", bytes)]);
        recording.revision(true, &pool, &cancel).unwrap()
    };
    let first = revision(&bytes);
    assert_eq!(revision(&bytes).matches(&first), Some(true));
    bytes[2_500_000] ^= 1;
    assert_eq!(revision(&bytes).matches(&first), Some(false));

    let by_time = |modified: &[i128]| super::Revision { modified: modified.into(), checksum: None };
    assert_eq!(by_time(&[1, 5]).matches(&by_time(&[1, 5])), Some(true));
    assert_eq!(by_time(&[1, 5]).matches(&by_time(&[2, 5])), None);
}
