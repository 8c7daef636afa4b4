//! No command loses a user's files, or lets their names act on the terminal.

use std::fs;

use crate::campaigns::small_campaign;
use crate::support::{Folder, PROGRAM, eventually, expected, workunit};

const OUTPUTS: [&str; 3] = ["hits.csv", "hits.json", "report.html"];

#[test]
fn files_that_look_temporary_are_left_alone() {
    let (folder, others) =
        (Folder::new(), ["result.part", "result.state.part", "out/hits.csv.part", "a.sigmf-data.part"]);
    others.iter().for_each(|name| folder.write(name, "a download"));
    folder.multibeam("run -o result --backend cpu --checkpoint-every 0").arg(workunit("small")).succeeds();
    folder.multibeam("synth -o a.sigmf-meta --samples 4096").succeeds();
    folder.multibeam("search a.sigmf-meta -o out --backend cpu").succeeds();
    assert!(folder.read("result") == expected("small"));
    others.iter().for_each(|name| assert_eq!(folder.text(name), "a download"));
    assert_eq!(
        folder.names(),
        ["a.sigmf-data", "a.sigmf-data.part", "a.sigmf-meta", "out", "result", "result.part", "result.state.part"]
    );
}

#[test]
fn a_second_search_is_told_that_the_folder_is_in_use() {
    let folder = Folder::new();
    folder.multibeam("synth -o a.sigmf-meta --rate 60k --samples 400000 --inject tone:hz=1234,power=0.001").succeeds();
    let search = || folder.multibeam("search a.sigmf-meta -o out --threads 1 --backend cpu");
    let first = search().start();
    eventually("the first search to start", || first.stderr().contains("Back end"));
    first.signal("STOP");
    search().exits(1).says("error: out: the folder is in use by another search");
    first.signal("CONT");
    first.exits(0);

    let killed = search().start();
    eventually("the next search to start", || killed.stderr().contains("Back end"));
    drop(killed);
    search().succeeds();
}

#[test]
fn another_searchs_hits_are_kept() {
    let folder = Folder::new();
    let record = |hz: u32| {
        folder.multibeam(&format!("synth -o a.sigmf-meta --samples 8192 --inject tone:hz={hz},power=0.02")).succeeds()
    };
    let search =
        |options: &str| folder.multibeam(&format!("search a.sigmf-meta -o out --backend cpu {options}")).succeeds();
    let outputs_in = |place: &str| OUTPUTS.map(|name| folder.text(&format!("{place}/{name}")));
    record(1000);
    search("");
    let first = outputs_in("out");
    assert!(!search("").stderr.contains("another search") && !folder.has("out/earlier-1"));

    record(2000);
    search("").says("out held the hits of another search; they are now in out/earlier-1");
    let second = outputs_in("out");
    search("--max-drift 0").says("out/earlier-2");
    assert!(first != second && outputs_in("out/earlier-1") == first && outputs_in("out/earlier-2") == second);

    // A folder of format version 1 does not say whose its hits are.
    fs::remove_file(folder.path("out/.multibeam-search")).unwrap();
    search("").says("out/earlier-3");
    search("--start-time 2025-01-01T00:00:00Z").says("out/earlier-4");
}

const NOTE: &str = "seen again the next night";
const SEARCH: &str = "search a.sigmf-meta --kinds tone --max-drift 1 --backend cpu";

fn with_a_tone() -> Folder {
    let folder = Folder::new();
    folder.multibeam("synth -o a.sigmf-meta --rate 4k --samples 32768 --inject tone:hz=500,power=0.02").succeeds();
    folder
}

#[test]
fn a_file_that_is_named_as_an_output_by_mistake_is_set_aside() {
    let folder = Folder::new();
    folder.write("u.wu", fs::read(workunit("small")).unwrap());
    folder.write("u.result.sah", expected("small"));
    let commands = [
        ("synth --samples 4096 -o", "b.wu", vec!["b.wu"]),
        ("synth --samples 4096 -o", "obs.sigmf-meta", vec!["obs.sigmf-meta", "obs.sigmf-data"]),
        ("export u.result.sah -o", "c.result.sah", vec!["c.result.sah"]),
        ("report u.wu u.result.sah -o", "d.html", vec!["d.html"]),
        ("run u.wu --backend cpu -o", "e.wu", vec!["e.wu", "e.wu.state"]),
    ];
    for (words, output, names) in commands {
        names.iter().for_each(|name| folder.write(name, NOTE));
        folder.multibeam(words).arg(output).succeeds().says("earlier-1");
        names.iter().for_each(|name| assert_eq!(folder.text(&format!("earlier-1/{name}")), NOTE));
        // The same bytes again lose nothing.
        assert!(
            !folder.multibeam(words).arg(output).succeeds().stderr.contains("earlier") && folder.text(output) != NOTE
        );
    }
    folder.write("empty", "");
    assert!(!folder.multibeam("export u.result.sah -o empty").succeeds().stderr.contains("earlier"));
    folder.multibeam("run u.wu -o ./u.wu").exits(1).says("would overwrite an input");
}

#[test]
fn a_worker_without_a_client_keeps_another_units_result() {
    let folder = Folder::slot(&workunit("small"));
    folder.write("result.sah", expected("tracking"));
    folder.multibeam("--nographics").succeeds();
    assert!(
        folder.read("result.sah") == expected("small") && folder.read("earlier-1/result.sah") == expected("tracking")
    );
}

#[test]
fn notes_in_any_output_survive_the_same_command() {
    let folder = with_a_tone();
    folder.multibeam("synth -o b.sigmf-meta --rate 4k --samples 32768 --seed 2").succeeds();
    let starts = "--start-time 2025-01-01T00:00:00Z,2025-01-01T00:01:00Z";
    let commands = [
        (SEARCH.to_owned(), vec!["hits.csv", "hits.json", "hits.dat", "annotations.sigmf-meta", "report.html"]),
        ("follow search --hit 1".into(), vec!["track.csv", "track.html", "cutout.sigmf-meta"]),
        ("collect search".into(), vec!["hits.csv", "coverage.csv"]),
        (
            format!("cadence a.sigmf-meta b.sigmf-meta --backend cpu {starts}"),
            vec!["events.csv", "rejected.csv", "report.html"],
        ),
        ("split a.sigmf-meta --campaign --kinds tone".into(), vec!["manifest.csv"]),
    ];
    for (words, names) in commands {
        let output = words.split(' ').next().unwrap();
        let run = || folder.multibeam(&format!("{words} -o {output}")).succeeds();
        run();
        assert!(!run().stderr.contains("earlier"), "{words}");
        for name in names {
            let (path, clean) = (format!("{output}/{name}"), folder.text(&format!("{output}/{name}")));
            folder.write(&path, format!("{clean}{NOTE}"));
            let said = run().stderr;
            let aside = said.split_whitespace().find(|word| word.contains("/earlier-")).expect(&said);
            let kept = if aside.ends_with(name) { aside.into() } else { format!("{aside}/{name}") };
            assert!(folder.text(&kept).ends_with(NOTE) && folder.text(&path) == clean, "{words}: {name}");
        }
    }
}

#[test]
fn a_search_and_a_cadence_in_one_folder_keep_each_others_reports() {
    let folder = with_a_tone();
    folder.multibeam(&format!("{SEARCH} -o out")).succeeds();
    let of_search = folder.read("out/report.html");
    let starts = "--start-time 2025-01-01T00:00:00Z,2025-01-01T00:01:00Z";
    folder.multibeam(&format!("cadence a.sigmf-meta a.sigmf-meta --backend cpu -o out {starts}")).succeeds();
    let of_cadence = folder.read("out/report.html");
    folder.multibeam(&format!("{SEARCH} -o out")).succeeds();
    assert!(
        folder.read("out/earlier-1/report.html") == of_search && folder.read("out/earlier-2/report.html") == of_cadence
    );
}

#[test]
fn a_collection_grows_in_place_and_is_kept_when_a_lesser_one_follows() {
    let folder = Folder::new();
    let names = small_campaign(&folder, "c", 1);
    let result = |name: &String| format!("results/{name}.result.sah");
    for name in &names {
        folder.multibeam(&format!("run c/{name}.wu --backend cpu -o results/")).succeeds();
        assert!(!folder.multibeam("collect c results -o out").succeeds().stderr.contains("earlier"));
    }
    let whole =
        ["hits.csv", "coverage.csv", "finished.multibeam"].map(|name| (name, folder.read(&format!("out/{name}"))));
    folder.multibeam(&format!("collect c {} -o out", result(&names[0]))).succeeds().says("parts that are missing now");
    whole.iter().for_each(|(name, bytes)| assert!(folder.read(&format!("out/earlier-1/{name}")) == *bytes, "{name}"));
    // As many parts, but another one.
    folder.multibeam(&format!("collect c {} -o out", result(&names[1]))).succeeds().says("out/earlier-2");
}

#[test]
fn a_repeated_search_does_not_put_its_tones_in_place_of_the_whole() {
    let folder = with_a_tone();
    let search = || folder.multibeam("search a.sigmf-meta --kinds tone,spike --backend cpu -o out");
    search().succeeds().says("the other kinds follow");
    assert!(!search().succeeds().stderr.contains("the other kinds follow") && !folder.has("out/earlier-1"));
}

#[test]
fn no_output_takes_the_place_of_the_recording() {
    let folder = with_a_tone();
    let files =
        ["meta", "data"].map(|end| (format!("in/annotations.sigmf-{end}"), folder.read(&format!("a.sigmf-{end}"))));
    files.iter().for_each(|(name, bytes)| folder.write(name, bytes));
    std::os::unix::fs::symlink(folder.path("in"), folder.path("alias")).unwrap();
    for name in ["in/annotations", "in/annotations.sigmf-data", "alias/annotations.sigmf-meta"] {
        folder.multibeam(&format!("search {name} -o in --backend cpu")).exits(1).says("would overwrite an input");
    }
    files.iter().for_each(|(name, bytes)| assert!(folder.read(name) == *bytes));
}

#[test]
fn recordings_of_one_name_get_units_of_different_names() {
    let folder = Folder::new();
    let recordings = ["запись", "сигнал", "one/a", "two/a"];
    for (seed, name) in recordings.iter().enumerate() {
        fs::create_dir_all(folder.path(name).parent().unwrap()).unwrap();
        folder.multibeam(&format!("synth -o {name}.sigmf-meta --samples 4096 --seed {seed}")).succeeds();
        assert!(!folder.multibeam(&format!("split {name}.sigmf-meta -o units")).succeeds().stderr.contains("earlier"));
    }
    folder.multibeam("split two/a.sigmf-meta -o units").succeeds().says("Wrote 1 work units");
    assert_eq!(fs::read_dir(folder.path("units")).unwrap().count(), recordings.len());
}

#[test]
fn a_campaign_is_not_split_into_a_folder_that_another_split_holds() {
    let folder = with_a_tone();
    folder.write("c/.multibeam-campaign", "");
    let other_split = fs::File::open(folder.path("c/.multibeam-campaign")).unwrap();
    other_split.lock().unwrap();
    folder.multibeam("split a.sigmf-meta --campaign -o c").exits(1).says("the folder is in use");
    assert_eq!(fs::read_dir(folder.path("c")).unwrap().count(), 1);
}

#[test]
fn a_pipe_that_is_read_whole_stays_if_it_has_hits_and_leaves_no_link_otherwise() {
    let folder = with_a_tone();
    folder.multibeam("synth -o noise.sigmf-meta --rate 4k --samples 32768").succeeds();
    // A known motion needs the whole recording.
    folder.write("motion.csv", "0,0\n9,0\n");
    let pipe = |name: &str, words: &str| {
        let flags = "--format cf32 --rate 4k --kinds tone --backend cpu --doppler motion.csv";
        folder.command("sh", "-c").arg(format!("cat {name}.sigmf-data | {PROGRAM} search - {flags} {words}")).succeeds()
    };
    pipe("a", "-o a").says("is kept");
    assert!(folder.read("a/annotations.sigmf-data") == folder.read("a.sigmf-data"));
    fs::rename(folder.path("a"), folder.path("moved")).unwrap();
    folder.multibeam("follow moved --hit 1 -o closer").succeeds().says("track.html");
    for part in ["--max-freq 0", "--exclude 400:600", "--min-drift 1"] {
        pipe("a", &format!("{part} -o part")).says("Hits: 0").says("is kept");
    }

    pipe("noise", "-o noise").says("has no hits, and is deleted");
    let mut left = fs::read_dir(folder.path("noise")).unwrap().map(|entry| entry.unwrap().file_type().unwrap());
    assert!(left.all(|kind| kind.is_file()));
}

#[test]
fn a_hangup_stops_a_search_unless_it_is_ignored() {
    let folder = with_a_tone();
    folder.command("mkfifo", "pipe").succeeds();
    // With the default back end there is a supervisor too, and a hangup goes to the whole group.
    for (launcher, backend, code) in
        [("nohup", "cpu", 0), ("nohup", "auto", 0), ("env --default-signal=HUP", "auto", 130)]
    {
        let words =
            format!("{launcher} {PROGRAM} search pipe --format cf32 --rate 4k --kinds tone --backend {backend} -o out");
        let running = folder.command("setsid", &words).start();
        let mut pipe = fs::File::options().write(true).open(folder.path("pipe")).unwrap();
        eventually("the search to read its pipe", || running.stderr().contains("Reading the pipe"));
        folder.command("kill", &format!("-HUP -- -{}", running.child.id())).succeeds();
        if code == 0 {
            std::io::Write::write_all(&mut pipe, &folder.read("a.sigmf-data")).unwrap();
            drop(pipe);
        }
        running.exits(code);
    }
}

#[test]
fn control_characters_in_names_are_spelled_out() {
    const NAME: &str = "a\x1b]0;b\x07\n\u{9b}c";
    let (folder, [unit, result, recording]) =
        (Folder::new(), [".wu", ".result.sah", ".sigmf-meta"].map(|end| format!("{NAME}{end}")));
    let commands: [(&str, &[&str], i32); 11] = [
        ("run", &[NAME], 1),
        ("synth --samples 4096 -o", &[&unit], 0),
        ("run --backend cpu", &[&unit], 0),
        ("info", &[&unit], 0),
        ("bench --backend cpu", &[&unit], 0),
        ("validate", &[&result], 0),
        ("export", &[&result], 0),
        ("export --format json", &[&result], 0),
        ("synth --samples 4096 -o", &[&recording], 0),
        ("search --backend cpu -o", &[NAME, &recording], 0),
        ("devices", &[NAME], 2),
    ];
    for (words, names, code) in commands {
        let output = names.iter().fold(folder.multibeam(words), |call, name| call.arg(name)).exits(code);
        let text = output.stdout + &output.stderr;
        assert!(!text.contains(['\x1b', '\x07', '\u{9b}']), "{words}: {text:?}");
        assert!(words.starts_with("synth") || text.contains("a\\u001b]0;b\\u0007"), "{words}: {text:?}");
    }
    let refusal = folder.multibeam("info").arg(format!("{NAME}!")).exits(1).stderr;
    assert_eq!(refusal.lines().count(), 1, "{refusal}");
}

#[test]
fn a_dangling_link_stays_and_its_target_is_written() {
    let folder = Folder::slot(&workunit("small"));
    folder.write("project/other", "");
    std::os::unix::fs::symlink("result", folder.path("project/link")).unwrap();
    std::os::unix::fs::symlink("project/link", folder.path("result.sah")).unwrap();
    folder.multibeam("--nographics").succeeds();
    assert!(folder.path("result.sah").is_symlink() && folder.read("project/result") == expected("small"));
    std::os::unix::fs::symlink("loop", folder.path("loop")).unwrap();
    folder.multibeam("run work_unit.sah -o loop --backend cpu").exits(1).says("symbolic links form a loop");
}
