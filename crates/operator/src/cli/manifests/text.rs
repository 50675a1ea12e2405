//! Bytes to text, in the encodings that kubectl reads.

use std::io::Read;

use anyhow::{Result, ensure};

const LIMIT_MIB: usize = 8;

pub fn read(source: impl Read) -> Result<String> {
    let (limit, mut bytes) = (LIMIT_MIB << 20, Vec::new());
    source.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() <= limit,
        "it is larger than {LIMIT_MIB} MiB: put the EfsStorage objects in a file of their own"
    );
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    // Files that were joined with `cat` have a byte-order mark each.
    Ok(text.replace("\n\u{feff}", "\n"))
}
