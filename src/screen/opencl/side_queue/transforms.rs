//! Divides the fixed FFT's stages into the passes of `kernels/lib/fixed_fft.cl`, and launches those.

use super::checked_call::CheckedCall;
use crate::science::fixed_fft::Stages;
use crate::screen::opencl::runtime::{Buffer, Context, Launch};
use crate::screen::opencl::stages::{BufferWords, FftPass, FftPassArgs, Uploaded};
use crate::screen::shared::Float2;
use crate::screen::{Fault, Stage};

/// A tile has at least this many lines in the last of several passes, and in the others, so that neighbouring work-items
/// touch neighbouring points. It never has more than the third number.
const FEWEST_LAST_LINES: usize = 8;
const FEWEST_LINES: usize = 4;
const MOST_LINES: usize = 32;

/// One length's passes and their tables.
pub struct DeviceFft {
    pub len: usize,
    passes: Vec<FftPass>,
    pub tables: Uploaded<u32>,
}

/// Cuts the radices into those of each pass.
fn radices_by_pass(mut radices: &[usize], tile: usize) -> Vec<&[usize]> {
    if radices.iter().product::<usize>() <= tile {
        return vec![radices];
    }
    let mut passes = Vec::new();
    while !radices.is_empty() {
        let longest_line = tile / if passes.is_empty() { FEWEST_LAST_LINES } else { FEWEST_LINES };
        let fits = |&first: &usize| radices[first..].iter().product::<usize>() <= longest_line;
        let (earlier, of_pass) = radices.split_at((0..radices.len()).find(fits).unwrap_or(radices.len() - 1));
        passes.insert(0, of_pass);
        radices = earlier;
    }
    passes
}

impl DeviceFft {
    /// Uploads the tables of a transform, for work-groups that hold `tile_len` points.
    pub fn new(context: &Context, stages: &Stages, tile_len: usize) -> Result<Self, Fault> {
        let by_pass = radices_by_pass(&stages.radices, tile_len);
        let last_radices = by_pass[by_pass.len() - 1];
        let mut tables =
            Vec::from_iter(stages.twiddles().flat_map(|twiddle| [twiddle.re, twiddle.im].map(f32::to_bits)));
        let places_in_line = tables.len() as u32;
        tables.extend(Stages::places_after(last_radices));
        let places_of_lines = tables.len() as u32;
        tables.extend(Stages::places_after(&stages.radices[..stages.radices.len() - last_radices.len()]));

        let mut block_len = stages.len;
        let pass_of = |radices: &&[usize]| {
            let line_len: usize = radices.iter().product();
            let lines = if by_pass.len() == 1 { 1 } else { (tile_len / line_len).min(MOST_LINES) };
            // A stage's twiddle factors are as many as the points by which it shortens a block.
            let first_twiddle = (stages.len - block_len) as u32;
            block_len /= line_len;
            FftPass {
                len: stages.len as u32,
                line_len: line_len as u32,
                stride: block_len as u32,
                line_bits: lines.ilog2(),
                radices: radices.iter().rev().fold(0, |packed, &radix| packed << 4 | radix as u32),
                first_twiddle,
                places_in_line,
                places_of_lines,
                ..FftPass::default()
            }
        };
        let passes = by_pass.iter().map(pass_of).collect();
        Ok(Self { len: stages.len, passes, tables: Uploaded::new(context, &tables)? })
    }
}

/// The inputs of some transforms, which a kernel has sealed.
#[derive(Clone, Copy)]
pub struct TransformInputs {
    /// Which of the two buffers holds them, and how many points of it were sealed.
    pub buffer: usize,
    pub sealed_len: usize,
    /// Where the first starts, and how far apart they start.
    pub first: usize,
    pub pitch: usize,
    pub count: usize,
}

impl DeviceFft {
    /// One of the passes for some transforms, and its number of work-groups.
    pub fn pass(&self, index: usize, transforms: usize, is_inverse: bool) -> (FftPass, usize) {
        let pass = FftPass { transforms: transforms as u32, is_inverse: is_inverse.into(), ..self.passes[index] };
        let (line_len, stride, lines) = (pass.line_len as usize, pass.stride as usize, 1 << pass.line_bits);
        let blocks = transforms * self.len / (line_len * stride);
        (pass, if stride > 1 { blocks * stride.div_ceil(lines) } else { blocks.div_ceil(lines) })
    }

    /// Inputs that lie side by side at the start of a buffer.
    pub fn packed_inputs(&self, buffer: usize, count: usize) -> TransformInputs {
        TransformInputs { buffer, sealed_len: count * self.len, first: 0, pitch: self.len, count }
    }

    /// Launches the passes from some pass on, and returns which buffer has the sealed outputs.
    pub fn launch_from(
        &self,
        first_pass: usize,
        is_inverse: bool,
        mut inputs: TransformInputs,
        points: &[Buffer<Float2>; 2],
        call: &mut CheckedCall,
    ) -> Result<usize, Fault> {
        for index in first_pass..self.passes.len() {
            let (pass, groups) = self.pass(index, inputs.count, is_inverse);
            let arguments = FftPassArgs {
                inputs: points[inputs.buffer].global(),
                first_input: inputs.first as u32,
                pitch: inputs.pitch as u32,
                pass,
                tables: self.tables.global(),
                out: points[1 - inputs.buffer].global(),
            };
            let work_per_item = ((pass.line_len << pass.line_bits) as usize).div_ceil(call.recipe.group);
            call.launch_as(
                Launch { work_per_item, ..Launch::new(Stage::FftPass, call.recipe, 0, groups) },
                &arguments,
            )?;
            call.check_sealed(BufferWords::of(&points[inputs.buffer], inputs.sealed_len))?;
            inputs = self.packed_inputs(1 - inputs.buffer, inputs.count);
        }
        Ok(inputs.buffer)
    }
}
