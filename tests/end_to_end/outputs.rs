//! No command loses a user's files, or lets their names act on the terminal.

use std::fs;

use crate::support::{Folder, eventually, expected, workunit};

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
