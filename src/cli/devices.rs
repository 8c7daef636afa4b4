//! `multibeam devices`.

use super::{Outcome, say};
use crate::screen::opencl::{DeviceChoice, devices};

pub fn main() -> Outcome {
    let all = devices::list();
    for device in all.iter().flatten() {
        say!("{}: {device}\n   {}", device.number, device.limits());
    }
    match all.and_then(|all| DeviceChoice::BestGpu.pick(&all).map(|device| device.number)) {
        Ok(number) => say!("By default, device {number} searches."),
        Err(reason) => say!("By default the CPU searches, because {reason}."),
    }
    Ok(0)
}
