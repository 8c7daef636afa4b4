//! Keeps compiled programs on disk, so that a later run need not compile them again.
//!
//! A file holds a driver's binary, and then a SHA-256 checksum. Both its name and its checksum depend on the device,
//! the driver, the build options and the source text, so a binary is never used after any of those has changed.

use std::ffi::CStr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use sha2::{Digest, Sha256};

use crate::system::files;

const LARGEST_FILE_BYTES: u64 = 64 << 20;

/// One device's files in a folder that all devices share.
pub struct KernelCache {
    folder: PathBuf,
    /// A hash of the device and its driver. It starts the name of each file.
    compiler_hash: String,
}

impl KernelCache {
    pub fn new(folder: &Path, device: &str) -> Self {
        let hash = Sha256::digest(device);
        Self { folder: folder.into(), compiler_hash: files::hex(&hash[..8]) }
    }

    pub fn entry(&self, name: &str, options: &CStr, source: &str) -> CacheEntry {
        let key: [u8; 32] = Sha256::new()
            .chain_update(&self.compiler_hash)
            .chain_update(options.to_bytes_with_nul())
            .chain_update(source)
            .finalize()
            .into();
        let file_name = format!("{}-{name}-{}.bin", self.compiler_hash, files::hex(&key[..8]));
        CacheEntry { path: self.folder.join(file_name), key }
    }

    /// This device's files, as far as they can be listed.
    fn files(&self) -> impl Iterator<Item = PathBuf> {
        let listing = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        listing
            .filter(|file| file.file_name().to_string_lossy().starts_with(&self.compiler_hash))
            .map(|file| file.path())
    }

    /// Whether it has nothing for this device.
    pub fn is_empty(&self) -> bool {
        self.files().next().is_none()
    }

    /// Removes this device's files, as far as it can, and leaves those of others.
    pub fn clear(&self) {
        self.files().for_each(|path| _ = fs::remove_file(path));
    }
}

/// The file for one program, which may not exist yet.
pub struct CacheEntry {
    pub path: PathBuf,
    /// A hash of the compiler, its options and the source text.
    key: [u8; 32],
}

impl CacheEntry {
    fn checksum(&self, binary: &[u8]) -> [u8; 32] {
        Sha256::new().chain_update(self.key).chain_update(binary).finalize().into()
    }

    /// Returns the binary, or `None` if the file is damaged. It is an error if there is no file.
    pub fn load(&self) -> io::Result<Option<Vec<u8>>> {
        let bytes = files::read_bounded(&self.path, LARGEST_FILE_BYTES)?;
        let Some((binary, checksum)) = bytes.split_last_chunk() else { return Ok(None) };
        Ok((self.checksum(binary) == *checksum).then(|| binary.to_vec()))
    }

    /// Replaces the file in one step. If several processes store it at once, the last to finish wins.
    pub fn store(&self, binary: &[u8]) -> io::Result<()> {
        if binary.is_empty() {
            return Err(io::Error::other("the driver gave no binary"));
        }
        if let Some(folder) = self.path.parent() {
            fs::create_dir_all(folder)?;
        }
        files::write_whole(&self.path, |out| out.write_all(&[binary, &self.checksum(binary)].concat()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_is_kept_for_its_device_options_and_source_alone() {
        let folder = tempfile::tempdir().unwrap();
        let cache = |device| KernelCache::new(folder.path(), device);
        let load = |device, options, source| cache(device).entry("name", options, source).load().ok().flatten();

        cache("a").entry("name", c"-w", "text").store(b"binary").unwrap();
        cache("b").clear();
        assert_eq!(load("a", c"-w", "text").as_deref(), Some(&b"binary"[..]));
        assert_eq!(load("b", c"-w", "text"), None, "another device");
        assert_eq!(load("a", c"", "text"), None, "other options");
        assert_eq!(load("a", c"-w", ""), None, "another source");

        assert!(!cache("a").is_empty() && cache("b").is_empty());

        cache("a").clear();
        assert_eq!(load("a", c"-w", "text"), None);
    }
}
