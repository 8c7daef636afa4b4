//! [`Filterbank`], the spectrogram that both formats are read as, and the checks of the header keys that they share.
//!
//! A telescope usually makes its channels in two steps: a polyphase filter bank cuts the band into *coarse* channels,
//! and an FFT cuts each of those into *fine* ones. The FFT leaves a DC spike in the middle of each coarse channel,
//! which a search has to ignore.

use std::io;
use std::ops::Range;

use crate::error::{Error, OptionError, OptionName, require};
use crate::input::cards::Cards;
use crate::input::clock::from_mjd;
use crate::input::opening::Opening;
use crate::input::options::OpenOptions;
use crate::input::telescopes::name_of_sigproc_id;
use crate::model::{RestFrame, Start};

const MOST_CHANNELS: u64 = 1 << 32;

/// The width of Breakthrough Listen's coarse channels at Green Bank.
const COARSE_HZ: f64 = 2_929_687.5;

/// The number of fine channels in each coarse one, in Breakthrough Listen's finest product.
const MOST_FINE: usize = 1 << 20;

/// The fewest fine channels in a coarse one that are believed of a header or a guess.
pub const FEWEST_FINE: usize = 64;

/// The fewest that a user may give. Two of them are ignored, so fewer would leave too little to search.
const FEWEST_GIVEN: usize = 8;

/// Reads the powers from wherever one format keeps them.
pub trait PowerReader: Send + Sync {
    /// Fills `out` with some channels of one IF, spectrum after spectrum.
    fn read(&self, spectra: Range<u64>, product: u64, channels: Range<usize>, out: &mut [f32]) -> io::Result<()>;

    /// Returns how many spectra are best read together, and the bytes of working memory that a read takes.
    fn grain(&self) -> (u64, usize);
}

pub struct Filterbank {
    pub channels: usize,
    pub spectra: u64,
    /// The frequency at the middle of channel 0.
    pub first_hz: f64,
    /// The step from one channel to the next, which may be negative.
    pub step_hz: f64,
    /// The time from one spectrum to the next.
    pub spectrum_s: f64,
    /// The number of fine channels in each coarse channel, if that is known. The middle one holds the receiver's DC
    /// offset, and no signal.
    pub coarse: Option<usize>,
    /// The IF that is searched.
    product: u64,
    powers: Box<dyn PowerReader>,
}

/// How many fine channels each coarse channel has: as the user says, as the header says, or else a guess.
fn fine_channels(opening: &mut Opening, cards: &Cards, channels: usize, step_hz: f64) -> Result<Option<usize>, Error> {
    let fits = |&count: &usize| count >= FEWEST_FINE && channels.is_multiple_of(count);
    if let Some(given) = opening.options.fine_channels {
        let is_usable = given == 0 || given >= FEWEST_GIVEN && channels.is_multiple_of(given);
        require(is_usable, OptionName::FineChannels, || {
            format!("expected 0, or a number from {FEWEST_GIVEN} up that divides the file's {channels} channels")
        })?;
        return Ok(Some(given).filter(|&count| count > 0));
    }
    if let Some(stated) = cards.number("nfpc").map(|count| count.round() as usize).filter(fits) {
        return Ok(Some(stated));
    }
    let at_green_bank = Some(COARSE_HZ / step_hz.abs()).filter(|count| (count - count.round()).abs() < 1e-6 * count);
    let guesses = at_green_bank.map(|count| count.round() as usize).into_iter();
    let guess = guesses.chain([MOST_FINE]).find(fits);
    let text = match guess {
        Some(count) => format!("{count} fine channels are guessed, and the middle two of each are ignored"),
        None => "no channel is ignored as the middle of one".into(),
    };
    opening
        .warn(format!("it does not say how long its coarse channels are, so {text}"), Some(OptionName::FineChannels));
    Ok(guess)
}

impl Filterbank {
    /// Checks a file's header and the user's options. The array counts the file's spectra, IFs and channels.
    pub(super) fn new(
        opening: &mut Opening,
        cards: &Cards,
        [spectra, products, channels]: [u64; 3],
        powers: impl PowerReader + 'static,
    ) -> Result<Self, Error> {
        let OpenOptions { sample_rate, channel, .. } = opening.options;
        require(sample_rate.is_none(), OptionName::SampleRate, || "a filterbank has spectra, and no samples".into())?;
        require(!opening.options.swap_iq, OptionName::SwapIq, || "a filterbank has powers, and no I and Q".into())?;
        if channel.is_some() {
            return Err(
                OptionError::wrong(OptionName::Channel, "choose part of a filterbank by its frequencies").into()
            );
        }
        let number = |key, scale: f64, sane: Range<f64>| {
            let value = cards.number(key).ok_or_else(|| opening.refuse(format!("its header lacks {key}")))?;
            let senseless = || opening.refuse(format!("{key}: {value:e} makes no sense"));
            Some(value * scale).filter(|scaled| sane.contains(&scaled.abs())).ok_or_else(senseless)
        };
        let first_hz = number("fch1", 1e6, 0.0..1e14)?;
        let step_hz = number("foff", 1e6, 1e-6..1e12)?;
        let spectrum_s = number("tsamp", 1.0, 1e-9..1e7)?;
        if spectra == 0 || products == 0 || spectrum_s < 0.0 || !(1..=MOST_CHANNELS).contains(&channels) {
            return Err(opening.refuse(format!(
                "{spectra} spectra of {channels} channels and {spectrum_s} s hold nothing to search"
            )));
        }
        let product = opening.selected(OptionName::Polarisation, products as usize)?.start as u64;
        if products > 1 && opening.options.polarisation.is_none() {
            opening.warn(format!("reading IF 0 of {products}"), Some(OptionName::Polarisation));
        }
        let first_to_middle_hz = (channels - 1) as f64 / 2.0 * step_hz;
        let center_hz = opening.resolve_center_hz(Some(first_hz + first_to_middle_hz));
        opening.resolve_start(cards.number("tstart").filter(|&mjd| mjd > 0.0).and_then(from_mjd).map(Start::Utc));
        opening.metadata.description = cards.text("source_name").unwrap_or_default().into();
        opening.metadata.observation.target =
            Some(opening.metadata.description.clone()).filter(|name| !name.is_empty());
        opening.metadata.observation.telescope = cards.whole_number("telescope_id").and_then(name_of_sigproc_id);
        opening.metadata.observation.beam = cards.whole_number("ibeam");
        let is_set = |key| cards.whole_number(key).is_some_and(|flag| flag > 0);
        if is_set("pulsarcentric") {
            opening.metadata.observation.frame = RestFrame::Other;
        } else if is_set("barycentric") {
            opening.metadata.observation.frame = RestFrame::Barycentre;
        }

        let channels = channels as usize;
        Ok(Self {
            coarse: fine_channels(opening, cards, channels, step_hz)?,
            first_hz: if opening.options.center_hz.is_some() { center_hz - first_to_middle_hz } else { first_hz },
            powers: Box::new(powers),
            channels,
            spectra,
            step_hz,
            spectrum_s,
            product,
        })
    }

    /// Makes a filterbank of powers that are in no file. `axes` holds `first_hz`, `step_hz` and `spectrum_s`.
    pub fn of(
        powers: impl PowerReader + 'static,
        spectra: u64,
        channels: usize,
        axes: [f64; 3],
        coarse: Option<usize>,
    ) -> Self {
        let [first_hz, step_hz, spectrum_s] = axes;
        Self { channels, spectra, first_hz, step_hz, spectrum_s, coarse, product: 0, powers: Box::new(powers) }
    }

    pub fn hz_at(&self, channel: f64) -> f64 {
        self.first_hz + channel * self.step_hz
    }

    pub fn channel_at(&self, hz: f64) -> f64 {
        (hz - self.first_hz) / self.step_hz
    }

    /// Whether a channel is one of the middle two of a coarse channel. Which of them has the DC spike depends on
    /// whether the band was inverted, so both count.
    pub fn is_middle(&self, channel: usize) -> bool {
        self.coarse.is_some_and(|len| (len / 2 - 1..=len / 2).contains(&(channel % len)))
    }

    /// Fills `out` with some channels of some spectra, spectrum after spectrum.
    pub fn read(&self, spectra: Range<u64>, channels: Range<usize>, out: &mut [f32]) -> io::Result<()> {
        self.powers.read(spectra, self.product, channels, out)
    }

    /// Returns how many spectra are best read together, and the bytes of working memory that a read takes.
    pub fn grain(&self) -> (u64, usize) {
        self.powers.grain()
    }
}
