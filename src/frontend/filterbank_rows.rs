//! Reads a part of a filterbank file into an image. If it has very many spectra, neighbouring ones are averaged into
//! each row, which bounds the memory and the time that the search takes.

use std::io;
use std::ops::Range;

use rayon::prelude::*;

use crate::cancel::CancelToken;
use crate::input::Filterbank;
use crate::science::filterbank::Image;

const MOST_ROWS: u64 = 512;

/// One read takes about this many powers, so that they stay in the cache. It takes more if the file stores more
/// spectra together.
const POWERS_PER_READ: usize = 1 << 18;

/// The number of rows that some spectra are averaged into.
pub fn rows_for(spectra: u64) -> usize {
    spectra.div_ceil(spectra.div_ceil(MOST_ROWS)) as usize
}

/// Replaces the content of `image`, and reuses its memory. After a cancellation that content means nothing. With several
/// `readers`, call it within a thread pool.
pub fn read_rows(
    source: &Filterbank,
    spectra: &Range<u64>,
    rows: usize,
    channels: Range<usize>,
    readers: usize,
    image: &mut Image,
    cancel: &CancelToken,
) -> io::Result<()> {
    let width = channels.len();
    image.channels = width;
    image.values.resize(rows * width, 0.0);
    let reader = RowReader { source, spectra, rows, channels, cancel };
    if readers == 1 {
        return reader.read(0, &mut image.values);
    }
    // What a file stores together is unpacked together, so it goes to one reader.
    let rows_stored_together = (source.grain().0 * rows as u64).div_ceil(spectra.end - spectra.start) as usize;
    let rows_per_reader = rows.div_ceil(readers).next_multiple_of(rows_stored_together);
    let parts = image.values.par_chunks_mut(rows_per_reader * width).enumerate();
    parts.try_for_each(|(index, values)| reader.read(index * rows_per_reader, values))
}

struct RowReader<'a> {
    source: &'a Filterbank,
    spectra: &'a Range<u64>,
    rows: usize,
    channels: Range<usize>,
    cancel: &'a CancelToken,
}

impl RowReader<'_> {
    /// Fills some whole rows from `first_row` on.
    fn read(&self, first_row: usize, values: &mut [f32]) -> io::Result<()> {
        let Self { source, spectra, rows, ref channels, cancel } = *self;
        let width = channels.len();
        let spectrum_count = u128::from(spectra.end - spectra.start);
        let is_averaged = spectrum_count != rows as u128;
        let (stored_together, _) = source.grain();
        let spectra_per_read =
            ((POWERS_PER_READ / width).min(rows) as u64).max(1).next_multiple_of(stored_together.min(rows as u64));
        let row_of =
            |spectrum: u64| (u128::from(spectrum - spectra.start) * rows as u128 / spectrum_count) as usize - first_row;
        let start_of = |row: usize| spectra.start + (row as u128 * spectrum_count).div_ceil(rows as u128) as u64;
        let own_spectra = start_of(first_row)..start_of(first_row + values.len() / width);

        if is_averaged {
            values.fill(0.0);
        }
        let mut spectra_in_row = vec![0u32; values.len() / width];
        let mut buffer = Vec::new();
        for first in own_spectra.clone().step_by(spectra_per_read as usize).take_while(|_| cancel.check().is_ok()) {
            let end = own_spectra.end.min(first + spectra_per_read);
            if !is_averaged {
                source.read(first..end, channels.clone(), &mut values[row_of(first) * width..row_of(end) * width])?;
                continue;
            }
            buffer.resize((end - first) as usize * width, 0.0);
            source.read(first..end, channels.clone(), &mut buffer)?;
            for (row, powers) in (first..end).map(row_of).zip(buffer.chunks(width)) {
                // Each row is kept as a running mean.
                spectra_in_row[row] += 1;
                let weight = 1.0 / spectra_in_row[row] as f32;
                values[row * width..]
                    .iter_mut()
                    .zip(powers)
                    .for_each(|(mean, power)| *mean += weight * (power - *mean));
            }
        }
        Ok(())
    }
}
