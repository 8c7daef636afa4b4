//! A search's tables and report.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::Path;

use super::cutter::Cutter;
use super::facts::{facts, warnings};
use super::plan::{SearchPlan, Tile};
use super::tile::ReadyTile;
use crate::cancel::CancelToken;
use crate::error::Error;
use crate::report::figures::{self, Scene};
use crate::report::page::{self, Page};
use crate::report::{Hit, sketch, tables};
use crate::system::files;

pub const REPORT: &str = "report.html";
pub const NAMES: [&str; 3] = ["hits.csv", "hits.json", REPORT];

pub struct Outputs<'a> {
    plan: &'a SearchPlan,
    hits: &'a [Hit],
    /// One hit for each group, which is what the report shows.
    leaders: Vec<Hit>,
    pictures: Vec<(usize, Vec<String>)>,
    is_complete: bool,
}

impl<'a> Outputs<'a> {
    /// Reads the tiles of the pictured hits again. `tiles` are beside `hits`.
    pub fn draw(
        plan: &'a SearchPlan,
        cutter: &Cutter,
        hits: &'a [Hit],
        tiles: &[Option<Tile>],
        is_complete: bool,
        cancel: &CancelToken,
    ) -> Result<Self, Error> {
        let (leaders, tiles): (Vec<Hit>, Vec<_>) =
            page::leaders(hits).into_iter().map(|index| (hits[index].clone(), tiles[index])).unzip();
        let mut pictures: Vec<_> =
            page::pictured(&leaders).into_iter().map(|index| (index, sketch::draw(&leaders[index]))).collect();
        let needed: BTreeSet<Tile> = pictures.iter().filter_map(|&(index, _)| tiles[index]).collect();
        cutter.cut(plan, &Vec::from_iter(needed), true, cancel, |raw| {
            let (tile, unconditioned) = (raw.tile, raw.with_offset());
            let Some(ready) = cutter.pool.install(|| ReadyTile::new(plan, raw)) else { return Ok(()) };
            let tiling = &plan.tilings[tile.tiling];
            for (index, own) in pictures.iter_mut().filter(|(index, _)| tiles[*index] == Some(tile)) {
                let (hit, mut band) = (&leaders[*index], tiling.band(tile.subband));
                if hit.frequency_hz > band.base_hz + band.sample_rate {
                    // The hit is from the top edge of the band, which the lowest subband holds.
                    band.base_hz += tiling.samples.stream().rate;
                }
                let samples = if hit.footprint.removed_hz.is_some() { &unconditioned } else { &ready.search.samples };
                let scene = Scene { spec: &ready.search.spec, band, samples, start_s: tiling.start_s(tile.stretch) };
                *own = figures::draw(&scene, hit);
            }
            Ok(())
        })?;
        Ok(Self { plan, hits, leaders, pictures, is_complete })
    }

    pub fn write(&self, folder: &Path) -> Result<(), Error> {
        let (title, mut facts) = (format!("Search of {}", self.plan.recording.name()), facts(self.plan));
        facts.extend(warnings(self.plan).map(|line| ("Warning", line.to_owned())));
        if self.leaders.len() < self.hits.len() {
            facts.push((
                "Groups",
                format!("Each cause is shown once here. The tables have all {} rows.", self.hits.len()),
            ));
        }
        if !self.is_complete {
            facts.push(("Unfinished", "The tones are done, and the search for the other kinds has yet to end.".into()));
        }
        let page = Page { title: &title, facts: &facts, hits: &self.leaders, pictures: self.pictures.clone() };
        let write = |name: &str, content: &dyn Fn(&mut dyn Write) -> io::Result<()>| {
            files::write_whole(&folder.join(name), content).map_err(Error::writing(&folder.join(name)))
        };
        let [csv, json, report] = NAMES;
        write(csv, &|out| tables::write_csv(out, self.hits))?;
        write(json, &|out| tables::write_json(out, self.hits))?;
        write(report, &|out| page.write(out))
    }
}
