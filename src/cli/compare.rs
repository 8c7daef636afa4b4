//! `multibeam compare`.

use std::path::PathBuf;

use super::outcome::{Failure, Outcome};
use super::terminal::say;
use super::validate::AnyResult;
use crate::format::campaign::CampaignResult;
use crate::format::compare::{Verdict, compare};
use crate::format::result::ResultFile;

/// So many of a campaign result's findings are looked for in the other.
const LISTED: usize = 1000;

/// Exit codes: 0 strongly similar, 1 weakly similar or different, 2 unreadable.
#[derive(clap::Args)]
pub struct Arguments {
    /// A result file
    a: PathBuf,
    /// Another, of the same work unit
    b: PathBuf,
}

pub fn main(arguments: &Arguments) -> Outcome {
    let read = |path: &PathBuf| AnyResult::read(path).map_err(|error| Failure::from(error).log());
    let (Ok(a), Ok(b)) = (read(&arguments.a), read(&arguments.b)) else { return Ok(2) };
    let mut verdict = match (&a, &b) {
        (AnyResult::Classic(a), AnyResult::Classic(b)) => of_classic(arguments, a, b),
        (AnyResult::Campaign(a), AnyResult::Campaign(b)) => of_campaign(arguments, a, b),
        _ => Verdict::Different,
    };
    if a.unit_name() != b.unit_name() {
        say!("These results are for different work units: {} and {}", a.unit_name(), b.unit_name());
        verdict = Verdict::Different;
    }
    say!("Result      : {verdict}");
    Ok(i32::from(!matches!(verdict, Verdict::Strong(_))))
}

/// Every host gives the same bytes, so nothing less will do.
fn of_campaign(arguments: &Arguments, a: &CampaignResult, b: &CampaignResult) -> Verdict {
    for (path, own, other) in [(&arguments.a, a, b), (&arguments.b, b, a)] {
        for finding in own.findings.iter().take(LISTED).filter(|finding| !other.findings.contains(finding)) {
            say!("Only in {}: {}", path.display(), serde_json::to_string(finding).unwrap_or_default());
        }
    }
    if a == b { Verdict::Strong(100.0) } else { Verdict::Different }
}

fn of_classic(arguments: &Arguments, a: &ResultFile, b: &ResultFile) -> Verdict {
    let comparison = compare(a, b);
    for (path, unmatched) in [&arguments.a, &arguments.b].into_iter().zip(&comparison.unmatched) {
        for block in unmatched {
            let [peak, freq, chirp, fft_len] =
                ["peak_power", "detection_freq", "chirp_rate", "fft_len"].map(|name| block.get(name));
            say!(
                "Only in {}: {} peak={peak:.5}, d_freq={freq:.2}, chirp={chirp:.4}, fft_len={fft_len}",
                path.display(),
                block.tag()
            );
        }
    }
    comparison.verdict
}
