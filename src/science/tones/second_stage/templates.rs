//! The tracks that the second stage tries near each candidate.
//!
//! If u runs from −1 at the start to 1 at the end, a *template* lies `tilt · u + sag · (u² − ⅓)` cells from the
//! candidate's line, and is tried at several frequencies. Within one segment it is nearly straight, so it only picks a
//! drift rate and a fine cell there. All templates therefore share a few spectra of each segment.

use num_complex::Complex64;

use crate::science::spectra::turn;

/// The narrow band has this many samples in a row, and a segment has this many rows.
pub const SAMPLES_PER_ROW: usize = 4;
pub const ROWS_PER_SEGMENT: usize = 8;
pub const SEGMENT_LEN: usize = SAMPLES_PER_ROW * ROWS_PER_SEGMENT;

/// A segment is padded with as many zeros as it has samples, so its *fine cells* are an eighth of a cell apart.
pub const FINE_CELLS: usize = 2 * SEGMENT_LEN;

/// Each template is tried at this many neighbouring fine cells.
pub const FREQUENCIES: usize = 24;

/// The ends of a faint tone's best path can lie this many cells from its track.
const MOST_TILT_CELLS: f64 = 2.25;

/// The Earth's turning bends a tone at 1.4 GHz by up to this many cells in 75 rows of 4 s, and by less in fewer rows. A
/// tone that bends more does not stay on one path of the first stage.
const MOST_SAG_CELLS: f64 = 1.11;
const ROWS_OF_MOST_SAG: f64 = 75.0;
const SAG_STEP_CELLS: f64 = 0.37;

/// Neighbouring drift rates differ by this many of a segment's bins within the segment.
const DRIFT_STEP_BINS: f64 = 1.5;

/// The most drift rates at which a segment is transformed, and the most templates. A device has room for these.
pub const MOST_DRIFTS: usize = 15;
pub const MOST_TEMPLATES: usize = 19 * 7;

const FINE_CELLS_PER_CELL: f64 = (FINE_CELLS / SAMPLES_PER_ROW / 2) as f64;

#[derive(Clone, Copy, Debug)]
struct Template {
    tilt: f64,
    sag: f64,
}

#[derive(Debug)]
pub struct Templates {
    templates: Vec<Template>,
    /// For each drift rate, the factors that dechirp a segment.
    pub chirps: Vec<[Complex64; SEGMENT_LEN]>,
    /// [segment][template]: its drift rate times [`FINE_CELLS`], plus the fine cell of its lowest frequency.
    pub places: Vec<u32>,
    /// The factor that gives a segment's spectrum a noise power of 1.
    pub gain: f64,
}

impl Template {
    fn offset_cells(self, u: f64) -> f64 {
        self.tilt * u + self.sag * (u * u - 1.0 / 3.0)
    }
}

/// The width of a segment's bins, in cells. Tilts lie this far apart.
fn bin_cells(rows: usize) -> f64 {
    2.0 / rows.min(ROWS_PER_SEGMENT) as f64
}

fn sags_each_side(rows: usize) -> i32 {
    (MOST_SAG_CELLS * (rows as f64 / ROWS_OF_MOST_SAG).powi(2).min(1.0) / SAG_STEP_CELLS).round() as i32
}

impl Templates {
    pub fn new(rows: usize) -> Self {
        let segment_rows = rows.min(ROWS_PER_SEGMENT);
        let drift_step = DRIFT_STEP_BINS * bin_cells(rows) / segment_rows as f64;
        let middle_of = |segment: usize| ((2 * segment * ROWS_PER_SEGMENT + segment_rows) as f64 / rows as f64) - 1.0;
        let middles = Vec::from_iter((0..rows.div_ceil(ROWS_PER_SEGMENT)).map(middle_of));
        let drift_at = |template: Template, u: f64| {
            let cells_per_row = (template.tilt + 2.0 * template.sag * u) * 2.0 / rows as f64;
            (cells_per_row / drift_step).round() as i64
        };
        let steepest_of = |template: Template| middles.iter().map(|&u| drift_at(template, u).abs()).max().unwrap_or(0);

        let tilts_each_side = (MOST_TILT_CELLS / bin_cells(rows)).round() as i32;
        let mut templates = Vec::new();
        for sag in -sags_each_side(rows)..=sags_each_side(rows) {
            for tilt in -tilts_each_side..=tilts_each_side {
                templates
                    .push(Template { tilt: f64::from(tilt) * bin_cells(rows), sag: f64::from(sag) * SAG_STEP_CELLS });
            }
        }
        templates.retain(|&template| steepest_of(template) <= MOST_DRIFTS as i64 / 2);
        let steepest = templates.iter().copied().map(steepest_of).max().unwrap_or(0);

        let chirp = |drift: i64| {
            std::array::from_fn(|sample| {
                let rows_from_middle = (sample as f64 + 0.5) / SAMPLES_PER_ROW as f64 - segment_rows as f64 / 2.0;
                // A cell is half a turn in each row.
                turn(drift as f64 * drift_step * rows_from_middle * rows_from_middle / 4.0)
            })
        };
        let place = |template: Template, u: f64| {
            let lowest = (template.offset_cells(u) * FINE_CELLS_PER_CELL).round() as i64 - FREQUENCIES as i64 / 2;
            ((drift_at(template, u) + steepest) * FINE_CELLS as i64 + lowest.rem_euclid(FINE_CELLS as i64)) as u32
        };
        let places = middles.iter().flat_map(|&u| templates.iter().map(move |&template| place(template, u))).collect();
        let gain = 1.0 / (segment_rows * SAMPLES_PER_ROW) as f64;
        Self { templates, chirps: (-steepest..=steepest).map(chirp).collect(), places, gain }
    }

    pub fn count(&self) -> usize {
        self.templates.len()
    }

    /// How many different tracks there are within one cell, and within one cell a row of slope.
    pub fn count_per_cell_and_slope(rows: usize) -> f64 {
        FINE_CELLS_PER_CELL * (rows as f64 / 2.0 / bin_cells(rows)) * f64::from(2 * sags_each_side(rows) + 1)
    }

    /// How far a template, at one of its frequencies, lies from the candidate's line.
    pub fn offset_cells(&self, template: usize, frequency: usize, u: f64) -> f64 {
        self.templates[template].offset_cells(u) + (frequency as f64 - (FREQUENCIES / 2) as f64) / FINE_CELLS_PER_CELL
    }
}
