//! One kind of error text, and what can cause it.

use efs_operator_planner::checks::{Cause, Topic};

#[derive(Debug, PartialEq)]
pub struct Symptom {
    /// Any of these shows it. One with ` + ` in it needs each of its pieces.
    pub(super) fragments: &'static [&'static str],
    /// The checks that would find its cause, the likeliest first. None if the text alone is proof.
    pub topics: &'static [Topic],
    /// What it means as long as those checks cannot be made.
    pub likely: Reading,
    /// What is left if they find nothing. Without this, the cause has probably passed.
    pub otherwise: Option<Reading>,
}

#[derive(Debug, PartialEq)]
pub struct Reading {
    pub cause: Cause,
    pub meaning: &'static str,
    pub cure: &'static str,
}

impl Symptom {
    pub(super) fn shows_in(&self, message: &str) -> bool {
        let shows = |fragment: &&str| fragment.split(" + ").all(|piece| message.contains(piece));
        self.fragments.iter().any(shows)
    }
}
