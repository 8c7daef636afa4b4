//! `app_info.xml`, with which a client runs this program in place of a project's own.

use std::collections::BTreeSet;

use super::API_VERSION;
use crate::format::tags::Element;

pub const APP: &str = "setiathome_v8";

/// The program's file name in the project's folder.
pub fn program_name() -> String {
    format!("multibeam_{}{}", env!("CARGO_PKG_VERSION"), std::env::consts::EXE_SUFFIX)
}

/// Version numbers and plan classes are the stock applications', so that tasks in hand carry over.
/// `others` are the client's records of more versions, which this program is to stand in for.
pub fn app_info(gpu_types: &BTreeSet<&str>, others: &[Element]) -> String {
    let (branch, leaf) = (Element::branch, |name, text: &str| Element::leaf(name, text));
    let version = |number: &str, own: Vec<Element>| {
        let head = [leaf("app_name", APP), leaf("version_num", number), leaf("api_version", API_VERSION)];
        let program = branch("file_ref", vec![leaf("file_name", &program_name()), leaf("main_program", "")]);
        branch("app_version", head.into_iter().chain(own).chain([program]).collect())
    };
    let mut entries = vec![
        branch("app", vec![leaf("name", APP)]),
        branch("file_info", vec![leaf("name", &program_name()), leaf("executable", "")]),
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
    for other in others {
        let key = |own: &Element| ["version_num", "plan_class"].map(|name| own.text_at(name).unwrap_or("").to_owned());
        let kept =
            |own: &&Element| ["platform", "plan_class", "avg_ncpus", "cmdline", "coproc"].contains(&own.name.as_str());
        let is_same = |own: &Element| {
            key(own) == key(other) && own.text_at("platform").is_none_or(|own| Some(own) == other.text_at("platform"))
        };
        if !entries.iter().any(is_same) {
            entries.push(version(
                other.text_at("version_num").unwrap_or("0"),
                other.children.iter().filter(kept).cloned().collect(),
            ));
        }
    }
    branch("app_info", entries).to_string()
}
