//! A `.sigmf` archive, which is a plain tar, so its samples are read where they lie.

use std::fs::File;
use std::ops::Range;
use std::path::PathBuf;

use super::meta::{META_BYTES, Meta};
use super::paths::is_meta;
use crate::error::Error;
use crate::input::opening::Opening;
use crate::system;

const MOST_MEMBERS: usize = 1 << 16;

pub fn is_header(bytes: &[u8]) -> bool {
    bytes.get(257..262) == Some(b"ustar")
}

fn members(file: &File) -> std::io::Result<Vec<(PathBuf, Range<u64>)>> {
    let (mut archive, mut members) = (tar::Archive::new(file), Vec::new());
    for entry in archive.entries_with_seek()?.take(MOST_MEMBERS) {
        let entry = entry?;
        let (path, start) = (entry.path()?.into_owned(), entry.raw_file_position());
        // macOS adds a hidden twin of each file.
        let is_twin = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"._"));
        if entry.header().entry_type().is_file() && !is_twin {
            members.push((path, start..start.saturating_add(entry.size())));
        }
    }
    Ok(members)
}

/// The first recording's metadata, and the bytes of its samples.
pub fn open(opening: &mut Opening) -> Result<(Meta, Range<u64>), Error> {
    let (file, size) = opening.data(opening.path)?;
    let members =
        members(&file).map_err(|error| opening.refuse(format!("the archive is cut off or damaged: {error}")))?;
    let metas = Vec::from_iter(members.iter().filter(|member| is_meta(&member.0)));
    let Some((name, bytes)) = metas.first().filter(|meta| meta.1.end <= size.min(meta.1.start + META_BYTES)) else {
        return Err(opening.refuse("the archive is cut off, or holds no .sigmf-meta file"));
    };
    let others = Vec::from_iter(metas[1..].iter().map(|member| member.0.clone()));
    opening.warn_of_unused(&others, "only an archive's first recording is searched; `tar xf` unpacks them all");

    let mut text = vec![0; (bytes.end - bytes.start) as usize];
    system::read_at(&file, bytes.start, &mut text).map_err(Error::reading(opening.path))?;
    let meta = Meta::parse(&text).map_err(Error::about(opening.path))?;
    let named = meta.global.dataset.as_deref().and_then(|path| path.file_name());
    let wanted = named.map_or_else(|| name.with_extension("sigmf-data"), |own| name.with_file_name(own));
    let data = members.iter().find(|member| member.0.as_os_str().eq_ignore_ascii_case(&wanted));
    let data = &data.ok_or_else(|| opening.refuse(format!("the archive lacks {}", wanted.display())))?.1;
    if data.end > size {
        opening.warn(format!("{} is cut off; reading it as far as it goes", opening.path.display()), None);
    }
    Ok((meta, data.start.min(size)..data.end.min(size)))
}
