//! Finding OpenCL devices, and which of them are of no use.

use std::cmp::Reverse;
use std::fmt;
use std::sync::Mutex;

use cl3::ext::{CL_DEVICE_PCI_BUS_ID_NV, CL_DEVICE_PCI_BUS_INFO_KHR, CL_DEVICE_TOPOLOGY_AMD};
use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_GPU, Device};
use opencl3::platform::{Platform, get_platforms};

use super::api::check;
use crate::screen::Fault;
use crate::system::lock;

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
    pub left_out: Option<LeftOut>,
    pub(super) card: Card,
}

/// Why a device is not chosen.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum LeftOut {
    #[error("it has {0}, and the kernels need 1.2")]
    TooOld(String),
    #[error("its driver says that it is not available, or has no compiler")]
    Unavailable,
    /// It can still be asked for by its number.
    #[error("it is the same card as device {0}, which has the better driver")]
    SameAs(usize),
}

/// What tells whether two platforms list the same card, and which does it better.
#[derive(Clone, Debug, Default)]
pub(super) struct Card {
    pub platform: usize,
    pub bus: Option<u8>,
    /// Among its platform's GPUs of the same make.
    pub nth: usize,
    pub has_makers_driver: bool,
    pub version: (u32, u32),
}

/// BOINC's name for one of the makers that it knows.
fn maker(vendor: &str) -> Option<&'static str> {
    let lower = vendor.to_lowercase();
    if vendor.contains("AMD") || vendor.contains("Advanced Micro Devices") {
        return Some("ATI");
    }
    let known = [("nvidia", "NVIDIA"), ("intel", "intel_gpu"), ("apple", "apple_gpu")];
    known.into_iter().find(|(word, _)| lower.contains(word)).map(|(_, name)| name)
}

/// From such text as `OpenCL C 1.2 PoCL`.
fn version_in(text: &str) -> Option<(u32, u32)> {
    let (major, minor) = text.split_whitespace().find_map(|word| word.split_once('.'))?;
    Some((major.parse().ok()?, minor.parse().ok()?))
}

impl DeviceInfo {
    fn query(platform: &Platform, device: Device) -> Result<Self, Fault> {
        const CALL: &str = "clGetDeviceInfo";
        let size = |bytes: u64| usize::try_from(bytes).unwrap_or(usize::MAX);
        let widest = check(CALL, device.max_work_item_sizes())?.first().copied().unwrap_or(1);
        let (vendor, version) = (check(CALL, device.vendor())?, check(CALL, device.version())?);
        let versions = [Some(version), device.opencl_c_version().ok()].into_iter().flatten();
        let versions: Vec<_> = versions.filter_map(|text| version_in(&text)).collect();
        let too_old = versions.iter().find(|&&version| version < (1, 2));
        let is_available = check(CALL, device.available())? && check(CALL, device.compiler_available())?;
        let left_out = too_old.map(|(major, minor)| LeftOut::TooOld(format!("OpenCL {major}.{minor}")));
        let card = Card {
            bus: pci_bus(&device),
            has_makers_driver: maker(&check("clGetPlatformInfo", platform.vendor())?) == maker(&vendor),
            version: versions.first().copied().unwrap_or_default(),
            ..Card::default()
        };
        Ok(Self {
            left_out: left_out.or((!is_available).then_some(LeftOut::Unavailable)),
            card,
            device,
            number: 0,
            name: check(CALL, device.name())?.trim().into(),
            vendor,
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

    pub fn is_usable_gpu(&self) -> bool {
        self.is_gpu && self.left_out.is_none()
    }

    /// What a BOINC client tells a task that it has been given.
    pub fn make(&self) -> &str {
        maker(&self.vendor).unwrap_or(&self.vendor)
    }

    /// What a BOINC client calls this coprocessor in its own files.
    pub fn coprocessor_type(&self) -> &str {
        maker(&self.vendor).unwrap_or(&self.name)
    }

    /// Without both their places on the bus, cards of one make are taken to be listed in the same order.
    fn is_same_card(&self, other: &Self) -> bool {
        let is_same_place = match (self.card.bus, other.card.bus) {
            (Some(own), Some(others)) => own == others,
            _ => self.card.nth == other.card.nth,
        };
        let is_alike = self.is_gpu && other.is_gpu && self.make() == other.make();
        is_alike && self.card.platform != other.card.platform && is_same_place
    }

    /// The same card on its best platform, which may be this one.
    pub(super) fn at_its_best<'a>(&'a self, all: &'a [Self]) -> &'a Self {
        let can_run = |info: &&Self| matches!(info.left_out, None | Some(LeftOut::SameAs(_)));
        let listings = all.iter().filter(|other| other.number == self.number || self.is_same_card(other));
        let merit = |info: &&Self| (info.card.has_makers_driver, info.card.version, Reverse(info.number));
        listings.filter(can_run).max_by_key(merit).unwrap_or(self)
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

/// There is a standard way to ask, and an older one for each of two makers.
fn pci_bus(device: &Device) -> Option<u8> {
    let byte = |query, at: usize| device.get_data(query).ok()?.get(at).copied();
    device.extensions().ok()?.split_whitespace().find_map(|extension| match extension {
        "cl_khr_pci_bus_info" => byte(CL_DEVICE_PCI_BUS_INFO_KHR, 4),
        "cl_nv_device_attribute_query" => byte(CL_DEVICE_PCI_BUS_ID_NV, 0),
        "cl_amd_device_attribute_query" => byte(CL_DEVICE_TOPOLOGY_AMD, 21),
        _ => None,
    })
}

/// Gives devices their numbers, and leaves out all but the best listing of each card.
pub(super) fn arrange(mut all: Vec<DeviceInfo>) -> Vec<DeviceInfo> {
    for number in 0..all.len() {
        let own = &all[number];
        let peers =
            all[..number].iter().filter(|other| other.card.platform == own.card.platform && other.is_gpu == own.is_gpu);
        let (index, nth) = (peers.clone().count(), peers.filter(|other| other.make() == own.make()).count());
        let own = &mut all[number];
        (own.number, own.index_in_platform, own.card.nth) = (number, index, nth);
    }
    for number in 0..all.len() {
        let best = all[number].at_its_best(&all).number;
        if best != number {
            all[number].left_out.get_or_insert(LeftOut::SameAs(best));
        }
    }
    all
}

impl fmt::Display for DeviceInfo {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let class = if self.is_gpu { "GPU" } else { "not a GPU" };
        write!(out, "{} ({class}; {}, driver {})", self.name, self.platform, self.driver)
    }
}

/// Every device that answers. One broken platform does not hide the others.
pub fn list_devices() -> Result<Vec<DeviceInfo>, Fault> {
    // PoCL shows half-made devices to a second thread while the first is starting it.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = lock(&TURN);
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
    for (number, platform) in platforms.into_iter().enumerate() {
        let ids =
            check("clGetDeviceIDs", platform.get_devices(CL_DEVICE_TYPE_ALL)).map_err(|fault| failure = Some(fault));
        for id in ids.unwrap_or_default() {
            match DeviceInfo::query(&platform, Device::new(id)) {
                Ok(info) => all.push(DeviceInfo { card: Card { platform: number, ..info.card }, ..info }),
                Err(fault) => failure = Some(fault),
            }
        }
    }
    if all.is_empty() {
        return Err(failure.unwrap_or(Fault::NoDevice("no OpenCL driver has a device".into())));
    }
    Ok(arrange(all))
}
