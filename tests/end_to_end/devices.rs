//! Devices with small limits, old drivers, few registers or bad clocks, and devices that vanish.

use crate::faults::{moment, survives};
use crate::support::{Folder, between, expected, workunit};

#[test]
fn work_groups_keep_to_what_the_compiled_kernels_allow() {
    survives("KERNEL_GROUP=64", "-v")
        .says("the compiled spectra kernel cannot run in work-groups of 128")
        .says("Device faults: 0, fallbacks to the CPU: 0");
}

#[test]
fn small_limits_are_kept() {
    survives("LOCAL_MEMORY=12288 LARGEST_GROUP=64 LARGEST_BUFFER=1048576", "")
        .says("Device faults: 0, fallbacks to the CPU: 0");
    survives("ALLOCATABLE=3000000", "")
        .says("going on with buffers of up to 2 MiB")
        .says("Device faults: 0, fallbacks to the CPU: 0");
    survives("LARGEST_BUFFER=300000", "")
        .says("cannot hold the pulse search at FFT length 128; the CPU makes it")
        .says("Device faults: 0");
}

#[test]
fn a_device_below_opencl_1_2_is_left_out_everywhere() {
    let (folder, old) = (Folder::slot(&workunit("small")), "GPU=1 VERSION=1.1");
    let reason = "it has OpenCL 1.1, and the kernels need 1.2";
    folder.multibeam("devices").driver(old).succeeds().says(&format!("Left out: {reason}")).says("the CPU searches");
    folder.multibeam("install .").driver(old).succeeds().says(reason);
    assert!(!folder.text("app_info.xml").contains("<coproc>"));
    folder.multibeam("run work_unit.sah --backend opencl").driver(old).exits(1).says(reason);
    for flags in ["", "-device 0"] {
        folder.multibeam(flags).driver(old).succeeds().says(reason).says("Device faults: 0");
        assert!(folder.read("result.sah") == expected("small"));
    }
}

#[test]
fn another_makes_gpu_is_installed_by_its_name() {
    let (folder, other) = (Folder::new(), "GPU=1 VENDOR=Qualcomm");
    let listed = folder.multibeam("devices").driver(other).succeeds().stdout;
    folder.multibeam("install .").driver(other).succeeds();
    assert_eq!(between(&folder.text("app_info.xml"), "<type>", "</type>"), between(&listed, "0: ", " (GPU"));
}

#[test]
fn kernels_that_spill_give_way_to_leaner_ones() {
    let folder = Folder::new();
    folder.write("spills.sh", "echo 4096");
    let call = folder.multibeam("run -o result -v --no-cache --backend opencl --threads 2").arg(workunit("small"));
    call.driver("GPU=1")
        .env("SPILLS", "sh spills.sh")
        .succeeds()
        .says(", in a helper")
        .says("the compiled pulses kernel does not fit the device's registers")
        .says("Device faults: 0, fallbacks to the CPU: 0");
    assert!(folder.read("result") == expected("small"));

    folder.multibeam("synth -o wide --samples 32768 --max-drift 1 --set analysis_fft_lengths=16384").succeeds();
    folder.multibeam("run wide -o right --backend cpu").succeeds();
    let call = folder.multibeam("run wide -o result -v --backend opencl").driver("GPU=1").env("SPILLS", "sh spills.sh");
    call.succeeds().says("the compiled spectra kernel does not fit the device's registers").says("faults: 0");
    assert!(folder.read("result") == folder.read("right"));
}

/// The searches are long enough for tracks to have 13 and 25 slopes. Their probes check the tracker's scores.
#[test]
fn a_lean_tracker_finds_the_same_tones() {
    let folder = Folder::new();
    folder.write("spills.sh", "echo $1 $(grep '^#define CELLS' $2) >>compiled; echo 4096");
    let tone = "tone:hz=123,drift=0.3,power=0.002";
    folder.multibeam(&format!("synth -o a.sigmf-meta --rate 1k --samples 300000 --inject {tone}")).succeeds();
    folder.write("a.fil", crate::filterbanks::with_spectra(208, 4096, [1000, 3000].into_iter(), 0, "A"));

    for search in
        ["search a.sigmf-meta --kinds tone --max-drift 0.5", "search a.fil --max-drift 0.01 --integration 4000"]
    {
        folder.write("compiled", "");
        folder.multibeam(&format!("{search} -o right --backend cpu")).succeeds();
        let call = folder.multibeam(&format!("{search} -o result -v --backend opencl --no-cache --threads 1"));
        let trace = call.driver("GPU=1").env("SPILLS", "sh spills.sh").succeeds().stderr;
        assert!(!trace.contains("Device fault"), "{trace}");
        assert!(folder.text("compiled").contains("tracks #define CELLS 2"), "{search}");
        assert!(folder.text("right/hits.csv").contains("tone"), "{search}");
        assert_eq!(folder.text("result/hits.csv"), folder.text("right/hits.csv"), "{search}");
    }
}

#[test]
fn a_first_small_search_does_not_wait_for_the_compiler() {
    let folder = Folder::new();
    let call = folder.multibeam("run -o result --no-cache").arg(workunit("small"));
    call.driver("GPU=1").env("POCL_KERNEL_CACHE", "0").succeeds().says("The CPU searches until the GPU is ready");
    assert!(folder.read("result") == expected("small"));
}

#[test]
fn the_self_test_gives_even_its_small_tone_to_the_gpu() {
    let folder = Folder::new();
    let output = folder.multibeam("selftest -v --no-cache --threads 1").driver("GPU=1").succeeds();
    assert!(output.stderr.contains("ToneSums") && !output.stderr.contains("The CPU searches"), "{}", output.stderr);
}

#[test]
fn launches_stay_split_whatever_the_devices_clock_says() {
    // No launch of more work-groups than the device has cores can be this short, so none may grow.
    let launches = |driver, options| {
        survives(driver, &format!("-vvv {options}")).stderr.matches("clEnqueueNDRangeKernel: CL_SUCCESS").count()
    };
    let whole = launches("", "--launch-ms 10000");
    for clock in ["FAULT=clock:0", "FAULT=clock:0.001"] {
        assert!(launches(clock, "--launch-ms 0.1") > 5 * whole, "{clock}");
    }
    assert!(launches("FAULT=clock:1000000", "--launch-ms 10000") < 2 * whole);
}

#[test]
fn a_gpu_that_vanishes_is_a_fault_and_the_cpu_goes_on() {
    let (folder, gone) =
        (Folder::new(), format!("GPU=1 FAULT=vanish FAULT_AT={}", moment("clEnqueueNDRangeKernel", 7)));
    let run = folder.multibeam("run -o result --device 0").arg(workunit("small"));
    run.driver(&gone).succeeds().says("Device faults: 3, fallbacks to the CPU: 1");
    assert!(folder.read("result") == expected("small"));

    folder.multibeam("synth -o r.sigmf-meta --rate 8k --samples 131072 --inject tone:hz=900,power=0.01").succeeds();
    let search = |words: &str| folder.multibeam(&format!("search r.sigmf-meta --memory 2GiB {words}"));
    search("-o right --backend cpu").succeeds();
    let two_gpus = search("-o out").env("POCL_DEVICES", "pthread pthread");
    two_gpus.driver("GPU=1 FAULT=vanish FAULT_AT=3").succeeds().says("Using the CPU");
    assert_eq!(folder.text("out/hits.csv"), folder.text("right/hits.csv"));
}

#[test]
fn a_task_that_the_cpu_cannot_finish_in_time_is_postponed_with_a_notice() {
    let (folder, slot) = (Folder::new(), "slots/0");
    let init = format!(
        "<app_init_data><app_name>a</app_name><app_version>822</app_version><shm_key>-1</shm_key>\
         <client_pid>{}</client_pid><gpu_type>NVIDIA</gpu_type><rsc_fpops_bound>2e14</rsc_fpops_bound>\
         <starting_elapsed_time>150</starting_elapsed_time></app_init_data>",
        std::process::id()
    );
    let version =
        "<app_name>a</app_name><version_num>822</version_num><flops>1e12</flops><coproc><type>NVIDIA</type></coproc>";
    folder.write("client_state.xml", format!("<client_state><app_version>{version}</app_version></client_state>"));
    folder.write(&format!("{slot}/init_data.xml"), init);
    folder.write(&format!("{slot}/boinc_mmap_file"), [0; 8192]);
    let work = || {
        let mut call = folder.multibeam("").driver("FAULT=vanish");
        call.0.current_dir(folder.path(slot));
        call.succeeds()
    };
    let unit = format!("{slot}/work_unit.sah");
    folder.multibeam(&format!("synth -o {unit} --samples 1048576 --max-drift 100 --set max_signals=9999")).succeeds();
    work().says("Postponing: The GPU cannot be used");
    let request = folder.text("slots/0/boinc_temporary_exit");
    assert!(request.starts_with("600\nThe GPU cannot be used") && request.ends_with("\nnotice\n"), "{request}");
    assert!(folder.has("slots/0/state.sah") && !folder.has("slots/0/boinc_finish_called"));

    folder.write(&unit, std::fs::read(workunit("small")).unwrap());
    work().says("fallbacks to the CPU: 1");
    assert!(folder.read("slots/0/result.sah") == expected("small"));
}
