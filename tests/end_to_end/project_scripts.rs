//! The scripts in `tools/boinc`, called as a project's daemons and operator call them.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::campaigns::{forged, small_campaign};
use crate::support::{Call, Folder, PROGRAM, expected, in_project};

/// A project's folder with the program and the scripts, and the names of its one campaign's units.
pub fn project() -> (Folder, Vec<String>) {
    let folder = Folder::new();
    fs::create_dir(folder.path("bin")).unwrap();
    symlink(PROGRAM, folder.path("bin/multibeam")).unwrap();
    for name in ["check", "compare", "assimilate", "submit"] {
        symlink(in_project(&format!("tools/boinc/multibeam_{name}")), folder.path(&format!("bin/multibeam_{name}")))
            .unwrap();
    }
    folder.write("tmp_host/.keep", "");
    let names = small_campaign(&folder, "campaigns/one", 1);
    (folder, names)
}

/// A daemon runs in a folder beside `bin`, and gives a shell one line.
pub fn as_daemon(folder: &Folder, line: &str) -> Call {
    let mut call = folder.command("sh", "-c").arg(format!("../bin/multibeam_{line}"));
    call.0.current_dir(folder.path("tmp_host"));
    call
}

#[test]
fn the_daemons_scripts_work_with_the_default_arguments_of_both_servers() {
    let (folder, names) = project();
    let (name, other) = (&names[0], &names[1]);
    folder.multibeam(&format!("run campaigns/one/{name}.wu --backend cpu -o good")).succeeds();
    let good = folder.text("good");
    let upload = |job: &str, copy: u32, text: &str| {
        folder.write(&format!("upload/3a/{job}_{copy}_r1234_0"), text);
        format!("../upload/3a/{job}_{copy}_r1234_0")
    };
    let (first, second) = (upload(name, 0, &good), upload(name, 1, &good));
    let (tampered, misplaced) = (upload(name, 2, &forged(&good, "\"sum\":", "\"sum\":1")), upload(other, 0, &good));
    let classic = upload("job", 0, &String::from_utf8(expected("small")).unwrap());
    let calls = [
        (format!("check {first}"), 0),
        (format!("check {classic}"), 0),
        (format!("check {tampered}"), 1),
        (format!("check {misplaced}"), 1),
        (format!("check {}", upload(name, 3, "")), 1),
        ("check ../upload/3a/never".into(), 1),
        ("check ../unmounted/3a/file".into(), 3),
        ("check".into(), 3),
        (format!("compare {first} {second}"), 0),
        (format!("compare {first} {tampered}"), 1),
        (format!("compare {first} {classic}"), 1),
        (format!("compare {first} ../unmounted/file"), 3),
        ("compare".into(), 3),
        (format!("assimilate 17 {first}"), 0),
        (format!("assimilate 17 {first}"), 0),
        (format!("assimilate 18 {classic}"), 0),
        (format!("assimilate job {classic}"), 0),
        ("assimilate --error 2 lost 19 0".into(), 0),
        ("assimilate --error 4 20".into(), 0),
        ("assimilate".into(), 3),
    ];
    calls.iter().for_each(|(line, code)| drop(as_daemon(&folder, line).exits(*code)));
    assert_eq!(folder.text(&format!("results/{name}.result.sah")), good);
    assert!(folder.has("results/small.result.sah") && folder.has("results/job.result.sah"));
    assert_eq!(folder.text("results/errors.txt"), "lost: error mask 2\n20: error mask 4\n");
    assert_eq!(fs::read_dir(folder.path("results")).unwrap().count(), 4);
}

#[test]
fn a_campaign_is_submitted_once_however_often_that_is_tried() {
    let (folder, names) = project();
    // Stand-ins for the server's programs. The second job fails once.
    let create = "[ -f jobs ] && [ ! -f failed ] && { touch failed; echo no database; exit 1; }; echo \"$@\" >>jobs";
    for (name, text) in [("bin/stage_file", "test -f \"$2\""), ("bin/create_work", create)] {
        folder.write(name, format!("#!/bin/sh\n{text}\n"));
        fs::set_permissions(folder.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let submit = || folder.command("sh", "bin/multibeam_submit campaigns/one --priority 3");
    submit().exits(1).says("create_work failed: no database");
    submit().succeeds().says(&format!("Submitted {} units", names.len() - 1));
    submit().succeeds().says("Submitted 0 units");
    let (jobs, manifest) = (folder.text("jobs"), folder.text("campaigns/one/manifest.csv"));
    assert_eq!(jobs.lines().count(), names.len());
    for (job, row) in jobs.lines().zip(manifest.lines().skip(1)) {
        let [name, _, operations] = row.split(',').collect::<Vec<_>>()[..3] else { panic!("{row}") };
        assert!(job.contains(&format!("--wu_name {name} --rsc_fpops_est {operations} --rsc_fpops_bound 1")), "{job}");
        assert!(job.ends_with(&format!("--priority 3 {name}.wu")), "{job}");
    }
}
