//! Lists the OpenCL devices of all platforms, and marks those that should not be used.
//!
//! A *platform* is one installed driver. Several may list the same graphics card, and only its best listing is used.

use std::cmp::Reverse;
use std::fmt;
use std::sync::Mutex;

use cl3::ext::{CL_DEVICE_PCI_BUS_ID_NV, CL_DEVICE_PCI_BUS_INFO_KHR, CL_DEVICE_TOPOLOGY_AMD};
use opencl3::device::{
    CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_GPU, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, CL_FP_DENORM, CL_FP_ROUND_TO_NEAREST,
    Device,
};
use opencl3::platform::{Platform, get_platforms};

use super::api::check;
use crate::screen::Fault;
use crate::system::lock;

const EXACT_FLOATS: u64 = CL_FP_DENORM | CL_FP_ROUND_TO_NEAREST | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;

#[derive(Clone, Debug)]
pub struct DeviceInfo {
    pub(super) device: Device,
    /// The device's index in the list of all platforms' devices.
    pub number: usize,
    pub name: String,
    pub vendor: String,
    pub platform: String,
    pub driver: String,
    pub is_gpu: bool,
    /// A GPU's index among its platform's GPUs, or another device's among those that are not GPUs.
    pub index_in_platform: usize,
    pub shares_host_memory: bool,
    /// Whether it keeps subnormal floats, and can round every quotient and root correctly, as processors do.
    pub has_exact_floats: bool,
    pub compute_units: usize,
    pub megahertz: usize,
    /// The bytes of global memory.
    pub memory: usize,
    /// The most bytes in one buffer.
    pub largest_buffer: usize,
    /// The bytes of local memory for one work-group.
    pub local_memory: usize,
    /// The most work-items in one work-group.
    pub largest_group: usize,
    pub left_out: Option<LeftOut>,
    pub(super) card: CardIdentity,
}

/// Why a device is not chosen.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum LeftOut {
    #[error("it has {0}, and the kernels need 1.2")]
    TooOld(String),
    #[error("its driver says that it is not available, or has no compiler")]
    Unavailable,
    /// Such a device can still be asked for by its number.
    #[error("it is the same card as device {0}, which has the better driver")]
    SameAs(usize),
}

/// The facts that tell whether two platforms list the same card, and which of them drives it better.
#[derive(Clone, Debug, Default)]
pub(super) struct CardIdentity {
    pub platform_number: usize,
    pub pci_bus: Option<u8>,
    /// The card's index among its platform's GPUs of the same make.
    pub index_in_make: usize,
    /// Whether the driver comes from the card's own maker.
    pub has_makers_driver: bool,
    pub version: OpenClVersion,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct OpenClVersion {
    major: u32,
    minor: u32,
}

impl OpenClVersion {
    const NEEDED: Self = Self { major: 1, minor: 2 };

    /// Finds the version in such text as `OpenCL C 1.2 PoCL`.
    fn parse(text: &str) -> Option<Self> {
        let (major, minor) = text.split_whitespace().find_map(|word| word.split_once('.'))?;
        Some(Self { major: major.parse().ok()?, minor: minor.parse().ok()? })
    }
}

/// BOINC's name for a vendor, if it is one of the makers that BOINC knows.
fn maker(vendor: &str) -> Option<&'static str> {
    let lower = vendor.to_lowercase();
    if vendor.contains("AMD") || vendor.contains("Advanced Micro Devices") {
        return Some("ATI");
    }
    let known = [("nvidia", "NVIDIA"), ("intel", "intel_gpu"), ("apple", "apple_gpu")];
    known.into_iter().find(|(word, _)| lower.contains(word)).map(|(_, name)| name)
}

impl DeviceInfo {
    /// Asks the driver about a device. Its numbers in the list are left for [`number_devices`] to fill in.
    fn query(platform: &Platform, platform_number: usize, device: Device) -> Result<Self, Fault> {
        const CALL: &str = "clGetDeviceInfo";
        let size = |bytes: u64| usize::try_from(bytes).unwrap_or(usize::MAX);
        let largest_first_dimension = check(CALL, device.max_work_item_sizes())?.first().copied().unwrap_or(1);
        let vendor = check(CALL, device.vendor())?;

        // Both the device and its compiler must be new enough.
        let version_texts = [Some(check(CALL, device.version())?), device.opencl_c_version().ok()];
        let versions: Vec<_> = version_texts.iter().flatten().filter_map(|text| OpenClVersion::parse(text)).collect();
        let is_available = check(CALL, device.available())? && check(CALL, device.compiler_available())?;
        let left_out = match versions.iter().find(|&&version| version < OpenClVersion::NEEDED) {
            Some(OpenClVersion { major, minor }) => Some(LeftOut::TooOld(format!("OpenCL {major}.{minor}"))),
            None if !is_available => Some(LeftOut::Unavailable),
            None => None,
        };

        let card = CardIdentity {
            platform_number,
            pci_bus: pci_bus(&device),
            index_in_make: 0,
            has_makers_driver: maker(&check("clGetPlatformInfo", platform.vendor())?) == maker(&vendor),
            version: versions.first().copied().unwrap_or_default(),
        };
        Ok(Self {
            left_out,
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
            has_exact_floats: device.single_fp_config().is_ok_and(|features| features & EXACT_FLOATS == EXACT_FLOATS),
            compute_units: check(CALL, device.max_compute_units())? as usize,
            megahertz: check(CALL, device.max_clock_frequency())? as usize,
            memory: size(check(CALL, device.global_mem_size())?),
            largest_buffer: size(check(CALL, device.max_mem_alloc_size())?),
            local_memory: size(check(CALL, device.local_mem_size())?),
            largest_group: check(CALL, device.max_work_group_size())?.min(largest_first_dimension),
        })
    }

    pub fn is_usable_gpu(&self) -> bool {
        self.is_gpu && self.left_out.is_none()
    }

    /// The name by which a BOINC client tells a task what kind of device it has been given.
    pub fn make(&self) -> &str {
        maker(&self.vendor).unwrap_or(&self.vendor)
    }

    /// The name that a BOINC client gives this coprocessor in its own files.
    pub fn coprocessor_type(&self) -> &str {
        maker(&self.vendor).unwrap_or(&self.name)
    }

    /// Whether `other` is another platform's listing of the same graphics card.
    fn is_same_card(&self, other: &Self) -> bool {
        let is_same_place = match (self.card.pci_bus, other.card.pci_bus) {
            (Some(bus), Some(other_bus)) => bus == other_bus,
            // Without both buses, the platforms are taken to list the cards of one make in the same order.
            _ => self.card.index_in_make == other.card.index_in_make,
        };
        let are_gpus_of_one_make = self.is_gpu && other.is_gpu && self.make() == other.make();
        are_gpus_of_one_make && self.card.platform_number != other.card.platform_number && is_same_place
    }

    /// The best listing of this card among `all`, which may be this one. The maker's own driver comes first, then the
    /// newest version of OpenCL, and then the first in the list.
    pub(super) fn best_listing<'a>(&'a self, all: &'a [Self]) -> &'a Self {
        all.iter()
            .filter(|listing| listing.number == self.number || self.is_same_card(listing))
            .filter(|listing| matches!(listing.left_out, None | Some(LeftOut::SameAs(_))))
            .max_by_key(|listing| (listing.card.has_makers_driver, listing.card.version, Reverse(listing.number)))
            .unwrap_or(self)
    }

    /// Describes the device's size in one line, for a user.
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

/// The number of the PCI bus that a device is on. There is a standard way to ask, and older ones for NVIDIA and AMD.
/// Each answer has the bus at its own offset.
fn pci_bus(device: &Device) -> Option<u8> {
    let byte = |query, offset: usize| device.get_data(query).ok()?.get(offset).copied();
    device.extensions().ok()?.split_whitespace().find_map(|extension| match extension {
        "cl_khr_pci_bus_info" => byte(CL_DEVICE_PCI_BUS_INFO_KHR, 4),
        "cl_nv_device_attribute_query" => byte(CL_DEVICE_PCI_BUS_ID_NV, 0),
        "cl_amd_device_attribute_query" => byte(CL_DEVICE_TOPOLOGY_AMD, 21),
        _ => None,
    })
}

/// Gives devices their numbers, and leaves out all but the best listing of each card.
pub(super) fn number_devices(mut all: Vec<DeviceInfo>) -> Vec<DeviceInfo> {
    for number in 0..all.len() {
        let device = &all[number];
        let earlier_peers = all[..number]
            .iter()
            .filter(|other| other.card.platform_number == device.card.platform_number && other.is_gpu == device.is_gpu);
        let index_in_platform = earlier_peers.clone().count();
        let index_in_make = earlier_peers.filter(|other| other.make() == device.make()).count();

        let device = &mut all[number];
        device.number = number;
        device.index_in_platform = index_in_platform;
        device.card.index_in_make = index_in_make;
    }
    for number in 0..all.len() {
        let best_number = all[number].best_listing(&all).number;
        if best_number != number {
            all[number].left_out.get_or_insert(LeftOut::SameAs(best_number));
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

/// Lists every device that answers. A broken platform or device is an error only if there is no other.
pub fn list_devices() -> Result<Vec<DeviceInfo>, Fault> {
    // PoCL shows half-made devices to a second thread while the first is starting it.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = lock(&TURN);

    let mut all = Vec::new();
    let mut last_fault = None;
    for (platform_number, platform) in list_platforms()?.into_iter().enumerate() {
        let ids = check("clGetDeviceIDs", platform.get_devices(CL_DEVICE_TYPE_ALL)).unwrap_or_else(|fault| {
            last_fault = Some(fault);
            Vec::new()
        });
        for id in ids {
            match DeviceInfo::query(&platform, platform_number, Device::new(id)) {
                Ok(device) => all.push(device),
                Err(fault) => last_fault = Some(fault),
            }
        }
    }
    if all.is_empty() {
        return Err(last_fault.unwrap_or(Fault::NoDevice("no OpenCL driver has a device".into())));
    }
    Ok(number_devices(all))
}

/// Lists the installed drivers, and says in plain words if OpenCL is missing.
fn list_platforms() -> Result<Vec<Platform>, Fault> {
    check("clGetPlatformIDs", get_platforms()).map_err(|fault| match fault {
        Fault::Call { code: cl3::error_codes::DLOPEN_RUNTIME_LOAD_FAILED, .. } => {
            Fault::NoDevice("no OpenCL library is installed".into())
        }
        Fault::Call { code: cl3::error_codes::CL_PLATFORM_NOT_FOUND_KHR, .. } => {
            Fault::NoDevice("no OpenCL driver is installed".into())
        }
        other => other,
    })
}
