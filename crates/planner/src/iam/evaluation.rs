//! Whether a resource's policy allows a request, as far as that can be told from the policy.

use super::document::{Meaning, matches, values};
use crate::model::facts::Tags;

/// Keys and the action are in lower case, as in a [`Meaning`].
pub struct Request<'a> {
    pub caller: Caller,
    pub action: String,
    /// `None` where every statement is taken to be about it.
    pub resource: Option<&'a str>,
    pub context: Tags,
    /// Whether a key that `context` leaves out is surely not in the request.
    pub lacks: fn(&str) -> bool,
}

pub enum Caller {
    Anonymous,
    /// It signs with IAM, as nobody knows whom.
    Unknown,
    /// Its kind, such as `federated`, and its name.
    Named(&'static str, String),
}

impl Request<'_> {
    /// `None` if that depends on something unknown.
    pub fn is_allowed_by(&self, statements: &[Meaning]) -> Option<bool> {
        let is_granted = match self.meets_any("Allow", statements) {
            // Its own policies may allow it.
            Some(false) if matches!(self.caller, Caller::Unknown) => None,
            other => other,
        };
        let is_denied = self.meets_any("Deny", statements);
        all([is_granted, is_denied.map(|yes| !yes)])
    }

    /// Whether a statement with this effect applies.
    pub fn meets_any(&self, effect: &str, statements: &[Meaning]) -> Option<bool> {
        let with_effect = (statements.iter()).filter(|it| values(it, &["effect"]).eq([effect]));
        all(with_effect.map(|it| self.meets(it).map(|yes| !yes))).map(|none| !none)
    }

    /// Whether, for any caller to whom a statement of `these` with this effect applies, one of
    /// `those` does. It errs towards no.
    pub fn implies(&self, effect: &str, these: &[Meaning], those: &[Meaning]) -> bool {
        let may_apply =
            |it: &&Meaning| values(it, &["effect"]).eq([effect]) && self.meets(it) != Some(false);
        let is_covered = |narrow: &Meaning| {
            let wider = those.iter().filter(may_apply);
            let wider = Vec::from_iter(wider.filter(|wide| has_looser_terms(wide, narrow)));
            let is_named = |principal: &str| {
                let mut named = wider
                    .iter()
                    .flat_map(|it| values(it, &["principal", "aws"]));
                named.any(|it| it == "*" || it == principal)
            };
            !wider.is_empty() && values(narrow, &["principal", "aws"]).all(is_named)
        };
        self.meets_any(effect, those) == Some(true)
            || these.iter().filter(may_apply).all(is_covered)
    }

    fn meets(&self, statement: &Meaning) -> Option<bool> {
        let has = |element: &str| {
            statement
                .keys()
                .any(|path| path.first().is_some_and(|it| it == element))
        };
        let covers = |element: &str, text: &str| {
            let lists = |element: &str| values(statement, &[element]).any(|it| matches(it, text));
            let negated = format!("not{element}");
            lists(element) || (has(&negated) && !lists(&negated))
        };
        let covers_resource = self
            .resource
            .is_none_or(|arn| covers("resource", arn) || !(has("resource") || has("notresource")));
        let conditions = statement
            .iter()
            .filter_map(|(path, listed)| match &path[..] {
                [element, operator, key] if element == "condition" => {
                    Some(self.satisfies(operator, key, listed.iter()))
                }
                _ => None,
            });
        all(conditions.chain([
            self.is_named_by(statement).filter(|_| !has("notprincipal")),
            Some(covers("action", &self.action) && covers_resource),
        ]))
    }

    fn is_named_by(&self, statement: &Meaning) -> Option<bool> {
        let named = |kind| values(statement, &["principal", kind]);
        match &self.caller {
            _ if named("aws").any(|it| it == "*") => Some(true),
            Caller::Anonymous => Some(false),
            Caller::Unknown => named("aws").next().is_none().then_some(false),
            Caller::Named(kind, name) => Some(named(kind).any(|it| it == name)),
        }
    }

    fn satisfies<'a>(
        &self,
        operator: &str,
        key: &str,
        mut listed: impl Iterator<Item = &'a String> + Clone,
    ) -> Option<bool> {
        let actual = self.context.get(key);
        if (actual.is_none() && !(self.lacks)(key)) || listed.clone().any(|it| it.contains("${")) {
            return None;
        }
        let (quantifier, test) = operator.split_once(':').unwrap_or(("", operator));
        if test == "null" {
            return Some(listed.any(|it| it.eq_ignore_ascii_case("true") == actual.is_none()));
        }
        let is_negated = negates(operator);
        let Some(actual) = actual else {
            let is_vacuous = quantifier == "forallvalues" || (is_negated && quantifier.is_empty());
            return Some(is_vacuous || test.ends_with("ifexists"));
        };
        let is_listed = match test
            .trim_end_matches("ifexists")
            .replace("not", "")
            .as_str()
        {
            "stringequals" => listed.any(|it| it == actual),
            "stringequalsignorecase" | "bool" => listed.any(|it| it.eq_ignore_ascii_case(actual)),
            "stringlike" | "arnlike" | "arnequals" => listed.any(|it| matches(it, actual)),
            _ => return None,
        };
        Some(is_listed != is_negated)
    }
}

/// As `StringNotEquals` does.
fn negates(operator: &str) -> bool {
    operator.contains("not")
}

/// Whether each condition and exception of `wide` holds wherever those of `narrow` do.
fn has_looser_terms(wide: &Meaning, narrow: &Meaning) -> bool {
    wide.iter().all(|(path, listed)| {
        let is_negated = match &path[..] {
            [element, operator, _] if element == "condition" => negates(operator),
            [element, ..] if element == "notprincipal" => true,
            _ => return true,
        };
        narrow.get(path).is_some_and(|other| match is_negated {
            true => listed.is_subset(other),
            false => listed.is_superset(other),
        })
    })
}

/// False if any is false, and otherwise unknown if any is unknown.
pub fn all(answers: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    let answers: Vec<_> = answers.into_iter().collect();
    match answers.contains(&Some(false)) {
        true => Some(false),
        false => (!answers.contains(&None)).then_some(true),
    }
}
