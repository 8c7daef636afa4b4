//! Recognises a file's format by its first bytes, and failing that by its name.
//!
//! It also knows some formats that are not read, so that it can say what such a file is, and never takes one for raw
//! samples.

use std::io::Read;
use std::path::Path;

use regex_lite::Regex;

use super::opening::Opening;
use super::options::{FileFormat, Format};
use super::{dada, filterbank, guppi, raw, sdriq, sigmf, vdif, wav};
use crate::error::{Error, OptionName};
use crate::system::files;
use crate::text;

const HEAD_BYTES: u64 = 4096;

/// The first bytes of formats that are not read, each with the message that refuses it.
const UNREAD_BY_MAGIC: [(&[u8], &str); 12] = [
    (b"ZIQ_", "it is compressed by SatDump (ZIQ), which is not read; have SatDump convert it to cs16 or cf32"),
    (b"\xED\xDE\xAD\xAB", "it is a Mark 5B recording, which is not read"),
    (b"\x1F\x8B\x08", "it is compressed with gzip; unpack it first"),
    (b"\xFD7zXZ\0", "it is compressed with xz; unpack it first"),
    (b"\x28\xB5\x2F\xFD", "it is compressed with zstd; unpack it first"),
    (b"PK\x03\x04", "it is a zip archive; unpack it first"),
    (b"fLaC", "it is FLAC, which is not read; `flac -d` makes a WAV file of it"),
    (b"OggS", "it is lossy audio (Ogg), which keeps no faint signal"),
    (b"\x93NUMPY", "it is a NumPy array, which is not read"),
    (b"SIMPLE  =", "it is a FITS file, which is not read"),
    (b"version https://git-lfs", "it is only a Git LFS pointer to the recording"),
    (b"<workunit", "it is a work unit, not a recording"),
];

const POWER_TABLE: &str = "it is a table of powers from rtl_power or hackrf_sweep, which is not read: \
    its sweeps are too coarse and too far apart to show a drift; record samples instead";

const GSB: &str = "it is part of a GSB recording, which is not read";

/// The extensions of formats that are not read, each with the message that refuses it.
const UNREAD_BY_EXTENSION: [(&str, &str); 6] = [
    (".timestamp", GSB),
    (".m4", "it is a Mark 4 recording, which is not read"),
    (".m5b", "it is a Mark 5B recording, which is not read"),
    (".mp3", "it is lossy audio (MP3), which keeps no faint signal"),
    (".wu", "it is a work unit, not a recording"),
    (".sah", "it is a work unit or a result, not a recording"),
];

fn by_content(head: &[u8]) -> Option<FileFormat> {
    type Test = fn(&[u8]) -> bool;
    let tests: [(Test, _); 7] = [
        (wav::is_header, FileFormat::Wav),
        (filterbank::is_sigproc, FileFormat::Sigproc),
        (filterbank::is_hdf5, FileFormat::Hdf5),
        (sigmf::archive::is_header, FileFormat::Sigmf),
        (sdriq::is_header, FileFormat::Sdriq),
        (guppi::is_card, FileFormat::Guppi),
        (dada::is_header, FileFormat::Dada),
    ];
    tests.into_iter().find(|(test, _)| test(head)).map(|(_, layout)| layout)
}

/// Each line of rtl_power's and hackrf_sweep's tables starts with a date, a time and three frequencies.
fn is_power_table(head: &[u8]) -> bool {
    let line = Regex::new(r#"^\W*[\d./-]{8,10}"?[,;\t] *"?\d+:\d\d:[\d.]+(?:"?[,;\t] *"?[\d.]+){3}"#);
    line.is_ok_and(|line| line.is_match(&text::decode(head)))
}

fn is_text(head: &[u8]) -> bool {
    head.contains(&b'\n') && head.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace())
}

fn by_name(name: &str) -> Option<FileFormat> {
    let extension = name.rsplit_once('.')?.1;
    let usual = match extension {
        "rf64" | "wave" => "wav",
        "hdf5" => "h5",
        _ => extension,
    };
    FileFormat::from_word(usual).or_else(|| raw::encoding_of(name).map(FileFormat::Raw))
}

/// The reason to refuse a file whose first bytes are those of a format that is not read.
fn refusal_by_content(head: &[u8]) -> Option<&'static str> {
    let by_magic = UNREAD_BY_MAGIC.iter().find(|(magic, _)| head.starts_with(magic)).map(|&(_, cause)| cause);
    by_magic.or(is_power_table(head).then_some(POWER_TABLE))
}

/// The reason to refuse a file whose name, in lower case, is that of a format that is not read.
fn refusal_by_name(name: &str) -> Option<&'static str> {
    let by_extension = UNREAD_BY_EXTENSION.iter().find(|(ending, _)| name.ends_with(ending)).map(|&(_, cause)| cause);
    let is_gsb = name.contains("gsb") && name.ends_with(".dat");
    by_extension.or(is_gsb.then_some(GSB))
}

/// Whether a file's name or its first bytes are those of a format that is read.
pub fn looks_like_recording(path: &Path) -> bool {
    let name = files::name_of(path).to_lowercase();
    let has_known_head = || {
        let mut head = Vec::new();
        let was_read = files::open(path).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head)).is_ok();
        // Any tar archive starts as a SigMF archive does.
        was_read && by_content(&head).is_some_and(|format| format != FileFormat::Sigmf)
    };
    sigmf::is_named(path) || name.ends_with(".raw") || by_name(&name).is_some() || has_known_head()
}

/// Decides the file's format from the user's option, the file's first bytes and its name.
pub fn layout(opening: &mut Opening) -> Result<FileFormat, Error> {
    let path = opening.path;
    let given = opening.options.format.map(|Format(layout)| layout);
    let is_sigmf = sigmf::is_named(path) || !path.exists() && sigmf::meta_path(path).exists();
    if given.is_none_or(|given| given == FileFormat::Sigmf) && is_sigmf {
        return Ok(FileFormat::Sigmf);
    }

    let (file, size) = opening.open_data(path)?;
    let mut head = Vec::new();
    (&file).take(HEAD_BYTES).read_to_end(&mut head).map_err(Error::reading(path))?;
    if size == 0 {
        return Err(opening.refuse("it is empty, and holds no samples"));
    }
    let name = files::name_of(path).to_lowercase();
    let found = by_content(&head);
    let has_only_name = found.is_none() && given.is_none();
    if let Some(cause) = refusal_by_content(&head).or(refusal_by_name(&name).filter(|_| has_only_name)) {
        return Err(opening.refuse(cause));
    }

    let found = found.or_else(|| vdif::is_start_of(&file).then_some(FileFormat::Vdif));
    match (given.or(by_name(&name)), found) {
        (Some(wanted), Some(found)) if wanted != found => resolve_conflict(opening, wanted, found),
        (_, Some(found)) => Ok(found),
        // A sound file of these formats may lack any mark by which it could be recognised.
        (
            Some(
                wanted @ (FileFormat::Raw(_)
                | FileFormat::Sdriq
                | FileFormat::Vdif
                | FileFormat::Dada
                | FileFormat::Sigmf),
            ),
            None,
        ) => Ok(wanted),
        (Some(wanted), None) => Err(opening.refuse(format!("it does not start as a {} file does", wanted.name()))),
        (None, None) if is_text(&head) => Err(opening.refuse("it is text, and not a recording")),
        (None, None) => Err(opening.ask_for(OptionName::Format, "its name does not tell the sample type")),
    }
}

/// Decides between the format that the content shows and another that the name or the user wants. The content wins over
/// a name. A user may insist on raw samples, but only where that misreads nothing more than a short header.
fn resolve_conflict(opening: &mut Opening, wanted: FileFormat, found: FileFormat) -> Result<FileFormat, Error> {
    let name = found.name();
    if opening.options.format.is_none() {
        opening.warn(format!("whatever its name says, it is a {name} file, and is read as one"), None);
        Ok(found)
    } else if matches!((wanted, found), (FileFormat::Raw(_), FileFormat::Wav | FileFormat::Sdriq)) {
        opening
            .warn(format!("it is a {name} file, but is read as raw samples, header and all"), Some(OptionName::Format));
        Ok(wanted)
    } else {
        Err(opening.refuse(format!("it is a {name} file, which needs no format and cannot be read as another")))
    }
}
