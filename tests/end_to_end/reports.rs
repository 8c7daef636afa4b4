//! `report` and `export`. What the pages do in a browser is tested by `tools/test-pages`.

use std::fs;

use crate::cadences::{CADENCE, scans};
use crate::signals::{Tone, baseband, encode, search};
use crate::support::{Folder, expected, workunit};

const HOSTILE: &str = "=1+1 & \"x\"";

/// How many signals a page has pictures of.
pub fn pictured(folder: &Folder, page: &str) -> usize {
    folder.text(page).matches("\n<script type=\"text/plain\" id=\"p-").count()
}

#[test]
fn every_signal_of_a_unit_is_drawn_from_its_own_result() {
    let folder = Folder::new();
    folder.write("result", expected("demo"));
    folder.multibeam("report -o page.html").arg(workunit("demo")).arg("result").succeeds();
    let signals = folder.multibeam("export result").succeeds().stdout.lines().count() - 1;
    assert_eq!(pictured(&folder, "page.html"), signals);
    folder.multibeam("report -o other.html").arg(workunit("small")).arg("result").exits(1).says("it is the result of");
}

#[test]
fn report_draws_the_hits_that_a_search_has_left_without_a_picture() {
    let folder = Folder::new();
    let tones = Vec::from_iter(
        (-600..600).map(|nth| Tone(100.0 * f64::from(nth) + 50.0 + 20.0 * f64::from(nth * nth).sin(), 0.0, 0.002, 0.0)),
    );
    folder.write("a.cf32", encode(&baseband(&tones, 128e3, 256_000, 1), "cf32_le"));
    let hits = search(&folder, "a.cf32 --rate 128k --center 1420M --kinds tone --max-drift 0.1").len();
    let at_first = pictured(&folder, "out/report.html");
    assert!(at_first > 900 && at_first < hits - 2, "{at_first} of {hits}");

    let table = folder.read("out/hits.csv");
    folder.multibeam(&format!("report out --hit {hits},{hits}")).succeeds().says("newly drawn: 1.");
    folder.multibeam(&format!("report out --hit {}", hits + 1)).exits(1).says("its search has no hit");
    folder.multibeam("report out/report.html").succeeds().says(&format!("newly drawn: {}.", hits - at_first - 1));
    folder.multibeam("report out").succeeds().says("newly drawn: 0.");
    assert_eq!(pictured(&folder, "out/report.html"), hits);
    assert!(folder.read("out/hits.csv") == table && !folder.path("out/earlier-1").exists());

    fs::remove_file(folder.path("a.cf32")).unwrap();
    folder.multibeam("report out").exits(1).says("it is gone or has changed");
    folder.multibeam("report .").exits(1).says("it holds no report.html");
}

#[test]
fn a_cadence_that_is_run_again_leaves_its_pages_as_they_are() {
    let folder = scans();
    folder.multibeam(CADENCE).succeeds();
    let pages = ["out/report.html", "out/0/report.html"].map(|page| folder.text(page));
    assert_eq!(pages[1].matches("<a href=\"../report.html\">").count(), 1);
    folder.multibeam(CADENCE).succeeds();
    folder.multibeam("report out --hit nothing").exits(1).says("no signal with such an id");
    assert!(pages == ["out/report.html", "out/0/report.html"].map(|page| folder.text(page)));
    assert!(!folder.path("out/earlier-1").exists());
}

#[test]
fn a_page_says_what_was_left_out_of_its_search() {
    let folder = Folder::new();
    folder.write("a.cf32", encode(&baseband(&[Tone(1000.0, 0.0, 0.1, 0.0)], 16e3, 160_000, 1), "cf32_le"));
    let page_of = |flags: &str| {
        search(&folder, &format!("a.cf32 --rate 16k --center 1M --kinds tone --max-drift 0.1 {flags}"));
        folder.text("out/report.html")
    };
    let limited = page_of("--min-freq 1.002M --max-freq 1.004M --start 2 --end 8");
    assert!(limited.contains("1002000 to 1004000 Hz, from 2 to 8 s"));
    assert!(limited.contains("Nothing rose above the thresholds in the part that was searched."));
    assert!(limited.contains(">1.0035</text>") && !limited.contains(">0.995</text>"));
    let masked = page_of("--exclude 1.0009M:1.0011M");
    assert!(masked.contains("Hits that the masks hide: 1.") && !masked.contains("Nothing rose"));
    assert!(masked.contains(">0.995</text>"));
}

#[test]
fn text_from_files_stays_text() {
    let folder = Folder::new();
    folder.write(
        "result",
        String::from_utf8(expected("demo")).unwrap().replacen("<name>demo", &format!("<name>{HOSTILE}"), 1),
    );
    let table = folder.multibeam("export result missing").exits(1).says("error: missing: cannot read").stdout;
    assert!(table.starts_with("kind,frequency_hz,drift_hz_per_s,time_s,power,") && table.lines().count() > 30);
    assert!(table.lines().skip(1).all(|line| line.contains(",\"'=1+1 & \"\"x\"\"\",")), "{table}");
    let rows: serde_json::Value =
        serde_json::from_str(&folder.multibeam("export result --format json").succeeds().stdout).unwrap();
    assert_eq!(rows[0]["source"], HOSTILE);

    folder.multibeam("synth -o a.sigmf-meta --samples 4096").succeeds();
    folder.write("a.sigmf-meta", folder.text("a.sigmf-meta").replace("synthetic", "</dd><script>alert(1)</script>"));
    folder.multibeam("search a.sigmf-meta -o out").succeeds();
    assert!(folder.text("out/report.html").contains("&lt;/dd&gt;&lt;script&gt;alert(1)"));
}
