//! Writes the HTML report on a work unit's result, which may come from any application.
//!
//! The figures are drawn from the unit's samples, so the unit is needed beside its result.

use std::path::Path;

use rayon::prelude::*;

use crate::engine::{Engine, prepare};
use crate::error::Error;
use crate::format::result::{ResultFile, SignalBlock};
use crate::format::unit::WorkUnit;
use crate::model::Hit;
use crate::report::figures::{self, Scene};
use crate::report::gallery::{Gallery, PackedPictures};
use crate::report::hits_of_result;
use crate::report::page::{self, Page};
use crate::science::UnitObservation;
use crate::system::output;

/// A result has at most a few dozen signals, unless it is damaged.
const MOST_PICTURED: usize = 100;

const ID_PREFIX: &str = "hit-";

pub fn write(engine: &Engine, unit_path: &Path, result_path: &Path, output: &Path) -> Result<(), Error> {
    let unit = WorkUnit::open(unit_path)?;
    let result = ResultFile::read(result_path)?;
    if result.unit_name() != unit.name() {
        let cause = format!("it is the result of {:?}, not of {:?}", result.unit_name(), unit.name());
        return Err(Error::about(result_path)(cause));
    }
    let mut hits = hits_of_result(&result).map_err(Error::about(result_path))?;
    hits.sort_by(|a, b| b.power.total_cmp(&a.power));

    let pictures: Vec<PackedPictures> = engine.pool().install(|| {
        let search = prepare(&unit.spec, unit.samples());
        let scene = Scene { spec: &unit.spec, band: unit.observation.band(), samples: &search.samples, start_s: 0.0 };
        let draw = |index: usize| {
            let svgs = figures::draw(&scene, &on_its_track(&hits[index], &result));
            PackedPictures::new(&format!("{ID_PREFIX}{}", index + 1), &page::summary(&hits[index]), &svgs)
        };
        page::pictured(&hits, MOST_PICTURED).into_par_iter().map(draw).collect()
    });
    let scratch = std::env::temp_dir();
    let mut gallery = Gallery::new(&scratch);
    gallery.add(pictures).map_err(Error::writing(&scratch))?;
    let title = &format!("Work unit {}", unit.name());
    let page = Page { title, facts: &facts(&unit), band: None, hits: &hits, id_prefix: ID_PREFIX, gallery };
    output::write(output, |out| page.write(out))
}

/// Moves a hit to the frequency that its drift gives at its stated time. A result's times are rounded, which for a
/// fast drift would otherwise put the hit some bins off its track.
fn on_its_track(hit: &Hit, result: &ResultFile) -> Hit {
    let is_this_hit =
        |block: &&SignalBlock| block.get("detection_freq") == hit.frequency_hz && hit.kind == block.kind.into();
    let frequency_hz = match result.blocks.iter().find(is_this_hit) {
        Some(block) => block.get("freq") + hit.drift_hz_per_s * hit.time_s,
        None => hit.frequency_hz,
    };
    Hit { frequency_hz, ..hit.clone() }
}

fn facts(unit: &WorkUnit) -> Vec<(&'static str, String)> {
    let observation = &unit.observation;
    let &UnitObservation { samples, sample_rate, center_hz, .. } = observation;
    let duration_s = observation.duration();
    let receiver = unit.header.text_at("group_info/receiver_cfg/name").map(|name| ("Receiver", name.to_owned()));
    let others = [
        ("Start", format!("JD {:.6}", observation.start_jd)),
        ("Samples", format!("{samples} at {sample_rate} a second ({duration_s:.2} s), centred on {center_hz} Hz")),
        ("Angle range", format!("{:.4}°", observation.angle_range)),
        ("Note", "A hit marked \"best\" is the best of its kind, but below the threshold.".into()),
    ];
    receiver.into_iter().chain(others).collect()
}
