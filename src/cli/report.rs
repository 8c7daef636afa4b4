//! `multibeam report`.

use std::path::PathBuf;

use rayon::prelude::*;

use super::{Outcome, about, cannot_write, refuse_to_overwrite, say};
use crate::engine;
use crate::format::file;
use crate::format::result::ResultFile;
use crate::format::unit::WorkUnit;
use crate::report::Hit;
use crate::report::figures::{self, Scene};
use crate::report::page::{self, Page};

#[derive(clap::Args)]
pub struct Arguments {
    /// A work unit file
    unit: PathBuf,
    /// Its result, from any application
    result: PathBuf,
    /// The page to write
    #[arg(short, long, value_name = "FILE.html", default_value = "report.html")]
    output: PathBuf,
}

pub fn main(arguments: &Arguments) -> Outcome {
    let Arguments { unit: unit_path, result: result_path, output } = arguments;
    refuse_to_overwrite(output, [unit_path, result_path])?;
    let unit = WorkUnit::read(unit_path).map_err(about(unit_path))?;
    let result = ResultFile::read(result_path).map_err(about(result_path))?;
    if result.unit_name() != unit.name() {
        return Err(about(result_path)(format!(
            "it is the result of {:?}, not of {:?}",
            result.unit_name(),
            unit.name()
        )));
    }
    let mut hits = Hit::from_result(&result).map_err(about(result_path))?;
    hits.sort_by(|a, b| b.power.total_cmp(&a.power));

    let (search, observation) = (engine::prepare(&unit), &unit.observation);
    let scene =
        Scene { observation, settings: &unit.settings, plan: &unit.plan, samples: &search.samples, start_s: 0.0 };
    // A result's times are rounded, which for a fast drift would move the hit by some bins.
    let exact = |hit: &Hit| {
        let record = result
            .records
            .iter()
            .find(|record| record.get("detection_freq") == hit.frequency_hz && record.kind == hit.kind);
        Hit {
            frequency_hz: record
                .map_or(hit.frequency_hz, |record| record.get("freq") + hit.drift_hz_per_s * hit.time_s),
            ..hit.clone()
        }
    };
    let pictures = page::pictured(&hits)
        .into_par_iter()
        .map(|index| (index, figures::draw(&scene, &exact(&hits[index]))))
        .collect();
    let receiver = unit.header.text_at("group_info/receiver_cfg/name").map(|name| ("Receiver", name.to_owned()));
    let facts: Vec<_> = receiver
        .into_iter()
        .chain([
            ("Start", format!("JD {:.6}", observation.start_jd)),
            (
                "Samples",
                format!(
                    "{} at {} a second ({:.2} s), centred on {} Hz",
                    observation.samples,
                    observation.sample_rate,
                    observation.duration(),
                    observation.center_hz
                ),
            ),
            ("Angle range", format!("{:.4}°", observation.angle_range)),
            ("Note", "A hit marked \"best\" is the best of its kind, but below the threshold.".into()),
        ])
        .collect();
    let page = Page { title: &format!("Work unit {}", unit.name()), facts: &facts, hits: &hits, pictures };
    file::write_whole(output, |out| page.write(out)).map_err(cannot_write(output))?;
    say!("Wrote {}", output.display());
    Ok(0)
}
