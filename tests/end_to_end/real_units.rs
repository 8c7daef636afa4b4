//! Real work units give the stock application's results, in the same bytes on every back end.

use std::path::Path;

use crate::support::{Call, Folder, between, shared};

const CLEAN: &str = "Device faults: 0, fallbacks to the CPU: 0";

fn check(name: &str, varies_limits: bool) {
    let Some(unit) = shared(&format!("units/quick/{name}.wu")) else { return };
    let folder = Folder::new();
    let run = |options: &str, adjust: fn(Call) -> Call| {
        let output = adjust(folder.multibeam(&format!("run -o result {options}")).arg(&unit)).succeeds().says(CLEAN);
        let decided: usize = between(&output.stderr, "decided: ", ".").unwrap().parse().unwrap();
        assert!(options.contains("reference") || decided < 1000, "{decided} places were decided");
        folder.read("result")
    };
    let reference = run("--backend reference", |call| call);
    let stock = unit.with_extension("result.sah");
    folder.command("python3", "").arg(shared("tools/check-result").unwrap()).arg(&stock).arg("result").succeeds();
    folder.multibeam("compare result").arg(&stock).succeeds().says("Strongly similar,  Q= ");
    folder.multibeam("validate").arg(Path::new(&stock)).succeeds();

    assert!(run("--backend cpu --threads 2", |call| call) == reference);
    assert!(run("--backend opencl --threads 2", |call| call) == reference);
    if varies_limits {
        assert!(run("--backend cpu --threads 1", |call| call) == reference);
        assert!(run("--backend reference --threads 1", |call| call) == reference);
        let capped = |call: Call| call.driver("LOCAL_MEMORY=32768 LARGEST_GROUP=256");
        assert!(run("--backend opencl --threads 1 --max-buffer 64", capped) == reference);
    }
}

/// `ALL_LIMITS=1` varies threads and device limits on every unit.
macro_rules! units {
    ($($test:ident: $varies_limits:literal,)*) => {$(
        #[test]
        fn $test() {
            check(&stringify!($test).replace('_', "-"), $varies_limits || std::env::var_os("ALL_LIMITS").is_some());
        }
    )*};
}

units! {
    best_gaussian: false,
    drift_scan: false,
    fast_slew: false,
    injected_8bit: false,
    no_motion: false,
    old_splitter: false,
    overflow: true,
    short: true,
    tracking_arecibo: false,
    tracking_green_bank: false,
}
