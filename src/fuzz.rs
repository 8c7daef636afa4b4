//! What must hold of each parser for any bytes. The fuzzers in `tools/fuzz` call these, and so do
//! the property tests.

use crate::boinc::init_data::InitData;
use crate::format::compare::{Verdict, compare};
use crate::format::result::ResultFile;
use crate::format::saved::{CheckpointV1, Saved};
use crate::format::unit::WorkUnit;
use crate::science::Ledger;

/// A unit is refused in one line, or it reads back as it is written and its plan lies within its samples.
pub fn unit(bytes: &[u8]) {
    let unit = match WorkUnit::parse(bytes) {
        Ok(unit) => unit,
        Err(error) => return assert!(!error.to_string().contains('\n')),
    };
    let mut written = Vec::new();
    unit.write(&mut written).expect("a vector takes any bytes");
    let again = WorkUnit::parse(&written).expect("a written unit is sound");
    assert_eq!((&again.observation, &again.spec.settings), (&unit.observation, &unit.spec.settings));
    assert!(again.samples() == unit.samples());
    for length in &unit.spec.plan.lengths {
        assert_eq!(length.fft_len * length.spectra, unit.observation.samples);
        assert!(length.segments.get(length.segments.count.saturating_sub(1)).end <= length.spectra);
    }
}

/// A result is refused, or it matches itself.
pub fn result(bytes: &[u8]) {
    if let Ok(result) = ResultFile::parse(bytes) {
        assert_eq!(compare(&result, &result).verdict, Verdict::Strong(100.0));
    }
}

/// A checkpoint's body is refused, or it comes back the same from a save.
pub fn checkpoint(bytes: &[u8]) {
    assert!(CheckpointV1::decode(&[0; 32], bytes).is_err(), "a checkpoint opened for the wrong owner");
    // No mutation keeps the checksum right, so the body's parser is also fed directly.
    if let Ok(saved) = postcard::from_bytes::<CheckpointV1>(bytes.get(57..).unwrap_or(bytes)) {
        let encode = |saved: &CheckpointV1| saved.encode(&[0; 32]).expect("a vector takes any bytes");
        let before = encode(&saved);
        assert_eq!(encode(&CheckpointV1::from(&Ledger::from(saved))), before);
    }
}

/// Whatever `init_data.xml` holds, the values taken from it are usable.
pub fn init_data(bytes: &[u8]) {
    let data = InitData::parse(bytes).unwrap_or_default();
    assert!(data.cpu_seconds >= 0.0 && data.cpus.is_none_or(|cpus| cpus > 0.0 && cpus.is_finite()));
}
