//! `init_data.xml`, in which the client describes the task.
//!
//! The file also holds the account key and proxy passwords. Only the fields below leave here.

use std::path::{Path, PathBuf};

use crate::format::tags::Element;
use crate::system::{SharedName, files};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct InitData {
    pub shared_memory: Option<SharedName>,
    pub client_pid: Option<u32>,
    pub checkpoint_seconds: Option<f64>,
    /// Of earlier runs of this task.
    pub cpu_seconds: f64,
    pub elapsed_seconds: f64,
    /// The most operations that the task may take, and the application that it was given to.
    pub operations_bound: Option<f64>,
    pub app_name: Option<String>,
    pub app_version: Option<String>,
    pub gpu_type: Option<String>,
    pub gpu_device_num: Option<usize>,
    pub gpu_opencl_index: Option<usize>,
    pub cpus: Option<f64>,
    pub project_dir: Option<PathBuf>,
}

impl InitData {
    pub fn read() -> Option<Self> {
        Self::parse(&files::read_bounded(Path::new("init_data.xml"), 4 << 20).ok()?)
    }

    /// Windows' client writes paths in the machine's own code page. A project's own name is always
    /// ASCII, though, and its folder lies a known way from the slot.
    pub fn project_folder(&self) -> Option<PathBuf> {
        let named = self.project_dir.as_ref()?;
        let is_legible = !named.to_string_lossy().contains(char::REPLACEMENT_CHARACTER);
        Some(if is_legible { named.clone() } else { Path::new("../../projects").join(named.file_name()?) })
    }

    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let text = String::from_utf8_lossy(bytes);
        // A project's preferences are arbitrary text, which could close or hide what follows.
        let cut = text
            .split_once("<project_preferences>")
            .and_then(|(before, rest)| Some([before, rest.rsplit_once("</project_preferences>")?.1].concat()));
        let root = Element::parse(cut.as_deref().unwrap_or(&text));
        let data = root.get("app_init_data")?;
        let word = |name| data.text_at(name).filter(|text| !text.is_empty());
        let positive = |name| word(name)?.parse().ok().filter(|value: &f64| value.is_finite() && *value > 0.0);
        let of_key = |key| if key == -1 { SharedName::File("boinc_mmap_file") } else { SharedName::Segment(key) };
        let key = word("shm_key").and_then(|key| key.parse().ok()).filter(|&key| key != 0);
        let mapping = word("comm_obj_name").map(|name| SharedName::Mapping(format!("shm_{name}")));
        Some(Self {
            shared_memory: key.map(of_key).or(mapping),
            client_pid: word("client_pid").and_then(|pid| pid.parse().ok()).filter(|pid| (1..1 << 31).contains(pid)),
            checkpoint_seconds: positive("checkpoint_period"),
            cpu_seconds: positive("wu_cpu_time").unwrap_or(0.0),
            elapsed_seconds: positive("starting_elapsed_time").unwrap_or(0.0),
            operations_bound: positive("rsc_fpops_bound"),
            app_name: word("app_name").map(String::from),
            app_version: word("app_version").map(String::from),
            gpu_type: word("gpu_type").map(String::from),
            gpu_device_num: word("gpu_device_num").and_then(|number| number.parse().ok()),
            gpu_opencl_index: word("gpu_opencl_dev_index").and_then(|index| index.parse().ok()),
            cpus: positive("ncpus"),
            project_dir: word("project_dir").map(PathBuf::from),
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{damaged, seeded};

    const SAMPLE: &str = include_str!("../../tests/data/init_data.xml");

    #[test]
    fn only_direct_children_count() {
        let expected = InitData {
            shared_memory: Some(SharedName::File("boinc_mmap_file")),
            cpus: Some(2.0),
            project_dir: Some("/data/a&b".into()),
            ..InitData::default()
        };
        assert_eq!(InitData::parse(SAMPLE.as_bytes()), Some(expected));
    }

    proptest! {
        #![proptest_config(seeded(512))]
        #[test]
        fn damaged_files_give_usable_values(bytes in damaged(SAMPLE.into())) {
            crate::fuzz::init_data(&bytes);
        }
    }
}
