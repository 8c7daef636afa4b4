//! Reads a filterbank in HDF5, as blimpy and rawspec write it.
//!
//! The powers are the dataset `data`, by time, IF and channel, usually in compressed chunks. Its attributes are
//! SIGPROC's header keys, except that `src_raj` is in hours and `src_dej` in degrees.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use rust_hdf5::format::messages::filter;
use rust_hdf5::{DatatypeMessage, Filter, H5Dataset, H5File, Hdf5Error};

use super::spectra::{Filterbank, PowerReader};
use crate::error::Error;
use crate::input::cards::Cards;
use crate::input::opening::Opening;
use crate::model::SkyPosition;
use crate::system::Spares;

const KEYS: [&str; 12] = [
    "fch1",
    "foff",
    "tsamp",
    "tstart",
    "src_raj",
    "src_dej",
    "nfpc",
    "source_name",
    "telescope_id",
    "ibeam",
    "barycentric",
    "pulsarcentric",
];

/// A chunk is decompressed whole, so its size has to be limited.
const MOST_CHUNK_BYTES: u64 = 1 << 28;

/// No recording compresses by more than this factor. A header that claims so describes chunks that are not there.
const MOST_COMPRESSION: u64 = 4096;

pub fn is_header(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\x89HDF\r\n\x1A\n")
}

/// The filters that rust-hdf5 can undo with the features that it is built with.
const FILTERS: [u16; 14] = [
    filter::FILTER_DEFLATE,
    filter::FILTER_SHUFFLE,
    filter::FILTER_FLETCHER32,
    filter::FILTER_SZIP,
    filter::FILTER_NBIT,
    filter::FILTER_SCALEOFFSET,
    filter::FILTER_LZF,
    filter::FILTER_BLOSC,
    filter::FILTER_BLOSC2,
    filter::FILTER_LZ4,
    filter::FILTER_BSHUF,
    filter::FILTER_ZSTD,
    filter::FILTER_BITGROOM,
    filter::FILTER_BITROUND,
];

/// The type that powers are read as: `f32`, `f64`, `i64` or `u64`, whichever holds every value of the stored type.
#[derive(Clone, Copy)]
enum LosslessType {
    Single,
    Double,
    Signed,
    Unsigned,
}

impl LosslessType {
    fn of(datatype: &DatatypeMessage) -> Result<Self, String> {
        match *datatype {
            DatatypeMessage::FloatingPoint { size: 4, .. } => Ok(Self::Single),
            DatatypeMessage::FloatingPoint { size: 8, .. } => Ok(Self::Double),
            DatatypeMessage::FloatingPoint { size, .. } => Err(format!(
                "its powers are floats of {} bits, and only those of 32 and 64 are read",
                8 * u64::from(size)
            )),
            DatatypeMessage::FixedPoint { signed: true, .. } => Ok(Self::Signed),
            DatatypeMessage::FixedPoint { signed: false, .. } => Ok(Self::Unsigned),
            _ => Err("its data are neither integers nor floats, as a filterbank's powers are".into()),
        }
    }
}

struct Hdf5Powers {
    path: PathBuf,
    /// A handle serves one read at a time, so each thread that unpacks chunks opens its own.
    spare_handles: Spares<H5Dataset>,
    element: LosslessType,
    chunk_spectra: u64,
    chunk_bytes: usize,
}

/// Words an error of the HDF5 library. It calls the file damaged only if the cause is not a limit of the reader.
fn describe(error: Hdf5Error) -> String {
    match error {
        Hdf5Error::Unsupported(_) | Hdf5Error::TypeMismatch(_) => {
            format!("it uses a feature of HDF5 that is not read: {error}")
        }
        Hdf5Error::DanglingLink { .. } | Hdf5Error::ExternalFileNotFound { .. } => {
            format!("its data lie in another file, which is missing: {error}")
        }
        _ => format!("it is cut off or damaged: {error}"),
    }
}

fn describe_unknown_filter(filter: &Filter) -> String {
    let name = match filter.id {
        filter::FILTER_BZIP2 => "bzip2",
        filter::FILTER_ZFP => "ZFP",
        filter::FILTER_JPEG => "JPEG",
        _ => filter.name.as_deref().unwrap_or("a method without a name"),
    };
    format!("it is compressed with {name:.60} (HDF5 filter {}), which is not read; h5repack can undo that", filter.id)
}

/// An attribute's value as text, whichever type it is stored as.
fn attribute_text(data: &H5Dataset, key: &str) -> Option<String> {
    let attribute = data.attr(key).ok()?;
    let float = || Some(attribute.read_numeric_as::<f64>().ok()?.first()?.to_string());
    let integer = || Some(attribute.read_numeric_as::<i64>().ok()?.first()?.to_string());
    float().or_else(integer).or_else(|| attribute.read_strings_lossy().ok()?.pop())
}

/// Some clusters' file systems have no locks, and the file is only read.
fn open_file(path: &Path) -> Result<H5File, Hdf5Error> {
    H5File::options().no_locking().open(path)
}

pub fn open(opening: &mut Opening) -> Result<Filterbank, Error> {
    let path = opening.path;
    let (_, size) = opening.open_data(path)?;
    let damaged = |error| Error::about(path)(describe(error));
    let file = open_file(path).map_err(damaged)?;
    let data = file.dataset("data").map_err(|error| opening.refuse(format!("it has no filterbank's data: {error}")))?;
    let Ok(shape) = <[u64; 3]>::try_from(data.shape().map_err(damaged)?) else {
        return Err(opening.refuse("its data are not by time, IF and channel, as a filterbank's are"));
    };
    let element = LosslessType::of(&data.datatype().map_err(damaged)?).map_err(Error::about(path))?;
    if let Some(unknown) = data.filters().map_err(damaged)?.iter().find(|filter| !FILTERS.contains(&filter.id)) {
        return Err(opening.refuse(describe_unknown_filter(unknown)));
    }
    let bytes_of = |sizes: &[u64]| sizes.iter().copied().fold(data.element_size() as u64, u64::saturating_mul);
    let chunk = data.chunk_dims().unwrap_or(vec![1]);
    if bytes_of(&chunk) > MOST_CHUNK_BYTES || bytes_of(&shape) / MOST_COMPRESSION > size {
        return Err(opening.refuse(format!("data of {shape:?} in chunks of {chunk:?} make no sense in {size} bytes")));
    }
    let cards = Cards(KEYS.into_iter().filter_map(|key| Some((key.into(), attribute_text(&data, key)?))).collect());
    opening.metadata.observation.pointing = SkyPosition::of(cards.number("src_raj"), cards.number("src_dej"));
    let chunk_spectra = chunk.first().map_or(1, |&count| count.max(1));
    let chunk_bytes = bytes_of(&chunk) as usize;
    // More handles are opened later, when the working directory may be another.
    let path = std::path::absolute(path).map_err(Error::reading(path))?;
    let powers = Hdf5Powers { path, spare_handles: Spares::default(), element, chunk_spectra, chunk_bytes };
    powers.spare_handles.put(data);
    Filterbank::new(opening, &cards, shape, powers)
}

impl PowerReader for Hdf5Powers {
    fn read(&self, spectra: Range<u64>, product: u64, channels: Range<usize>, out: &mut [f32]) -> io::Result<()> {
        let starts = [spectra.start, product, channels.start as u64];
        let counts = [spectra.end - spectra.start, 1, channels.len() as u64];
        let handle = self.spare_handles.take().map_or_else(|| open_file(&self.path)?.dataset("data"), Ok);
        let data = handle.map_err(|error| io::Error::other(describe(error)))?;
        let read = match self.element {
            LosslessType::Single => {
                data.read_numeric_slice_as(&starts, &counts).map(|powers| out.copy_from_slice(&powers))
            }
            LosslessType::Double => {
                data.read_numeric_slice_as(&starts, &counts).map(narrow(out, |power: f64| power as f32))
            }
            LosslessType::Signed => {
                data.read_numeric_slice_as(&starts, &counts).map(narrow(out, |power: i64| power as f32))
            }
            LosslessType::Unsigned => {
                data.read_numeric_slice_as(&starts, &counts).map(narrow(out, |power: u64| power as f32))
            }
        };
        self.spare_handles.put(data);
        read.map_err(|error| io::Error::other(describe(error)))
    }

    fn grain(&self) -> (u64, usize) {
        (self.chunk_spectra, 4 * self.chunk_bytes)
    }
}

/// Returns a function that converts wider values to `f32`, and stores them in `out`.
fn narrow<Wide>(out: &mut [f32], convert: impl Fn(Wide) -> f32) -> impl FnOnce(Vec<Wide>) {
    move |values| out.iter_mut().zip(values).for_each(|(out, value)| *out = convert(value))
}
