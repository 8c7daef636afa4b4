//! Compiled programs on disk. A file holds a driver's binary, and then a checksum.

use std::path::{Path, PathBuf};
use std::{fs, io};

use sha2::{Digest, Sha256};

use crate::system::files;

const FILE_BYTES: u64 = 64 << 20;

/// The place of one program.
pub struct Entry {
    pub path: PathBuf,
    key: [u8; 32],
}

impl Entry {
    /// `compiler` is whatever a binary depends on besides its source.
    pub fn new(folder: &Path, name: &str, compiler: &str, source: &str) -> Self {
        let key: [u8; 32] = Sha256::new().chain_update(compiler).chain_update(source).finalize().into();
        Self { path: folder.join(format!("{name}-{}.bin", files::hex(&key[..10]))), key }
    }

    fn checksum(&self, binary: &[u8]) -> [u8; 32] {
        Sha256::new().chain_update(self.key).chain_update(binary).finalize().into()
    }

    /// An error if there is no file, and None if it is damaged.
    pub fn load(&self) -> io::Result<Option<Vec<u8>>> {
        let bytes = files::read_bounded(&self.path, FILE_BYTES)?;
        let whole = bytes.split_last_chunk().filter(|&(binary, sum)| self.checksum(binary) == *sum);
        Ok(whole.map(|(binary, _)| binary.to_vec()))
    }

    /// Of tasks that start together, the last to finish wins.
    pub fn store(&self, binary: &[u8]) -> io::Result<()> {
        if binary.is_empty() {
            return Err(io::Error::other("the driver gave no binary"));
        }
        self.path.parent().map_or(Ok(()), fs::create_dir_all)?;
        files::write_whole(&self.path, |out| out.write_all(&[binary, &self.checksum(binary)].concat()))
    }
}
