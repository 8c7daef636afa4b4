//! Whitens a subband on a device. The device transforms the frames and sums their powers, the host draws the levels from
//! those sums, and the device applies them. The host makes a few of the sums and of the samples again, as a check.

use super::checked_call::CheckedCall;
use super::transforms::DeviceFft;
use super::{SideBuffers, SideQueue};
use crate::cancel::CancelToken;
use crate::frontend::noise::frame_sums::{FrameSums, RUN_FRAMES, SAMPLED_FRAMES, SampledBins, units_in_noise};
use crate::frontend::noise::{BROAD_BINS, NoiseModel, RoughLevels, Spectrogram};
use crate::frontend::piece::Piece;
use crate::frontend::subband_frames::SubbandFrames;
use crate::frontend::whiten::{Flattening, Whitened, WhiteningGains};
use crate::screen::opencl::runtime::Launch;
use crate::screen::opencl::stages::{
    BufferWords, FrameLevelsArgs, FrameSpectraArgs, FramedPieces, JoinFramesArgs, RunSumsArgs, SampledBinsArgs,
    WhitenFramesArgs,
};
use crate::screen::shared::Float2;
use crate::screen::{Fault, Stage};

/// One polarisation on the device.
struct FrameLaunches<'a> {
    frames: &'a SubbandFrames,
    spectrogram: Spectrogram,
    framed: FramedPieces,
    buffers: &'a SideBuffers,
    fft: &'a DeviceFft,
    tile_len: usize,
    /// The run of frames whose sums the host checks, if any.
    checked_frames: Option<usize>,
}

impl SideQueue {
    /// Whitens the first `sample_count` samples of each polarisation, and pads them to `padded_len`, which is even.
    pub fn whiten(
        &mut self,
        polarisations: &[SubbandFrames],
        sample_count: usize,
        padded_len: usize,
        cancel: &CancelToken,
    ) -> Result<Option<Whitened>, Fault> {
        let first = &polarisations[0];
        let (bins, frame_count) = (first.stft.len(), first.count());
        let fits = bins >= BROAD_BINS && self.holds::<Float2>(bins * frame_count.max(SAMPLED_FRAMES));
        let Some(stages) = first.stft.fft.stages().filter(|_| fits) else { return Ok(None) };
        let fft = self.transform_for(stages)?;
        let window = Vec::from_iter(first.stft.weights().iter().copied().step_by(2));
        let tile_len = self.tile_len();

        let mut is_check_due = self.is_check_due();
        let Self { buffers, queue, recipe, random, .. } = self;
        let context = &queue.context;
        context.grow(&mut buffers.input, first.pieces.len() * size_of::<Piece>() / size_of::<u32>())?;
        context.grow(&mut buffers.output, (padded_len / 2).max(frame_count.div_ceil(RUN_FRAMES) * bins))?;
        buffers.points.iter_mut().try_for_each(|buffer| context.grow(buffer, bins * frame_count))?;
        context.grow(&mut buffers.lasting_table, bins)?;
        context.grow(&mut buffers.table, bins + 3 * frame_count)?;
        context.grow(&mut buffers.findings, bins.max(frame_count))?;

        let mut call = CheckedCall::start(queue, &buffers.tally, *recipe, cancel)?;
        let window_upload = call.upload(&buffers.lasting_table, &[&window])?;
        let mut whitened = Whitened { gains: Vec::new(), samples: vec![[0; 2]; polarisations.len() * padded_len] };
        for (frames, out) in polarisations.iter().zip(whitened.samples.chunks_mut(padded_len)) {
            let spectrogram = frames.spectrogram();
            let framed = FramedPieces {
                piece_count: frames.pieces.len() as u32,
                gain: frames.gain,
                bins: bins as u32,
                frame_count: frame_count as u32,
                first_usable_bin: spectrogram.usable_bins.start as u32,
                end_of_usable_bins: spectrogram.usable_bins.end as u32,
                units_in_noise: units_in_noise(spectrogram.usable_bins.len()),
            };
            let checked_frames = std::mem::take(&mut is_check_due).then(|| random.usize(..frame_count) / RUN_FRAMES);
            let launches = FrameLaunches { frames, spectrogram, framed, buffers, fft: &fft, tile_len, checked_frames };

            let pieces_upload = call.upload(&buffers.input, &Vec::from_iter(frames.pieces.runs()))?;
            let spectra = launches.make_spectra(&mut call)?;
            let gains = WhiteningGains::from_noise(frames, launches.model_noise(spectra, &mut call)?);
            let flattening = Flattening { frames, gains: &gains };
            launches.flatten(flattening, spectra, sample_count, padded_len, &mut call)?;
            [pieces_upload, window_upload, fft.tables.expected()]
                .into_iter()
                .try_for_each(|upload| call.check_upload(upload))?;
            call.download(&buffers.output, out)?;
            flatten_one_hop_again(
                flattening,
                random.usize(..sample_count.max(1)) / frames.stft.hop(),
                &out[..sample_count],
            )?;
            whitened.gains.push(gains);
        }
        self.profile.merge(call.finish()?);
        Ok(Some(whitened))
    }
}

fn flatten_one_hop_again(flattening: Flattening, hop_index: usize, samples: &[[i8; 2]]) -> Result<(), Fault> {
    let made = samples.chunks(flattening.frames.stft.hop()).nth(hop_index).unwrap_or_default();
    let mut expected = vec![[0; 2]; made.len()];
    flattening.flatten_from(hop_index, &mut expected);
    require_same(made == expected, "whitened samples")
}

fn require_same(is_same: bool, what: &str) -> Result<(), Fault> {
    if is_same { Ok(()) } else { Err(Fault::Wrong(format!("its {what} differ from the CPU's"))) }
}

/// The host uses sums before the account of the buffers is checked, so they must at least be such as powers can give.
fn require_powers(values: &[f32]) -> Result<(), Fault> {
    require_same(
        values.iter().fold(true, |so_far, value| so_far & (0.0..f32::INFINITY).contains(value)),
        "sums of powers",
    )
}

impl FrameLaunches<'_> {
    /// Returns which buffer of points has the spectra.
    fn make_spectra(&self, call: &mut CheckedCall) -> Result<usize, Fault> {
        let Self { buffers, fft, framed, .. } = *self;
        let (pass, groups) = fft.pass(0, self.spectrogram.frame_count, true);
        let arguments = FrameSpectraArgs {
            pieces: buffers.input.global(),
            framed,
            window: buffers.lasting_table.global_as(),
            pass,
            tables: fft.tables.global(),
            out: buffers.points[0].global(),
        };
        call.launch(Stage::FrameSpectra, groups, &arguments)?;
        fft.launch_from(1, true, fft.packed_inputs(0, self.spectrogram.frame_count), &buffers.points, call)
    }

    /// As [`SubbandFrames::noise`].
    fn model_noise(&self, spectra: usize, call: &mut CheckedCall) -> Result<Option<NoiseModel>, Fault> {
        let sampled = self.spectrogram.sampled_frames(|index| self.frames.has_samples(index));
        if sampled.is_empty() {
            return Ok(None);
        }
        let bins = self.sample_bins(&sampled, spectra, call)?;
        let Some(rough) = RoughLevels::new(&self.spectrogram, &bins, sampled.len()) else { return Ok(None) };
        let sums = self.sum_frames(&rough.reciprocals(), spectra, call)?;
        Ok(NoiseModel::from_sums(&self.spectrogram, &rough, &sums))
    }

    fn sample_bins(&self, sampled: &[usize], spectra: usize, call: &mut CheckedCall) -> Result<SampledBins, Fault> {
        let Self { buffers, framed, .. } = *self;
        let bins = self.spectrogram.bins;
        let upload = call.upload(&buffers.table, &[&Vec::from_iter(sampled.iter().map(|&frame| frame as u32))])?;
        let arguments = SampledBinsArgs {
            spectra: buffers.points[spectra].global(),
            framed,
            sampled: buffers.table.global(),
            count: sampled.len() as u32,
            out: buffers.findings.global(),
        };
        call.launch(Stage::SampledBins, bins.div_ceil(call.recipe.group), &arguments)?;
        call.check_upload(upload)?;
        let mut made = SampledBins(vec![[0.0; 2]; bins]);
        call.download(&buffers.findings, &mut made.0)?;
        require_powers(made.0.as_flattened())?;
        if self.checked_frames.is_some() {
            require_same(made == SampledBins::of(sampled, bins, &mut self.frames.powers()), "medians of powers")?;
        }
        Ok(made)
    }

    fn sum_frames(&self, reciprocals: &[f32], spectra: usize, call: &mut CheckedCall) -> Result<FrameSums, Fault> {
        let Self { buffers, framed, .. } = *self;
        let Spectrogram { bins, frame_count, ref usable_bins, .. } = self.spectrogram;
        let runs = frame_count.div_ceil(RUN_FRAMES);
        let upload = call.upload(&buffers.table, &[reciprocals])?;
        let (spectra, table, frames) =
            (buffers.points[spectra].global(), buffers.table.global_as(), buffers.findings.global());
        let launch = Launch {
            work_per_item: bins.div_ceil(call.recipe.group),
            ..Launch::new(Stage::FrameLevels, call.recipe, 0, frame_count)
        };
        call.launch_as(launch, &FrameLevelsArgs { spectra, framed, reciprocals: table, frames })?;
        let arguments = RunSumsArgs { spectra, framed, reciprocals: table, frames, sums: buffers.output.global_as() };
        call.launch(Stage::RunSums, runs * bins.div_ceil(call.recipe.group), &arguments)?;
        call.check_upload(upload)?;

        let mut made = FrameSums { frames: vec![[0.0; 2]; frame_count], runs: vec![0.0; runs * bins] };
        call.download(&buffers.findings, &mut made.frames)?;
        call.download(&buffers.output, &mut made.runs)?;
        require_powers(made.frames.as_flattened()).and(require_powers(&made.runs))?;
        if let Some(index) = self.checked_frames {
            let frames = index * RUN_FRAMES..frame_count.min((index + 1) * RUN_FRAMES);
            let expected = FrameSums::of(frames.clone(), reciprocals, usable_bins, &mut self.frames.powers());
            require_same(
                made.frames[frames] == expected.frames && made.runs[index * bins..][..bins] == expected.runs,
                "sums of powers",
            )?;
        }
        Ok(made)
    }

    /// Leaves the samples in the output buffer.
    fn flatten(
        &self,
        flattening: Flattening,
        spectra: usize,
        sample_count: usize,
        padded_len: usize,
        call: &mut CheckedCall,
    ) -> Result<(), Fault> {
        let Self { buffers, fft, framed, .. } = *self;
        let Spectrogram { bins, frame_count, .. } = self.spectrogram;
        let is_plain = &flattening.gains.is_plain;
        let gain_of =
            |frame: usize| if is_plain[frame] { flattening.plain_gain(frame) } else { flattening.frame_gain(frame) };
        let gains = flattening.gains.exact_gains.iter().copied().chain((0..frame_count).map(gain_of));
        let frames_of_slots = Vec::from_iter((0..frame_count as u32).filter(|&frame| !is_plain[frame as usize]));
        let mut slots_of_frames = vec![u32::MAX; frame_count];
        (0..).zip(&frames_of_slots).for_each(|(slot, &frame)| slots_of_frames[frame as usize] = slot);
        let upload = call
            .upload(&buffers.table, &[&Vec::from_iter(gains.map(f32::to_bits)), &slots_of_frames, &frames_of_slots])?;

        let slots = frames_of_slots.len();
        let arguments = WhitenFramesArgs {
            spectra: buffers.points[spectra].global(),
            framed,
            gains: buffers.table.global(),
            slots: slots as u32,
            scale: flattening.scale(),
            out: buffers.points[1 - spectra].global(),
        };
        call.launch(Stage::WhitenFrames, (slots * bins).div_ceil(self.tile_len - 2 * BROAD_BINS), &arguments)?;
        call.check_sealed(BufferWords::of(&buffers.points[spectra], frame_count * bins))?;
        let whitened =
            &buffers.points[fft.launch_from(0, false, fft.packed_inputs(1 - spectra, slots), &buffers.points, call)?];

        let arguments = JoinFramesArgs {
            pieces: buffers.input.global(),
            framed,
            window: buffers.lasting_table.global_as(),
            gains: buffers.table.global(),
            slots: whitened.global(),
            count: sample_count as u32,
            words: (padded_len / 2) as u32,
            out: buffers.output.global(),
        };
        call.launch(Stage::JoinFrames, padded_len.div_ceil(self.tile_len), &arguments)?;
        call.check_sealed(BufferWords::of(whitened, slots * bins))?;
        call.check_upload(upload)
    }
}
