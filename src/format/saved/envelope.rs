//! What surrounds saved work: magic, version, owner, body, checksum.

use std::io;
use std::path::Path;

use byteorder::{ByteOrder, LittleEndian};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use crate::system::files;

const MAGIC: &[u8] = b"multibeam checkpoint\n";
const FILE_BYTES: u64 = 2 << 30;

/// Identifies what saved work was done on.
pub type Fingerprint = [u8; 32];

#[derive(Debug, thiserror::Error)]
pub enum SavedError {
    #[error("cannot be read ({0})")]
    Read(#[from] io::Error),
    #[error("is damaged, or from another application")]
    Unknown,
    #[error("is damaged")]
    Damaged,
    #[error("has format version {0}, which only a newer multibeam reads")]
    Version(u32),
    #[error("belongs to another work unit")]
    Foreign,
}

/// One version of one saved file.
pub trait Saved: Serialize + DeserializeOwned {
    const VERSION: u32;

    fn encode(&self, owner: &Fingerprint) -> io::Result<Vec<u8>> {
        let head = [MAGIC, &Self::VERSION.to_le_bytes(), owner].concat();
        let mut bytes = postcard::to_extend(self, head).map_err(io::Error::other)?;
        bytes.extend(Sha256::digest(&bytes));
        Ok(bytes)
    }

    fn decode(owner: &Fingerprint, bytes: &[u8]) -> Result<Self, SavedError> {
        if !bytes.starts_with(MAGIC) {
            return Err(SavedError::Unknown);
        }
        let whole = bytes.split_last_chunk::<32>().filter(|(content, sum)| Sha256::digest(content)[..] == sum[..]);
        let parts = whole.and_then(|(content, _)| content.get(MAGIC.len()..)?.split_first_chunk::<4>());
        let (version, rest) = parts.ok_or(SavedError::Damaged)?;
        let version = LittleEndian::read_u32(version);
        if version != Self::VERSION {
            return Err(SavedError::Version(version));
        }
        postcard::from_bytes(rest.strip_prefix(owner).ok_or(SavedError::Foreign)?).map_err(|_| SavedError::Damaged)
    }

    fn save(&self, path: &Path, owner: &Fingerprint) -> io::Result<()> {
        let bytes = self.encode(owner)?;
        files::write_whole(path, |out| out.write_all(&bytes))
    }

    /// None if there is no such file.
    fn load(path: &Path, owner: &Fingerprint) -> Result<Option<Self>, SavedError> {
        match files::read_bounded(path, FILE_BYTES) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            bytes => Self::decode(owner, &bytes?).map(Some),
        }
    }
}
