//! Each upload, launch and read-back of a small search goes wrong in turn, and each kind of call crashes.
//!
//! The cases are shuffled, and the test takes the first few. `SWEEP=FIRST..END` takes others.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Mutex;

use crate::signals::{Tone, baseband, encode, power_of};
use crate::support::{Folder, cache_home};

/// The cases of each search that an ordinary run of the tests takes.
const SAMPLE: &str = "0..30";

const WRONG: &str = "WRONG";

const CALLS: &str = "clGetPlatformIDs clGetDeviceIDs clGetDeviceInfo clCreateContext clCreateCommandQueue \
    clCreateBuffer clCreateProgramWithSource clCreateProgramWithBinary clBuildProgram clCreateKernel \
    clGetKernelWorkGroupInfo clSetKernelArg clEnqueueNDRangeKernel clEnqueueWriteBuffer clEnqueueReadBuffer \
    clEnqueueMarkerWithWaitList clFlush clGetEventInfo clGetEventProfilingInfo clReleaseEvent";

/// Low thresholds, so that a lost launch of any kernel would lose signals.
const UNIT: &str = "synth -o unit --seed 3 --bits 8 --samples 65536 --angle-range 0.2 --max-drift 30 \
    --set analysis_fft_lengths=8840 --set chirp_resolution=0.5 --set pot_max_slew=1 --set max_signals=9000 \
    --set spike_thresh=11 --set autocorr_thresh=7 --set pulse_thresh=9 --set triplet_thresh=4.8 \
    --set gauss_peak_power_thresh=1 --set gauss_null_chi_sq_thresh=1.2";

/// The usual thresholds, so that it gets a coarse pass. Its signals lie between coarse rates.
const COARSE_UNIT: &str = "synth -o unit --seed 3 --bits 8 --samples 32768 --angle-range 0 --max-drift 140 \
    --set analysis_fft_lengths=4096 --set autocorr_fftlen=4096 --set chirp_resolution=0.5 --set max_signals=9000 \
    --inject tone:hz=1200,drift=97,power=0.006 --inject echo:delay=0.05,power=0.003";

/// With launches that are never split, and a slow clock, the calls come in the same order each time.
const ON_DEVICE: &str = "--device 0 --launch-ms 10000 --threads 1";

/// A search that is swept. The last word of its command is where its output goes, and `file` follows that in the path of
/// the bytes that must not change.
#[derive(Clone, Copy)]
struct Subject {
    prepare: fn(&Folder),
    command: &'static str,
    file: &'static str,
}

const RUN: &str = "run unit -o";
const OF_UNIT: Subject = Subject { prepare: |folder| _ = folder.multibeam(UNIT).succeeds(), command: RUN, file: "" };
const OF_COARSE_UNIT: Subject = Subject { prepare: |folder| _ = folder.multibeam(COARSE_UNIT).succeeds(), ..OF_UNIT };

/// Its strong tone and its bursts bring in every kernel of the front end, and any change to its noise shows in the hits.
const OF_RECORDING: Subject = Subject {
    prepare: |folder| {
        let tones = [Tone(-210.0, 0.05, power_of(5.0, 1e3), 0.0), Tone(330.0, -0.08, 1.0, 0.0)];
        let mut values = baseband(&tones, 1e3, 60_000, 3);
        values.iter_mut().skip(5000).step_by(9001).for_each(|value| *value = 30.0);
        folder.write("a.cf32", encode(&values, "cf32_le"));
    },
    command: "search a.cf32 --rate 1k --center 0 --kinds tone --max-drift 0.1 -o",
    file: "/hits.csv",
};

const OF_FILTERBANK: Subject = Subject {
    prepare: |folder| {
        folder.write("a.fil", crate::filterbanks::with_steady_lines(4096, (300..4000).step_by(700), 0, "A"))
    },
    command: "search a.fil --max-drift 0.1 --fine-channels 0 -o",
    file: "/hits.csv",
};

/// The kernels of a recording's search that only screen. Probes check those, and a test of the tones covers that.
const TONE_KERNELS: [&str; 7] =
    ["tone_columns", "tone_rows", "tracks", "join_rows", "last_sums", "close_paths", "second_stage"];

/// The first unit has all the other kernels.
const COARSE_KERNELS: [&str; 4] = ["columns", "rows_to_envelopes", "envelopes", "crests"];

/// A class of fault, and the driver's settings for it.
type Case = (&'static str, String);

/// `listing` is the driver's account of a sound run.
fn damages(listing: &str, is_swept: impl Fn(&str) -> bool) -> Vec<Case> {
    let mut cases = Vec::new();
    for class in ["upload", "launch", "read"] {
        let prefix = format!("Listed {class}:");
        let calls = listing.lines().filter_map(|line| line.strip_prefix(&prefix)?.split_once(' '));
        for (at, (buffers, _)) in (1u32..).zip(calls).filter(|(_, call)| class != "launch" || is_swept(call.1)) {
            for (how, buffers) in [("corrupt", buffers), ("zero", buffers), ("skip", "1")] {
                let fault = format!("FAULT={class}:{how} FAULT_AT={at}");
                cases.extend(
                    (0..buffers.parse().unwrap()).map(|buffer: u32| (class, format!("{fault} FAULT_BUFFER={buffer}"))),
                );
                // For a fault that lasts, a kernel's launches take turns with its buffers.
                cases.push((class, format!("{fault} FAULT_BUFFER={at} FAULT_LASTS=1")));
            }
        }
    }
    cases
}

fn crashes() -> Vec<Case> {
    let mut cases = Vec::new();
    for call in CALLS.split_whitespace() {
        for (how, at) in [("segv", 1), ("abort", 1), ("exit", 1), ("segv", 40)] {
            let fault = |lasts| format!("FAULT=crash:{call} CRASH={how} FAULT_AT={at} FAULT_LASTS={lasts}");
            cases.extend([0, 1].map(|lasts| ("crash", fault(lasts))));
        }
    }
    cases
}

/// What became of a run, and its trace. `folder` has the input and its right result.
fn run(folder: &Folder, subject: Subject, driver: &str) -> (&'static str, String) {
    let words = format!("{} result {ON_DEVICE}", subject.command);
    let call = folder.multibeam(&words).driver(&format!("{driver} FAULT_MARK=struck")).slow_clock();
    let call = call.env("XDG_CACHE_HOME", folder.path("")).env("POCL_CACHE_DIR", cache_home().join("pocl/kcache"));
    // A third of a run's time would go into page faults, and into waking PoCL's threads.
    let call = call.env("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1").env("POCL_MAX_PTHREAD_COUNT", "1");
    let trace = call.succeeds().stderr;
    let [result, right] = ["result", "right"].map(|name| folder.read(&format!("{name}{}", subject.file)));
    let is_right = result == right;
    std::fs::remove_file(folder.path("result")).or_else(|_| std::fs::remove_dir_all(folder.path("result"))).unwrap();
    let outcome = match std::fs::remove_file(folder.path("struck")).is_ok() {
        _ if !is_right => WRONG,
        false => "never struck",
        _ if !trace.contains("Device fault: ") => "harmless",
        _ if trace.contains("The CPU does that work") || trace.contains("Using the CPU") => "went to the CPU",
        _ => "repeated",
    };
    (outcome, trace)
}

fn prepared(subject: Subject) -> Folder {
    let folder = Folder::new();
    (subject.prepare)(&folder);
    folder.multibeam(&format!("{} right --backend cpu", subject.command)).succeeds();
    folder
}

#[test]
fn every_run_ends_with_the_right_bytes() {
    sweep(OF_UNIT, |listing| [damages(listing, |_| true), crashes()].concat());
}

#[test]
fn so_does_every_run_with_a_coarse_pass() {
    sweep(OF_COARSE_UNIT, |listing| damages(listing, |kernel| COARSE_KERNELS.contains(&kernel)));
}

#[test]
fn so_does_every_search_of_a_recording() {
    sweep(OF_RECORDING, |listing| {
        assert!(["blank", "cut_pieces", "whiten_frames", "tone_cells"].iter().all(|kernel| listing.contains(kernel)));
        damages(listing, |kernel| !TONE_KERNELS.contains(&kernel))
    });
}

#[test]
fn so_does_every_search_of_a_filterbank() {
    sweep(OF_FILTERBANK, |listing| {
        assert!(["line_sums", "tracks"].iter().all(|kernel| listing.contains(kernel)));
        damages(listing, |_| true)
    });
}

#[test]
fn a_device_that_fails_the_coarse_pass_screens_every_pair() {
    let folder = prepared(OF_COARSE_UNIT);
    let output = folder.multibeam(&format!("{RUN} result {ON_DEVICE}")).driver("FAULT=skip:crests").succeeds();
    output.says("of the crests kernel ran").says("Device faults: 3, fallbacks to the CPU: 0");
    assert!(folder.read("result") == folder.read("right"));
}

fn sweep(subject: Subject, cases: impl Fn(&str) -> Vec<Case>) {
    // PoCL compiles a kernel within its first launch, which then seems so long that later ones are split.
    run(&prepared(subject), subject, "");
    let [mut cases, again] = [(); 2].map(|()| {
        let listing = run(&prepared(subject), subject, "FAULT=list").1;
        assert!(!listing.contains("Device fault: "), "{listing}");
        cases(&listing)
    });
    assert!(cases == again, "two sound runs made different calls");
    let all = cases.len();
    fastrand::Rng::with_seed(13).shuffle(&mut cases);
    let wanted = std::env::var("SWEEP").unwrap_or(SAMPLE.into());
    let [first, end] = <[&str; 2]>::from(wanted.split_once("..").unwrap()).map(|edge| all.min(edge.parse().unwrap()));
    let cases = &cases[first..end];

    let (left, counts) = (Mutex::new(cases.iter()), Mutex::new(BTreeMap::new()));
    let work = || {
        let folder = prepared(subject);
        for (class, driver) in std::iter::from_fn(|| left.lock().unwrap().next()) {
            let (outcome, trace) = run(&folder, subject, driver);
            if outcome == WRONG {
                tell(format!("{driver} changed the result:\n{trace}"));
            }
            *counts.lock().unwrap().entry((*class, outcome)).or_insert(0) += 1;
        }
    };
    // A run naps for part of its time.
    let workers = 2 * std::thread::available_parallelism().unwrap().get();
    std::thread::scope(|scope| (0..workers).for_each(|_| _ = scope.spawn(work)));
    let counts = counts.into_inner().unwrap();
    tell(format!("Of {all} cases: {counts:?}"));
    assert!(counts.keys().all(|key| key.1 != WRONG));
    let noticed = counts.iter().filter(|(key, _)| !["never struck", "harmless"].contains(&key.1)).map(|entry| entry.1);
    assert!(2 * noticed.sum::<usize>() > cases.len());
}

/// Directly, since the test runner hides what `eprintln!` prints.
fn tell(line: String) {
    writeln!(std::io::stderr().lock(), "{line}").unwrap();
}
