//! The flags for what a user does not want to see.

use std::ops::RangeInclusive;
use std::path::Path;

use super::values::{not_negative, quantity};
use crate::search::SearchBuilder;
use crate::system::files;

const FILE_BYTES: u64 = 16 << 20;

#[derive(Clone)]
struct Ranges(Vec<RangeInclusive<f64>>);

#[derive(clap::Args)]
#[command(next_help_heading = "Masks")]
pub struct MaskArgs {
    /// Leave out these frequencies, such as 1575M:1576M, or those in a file with one range a line; may be repeated
    #[arg(long, value_name = "LOW:HIGH|FILE", value_parser = ranges, allow_hyphen_values = true)]
    exclude: Vec<Ranges>,
    /// Leave out what drifts more slowly than this, of either sign
    #[arg(long, value_name = "HZ/S", value_parser = not_negative)]
    min_drift: Option<f64>,
}

impl MaskArgs {
    pub fn are_given(&self) -> bool {
        !self.exclude.is_empty() || self.min_drift.is_some()
    }

    pub fn apply(&self, builder: SearchBuilder) -> SearchBuilder {
        let builder = self.exclude.iter().flat_map(|own| own.0.clone()).fold(builder, SearchBuilder::exclude);
        self.min_drift.into_iter().fold(builder, SearchBuilder::min_drift)
    }
}

/// A spreadsheet may quote the cells, and add empty ones.
fn cells(line: &str) -> Vec<&str> {
    line.split([':', ',', ';']).map(|cell| cell.trim().trim_matches('"')).filter(|cell| !cell.is_empty()).collect()
}

fn range(cells: &[&str]) -> Result<RangeInclusive<f64>, String> {
    let ends = match *cells {
        [low, high] => Some((low, high)),
        [both] => both.split_once(char::is_whitespace),
        _ => None,
    };
    let (low, high) = ends.ok_or("expected LOW:HIGH, such as 1575M:1576M")?;
    Some(quantity(low)?..=quantity(high)?).filter(|own| !own.is_empty()).ok_or("the lowest is above the highest".into())
}

fn ranges(text: &str) -> Result<Ranges, String> {
    let path = Path::new(text.strip_prefix('@').unwrap_or(text));
    if !path.exists() {
        let is_range = text.contains([':', ',']);
        return if is_range {
            Ok(Ranges(vec![range(&cells(text))?]))
        } else {
            Err("expected LOW:HIGH, or a file that exists".into())
        };
    }
    let bytes = files::read_bounded(path, FILE_BYTES).map_err(|cause| format!("cannot read: {cause}"))?;
    let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
    let lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']);
    let all = (1..).zip(lines.map(|line| cells(line.split('#').next().unwrap_or("")))).filter(|own| !own.1.is_empty());
    all.map(|(number, line)| range(&line).map_err(|cause| format!("line {number}: {cause}")))
        .collect::<Result<_, _>>()
        .map(Ranges)
}
