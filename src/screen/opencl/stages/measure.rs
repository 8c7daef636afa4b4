//! Measurements of a device: the accuracy of its sine, and the rates that bound the kernels.

use num_complex::{Complex32, Complex64};

use super::kernels::{Copying, NativePhasors, ReadLocal};
use super::recipe::Program;
use super::{Limits, Recipe};
use crate::cancel::CancelToken;
use crate::science::spectra::phasor;
use crate::screen::Fault;
use crate::screen::opencl::runtime::{Arguments, DeviceChoice, Queue, Tuning, list_devices};

/// In bytes per second.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Rates {
    /// Bytes read plus bytes written.
    pub copy: f64,
    pub local_read: f64,
}

/// OpenCL promises nothing of `native_sin`, and some vendors' is far too coarse.
pub fn native_sine_is_accurate(queue: &mut Queue<Recipe>, group: usize, cancel: &CancelToken) -> Result<bool, Fault> {
    const COUNT: usize = 4096;
    const STEP: u32 = 0x9E37_79B9;
    let values = queue.context.buffer(COUNT)?;
    let (recipe, arguments) =
        (Recipe { program: Program::Measure, group }, NativePhasors { values: values.global(), step: STEP });
    match queue.time(recipe, COUNT / group, &arguments, cancel) {
        Err(Fault::GroupTooLarge { .. }) if group > 1 => return native_sine_is_accurate(queue, group / 2, cancel),
        outcome => outcome?,
    };
    let is_close = |(i, got): (u32, Complex32)| {
        (Complex64::new(got.re.into(), got.im.into()) - phasor(u64::from(i.wrapping_mul(STEP)) << 32)).norm() < 1e-6
    };
    Ok((0..).zip(queue.context.read(&values, 0, COUNT)?).all(is_close))
}

pub fn measure_rates(choice: &DeviceChoice, tuning: &Tuning) -> Result<Rates, Fault> {
    const ROUNDS: usize = 256;
    let device = choice.pick(&list_devices()?)?.clone();
    let (queue, limits) = (&mut Queue::open(&device, tuning)?, Limits::new(&device, tuning));
    let (group, bytes): (_, usize) = (limits.group, 1 << (limits.buffer / 2).max(1 << 16).ilog2());
    let (from, to) = (queue.context.buffer::<u8>(bytes)?, queue.context.buffer::<u8>(bytes)?);
    // Filling the source first keeps untouched pages from flattering the copy.
    quickest(queue, group, bytes / 8 / group, &NativePhasors { values: from.global_as(), step: 12_345 })?;
    let copy_s = quickest(queue, group, bytes / 64 / group, &Copying { from: from.global_as(), to: to.global_as() })?;
    let groups = (32 * device.compute_units).min(bytes / 16 / group);
    let read_s = quickest(queue, group, groups, &ReadLocal { sums: to.global_as(), rounds: ROUNDS as u32 })?;
    Ok(Rates { copy: 2.0 * bytes as f64 / copy_s, local_read: (groups * group * ROUNDS * 256) as f64 / read_s })
}

/// The seconds of the quickest of five launches.
fn quickest(queue: &mut Queue<Recipe>, group: usize, groups: usize, arguments: &impl Arguments) -> Result<f64, Fault> {
    let (recipe, cancel) = (Recipe { program: Program::Measure, group }, CancelToken::new());
    (0..5).try_fold(f64::INFINITY, |best, _| Ok(queue.time(recipe, groups, arguments, &cancel)?.min(best)))
}
