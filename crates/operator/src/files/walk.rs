//! Going through a tree, with memory for only the directories that are open.

use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::fs::{self, AtFlags, Dir, DirEntry, FileType, Mode, OFlags};
use rustix::io::{Errno, Result};
use rustix::path::Arg;

/// Each level holds a file descriptor, and a tenant can nest directories without end.
pub const MAX_DEPTH: usize = 500;

/// An entry, by its parent and its name.
pub enum Visit<'a> {
    /// Anything but a directory, such as a symbolic link.
    File(BorrowedFd<'a>, &'a CStr),
    /// All in it has been visited.
    EmptiedDirectory(BorrowedFd<'a>, &'a CStr),
}

pub fn open_directory(parent: impl AsFd, name: impl Arg) -> Result<OwnedFd> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    fs::openat(parent, name, flags, Mode::empty())
}

pub fn entries(directory: &OwnedFd) -> Result<impl Iterator<Item = Result<DirEntry>> + use<>> {
    Ok(Dir::read_from(directory)?.filter(|it| !it.as_ref().is_ok_and(is_dot)))
}

fn is_dot(entry: &DirEntry) -> bool {
    [c".", c".."].contains(&entry.file_name())
}

pub fn is_directory(parent: impl AsFd, entry: &DirEntry) -> bool {
    match entry.file_type() {
        FileType::Unknown => fs::statat(parent, entry.file_name(), AtFlags::SYMLINK_NOFOLLOW)
            .is_ok_and(|it| FileType::from_raw_mode(it.st_mode) == FileType::Directory),
        known => known == FileType::Directory,
    }
}

/// What goes meanwhile is passed over.
pub fn walk(top: OwnedFd, mut visit: impl FnMut(Visit<'_>) -> Result<()>) -> io::Result<()> {
    let mut open: Vec<(Dir, CString)> = vec![(Dir::new(top)?, CString::default())];
    while let Some((directory, _)) = open.last_mut() {
        let step = match directory.next().transpose()? {
            Some(entry) if is_dot(&entry) => Ok(()),
            Some(entry) if is_directory(directory.fd()?, &entry) => {
                let inner = open_directory(directory.fd()?, entry.file_name()).and_then(Dir::new);
                inner.map(|inner| open.push((inner, entry.file_name().to_owned())))
            }
            Some(entry) => visit(Visit::File(directory.fd()?, entry.file_name())),
            None => match (open.pop(), open.last()) {
                (Some((_, name)), Some((parent, _))) => {
                    visit(Visit::EmptiedDirectory(parent.fd()?, &name))
                }
                _ => Ok(()),
            },
        };
        match step {
            Ok(()) | Err(Errno::NOENT | Errno::STALE) => {}
            // Not as an OS error, which would read as being about the top directory.
            Err(error) => return Err(io::Error::other(format!("in it: {error}"))),
        }
        if open.len() > MAX_DEPTH {
            return Err(io::Error::other(format!(
                "it is over {MAX_DEPTH} directories deep"
            )));
        }
    }
    Ok(())
}
