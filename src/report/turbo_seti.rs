//! Writes hits as the `.dat` table of turboSETI, so that its `find_event` and `plot_event` can read them.

use std::io::{self, Write};

use super::page::line_leaders;
use crate::input::Recording;
use crate::model::SkyPosition;
use crate::model::{Hit, HitKind, Note};
use crate::text::printable;

const COLUMNS: [&str; 12] = [
    "Top_Hit_#",
    "Drift_Rate",
    "SNR",
    "Uncorrected_Frequency",
    "Corrected_Frequency",
    "Index",
    "freq_start",
    "freq_end",
    "SEFD",
    "SEFD_freq",
    "Coarse_Channel_Number",
    "Full_number_of_hits",
];

/// Writes a row for each narrowband line. Frequencies are in MHz, at the recording's start. The corrected one is
/// barycentric if that is known, and otherwise as it was received.
///
/// Rows are numbered by channel, since `find_event` drops a row whose number another event has in any scan.
pub fn write(out: &mut dyn Write, recording: &Recording, max_drift: f64, hits: &[Hit]) -> io::Result<()> {
    let is_line = |hit: &&Hit| hit.kind != HitKind::Autocorr && hit.note != Some(Note::Wideband);
    let lines = Vec::from_iter(line_leaders(hits).into_iter().map(|index| &hits[index]).filter(is_line));
    let filterbank = recording.filterbank();
    let bin_hz = match filterbank {
        Some(filterbank) => filterbank.step_hz,
        None => lines.first().map_or(1.0, |hit| hit.bin_width_hz),
    };
    write_header(out, recording, bin_hz, max_drift)?;

    let mut group_sizes = vec![0; hits.len() + 1];
    for hit in hits {
        group_sizes[hit.group.unwrap_or(0)] += 1;
    }
    let duration_s = recording.duration_s();
    let fine_per_coarse = filterbank.and_then(|filterbank| filterbank.coarse).unwrap_or(usize::MAX);
    for hit in &lines {
        let start_mhz = hit.frequency_at(0.0) / 1e6;
        let end_mhz = hit.frequency_at(duration_s) / 1e6;
        let barycentric = hit.barycentric_hz().zip(hit.barycentric_drift_hz_per_s());
        let corrected_mhz = barycentric.map_or(start_mhz, |(hz, drift)| (hz - drift * hit.time_s) / 1e6);
        let channel = match filterbank {
            Some(filterbank) => filterbank.channel_at(start_mhz * 1e6),
            None => (start_mhz * 1e6 - recording.band().start) / bin_hz,
        };
        let channel = channel.round() as usize;
        let fine_channel = channel % fine_per_coarse;
        let coarse_channel = channel / fine_per_coarse;
        write!(out, "{:06}\t{:10.6}\t{:10.6}\t", channel + 1, hit.drift_hz_per_s, linear_snr(hit))?;
        write!(out, "{start_mhz:14.6}\t{corrected_mhz:14.6}\t{fine_channel}\t{start_mhz:14.6}\t{end_mhz:14.6}\t")?;
        writeln!(out, "0.0\t      0.000000\t{coarse_channel}\t{}\t", group_sizes[hit.group.unwrap_or(0)])?;
    }
    Ok(())
}

/// The summed power in standard deviations of the noise, as turboSETI gives it. A hit that was not measured as a tone
/// gets that of its spectra, as if they had one polarisation.
fn linear_snr(hit: &Hit) -> f64 {
    let spectra = (hit.footprint.span_s * hit.bin_width_hz).max(1.0);
    hit.footprint.snr.map_or((hit.power - 1.0) * spectra.sqrt(), f64::from)
}

/// Writes exactly nine lines, because turboSETI's readers count them. They also cut the lines at colons and tabs.
fn write_header(out: &mut dyn Write, recording: &Recording, bin_hz: f64, max_drift: f64) -> io::Result<()> {
    let without_colons = |text: &str| printable(text).replace(':', "_");
    let banner = format!("# {0} o {0}", "-".repeat(26));
    let rule = format!("# {}", "-".repeat(26));
    writeln!(out, "{banner}\n# File ID: {} \n{banner}", without_colons(&recording.name()))?;
    writeln!(
        out,
        "# Source:{}",
        without_colons(recording.metadata.observation.target.as_deref().unwrap_or("unknown"))
    )?;

    let mjd = recording.observation().mjd_at(0.0).unwrap_or(0.0);
    let SkyPosition { ra_hours, dec_degrees } = recording.metadata.observation.pointing.unwrap_or_default();
    writeln!(out, "# MJD: {mjd:18.12}\tRA: {}\tDEC: {}", sexagesimal(ra_hours, 'h'), sexagesimal(dec_degrees, 'd'))?;

    let spectrum_s = recording.filterbank().map_or(1.0 / bin_hz, |filterbank| filterbank.spectrum_s);
    write!(out, "# DELTAT: {spectrum_s:10.6}\tDELTAF(Hz): {bin_hz:10.6}\t")?;
    writeln!(out, "max_drift_rate: {max_drift:10.6}\tobs_length: {:10.6}", recording.duration_s())?;
    writeln!(out, "{rule}\n# {} \t\n{rule}", COLUMNS.join(" \t"))
}

/// Formats hours or degrees with minutes and seconds, such as `17h10m03.984s`.
fn sexagesimal(value: f64, unit: char) -> String {
    let sign = if value < 0.0 { "-" } else { "" };
    let milliseconds = (value.abs() * 3.6e6).round() as u64;
    let whole = milliseconds / 3_600_000;
    let minutes = milliseconds / 60_000 % 60;
    format!("{sign}{whole}{unit}{minutes:02}m{:06.3}s", (milliseconds % 60_000) as f64 / 1e3)
}
