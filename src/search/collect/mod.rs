//! The tables and the report of a search that many machines have shared.

mod coverage;
mod gathered;
mod shards;

use std::path::{Path, PathBuf};

use super::campaign::{self, RECORD};
use super::cutter::Cutter;
use super::folder::Folder;
use super::outline::Replanned;
use super::outputs::{FINISHED, Outputs, write_in};
use super::saved;
use super::{pictures, table};
use crate::engine::Engine;
use crate::error::Error;
use crate::format::saved::Saved;
use crate::format::saved::outline_v1::FinishedV1;
use crate::monitor::Monitor;
use crate::report::Hit;
use crate::system::files;
pub use coverage::{COVERAGE, Coverage, Problem};
pub use gathered::Gathered;

/// What the program and the hits take while tiles are drawn, and each sample of a tile.
const RESERVED_BYTES: usize = 64 << 20;
const TILE_BYTES: usize = 96;

/// `inputs` are a campaign's folder and then its results, or the folders of shards.
pub fn collect(
    engine: &Engine,
    inputs: &[PathBuf],
    output: &Path,
    memory: usize,
    monitor: &Monitor,
) -> Result<(Vec<Hit>, Coverage), Error> {
    let is_output =
        |input: &&PathBuf| input.canonicalize().is_ok_and(|own| output.canonicalize().is_ok_and(|other| own == other));
    if let Some(shard) =
        inputs.iter().filter(is_output).find(|own| super::finished::read(own).is_ok_and(|own| own.shard.1 > 1))
    {
        return Err(Error::about(shard)("the output would replace this shard; choose another folder"));
    }
    let gathered = match inputs {
        [folder, results @ ..] if folder.join(RECORD).exists() => {
            campaign::gather(folder, results, memory, engine.pool(), monitor)?
        }
        _ => shards::gather(inputs, memory)?,
    };
    let Gathered { replanned: Replanned { plan, mut preface, is_at_hand }, outline, finished, coverage } = gathered;
    let mut folder = Folder::claim_for_collecting(output, &plan, outline.fingerprint)?;
    coverage.lines().for_each(|line| log::warn!("warning: {line}"));
    preface.add("Coverage", &coverage.to_string());
    coverage.lines().for_each(|line| preface.add("Warning", &line));
    if !is_at_hand {
        let line = format!("{} is gone or has changed, so only tones get pictures", plan.recording.path.display());
        log::warn!("warning: {line}");
        preface.add("Warning", &line);
    }

    let (hits, tiles) = table::rows(&plan, &finished);
    let cutter = is_at_hand
        .then(|| Cutter::new(&plan, engine.pool(), RESERVED_BYTES + TILE_BYTES * plan.longest_tile()))
        .transpose()?;
    let pictures = pictures::draw(&plan, cutter.as_ref(), &hits, &tiles, &monitor.cancel)?;
    preface.overview.unsearched = coverage.holes();
    folder.write(Outputs { plan: &plan, preface, hits: &hits, pictures })?;
    write_in(output, COVERAGE, |out| coverage.write_csv(out))?;
    let path = output.join(FINISHED);
    if coverage.is_whole() {
        let whole = FinishedV1 { outline, shard: (1, 1), parts: saved::freeze(&finished) };
        whole.save(&path, &FinishedV1::OWNER).map_err(Error::writing(&path))?;
    } else if path.exists() {
        files::remove(&path).map_err(Error::writing(&path))?;
    }
    Ok((hits, coverage))
}
