//! One watched kind in memory, indexed by the questions that its objects answer.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use efs_operator_planner::{KubeRead, Observed};

/// The questions whose answers depend on the row with this key.
type Index<T> = Box<dyn Fn(&str, &T) -> Vec<KubeRead> + Send>;

pub(super) struct Table<T> {
    /// `None` until the first list has ended. While it is a fault, the rows cannot be trusted.
    pub health: Option<Observed<()>>,
    rows: HashMap<Arc<str>, Box<Row<T>>>,
    lists: HashMap<KubeRead, List<T>>,
    index: Index<T>,
}

struct Row<T> {
    value: T,
    /// Whether the latest list or watch has shown it.
    confirmed: bool,
}

struct List<T> {
    keys: BTreeSet<Arc<str>>,
    /// Built when first asked for, and shared until a member changes.
    values: Option<Arc<Vec<T>>>,
}

impl<T: Clone + PartialEq> Table<T> {
    pub fn new(index: impl Fn(&str, &T) -> Vec<KubeRead> + Send + 'static) -> Self {
        Self {
            health: None,
            rows: HashMap::new(),
            lists: HashMap::new(),
            index: Box::new(index),
        }
    }

    pub fn row(&self, key: &str) -> Option<&T> {
        self.rows.get(key).map(|row| &row.value)
    }

    pub fn rows(&self) -> impl Iterator<Item = &T> {
        self.rows.values().map(|row| &row.value)
    }

    /// The rows that answer a question, in the order of their keys.
    pub fn list(&mut self, read: &KubeRead) -> Arc<Vec<T>> {
        let Some(List { keys, values }) = self.lists.get_mut(read) else {
            return Arc::default();
        };
        let rows = keys.iter().filter_map(|key| self.rows.get(key));
        let build = || Arc::new(rows.map(|row| row.value.clone()).collect());
        values.get_or_insert_with(build).clone()
    }

    /// Sets or removes a row, and gives the questions whose answers have changed.
    pub fn put(&mut self, key: &str, value: Option<T>) -> Vec<KubeRead> {
        if let Some(row) = self.rows.get_mut(key)
            && value.as_ref() == Some(&row.value)
        {
            row.confirmed = true;
            return Vec::new();
        }
        let mut touched = self.remove(key);
        let Some(value) = value else { return touched };
        let key = Arc::<str>::from(key);
        for read in (self.index)(&key, &value) {
            if is_list(&read) {
                let list = self.lists.entry(read.clone()).or_insert_with(|| List {
                    keys: BTreeSet::new(),
                    values: None,
                });
                list.keys.insert(key.clone());
                list.values = None;
            }
            touched.push(read);
        }
        let confirmed = true;
        self.rows.insert(key, Box::new(Row { value, confirmed }));
        touched
    }

    /// A new list updates the rows in place, so that there are never two copies of a kind.
    pub fn begin_list(&mut self) {
        for row in self.rows.values_mut() {
            row.confirmed = false;
        }
    }

    pub fn end_list(&mut self) -> Vec<KubeRead> {
        let gone = self.rows.iter().filter(|(_, row)| !row.confirmed);
        let gone: Vec<_> = gone.map(|(key, _)| key.clone()).collect();
        gone.iter().flat_map(|key| self.remove(key)).collect()
    }

    fn remove(&mut self, key: &str) -> Vec<KubeRead> {
        let Some(row) = self.rows.remove(key) else {
            return Vec::new();
        };
        let touched = (self.index)(key, &row.value);
        for read in &touched {
            if let Some(list) = self.lists.get_mut(read) {
                list.keys.remove(key);
                list.values = None;
                if list.keys.is_empty() {
                    self.lists.remove(read);
                }
            }
        }
        touched
    }
}

/// The others are answered from one row, and an index would only take memory.
fn is_list(read: &KubeRead) -> bool {
    use KubeRead::*;
    matches!(
        read,
        Storages {}
            | Nodes {}
            | Classes {}
            | VolumesOn { .. }
            | VolumesOf { .. }
            | VolumesInClass { .. }
            | ClaimsOf { .. }
            | DriverPods { .. }
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(storage: &str) -> KubeRead {
        KubeRead::VolumesOf {
            storage: storage.to_owned(),
        }
    }

    #[test]
    fn a_change_touches_the_list_that_a_row_leaves_and_the_one_that_it_joins() {
        let mut table = Table::new(|_, storage: &&str| vec![of(storage)]);
        table.put("pv", Some("a"));
        assert!(Arc::ptr_eq(&table.list(&of("a")), &table.list(&of("a"))));
        assert_eq!(table.put("pv", Some("a")), []);
        assert_eq!(table.put("pv", Some("b")), [of("a"), of("b")]);
        assert!(table.list(&of("a")).is_empty());
        assert_eq!(*table.list(&of("b")), ["b"]);
    }

    #[test]
    fn a_new_list_drops_what_it_does_not_show() {
        let mut table = Table::new(|_, storage: &&str| vec![of(storage)]);
        table.put("kept", Some("a"));
        table.put("gone", Some("b"));
        table.begin_list();
        table.put("kept", Some("a"));
        assert_eq!(table.end_list(), [of("b")]);
        assert_eq!((table.rows.len(), table.lists.len()), (1, 1));
    }
}
