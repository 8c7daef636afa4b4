//! Holds the pictures of a page's signals, packed as the page carries them.
//!
//! Each signal's pictures are one line of the page: a `script` element that is never run, with their SVG deflated and in
//! Base64. These lines come last, so the page works before a browser has read them all, and more can be added to it.

use std::io::{self, BufWriter, Seek, Write};
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::ZlibEncoder;
use tempfile::SpooledTempFile;

use crate::text::{escape_html, printable};

/// The line of a signal's pictures starts with this, which its id follows.
const LINE_START: &str = "<script type=\"text/plain\" id=\"p-";

/// Pictures that take more than this go to a nameless file.
const BYTES_IN_MEMORY: usize = 1 << 20;

/// The pictures of one signal, as a line of a page.
pub struct PackedPictures(Vec<u8>);

impl PackedPictures {
    pub fn new(id: &str, title: &str, svgs: &[String]) -> Self {
        let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
        // Writing to memory cannot fail.
        let deflated = encoder.write_all(svgs.concat().as_bytes()).and_then(|()| encoder.finish()).unwrap_or_default();
        let title = escape_html(&printable(title));
        Self(format!("{LINE_START}{id}\" data-title=\"{title}\">{}</script>", BASE64_STANDARD.encode(deflated)).into())
    }

    /// Returns `None` for any other line of a page, and for one that holds further elements.
    pub fn from_line(line: Vec<u8>) -> Option<Self> {
        let inside = line.strip_prefix(LINE_START.as_bytes())?.strip_suffix(b"</script>")?;
        (!inside.contains(&b'<')).then_some(Self(line))
    }

    pub fn id(&self) -> &str {
        let id = self.0[LINE_START.len()..].split(|&byte| byte == b'"').next().unwrap_or_default();
        str::from_utf8(id).unwrap_or_default()
    }
}

pub struct Gallery {
    lines: BufWriter<SpooledTempFile>,
    /// How many signals it has pictures of.
    pub count: usize,
}

impl Gallery {
    pub fn new(scratch_folder: &Path) -> Self {
        Self { lines: BufWriter::new(tempfile::spooled_tempfile_in(BYTES_IN_MEMORY, scratch_folder)), count: 0 }
    }

    pub fn add(&mut self, pictures: impl IntoIterator<Item = PackedPictures>) -> io::Result<()> {
        for PackedPictures(line) in pictures {
            self.lines.write_all(&line)?;
            self.lines.write_all(b"\n")?;
            self.count += 1;
        }
        Ok(())
    }

    pub fn write(self, out: &mut dyn Write) -> io::Result<()> {
        let mut lines = self.lines.into_inner()?;
        lines.rewind()?;
        io::copy(&mut lines, out).map(drop)
    }
}
