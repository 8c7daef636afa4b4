//! Checks that a result is whole, and that its signals can be from its unit.

use super::result::{ResultFile, SignalBlock};
use crate::science::Kind;

/// A summary of a valid result, or the flaw of another.
pub fn validate(result: &ResultFile) -> Result<String, String> {
    let setting = |name: &str| {
        result.header_number(&format!("group_info/{name}")).ok_or_else(|| format!("the header lacks {name}"))
    };
    let reported = result.blocks.iter().filter(|block| !block.best).count();
    let most = setting("analysis_cfg/max_signals")? as usize;
    let bests = |kind| result.blocks.iter().filter(|block| block.best && block.kind == kind).count();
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
    let flaw = |block: &SignalBlock| {
        let (fft_len, seconds) = (block.get("fft_len") as u64, (block.get("time") - start) * 86_400.0);
        [
            (block.get("peak_power") > 0.0 && block.get("mean_power") > 0.0, "its power is not above 0"),
            (fft_len.is_power_of_two() && fft_len & lengths != 0, "its fft_len is not one of the unit's"),
            ((-1.0..samples / rate + 1.0).contains(&seconds), "its time lies outside the unit"),
            ((block.get("freq") - base).abs() <= rate, "its frequency lies outside the band"),
        ]
        .into_iter()
        .find_map(|(holds, flaw)| (!holds && !block.is_placeholder()).then_some(flaw))
    };
    if let Some((number, block, flaw)) =
        (1..).zip(&result.blocks).find_map(|(number, block)| Some((number, block, flaw(block)?)))
    {
        return Err(format!("signal {number} (<{}>): {flaw}", block.tag()));
    }
    Ok(format!("{reported} signals{}", if reported == most { " (overflow)" } else { "" }))
}
