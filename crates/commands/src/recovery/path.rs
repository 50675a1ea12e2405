//! Directories of a file system, and which of them hold one another.

use std::collections::BTreeMap;
use std::fmt;

use efs_operator_planner::parts::classes::paths::levels;
use serde::{Deserialize, Serialize};

/// From the root, with no `.` or `..`. It is kept with a slash at its end, so `/a` is no prefix of `/ab`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Path(String);

impl Path {
    pub fn new(text: &str) -> Self {
        Self::root().join(text)
    }

    pub fn root() -> Self {
        Self("/".to_owned())
    }

    /// `None` for the root, and for any spelling that the operator would not have recorded.
    pub fn of_record(text: &str) -> Option<Self> {
        Some(Self::new(text)).filter(|it| it.to_string() == text && *it != Self::root())
    }

    pub fn join(&self, more: &str) -> Self {
        let names = levels(&self.0, more).into_iter();
        Self(names.fold("/".to_owned(), |path, name| path + name + "/"))
    }

    pub fn names(&self) -> Vec<&str> {
        levels(&self.0, "")
    }

    /// Also if the two are equal.
    pub fn holds(&self, other: &Self) -> bool {
        other.0.starts_with(&self.0)
    }

    /// From the root down, without itself.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> {
        let slashes = self.0.match_indices('/').map(|(index, _)| index + 1);
        slashes
            .filter(|end| *end < self.0.len())
            .map(|end| Self(self.0[..end].to_owned()))
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0[..(self.0.len() - 1).max(1)])
    }
}

impl From<String> for Path {
    fn from(text: String) -> Self {
        Self::new(&text)
    }
}

impl From<Path> for String {
    fn from(path: Path) -> Self {
        path.to_string()
    }
}

/// Finds what overlaps a path without looking at the thousands that do not.
pub struct PathMap<T>(BTreeMap<Path, Vec<T>>);

impl<T> PathMap<T> {
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.keys()
    }

    /// What is at the path or inside it.
    pub fn within<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = (&'a Path, &'a T)> {
        let inside = self.0.range(path..).take_while(|(it, _)| path.holds(it));
        inside.flat_map(each)
    }

    pub fn above<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = (&'a Path, &'a T)> {
        (path.ancestors().filter_map(|it| self.0.get_key_value(&it))).flat_map(each)
    }

    pub fn overlapping<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = (&'a Path, &'a T)> {
        self.within(path).chain(self.above(path))
    }
}

fn each<'a, T>((path, all): (&'a Path, &'a Vec<T>)) -> impl Iterator<Item = (&'a Path, &'a T)> {
    all.iter().map(move |it| (path, it))
}

impl<T> FromIterator<(Path, T)> for PathMap<T> {
    fn from_iter<I: IntoIterator<Item = (Path, T)>>(items: I) -> Self {
        let mut map = BTreeMap::<_, Vec<_>>::new();
        for (path, item) in items {
            map.entry(path).or_default().push(item);
        }
        Self(map)
    }
}
