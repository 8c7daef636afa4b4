//! Everything that a release saved opens whole. `tools/make-stored-work` made the archives.

use std::fs::File;

use flate2::read::GzDecoder;

use crate::support::{Folder, PROGRAM, in_project};
use crate::synthetic::{Row, cell, table};

const WIDE: &str = "search wide.ci8 --rate 32k --center 1420M --max-drift 40 --kinds tone,spike,pulse --backend cpu";
const NARROW: &str = "narrow.ci8 --rate 2k --center 1420M --max-drift 8 --kinds tone,spike";

fn stored_by(release: &str) -> Folder {
    let folder = Folder::new();
    let archive = File::open(in_project(&format!("tests/data/stored-by-{release}.tar.gz"))).unwrap();
    tar::Archive::new(GzDecoder::new(archive)).unpack(folder.path("")).unwrap();
    folder
}

/// A table's rows in the order of their text, since release 0.2.0 ordered them by power. They lack the columns that it
/// did not have.
fn rows(folder: &Folder, name: &str) -> Vec<Row> {
    let mut rows = table(folder, name);
    for row in &mut rows {
        let new_columns = [
            "modulation_index",
            "polarisation_degree",
            "curvature_hz_per_s2",
            "wander_hz",
            "coherence_s",
            "barycentric_hz",
            "barycentric_drift_hz_per_s",
        ];
        row.retain(|column, _| !new_columns.contains(&column.as_str()));
    }
    rows.sort_by_key(|row| (row.get("kind").cloned(), row["frequency_hz"].clone()));
    assert!(!rows.is_empty(), "{name} is empty");
    rows
}

/// This is for hits that were found again. Today's estimate of the noise differs a little from that release's, and so do
/// the powers that are given in its units. A steady tone's strongest spike may then lie in another spectrum.
#[track_caller]
pub fn assert_same_signals(rows: &[Row], stored: &[Row]) {
    let is_same = |(row, stored): (&Row, &Row)| {
        let difference = |column: &str| (cell(row, column) - cell(stored, column)).abs();
        let have_same_text = ["kind", "note", "source", "group", "fft_len", "reason"]
            .iter()
            .all(|&column| row.get(column) == stored.get(column));
        have_same_text
            && difference("frequency_hz") <= cell(row, "bin_width_hz")
            && difference("power") <= 0.1 * cell(row, "power")
    };
    assert!(rows.len() == stored.len() && rows.iter().zip(stored).all(is_same), "{rows:?} against {stored:?}");
}

#[test]
fn a_half_done_search_goes_on() {
    let folder = stored_by("0.2.0");
    let output = folder.multibeam(&format!("{WIDE} -o half-done")).succeeds();
    output.says("Resuming: 5 of 5 subbands are done").says("of 8 tiles are done");
    assert_same_signals(&rows(&folder, "half-done/hits.csv"), &rows(&folder, "finished/hits.csv"));
    // The tones were all done, and so keep every digit.
    let tones = |name| Vec::from_iter(rows(&folder, name).into_iter().filter(|row| row["kind"] == "tone"));
    assert!(tones("half-done/hits.csv").len() == 3 && tones("half-done/hits.csv") == tones("finished/hits.csv"));
    assert!(!folder.has("half-done/search-a1d08185.state"));
}

#[test]
fn a_finished_search_can_be_followed_and_collected_and_is_kept_by_the_next() {
    let folder = stored_by("0.2.0");
    let table = folder.read("finished/hits.csv");
    folder.multibeam("follow finished --hit 1 -o closer").succeeds();
    assert!(rows(&folder, "closer/track.csv").iter().all(|row| row["frequency_hz"].starts_with("141998900")));
    let output = folder.multibeam("collect finished -o again").succeeds().says("100%");
    assert!(
        rows(&folder, "again/hits.csv") == rows(&folder, "finished/hits.csv") && !output.stderr.contains("warning")
    );

    folder.multibeam(&format!("{WIDE} -o finished")).succeeds().says("finished/earlier-1");
    assert!(folder.read("finished/earlier-1/hits.csv") == table);
}

#[test]
fn shards_are_reused_and_collected_with_new_ones() {
    let folder = stored_by("0.2.0");
    folder.multibeam(&format!("{WIDE} --shard 2/2 -o shards/2")).succeeds().says("Reusing");
    let output = folder.multibeam("collect shards -o out").succeeds().says("2 of 2 shards");
    assert!(rows(&folder, "out/hits.csv") == rows(&folder, "finished/hits.csv") && !output.stderr.contains("warning"));

    folder.multibeam(&format!("{WIDE} --shard 2/2 -o new")).succeeds();
    let output = folder.multibeam("collect shards/1 new -o mixed").succeeds().says("2 of 2 shards");
    assert!(!output.stderr.contains("warning"), "{}", output.stderr);
    assert_same_signals(&rows(&folder, "mixed/hits.csv"), &rows(&folder, "finished/hits.csv"));
}

#[test]
fn a_cadences_searches_are_reused() {
    let folder = stored_by("0.2.0");
    let cadence = "cadence cadence/scan1 cadence/scan2 cadence/scan3 --max-drift 0.1 --backend cpu -o out";
    assert_eq!(folder.multibeam(cadence).succeeds().stderr.matches("Reusing").count(), 3);
    for table in ["events.csv", "rejected.csv"] {
        assert_same_signals(&rows(&folder, &format!("out/{table}")), &rows(&folder, &format!("cadence/{table}")));
    }
}

#[test]
fn a_campaign_is_searched_resumed_and_collected() {
    let folder = stored_by("0.2.0");
    let output = folder.multibeam("collect campaign results -o out").succeeds().says("2 of 2 units");
    assert!(!output.stderr.contains("warning"), "{}", output.stderr);
    assert_same_signals(&rows(&folder, "out/hits.csv"), &rows(&folder, "collected/hits.csv"));

    let [tones, tile] = ["narrow.28affafa.000000", "narrow.28affafa.000001"];
    folder.multibeam(&format!("run campaign/{tones}.wu --backend cpu -o new.result.sah")).succeeds();
    folder
        .multibeam(&format!("run campaign/{tile}.wu --backend cpu -o half-done.result.sah"))
        .succeeds()
        .says("Restarted");
    assert_eq!(folder.text("new.result.sah"), folder.text(&format!("results/{tones}.result.sah")));
    assert_eq!(folder.text("half-done.result.sah"), folder.text(&format!("results/{tile}.result.sah")));

    // Another kind of processor refuses to split it again. Either way, the units that hosts have stay as they are.
    let unit = folder.read(&format!("campaign/{tones}.wu"));
    let split = folder.multibeam(&format!("split {NARROW} --campaign -o campaign")).0.output().unwrap();
    let said = String::from_utf8_lossy(&split.stderr);
    assert!(split.status.success() || said.contains("on another kind of processor"), "{said}");
    assert!(folder.read(&format!("campaign/{tones}.wu")) == unit);
    folder.multibeam("collect campaign results -o out").succeeds().says("2 of 2 units");
}

#[test]
fn what_release_0_3_0_saved_is_resumed_collected_and_added_to() {
    let folder = stored_by("0.3.0");
    let assert_same = |new: &str, old: &str| assert_same_signals(&rows(&folder, new), &rows(&folder, old));
    folder.multibeam(&format!("{WIDE} -o half-done")).succeeds().says("Resuming");
    assert_same("half-done/hits.csv", "finished/hits.csv");
    folder.multibeam("collect shards -o joined").succeeds().says("2 of 2 shards");
    assert_same("joined/hits.csv", "finished/hits.csv");
    folder.multibeam("collect campaign results -o again").succeeds().says("2 of 2 units");
    assert_same("again/hits.csv", "collected/hits.csv");

    let candidates = table(&folder, "survey/candidates.csv");
    std::fs::remove_file(folder.path("survey/candidates.csv")).unwrap();
    folder.multibeam("survey -o survey").succeeds();
    assert!(candidates.len() == 1 && table(&folder, "survey/candidates.csv") == candidates);

    let of_stream = rows(&folder, "stream/hits.csv");
    let options = NARROW.replace("narrow.ci8", "--format ci8 --integration 4 --backend cpu");
    let again = format!("cat narrow.ci8 | {PROGRAM} search - {options} -o stream");
    folder.command("sh", "-c").arg(again).succeeds().says("repeats the last one").says("Resuming");
    assert_same_signals(&rows(&folder, "stream/hits.csv"), &of_stream);
}
