//! Measurements of a device: the accuracy of its sine, and the rates that bound the kernels.

use num_complex::{Complex32, Complex64};

use super::api::{Argument, uint, value};
use super::layout::Limits;
use super::programs::{Recipe, Source};
use super::queue::Queue;
use super::{DeviceChoice, Tuning, devices};
use crate::science::spectra::phasor;
use crate::screen::{Fault, Gate};

/// In bytes per second.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Rates {
    /// Bytes read plus bytes written.
    pub copy: f64,
    pub local_read: f64,
}

/// Runs a kernel of `kernels/measure.cl`, and returns its seconds.
fn run(
    queue: &mut Queue,
    name: &'static str,
    group: usize,
    groups: usize,
    arguments: &[Argument],
    gate: &Gate,
) -> Result<f64, Fault> {
    let kernel = queue.programs.kernel(&queue.context, Recipe { source: Source::Measure, group }, name)?;
    kernel.forget_arguments();
    for (index, argument) in [&uint(0)].into_iter().chain(arguments).enumerate() {
        kernel.set(index, argument)?;
    }
    let event = queue.context.launch(kernel, groups, group, true)?.ok_or(Fault::Crashed)?;
    queue.wait(&event, gate)?;
    event.seconds()
}

/// OpenCL promises nothing of `native_sin`, and some vendors' is far too coarse.
pub fn native_sine_is_accurate(queue: &mut Queue, group: usize, gate: &Gate) -> Result<bool, Fault> {
    const COUNT: usize = 4096;
    const STEP: u32 = 0x9E37_79B9;
    let values = queue.context.buffer(COUNT * size_of::<Complex32>())?;
    run(queue, "native_phasors", group, COUNT / group, &[values.argument(), value(STEP)], gate)?;
    let is_close = |(i, got): (u32, Complex32)| {
        (Complex64::new(got.re.into(), got.im.into()) - phasor(u64::from(i.wrapping_mul(STEP)) << 32)).norm() < 1e-6
    };
    Ok((0..).zip(queue.context.read(&values, 0, COUNT)?).all(is_close))
}

pub fn measure_rates(choice: &DeviceChoice, tuning: &Tuning) -> Result<Rates, Fault> {
    const ROUNDS: usize = 256;
    let device = choice.pick(&devices::list()?)?.clone();
    let (queue, gate, limits) = (&mut Queue::open(&device, tuning)?, &Gate::default(), Limits::new(&device, tuning));
    let (group, bytes): (_, usize) = (limits.group, 1 << (limits.buffer / 2).max(1 << 16).ilog2());
    let (from, to) = (queue.context.buffer(bytes)?, queue.context.buffer(bytes)?);
    let mut quickest = |name, groups, arguments: &[Argument]| {
        (0..5).try_fold(f64::INFINITY, |best, _| {
            Ok::<_, Fault>(best.min(run(queue, name, group, groups, arguments, gate)?))
        })
    };
    // Filling the source first keeps untouched pages from flattering the copy.
    quickest("native_phasors", bytes / 8 / group, &[from.argument(), value(12_345u32)])?;
    let copy = 2.0 * bytes as f64 / quickest("copy", bytes / 64 / group, &[from.argument(), to.argument()])?;
    let groups = (32 * device.compute_units).min(bytes / 16 / group);
    let local_read =
        (groups * group * ROUNDS * 256) as f64 / quickest("read_local", groups, &[to.argument(), uint(ROUNDS)])?;
    Ok(Rates { copy, local_read })
}
