//! The top of the filterbank search. It takes the most significant line over the threshold, fits it, blanks it, and
//! repeats, so that a strong tone is reported once and does not hide weaker ones. What is then left of the cells that
//! are bright by themselves are tones that last only a few spectra. Last, the tracker looks for faint tones that wander,
//! bend, or come and go.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::curves::ImageSource;
use super::figures::{MeasuredTone, measure_curve, measure_line};
use super::image::DriftLine;
use super::measure::{LineFitter, LineLimits};
use super::quantised::QuantisedImage;
use super::{Image, Paths};
use crate::science::tones::Track;
use crate::science::tracking::Tracker;
use crate::science::{Contest, Detection};

/// A track that turns out to be raised noise is blanked this many cells wide.
const REJECTED_CELLS: usize = 16;

/// −ln of the probability that one trial in noise passes.
#[derive(Clone, Copy)]
pub struct ImageThresholds {
    /// A trial is a straight path.
    pub of_lines: f64,
    /// A trial is one of the tracker's zones.
    pub of_tracks: f64,
}

/// A zone at one width of the ladder.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct ZonePlace {
    width_index: usize,
    zone: usize,
}

/// What a screen is asked of an image.
pub struct ImageScreening {
    pub by_width: Vec<QuantisedImage>,
    /// There is one for each width, or none at all.
    pub trackers: Vec<Tracker>,
    pub wants_sums: bool,
}

/// For each width, each zone's greatest sum, and a bound on its tracker's score. Each list is empty if it was not wanted.
#[derive(Default)]
pub struct ImageTops {
    pub sums: Vec<Vec<u16>>,
    pub tracks: Vec<Vec<u16>>,
}

/// A device that is given the screening. It returns `None` if that is left to the caller after all.
pub type ImageScreen<'a> = &'a dyn Fn(ImageScreening) -> Option<ImageTops>;

struct ImageSearch<'a, Take> {
    image: Image,
    by_width: Vec<QuantisedImage>,
    screen: Option<ImageScreen<'a>>,
    /// There is one for each width, or none at all.
    trackers: Vec<Tracker>,
    /// It is false once it is known that no track passes the threshold.
    may_have_tracks: bool,
    limits: LineLimits,
    take: Take,
}

/// A score by which sums of different widths can be compared, or `None` for a sum under the threshold. It is the bits
/// of −ln p, which sort as the number does.
fn score_of(quantised: &QuantisedImage, sum: u16) -> Option<u64> {
    (sum >= quantised.threshold).then(|| quantised.minus_ln_p(sum).max(0.0).to_bits())
}

/// Gives `take` each tone over the thresholds, until `take` returns false. The `image` must have been divided by its
/// bandpass, and `ladder` has the paths of each width. A detection's times count rows, from the start of the first.
pub fn find_lines(
    image: Image,
    ladder: &[Arc<Paths>],
    thresholds: ImageThresholds,
    limits: LineLimits,
    screen: Option<ImageScreen>,
    take: impl FnMut(Detection) -> bool,
) {
    let by_width = quantise_at_each_width(&image, ladder, thresholds.of_lines);
    let trackers = by_width.iter().map(|quantised| quantised.tracker(thresholds.of_tracks));
    let trackers: Vec<Tracker> = trackers.collect::<Option<_>>().unwrap_or_default();
    let may_have_tracks = !trackers.is_empty();
    let mut search = ImageSearch { image, by_width, screen, trackers, may_have_tracks, limits, take };
    if search.find_straight_tones().is_continue() && search.find_short_tones().is_continue() {
        let _ = search.find_tracked_tones(thresholds.of_tracks);
    }
}

impl<Take: FnMut(Detection) -> bool> ImageSearch<'_, Take> {
    fn screen(&self, trackers: &[Tracker], wants_sums: bool) -> Option<ImageTops> {
        self.screen?(ImageScreening { by_width: self.by_width.clone(), trackers: trackers.to_vec(), wants_sums })
    }

    /// Most images have no tone, so a screen runs the trackers at the same time. Blanking only lowers their scores.
    fn zone_maxima(&mut self) -> Vec<Vec<u16>> {
        let is_likely_empty = self.by_width.iter().all(|quantised| quantised.bright_cells.is_empty());
        let Some(ImageTops { sums, tracks }) = self.screen(if is_likely_empty { &self.trackers } else { &[] }, true)
        else {
            return self.by_width.iter().map(QuantisedImage::zone_maxima).collect();
        };
        self.may_have_tracks &= !is_likely_empty || self.has_any_over_threshold(&tracks);
        sums
    }

    fn track_bounds(&self) -> Vec<Vec<u16>> {
        let pairs = self.trackers.iter().zip(&self.by_width);
        let on_host = pairs.map(|(tracker, quantised)| tracker.scores(quantised.tracked_rows()));
        self.screen(&self.trackers, false).map_or_else(|| on_host.collect(), |tops| tops.tracks)
    }

    /// All widths have the same rows, and so the same threshold.
    fn has_any_over_threshold(&self, track_bounds: &[Vec<u16>]) -> bool {
        track_bounds.iter().flatten().max().is_some_and(|&top| u64::from(top) > self.trackers[0].threshold)
    }

    fn find_straight_tones(&mut self) -> ControlFlow<()> {
        let mut bounds = Vec::new();
        for (width_index, sums) in self.zone_maxima().into_iter().enumerate() {
            let quantised = &self.by_width[width_index];
            for (zone, sum) in sums.into_iter().enumerate() {
                bounds.extend(score_of(quantised, sum).map(|score| (ZonePlace { width_index, zone }, score)));
            }
        }

        let mut contest = Contest::new(bounds);
        while let Some(ZonePlace { width_index, zone }) = contest.leader() {
            let quantised = &self.by_width[width_index];
            let best = quantised.best_path(zone);
            if !contest.judge_leader(score_of(quantised, best.sum)) {
                continue;
            }
            let tone = self.measure(width_index, self.fitter(width_index).fit_path(best.line));
            self.report(tone, quantised.minus_ln_p(best.sum))?;
            // A path that its own tone's blanking did not touch must not win for ever.
            if self.by_width[width_index].best_path(zone) == best {
                self.by_width[width_index].blank(DriftLine { width: best.line.width + 2, ..best.line });
            }
        }
        ControlFlow::Continue(())
    }

    /// Finds the tones of the bright cells that no blanking has reached.
    fn find_short_tones(&mut self) -> ControlFlow<()> {
        let widths = self.by_width.iter().enumerate();
        let cells = Vec::from_iter(
            widths.flat_map(|(index, at_width)| at_width.bright_cells.iter().map(move |&cell| (index, cell))),
        );
        let score_of = |search: &Self, index: usize| {
            let (width_index, cell) = cells[index];
            let at_width = &search.by_width[width_index];
            let excess = search.image.excess(cell).flatten().sum::<f64>();
            (1.0 + excess > at_width.bright_power).then(|| (excess / at_width.noise.deviation()).to_bits())
        };
        let mut contest = Contest::new((0..cells.len()).filter_map(|index| Some((index, score_of(self, index)?))));
        while let Some(index) = contest.leader() {
            if contest.judge_leader(score_of(self, index)) {
                contest.withdraw_leader();
                let (width_index, cell) = cells[index];
                self.report(self.measure(width_index, self.fitter(width_index).fit_cell(cell)), 0.0)?;
            }
        }
        ControlFlow::Continue(())
    }

    fn find_tracked_tones(&mut self, least_minus_ln_p: f64) -> ControlFlow<()> {
        // Tempering takes a pass over all cells, which most images do not need.
        if !self.may_have_tracks || !self.has_any_over_threshold(&self.track_bounds()) {
            return ControlFlow::Continue(());
        }
        self.by_width.iter().zip(&mut self.trackers).for_each(|(quantised, tracker)| quantised.temper(tracker));
        let tops_by_width = self.track_bounds();
        let trackers = std::mem::take(&mut self.trackers);
        let over_threshold = |score: u64| Some(score).filter(|&score| score > trackers[0].threshold);
        let bound_of = |top: u16| over_threshold(if top == u16::MAX { u64::MAX } else { top.into() });
        let mut bounds = Vec::new();
        for (width_index, tops) in tops_by_width.into_iter().enumerate() {
            let tops = tops.into_iter().enumerate();
            bounds.extend(tops.filter_map(|(zone, top)| Some((ZonePlace { width_index, zone }, bound_of(top)?))));
        }

        let mut contest = Contest::new(bounds);
        while let Some(ZonePlace { width_index, zone }) = contest.leader() {
            let tracker = &trackers[width_index];
            let rows = self.by_width[width_index].tracked_rows();
            let (score, last_row) = tracker.score(rows, zone);
            if contest.judge_leader(over_threshold(score)) {
                contest.withdraw_leader();
                let paths = Arc::clone(&self.by_width[width_index].paths);
                let seed = tracker.trace(rows, zone, last_row).track().map(|row, cell| (row, paths.channel_of(cell)));
                let margin = tracker.minus_ln_p(score) - least_minus_ln_p;
                if let Some(tone) = self.measure_tracked(width_index, &seed, margin) {
                    self.report(tone, tracker.minus_ln_p(score))?;
                }
                self.blank(&DriftLine::along(&seed, REJECTED_CELLS * paths.step()));
            } else if score <= tracker.threshold {
                // Its tone has been blanked, so the bounds of the zones around it are stale too.
                let zones = tracker.cone_of(zone, rows.zones);
                let tops = tracker.scores_of(rows, zones.clone());
                let is_near = |place: ZonePlace| place.width_index == width_index && zones.contains(&place.zone);
                contest.tighten(is_near, |place| bound_of(tops[place.zone - zones.start]));
            }
        }
        ControlFlow::Continue(())
    }

    fn fitter(&self, width_index: usize) -> LineFitter<'_> {
        LineFitter { image: &self.image, found_in: &self.by_width[width_index], limits: self.limits }
    }

    fn source(&self) -> ImageSource<'_> {
        ImageSource { image: &self.image, noise_shape: self.by_width[0].noise.shape }
    }

    /// Measures the tone of a fitted line, along its curve if it leaves that line.
    fn measure(&self, width_index: usize, line: DriftLine) -> MeasuredTone {
        let fitter = self.fitter(width_index);
        match self.source().tracer(line.width.min(fitter.found_in.paths.width)).departure_from(&line.track()) {
            Some(curve) => measure_curve(&fitter, &curve),
            None => measure_line(&fitter, line),
        }
    }

    /// Returns `None` if the tracker's score is only `margin` over its threshold, and owes more than that to raised noise.
    fn measure_tracked(&self, width_index: usize, seed: &Track, margin: f64) -> Option<MeasuredTone> {
        let fitter = self.fitter(width_index);
        let curve = self.source().tracer(fitter.found_in.paths.width).complete(seed)?;
        (curve.ln_ratio_from_flanks <= margin).then(|| measure_curve(&fitter, &curve))
    }

    /// Hands a tone over and blanks it. Its detector gave it some −ln p.
    fn report(&mut self, MeasuredTone { mut detection, lifted }: MeasuredTone, minus_ln_p: f64) -> ControlFlow<()> {
        detection.minus_ln_p = detection.minus_ln_p.max(minus_ln_p);
        self.blank(&lifted);
        if (self.take)(detection) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }

    fn blank(&mut self, lines: &[DriftLine]) {
        for &line in lines {
            self.image.blank(line);
            self.by_width.iter_mut().for_each(|quantised| quantised.blank(line));
        }
    }
}

/// The widths are 1, 2, 4 and so on. Cells overlap by half, so each is the mean of two halves that lie side by side.
fn quantise_at_each_width(image: &Image, ladder: &[Arc<Paths>], minus_ln_p: f64) -> Vec<QuantisedImage> {
    let mut by_width: Vec<QuantisedImage> = Vec::with_capacity(ladder.len());
    let (mut wide_halves, mut means) = (Image::default(), Image::default());
    for paths in ladder {
        // Up to a width of 2, the halves are the image's own channels.
        if paths.width > 2 {
            (if paths.width == 4 { image } else { &wide_halves }).pair_means(2, &mut means);
            std::mem::swap(&mut wide_halves, &mut means);
        }
        if paths.width > 1 {
            (if paths.width == 2 { image } else { &wide_halves }).pair_means(1, &mut means);
        }
        let channel_noise = by_width.first().map(|narrowest| narrowest.noise);
        by_width.push(QuantisedImage::new(
            if paths.width > 1 { &means } else { image },
            paths,
            channel_noise,
            minus_ln_p,
        ));
    }
    by_width
}
