//! `--memory` holds in a band that is full of lines.

use crate::filterbanks::with_steady_lines;
use crate::reports::pictured;
use crate::support::Folder;

const CHANNELS: usize = 1 << 21;
const OPTIONS: &str = "--kinds tone --max-drift 0.2 --fine-channels 0 --backend cpu --threads 2 --memory 100MiB -o out";

/// 50,000 lines, which are spaced unevenly so that they make no comb.
fn interference() -> impl Iterator<Item = usize> + Clone {
    (0..50_000).map(|nth| 1000 + 41 * nth + fastrand::Rng::with_seed(nth as u64).usize(..25))
}

#[test]
fn a_search_of_fifty_thousand_lines_keeps_within_its_memory() {
    let folder = Folder::new();
    folder.write("a.fil", with_steady_lines(CHANNELS, interference(), 0, ""));
    let (output, peak_mib) = folder.measured(&format!("search a.fil {OPTIONS}"));
    output.says("Hits: 50000,");
    assert!(peak_mib <= 100, "{peak_mib} MiB");
    assert_eq!(pictured(&folder, "out/report.html"), 1000);
}

#[test]
fn so_does_a_cadence_of_them() {
    let folder = Folder::new();
    // These lie between lines of interference, in many of the bands that are judged one after another.
    let from_the_sky = (1033..).step_by(41 * 1000).take(50);
    for (scan, source) in (0..).zip(["A", "B", "A"]) {
        let lines = interference().chain(from_the_sky.clone().filter(|_| source == "A"));
        folder.write(&format!("{scan}.fil"), with_steady_lines(CHANNELS, lines, scan, source));
    }
    let (output, peak_mib) = folder.measured(&format!("cadence 0.fil 1.fil 2.fil {OPTIONS}"));
    output.says("Events: 50, and 50000 rejected");
    assert!(peak_mib <= 100, "{peak_mib} MiB");
}
