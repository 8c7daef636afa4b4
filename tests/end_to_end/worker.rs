//! Worker mode without a client.

use std::time::{Duration, Instant};

use crate::support::{Folder, expected, workunit};

#[test]
fn a_benchmark_tool_finds_what_it_expects() {
    let folder = Folder::slot(&workunit("small"));
    folder.write(
        "init_data.xml",
        format!(
            "<app_init_data><authenticator>KEY</authenticator><project_dir>{}</project_dir></app_init_data>",
            folder.path("project").display()
        ),
    );
    folder.write("project/mb_cmdline-8.22-opencl.txt", "\u{feff}-sbs 64 -hp\r\n-period_iterations_num 5 -typo\r\n");
    folder.write("mb_cmdline.txt", "-v 2");
    folder.multibeam("-device 0 -sbs 1 -tt 60 -v 0").succeeds();
    assert!(folder.read("result.sah") == expected("small") && folder.text("boinc_finish_called") == "0\n");
    assert!(folder.has("project/multibeam_kernels") && !folder.has("state.sah") && !folder.has("boinc_lockfile"));
    let trace = folder.text("stderr.txt");
    let lines = [
        "Back end: opencl",
        "buffer: 67108864",
        "not needed: -hp -period_iterations_num",
        "ignoring -typo",
        "WU true angle range is :  0.200000",
        "\nSpike: peak=",
        "\nBest pulse: peak=",
        "\nFlopcounter: ",
        "\nSpike count:    ",
    ];
    lines.iter().for_each(|line| assert!(trace.contains(line), "no {line:?} in {trace}"));
    assert!(!trace.contains("KEY"));

    let start = Instant::now();
    folder.multibeam("--nographics --nthreads 1").succeeds().says("Back end: cpu, 1 thread");
    assert!(start.elapsed() > Duration::from_millis(500));
}

#[test]
fn each_failure_has_setis_exit_code() {
    let unit = std::fs::read_to_string(workunit("small")).unwrap();
    Folder::new().multibeam("").exits(251).says("work_unit.sah");
    let cases = [
        (unit.replace("<nsamples>", "<nsamples>x"), 250, "error: work_unit.sah: nsamples: \"x65536\" is not a number"),
        (unit[..9000].into(), 249, "error: work_unit.sah: data: truncated"),
        ("<soft_link>gone</soft_link>\n".into(), 251, "error: gone: cannot read"),
    ];
    for (text, code, line) in cases {
        let folder = Folder::new();
        folder.write("work_unit.sah", text);
        folder.multibeam("--nographics").exits(code).says(line);
        assert!(
            !folder.has("boinc_finish_called") && !folder.has("result.sah") && folder.text("stderr.txt").contains(line)
        );
    }
    let folder = Folder::slot(&workunit("small"));
    folder.multibeam("-frobnicate").exits(1).says("-frobnicate: unknown flag");
    folder.multibeam("-device 9").exits(244).says("there is no GPU 9");
    folder.multibeam("-version").succeeds().says("multibeam ");
}

#[test]
fn an_overflow_is_a_success_at_any_verbosity() {
    let folder = Folder::new();
    folder.write(
        "work_unit.sah",
        std::fs::read_to_string(workunit("small")).unwrap().replace("<max_signals>2000", "<max_signals>5"),
    );
    folder.multibeam("--nographics -v 0").succeeds();
    assert_eq!(folder.text("stderr.txt"), "SETI@Home Informational message -9 result_overflow\n");
    assert!(folder.has("boinc_finish_called") && !folder.text("result.sah").contains("<best_"));
    folder.multibeam("validate result.sah").succeeds().says("5 signals (overflow)");
}
