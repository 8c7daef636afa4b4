//! Choosing an OpenCL device.

use std::cmp::Reverse;

use super::devices::{DeviceInfo, LeftOut};
use crate::screen::Fault;

#[derive(Clone, Debug, PartialEq)]
pub enum DeviceChoice {
    BestGpu,
    /// The best GPU, or failing that any device.
    Best,
    /// As `multibeam devices` numbers them.
    Number(usize),
    /// The same, for one that was in the list and that nobody asked for.
    Found(usize),
    /// Counting GPUs alone, as earlier applications do; or all devices, if there is no GPU.
    Gpu(usize),
    /// What a BOINC client assigned.
    Assigned {
        coprocessor_type: String,
        opencl_index: Option<usize>,
        device_num: usize,
    },
}

impl DeviceChoice {
    pub fn pick<'a>(&self, devices: &'a [DeviceInfo]) -> Result<&'a DeviceInfo, Fault> {
        let rank = |info: &&DeviceInfo| {
            let speed = info.compute_units * info.megahertz;
            (info.left_out.is_none(), info.is_gpu, !info.shares_host_memory, speed, Reverse(info.number))
        };
        let any_gpu = devices.iter().any(|info| info.is_gpu);
        let gpus = devices.iter().filter(|info| info.is_gpu || !any_gpu);
        let (found, otherwise) = match self {
            Self::BestGpu => (gpus.max_by_key(rank).filter(|_| any_gpu), "no OpenCL device is a GPU".into()),
            Self::Best => (devices.iter().max_by_key(rank), "there is no OpenCL device".into()),
            Self::Number(number) | Self::Found(number) => {
                (devices.get(*number), format!("there is no OpenCL device {number} among the {} listed", devices.len()))
            }
            Self::Gpu(number) => {
                let mut cards = gpus.filter(|info| info.at_its_best(devices).number == info.number);
                (cards.nth(*number), format!("there is no GPU {number}"))
            }
            Self::Assigned { coprocessor_type, opencl_index, device_num } => {
                // Without any GPU, the user has declared some other device a coprocessor.
                let is_of_type = |info: &&DeviceInfo| [info.make(), &info.name].contains(&coprocessor_type.as_str());
                let mut own = gpus.filter(|info| !any_gpu || is_of_type(info));
                let found = match opencl_index {
                    Some(index) => own.find(|info| info.index_in_platform == *index),
                    None => own.nth(*device_num),
                };
                let otherwise = format!("OpenCL does not list the assigned {coprocessor_type} device {device_num}");
                (found.map(|info| info.at_its_best(devices)), otherwise)
            }
        };
        let found = found.ok_or(Fault::NoDevice(otherwise))?;
        match &found.left_out {
            None | Some(LeftOut::SameAs(_)) => Ok(found),
            Some(reason) => Err(Fault::LeftOut { number: found.number, reason: reason.to_string() }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::devices::{Card, arrange};
    use super::*;

    /// Intel's GPUs share the host's memory.
    fn gpu(platform: usize, vendor: &str, compute_units: usize) -> DeviceInfo {
        DeviceInfo {
            device: opencl3::device::Device::new(std::ptr::null_mut()),
            number: 0,
            name: format!("{vendor} card"),
            vendor: vendor.into(),
            platform: String::new(),
            driver: String::new(),
            is_gpu: true,
            index_in_platform: 0,
            shares_host_memory: vendor.contains("Intel"),
            compute_units,
            megahertz: 1000,
            memory: 0,
            largest_buffer: 0,
            local_memory: 0,
            largest_group: 0,
            left_out: None,
            card: Card { platform, ..Card::default() },
        }
    }

    fn pick(choice: DeviceChoice, devices: &[DeviceInfo]) -> Option<usize> {
        choice.pick(devices).ok().map(|info| info.number)
    }

    fn assigned(name: &str, opencl_index: Option<usize>, device_num: usize) -> DeviceChoice {
        DeviceChoice::Assigned { coprocessor_type: name.into(), opencl_index, device_num }
    }

    #[test]
    fn each_choice_finds_its_device_behind_a_cpu_platform() {
        let processor = DeviceInfo { is_gpu: false, ..gpu(0, "GenuineIntel", 64) };
        let nvidia = |units| gpu(2, "NVIDIA Corporation", units);
        let devices = arrange(vec![processor, gpu(1, "Intel(R)", 24), nvidia(20), nvidia(132), gpu(3, "ARM", 4)]);
        assert_eq!(pick(DeviceChoice::BestGpu, &devices), Some(3));
        assert_eq!(pick(DeviceChoice::BestGpu, &devices[..1]), None);
        assert_eq!(pick(DeviceChoice::Best, &devices[..1]), Some(0));
        assert_eq!(pick(DeviceChoice::Gpu(0), &devices), Some(1));
        assert_eq!(pick(assigned("NVIDIA", Some(0), 1), &devices), Some(2));
        assert_eq!(pick(assigned("NVIDIA", None, 1), &devices), Some(3));
        assert_eq!(pick(assigned("intel_gpu", Some(0), 0), &devices), Some(1));
        assert_eq!(pick(assigned("ATI", Some(0), 0), &devices), None);
        assert_eq!((pick(assigned("ARM", Some(0), 0), &devices), devices[4].coprocessor_type()), (Some(4), "ARM card"));
    }

    #[test]
    fn a_card_on_several_platforms_is_one_card_on_its_best() {
        let old = DeviceInfo { left_out: Some(LeftOut::TooOld("OpenCL 1.1".into())), ..gpu(0, "AMD", 60) };
        let on = |platform, bus, has_makers_driver| DeviceInfo {
            card: Card { platform, bus: Some(bus), has_makers_driver, ..Card::default() },
            ..gpu(platform, "Advanced Micro Devices, Inc.", 30)
        };
        let devices = arrange(vec![old, on(1, 3, false), on(1, 7, false), on(2, 3, true)]);
        assert_eq!(Vec::from_iter(devices.iter().map(DeviceInfo::is_usable_gpu)), [false, false, true, true]);
        assert_eq!(devices[1].left_out, Some(LeftOut::SameAs(3)));
        assert_eq!(pick(assigned("ATI", Some(0), 0), &devices), Some(3));
        assert_eq!([0, 1, 2].map(|number| pick(DeviceChoice::Gpu(number), &devices)), [Some(2), Some(3), None]);
        assert_eq!([0, 1].map(|number| pick(DeviceChoice::Number(number), &devices)), [None, Some(1)]);
        assert_eq!(pick(DeviceChoice::BestGpu, &devices[..1]), None);
    }
}
