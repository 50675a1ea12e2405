//! One watched kind in memory.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::Debug;
use std::sync::Arc;

use efs_operator_planner::model::{Fault, Observed};
use strum::VariantArray;

use super::subscription::Topic;

/// The ways to select a kind's rows. Every variant is indexed, so no list can be empty by oversight.
pub(super) trait Index<T>: VariantArray + Copy + Debug + Send {
    fn value(self, row: &T) -> Option<&str>;
}

#[derive(Clone, Copy, Debug, VariantArray)]
pub(super) enum Unindexed {}

impl<T> Index<T> for Unindexed {
    fn value(self, _: &T) -> Option<&str> {
        match self {}
    }
}

pub(super) struct Table<T, I = Unindexed> {
    kind: String,
    /// `None` until the first list has ended. While it is a fault, the rows cannot be trusted.
    pub health: Option<Observed<()>>,
    rows: BTreeMap<Arc<str>, Box<Row<T>>>,
    lists: HashMap<Topic, BTreeSet<Arc<str>>>,
    /// Built when first asked for, and shared until a member changes.
    built: HashMap<Topic, Arc<Vec<T>>>,
    indexes: Vec<I>,
    /// The objects that cannot be decoded.
    unknown: BTreeMap<String, Row<Unknown>>,
}

struct Unknown {
    fault: Fault,
    spoils_lists: bool,
}

struct Row<T> {
    value: T,
    /// Whether the latest list or watch has shown it.
    confirmed: bool,
}

impl<T: Clone + PartialEq, I: Index<T>> Table<T, I> {
    pub fn new(kind: &str) -> Self {
        Self {
            kind: kind.to_owned(),
            health: None,
            rows: BTreeMap::new(),
            lists: HashMap::new(),
            built: HashMap::new(),
            indexes: I::VARIANTS.to_vec(),
            unknown: BTreeMap::new(),
        }
    }

    pub fn topic_of_all(&self) -> Topic {
        self.kind.clone()
    }

    pub fn topic_of_row(&self, key: &str) -> Topic {
        format!("{}/{key}", self.kind)
    }

    pub fn topic_of_list(&self, index: I, value: &str) -> Topic {
        format!("{}?{index:?}={value}", self.kind)
    }

    pub fn row(&self, key: &str) -> Option<&T> {
        self.rows.get(key).map(|row| &row.value)
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.rows.keys().map(|key| &**key)
    }

    pub fn rows(&self) -> impl Iterator<Item = &T> {
        self.rows.values().map(|row| &row.value)
    }

    pub fn all(&mut self) -> Arc<Vec<T>> {
        let build = || Arc::new(self.rows.values().map(|row| row.value.clone()).collect());
        self.built
            .entry(self.kind.clone())
            .or_insert_with(build)
            .clone()
    }

    pub fn list(&mut self, index: I, value: &str) -> Arc<Vec<T>> {
        let topic = self.topic_of_list(index, value);
        let Some(keys) = self.lists.get(&topic) else {
            return Arc::default();
        };
        let rows = keys.iter().filter_map(|key| self.rows.get(key));
        let build = || Arc::new(rows.map(|row| row.value.clone()).collect());
        self.built.entry(topic).or_insert_with(build).clone()
    }

    pub fn has_any(&self, index: I, value: &str) -> bool {
        self.lists.contains_key(&self.topic_of_list(index, value))
    }

    /// Why a row, or with `None` any list, cannot be told.
    pub fn doubt(&self, key: Option<&str>) -> Option<&Fault> {
        let row = match key {
            Some(key) => self.unknown.get(key),
            None => self.unknown.values().find(|row| row.value.spoils_lists),
        };
        row.map(|row| &row.value.fault)
    }

    /// Marks a row as neither present nor absent.
    pub fn put_unknown(&mut self, key: &str, fault: Fault, spoils_lists: bool) -> Vec<Topic> {
        let mut changed = self.put(key, None);
        changed.extend(self.topics_of_unknown(key));
        let (value, confirmed) = (
            Unknown {
                fault,
                spoils_lists,
            },
            true,
        );
        self.unknown
            .insert(key.to_owned(), Row { value, confirmed });
        changed
    }

    /// Sets or removes a row, and gives the topics that have changed.
    pub fn put(&mut self, key: &str, value: Option<T>) -> Vec<Topic> {
        let mut changed = self.put_known(key, value);
        if self.unknown.remove(key).is_some() {
            changed.extend(self.topics_of_unknown(key));
        }
        changed
    }

    fn topics_of_unknown(&self, key: &str) -> Vec<Topic> {
        let lists = self.lists.keys().cloned();
        lists
            .chain([self.topic_of_all(), self.topic_of_row(key)])
            .collect()
    }

    fn put_known(&mut self, key: &str, value: Option<T>) -> Vec<Topic> {
        if self.row(key) == value.as_ref() {
            self.rows
                .get_mut(key)
                .into_iter()
                .for_each(|row| row.confirmed = true);
            return Vec::new();
        }
        let mut changed = vec![self.topic_of_all(), self.topic_of_row(key)];
        let old = self.rows.remove(key);
        for topic in old.map(|row| self.lists_of(&row.value)).unwrap_or_default() {
            if self
                .lists
                .get_mut(&topic)
                .is_some_and(|keys| keys.remove(key) && keys.is_empty())
            {
                self.lists.remove(&topic);
            }
            changed.push(topic);
        }
        if let Some(value) = value {
            let (key, confirmed) = (Arc::<str>::from(key), true);
            for topic in self.lists_of(&value) {
                self.lists
                    .entry(topic.clone())
                    .or_default()
                    .insert(key.clone());
                changed.push(topic);
            }
            self.rows.insert(key, Box::new(Row { value, confirmed }));
        }
        changed
            .iter()
            .for_each(|topic| drop(self.built.remove(topic)));
        changed
    }

    /// A new list updates the rows in place, so that there are never two copies of a kind.
    pub fn begin_list(&mut self) {
        self.rows.values_mut().for_each(|row| row.confirmed = false);
        self.unknown
            .values_mut()
            .for_each(|row| row.confirmed = false);
    }

    pub fn end_list(&mut self) -> Vec<Topic> {
        let gone = self.rows.iter().filter(|(_, row)| !row.confirmed);
        let mut gone: Vec<_> = gone.map(|(key, _)| key.clone()).collect();
        let unknown = self.unknown.iter().filter(|(_, row)| !row.confirmed);
        gone.extend(unknown.map(|(key, _)| key.as_str().into()));
        gone.iter().flat_map(|key| self.put(key, None)).collect()
    }

    fn lists_of(&self, row: &T) -> Vec<Topic> {
        let topic = |index: &I| Some(self.topic_of_list(*index, index.value(row)?));
        self.indexes.iter().filter_map(topic).collect()
    }
}

#[cfg(test)]
mod tests {
    use efs_operator_planner::model::FaultKind;

    use super::*;

    #[derive(Clone, Copy, Debug, VariantArray)]
    enum By {
        Owner,
    }

    impl Index<&'static str> for By {
        fn value<'a>(self, row: &'a &'static str) -> Option<&'a str> {
            Some(row)
        }
    }

    #[test]
    fn a_change_touches_the_list_that_a_row_leaves_and_the_one_that_it_joins() {
        let mut table = Table::new("pv");
        table.put("x", Some("a"));
        assert!(Arc::ptr_eq(
            &table.list(By::Owner, "a"),
            &table.list(By::Owner, "a")
        ));
        assert_eq!(table.put("x", Some("a")), [""; 0]);
        assert_eq!(
            table.put("x", Some("b")),
            ["pv", "pv/x", "pv?Owner=a", "pv?Owner=b"]
        );
        assert!(table.list(By::Owner, "a").is_empty());
        assert_eq!(
            (&*table.list(By::Owner, "b"), &*table.all()),
            (&vec!["b"], &vec!["b"])
        );
    }

    #[test]
    fn a_row_that_cannot_be_decoded_is_unknown_until_it_is_corrected_or_gone() {
        let fault = Fault::new(FaultKind::Unavailable, "", "", "odd");
        let doubts = |table: &Table<_, By>| {
            [Some("odd"), Some("good"), None].map(|key| table.doubt(key).is_some())
        };
        let mut table = Table::new("pv");
        table.put("good", Some("a"));
        table.put_unknown("odd", fault.clone(), false);
        assert_eq!(doubts(&table), [true, false, false]);
        assert!(table.put("odd", Some("a")).contains(&"pv/odd".into()));
        assert_eq!(doubts(&table), [false; 3]);
        table.put_unknown("odd", fault, true);
        assert_eq!(doubts(&table), [true, false, true]);
        table.begin_list();
        table.end_list();
        assert_eq!(doubts(&table), [false; 3]);
    }

    #[test]
    fn a_new_list_drops_what_it_does_not_show() {
        let mut table = Table::<_, By>::new("pv");
        table.put("kept", Some("a"));
        table.put("gone", Some("b"));
        table.begin_list();
        table.put("kept", Some("a"));
        assert_eq!(table.end_list(), ["pv", "pv/gone", "pv?Owner=b"]);
        assert_eq!((table.rows.len(), table.lists.len()), (1, 1));
    }
}
