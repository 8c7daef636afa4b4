//! Checkpoint files: saved work, tied to what it was done on and to no device.

use std::io;
use std::path::Path;

use byteorder::{ByteOrder, LittleEndian};
use sha2::{Digest, Sha256};

use super::file;
use super::unit::Fingerprint;

const MAGIC: &[u8] = b"multibeam checkpoint\n";
const VERSION: u32 = 1;
const FILE_BYTES: u64 = 2 << 30;

#[derive(Debug, thiserror::Error)]
pub enum CheckpointError {
    #[error("cannot be read ({0})")]
    Read(#[from] io::Error),
    #[error("is damaged, or from another application")]
    Unknown,
    #[error("is damaged")]
    Damaged,
    #[error("has format version {0}, which only a newer multibeam reads")]
    Newer(u32),
    #[error("belongs to another work unit")]
    Foreign,
}

/// Any value in a checkpoint's envelope: magic, version, owner, body, checksum.
pub fn encode(owner: &Fingerprint, body: &impl serde::Serialize) -> io::Result<Vec<u8>> {
    let head = [MAGIC, &VERSION.to_le_bytes(), owner].concat();
    let mut bytes = postcard::to_extend(body, head).map_err(io::Error::other)?;
    bytes.extend(Sha256::digest(&bytes));
    Ok(bytes)
}

pub fn decode<T: serde::de::DeserializeOwned>(owner: &Fingerprint, bytes: &[u8]) -> Result<T, CheckpointError> {
    if !bytes.starts_with(MAGIC) {
        return Err(CheckpointError::Unknown);
    }
    let whole = bytes.split_last_chunk::<32>().filter(|(content, sum)| Sha256::digest(content)[..] == sum[..]);
    let parts = whole.and_then(|(content, _)| content.get(MAGIC.len()..)?.split_first_chunk::<4>());
    let (version, rest) = parts.ok_or(CheckpointError::Damaged)?;
    match LittleEndian::read_u32(version) {
        VERSION => {
            let body = rest.strip_prefix(owner).ok_or(CheckpointError::Foreign)?;
            postcard::from_bytes(body).map_err(|_| CheckpointError::Damaged)
        }
        other => Err(CheckpointError::Newer(other)),
    }
}

pub fn save(path: &Path, owner: &Fingerprint, body: &impl serde::Serialize) -> io::Result<()> {
    let bytes = encode(owner, body)?;
    file::write_whole(path, |out| out.write_all(&bytes))
}

/// `None` if there is no such file.
pub fn load<T: serde::de::DeserializeOwned>(path: &Path, owner: &Fingerprint) -> Result<Option<T>, CheckpointError> {
    match file::read_bounded(path, FILE_BYTES) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        bytes => decode(owner, &bytes?).map(Some),
    }
}
