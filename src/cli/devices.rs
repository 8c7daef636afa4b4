//! `multibeam devices`.

use super::outcome::Outcome;
use super::terminal::say;
use crate::screen::opencl::{DeviceChoice, list_devices};

pub fn main() -> Outcome {
    let all = list_devices();
    for device in all.iter().flatten() {
        say!("{}: {device}", device.number);
        say!("   {}", device.limits());
    }
    match all.and_then(|all| DeviceChoice::BestGpu.pick(&all).map(|device| device.number)) {
        Ok(number) => say!("By default, device {number} searches."),
        Err(reason) => say!("By default the CPU searches, because {reason}."),
    }
    Ok(0)
}
