//! Writes files whole or not at all, under names that an input cannot abuse.

use std::collections::hash_map::Entry;
use std::fmt::{Display, Write as _};
use std::fs;
use std::io::{self, Write};
use std::path::Path;

use clap::ValueEnum;
use rustc_hash::FxHashMap;

use super::flags::with_flags;
use crate::document::in_file;
use crate::error::{Error, ErrorCode, Result, steers, tame};

/// File systems allow 255 bytes, and a stem may gain a number and an extension.
const LONGEST_STEM: usize = 220;

/// Names that Windows keeps for devices, alone or before a digit.
const DEVICES: [&str; 6] = ["con", "prn", "aux", "nul", "com", "lpt"];

/// How a command prints its result.
#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub(super) enum Format {
    /// For people
    #[default]
    Text,
    /// For programs
    Json,
}

/// Writes to stdout. A reader that has gone, as in `m2v list | head`, is no error.
pub(crate) fn print(bytes: impl AsRef<[u8]>) -> Result<()> {
    printed(io::stdout().write_all(bytes.as_ref()))
}

/// Prints text for people, which may quote an input.
pub(crate) fn show(text: String) -> Result<()> {
    print(tame(text))
}

/// Finishes a write to stdout.
pub(crate) fn printed(written: io::Result<()>) -> Result<()> {
    match written.and_then(|()| io::stdout().flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::invalid(ErrorCode::File, format!("cannot write to stdout: {error}")))
        }
        _ => Ok(()),
    }
}

/// Writes a diagnostic to stderr.
pub(crate) fn report(message: impl Display) {
    // With stderr closed there is nobody to tell.
    _ = writeln!(io::stderr(), "{}", tame(with_flags(&message.to_string())));
}

pub(crate) fn create_folder(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).map_err(|error| in_file(folder, error))
}

/// Writes a file that the user named: `-` is stdout, and a device or a pipe is written in place.
pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    if path == Path::new("-") {
        return print(bytes);
    }
    if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
        return fs::write(path, bytes).map_err(|error| in_file(path, error));
    }
    path.parent().map_or(Ok(()), create_folder)?;
    replace(path, bytes)
}

/// Writes a temporary file beside `path` and renames it, so that nobody sees a part of it.
pub(crate) fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        let create = |path: &Path| fs::File::create_new(path);
        let mut file = tempfile::Builder::new().make_in(path.parent().unwrap_or(path), create)?;
        file.write_all(bytes)?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(|error| in_file(path, error))
}

/// A file name for each function, with no extension. No two are equal, even ignoring case, and none
/// leaves its folder. An ordinary name stays as it is.
pub(crate) fn file_stems<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut taken = FxHashMap::<String, usize>::default();
    let unique = |stem: String| match taken.entry(stem.to_ascii_lowercase()) {
        Entry::Vacant(entry) => {
            entry.insert(1);
            stem
        }
        Entry::Occupied(mut entry) => {
            *entry.get_mut() += 1;
            format!("{stem}~{}", entry.get())
        }
    };
    names.map(escape).map(unique).collect()
}

/// Percent-encodes whatever a file system or a shell might not take as plain text, `~` included.
fn escape(name: &str) -> String {
    let base =
        name.split('.').next().unwrap_or(name).trim_end_matches(|c: char| c.is_ascii_digit());
    let is_device = DEVICES.iter().any(|device| base.eq_ignore_ascii_case(device));
    let mut stem = String::with_capacity(name.len());
    for (index, byte) in name.bytes().enumerate() {
        let plain = byte.is_ascii_alphanumeric() || byte == b'_';
        if if index == 0 { plain && !is_device } else { plain || b".-".contains(&byte) } {
            stem.push(byte.into());
        } else {
            _ = write!(stem, "%{byte:02X}");
        }
    }
    stem.truncate(LONGEST_STEM);
    if stem.is_empty() { "%".to_owned() } else { stem }
}

/// A value as a JSON file.
pub(crate) fn json(value: &impl serde::Serialize) -> Result<String> {
    let text = serde_json::to_string_pretty(value).map_err(|e| Error::internal(e.to_string()))?;
    // JSON has escaped the control characters below the space, and most text is ASCII.
    if text.bytes().fold(true, |is_plain, byte| is_plain & (byte < 0x7f)) {
        return Ok(text + "\n");
    }
    // JSON lets these stand in a string, which is the only place where they can be.
    let escape = |c: char| if steers(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() };
    Ok(text.chars().map(escape).collect::<String>() + "\n")
}
