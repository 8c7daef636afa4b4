//! Picks the OpenCL device that a user or a BOINC client asked for, or else the best one.

use std::cmp::Reverse;

use super::devices::{DeviceInfo, LeftOut};
use crate::screen::Fault;

#[derive(Clone, Debug, PartialEq)]
pub enum DeviceChoice {
    /// The best GPU, and never another kind of device.
    BestGpu,
    /// The best GPU, or failing that any device.
    Best,
    /// The device with this number, as `multibeam devices` lists them.
    Number(usize),
    /// The same, for a device that the program found in the list by itself, and that nobody asked for.
    Found(usize),
    /// The device with this number when only GPUs are counted, as earlier SETI@home applications do. If there is no
    /// GPU, all devices are counted.
    Gpu(usize),
    /// The device that a BOINC client assigned to the task.
    Assigned {
        /// BOINC's name for the maker, or else the name of the device or its vendor.
        coprocessor_type: String,
        /// The device's index in its OpenCL platform, if the client gave one.
        opencl_index: Option<usize>,
        /// Its index among the devices of that type, which is used otherwise.
        device_num: usize,
    },
}

impl DeviceChoice {
    /// Finds the chosen device among all that are listed, and checks that it can run the kernels.
    pub fn pick<'a>(&self, devices: &'a [DeviceInfo]) -> Result<&'a DeviceInfo, Fault> {
        let device = self.find(devices).ok_or_else(|| Fault::NoDevice(self.why_not_found(devices)))?;
        match &device.left_out {
            None | Some(LeftOut::SameAs(_)) => Ok(device),
            Some(reason) => Err(Fault::LeftOut { number: device.number, reason: reason.to_string() }),
        }
    }

    fn find<'a>(&self, devices: &'a [DeviceInfo]) -> Option<&'a DeviceInfo> {
        let has_gpu = devices.iter().any(|device| device.is_gpu);
        let gpus_or_else_all = devices.iter().filter(|device| device.is_gpu || !has_gpu);
        match self {
            Self::BestGpu => devices.iter().filter(|device| device.is_gpu).max_by_key(|device| preference(device)),
            Self::Best => devices.iter().max_by_key(|device| preference(device)),
            Self::Number(number) | Self::Found(number) => devices.get(*number),
            Self::Gpu(number) => {
                // A card that several platforms list is counted once.
                gpus_or_else_all.filter(|device| device.best_listing(devices).number == device.number).nth(*number)
            }
            Self::Assigned { coprocessor_type, opencl_index, device_num } => {
                let is_of_type =
                    |device: &DeviceInfo| [device.make(), &device.name].contains(&coprocessor_type.as_str());
                // If there is no GPU, the user must have declared some other device to be a coprocessor.
                let mut of_type = gpus_or_else_all.filter(|device| !has_gpu || is_of_type(device));
                let assigned = match opencl_index {
                    Some(index) => of_type.find(|device| device.index_in_platform == *index),
                    None => of_type.nth(*device_num),
                };
                assigned.map(|device| device.best_listing(devices))
            }
        }
    }

    fn why_not_found(&self, devices: &[DeviceInfo]) -> String {
        match self {
            Self::BestGpu => "no OpenCL device is a GPU".into(),
            Self::Best => "there is no OpenCL device".into(),
            Self::Number(number) | Self::Found(number) => {
                format!("there is no OpenCL device {number} among the {} listed", devices.len())
            }
            Self::Gpu(number) => format!("there is no GPU {number}"),
            Self::Assigned { coprocessor_type, device_num, .. } => {
                format!("OpenCL does not list the assigned {coprocessor_type} device {device_num}")
            }
        }
    }
}

/// A key that is greatest for the best device: one that is usable, then a GPU, then one with its own memory, then the
/// fastest, and then the first in the list.
fn preference(device: &DeviceInfo) -> impl Ord + use<> {
    let speed = device.compute_units * device.megahertz;
    (device.left_out.is_none(), device.is_gpu, !device.shares_host_memory, speed, Reverse(device.number))
}

#[cfg(test)]
mod tests {
    use super::super::devices::{CardIdentity, number_devices};
    use super::*;

    /// Describes a GPU on some platform. One of Intel's shares the host's memory.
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
            has_exact_floats: true,
            compute_units,
            megahertz: 1000,
            memory: 0,
            largest_buffer: 0,
            local_memory: 0,
            largest_group: 0,
            left_out: None,
            card: CardIdentity { platform_number: platform, ..CardIdentity::default() },
        }
    }

    fn pick(choice: DeviceChoice, devices: &[DeviceInfo]) -> Option<usize> {
        choice.pick(devices).ok().map(|device| device.number)
    }

    fn assigned(name: &str, opencl_index: Option<usize>, device_num: usize) -> DeviceChoice {
        DeviceChoice::Assigned { coprocessor_type: name.into(), opencl_index, device_num }
    }

    #[test]
    fn each_choice_finds_its_device_behind_a_cpu_platform() {
        let processor = DeviceInfo { is_gpu: false, ..gpu(0, "GenuineIntel", 64) };
        let nvidia = |units| gpu(2, "NVIDIA Corporation", units);
        let devices =
            number_devices(vec![processor, gpu(1, "Intel(R)", 24), nvidia(20), nvidia(132), gpu(3, "ARM", 4)]);
        assert_eq!(pick(DeviceChoice::BestGpu, &devices), Some(3));
        assert_eq!(pick(DeviceChoice::BestGpu, &devices[..1]), None);
        assert_eq!(pick(DeviceChoice::Best, &devices[..1]), Some(0));
        assert_eq!(pick(DeviceChoice::Gpu(0), &devices), Some(1));
        assert_eq!(pick(assigned("NVIDIA", Some(0), 1), &devices), Some(2));
        assert_eq!(pick(assigned("NVIDIA", None, 1), &devices), Some(3));
        assert_eq!(pick(assigned("intel_gpu", Some(0), 0), &devices), Some(1));
        assert_eq!(pick(assigned("ATI", Some(0), 0), &devices), None);
        assert_eq!(pick(assigned("ARM", Some(0), 0), &devices), Some(4));
        assert_eq!(devices[4].coprocessor_type(), "ARM card");
    }

    #[test]
    fn a_card_on_several_platforms_is_one_card_on_its_best() {
        let old = DeviceInfo { left_out: Some(LeftOut::TooOld("OpenCL 1.1".into())), ..gpu(0, "AMD", 60) };
        let listed_on = |platform, bus, has_makers_driver| DeviceInfo {
            card: CardIdentity {
                platform_number: platform,
                pci_bus: Some(bus),
                has_makers_driver,
                ..CardIdentity::default()
            },
            ..gpu(platform, "Advanced Micro Devices, Inc.", 30)
        };
        let devices = number_devices(vec![old, listed_on(1, 3, false), listed_on(1, 7, false), listed_on(2, 3, true)]);
        assert_eq!(Vec::from_iter(devices.iter().map(DeviceInfo::is_usable_gpu)), [false, false, true, true]);
        assert_eq!(devices[1].left_out, Some(LeftOut::SameAs(3)));
        assert_eq!(pick(assigned("ATI", Some(0), 0), &devices), Some(3));
        assert_eq!([0, 1, 2].map(|number| pick(DeviceChoice::Gpu(number), &devices)), [Some(2), Some(3), None]);
        assert_eq!([0, 1].map(|number| pick(DeviceChoice::Number(number), &devices)), [None, Some(1)]);
        assert_eq!(pick(DeviceChoice::BestGpu, &devices[..1]), None);
    }
}
