//! Compiled programs on disk. A file holds a driver's binary, and then a checksum.

use std::ffi::CStr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use sha2::{Digest, Sha256};

use crate::system::files;

const FILE_BYTES: u64 = 64 << 20;

/// One device's share of a folder.
pub struct Cache {
    folder: PathBuf,
    /// Stands for the device, its driver and the build options, and starts each file's name.
    compiler: String,
}

impl Cache {
    pub fn new(folder: &Path, device: &str, options: &CStr) -> Self {
        let compiler = Sha256::new().chain_update(device).chain_update(options.to_bytes()).finalize();
        Self { folder: folder.into(), compiler: files::hex(&compiler[..8]) }
    }

    pub fn entry(&self, name: &str, source: &str) -> Entry {
        let key: [u8; 32] = Sha256::new().chain_update(&self.compiler).chain_update(source).finalize().into();
        Entry { path: self.folder.join(format!("{}-{name}-{}.bin", self.compiler, files::hex(&key[..8]))), key }
    }

    pub fn clear(&self) {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let own = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(&self.compiler));
        own.for_each(|entry| _ = fs::remove_file(entry.path()));
    }
}

/// The place of one program.
pub struct Entry {
    pub path: PathBuf,
    key: [u8; 32],
}

impl Entry {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_is_kept_for_its_device_options_and_source_alone() {
        let folder = tempfile::tempdir().unwrap();
        let cache = |device, options| Cache::new(folder.path(), device, options);
        let held = |cache: Cache, source| cache.entry("name", source).load().ok().flatten();
        cache("a", c"-w").entry("name", "text").store(b"binary").unwrap();
        cache("b", c"-w").clear();
        assert_eq!(held(cache("a", c"-w"), "text").as_deref(), Some(&b"binary"[..]));
        let others = [held(cache("b", c"-w"), "text"), held(cache("a", c""), "text"), held(cache("a", c"-w"), "")];
        assert_eq!(others, [None, None, None]);
        cache("a", c"-w").clear();
        assert_eq!(held(cache("a", c"-w"), "text"), None);
    }
}
