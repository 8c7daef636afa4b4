//! Entry points for the fuzzers in `tools/fuzz`. No other build has this module.

use crate::boinc::init_data::InitData;
use crate::format::result::ResultFile;
use crate::format::unit::WorkUnit;
use crate::format::{checkpoint, compare};
use crate::science::Ledger;

pub fn unit(bytes: &[u8]) {
    if let Ok(unit) = WorkUnit::parse(bytes) {
        assert_eq!(unit.samples().len(), unit.observation.samples);
    }
}

pub fn result(bytes: &[u8]) {
    if let Ok(result) = ResultFile::parse(bytes) {
        compare::compare(&result, &result);
    }
}

pub fn checkpoint(bytes: &[u8]) {
    let _ = checkpoint::decode::<Ledger>(&[0; 32], bytes);
    // No mutation keeps the checksum right, so the body's parser is also fed directly.
    let _ = postcard::from_bytes::<Ledger>(bytes.get(57..).unwrap_or(bytes));
}

pub fn init_data(bytes: &[u8]) {
    InitData::parse(bytes);
}
