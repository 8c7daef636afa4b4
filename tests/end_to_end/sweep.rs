//! Each upload, launch and read-back of a small unit goes wrong in turn, and each kind of call crashes.
//!
//! The test takes a seeded sample. `SWEEP=N` takes N cases, or all if there are fewer.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Mutex;

use crate::support::{Folder, cache_home};

const SAMPLE: usize = 40;

const CALLS: &str = "clGetPlatformIDs clGetDeviceIDs clGetDeviceInfo clCreateContext clCreateCommandQueue \
    clCreateBuffer clCreateProgramWithSource clCreateProgramWithBinary clBuildProgram clCreateKernel \
    clGetKernelWorkGroupInfo clSetKernelArg clEnqueueNDRangeKernel clEnqueueWriteBuffer clEnqueueReadBuffer \
    clEnqueueMarkerWithWaitList clFlush clGetEventInfo clGetEventProfilingInfo clReleaseEvent";

/// Low thresholds, so that a lost launch of any kernel would lose signals.
const UNIT: &str = "synth -o unit --seed 3 --bits 8 --samples 65536 --angle-range 0.2 --max-drift 30 \
    --set analysis_fft_lengths=8840 --set chirp_resolution=0.5 --set pot_max_slew=1 --set max_signals=9000 \
    --set spike_thresh=11 --set autocorr_thresh=7 --set pulse_thresh=9 --set triplet_thresh=4.8 \
    --set gauss_peak_power_thresh=1.5 --set gauss_null_chi_sq_thresh=1.2";

/// Launches that are never split come in the same order each time.
const RUN: &str = "run unit -o result --device 0 --launch-ms 10000 --threads 1";

/// Each case's class, and its settings for the driver. `listing` is the driver's account of a sound run.
fn cases(listing: &str) -> Vec<(&'static str, String)> {
    let mut once = Vec::new();
    for class in ["upload", "launch", "read"] {
        let prefix = format!("Listed {class}:");
        for (at, buffers) in (1..).zip(listing.lines().filter_map(|line| line.strip_prefix(&prefix))) {
            let spoilt = (0..buffers.parse().unwrap()).flat_map(|buffer| [("corrupt", buffer), ("zero", buffer)]);
            let settings = |(how, buffer): (_, u32)| format!("FAULT={class}:{how} FAULT_AT={at} FAULT_BUFFER={buffer}");
            once.extend(spoilt.chain([("skip", 0)]).map(|fault| (class, settings(fault))));
        }
    }
    for call in CALLS.split_whitespace() {
        let ways = [("segv", 1), ("abort", 1), ("exit", 1), ("segv", 2), ("segv", 40)];
        once.extend(ways.map(|(how, at)| ("crash", format!("FAULT=crash:{call} CRASH={how} FAULT_AT={at}"))));
    }
    let lasting = once.iter().map(|(class, settings)| (*class, format!("{settings} FAULT_LASTS=1")));
    lasting.chain(once.iter().cloned()).collect()
}

/// Whether the fault struck, and the trace. `folder` has the unit and its right result.
fn run(folder: &Folder, driver: &str) -> (bool, String) {
    let call = folder.multibeam(RUN).driver(&format!("{driver} FAULT_MARK=struck"));
    let call = call.env("XDG_CACHE_HOME", folder.path("")).env("POCL_CACHE_DIR", cache_home().join("pocl/kcache"));
    let trace = call.succeeds().stderr;
    assert!(folder.read("result") == folder.read("right"), "{driver} changed the result:\n{trace}");
    std::fs::remove_file(folder.path("result")).unwrap();
    (std::fs::remove_file(folder.path("struck")).is_ok(), trace)
}

fn prepared() -> Folder {
    let folder = Folder::new();
    folder.multibeam(UNIT).succeeds();
    folder.multibeam("run unit -o right --backend cpu").succeeds();
    folder
}

#[test]
fn every_run_ends_with_the_right_bytes() {
    let listing = run(&prepared(), "FAULT=list").1;
    assert!(listing.contains("Device faults: 0"), "{listing}");
    let mut cases = cases(&listing);
    let all = cases.len();
    fastrand::Rng::with_seed(13).shuffle(&mut cases);
    cases.truncate(std::env::var("SWEEP").map_or(SAMPLE, |count| count.parse().unwrap()));

    let (left, counts) = (Mutex::new(cases.iter()), Mutex::new(BTreeMap::new()));
    let work = || {
        let folder = prepared();
        for (class, driver) in std::iter::from_fn(|| left.lock().unwrap().next()) {
            let outcome = match run(&folder, driver) {
                (false, _) => "never struck",
                (_, trace) if trace.contains("Device faults: 0") => "harmless",
                (_, trace) if trace.contains("fallbacks to the CPU: 0") => "repeated",
                _ => "ended on the CPU",
            };
            *counts.lock().unwrap().entry((*class, outcome)).or_insert(0) += 1;
        }
    };
    let cores = std::thread::available_parallelism().unwrap().get();
    std::thread::scope(|scope| (0..cores).for_each(|_| _ = scope.spawn(work)));
    let counts = counts.into_inner().unwrap();
    // Written directly, since the test runner hides what `eprintln!` prints.
    writeln!(std::io::stderr(), "Of {all} cases: {counts:?}").unwrap();
    let noticed = counts.iter().filter(|(key, _)| !["never struck", "harmless"].contains(&key.1)).map(|own| own.1);
    assert!(2 * noticed.sum::<usize>() > cases.len());
}
