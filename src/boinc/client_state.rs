//! What a client's `client_state.xml` says of one project.

use std::io;
use std::path::Path;

use super::app_info::APP;
use crate::format::tags::Element;
use crate::system::files;

const FILE_BYTES: u64 = 256 << 20;

#[derive(Default)]
pub struct InHand {
    /// The versions of our application that the client knows.
    pub versions: Vec<Element>,
    /// The tasks of our application, and the other application of each other task.
    pub tasks: usize,
    pub foreign_tasks: Vec<String>,
}

impl InHand {
    /// Of the project that has this folder. Nothing, if no client has run there.
    pub fn read(project: &Path) -> io::Result<Self> {
        let project = project.canonicalize()?;
        match files::read_bounded(&project.join("../../client_state.xml"), FILE_BYTES) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Self::default()),
            bytes => Ok(Self::parse(&String::from_utf8_lossy(&bytes?), &files::name_of(&project))),
        }
    }

    /// A project's records follow its own element, up to the next project's.
    fn parse(text: &str, folder: &str) -> Self {
        let root = Element::parse(text);
        let all = root.find("client_state").map_or(&[][..], |state| &state.children);
        let is_ours = |own: &Element| {
            own.name == "project" && own.text_at("master_url").is_some_and(|url| folder_of(url) == folder)
        };
        let own =
            Vec::from_iter(all.iter().skip_while(|own| !is_ours(own)).skip(1).take_while(|own| own.name != "project"));
        let named = |name: &'static str| own.iter().copied().filter(move |own| own.name == name);
        let app_of = |result: &Element| {
            named("workunit").find(|unit| unit.text_at("name") == result.text_at("wu_name"))?.text_at("app_name")
        };
        let (ours, foreign): (Vec<_>, Vec<_>) = named("result").filter_map(app_of).partition(|&app| app == APP);
        Self {
            versions: named("app_version").filter(|own| own.text_at("app_name") == Some(APP)).cloned().collect(),
            tasks: ours.len(),
            foreign_tasks: foreign.into_iter().map(String::from).collect(),
        }
    }
}

fn folder_of(url: &str) -> String {
    let address = url.split_once("://").map_or(url, |own| own.1);
    address
        .replace(|letter: char| !letter.is_ascii_alphanumeric() && !".-".contains(letter), "_")
        .trim_end_matches('_')
        .into()
}
