//! `multibeam install`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::{Failure, Outcome, about, cannot_write, say};
use crate::format::file;
use crate::format::tags::Element;
use crate::screen::opencl::devices;
use crate::{boinc, system};

const APP: &str = "setiathome_v8";
const PROGRAM: &str = concat!("multibeam_", env!("CARGO_PKG_VERSION"));

#[derive(clap::Args)]
pub struct Arguments {
    /// The project's folder, under `projects` in BOINC's data folder
    project_dir: PathBuf,
}

pub fn main(arguments: &Arguments) -> Outcome {
    let folder = &arguments.project_dir;
    if !folder.is_dir() {
        return Err(about(folder)("not a folder; attach to the project first, so that BOINC makes it"));
    }
    let found = devices::list().inspect_err(|reason| say!("No GPU will be used, because {reason}")).unwrap_or_default();
    let gpu_types: BTreeSet<&str> =
        found.iter().filter(|device| device.is_gpu).map(|device| device.coprocessor_type()).collect();

    let (own, program) = (std::env::current_exe()?, folder.join(PROGRAM));
    let bytes = fs::read(&own).map_err(about(&own))?;
    file::write_whole(&program, |out| out.write_all(&bytes))
        .and_then(|()| system::make_executable(&program))
        .map_err(cannot_write(&program))?;
    say!("Installed {}", program.display());

    let (path, text) = (folder.join("app_info.xml"), app_info(&gpu_types));
    if path.exists() && !fs::read(&path).is_ok_and(|old| old == text.as_bytes()) {
        say!("Kept the earlier app_info.xml as {}", keep_copy(&path)?.display());
    }
    file::write_whole(&path, |out| out.write_all(text.as_bytes())).map_err(cannot_write(&path))?;
    let processors: Vec<&str> = ["CPU"].into_iter().chain(gpu_types).collect();
    say!("Wrote {}, for: {}\nRestart the BOINC client to use it.", path.display(), processors.join(", "));
    Ok(0)
}

fn keep_copy(path: &Path) -> Result<PathBuf, Failure> {
    let copy = (1..)
        .map(|number| file::with_suffix(path, &format!(".backup{number}")))
        .find(|copy| !copy.exists())
        .unwrap_or_default();
    let old = fs::read(path).map_err(about(path))?;
    file::write_whole(&copy, |out| out.write_all(&old)).map_err(cannot_write(&copy))?;
    Ok(copy)
}

/// Version numbers and plan classes are the stock applications', so that tasks in hand carry over.
fn app_info(gpu_types: &BTreeSet<&str>) -> String {
    let (branch, leaf) = (Element::branch, |name, text: &str| Element::leaf(name, text));
    let version = |number, own: Vec<Element>| {
        let head = [leaf("app_name", APP), leaf("version_num", number), leaf("api_version", boinc::API_VERSION)];
        let program = branch("file_ref", vec![leaf("file_name", PROGRAM), leaf("main_program", "")]);
        branch("app_version", head.into_iter().chain(own).chain([program]).collect())
    };
    let mut entries = vec![
        branch("app", vec![leaf("name", APP)]),
        branch("file_info", vec![leaf("name", PROGRAM), leaf("executable", "")]),
        version("800", vec![leaf("avg_ncpus", "1")]),
    ];
    for &gpu_type in gpu_types {
        let plan_class = match gpu_type {
            "NVIDIA" => "opencl_nvidia_SoG",
            "ATI" => "opencl_ati5_SoG",
            "intel_gpu" => "opencl_intel_gpu_sah",
            _ => "opencl_other",
        };
        let coproc = branch("coproc", vec![leaf("type", gpu_type), leaf("count", "1")]);
        entries.push(version("822", vec![leaf("plan_class", plan_class), leaf("avg_ncpus", "0.1"), coproc]));
    }
    branch("app_info", entries).to_string()
}
