//! `survey`: from a folder of recordings to ranked candidates, and the catalogue between runs.

use std::fs;
use std::time::Duration;

use crate::support::{Folder, eventually, expected, shared};
use crate::synthetic::{KnownTone, Row, Spectra, cell, table};

pub const SURVEY: &str = "survey in -o out --max-drift 0.3 --fine-channels 0 --backend cpu";

/// There are 288 of the scans' periods in a day.
const SCANS_A_DAY: u32 = 288;

/// What astropy adds to a radial velocity at Green Bank towards 6 h and +20°, in the middle of the first scan of
/// MJD 60000 and of MJD 60002, and how fast that changes.
const CORRECTIONS_M_PER_S: [f64; 2] = [-27_165.745, -27_584.033];
const CORRECTION_M_PER_S2: f64 = -0.026_608;
const LIGHT_M_PER_S: f64 = 299_792_458.0;

const SOURCE_BARYCENTRIC_HZ: f64 = 1_500_156_000.0;
const SHARED_HZ: f64 = 1_500_005_000.0;
const STILL_HZ: f64 = 1_500_040_000.0;

/// The source as it is received on one of the two nights, with its frequency at the start of that night.
fn source_on(night: usize) -> KnownTone {
    let drift = SOURCE_BARYCENTRIC_HZ * CORRECTION_M_PER_S2 / LIGHT_M_PER_S;
    let middle_hz = SOURCE_BARYCENTRIC_HZ * (1.0 + CORRECTIONS_M_PER_S[night] / LIGHT_M_PER_S);
    KnownTone { hz: middle_hz - drift * Spectra::SECONDS / 2.0, drift, cn0_db_hz: 7.0 }
}

/// Writes a cadence of three scans. The tones are in its ON scans, and have their frequencies at the night's start.
fn write_cadence(folder: &Folder, first_scan: u32, target: &str, ra_hhmmss: f64, tones: &[KnownTone]) {
    for scan in first_scan..first_scan + 3 {
        let is_on = scan != first_scan + 1;
        let mut spectra = Spectra::noise(1 << 14, &mut fastrand::Rng::with_seed(scan.into()));
        for &tone in tones.iter().filter(|_| is_on) {
            spectra.add(KnownTone { hz: tone.hz_at(f64::from(scan % SCANS_A_DAY) * 300.0), ..tone });
        }
        let pointing = [("src_raj", ra_hhmmss), ("src_dej", if is_on { 200_000.0 } else { 220_000.0 })];
        let name = if is_on { target.into() } else { format!("{target} OFF") };
        folder.write(&format!("in/{scan}.fil"), spectra.bytes_with(scan, &name, &pointing, &[("telescope_id", 6)]));
    }
}

/// Four cadences, each of whose signals is an event: the source, a frequency that all share, a line that runs through
/// the last two, and one that does not drift.
pub fn first_night() -> Folder {
    let folder = Folder::new();
    let tone = |hz, drift| KnownTone { hz, drift, cn0_db_hz: 9.0 };
    let passing = tone(1_500_030_000.0, 0.2);
    write_cadence(&folder, 0, "=Star 1", 60_000.0, &[source_on(0), tone(SHARED_HZ, 0.01)]);
    write_cadence(&folder, 3, "Star 2", 80_000.0, &[tone(SHARED_HZ + 400.0, -0.02), tone(STILL_HZ, 0.0)]);
    write_cadence(&folder, 6, "Star 3", 100_000.0, &[tone(SHARED_HZ - 300.0, 0.05), passing]);
    write_cadence(&folder, 9, "Star 4", 120_000.0, &[tone(SHARED_HZ + 100.0, 0.0), passing]);
    folder
}

fn events_of(folder: &Folder) -> Vec<Row> {
    table(folder, "out/candidates.csv").into_iter().filter(|row| row["verdict"] == "event").collect()
}

fn query<T: rusqlite::types::FromSql>(folder: &Folder, sql: &str) -> T {
    let database = rusqlite::Connection::open(folder.path("out/catalogue.sqlite")).unwrap();
    database.query_row(sql, [], |row| row.get(0)).unwrap()
}

#[test]
fn a_survey_rejects_what_targets_share_and_joins_what_comes_back() {
    let folder = first_night();
    folder.write("in/notes.txt", "It rained.");
    folder.write("in/broken.fil", "no header");
    folder.multibeam(SURVEY).exits(1).says("error: in/broken.fil: it does not start as").says("files skipped: 1");
    let reasons = Vec::from_iter(table(&folder, "out/rejected.csv").iter().map(|row| row["reason"].clone()));
    let count = |reason: &str| reasons.iter().filter(|&given| given == reason).count();
    assert_eq!([count("near this frequency towards 4 targets"), count("along one line towards 2 targets")], [4, 2]);
    let [source, still] = &events_of(&folder)[..] else { panic!("{}", folder.text("out/candidates.csv")) };
    assert_eq!(
        [&source["target"], &source["ra_deg"], &source["dec_deg"], &source["observations"]],
        ["'=Star 1", "90", "20", "1"]
    );
    assert!((cell(source, "barycentric_hz") - SOURCE_BARYCENTRIC_HZ).abs() < 1.5, "{source:?}");
    assert!(cell(source, "barycentric_drift_hz_per_s").abs() < 0.003 && cell(still, "score_drift") == -2.0);
    // Stored labels depend on this id.
    assert!(source["id"].starts_with("of90c200dc11d-"), "{source:?}");
    assert_eq!(table(&folder, "out/limits.csv").len(), 8);

    // The mask that it wrote is one that a search reads.
    folder.multibeam("search in/3.fil -o masked --max-drift 0.3 --exclude out/mask.csv").succeeds().says("Hits: 1,");

    fs::remove_file(folder.path("in/broken.fil")).unwrap();
    write_cadence(&folder, 2 * SCANS_A_DAY, "=STAR_1", 60_000.0, &[source_on(1)]);
    assert_eq!(folder.multibeam(SURVEY).succeeds().stderr.matches("Searching ").count(), 3);
    let joined = &events_of(&folder)[0];
    assert_eq!([&joined["id"], &joined["observations"]], [&source["id"], "2"]);
    assert!(cell(joined, "score_repeats") > 4.0 && !folder.has("out/earlier-1"), "{joined:?}");
    let parts = joined.keys().filter(|column| column.starts_with("score_")).map(|column| cell(joined, column));
    assert!((parts.sum::<f64>() - cell(joined, "score")).abs() < 1e-6);

    // Neither masks, nor rules, nor labels need a recording.
    fs::remove_dir_all(folder.path("in")).unwrap();
    folder.multibeam("survey -o out --exclude 1500.039M:1500.041M --shared-targets 5").succeeds();
    assert_eq!(
        query::<String>(&folder, "SELECT reason FROM signals WHERE abs(frequency_hz - 1500040000) < 9"),
        "masked"
    );
    assert_eq!(events_of(&folder).len(), 5);
    folder.write(
        "labels.csv",
        format!("\u{feff}ID;Label;Note\r\n{};Interference;\"=1;2\"\r\nother-id-1;unsure;\r\n", source["id"]),
    );
    folder
        .multibeam("survey -o out --labels labels.csv")
        .succeeds()
        .says("the catalogue does not have: 1, such as other-id-1");
    folder.multibeam("survey -o out").succeeds();
    assert_eq!(events_of(&folder).len(), 1);
    assert_eq!(query::<i64>(&folder, "SELECT count(*) FROM signals WHERE note = '=1;2' AND verdict = 'rejected'"), 2);
}

#[test]
fn labels_pass_to_a_new_search_and_a_list_is_remembered() {
    let folder = first_night();
    let grouping = folder.multibeam(&format!("{SURVEY} --dry-run")).succeeds().says("cadences: 4;").stdout;
    assert!(!folder.has("out") && grouping.lines().count() == 13);
    // The second cadence is judged the other way round, and the last one's scans are left out or stand alone.
    let edited = grouping
        .replace(",on,in/3.", ",off,in/3.")
        .replace(",off,in/4.", ",on,in/4.")
        .replace(",on,in/5.", ",off,in/5.");
    let edited = edited
        .replace(",on,in/9.", ",single,in/9.")
        .replace(",off,in/10.", ",skip,in/10.")
        .replace(",on,in/11.", ",skip,in/11.");
    folder.write("list.csv", &edited);
    folder.multibeam(&format!("{SURVEY} --list list.csv")).succeeds();
    let roles = "SELECT group_concat(role, ' ' ORDER BY mjd) FROM scans JOIN observations USING (observation)";
    assert_eq!(query::<String>(&folder, roles), "on off on off on off on off on single");

    let [source] = &events_of(&folder)[..] else { panic!("{}", folder.text("out/candidates.csv")) };
    folder.write("labels.csv", format!("id,label\n{},interesting\n", source["id"]));
    folder
        .multibeam(&format!("{} --labels labels.csv", SURVEY.replace("0.3", "0.6")))
        .succeeds()
        .says("Searching in/0.fil");
    assert_eq!(query::<String>(&folder, roles), "on off on off on off on off on single");
    assert_eq!(events_of(&folder)[0]["label"], "interesting");

    folder.write("list.csv", "file,cadence,role\nin/0.fil,a,on\nin/2.fil,a,on\n");
    folder
        .multibeam(&format!("{SURVEY} --list list.csv"))
        .exits(1)
        .says("--list: the cadence a needs both an on and an off");
}

#[test]
fn kills_shards_and_a_second_run_change_no_candidate() {
    let folder = first_night();
    folder.multibeam(&SURVEY.replace("-o out", "-o whole")).succeeds();
    let shard = folder.multibeam(&format!("{SURVEY} --shard 2/3")).succeeds();
    assert!(shard.stderr.matches("Searching ").count() == 4 && !folder.has("out/catalogue.sqlite"));

    // Each run lasts a little longer than the one before, until one gets to the end.
    for milliseconds in (0..).map(|run| 20 + 15 * run + run * run) {
        let mut running = folder.multibeam(SURVEY).start();
        std::thread::sleep(Duration::from_millis(milliseconds));
        if running.has_ended() {
            running.exits(0);
            break;
        }
    }
    assert_eq!(folder.text("out/candidates.csv"), folder.text("whole/candidates.csv"));

    let mut both = [0, 1].map(|_| folder.multibeam(&SURVEY.replace("0.3", "4")).start());
    eventually("both runs to end", || both.iter_mut().all(|running| running.has_ended()));
    let refusals = both.iter().filter(|running| running.stderr().contains("error")).inspect(|running| {
        assert!(running.stderr().contains("the folder is in use by another search"), "{}", running.stderr());
    });
    assert!(refusals.count() <= 1);
    assert_eq!(query::<String>(&folder, "PRAGMA integrity_check"), "ok");
    assert_eq!(
        query::<i64>(
            &folder,
            "SELECT count(*) FROM scans JOIN observations USING (observation) WHERE max_drift_hz_per_s = 4"
        ),
        12
    );

    folder.write("out/catalogue.sqlite", "something else, and long enough to be taken for a header");
    folder.multibeam(SURVEY).exits(1).says("catalogue.sqlite: it is damaged, or is no catalogue");
}

#[test]
fn finished_searches_and_results_are_taken_without_their_recordings() {
    let folder = first_night();
    for scan in 0..3 {
        folder.multibeam(&format!("search in/{scan}.fil -o searches/{scan} --max-drift 0.2 --backend cpu")).succeeds();
    }
    fs::remove_dir_all(folder.path("in")).unwrap();
    folder.write("searches/demo_0", expected("demo"));
    let output =
        folder.multibeam("survey searches -o out").succeeds().says("cadences: 1; sets of beams: 0; single scans: 1");
    assert!(!output.stderr.contains("Searching"));
    assert!(events_of(&folder).iter().any(|row| (cell(row, "barycentric_hz") - SOURCE_BARYCENTRIC_HZ).abs() < 1.5));
    let of_unit = "SELECT count(DISTINCT kind) FROM signals WHERE reason = 'no OFF scan or other beam' AND ra_deg BETWEEN 90 AND 90.2";
    assert_eq!(query::<i64>(&folder, of_unit), 4);
}

#[test]
fn a_real_units_signals_get_barycentric_frequencies_from_either_telescope() {
    let Some(units) = shared("units/full") else { return };
    // These are astropy's corrections for the first signal of each result.
    for (name, correction_m_per_s) in [("16dc18ab", 28_991.93), ("blc13-GJ687-vlar", 1255.23)] {
        let folder = Folder::new();
        folder.multibeam("export -o hits.csv").arg(units.join(format!("{name}.result.sah"))).succeeds();
        let first = &table(&folder, "hits.csv")[0];
        let m_per_s = LIGHT_M_PER_S * (cell(first, "frequency_hz") / cell(first, "barycentric_hz") - 1.0);
        assert!((m_per_s - correction_m_per_s).abs() < 0.1, "{name}: {m_per_s}");
    }
}

#[test]
fn a_search_knows_where_it_was_from_its_header_or_from_the_flags() {
    let folder = Folder::new();
    let mut spectra = Spectra::noise(1 << 14, &mut fastrand::Rng::with_seed(1));
    spectra.add(KnownTone { cn0_db_hz: 20.0, ..source_on(0) });
    let barycentric_hz = |integers: &[(&str, u32)], flags: &str| {
        folder.write("a.fil", spectra.bytes_with(0, "A", &[], integers));
        folder.multibeam(&format!("search a.fil -o out --max-drift 0.3 --backend cpu {flags}")).succeeds();
        table(&folder, "out/hits.csv")[0]["barycentric_hz"].parse::<f64>().ok()
    };
    assert_eq!(barycentric_hz(&[("telescope_id", 6)], ""), None);
    let as_received_hz = source_on(0).hz_at(Spectra::SECONDS / 2.0);
    assert!((barycentric_hz(&[("barycentric", 1)], "").unwrap() - as_received_hz).abs() < 0.5);
    let given = barycentric_hz(&[], "--site 38.4331,-79.8398,824 --pointing 06:00:00,+20:00:00");
    assert!((given.unwrap() - SOURCE_BARYCENTRIC_HZ).abs() < 0.5, "{given:?}");
    let corrected_mhz: f64 =
        folder.text("out/hits.dat").lines().nth(9).unwrap().split('\t').nth(4).unwrap().trim().parse().unwrap();
    assert!((1e6 * corrected_mhz - SOURCE_BARYCENTRIC_HZ).abs() < 1.5, "{corrected_mhz}");
}

#[test]
fn planted_tones_go_through_a_surveys_rules_and_leave_it_unchanged() {
    let folder = first_night();
    folder.multibeam(SURVEY).succeeds();
    let catalogue = folder.read("out/catalogue.sqlite");
    let planting = "completeness in/0.fil in/1.fil in/2.fil -o planted --tones 300 --max-drift 0.3 --fine-channels 0 --backend cpu";
    folder.multibeam(&format!("{planting} --survey out")).succeeds();
    let tones = table(&folder, "planted/injections.csv");
    let shared = Vec::from_iter(tones.iter().filter(|tone| tone["lost_at"].starts_with("near this frequency")));
    assert!(
        shared.len() >= 3 && shared.iter().all(|tone| (cell(tone, "frequency_hz") - SHARED_HZ).abs() < 2000.0),
        "{shared:?}"
    );
    let found = Vec::from_iter(tones.iter().filter(|tone| tone["found"] == "1"));
    assert!(found.len() > 100 && found.iter().all(|tone| (1.0..=3.0).contains(&cell(tone, "survey_rank"))));
    assert!(folder.read("out/catalogue.sqlite") == catalogue);
    folder.multibeam(&format!("{planting} --survey in")).exits(1).says("it holds no survey");
}

/// Surveys one cadence, whose OFF scan has been changed in some way.
fn one_cadence(change_off: impl Fn(&mut Spectra)) -> Folder {
    let folder = Folder::new();
    write_cadence(&folder, 0, "Star", 60_000.0, &[KnownTone { cn0_db_hz: 12.0, ..source_on(0) }]);
    let mut off = Spectra::noise(1 << 14, &mut fastrand::Rng::with_seed(1));
    change_off(&mut off);
    folder.write("in/1.fil", off.bytes_with(1, "Star OFF", &[], &[("telescope_id", 6)]));
    folder.multibeam(SURVEY).succeeds();
    folder
}

#[test]
fn a_deleted_off_scan_goes_on_counting_as_what_it_was() {
    let scaled =
        |factor: f64| move |off: &mut Spectra| off.rows.iter_mut().flatten().for_each(|power| *power *= factor);
    let with_signal =
        |off: &mut Spectra| off.add(KnownTone { hz: source_on(0).hz_at(300.0), cn0_db_hz: 12.0, ..source_on(0) });
    let folders =
        [one_cadence(scaled(1.0)), one_cadence(scaled(0.0)), one_cadence(scaled(100.0)), one_cadence(with_signal)];
    for (folder, verdict) in folders.iter().zip(["event", "unsure", "unsure", "rejected"]) {
        let of_source = "SELECT verdict FROM signals ORDER BY cn0_db_hz DESC";
        assert_eq!(query::<String>(folder, of_source), verdict);
        fs::remove_file(folder.path("in/1.fil")).unwrap();
        folder.multibeam(SURVEY).succeeds().says("new among these: 0");
        folder.multibeam(&SURVEY.replace("0.3", "0.4")).succeeds().says("Searching in/0.fil");
        assert_eq!(query::<String>(folder, of_source), verdict);
    }
}

#[test]
fn copied_renamed_and_skipped_files_leave_each_observation_once() {
    let folder = one_cadence(|_| {});
    let roles = "SELECT group_concat(role, ' ' ORDER BY mjd) FROM observations LEFT JOIN scans USING (observation)";
    let label_and_note = "SELECT label || ', ' || note FROM candidates WHERE rank = 1";
    let id = &events_of(&folder)[0]["id"];
    // Neither row takes away what the other says.
    folder.write("labels.csv", format!("id,label,note\n{id},interesting,\n{id},,again\n"));
    folder.multibeam("survey -o out --labels labels.csv").succeeds();

    fs::copy(folder.path("in/2.fil"), folder.path("in/2 copy.fil")).unwrap();
    folder.multibeam(SURVEY).succeeds().says("a copy of another").says("new among these: 0");
    fs::rename(folder.path("in/0.fil"), folder.path("in/first.fil")).unwrap();
    folder.multibeam(SURVEY).succeeds();
    assert_eq!(query::<String>(&folder, roles), "on off on");
    assert_eq!(query::<String>(&folder, label_and_note), "interesting, again");

    fs::remove_file(folder.path("in/first.fil")).unwrap();
    folder.write("list.csv", "file,role\nin/first.fil,skip\n");
    folder.multibeam("survey -o out --list list.csv").succeeds();
    assert_eq!(query::<String>(&folder, roles), "off on");
    assert_eq!(events_of(&folder).len(), 1);
}

#[test]
fn a_source_is_no_interference_for_being_in_a_neighbours_off_scan() {
    let folder = Folder::new();
    for (scan, target) in (0..).zip(["A", "D", "A", "D", "D", "E", "D"]) {
        let mut spectra = Spectra::noise(1 << 14, &mut fastrand::Rng::with_seed(scan.into()));
        if target == "D" {
            spectra.add(KnownTone { hz: source_on(0).hz_at(f64::from(scan) * 300.0), ..source_on(0) });
        }
        folder.write(&format!("in/{scan}.fil"), spectra.bytes_with(scan, target, &[], &[]));
    }
    folder.multibeam(SURVEY).succeeds().says("cadences: 2;");
    assert_eq!(Vec::from_iter(events_of(&folder).iter().map(|row| row["target"].as_str())), ["D"]);
}
