//! What `search` and `split` share: a recording, cut into tiles, with the settings for them.

use std::path::PathBuf;

use bytesize::ByteSize;
use time::format_description::well_known::Rfc3339;

use super::{Failure, about};
use crate::format::number::general;
use crate::recording::brief::Brief;
use crate::recording::channeliser::Cut;
use crate::recording::readers::{Format, Hints, Recording};
use crate::recording::tiling::{Selection, Tiling};
use crate::recording::{positive, quantity};
use crate::science::{Kind, PerKind, Plan, Settings};
use crate::screen::Control;

/// For a recording that does not say when it was made: the start of the year 2000.
const UNKNOWN_JD: f64 = 2_451_544.5;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct SurveyArgs {
    /// A SigMF, raw I/Q or GUPPI raw file
    pub recording: PathBuf,
    /// The folder to write to
    #[arg(short, long, value_name = "DIR")]
    pub output: PathBuf,
    /// cu8, ci8, ci16_le, cf32_le, sigmf or guppi [default: by the file's name]
    #[arg(long)]
    format: Option<Format>,
    /// Samples per second, such as 2.4M
    #[arg(long, value_name = "HZ", value_parser = positive)]
    rate: Option<f64>,
    /// The centre frequency, such as 1420.4M
    #[arg(long, alias = "centre", value_name = "HZ", value_parser = quantity, allow_hyphen_values = true)]
    center: Option<f64>,
    /// One channel of a GUPPI file [default: all], or of a SigMF file [default: 0]
    #[arg(long, value_name = "N")]
    channel: Option<usize>,
    /// Of a GUPPI file: 0 or 1 [default: 0]
    #[arg(long, visible_alias = "pol", alias = "polarization", value_name = "N")]
    polarisation: Option<usize>,
    /// Search drift rates up to this, of either sign
    #[arg(long, value_name = "HZ/S", default_value = "4", value_parser = not_negative)]
    max_drift: f64,
    /// Search only these [default: all; Gaussians only with --beam-crossing]
    #[arg(long, value_enum, value_delimiter = ',')]
    kinds: Vec<Kind>,
    /// A fixed threshold for spikes, from which the others follow [default: by the search's size]
    #[arg(long, value_name = "POWER", value_parser = threshold)]
    threshold: Option<f64>,
    /// How long a source takes to cross the beam, in a drift scan
    #[arg(long, value_name = "SECONDS", value_parser = positive)]
    beam_crossing: Option<f64>,
    /// The lowest frequency of interest
    #[arg(long, value_name = "HZ", value_parser = quantity, allow_hyphen_values = true)]
    min_freq: Option<f64>,
    /// The highest frequency of interest
    #[arg(long, value_name = "HZ", value_parser = quantity, allow_hyphen_values = true)]
    max_freq: Option<f64>,
    /// Skip what comes before this time
    #[arg(long, value_name = "SECONDS", value_parser = not_negative)]
    start: Option<f64>,
    /// Skip what comes after this time
    #[arg(long, value_name = "SECONDS", value_parser = positive)]
    end: Option<f64>,
    /// Stay under this much memory, by reading the recording more often
    #[arg(long, value_name = "SIZE", default_value = "2GiB")]
    memory: ByteSize,
}

fn not_negative(text: &str) -> Result<f64, String> {
    Some(quantity(text)?).filter(|&value| value >= 0.0).ok_or_else(|| format!("{text} is below 0"))
}

fn threshold(text: &str) -> Result<f64, String> {
    Some(quantity(text)?)
        .filter(|value| (10.0..=1e4).contains(value))
        .ok_or_else(|| "expected 10 to 10000; noise alone passes less".into())
}

/// One subband of one stretch of one stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct Tile {
    pub stream: usize,
    pub stretch: usize,
    pub subband: i64,
}

pub struct Survey {
    pub path: PathBuf,
    pub recording: Recording,
    pub selection: Selection,
    pub brief: Brief,
    pub tilings: Vec<Tiling>,
    /// Beside `tilings`.
    pub plans: Vec<(Settings, Plan)>,
    memory: usize,
    /// What is left of that for the tiles of one pass.
    pass_bytes: usize,
}

impl Survey {
    pub fn open(arguments: &SurveyArgs, max_signals: usize) -> Result<Self, Failure> {
        let &SurveyArgs { format, rate, center, channel, polarisation, beam_crossing, .. } = arguments;
        let (path, asked) = (&arguments.recording, &arguments.kinds);
        if asked.contains(&Kind::Gaussian) && beam_crossing.is_none() {
            return Err(Failure("--kinds gaussian needs --beam-crossing SECONDS".into()));
        }
        let selection = Selection {
            hz: arguments.min_freq.unwrap_or(f64::NEG_INFINITY)..=arguments.max_freq.unwrap_or(f64::INFINITY),
            seconds: arguments.start.unwrap_or(f64::NEG_INFINITY)..=arguments.end.unwrap_or(f64::INFINITY),
        };
        if selection.hz.is_empty() || selection.seconds.is_empty() {
            return Err(Failure(
                if selection.hz.is_empty() { "--min-freq is above --max-freq" } else { "--start is after --end" }
                    .into(),
            ));
        }
        let recording = Recording::open(path, Hints { format, rate, center_hz: center, channel, polarisation })
            .map_err(about(path))?;

        let mut tilings: Vec<_> = recording.streams.iter().map(|stream| Tiling::new(stream, &selection)).collect();
        if tilings.iter().any(Result::is_ok) {
            tilings.retain(Result::is_ok);
        }
        let tilings: Vec<Tiling> = tilings.into_iter().collect::<Result<_, _>>().map_err(about(path))?;
        let brief = Brief {
            max_drift: arguments.max_drift,
            kinds: PerKind::from_fn(|kind| {
                if asked.is_empty() { kind != Kind::Gaussian || beam_crossing.is_some() } else { asked.contains(&kind) }
            }),
            threshold: arguments.threshold,
            beam_crossing_s: beam_crossing,
            max_signals,
            start_jd: recording.start_jd().unwrap_or(UNKNOWN_JD),
            pointing: recording.pointing.unwrap_or_default(),
        };
        let duration = tilings[0].len as f64 / tilings[0].rate();
        if let Some(crossing) = beam_crossing.filter(|crossing| !(duration / 64.0..=duration / 2.0).contains(crossing))
        {
            log::warn!(
                "warning: a crossing of {crossing} s is too short or too long to fit a Gaussian to stretches of {duration:.1} s"
            );
        }
        let plans = brief.plans(&tilings).map_err(about(path))?;
        let memory = usize::try_from(arguments.memory.as_u64()).unwrap_or(usize::MAX);
        Ok(Self { path: path.clone(), recording, selection, brief, tilings, plans, memory, pass_bytes: 0 })
    }

    /// Sets aside memory for the channeliser, and `reserved` bytes for everything but the tiles.
    pub fn reserve(&mut self, reserved: usize) -> Result<(), Failure> {
        let threads = rayon::current_num_threads();
        let fixed = reserved + self.tilings.iter().map(|tiling| tiling.bank.working_bytes(threads)).max().unwrap_or(0);
        let least = fixed + 8 * self.longest_tile();
        if self.memory < least {
            return Err(Failure(format!("--memory: this needs at least {}MiB", least.div_ceil(1 << 20))));
        }
        self.pass_bytes = self.memory - fixed;
        Ok(())
    }

    pub fn longest_tile(&self) -> usize {
        self.tilings.iter().map(|tiling| tiling.len).max().unwrap_or(0)
    }

    pub fn tiles(&self) -> impl Iterator<Item = Tile> {
        self.tilings.iter().enumerate().flat_map(|(stream, tiling)| {
            (0..tiling.stretches.len())
                .flat_map(move |stretch| tiling.subbands.iter().map(move |&subband| Tile { stream, stretch, subband }))
        })
    }

    /// Shows `visit` the samples of some tiles, given in order, and the power of the whole stream
    /// at that time. It ends early if the control stops.
    pub fn cut(
        &self,
        tiles: &[Tile],
        control: &Control,
        mut visit: impl FnMut(Tile, Vec<num_complex::Complex32>, f64) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let mut has_warned = false;
        for stretch in tiles.chunk_by(|a, b| (a.stream, a.stretch) == (b.stream, b.stretch)) {
            let tiling = &self.tilings[stretch[0].stream];
            for pass in stretch.chunks((self.pass_bytes / (8 * tiling.len)).max(1)) {
                let wanted: Vec<i64> = pass.iter().map(|tile| tile.subband).collect();
                let cut = tiling.cut(pass[0].stretch, &wanted, &|| !control.is_stopped());
                let Some(Cut { subbands, input_power, bad_samples }) =
                    cut.map_err(|error| about(&self.path)(format!("cannot read: {error}")))?
                else {
                    return Ok(());
                };
                if bad_samples > 0 && !std::mem::replace(&mut has_warned, true) {
                    log::warn!("warning: some samples are not finite numbers, and count as 0; is --format right?");
                }
                for (&tile, samples) in pass.iter().zip(subbands).take_while(|_| !control.is_stopped()) {
                    visit(tile, samples, input_power)?;
                }
            }
        }
        Ok(())
    }

    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into()
    }

    /// The nominal operations that searching every tile takes.
    pub fn cost(&self) -> f64 {
        self.tilings
            .iter()
            .zip(&self.plans)
            .map(|(tiling, (_, plan))| tiling.tiles() as f64 * plan.cost_of(&plan.pairs))
            .sum()
    }

    /// What was read and how it will be searched, for the terminal and the report.
    pub fn facts(&self) -> Vec<(&'static str, String)> {
        const LISTED: usize = 4;
        let (first, settings, streams) = (&self.tilings[0], &self.plans[0].0, &self.recording.streams);
        let mut facts = vec![("Recording", self.name())];
        facts.extend(
            (!self.recording.description.is_empty())
                .then(|| ("Description", self.recording.description.replace(char::is_control, " "))),
        );
        facts.extend(self.recording.start.and_then(|start| start.format(&Rfc3339).ok()).map(|start| ("Start", start)));
        for stream in streams.iter().take(LISTED) {
            let (label, seconds) = (
                if stream.label.is_empty() { String::new() } else { format!("{}: ", stream.label) },
                stream.samples as f64 / stream.rate,
            );
            let text = format!(
                "{label}{} samples at {} a second ({} s), centred on {} Hz",
                stream.samples,
                stream.rate,
                general(seconds, 5),
                stream.center_hz
            );
            facts.push(("Samples", text));
        }
        facts.extend(
            (streams.len() > LISTED).then(|| ("Samples", format!("and {} more like these", streams.len() - LISTED))),
        );
        let tiles: usize = self.tilings.iter().map(Tiling::tiles).sum();
        facts.push((
            "Tiles",
            format!(
                "{tiles}, each {:.1} Hz wide and {} s long",
                first.rate(),
                general(first.len as f64 / first.rate(), 4)
            ),
        ));
        let finest = first.rate() / settings.autocorr_fftlen as f64;
        facts.push((
            "Search",
            format!("drift rates to ±{} Hz/s, bins down to {} Hz", self.brief.max_drift, general(finest, 3)),
        ));
        let thresholds = PerKind([
            settings.spike_thresh,
            settings.autocorr_thresh,
            settings.gauss_null_chi_sq_thresh,
            settings.pulse_thresh,
            settings.triplet_thresh,
        ]);
        let searched = Kind::ALL.into_iter().filter(|&kind| self.brief.kinds[kind]);
        facts.push((
            "Thresholds",
            searched.map(|kind| format!("{} {:.1}", kind.name(), thresholds[kind])).collect::<Vec<_>>().join(", "),
        ));
        facts
    }

    pub fn log_facts(&self) {
        self.facts().iter().for_each(|(name, value)| log::info!("{name}: {value}"));
    }
}
