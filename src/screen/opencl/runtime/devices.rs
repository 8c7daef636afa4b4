//! Finding OpenCL devices, and choosing one.

use std::fmt;

use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_GPU, Device};
use opencl3::platform::{Platform, get_platforms};

use super::api::check;
use crate::screen::Fault;

#[derive(Clone, Debug)]
pub struct DeviceInfo {
    pub(super) device: Device,
    /// In the list of all platforms' devices.
    pub number: usize,
    pub name: String,
    pub vendor: String,
    pub platform: String,
    pub driver: String,
    pub is_gpu: bool,
    /// Among its platform's GPUs, or among its other devices.
    pub index_in_platform: usize,
    pub shares_host_memory: bool,
    pub compute_units: usize,
    pub megahertz: usize,
    pub memory: usize,
    pub largest_buffer: usize,
    pub local_memory: usize,
    pub largest_group: usize,
}

impl DeviceInfo {
    fn query(platform: &Platform, device: Device) -> Result<Self, Fault> {
        const CALL: &str = "clGetDeviceInfo";
        let size = |bytes: u64| usize::try_from(bytes).unwrap_or(usize::MAX);
        let widest = check(CALL, device.max_work_item_sizes())?.first().copied().unwrap_or(1);
        Ok(Self {
            device,
            number: 0,
            name: check(CALL, device.name())?.trim().into(),
            vendor: check(CALL, device.vendor())?,
            platform: check("clGetPlatformInfo", platform.name())?,
            driver: check(CALL, device.driver_version())?,
            is_gpu: check(CALL, device.dev_type())? & CL_DEVICE_TYPE_GPU != 0,
            index_in_platform: 0,
            shares_host_memory: check(CALL, device.host_unified_memory()).unwrap_or(false),
            compute_units: check(CALL, device.max_compute_units())? as usize,
            megahertz: check(CALL, device.max_clock_frequency())? as usize,
            memory: size(check(CALL, device.global_mem_size())?),
            largest_buffer: size(check(CALL, device.max_mem_alloc_size())?),
            local_memory: size(check(CALL, device.local_mem_size())?),
            largest_group: check(CALL, device.max_work_group_size())?.min(widest),
        })
    }

    /// BOINC's name for the vendor.
    pub fn coprocessor_type(&self) -> &str {
        let lower = self.vendor.to_lowercase();
        if self.vendor.contains("AMD") || self.vendor.contains("Advanced Micro Devices") {
            return "ATI";
        }
        let known = [("nvidia", "NVIDIA"), ("intel", "intel_gpu"), ("apple", "apple_gpu")];
        known.into_iter().find(|(word, _)| lower.contains(word)).map_or(&self.vendor, |(_, name)| name)
    }

    pub fn limits(&self) -> String {
        format!(
            "{} compute units at {} MHz, {} MiB memory, buffers up to {} MiB, {} KiB local memory, work-groups up to {}",
            self.compute_units,
            self.megahertz,
            self.memory >> 20,
            self.largest_buffer >> 20,
            self.local_memory >> 10,
            self.largest_group
        )
    }
}

impl fmt::Display for DeviceInfo {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let class = if self.is_gpu { "GPU" } else { "not a GPU" };
        write!(out, "{} ({class}; {}, driver {})", self.name, self.platform, self.driver)
    }
}

/// Every device that answers. One broken platform does not hide the others.
pub fn list_devices() -> Result<Vec<DeviceInfo>, Fault> {
    let platforms = check("clGetPlatformIDs", get_platforms()).map_err(|fault| match fault {
        Fault::Call { code: cl3::error_codes::DLOPEN_RUNTIME_LOAD_FAILED, .. } => {
            Fault::NoDevice("no OpenCL library is installed".into())
        }
        Fault::Call { code: cl3::error_codes::CL_PLATFORM_NOT_FOUND_KHR, .. } => {
            Fault::NoDevice("no OpenCL driver is installed".into())
        }
        other => other,
    })?;
    let (mut all, mut failure) = (Vec::<DeviceInfo>::new(), None);
    for platform in platforms {
        let first = all.len();
        let ids =
            check("clGetDeviceIDs", platform.get_devices(CL_DEVICE_TYPE_ALL)).map_err(|fault| failure = Some(fault));
        for id in ids.unwrap_or_default() {
            match DeviceInfo::query(&platform, Device::new(id)) {
                Ok(info) => {
                    let index_in_platform = all[first..].iter().filter(|other| other.is_gpu == info.is_gpu).count();
                    all.push(DeviceInfo { number: all.len(), index_in_platform, ..info });
                }
                Err(fault) => failure = Some(fault),
            }
        }
    }
    if all.is_empty() {
        return Err(failure.unwrap_or(Fault::NoDevice("no OpenCL driver has a device".into())));
    }
    Ok(all)
}

#[derive(Clone, Debug, PartialEq)]
pub enum DeviceChoice {
    BestGpu,
    /// The best GPU, or failing that any device.
    Best,
    /// As `multibeam devices` numbers them.
    Number(usize),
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
            (info.is_gpu, !info.shares_host_memory, info.compute_units * info.megahertz, std::cmp::Reverse(info.number))
        };
        let any_gpu = devices.iter().any(|info| info.is_gpu);
        let mut gpus = devices.iter().filter(|info| info.is_gpu || !any_gpu);
        let (found, otherwise) = match self {
            Self::BestGpu => (gpus.max_by_key(rank).filter(|_| any_gpu), "no OpenCL device is a GPU".into()),
            Self::Best => (gpus.max_by_key(rank), "there is no OpenCL device".into()),
            Self::Number(number) => {
                (devices.get(*number), format!("there is no OpenCL device {number} among the {} listed", devices.len()))
            }
            Self::Gpu(number) => (gpus.nth(*number), format!("there is no GPU {number}")),
            Self::Assigned { coprocessor_type, opencl_index, device_num } => {
                // Without any GPU, the user has declared some other device a coprocessor.
                let mut own = gpus.filter(|info| !any_gpu || info.coprocessor_type() == coprocessor_type);
                let found = match opencl_index {
                    Some(index) => own.find(|info| info.index_in_platform == *index),
                    None => own.nth(*device_num),
                };
                (found, format!("OpenCL does not list the assigned {coprocessor_type} device {device_num}"))
            }
        };
        found.ok_or(Fault::NoDevice(otherwise))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_choice_finds_its_device_behind_a_cpu_platform() {
        let listed = [
            ("GenuineIntel", false, 0, 64),
            ("Intel(R)", true, 0, 24),
            ("NVIDIA Corporation", true, 0, 20),
            ("NVIDIA Corporation", true, 1, 132),
        ];
        let info =
            |(number, (vendor, is_gpu, index_in_platform, compute_units)): (usize, (&str, _, _, _))| DeviceInfo {
                device: Device::new(std::ptr::null_mut()),
                number,
                name: String::new(),
                vendor: vendor.into(),
                platform: String::new(),
                driver: String::new(),
                is_gpu,
                index_in_platform,
                shares_host_memory: vendor.contains("Intel"),
                compute_units,
                megahertz: 1000,
                memory: 0,
                largest_buffer: 0,
                local_memory: 0,
                largest_group: 0,
            };
        let devices: Vec<_> = listed.into_iter().enumerate().map(info).collect();
        let pick = |choice: DeviceChoice, devices| choice.pick(devices).ok().map(|info| info.number);
        let assigned = |name: &str, opencl_index, device_num| DeviceChoice::Assigned {
            coprocessor_type: name.into(),
            opencl_index,
            device_num,
        };
        assert_eq!(pick(DeviceChoice::BestGpu, &devices), Some(3));
        assert_eq!(pick(DeviceChoice::BestGpu, &devices[..1]), None);
        assert_eq!(pick(DeviceChoice::Best, &devices[..1]), Some(0));
        assert_eq!(pick(DeviceChoice::Gpu(0), &devices), Some(1));
        assert_eq!(pick(assigned("NVIDIA", Some(0), 1), &devices), Some(2));
        assert_eq!(pick(assigned("NVIDIA", None, 1), &devices), Some(3));
        assert_eq!(pick(assigned("intel_gpu", Some(0), 0), &devices), Some(1));
        assert_eq!(pick(assigned("ATI", Some(0), 0), &devices), None);
    }
}
