//! `multibeam split`.

use std::fs;

use clap::value_parser;

use super::progress::Bar;
use super::survey::{Survey, SurveyArgs, Tile};
use super::{INTERRUPTED, Outcome, about, cannot_write, say, stop_on_signal};
use crate::format::file;
use crate::format::samples::Depth;
use crate::format::unit::UnitError;
use crate::recording;
use crate::science::settings::limits;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    survey: SurveyArgs,
    /// Bits per complex sample
    #[arg(long, value_enum, default_value = "16")]
    bits: Depth,
    /// A unit's search stops at so many signals
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = value_parser!(u64).range(1..=limits::SIGNALS as u64))]
    max_signals: u64,
}

pub fn main(arguments: &Arguments) -> Outcome {
    let (mut survey, folder) =
        (Survey::open(&arguments.survey, arguments.max_signals as usize)?, &arguments.survey.output);
    survey.reserve((16 << 20) + 32 * survey.longest_tile())?;
    survey.log_facts();
    log::info!("Cost: {:.1e} operations to search them all", survey.cost());
    fs::create_dir_all(folder).map_err(cannot_write(folder))?;

    let stem = survey
        .path
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-', "_");
    let (tiles, control, bar): (Vec<Tile>, _, _) =
        (survey.tiles().collect(), stop_on_signal(), Bar::new(&survey.name()));
    let (mut written, mut empty) = (0, 0);
    survey.cut(&tiles, &control, |tile, samples, _| {
        let (tiling, settings) = (&survey.tilings[tile.stream], &survey.plans[tile.stream].0);
        let label = if tiling.stream.label.is_empty() {
            String::new()
        } else {
            format!(".{}", tiling.stream.label.replace(' ', ""))
        };
        let name = format!("{stem}{label}.{:04}.{:04}", tile.stretch, tile.subband + tiling.bank.subbands as i64 / 2);
        let (path, observation) =
            (folder.join(format!("{name}.wu")), survey.brief.observation(tiling, tile.stretch, tile.subband));
        // One spike to a spectrum is standard, and keeps a carrier from filling the result.
        let settings = crate::science::Settings {
            spikes_per_spectrum: settings.spikes_per_spectrum.min(1),
            autocorr_per_spectrum: settings.autocorr_per_spectrum.min(1),
            ..settings.clone()
        };
        match recording::to_unit(&name, &observation, &settings, arguments.bits, &samples) {
            Err(UnitError::Data(_)) => empty += 1,
            unit => {
                let unit = unit.map_err(about(&path))?;
                file::write_whole(&path, |out| unit.write(out)).map_err(cannot_write(&path))?;
                written += 1;
            }
        }
        bar.set((written + empty) as f64 / tiles.len() as f64);
        Ok(())
    })?;
    drop(bar);
    if empty > 0 {
        log::warn!("warning: {empty} tiles hold only a constant, and have no unit");
    }
    say!("Wrote {written} work units to {}", folder.display());
    Ok(if control.is_stopped() { INTERRUPTED } else { 0 })
}
