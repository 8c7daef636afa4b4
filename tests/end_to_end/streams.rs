//! Pipes and growing files, which are searched as they come.

use std::fs::{self, File};
use std::io::Write;
use std::ops::Range;
use std::time::{Duration, Instant, SystemTime};

use serde_json::Value;

use crate::signals::{encode, hits, number};
use crate::support::{Folder, Output, PROGRAM, Running, eventually};
use crate::synthetic::{KnownTone, Spectra, Voltages, cell, table};

const RATE: f64 = 2000.0;
const BYTES_PER_S: usize = 4000;
const FLAGS: &str = "--format cu8 --rate 2k --center 1M --max-drift 1 --coherence 1 --integration 20 --backend cpu";

/// A tone, and the time for which it is on.
type Passage = (KnownTone, Range<f64>);

fn passage(hz: f64, drift: f64, seconds: Range<f64>) -> Passage {
    (KnownTone { hz, drift, cn0_db_hz: 15.0 }, seconds)
}

fn samples(seconds: f64, passages: &[Passage], seed: u64) -> Vec<u8> {
    samples_as("cu8", seconds, passages, seed)
}

fn samples_as(format: &str, seconds: f64, passages: &[Passage], seed: u64) -> Vec<u8> {
    let mut voltages = Voltages::noise(RATE, seconds, &mut fastrand::Rng::with_seed(seed));
    for (tone, on) in passages {
        let envelope = |time_s| f64::from(on.contains(&time_s));
        voltages.add_signal(tone.cn0_db_hz, envelope, |time_s| tone.hz_at(time_s / 2.0) * time_s);
    }
    encode(bytemuck::cast_slice(&voltages.samples), format)
}

fn rows_of<'a>(hits: &'a [Value], (tone, _): &Passage) -> Vec<&'a Value> {
    let on_the_sky = KnownTone { hz: 1e6 + tone.hz, ..*tone };
    hits.iter().filter(|hit| on_the_sky.has_row(hit, 2.0)).collect()
}

/// Pipes the file `stdin` into a search, as fast as that takes it.
fn pipe(folder: &Folder, words: &str, code: i32) -> Output {
    folder.command("sh", "-c").arg(format!("cat stdin | {PROGRAM} search - {words}")).exits(code)
}

/// Starts a search of a named pipe, and returns the end to write to.
fn start(folder: &Folder, words: &str) -> (Running, File) {
    if !folder.has("pipe") {
        folder.command("mkfifo", "pipe").succeeds();
    }
    let running = folder.multibeam(&format!("search pipe -o out {words}")).start();
    (running, File::options().write(true).open(folder.path("pipe")).unwrap())
}

fn kept_bytes(folder: &Folder) -> u64 {
    let entries = ["samples", "cutouts"].map(|name| fs::read_dir(folder.path("out/piped-1").join(name)));
    entries.into_iter().flatten().flatten().map(|entry| entry.unwrap().metadata().unwrap().len()).sum()
}

fn blind(folder: &Folder, reason: &str) -> Vec<Range<f64>> {
    let rows = table(folder, "out/blind.csv").into_iter().filter(|row| row["reason"] == reason);
    rows.map(|row| cell(&row, "start_s")..cell(&row, "end_s")).collect()
}

#[test]
fn a_stream_has_the_tones_of_a_file_and_each_passing_tone_is_one_row() {
    let folder = Folder::new();
    let passing =
        [passage(-700.0, 0.5, 10.0..30.0), passage(-300.0, -0.4, 35.0..55.0), passage(100.0, 0.0, 77.0..83.0)];
    let lasting = passage(600.0, 0.2, 0.0..200.0);
    folder.write("stdin", samples(133.0, &[&passing[..], std::slice::from_ref(&lasting)].concat(), 1));
    let real_flags = FLAGS.replace("cu8 --rate 2k", "ru8 --rate 4k");
    for flags in [&real_flags, &format!("{FLAGS} --start 31 --end 100"), &format!("{FLAGS} --end 25"), FLAGS] {
        let _ = fs::remove_dir_all(folder.path("out"));
        folder.multibeam(&format!("search stdin {flags} --kinds tone -o file")).succeeds();
        pipe(&folder, &format!("{flags} --kinds tone -o out"), 0);
        for name in ["hits.csv", "tracks.csv", "limits.csv", "blind.csv"] {
            assert_eq!(folder.text(&format!("out/{name}")), folder.text(&format!("file/{name}")), "{flags}");
        }
    }
    let hits = hits(&folder);
    for passage @ (_, on) in &passing {
        let [row] = rows_of(&hits, passage)[..] else { panic!("{passage:?} is not once in {hits:#?}") };
        assert!((number(row, "time_s") - (on.start + on.end) / 2.0).abs() < 1.5, "{row}");
        assert!((number(row, "duration_s") - (on.end - on.start)).abs() < 3.0, "{row}");
        assert!((number(row, "cn0_db_hz") - 15.0).abs() < 1.5, "{row}");
    }
    let rows = rows_of(&hits, &lasting);
    assert!(rows.iter().all(|row| row["group"] == rows[0]["group"]) && rows.len() + passing.len() == hits.len());
    assert!(rows.iter().map(|row| number(row, "duration_s")).sum::<f64>() > 125.0, "{rows:#?}");
    assert!(folder.text("out/report.html").contains("From start to end"));
}

#[test]
fn a_wav_stream_has_the_tones_of_its_file_and_no_trailer_among_its_samples() {
    // The first round waits for two samples more than these 30 s.
    let data = samples(30.0, &[passage(300.0, 0.3, 5.0..28.0)], 2);
    let format = [1u16, 2, 2000, 0, 4000, 0, 2, 8].map(u16::to_le_bytes).concat();
    let chunk = |tag: &[u8], body: &[u8]| [tag, &(body.len() as u32).to_le_bytes(), body].concat();
    let head = [b"WAVE".to_vec(), chunk(b"fmt ", &format)].concat();
    let with_trailer = [head.clone(), chunk(b"data", &data), chunk(b"LIST", &[0; 4000])];
    let outrunning_its_header = [head, chunk(b"data", &data[..40_000]), data[40_000..].to_vec()];
    for chunks in [with_trailer, outrunning_its_header] {
        let folder = Folder::new();
        folder.write("stdin", chunk(b"RIFF", &chunks.concat()));
        let flags = "--max-drift 1 --coherence 1 --integration 20 --backend cpu --kinds tone";
        folder.multibeam(&format!("search stdin {flags} -o file")).succeeds();
        assert!(!pipe(&folder, &format!("{flags} -o out"), 0).stderr.contains("cut off"));
        assert!(!hits(&folder).is_empty() && blind(&folder, "gap").is_empty());
        assert_eq!(folder.text("out/hits.csv"), folder.text("file/hits.csv"));
    }
}

#[test]
fn another_pipe_loses_nothing_though_it_starts_alike_and_the_last_ones_samples_are_gone() {
    let folder = Folder::new();
    for (seed, passages) in [(1, vec![]), (2, vec![passage(700.0, 0.0, 3.0..7.0)])] {
        let mut bytes = samples(43.0, &passages, seed);
        bytes[..8192].fill(128);
        folder.write("stdin", bytes);
        let output = pipe(&folder, &format!("{FLAGS} --kinds tone --keep 1kB -o out"), 0);
        assert!(!output.stderr.contains("fallen behind"), "{}", output.stderr);
    }
    assert_eq!(rows_of(&hits(&folder), &passage(700.0, 0.0, 46.0..50.0)).len(), 1);
    assert_eq!(blind(&folder, "skipped"), []);
}

#[test]
fn samples_before_the_start_are_not_kept() {
    let folder = Folder::new();
    folder.write("stdin", samples(300.0, &[passage(700.0, 0.2, 265.0..285.0)], 3));
    let flags = format!("{FLAGS} --kinds tone --start 250");
    folder.multibeam(&format!("search stdin {flags} -o file")).succeeds();
    assert!(!pipe(&folder, &format!("{flags} -o out"), 0).stderr.contains("Dropped"));
    assert!(hits(&folder).len() == 1 && kept_bytes(&folder) < 65 * BYTES_PER_S as u64);
    assert_eq!(folder.text("out/hits.csv"), folder.text("file/hits.csv"));
}

#[test]
fn results_come_while_the_pipe_is_open_and_ctrl_c_finishes_what_has_come() {
    let folder = Folder::new();
    let passages = [passage(-500.0, 0.5, 5.0..25.0), passage(400.0, -0.5, 82.0..95.0)];
    let (running, mut pipe) = start(&folder, &format!("{FLAGS} --kinds tone"));
    let bytes = samples(95.0, &passages, 3);
    pipe.write_all(&bytes[..75 * BYTES_PER_S]).unwrap();
    eventually("the results", || running.stderr().contains("Searched to 70 s"));
    assert_eq!(hits(&folder).len(), 1);
    assert!(folder.text("out/report.html").contains("still being searched"));
    pipe.write_all(&bytes[75 * BYTES_PER_S..]).unwrap();
    running.signal("INT");
    let output = running.exits(0);
    assert!(passages.iter().all(|passage| rows_of(&hits(&folder), passage).len() == 1));
    assert_eq!(output.stdout.lines().filter(|line| line.starts_with("tone")).count(), 2, "{}", output.stdout);
    assert!(!folder.text("out/report.html").contains("still being searched") && blind(&folder, "gap").is_empty());
}

#[test]
fn after_a_kill_the_same_command_adds_new_samples_and_passes_over_repeated_ones() {
    let folder = Folder::new();
    let passages = [passage(-500.0, 0.5, 5.0..25.0), passage(400.0, -0.5, 65.0..90.0)];
    let bytes = samples(110.0, &passages, 4);
    let flags = format!("{FLAGS} --kinds tone");
    let (running, mut writer) = start(&folder, &flags);
    writer.write_all(&bytes[..75 * BYTES_PER_S + 1]).unwrap();
    eventually("the results", || running.stderr().contains("Searched to 70 s"));
    drop((running, writer));

    let feed = |bytes: &[u8], code| {
        let (running, mut writer) = start(&folder, &flags);
        let _ = writer.write_all(bytes);
        drop(writer);
        running.exits(code)
    };
    feed(&bytes, 0).says("repeats the last one").says("Resuming");
    folder.write("file/pipe", &bytes);
    folder.multibeam(&format!("search file/pipe {flags} -o file")).succeeds();
    assert_eq!(folder.text("out/hits.csv"), folder.text("file/hits.csv"));

    feed(&bytes[..50_000], 0).says("repeats the last one");
    feed(&samples(40.0, &[passage(700.0, 0.0, 10.0..30.0)], 5), 0).says("from 110 s on");
    let hits = hits(&folder);
    let [later] = rows_of(&hits, &passage(700.0, 0.0, 120.0..140.0))[..] else { panic!("{hits:#?}") };
    assert!(hits.len() == 3 && (number(later, "time_s") - 130.0).abs() < 2.0 && !folder.has("out/earlier-1"));
}

#[test]
fn samples_stay_within_their_limit_and_a_hit_outlasts_them() {
    let folder = Folder::new();
    let passages = [passage(-500.0, 0.5, 15.0..35.0), passage(400.0, -0.5, 100.0..120.0)];
    folder.write("stdin", samples_as("cf32_le", 300.0, &passages, 6));
    let flags =
        format!("{FLAGS} --kinds tone,spike --start-time 2025-01-02T03:04:05Z -o out").replace("cu8", "cf32_le");
    let kept_at = |time_s: f64| {
        let names = fs::read_dir(folder.path("out/piped-1/samples")).unwrap().map(|entry| entry.unwrap().path());
        names
            .map(|path| path.file_stem().unwrap().to_str().unwrap().parse::<f64>().unwrap() / RATE)
            .any(|start_s| (start_s..start_s + 2.5).contains(&time_s))
    };

    let output = pipe(&folder, &format!("{flags} --keep 3.2MB"), 0).says("that have no hits");
    assert!(kept_bytes(&folder) <= 3_200_000 && !output.stderr.contains("that have hits"));
    assert!(kept_at(25.0) && kept_at(110.0) && !kept_at(70.0));

    fs::remove_dir_all(folder.path("out")).unwrap();
    pipe(&folder, &format!("{flags} --keep 1.4MB"), 0).says("that have hits; new cut-outs");
    assert!(kept_bytes(&folder) <= 1_400_000 && !kept_at(25.0));
    fs::rename(folder.path("out"), folder.path("night")).unwrap();
    let rows = table(&folder, "night/hits.csv");
    let row = 1 + rows.iter().position(|row| row["kind"] == "tone" && cell(row, "time_s") < 40.0).unwrap();
    folder.multibeam(&format!("follow night --hit {row} -o closer")).succeeds();
    let track = table(&folder, "closer/track.csv");
    let error_of = |point| cell(point, "frequency_hz") - 1e6 - passages[0].0.hz_at(cell(point, "time_s"));
    assert!(track.len() >= 15 && track.iter().all(|point| error_of(point).abs() < 1.0), "{track:?}");
    folder.multibeam("follow night --near 1M --at 70 -o nothing").exits(1).says("no longer kept");
    folder.multibeam("report night").succeeds();

    folder.multibeam("survey night -o survey --backend cpu").succeeds().says("Observations: 1;");
    assert_eq!(table(&folder, "survey/candidates.csv").len(), 2);
}

#[test]
fn a_pipe_at_the_sample_rate_is_timed_by_the_clock_and_so_is_its_restart() {
    let folder = Folder::new();
    let bytes = samples(14.0, &[passage(300.0, 0.0, 0.0..99.0)], 7);
    let unix_s = || SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap().as_secs_f64();
    let mut starts_s = Vec::new();
    for (part, live) in bytes.chunks(7 * BYTES_PER_S).zip(["", "--live"]) {
        let (running, mut pipe) = start(&folder, &format!("{FLAGS} --kinds tone {live}"));
        let began = Instant::now();
        starts_s.push(unix_s());
        for (tenth, block) in (1..).zip(part.chunks(BYTES_PER_S / 10)) {
            std::thread::sleep((tenth * Duration::from_millis(100)).saturating_sub(began.elapsed()));
            pipe.write_all(block).unwrap();
        }
        drop(pipe);
        running.exits(0).says("The pipe is live").says("start from the clock");
        std::thread::sleep(Duration::from_secs(2));
    }
    let hit = &hits(&folder)[0];
    let start_s = 86_400.0 * (number(hit, "mjd") - 40_587.0) - number(hit, "time_s");
    let [gap] = &blind(&folder, "gap")[..] else { panic!("{}", folder.text("out/blind.csv")) };
    assert!((start_s - starts_s[0]).abs() < 1.0 && (gap.end - (starts_s[1] - starts_s[0])).abs() < 1.5, "{gap:?}");
}

#[test]
fn a_live_pipe_never_waits_and_what_is_skipped_is_listed() {
    let folder = Folder::new();
    let flags = FLAGS.replace("--coherence 1", "--coherence 4");
    let (running, mut pipe) = start(&folder, &format!("{flags} --live --keep 0 --threads 1"));
    let noise = samples(500.0, &[], 8);
    (0..10).for_each(|_| pipe.write_all(&noise).unwrap());
    drop(pipe);
    running.exits(0).says("the search has fallen behind").says("there was no time for");
    let skipped_s: f64 = blind(&folder, "skipped").iter().map(|seconds| seconds.end - seconds.start).sum();
    assert!((2500.0..5000.0).contains(&skipped_s), "{skipped_s}");
    assert!(!blind(&folder, "skipped-kinds").is_empty() && kept_bytes(&folder) == 0);
}

#[test]
fn a_search_that_cannot_keep_up_names_flags_with_which_it_can() {
    let folder = Folder::new();
    folder.write("stdin", samples(5.0, &[], 9));
    let flags = "--format cu8 --rate 2.4M --center 1420M --backend cpu --threads 1 --memory 4GiB --dry-run -o out";
    let trace = pipe(&folder, flags, 0).says("cannot keep up").stderr;
    let remedy = crate::support::between(&trace, "; try ", "\n").unwrap();
    assert!(!pipe(&folder, &format!("{flags} {remedy}"), 0).says("Estimated cost").stderr.contains("cannot keep up"));
}

#[test]
fn a_full_disk_ends_the_input_and_loses_no_results() {
    let folder = Folder::new();
    let tone = passage(-500.0, 0.5, 5.0..25.0);
    folder.write("stdin", samples(200.0, std::slice::from_ref(&tone), 10));
    let flags = format!("{FLAGS} --kinds tone -o out");
    pipe(&folder, &format!("{flags} --end 60"), 0);
    // A later segment finds no room.
    std::os::unix::fs::symlink("/dev/full", folder.path("out/piped-1/samples/000000000204800.cu8")).unwrap();
    pipe(&folder, &flags, 1).says("No space left");
    assert_eq!(rows_of(&hits(&folder), &tone).len(), 1);
    fs::remove_file(folder.path("out/piped-1/samples/000000000204800.cu8")).unwrap();
    pipe(&folder, &flags, 0).says("up to 102 s of it are passed over");
    assert!(hits(&folder).len() == 1 && blind(&folder, "gap").is_empty() && blind(&folder, "dead").is_empty());
}

#[test]
fn a_growing_file_is_searched_as_it_is_written() {
    let folder = Folder::new();
    let voltages = samples(95.0, &[passage(-500.0, 0.5, 5.0..25.0), passage(400.0, -0.5, 75.0..95.0)], 11);
    let mut spectra = Spectra::noise(4096, &mut fastrand::Rng::with_seed(12));
    spectra.add_in(3..9, KnownTone { hz: Spectra::hz_at(1000.0), drift: 0.05, cn0_db_hz: 12.0 });
    let filterbank_flags = "--max-drift 0.2 --integration 110 --backend cpu";
    for (name, bytes, flags, end_s) in
        [("a.cu8", voltages, FLAGS, 95.0), ("a.fil", spectra.bytes(0, ""), filterbank_flags, Spectra::SECONDS)]
    {
        let _ = fs::remove_dir_all(folder.path("out"));
        let words = format!("search {name} {flags} --kinds tone");
        let running = folder.multibeam(&format!("{words} --follow-file --end {end_s} -o out")).start();
        eventually("the wait", || running.stderr().contains("Waiting"));
        let mut file = File::create(folder.path(name)).unwrap();
        let (first, rest) = bytes.split_at(bytes.len() * 5 / 6 + 1);
        file.write_all(first).unwrap();
        eventually("the results", || running.stderr().contains("Searched to"));
        drop(running);
        let running = folder.multibeam(&format!("{words} --follow-file --end {end_s} -o out")).start();
        eventually("the restart", || running.stderr().contains("Resuming"));
        file.write_all(rest).unwrap();
        running.exits(0);
        folder.multibeam(&format!("{words} -o file")).succeeds();
        assert!(!hits(&folder).is_empty() && !folder.has("out/earlier-1"));
        assert_eq!(folder.text("out/hits.csv"), folder.text("file/hits.csv"));
    }
    assert_eq!(hits(&folder).len(), 1);
}

#[test]
fn a_pipe_gives_the_hits_of_a_file_even_if_the_driver_crashes() {
    let folder = Folder::new();
    folder.write("stdin", samples(70.0, &[passage(300.0, 0.5, 20.0..65.0)], 13));
    let flags = FLAGS.replace("--backend cpu", "--kinds tone");
    folder.multibeam(&format!("search stdin {flags} --backend cpu -o file")).succeeds();
    let script = format!("cat stdin | {PROGRAM} search - {flags} -o out --device 0");
    folder.command("sh", "-c").arg(script).driver("FAULT=crash:clCreateContext FAULT_AT=1").succeeds().says("crashed");
    assert!(!hits(&folder).is_empty() && kept_bytes(&folder) == 70 * BYTES_PER_S as u64);
    assert_eq!(folder.text("out/hits.csv"), folder.text("file/hits.csv"));
}

#[test]
fn slips_with_a_stream_get_one_line() {
    let folder = Folder::new();
    folder.write("stdin", samples(300.0, &[], 14));
    folder.multibeam("search - -o out --format cu8").exits(1).says("give --rate");
    folder.multibeam("search - -o out --format cu8 --rate 8k").exits(1).says("ended without any samples");
    pipe(&folder, "-o out --rate 2k", 1).says("give --format");
    pipe(&folder, &format!("{FLAGS} -o out --follow-file"), 1).says("--follow-file: a pipe");
    pipe(&folder, &format!("{FLAGS} -o out --live --shard 1/2"), 1).says("--live: --shard");
    folder.multibeam(&format!("search stdin {FLAGS} -o out --keep 1G")).exits(1).says("--keep: this is for a pipe");
}
