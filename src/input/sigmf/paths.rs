//! The names of a SigMF recording's two files.

use std::path::{Path, PathBuf};

use crate::system::files;

const META: &str = "sigmf-meta";
const DATA: &str = "sigmf-data";

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

pub fn is_meta(path: &Path) -> bool {
    has_extension(path, META)
}

pub fn is_named(path: &Path) -> bool {
    is_meta(path) || has_extension(path, DATA)
}

/// A memory card may have left either name in capitals.
fn sibling(path: &Path, extension: &str) -> PathBuf {
    let (usual, capitals) = (path.with_extension(extension), path.with_extension(extension.to_uppercase()));
    match () {
        () if has_extension(path, extension) => path.into(),
        () if !usual.exists() && capitals.exists() => capitals,
        () => usual,
    }
}

/// From either file, or from the name that they share.
pub fn meta_path(path: &Path) -> PathBuf {
    if is_named(path) { sibling(path, META) } else { files::with_suffix(path, &format!(".{META}")) }
}

pub fn data_path(meta: &Path) -> PathBuf {
    sibling(meta, DATA)
}
