//! Recordings as recorders write them, and as pipes bring them.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::signals::{Tone, baseband, encode, hits, number};
use crate::support::{Folder, between, eventually, shared};

#[test]
fn every_layout_gives_its_tone_and_its_start() {
    let Some(maker) = shared("tools/make-recordings") else { return };
    let folder = Folder::new();
    folder.command("/usr/bin/python3", "").arg(maker).arg(".").arg("7").succeeds();
    let cases: serde_json::Map<String, Value> = serde_json::from_slice(&folder.read("cases.json")).unwrap();
    assert_eq!(cases.len(), 38);
    for (name, case) in cases {
        let flags =
            Vec::from_iter(case["flags"].as_array().unwrap().iter().map(|flag| flag.as_str().unwrap())).join(" ");
        let call = folder.multibeam(&format!("search -o out --backend cpu --kinds tone {flags}"));
        let trace = call.arg(case["file"].as_str().unwrap()).succeeds().stderr;
        let is_right = |hit: &Value| {
            let drift = number(&case, "drift_hz_per_s");
            (number(hit, "frequency_hz") - number(&case, "frequency_hz") - drift * number(hit, "time_s")).abs() < 1.0
                && (number(hit, "drift_hz_per_s") - drift).abs() < 0.1
        };
        assert!(hits(&folder).iter().any(is_right), "{name}: {:#?}", hits(&folder));

        let time = |text: &str| {
            let plain = text.split(['Z', '+', ',']).next().unwrap();
            time::OffsetDateTime::parse(&format!("{plain}Z"), &time::format_description::well_known::Rfc3339).unwrap()
        };
        let (shown, true_start) = (between(&trace, "Start: ", "\n"), case["start"].as_str());
        assert_eq!(shown.map(|time| time.ends_with('Z')), true_start.map(|time| time.contains('+')), "{name}");
        assert!(shown.zip(true_start).is_none_or(|(a, b)| (time(a) - time(b)).abs().as_seconds_f64() < 1e-4), "{name}");
    }
}

fn samples() -> Vec<u8> {
    encode(&baseband(&[Tone(1234.5, 0.5, 0.01, 0.0)], 8000.0, 40_000, 1), "cu8")
}

#[test]
fn a_pipe_that_is_read_whole_is_kept_if_the_search_does_not_end() {
    let folder = Folder::new();
    let mut call = folder.multibeam("search - -o out --format cu8 --rate 8k --backend cpu --shard 1/2");
    let mut child = call.0.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut pipe = child.stdin.take().unwrap();
    pipe.write_all(&samples()).unwrap();
    let kept = format!("out/piped-{}-1/stdin", child.id());
    eventually("the samples", || std::fs::read(folder.path(&kept)).is_ok_and(|bytes| bytes == samples()));
    folder.command("kill", &format!("-INT {}", child.id())).succeeds();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.code() == Some(130) && String::from_utf8_lossy(&output.stderr).contains(&kept));
    assert!(folder.read(&kept) == samples());
}

fn write_sigmf(folder: &Folder, captures: Vec<Value>, samples: &[u8]) {
    let global = json!({"core:datatype": "cu8", "core:sample_rate": 8000});
    folder.write("a.sigmf-meta", json!({"global": global, "captures": captures}).to_string());
    folder.write("a.sigmf-data", samples);
}

#[test]
fn what_is_left_out_is_in_the_terminal_and_in_the_report() {
    let folder = Folder::new();
    let capture =
        |first, index, hz| json!({"core:sample_start": first, "core:global_index": index, "core:frequency": hz});
    let captures = vec![capture(0, 0, 1e6), capture(40_000, 48_000, 1e6), capture(79_900, 87_900, 2e6)];
    write_sigmf(&folder, captures, &[samples(), vec![127; 80_000]].concat());
    let trace = folder.multibeam("search a.sigmf-meta -o out --max-drift 1 --backend cpu").succeeds().stderr;
    let lines = [
        "1.000 s are missing",
        "of the samples are dead",
        "short to search for tones",
        "short to search for the work-unit",
    ];
    for line in lines {
        assert_eq!(
            [&trace, &folder.text("out/report.html")].map(|text| text.matches(line).count()),
            [1, 1],
            "{line}: {trace}"
        );
    }
}

#[test]
fn a_search_that_was_saved_from_other_samples_starts_again_and_says_so() {
    let folder = Folder::new();
    folder.write("a.u8", samples());
    folder.write("out/search-0123abcd.state", include_bytes!("../data/version-1-search.state"));
    folder.multibeam("search a.u8 --rate 8k -o out --kinds tone --backend cpu").succeeds().says("read differently");
    assert!(folder.has("out/search-0123abcd.state"));
}

#[test]
fn thousands_of_captures_stay_within_the_memory() {
    let (folder, mut random, mut end) = (Folder::new(), fastrand::Rng::with_seed(1), 0);
    let capture = |nth: u32| {
        let first = end;
        end = first + random.usize(600..1400);
        json!({"core:sample_start": first, "core:frequency": 1e6 + 1e4 * f64::from(nth % 50)})
    };
    let captures = (0..2500).map(capture).collect();
    write_sigmf(&folder, captures, &encode(&baseband(&[], 8000.0, end, 1), "cu8"));
    let peak_mib = folder.measured("search a.sigmf-meta -o out --backend cpu --threads 2 --memory 200MiB").1;
    assert!(peak_mib <= 200, "{peak_mib} MiB");
}
