//! Puts a program's text together, so that a compiler's messages give true files and lines.

use std::fmt::Write;

/// A file's path from the project's root, and its text.
pub type Source = (&'static str, &'static str);

/// The text of `path`, with each `#include` replaced by that file of `sources`, once.
pub fn with_includes(path: &str, sources: &[Source]) -> String {
    let mut text = String::new();
    include(path, sources, &mut Vec::new(), &mut text);
    text
}

fn include(path: &str, sources: &[Source], seen: &mut Vec<&'static str>, out: &mut String) {
    let Some(&(path, text)) = sources.iter().find(|source| source.0.strip_prefix("kernels/") == Some(path)) else {
        let _ = writeln!(out, "#error {path} is not among the sources");
        return;
    };
    if seen.contains(&path) {
        return;
    }
    seen.push(path);
    let _ = writeln!(out, "#line 1 \"{path}\"");
    for (number, line) in (1..).zip(text.lines()) {
        let _ = match line.strip_prefix("#include ") {
            Some(quoted) => {
                include(quoted.trim_matches('"'), sources, seen, out);
                writeln!(out, "#line {} \"{path}\"", number + 1)
            }
            None => writeln!(out, "{line}"),
        };
    }
}
