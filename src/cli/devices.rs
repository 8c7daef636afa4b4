//! `multibeam devices`.

use super::outcome::Outcome;
use super::supervisor;
use super::terminal::say;
use crate::screen::Fault;
use crate::screen::opencl::{DeviceChoice, DeviceInfo, list_devices};

/// A driver that has crashed on the question is not asked again.
pub fn list() -> Result<Vec<DeviceInfo>, Fault> {
    supervisor::history().crashes.fault().map_or_else(list_devices, Err)
}

pub fn main() -> Outcome {
    let all = list();
    for device in all.iter().flatten() {
        say!("{}: {device}", device.number);
        say!("   {}", device.limits());
        device.left_out.iter().for_each(|reason| say!("   Left out: {reason}"));
    }
    match all.and_then(|all| DeviceChoice::BestGpu.pick(&all).map(|device| device.number)) {
        Ok(number) => say!("By default, device {number} searches."),
        Err(reason) => say!("By default the CPU searches, because {reason}."),
    }
    Ok(0)
}
