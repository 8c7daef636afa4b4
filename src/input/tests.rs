use std::fs;

use num_complex::Complex32;
use serde_json::json;

use super::{OpenOptions, Recording, Run, Samples};
use crate::error::{Error, OptionName};

fn open(files: &[(&str, &[u8])], options: OpenOptions) -> (tempfile::TempDir, Result<Recording, Error>) {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
    let recording = Recording::open_with(folder.path().join(files[0].0), &options);
    (folder, recording)
}

fn all_of(samples: &Samples) -> Vec<(f32, f32)> {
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
        assert_eq!(all_of(&recording.unwrap().runs().next().unwrap()), [value], "{name}");
    }
}

#[test]
fn samples_that_are_not_numbers_are_counted_and_read_as_zero() {
    let values =
        [(1.0, 2.0), (f32::NAN, 0.0), (0.0, f32::INFINITY), (3e20, 0.0)].map(|(re, im)| Complex32::new(re, im));
    let samples = Recording::from_samples("test", values.into(), 1.0, 0.0).unwrap().runs().next().unwrap();
    assert_eq!(samples.read(0, &mut [Complex32::ZERO; 4]).unwrap(), 3);
    assert_eq!(all_of(&samples), [(1.0, 2.0), (0.0, 0.0), (0.0, 0.0), (0.0, 0.0)]);
}

#[test]
fn sigmf_gaps_part_runs_and_retuning_parts_streams() {
    let capture = |first: u64, hz: f64, second: u32| {
        let time = format!("2025-01-01T00:00:{second:02}Z");
        json!({"core:sample_start": first, "core:frequency": hz, "core:datetime": time, "core:header_bytes": 1})
    };
    let captures = [capture(0, 5.0, 10), capture(2, 5.0, 11), capture(3, 5.0, 20), capture(4, 6.0, 30)];
    let meta = json!({"global": {"core:datatype": "ci8", "core:sample_rate": 2}, "captures": captures}).to_string();
    let data = [99, 1, 1, 2, 2, 99, 3, 3, 99, 4, 4, 99, 5, 5];
    let (_folder, recording) =
        open(&[("a.sigmf-meta", meta.as_bytes()), ("a.sigmf-data", &data)], OpenOptions::default());

    let runs: Vec<Samples> = recording.unwrap().runs().collect();
    let run = |start_s, samples, capture| Run { start_s, samples, capture };
    assert_eq!(runs[0].stream().runs, [run(0.0, 3, None), run(10.0, 1, Some(2))]);
    assert_eq!((runs[2].stream().center_hz, &runs[2].stream().runs[..]), (6.0, &[run(20.0, 1, Some(3))][..]));
    let values = runs.iter().map(|run| all_of(run).into_iter().map(|sample| sample.0).collect::<Vec<_>>());
    assert_eq!(Vec::from_iter(values), [&[1.0, 2.0, 3.0][..], &[4.0], &[5.0]]);
}

#[test]
fn guppi_blocks_join_without_their_overlap_and_a_falling_band_is_mirrored() {
    let cards = "OBSNCHAN= 2;NPOL    = 4;OVERLAP = 1;BLOCSIZE= 24;OBSFREQ = 100;CHAN_BW = -2;END";
    let header: String = cards.split(';').map(|card| format!("{card:80}")).collect();
    // I is the time, and Q tells the channel and the polarisation.
    let block = |first: u8| {
        let of_channel =
            move |channel: u8| (first..first + 3).flat_map(move |time| [time, 10 * channel, time, 10 * channel + 1]);
        header.bytes().chain((0..2).flat_map(of_channel))
    };
    let file: Vec<u8> = [0, 2].into_iter().flat_map(block).collect();
    let (_folder, recording) =
        open(&[("a.raw", &file)], OpenOptions { polarisation: Some(1), ..OpenOptions::default() });
    let second = recording.unwrap().runs().nth(1).unwrap();
    assert_eq!((second.label(), second.stream().center_hz, second.stream().rate), ("channel 1".into(), 99e6, 2e6));
    assert_eq!(all_of(&second), [0.0, 1.0, 2.0, 3.0, 4.0].map(|time| (time, -11.0)));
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
