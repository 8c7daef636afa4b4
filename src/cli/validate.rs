//! `multibeam validate`.

use std::path::PathBuf;

use super::{Outcome, about, say};
use crate::format::result::{Record, ResultFile};
use crate::science::Kind;

/// Exit codes: 0 valid, 1 invalid, 3 unreadable (which a BOINC validator tries again).
#[derive(clap::Args)]
pub struct Arguments {
    /// A result file
    result: PathBuf,
}

pub fn main(arguments: &Arguments) -> Outcome {
    let path = &arguments.result;
    let result = match ResultFile::read(path) {
        Err(crate::format::result::ResultError::Read(error)) if error.kind() != std::io::ErrorKind::FileTooLarge => {
            about(path)(format!("cannot read: {error}")).log();
            return Ok(3);
        }
        other => other.map_err(about(path))?,
    };
    let summary = check(&result).map_err(about(path))?;
    say!("{}: valid, {summary}", path.display());
    Ok(0)
}

fn check(result: &ResultFile) -> Result<String, String> {
    let setting = |name: &str| {
        result.header_number(&format!("group_info/{name}")).ok_or_else(|| format!("the header lacks {name}"))
    };
    let reported = result.records.iter().filter(|record| !record.best).count();
    let most = setting("analysis_cfg/max_signals")? as usize;
    let bests = |kind| result.records.iter().filter(|record| record.best && record.kind == kind).count();
    if reported > most {
        return Err(format!("{reported} signals exceed max_signals ({most})"));
    }
    if reported < most && !(result.closed && bests(Kind::Gaussian) > 0) {
        return Err("truncated: it has neither an overflow nor its best signals and </result>".into());
    }
    if let Some(kind) = Kind::ALL.into_iter().find(|&kind| bests(kind) > 1) {
        return Err(format!("it has more than one best_{}", kind.name()));
    }

    let (start, samples) = (setting("data_desc/time_recorded_jd")?, setting("data_desc/nsamples")?);
    let rate = result.header_number("subband_desc/sample_rate").ok_or("the header lacks sample_rate")?;
    let base = result.header_number("subband_desc/base").ok_or("the header lacks base")?;
    let lengths = setting("analysis_cfg/analysis_fft_lengths")? as u64;
    let flaw = |record: &Record| {
        let (fft_len, seconds) = (record.get("fft_len") as u64, (record.get("time") - start) * 86_400.0);
        [
            (record.get("peak_power") > 0.0 && record.get("mean_power") > 0.0, "its power is not above 0"),
            (fft_len.is_power_of_two() && fft_len & lengths != 0, "its fft_len is not one of the unit's"),
            ((-1.0..samples / rate + 1.0).contains(&seconds), "its time lies outside the unit"),
            ((record.get("freq") - base).abs() <= rate, "its frequency lies outside the band"),
        ]
        .into_iter()
        .find_map(|(holds, flaw)| (!holds && !record.is_placeholder()).then_some(flaw))
    };
    if let Some((number, record, flaw)) =
        (1..).zip(&result.records).find_map(|(number, record)| Some((number, record, flaw(record)?)))
    {
        return Err(format!("signal {number} (<{}>): {flaw}", record.tag()));
    }
    Ok(format!("{reported} signals{}", if reported == most { " (overflow)" } else { "" }))
}
