//! A search that is interrupted anywhere ends with the same bytes.

use std::path::Path;
use std::time::Duration;

use crate::support::{Folder, PROGRAM, between, eventually, expected, in_project, shared, workunit};

struct Restarts {
    /// Where each run resumed, in percent.
    resumed_at: Vec<f64>,
    /// Whether the checkpoint's trace had a Gaussian by then.
    had_gaussian: Vec<bool>,
}

/// Kills a worker at 20 seeded moments, each time with the next back end, and lets the last finish.
fn kill_repeatedly(unit: &Path, backends: &[&str]) -> Restarts {
    let (whole, folder) = (Folder::slot(unit), Folder::slot(unit));
    whole.multibeam("--backend cpu").succeeds();
    let mut random = fastrand::Rng::with_seed(7);
    let mut restarts = Restarts { resumed_at: Vec::new(), had_gaussian: Vec::new() };
    for backend in backends.iter().cycle().take(20) {
        let (before, had_gaussian) = (folder.so_far("state.sah"), folder.so_far("stderr.txt").contains("Gaussian: "));
        let mut running = folder.multibeam(&format!("--backend {backend} --nthreads 1 --checkpoint-every 0")).start();
        // Most kills follow a checkpoint closely; the rest may come at any time from the start.
        if random.u32(..5) > 0 {
            eventually("a checkpoint", || folder.so_far("state.sah") != before || running.has_ended());
        }
        std::thread::sleep(Duration::from_millis(random.u64(..40)));
        running.child.kill().unwrap();
        running.child.wait().unwrap();
        assert!(!running.stderr().contains("starting over"));
        assert!(!folder.has("result.sah") || folder.read("result.sah") == whole.read("result.sah"));
        if let Some(percent) = between(&running.stderr(), "Restarted at ", " percent") {
            restarts.resumed_at.push(percent.parse().unwrap());
            restarts.had_gaussian.push(had_gaussian);
        }
    }
    folder.multibeam("--backend cpu").succeeds();
    assert!(folder.read("result.sah") == whole.read("result.sah"));
    restarts
}

#[test]
fn twenty_kills_change_nothing() {
    let folder = Folder::new();
    let settings = "--set analysis_fft_lengths=8832 --set pot_max_slew=1 --set max_signals=2000 --set spike_thresh=16 --set pulse_thresh=13";
    folder.multibeam(&format!("synth -o unit --samples 65536 --angle-range 0.2 --max-drift 400 {settings}")).succeeds();
    let resumed_at = kill_repeatedly(&folder.path("unit"), &["cpu", "opencl", "reference"]).resumed_at;
    assert!(resumed_at.windows(2).filter(|two| two[1] > two[0]).count() >= 10, "{resumed_at:?}");
}

#[test]
fn kills_do_not_move_an_overflow() {
    let Some(unit) = shared("units/quick/overflow.wu") else { return };
    assert!(!kill_repeatedly(&unit, &["cpu", "opencl"]).resumed_at.is_empty());
}

#[test]
fn kills_on_either_side_of_the_first_gaussian_keep_the_best() {
    let Some(unit) = shared("units/quick/best-gaussian.wu") else { return };
    let had_gaussian = kill_repeatedly(&unit, &["reference", "cpu", "opencl"]).had_gaussian;
    assert!(had_gaussian.contains(&false) && had_gaussian.contains(&true), "{had_gaussian:?}");
}

#[test]
fn signals_save_and_exit() {
    for signal in ["INT", "TERM"] {
        let folder = Folder::new();
        let run = |backend: &str| {
            folder.multibeam(&format!("run -o result --threads 1 --backend {backend}")).arg(workunit("demo"))
        };
        let running = run("reference").start();
        eventually("a signal in the trace", || running.stderr().contains("peak="));
        running.signal(signal);
        running.exits(130).says("the search can be resumed");
        assert!(folder.has("result.state") && !folder.has("result"));
        run("cpu").succeeds().says("Restarted at");
        assert!(folder.read("result") == expected("demo") && !folder.has("result.state"));
    }
}

fn stored_checkpoint() -> Vec<u8> {
    std::fs::read(in_project("tests/data/version-1.state")).unwrap()
}

#[test]
fn an_unusable_checkpoint_is_named_and_the_search_starts_over() {
    let good = stored_checkpoint();
    let cases = [
        ("small", &good[..good.len() - 1], "is damaged"),
        ("small", b"<ncfft>5</ncfft>", "another application"),
        ("tracking", &good, "another work unit"),
    ];
    for (name, checkpoint, cause) in cases {
        let folder = Folder::slot(&workunit(name));
        folder.write("state.sah", checkpoint);
        folder.multibeam("--backend cpu").succeeds().says(&format!("{cause}; starting over"));
        assert!(folder.read("result.sah") == expected(name));
    }
}

#[test]
fn a_full_disk_or_an_unwritable_output_keeps_the_checkpoint() {
    let folder = Folder::slot(&workunit("small"));
    folder.write("state.sah", stored_checkpoint());
    let limited = format!("ulimit -f 2; exec {PROGRAM} --backend cpu --checkpoint-every 0");
    let output = folder.command("sh", "-c").arg(limited).exits(253);
    assert!(!folder.names().iter().any(|name| name.contains("result")) && !output.stderr.contains("panic"));
    assert!(folder.read("state.sah") == stored_checkpoint());

    folder.write("result.sah", "<soft_link>missing/result</soft_link>\n");
    folder.multibeam("--backend cpu").exits(255).says("error: missing/result: cannot create: No such file");
    folder.write("result.sah", "<soft_link>/dev/full</soft_link>\n");
    folder.multibeam("--backend cpu").exits(253).says("error: /dev/full: cannot write: No space left on device");
    assert!(!folder.has("boinc_finish_called"));

    folder.write("result.sah", "<soft_link>target</soft_link>\n");
    folder.multibeam("--backend cpu").succeeds().says("Restarted at 100.00 percent.");
    assert!(folder.read("target") == expected("small"));
}
