//! The work that a command's Job does on the files. It acts as root beside tenants who may be changing
//! them, so it goes from one open directory to the next, and never by a path that could hold a link.

#[cfg(test)]
mod tests;
mod walk;

use std::ffi::CStr;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use efs_operator_commands::recovery::{Outcome, Path, RECOVERY_PREFIX, Task};
use jiff::Timestamp;
use rustix::fs::{self, AtFlags, Mode, OFlags};
use rustix::io::Errno;
use walk::{Visit, entries, open_directory, walk};

/// A pod's log is cut at 10 MiB.
const LISTED_AT_MOST: usize = 50_000;
/// AWS Backup and EFS have a clock each.
const CLOCK_SLACK_SECONDS: i64 = 5;

pub fn perform(root: BorrowedFd<'_>, task: &Task) -> Outcome {
    let outcome = match task {
        Task::Check(path) => descend(root, &path.names()).map(|_| Outcome::Done),
        Task::List(path) => descend(root, &path.names())
            .and_then(list)
            .map(Outcome::Listed),
        Task::Measure(path) => descend(root, &path.names()).and_then(measure),
        Task::Remove(path) => remove(root, path),
        Task::SetAside { path, to } => set_aside(root, path, to),
        Task::Move { path, to } => move_to(root, path, to),
        Task::Lift(path) => lift(root, path),
        Task::Fetch { path, since, to } => fetch(root, path, *since, to),
        Task::Probe(name) => probe(root, name),
    };
    outcome.unwrap_or_else(|error| match Errno::from_io_error(&error) {
        Some(Errno::NOENT) => Outcome::Missing,
        Some(Errno::NOTDIR | Errno::LOOP) => Outcome::NotADirectory,
        _ => Outcome::Failed(error.to_string()),
    })
}

fn descend(from: impl AsFd, names: &[&str]) -> io::Result<OwnedFd> {
    let start = open_directory(from, ".")?;
    Ok(names
        .iter()
        .try_fold(start, |parent, name| open_directory(parent, *name))?)
}

/// The directory that holds a path's last name, and that name.
fn parent_of(from: impl AsFd, path: &Path) -> io::Result<(OwnedFd, &str)> {
    let mut names = path.names();
    let last = names
        .pop()
        .ok_or_else(|| io::Error::other("it is the root"))?;
    Ok((descend(from, &names)?, last))
}

fn list(directory: OwnedFd) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in entries(&directory)? {
        let entry = entry?;
        if walk::is_directory(&directory, &entry) {
            names.push(entry.file_name().to_string_lossy().into_owned());
        }
        if names.len() > LISTED_AT_MOST {
            return Err(io::Error::other(format!(
                "it holds over {LISTED_AT_MOST} directories"
            )));
        }
    }
    Ok(names)
}

fn measure(directory: OwnedFd) -> io::Result<Outcome> {
    let (mut bytes, mut files) = (0_u64, 0);
    walk(directory, |visit| {
        if let Visit::File(parent, name) = visit {
            let size = fs::statat(parent, name, AtFlags::SYMLINK_NOFOLLOW)?.st_size;
            (bytes, files) = (bytes.saturating_add(size.unsigned_abs()), files + 1);
        }
        Ok(())
    })?;
    Ok(Outcome::Measured { bytes, files })
}

fn remove(root: BorrowedFd<'_>, path: &Path) -> io::Result<Outcome> {
    let (parent, name) = parent_of(root, path)?;
    walk(open_directory(&parent, name)?, |visit| match visit {
        Visit::File(parent, name) => unlink(parent, name, AtFlags::empty()),
        Visit::EmptiedDirectory(parent, name) => unlink(parent, name, AtFlags::REMOVEDIR),
    })?;
    fs::unlinkat(&parent, name, AtFlags::REMOVEDIR)?;
    Ok(Outcome::Done)
}

fn set_aside(root: BorrowedFd<'_>, path: &Path, to: &Path) -> io::Result<Outcome> {
    descend(root, &path.names())?;
    if descend(root, &to.names()).is_ok() {
        remove(root, to)?;
    }
    let ((parent, name), (new_parent, new_name)) = (parent_of(root, path)?, parent_of(root, to)?);
    fs::renameat(parent, name, new_parent, new_name)?;
    Ok(Outcome::Done)
}

/// The node's kernel judges a sticky directory by the pod's own user, though EFS takes us for root.
fn unlink(parent: BorrowedFd<'_>, name: &CStr, flags: AtFlags) -> rustix::io::Result<()> {
    match fs::unlinkat(parent, name, flags) {
        Err(Errno::PERM | Errno::ACCESS) => {
            fs::fchmod(parent, Mode::RWXU)?;
            fs::unlinkat(parent, name, flags)
        }
        other => other,
    }
}

/// NFS has no rename that refuses to replace, so this looks first.
fn move_unless_taken(
    from: impl AsFd,
    name: &CStr,
    to: impl AsFd,
    new_name: &CStr,
) -> io::Result<bool> {
    match fs::statat(&to, new_name, AtFlags::SYMLINK_NOFOLLOW) {
        Err(Errno::NOENT) => Ok(fs::renameat(from, name, to, new_name).map(|()| true)?),
        other => Ok(other.map(|_| false)?),
    }
}

fn move_to(root: BorrowedFd<'_>, path: &Path, to: &Path) -> io::Result<Outcome> {
    // After an earlier run's move, the answer must be that it is missing, not that the name is taken.
    descend(root, &path.names())?;
    let ((parent, name), (new_parent, new_name)) = (parent_of(root, path)?, parent_of(root, to)?);
    let [name, new_name] = [name, new_name].map(std::ffi::CString::new);
    match move_unless_taken(parent, &name?, new_parent, &new_name?)? {
        true => Ok(Outcome::Done),
        false => Err(io::Error::other(format!("{to} exists already"))),
    }
}

fn lift(root: BorrowedFd<'_>, path: &Path) -> io::Result<Outcome> {
    let (parent, name) = parent_of(root, path)?;
    let directory = open_directory(&parent, name)?;
    let move_all = || {
        for entry in entries(&directory)? {
            let entry = entry?;
            let name = entry.file_name();
            if !move_unless_taken(&directory, name, root, name)? {
                return Err(io::Error::other(format!(
                    "the root has a {name:?} already: move one of the two aside"
                )));
            }
        }
        Ok(fs::unlinkat(&parent, name, AtFlags::REMOVEDIR)?)
    };
    // Only a directory that is missing from the start has been lifted already.
    Ok(move_all().map_or_else(
        |error| Outcome::Failed(error.to_string()),
        |()| Outcome::Done,
    ))
}

/// AWS does not say what it has called the recovery directory.
fn fetch(root: BorrowedFd<'_>, path: &Path, since: Timestamp, to: &Path) -> io::Result<Outcome> {
    let mut found = Vec::new();
    for name in list(descend(root, &[])?)?
        .into_iter()
        .filter(|it| it.starts_with(RECOVERY_PREFIX))
    {
        let recovery = Path::new(&name);
        let is_new = fs::statat(root, &*name, AtFlags::SYMLINK_NOFOLLOW)?.st_ctime
            >= since.as_second() - CLOCK_SLACK_SECONDS;
        let copy = recovery.join(&path.to_string());
        found.extend((is_new && descend(root, &copy.names()).is_ok()).then_some(copy));
    }
    let copy = match &found[..] {
        [] => return Ok(Outcome::Missing),
        [one] => one,
        [one, other, ..] => {
            return Err(io::Error::other(format!(
                "both {one} and {other} were restored lately: move aside the one that is not wanted"
            )));
        }
    };
    for directory in to.ancestors().skip(1) {
        let (parent, name) = parent_of(root, &directory)?;
        match fs::mkdirat(parent, name, Mode::from_raw_mode(0o755)) {
            Err(Errno::EXIST) => {}
            other => other?,
        }
    }
    move_to(root, copy, to)?;
    for directory in Vec::from_iter(copy.ancestors().skip(1)).iter().rev() {
        // Only those that are empty go.
        let (parent, name) = parent_of(root, directory)?;
        _ = fs::unlinkat(parent, name, AtFlags::REMOVEDIR);
    }
    Ok(Outcome::Done)
}

fn probe(root: BorrowedFd<'_>, name: &str) -> io::Result<Outcome> {
    let open = |flags| {
        fs::openat(
            root,
            name,
            flags | OFlags::NOFOLLOW,
            Mode::RUSR | Mode::WUSR,
        )
        .map(File::from)
    };
    let mut file = open(OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL)?;
    let written = file
        .write_all(name.as_bytes())
        .and_then(|()| file.sync_all());
    drop(file);
    let mut text = String::new();
    let read = written.and_then(|()| open(OFlags::RDONLY)?.read_to_string(&mut text));
    fs::unlinkat(root, name, AtFlags::empty())?;
    match read.map(|_| text == name)? {
        true => Ok(Outcome::Done),
        false => Err(io::Error::other("a file read back differently")),
    }
}
