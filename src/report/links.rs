//! Links between pages. A survey's page lies *above* those of its cadences, and a cadence's above those of its scans.

use std::path::Path;

use maud::{Markup, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use crate::text::printable;

/// The name of the page in the folder of a search, a cadence or a survey.
pub const REPORT: &str = "report.html";

const ENCODED_IN_NAMES: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

#[derive(Clone)]
pub struct PageLink {
    pub text: String,
    pub address: String,
}

impl PageLink {
    pub(super) fn markup(&self) -> Markup {
        html! { a href=(self.address) { (printable(&self.text)) } " " }
    }
}

/// The address of one folder's report, from the page in another. It is relative, so that they can be moved together.
pub fn address_of_report(from_folder: &Path, to_folder: &Path) -> String {
    // A browser resolves `..` in the address that it was given, whatever symbolic links that leads through.
    let [from, to] = [from_folder, to_folder].map(|folder| {
        let has_no_detour = to_folder.starts_with(from_folder) || from_folder.starts_with(to_folder);
        if has_no_detour { folder.into() } else { folder.canonicalize().unwrap_or(folder.into()) }
    });
    let page = pathdiff::diff_paths(&to, from).unwrap_or(to).join(REPORT);
    let encoded = page.iter().map(|name| percent_encode(name.as_encoded_bytes(), ENCODED_IN_NAMES).to_string());
    Vec::from_iter(encoded).join("/")
}
