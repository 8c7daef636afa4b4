//! The search for tones: what it finds and measures, and that nothing but the samples changes that.

use serde_json::{Value, json};

use crate::signals::{Tone, assert_once_each, baseband, encode, hits, number, power_of, rows_of, search};
use crate::support::{Call, Folder, eventually};

/// The offset of `baseband` is a tone too.
fn others(hits: &[Value]) -> usize {
    hits.iter().filter(|hit| hit["note"] != "dc").count()
}

#[test]
fn tones_far_below_a_spike_are_found_once_and_measured() {
    let (folder, rate) = (Folder::new(), 24_000.0);
    let faint = power_of(-2.5, rate);
    // Four subbands: two tones cross on a seam, one crosses a seam, one is steady, and one is late.
    let tones = [
        Tone(5_700.0, 2.0, faint, 0.0),
        Tone(6_450.1, -3.0, 4.0 * faint, 0.0),
        Tone(-6_300.0, 3.9, faint, 0.0),
        Tone(-11_000.3, 0.0, faint, 0.0),
        Tone(2_500.0, -0.7, 10.0 * faint, 200.0),
        Tone(9_000.0, 1.1, 1e4 * faint, 0.0),
    ];
    folder.write("a.cs16", encode(&baseband(&tones, rate, 7_200_000, 1), "ci16_le"));
    let hits = search(&folder, "a.cs16 --rate 24k --center 0 --kinds tone");
    let mut groups = assert_once_each(&hits, &tones);
    groups.sort_unstable();
    groups.dedup();
    assert!(groups.len() == tones.len() && others(&hits) <= tones.len() + 1, "{hits:#?}");
    for tone in tones {
        let row = rows_of(&hits, tone)[0];
        assert!((number(row, "cn0_db_hz") - 10.0 * (tone.2 * rate).log10()).abs() < 1.2, "{row}");
        assert!((number(row, "duration_s") - (300.0 - tone.3)).abs() < 8.0, "{row}");
        assert!((number(row, "drift_hz_per_s") - tone.1).abs() < 1e-3 && number(row, "width_hz") < 0.02, "{row}");
    }
}

#[test]
fn a_wide_line_is_found_with_its_width() {
    let (folder, rate, width) = (Folder::new(), 2_000.0, 0.5);
    let (mut values, mut random, mut phase) = (baseband(&[], rate, 600_000, 2), fastrand::Rng::with_seed(3), 0.0);
    for sample in values.chunks_mut(2) {
        let step = (std::f64::consts::TAU * width / rate).sqrt();
        phase += 300.0 / rate * std::f64::consts::TAU + if random.bool() { step } else { -step };
        let size = power_of(6.0, rate).sqrt();
        (sample[0], sample[1]) = (sample[0] + size * phase.cos(), sample[1] + size * phase.sin());
    }
    folder.write("a.cf32", encode(&values, "cf32_le"));
    let hits = search(&folder, "a.cf32 --rate 2k --center 0 --kinds tone --max-drift 1");
    assert_once_each(&hits, &[Tone(300.0, 0.0, 0.0, 0.0)]);
    let row = rows_of(&hits, Tone(300.0, 0.0, 0.0, 0.0))[0];
    assert!((0.3..0.8).contains(&number(row, "width_hz")) && (number(row, "cn0_db_hz") - 6.0).abs() < 1.0, "{row}");
}

#[test]
fn rounding_errors_are_no_tones() {
    let (folder, tone) = (Folder::new(), Tone(3_210.0, 0.5, 1.0, 0.0));
    let phase = |n: usize| std::f64::consts::TAU * n as f64 / 24e3 * (tone.0 + tone.1 * n as f64 / 48e3);
    folder.write(
        "a.cf32",
        encode(&Vec::from_iter((0..480_000).flat_map(|n| [phase(n).cos(), phase(n).sin()])), "cf32_le"),
    );
    let hits = search(&folder, "a.cf32 --rate 24k --center 0 --kinds tone");
    assert_once_each(&hits, &[tone]);
    assert!(hits.len() <= 3, "{hits:#?}");
}

#[test]
fn noise_seldom_gives_a_tone() {
    let folder = Folder::new();
    let false_tones = |seed: u64| {
        folder.multibeam(&format!("synth -o a.sigmf-meta --rate 2k --samples 120000 --seed {seed}")).succeeds();
        search(&folder, "a.sigmf-meta --kinds tone --max-drift 1").len()
    };
    // Ten are due, and twenty would be three standard deviations more.
    let count: usize = (0..100).map(false_tones).sum();
    assert!((1..20).contains(&count), "{count}");
}

/// A GUPPI file with one channel of 2 kHz, from the 8-bit samples of each polarisation.
fn guppi_of_two_polarisations([first, second]: &[Vec<u8>; 2]) -> Vec<u8> {
    let cards = format!(
        "OBSNCHAN= 1;NPOL    = 4;BLOCSIZE= {};OBSFREQ = 0;CHAN_BW = 0.002;STT_IMJD= 60000;STT_SMJD= 0;END",
        2 * first.len()
    );
    let mut file = cards.split(';').map(|card| format!("{card:80}")).collect::<String>().into_bytes();
    file.extend(first.chunks(2).zip(second.chunks(2)).flat_map(|(first, second)| [first, second].concat()));
    file
}

#[test]
fn both_polarisations_are_summed() {
    let (folder, rate, samples) = (Folder::new(), 2_000.0, 200_000);
    let tone = Tone(400.0, -0.5, power_of(3.0, rate), 0.0);
    let streams = [4, 5].map(|seed| encode(&baseband(&[tone], rate, samples, seed), "ci8"));
    folder.write("a.raw", guppi_of_two_polarisations(&streams));
    for (options, polarisation, cn0) in [("", "0+1", 6.0), ("--pol 1", "1", 3.0)] {
        let hits = search(&folder, &format!("a.raw --kinds tone --max-drift 1 {options}"));
        assert_once_each(&hits, &[tone]);
        let row = rows_of(&hits, tone)[0];
        assert!(row["polarisation"] == polarisation && (number(row, "cn0_db_hz") - cn0).abs() < 0.8, "{row}");
        assert!((number(row, "mjd") - 60_000.0 - 50.0 / 86_400.0).abs() < 1e-6, "{row}");
    }
}

#[test]
fn a_tones_degree_of_polarisation_is_how_coherent_the_two_polarisations_are() {
    let (folder, rate, samples) = (Folder::new(), 2_000.0, 200_000);
    let power = power_of(15.0, rate);
    let polarised = Tone(400.0, -0.5, power, 0.0);
    // The phase between this one's polarisations turns three times, so on the whole they are not coherent.
    let unpolarised = [-600.0, -600.03].map(|hz| Tone(hz, 0.2, power, 0.0));
    let streams = [0, 1].map(|nth| encode(&baseband(&[polarised, unpolarised[nth]], rate, samples, nth as u64), "ci8"));
    folder.write("a.raw", guppi_of_two_polarisations(&streams));
    let hits = search(&folder, "a.raw --kinds tone --max-drift 1");
    let degrees = [polarised, unpolarised[0]].map(|tone| number(rows_of(&hits, tone)[0], "polarisation_degree"));
    assert!(degrees[0] > 0.9 && degrees[1] < 0.3, "{hits:#?}");
}

#[test]
fn a_gap_is_no_data_at_its_true_time() {
    let (folder, rate) = (Folder::new(), 2_000.0);
    let tone = Tone(-300.0, 0.9, power_of(2.0, rate), 0.0);
    let mut values = baseband(&[tone], rate, 300_000, 6);
    values.drain(2 * 100_000..2 * 200_000);
    let capture =
        |first: usize, time: &str| json!({"core:sample_start": first, "core:frequency": 0, "core:datetime": time});
    let captures = [capture(0, "2026-01-01T00:00:00Z"), capture(100_000, "2026-01-01T00:01:40Z")];
    let global = json!({"core:datatype": "cf32_le", "core:sample_rate": rate});
    folder.write("a.sigmf-meta", json!({"global": global, "captures": captures}).to_string());
    folder.write("a.sigmf-data", encode(&values, "cf32_le"));
    let hits = search(&folder, "a.sigmf-meta --kinds tone --max-drift 1");
    assert_once_each(&hits, &[tone]);
    let row = rows_of(&hits, tone)[0];
    assert!((number(row, "cn0_db_hz") - 2.0).abs() < 1.0 && number(row, "duration_s") > 145.0, "{row}");
    assert!(others(&hits) <= 2, "{hits:#?}");
}

/// Tones on both sides of the threshold and a strong one, with a level of the tree at every rung.
fn small_recording() -> (Folder, String) {
    let (folder, rate) = (Folder::new(), 1_000.0);
    let tone = |nth: i32| {
        Tone(f64::from(70 * nth - 390), 0.1 * f64::from(nth % 5), power_of(f64::from(nth) * 1.2 - 7.5, rate), 0.0)
    };
    let tones = Vec::from_iter((0..10).map(tone).chain([Tone(420.0, -0.4, 1.0, 0.0)]));
    folder.write("a.cf32", encode(&baseband(&tones, rate, 60_000, 7), "cf32_le"));
    small_search(&folder, "--backend reference").succeeds();
    assert!((5..11).contains(&others(&hits(&folder))), "{:#?}", hits(&folder));
    let expected = folder.text("out/hits.csv");
    (folder, expected)
}

fn small_search(folder: &Folder, options: &str) -> Call {
    folder.multibeam(&format!("search a.cf32 -o out --rate 1k --center 0 --kinds tone --max-drift 0.5 {options}"))
}

#[test]
fn every_back_end_gives_the_same_hits_on_any_number_of_threads() {
    let (folder, expected) = small_recording();
    for options in
        ["cpu --threads 1", "cpu --threads 5", "opencl", "opencl --max-buffer 1 --launch-ms 1", "opencl --with-cpu"]
    {
        let output = small_search(&folder, &format!("--backend {options}")).succeeds();
        assert!(
            folder.text("out/hits.csv") == expected && !output.stderr.contains("Repeating"),
            "{options}: {}",
            output.stderr
        );
    }
}

#[test]
fn device_faults_change_no_hit() {
    let (folder, expected) = small_recording();
    let faults = [
        ("error:clEnqueueNDRangeKernel FAULT_AT=3", "CL_OUT_OF_RESOURCES"),
        ("read:zero FAULT_AT=1", "computed wrong values"),
        ("launch:zero FAULT_AT=1 FAULT_LASTS=1 FAULT_BUFFER=2", "computed wrong values"),
        ("skip:tone_rows", "computed wrong values"),
        ("skip:join_rows", "computed wrong values"),
        ("skip:tracks", "computed wrong values"),
        ("skip:tone_cells", "computed wrong values"),
        ("skip:close_paths", "computed wrong values"),
        ("gain:0.97", "the tone search's tree scored"),
        ("gain:1.03", "the tone search's tree scored"),
    ];
    for (fault, message) in faults {
        // An inexact device gets none of the front end's work, so every fault strikes the screen.
        let trace = small_search(&folder, "--device 0 -v").driver(&format!("INEXACT=1 FAULT={fault}")).succeeds();
        assert!(!trace.says(message).stderr.contains("side queues"), "{fault}");
        assert!(folder.text("out/hits.csv") == expected, "{fault}");
    }
}

#[test]
fn a_killed_search_resumes_to_the_same_hits_within_its_memory() {
    let folder = Folder::new();
    let tones = [-412_345, 12_345, 412_345].map(|hz| format!("--inject tone:hz={hz},drift=0.3,power=0.000005"));
    folder.multibeam(&format!("synth -o a.sigmf-meta --rate 1M --samples 30000000 {}", tones.join(" "))).succeeds();
    let words = "search a.sigmf-meta --kinds tone --backend cpu --threads 2 --memory 150MiB -o";
    // The recording and its subbands are each larger than that.
    let (_, peak_mib) = folder.measured(&format!("{words} whole"));
    assert!(peak_mib <= 150, "{peak_mib} MiB");
    let running = folder.multibeam(&format!("{words} out")).start();
    let files = || std::fs::read_dir(folder.path("out")).into_iter().flatten().flatten();
    eventually("a saved subband", || {
        files().any(|entry| entry.path().extension().is_some_and(|extension| extension == "state"))
    });
    drop(running);
    folder.multibeam(&format!("{words} out")).succeeds().says("subbands are done");
    assert!(folder.text("out/hits.csv") == folder.text("whole/hits.csv") && hits(&folder).len() >= 3);
}

#[test]
fn bench_shows_a_recording_s_stages() {
    let folder = Folder::new();
    folder.multibeam("synth -o a.sigmf-meta --rate 2k --samples 120000").succeeds();
    let stages = folder.multibeam("bench a.sigmf-meta --backend cpu --max-drift 1").succeeds().stdout;
    assert!(
        ["rustfft alone", "channelise", "flatten", "last_sums"].iter().all(|stage| stages.contains(stage)),
        "{stages}"
    );
}

#[test]
fn a_strong_tone_is_one_right_row_in_a_few_spectra_and_at_the_bands_edge() {
    let folder = Folder::new();
    for (samples, hz) in [(16_384, 504.0), (16_800, 504.0), (32_768, -733.0), (80_000, 1980.0), (80_000, -1995.0)] {
        let words = format!(
            "synth -o a.sigmf-meta --rate 4k --center 0 --samples {samples} --inject tone:hz={hz},drift=0.5,power=0.1"
        );
        folder.multibeam(&words).succeeds();
        let found = search(&folder, "a.sigmf-meta --kinds tone");
        assert_once_each(&found, &[Tone(hz, 0.5, 0.1, 0.0)]);
        assert!(found[1..].iter().all(|hit| number(hit, "sigma") < 7.0), "{found:#?}");
    }
}

#[test]
fn noise_far_below_a_loud_second_is_listed_as_dead() {
    let (folder, mut values) = (Folder::new(), baseband(&[], 4e3, 80_000, 1));
    values[80_000..88_000].iter_mut().for_each(|value| *value *= 1e6);
    folder.write("a.cf32", encode(&values, "cf32_le"));
    assert!(search(&folder, "a.cf32 --rate 4k --center 0 --kinds tone --max-drift 0").is_empty());
    let blind = folder.text("out/blind.csv");
    assert!(blind.contains("-2000,2000,0,20,dead"), "{blind}");
}
