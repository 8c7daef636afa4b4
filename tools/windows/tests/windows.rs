//! The worker under a mock client, and the commands as they meet Windows' files.

mod mock;

use std::fs::{self, File};
use std::os::windows::fs::OpenOptionsExt;
use std::path::Path;
use std::process::Child;
use std::thread::sleep;
use std::time::Duration;

use mock::{Client, eventually, program, workunit};

const SECOND: Duration = Duration::from_secs(1);

fn code_of(mut task: Child) -> i32 {
    task.wait().unwrap().code().unwrap()
}

/// As a rival's lock, or a virus scanner, has a file.
fn hold(path: &Path) -> File {
    File::options().append(true).create(true).share_mode(0).open(path).unwrap()
}

fn assert_finished(client: &Client) {
    assert!(client.slot("boinc_finish_called").exists(), "{}", client.trace());
    assert!(fs::read(client.project("result")).unwrap() == workunit("small.result.sah"));
    assert!(!client.slot("boinc_lockfile").exists() && !client.trace().contains("standalone"));
}

#[test]
fn a_long_task_obeys_its_client() {
    // With no GPU to be found, the second is a supervised task that the CPU takes over.
    for more in ["", "<gpu_type>NVIDIA</gpu_type><gpu_opencl_dev_index>9</gpu_opencl_dev_index>"] {
        let mut client = Client::new(&[], "", more);
        let words = "synth --samples 1048576 --angle-range 0 --max-drift 100 --set max_signals=9999 -o";
        assert!(program().args(words.split(' ')).arg(client.project("unit")).status().unwrap().success());
        let await_restart = |client: &Client, count| {
            eventually("a restart", || client.trace().matches("Restarted at").count() == count);
        };

        let task = client.task().spawn().unwrap();
        eventually("a checkpoint", || client.status().checkpoint_cpu > 100.0);
        let first = client.status();
        eventually("progress", || client.status().fraction > first.fraction);
        let before = client.status().cpu;
        client.request("<suspend/>");
        sleep(8 * SECOND);
        client.request("<resume/>");
        let resumed = client.status();
        assert!(before > first.cpu && resumed.cpu < before + 3.0, "{} {before} {}", first.cpu, resumed.cpu);
        eventually("work to go on", || client.status().fraction > resumed.fraction);
        assert_eq!(File::create(client.slot("boinc_lockfile")).unwrap_err().raw_os_error(), Some(32));
        client.request("<quit/>");
        assert_eq!(code_of(task), 0);

        let task = client.task().spawn().unwrap();
        await_restart(&client, 1);
        client.request("<abort/>");
        assert_eq!(code_of(task), 194);

        // A dead process can still be opened while its handle is held here.
        let task = client.task().spawn().unwrap();
        await_restart(&client, 2);
        client.process.kill().unwrap();
        assert_eq!(code_of(task), 0);
        assert!(client.trace().contains("the BOINC client has died") && !client.slot("boinc_finish_called").exists());
    }
}

#[test]
fn a_services_task_waits_for_files_that_a_scanner_holds() {
    let client = Client::new(&workunit("small.wu"), r"Global\", "");
    let (unit, result) = (hold(&client.project("unit")), hold(&client.project("result")));
    let task = client.task().spawn().unwrap();
    eventually("the start", || client.trace().contains("multibeam"));
    sleep(SECOND);
    drop(unit);
    eventually("the search", || client.status().fraction == 1.0);
    drop(result);
    assert_eq!(code_of(task), 0);
    assert_finished(&client);
}

#[test]
fn a_held_lock_postpones_the_task() {
    let client = Client::new(&workunit("small.wu"), "", "");
    let lock = hold(&client.slot("boinc_lockfile"));
    assert_eq!(code_of(client.task().spawn().unwrap()), 0);
    assert!(fs::read_to_string(client.slot("boinc_temporary_exit")).unwrap().starts_with("600\nanother copy"));
    drop(lock);
    assert_eq!(code_of(client.task().spawn().unwrap()), 0);
    assert_finished(&client);
}

#[test]
fn an_exit_code_keeps_its_sign() {
    let unit = String::from_utf8(workunit("small.wu")).unwrap().replace("<nsamples>", "<nsamples>x");
    let client = Client::new(unit.as_bytes(), "", "");
    assert_eq!(code_of(client.task().spawn().unwrap()), -6);
    assert_eq!(client.trace().matches("is not a number").count(), 1);
}

#[test]
fn a_driver_that_crashes_leaves_its_last_words_and_the_task_goes_on() {
    let client = Client::new(&workunit("small.wu"), "", "<gpu_type>NVIDIA</gpu_type>");
    let driver = std::env::var_os("CRASHING_DRIVER").unwrap();
    assert_eq!(code_of(client.task().env("OPENCL_DYLIB_PATH", driver).spawn().unwrap()), 0);
    for line in ["The driver's last words", "the driver crashed (exception 0xC0000005)", "fallbacks to the CPU: 1"] {
        assert!(client.trace().contains(line), "no {line:?} in {}", client.trace());
    }
    assert_finished(&client);
}

#[test]
fn commands_take_windows_names() {
    let client = Client::new(&[], "", "");
    fs::write(client.project("é 星.wu"), workunit("small.wu")).unwrap();
    let run = |words: &[&str]| {
        assert!(program().current_dir(client.project("")).args(words).output().unwrap().status.success())
    };
    run(&["run", "é 星.wu", "-o", "NUL", "--backend", "cpu"]);
    assert_eq!(fs::read_dir(client.project("")).unwrap().count(), 2);
    run(&["run", "*.wu", "-o", r"deux résultats\", "--backend", "cpu"]);
    assert!(fs::read(client.project("deux résultats/é 星.result.sah")).unwrap() == workunit("small.result.sah"));

    run(&["install", "."]);
    let listed = fs::read_to_string(client.project("app_info.xml")).unwrap();
    let name = listed.split("<file_name>").nth(1).unwrap().split('<').next().unwrap();
    assert!(name.ends_with(".exe"));
    assert!(std::process::Command::new(client.project(name)).arg("-version").status().unwrap().success());
}
