//! Faults below the OpenCL wrapper, and hostile data, change nothing in a result.

use std::fs;
use std::sync::LazyLock;
use std::time::Duration;

use crate::support::{
    Call, Folder, Output, between, cache_home, eventually, expected, in_project, wait_until, workunit,
};

/// `auto` with a device named may end on the CPU.
fn run(folder: &Folder, driver: &str, options: &str) -> Call {
    folder.multibeam(&format!("run -o result --device 0 {options}")).arg(workunit("small")).driver(driver)
}

pub fn survives(driver: &str, options: &str) -> Output {
    let folder = Folder::new();
    let output = run(&folder, driver, options).succeeds();
    assert!(folder.read("result") == expected("small"), "{driver} changed the result:\n{}", output.stderr);
    output
}

/// A seeded random call of a function, which every run reaches. A busy machine splits work into more calls, so they are
/// counted in a run that never splits any, and for which hardly any time passes.
pub fn moment(call: &str, seed: u64) -> usize {
    static CLEAN_TRACE: LazyLock<String> = LazyLock::new(|| {
        survives("", "").says("Device faults: 0");
        run(&Folder::new(), "", "-vvv --launch-ms 10000").slow_clock().succeeds().stderr
    });
    // How often the driver is asked about an event depends on its speed, but it is at least once for each marker.
    let call = if call.starts_with("clGetEvent") { "clEnqueueMarkerWithWaitList" } else { call };
    let calls =
        CLEAN_TRACE.lines().filter(|line| line.strip_prefix(call).is_some_and(|rest| rest == ": CL_SUCCESS")).count();
    let seed = call.bytes().fold(seed, |seed, byte| seed * 3 + u64::from(byte));
    fastrand::Rng::with_seed(seed).usize(1..=calls.div_ceil(if call.contains("Create") { 1 } else { 3 }))
}

#[test]
fn an_error_from_any_call_is_named_and_survived() {
    let calls = "clCreateContext clCreateCommandQueue clCreateBuffer clCreateKernel clSetKernelArg clEnqueueNDRangeKernel \
        clEnqueueWriteBuffer clEnqueueReadBuffer clEnqueueMarkerWithWaitList clFlush clGetEventInfo clGetEventProfilingInfo";
    for call in calls.split_whitespace() {
        // Which launches are timed depends on how long they take, unless a verbose run times them all.
        let options = if call == "clGetEventProfilingInfo" { "-vv" } else { "" };
        survives(&format!("FAULT=error:{call} FAULT_AT={}", moment(call, 1)), options)
            .says(&format!(
                "{call} failed with CL_OUT_OF_RESOURCES (-5). Repeating the unchecked work in a new context"
            ))
            .says("Device faults: 1, fallbacks to the CPU: 0");
    }
    survives(&format!("FAULT=error:command FAULT_AT={}", moment("clFlush", 2)), "")
        .says("a queued command failed with CL_OUT_OF_RESOURCES");
    survives("FAULT=error:clReleaseEvent FAULT_AT=9", "").says("Device faults: 0");
}

#[test]
fn lasting_silent_faults_end_on_the_cpu() {
    let faults = [
        ("blind:1", "the spike search missed"),
        ("blind:2", "the autocorr search missed"),
        ("blind:3", "the gaussian search missed"),
        ("blind:4", "the pulse search missed"),
        ("blind:5", "the triplet search missed"),
        ("skip:pulses", "work-groups of the pulses kernel ran"),
        ("skip:autocorr_rows", "work-groups of the autocorr_rows kernel ran"),
        ("scale:0.9", "search scored"),
        ("scale:1.025", "search scored"),
        ("drift", "a buffer was damaged"),
        ("first-slot", "search at FFT length"),
    ];
    for (seed, (fault, cause)) in (0..).zip(faults) {
        let at = moment("clEnqueueNDRangeKernel", seed);
        survives(&format!("FAULT={fault} FAULT_AT={at}"), "")
            .says(cause)
            .says("Using the CPU")
            .says("fallbacks to the CPU: 1");
    }
}

#[test]
fn wrong_drift_rates_in_a_batchs_later_slots_are_noticed() {
    let folder = Folder::new();
    let settings = "--set chirp_resolution=1 --set max_signals=5000 --inject tone:hz=1200,drift=50,power=0.012";
    folder.multibeam(&format!("synth -o t.wu --samples 32768 --max-drift 60 {settings}")).succeeds();
    folder.multibeam("run t.wu -o right --backend cpu").succeeds().says("Spike count:    326");
    folder.multibeam("run t.wu -o result --device 0").driver("FAULT=later-drifts").succeeds().says("Using the CPU");
    assert!(folder.read("result") == folder.read("right"));
}

#[test]
fn the_self_test_fails_a_device_that_floods_the_list() {
    Folder::new().multibeam("selftest --device 0").driver("FAULT=flood").exits(1).says("FAILED").says("everywhere");
    Folder::new().multibeam("selftest --device 0").driver("FAULT=skip:cut_pieces").exits(1).says("tone      FAILED");
}

#[test]
fn no_checkpoint_holds_unchecked_work() {
    let folder = Folder::new();
    let driver = "FAULT=blind:1 FAULT_AFTER=result.state";
    run(&folder, driver, "--backend opencl --checkpoint-every 0").exits(1).says("the opencl back end cannot run");
    assert!(!folder.has("result"));
    let trace = run(&folder, "", "").succeeds().stderr;
    let percent: f64 = between(&trace, "Restarted at ", " percent").expect("nothing was resumed").parse().unwrap();
    assert!(percent > 0.0 && percent < 100.0, "{trace}");
    assert!(folder.read("result") == expected("small"));
}

#[test]
fn an_event_that_never_completes_meets_its_deadline() {
    let at = moment("clEnqueueMarkerWithWaitList", 4);
    survives(&format!("FAULT=hang FAULT_AT={at}"), "")
        .says("did not answer within 33 s")
        .says("Device faults: 1, fallbacks to the CPU: 0");
}

#[test]
fn a_stuck_driver_call_does_not_block_the_exit() {
    let folder = Folder::new();
    let mut running = run(&folder, &format!("FAULT=stuck FAULT_AT={}", moment("clFlush", 5)), "").start();
    eventually("the driver to stick", || running.stderr().contains("The driver is stuck"));
    running.signal("TERM");
    wait_until("the exit", Duration::from_secs(10), || running.has_ended());
    running.exits(130);
}

#[test]
fn a_failed_build_names_the_file_and_the_line() {
    // The first is in an included file, and the second follows an #include.
    for (file, word) in [("lib/fft.cl", "times_i"), ("transform/spectra.cl", "is_true_bin")] {
        let source = fs::read_to_string(in_project(&format!("kernels/{file}"))).unwrap();
        let line = 1 + source.lines().position(|line| line.contains(word)).unwrap();
        survives(&format!("FAULT=build:{word}"), "--no-cache")
            .says("Build log:")
            .says(&format!("kernel failed to build (error: kernels/{file}:{line}:"))
            .says("fallbacks to the CPU: 1");
    }
}

#[test]
fn a_cached_kernel_that_is_damaged_or_fails_is_replaced() {
    let folder = Folder::new();
    let with_own_cache = |call: Call| {
        call.env("XDG_CACHE_HOME", folder.path("")).env("POCL_CACHE_DIR", cache_home().join("pocl/kcache"))
    };
    let selftest = || with_own_cache(folder.multibeam("selftest --backend opencl")).succeeds();
    selftest();
    for entry in fs::read_dir(folder.path("multibeam")).unwrap() {
        let path = entry.unwrap().path();
        let mut bytes = fs::read(&path).unwrap();
        let middle = bytes.len() / 2;
        bytes[middle] ^= 1;
        fs::write(&path, bytes).unwrap();
    }
    selftest().says("kernel is damaged; rebuilding it");
    assert!(!selftest().stderr.contains("damaged"));

    let cached = Vec::from_iter(fs::read_dir(folder.path("multibeam")).unwrap().map(|entry| entry.unwrap().path()));
    let written =
        || Vec::from_iter(cached.iter().map(|path| fs::metadata(path).and_then(|metadata| metadata.modified()).ok()));
    let before = written();
    with_own_cache(run(&folder, "FAULT=stale", "")).succeeds().says("Device faults: 2, fallbacks to the CPU: 0");
    assert!(folder.read("result") == expected("small") && written().iter().zip(&before).all(|(now, then)| now != then));
}

#[test]
fn a_kernel_cache_that_cannot_be_written_gets_one_warning() {
    let folder = Folder::new();
    folder.write("multibeam", "A file stands where the cache's folder belongs.");
    let call = run(&folder, "", "").env("XDG_CACHE_HOME", folder.path(""));
    let output = call.env("POCL_CACHE_DIR", cache_home().join("pocl/kcache")).succeeds().says("Device faults: 0");
    assert_eq!(output.stderr.matches("the next run will compile again").count(), 1, "{}", output.stderr);
    assert!(folder.read("result") == expected("small"));
}

#[test]
fn strong_interference_gives_the_references_bytes_in_bounded_memory() {
    let folder = Folder::new();
    let carrier = "--inject tone:hz=1000.3,drift=0.1,power=10000";
    let bursts = "--inject pulse:hz=-900,power=300,period=0.031,width=0.002 --inject pulse:hz=2500,power=40,period=0.4,width=0.05";
    for (signals, most) in [(carrier, 30), (carrier, 1_000_000), (bursts, 30), (bursts, 1_000_000)] {
        let settings = format!(
            "--set max_signals={most} --set analysis_fft_lengths=8864 --set chirp_resolution=3 --set pot_max_slew=1"
        );
        folder
            .multibeam(&format!(
                "synth -o unit --bits 16 --samples 65536 --angle-range 0.2 --max-drift 100 {signals} {settings}"
            ))
            .succeeds();
        let results = ["reference", "cpu", "opencl"].map(|backend| {
            let (output, peak_mib) = folder.measured(&format!("run unit -o result --backend {backend}"));
            let output = output.says("Device faults: 0");
            assert_eq!(output.stderr.contains("result_overflow"), most == 30);
            assert!(peak_mib < 512 && output.stderr.len() < 63 << 10, "{backend}: {peak_mib} MiB");
            folder.text("result")
        });
        assert!(
            results[1] == results[0] && results[2] == results[0] && !results[0].contains("NaN"),
            "{signals}, {most}"
        );
    }
}
