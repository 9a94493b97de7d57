//! The protocol's names for files and places. Its columns count UTF-16 code units.

use std::path::{Path, PathBuf};

use lsp_types::{Position, Range, Uri};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~').remove(b':');

/// The file of a URI. A buffer that has no file keeps its URI as its name.
pub fn path_of(uri: &Uri) -> PathBuf {
    let Some(path) = uri.as_str().strip_prefix("file://") else { return uri.as_str().into() };
    let path = if cfg!(windows) { path.trim_start_matches('/') } else { path };
    percent_decode_str(path).decode_utf8_lossy().as_ref().into()
}

/// The inverse of [`path_of`].
pub fn uri_of(path: &Path) -> Option<Uri> {
    let text = path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
    if !path.is_absolute() {
        return text.parse().ok();
    }
    format!("file:///{}", utf8_percent_encode(text.trim_start_matches('/'), ESCAPED)).parse().ok()
}

fn position(text: &str, offset: usize) -> Position {
    let before = text.get(..offset).unwrap_or(text);
    let line = before.rsplit('\n').next().unwrap_or_default();
    Position::new(before.matches('\n').count() as u32, line.encode_utf16().count() as u32)
}

/// Where these bytes of a text are.
pub fn range(text: &str, bytes: std::ops::Range<usize>) -> Range {
    Range::new(position(text, bytes.start), position(text, bytes.end))
}

/// The byte at a position. One past the end of its line is at the end of it.
pub fn offset(text: &str, position: Position) -> usize {
    let start: usize = text.split_inclusive('\n').take(position.line as usize).map(str::len).sum();
    let mut units = 0;
    let before = text[start..].chars().take_while(|&c| {
        units += c.len_utf16();
        c != '\n' && units <= position.character as usize
    });
    start + before.map(char::len_utf8).sum::<usize>()
}
