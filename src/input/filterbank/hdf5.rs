//! A filterbank in HDF5: the dataset `data`, by time, IF and channel, with SIGPROC's keys as attributes.

use std::io;
use std::ops::Range;

use rust_hdf5::{H5Dataset, H5File};

use super::spectra::{Filterbank, Powers};
use crate::error::Error;
use crate::input::cards::Cards;
use crate::input::opening::Opening;

const KEYS: [&str; 8] = ["fch1", "foff", "tsamp", "tstart", "src_raj", "src_dej", "nfpc", "source_name"];

/// A chunk is unpacked whole.
const CHUNK_BYTES: u64 = 1 << 28;

/// No recording packs so well. A header that claims it describes chunks that are not there.
const MOST_PACKING: u64 = 4096;

pub fn is_header(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\x89HDF\r\n\x1A\n")
}

struct Dataset {
    data: H5Dataset,
    chunk_spectra: u64,
    chunk_bytes: usize,
}

fn text_of(data: &H5Dataset, key: &str) -> Option<String> {
    let attribute = data.attr(key).ok()?;
    let float = || Some(attribute.read_numeric_as::<f64>().ok()?.first()?.to_string());
    let integer = || Some(attribute.read_numeric_as::<i64>().ok()?.first()?.to_string());
    float().or_else(integer).or_else(|| attribute.read_strings_lossy().ok()?.pop())
}

pub fn open(opening: &mut Opening) -> Result<Filterbank, Error> {
    let (path, size) = (opening.path, opening.data(opening.path)?.1);
    let damaged = |error| Error::about(path)(format!("it is cut off or damaged: {error}"));
    let file = H5File::open(path).map_err(damaged)?;
    let data = file.dataset("data").map_err(|error| opening.refuse(format!("it has no filterbank's data: {error}")))?;
    let Ok(shape) = <[u64; 3]>::try_from(data.shape().map_err(damaged)?) else {
        return Err(opening.refuse("its data are not by time, IF and channel, as a filterbank's are"));
    };
    let bytes_of = |sizes: &[u64]| sizes.iter().copied().fold(data.element_size() as u64, u64::saturating_mul);
    let chunk = data.chunk_dims().unwrap_or(vec![1]);
    if bytes_of(&chunk) > CHUNK_BYTES || bytes_of(&shape) / MOST_PACKING > size {
        return Err(opening.refuse(format!("data of {shape:?} in chunks of {chunk:?} make no sense in {size} bytes")));
    }
    let cards = Cards(KEYS.into_iter().filter_map(|key| Some((key.into(), text_of(&data, key)?))).collect());
    opening.metadata.pointing = cards.number("src_raj").zip(cards.number("src_dej"));
    let (chunk_spectra, chunk_bytes) = (chunk.first().map_or(1, |&count| count.max(1)), bytes_of(&chunk) as usize);
    Filterbank::new(opening, &cards, shape, Dataset { data, chunk_spectra, chunk_bytes })
}

impl Powers for Dataset {
    fn read(&self, spectra: Range<u64>, product: u64, channels: Range<usize>, out: &mut [f32]) -> io::Result<()> {
        let starts = [spectra.start, product, channels.start as u64];
        let counts = [spectra.end - spectra.start, 1, channels.len() as u64];
        let (data, failed) = (&self.data, |error| io::Error::other(format!("it is cut off or damaged: {error}")));
        if data.element_size() == size_of::<f32>() {
            out.copy_from_slice(&data.read_numeric_slice_as(&starts, &counts).map_err(failed)?);
            return Ok(());
        }
        let whole =
            || data.read_numeric_slice_as::<i32>(&starts, &counts).map(|own| own.into_iter().map(f64::from).collect());
        let values: Vec<f64> = data.read_numeric_slice_as(&starts, &counts).or_else(|_| whole()).map_err(failed)?;
        out.iter_mut().zip(values).for_each(|(out, value)| *out = value as f32);
        Ok(())
    }

    fn grain(&self) -> (u64, usize) {
        (self.chunk_spectra, 4 * self.chunk_bytes)
    }
}
