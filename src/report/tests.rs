//! Tests of the tables' columns, of the escaping of names, and of the choice of hits.

use super::gallery::Gallery;
use super::page::{Page, pictured};
use super::tables;
use crate::format::result::ResultFile;
use crate::model::{Hit, HitKind, Note, Origin};
use crate::testing::spike;

fn written(write: impl FnOnce(&mut Vec<u8>) -> std::io::Result<()>) -> String {
    let mut bytes = Vec::new();
    write(&mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

#[test]
fn the_tables_have_the_released_columns_and_digits() {
    let hit = Hit {
        kind: HitKind::Autocorr,
        time_s: 1.0 / 3.0,
        delay_s: Some(0.5),
        note: Some(Note::Best),
        ..spike(1_420_000_000.123_456, -2.0 / 3.0, 31.234_567_89)
    };
    let table = written(|out| tables::write_csv(out, std::slice::from_ref(&hit)));
    let head = "kind,frequency_hz,drift_hz_per_s,time_s,power,fft_len,bin_width_hz,period_s,delay_s,echo_s,note,source";
    let row = "autocorr,1420000000.1235,-0.66666667,0.333333,31.23457,8192,1,,0.5,0.25,best,test";
    assert!(table.starts_with(head) && table.lines().nth(1).unwrap().starts_with(row), "{table}");
    let rows: serde_json::Value = serde_json::from_str(&written(|out| tables::write_json(out, &[hit]))).unwrap();
    assert!(rows[0]["echo_s"] == 0.25 && rows[0]["period_s"].is_null() && rows[0]["fft_len"] == 8192);
}

#[test]
fn a_name_acts_on_no_spreadsheet_page_or_terminal() {
    let name = "=<b>\x1b[2J\u{9b}\n";
    let hits = [Hit { origin: Origin::Unit { name: name.into() }, ..spike(0.0, 0.0, 30.0) }];
    let json = written(|out| tables::write_json(out, &hits));
    let csv = written(|out| tables::write_csv(out, &hits));
    let page = written(|out| {
        let gallery = Gallery::new(&std::env::temp_dir());
        Page { title: name, facts: &[("Name", name.into())], band: None, hits: &hits, id_prefix: "hit-", gallery }
            .write(out)
    });
    assert_eq!(serde_json::from_str::<serde_json::Value>(&json).unwrap()[0]["source"], name);
    assert!(csv.contains(",'=<b>\\u001b[2J\\u009b\\u000a") && !page.contains("<b>") && page.contains("=&lt;b&gt;"));
    assert!([json, csv, page].iter().all(|text| !text.contains(['\x1b', '\u{9b}'])));
}

#[test]
fn the_kinds_take_turns_for_pictures() {
    let mut hits = vec![spike(0.0, 0.0, 30.0); 40];
    (hits[20].kind, hits[39].kind) = (HitKind::Pulse, HitKind::Triplet);
    assert_eq!(pictured(&hits, 12), [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 20, 39]);
}

#[test]
fn a_best_signal_is_a_hit_of_its_own_only_if_it_was_not_reported() {
    let result = ResultFile::parse(include_bytes!("../../workunits/tracking.result.sah")).unwrap();
    let hits = super::hits_of_result(&result).unwrap();
    let bests: Vec<HitKind> = hits.iter().filter(|hit| hit.note == Some(Note::Best)).map(|hit| hit.kind).collect();
    assert_eq!(bests, [HitKind::Spike, HitKind::Autocorr]);
    assert_eq!(hits.len() - bests.len(), result.blocks.iter().filter(|block| !block.best).count());
}
