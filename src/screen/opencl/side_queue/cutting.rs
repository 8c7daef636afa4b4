//! Cuts a slice on a device: it unpacks, blanks and channelises the samples. The host judges the few frames that may
//! hold bursts, and now and then cuts one of the blocks again as a check.

use std::borrow::Cow;
use std::ops::Range;

use bytemuck::Zeroable;
use num_complex::Complex32;

use super::checked_call::CheckedCall;
use super::transforms::{DeviceFft, TransformInputs};
use super::{SideBuffers, SideQueue};
use crate::cancel::CancelToken;
use crate::frontend::bursts::{BlockPower, BurstSurvey, HeldBlocks};
use crate::frontend::channeliser::BINS;
use crate::frontend::piece::Piece;
use crate::frontend::slice::{PackedSamples, Slice, SliceReport};
use crate::science::statistics::SUM_LANES;
use crate::screen::opencl::runtime::Launch;
use crate::screen::opencl::stages::{
    BlankArgs, BufferWords, CutPiecesArgs, FftPass, PackedRun, SubbandCut, UnpackArgs,
};
use crate::screen::shared::Float2;
use crate::screen::{Fault, Stage};

/// The host's check takes this many of the subbands.
const CHECKED_SUBBANDS: usize = 4;

/// The bursts are uploaded this many at a time.
const BURSTS_AT_ONCE: usize = 1 << 12;

/// What the steps of one call share.
struct SliceLaunches<'a> {
    slice: &'a Slice,
    buffers: &'a SideBuffers,
    /// The samples that are on the device. They are whole blocks of the burst finder, and may reach beyond the run.
    held: Range<i64>,
    block_fft: &'a DeviceFft,
    subband_fft: &'a DeviceFft,
    subbands_in_tile: usize,
}

impl SideQueue {
    /// Fills `out` as [`Slice::cut`] does. Each polarisation's samples must be those that the slice needs.
    pub fn cut(
        &mut self,
        slice: &Slice,
        polarisations: &[PackedSamples],
        out: &mut [Piece],
        cancel: &CancelToken,
    ) -> Result<Option<SliceReport>, Fault> {
        let bank = &*slice.bank;
        let (inputs, needed, block_len) = (slice.inputs(), slice.needed(), slice.bursts.block_len as i64);
        let whole_blocks = |sample: i64| sample.div_euclid(block_len) * block_len;
        let held = whole_blocks(inputs.start.min(needed.start as i64))
            ..whole_blocks(inputs.end.max(needed.end as i64) + block_len - 1);
        let held_len = (held.end - held.start) as usize;
        let points = held_len.max(slice.pieces.len() * bank.block_len);
        let fits = self.holds::<Float2>(points.max(2 * bank.block_len)) && self.holds::<Piece>(out.len());
        let Some((block_stages, subband_stages)) =
            bank.block_fft.stages().zip(bank.subband_fft.stages()).filter(|_| fits)
        else {
            return Ok(None);
        };
        let (block_fft, subband_fft) = (self.transform_for(block_stages)?, self.transform_for(subband_stages)?);
        let gains = bank.passband.iter().step_by(2).chain(&bank.skirt).map(|gain| gain.to_bits());
        let first_bins = slice.lowest_bins.iter().map(|bin| bin.rem_euclid(bank.block_len as i64) as u32);
        let bank_table = Vec::from_iter(gains.chain(first_bins));
        let subbands_in_tile = self.tile_len() / BINS;

        let Self { buffers, queue, recipe, .. } = self;
        let context = &queue.context;
        context.grow(&mut buffers.input, polarisations.iter().map(|packed| packed.words().len()).max().unwrap_or(0))?;
        context.grow(&mut buffers.output, size_of_val(out) / size_of::<u32>())?;
        buffers.points.iter_mut().try_for_each(|buffer| context.grow(buffer, points))?;
        context.grow(&mut buffers.lasting_table, bank_table.len())?;
        context.grow(&mut buffers.table, 2 * BURSTS_AT_ONCE)?;
        context.grow(&mut buffers.findings, held_len / block_len as usize)?;

        let mut call = CheckedCall::start(queue, &buffers.tally, *recipe, cancel)?;
        let launches =
            SliceLaunches { slice, buffers, held, block_fft: &block_fft, subband_fft: &subband_fft, subbands_in_tile };
        let bank_upload = call.upload(&buffers.lasting_table, &[&bank_table])?;
        let mut report = SliceReport::default();
        for (polarisation, packed) in polarisations.iter().enumerate() {
            let powers = launches.unpack(packed, &mut call)?;
            let survey = launches.find_bursts(packed, powers);
            launches.blank(&survey, &mut call)?;
            launches.channelise(polarisation, &mut call)?;
            report.survey.append(survey);
            report.bad_samples += packed.bad_samples;
        }
        [bank_upload, block_fft.tables.expected(), subband_fft.tables.expected()]
            .into_iter()
            .try_for_each(|upload| call.check_upload(upload))?;
        call.download(&buffers.output, out)?;
        self.profile.merge(call.finish()?);
        if self.is_check_due() {
            self.cut_one_block_again(slice, polarisations, out)?;
        }
        Ok(Some(report))
    }

    fn cut_one_block_again(
        &mut self,
        slice: &Slice,
        polarisations: &[PackedSamples],
        pieces: &[Piece],
    ) -> Result<(), Fault> {
        let polarisation = self.random.usize(..polarisations.len());
        let nth_piece = self.random.usize(..slice.pieces.len());
        let subbands = [(); CHECKED_SUBBANDS].map(|()| self.random.usize(..slice.lowest_bins.len()));
        let part = Slice {
            lowest_bins: subbands.map(|subband| slice.lowest_bins[subband]).into(),
            polarisations: 1,
            pieces: slice.pieces.start + nth_piece..slice.pieces.start + nth_piece + 1,
            ..slice.clone()
        };
        let mut expected = [Piece::zeroed(); CHECKED_SUBBANDS];
        let read = |_, first, out: &mut [Complex32]| {
            polarisations[polarisation].unpack(first, out);
            Ok(0)
        };
        let made = subbands
            .map(|subband| pieces[(subband * polarisations.len() + polarisation) * slice.pieces.len() + nth_piece]);
        match part.cut(&read, &mut expected) {
            Ok(_) if made == expected => Ok(()),
            _ => Err(Fault::Wrong("its subbands differ from the CPU's".into())),
        }
    }
}

impl SliceLaunches<'_> {
    fn held_len(&self) -> usize {
        (self.held.end - self.held.start) as usize
    }

    /// Leaves the samples in the first buffer of points, and returns the powers of their blocks.
    fn unpack(&self, packed: &PackedSamples, call: &mut CheckedCall) -> Result<Vec<BlockPower>, Fault> {
        let buffers = self.buffers;
        let block_len = self.slice.bursts.block_len;
        let mut powers = vec![BlockPower::zeroed(); self.held_len() / block_len];
        let code_values = packed.code_values.as_ref();
        let uploads = [
            call.upload(&buffers.input, &[packed.words()])?,
            call.upload(&buffers.table, &[code_values.map_or(&[][..], |values| &values.of_code)])?,
        ];
        let arguments = UnpackArgs {
            packed: buffers.input.global(),
            run: PackedRun {
                leading_zeros: (packed.range.start as i64 - self.held.start) as u32,
                count: (packed.range.end - packed.range.start) as u32,
                has_codes: code_values.is_some().into(),
                q_sign: code_values.map_or(1.0, |values| values.q_sign),
                block_len: block_len as u32,
                blocks: powers.len() as u32,
            },
            code_values: buffers.table.global_as(),
            samples: buffers.points[0].global(),
            powers: buffers.findings.global(),
        };
        let groups = (powers.len() * SUM_LANES).div_ceil(call.recipe.group);
        let launch =
            Launch { work_per_item: block_len / SUM_LANES, ..Launch::new(Stage::Unpack, call.recipe, 0, groups) };
        call.launch_as(launch, &arguments)?;
        uploads.into_iter().try_for_each(|upload| call.check_upload(upload))?;
        call.download(&buffers.findings, &mut powers)?;
        Ok(powers)
    }

    fn find_bursts(&self, packed: &PackedSamples, mut powers: Vec<BlockPower>) -> BurstSurvey {
        let finder = self.slice.bursts;
        let block_len = finder.block_len;
        let samples_in = |range: Range<u64>| {
            let mut samples = vec![Complex32::ZERO; (range.end - range.start) as usize];
            packed.unpack(range.start, &mut samples);
            Cow::Owned(samples)
        };
        let Range { start, end } = packed.range;
        powers.drain(..(start as i64 - self.held.start) as usize / block_len);
        powers.truncate((end - start) as usize / block_len);
        // The device has taken the run's last block to be whole.
        let of_last_block = start + (powers.len() * block_len) as u64..end;
        powers.extend((!of_last_block.is_empty()).then(|| BlockPower::of(&samples_in(of_last_block), block_len)));

        let held = HeldBlocks { first_sample: start, powers: &powers, samples_in: &samples_in };
        let mut survey = BurstSurvey::default();
        finder
            .frames_of(finder.within_run(self.slice.inputs()))
            .for_each(|frame| finder.judge(&frame, &held, &mut survey));
        survey
    }

    fn blank(&self, survey: &BurstSurvey, call: &mut CheckedCall) -> Result<(), Fault> {
        let place_of = |sample: u64| (sample as i64 - self.held.start) as u32;
        for bursts in survey.bursts.chunks(BURSTS_AT_ONCE) {
            let ranges =
                Vec::from_iter(bursts.iter().map(|burst| [burst.samples.start, burst.samples.end].map(place_of)));
            let upload = call.upload(&self.buffers.table, &[&ranges])?;
            let arguments = BlankArgs {
                bursts: self.buffers.table.global_as(),
                samples: self.buffers.points[0].global(),
                len: self.held_len() as u32,
            };
            call.launch(Stage::Blank, bursts.len(), &arguments)?;
            call.check_upload(upload)?;
        }
        Ok(())
    }

    fn channelise(&self, polarisation: usize, call: &mut CheckedCall) -> Result<(), Fault> {
        let Self { slice, buffers, .. } = *self;
        let (bank, blocks) = (&slice.bank, slice.pieces.len());
        let inputs = TransformInputs {
            buffer: 0,
            sealed_len: self.held_len(),
            first: (slice.inputs().start - self.held.start) as usize,
            pitch: (bank.input_of(1).start - bank.input_of(0).start) as usize,
            count: blocks,
        };
        let spectra = &buffers.points[self.block_fft.launch_from(0, false, inputs, &buffers.points, call)?];
        let arguments = CutPiecesArgs {
            spectra: spectra.global(),
            cut: SubbandCut {
                block_len: bank.block_len as u32,
                blocks: blocks as u32,
                subbands: slice.lowest_bins.len() as u32,
                skirt_bins: bank.skirt.len() as u32,
                polarisation: polarisation as u32,
                polarisations: slice.polarisations as u32,
            },
            bank: buffers.lasting_table.global(),
            pass: FftPass { line_bits: self.subbands_in_tile.ilog2(), ..self.subband_fft.pass(0, 1, true).0 },
            tables: self.subband_fft.tables.global(),
            pieces: buffers.output.global(),
        };
        call.launch(Stage::CutPieces, blocks * slice.lowest_bins.len().div_ceil(self.subbands_in_tile), &arguments)?;
        call.check_sealed(BufferWords::of(spectra, blocks * bank.block_len))
    }
}
