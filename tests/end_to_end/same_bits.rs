//! A recording's hits have the same bytes whichever device or processor has prepared its samples.

use crate::signals::{Tone, baseband, encode, power_of};
use crate::support::Folder;

const RATE: f64 = 30e3;

/// Shaped noise with tones, bursts, a gap, and a broad signal that is keyed on and off.
fn messy_recording(name: &str, datatype: &str) -> Folder {
    let tones = [Tone(-4100.0, 0.05, power_of(12.0, RATE), 0.0), Tone(9300.0, -0.08, 0.5, 0.0)];
    let mut values = baseband(&tones, RATE, 250_007, 5);
    let broad = baseband(&[], RATE, 250_007, 6);
    let mut keyed = [0.0; 2];
    for index in (2..values.len()).rev() {
        keyed[index % 2] = 0.97 * keyed[index % 2] + 0.1 * broad[index];
        values[index] += 0.4 * values[index - 2] + if index / 60_000 % 3 == 0 { keyed[index % 2] } else { 0.0 };
    }
    for (first, len) in [(122_870, 60), (300_000, 400), (500_008, 4)] {
        values[first..first + len].iter_mut().for_each(|value| *value *= 12.0);
    }
    values[200_000..260_000].fill(0.0);
    let folder = Folder::new();
    folder.write(name, encode(&values, datatype));
    folder
}

fn words(name: &str, options: &str) -> String {
    format!(
        "search {name} --rate 30k --center 0 --kinds tone,triplet --max-drift 0 --coherence 0.5 -o out -v {options}"
    )
}

#[test]
fn a_device_prepares_the_samples_that_the_host_would() {
    // Small work-groups make the transforms take several passes.
    for (datatype, name, driver) in [("cu8", "a.cu8", "FAULT=none"), ("cf32_le", "a.cf32", "LARGEST_GROUP=32")] {
        let folder = messy_recording(name, datatype);
        folder.multibeam(&words(name, "--swap-iq --backend cpu")).succeeds();
        let tables = || ["out/hits.csv", "out/blind.csv"].map(|name| folder.text(name)).concat();
        let expected = tables();
        assert!(["\ntone,", "\ntriplet,", ",burst\n"].iter().all(|row| expected.contains(row)), "{expected}");
        std::fs::remove_dir_all(folder.path("out")).unwrap();

        let trace = folder.multibeam(&words(name, "--swap-iq --device 0")).driver(driver).succeeds().stderr;
        assert!(trace.matches("calls of the side queues").count() == 2 && !trace.contains("Device fault"), "{trace}");
        assert_eq!(tables(), expected, "{datatype}");
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_processor_without_avx_gives_the_same_hits() {
    let folder = messy_recording("a.cu8", "cu8");
    folder.multibeam(&words("a.cu8", "--backend cpu")).succeeds();
    let expected = folder.text("out/hits.csv");
    std::fs::remove_dir_all(folder.path("out")).unwrap();
    let emulated = format!("-cpu Nehalem {} {}", env!("CARGO_BIN_EXE_multibeam"), words("a.cu8", "--backend cpu"));
    folder.command("qemu-x86_64", &emulated).succeeds();
    assert_eq!(folder.text("out/hits.csv"), expected);
}
