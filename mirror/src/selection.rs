//! Which topics and groups a flow takes, and what the copies are called.

use std::collections::BTreeSet;
use std::str::FromStr;

use klamm_wire::Str;
use regex::{Regex, RegexSet};

const ANCHORS: (&str, &str) = ("^(?:", ")$");

/// Regular expressions, separated by commas. Each must match a whole name, as in Java.
#[derive(Clone, Debug, Default)]
pub struct Patterns(RegexSet);

#[derive(Clone, Debug)]
pub struct Selection {
    pub include: Patterns,
    pub exclude: Patterns,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Naming {
    Identical,
    /// The source's alias and this separator come first.
    Prefixed(String),
}

impl Patterns {
    /// One expression, as a list must have it to keep its commas and spaces.
    pub fn quote(expression: &str) -> Result<String, String> {
        check(expression)?;
        let spellings = [expression.to_owned(), format!("(?:{expression})")];
        let stays_whole = |it: &String| split(&format!("{it},x")).eq([it, "x"]);
        let found = spellings.into_iter().find(stays_whole);
        found.ok_or_else(|| format!("{expression} must have a backslash before each lone bracket"))
    }

    pub fn matches(&self, name: &str) -> bool {
        self.0.is_match(name)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The expressions that match none of `names`.
    pub(crate) fn unmatched(&self, names: &[&str]) -> impl Iterator<Item = &str> + use<'_> {
        let used = BTreeSet::from_iter(names.iter().flat_map(|name| self.0.matches(name)));
        let unused = self.texts().iter().enumerate().filter(move |(at, _)| !used.contains(at));
        unused.map(|(_, text)| &text[ANCHORS.0.len()..text.len() - ANCHORS.1.len()])
    }

    pub(crate) fn texts(&self) -> &[String] {
        self.0.patterns()
    }
}

impl FromStr for Patterns {
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        let anchored =
            split(list).map(|text| check(text).map(|()| [ANCHORS.0, text, ANCHORS.1].concat()));
        let anchored: Vec<_> = anchored.collect::<Result<_, _>>()?;
        RegexSet::new(anchored).map(Self).map_err(|error| error.to_string())
    }
}

/// Alone, or `a)|(b` would pass.
fn check(text: &str) -> Result<(), String> {
    Regex::new(text).map(drop).map_err(|error| {
        let account = error.to_string();
        let cause = account.rsplit("error: ").next().unwrap_or_default();
        format!("{text} is not a regular expression: {cause}")
    })
}

/// A comma between brackets of any kind, or after a backslash, is part of its expression.
fn split(list: &str) -> impl Iterator<Item = &str> {
    let (mut depth, mut is_escaped) = (0u32, false);
    let items = list.split(move |character| {
        match character {
            _ if std::mem::take(&mut is_escaped) => {}
            '\\' => is_escaped = true,
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth = depth.saturating_sub(1),
            _ => return character == ',' && depth == 0,
        }
        false
    });
    items.map(str::trim).filter(|item| !item.is_empty())
}

impl Selection {
    pub fn takes(&self, name: &str) -> bool {
        self.include.matches(name) && !self.exclude.matches(name)
    }
}

impl Naming {
    pub(crate) fn copy_of(&self, source_alias: &str, topic: &str) -> Str {
        match self {
            Self::Identical => topic.into(),
            Self::Prefixed(separator) => [source_alias, separator, topic].concat().into(),
        }
    }

    /// Whether the name says that its records have been in the cluster of that alias.
    pub(crate) fn has_been_in(&self, alias: &str, topic: &str) -> bool {
        let Self::Prefixed(separator) = self else { return false };
        [separator, topic].concat().contains(&[separator, alias, separator].concat())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_whole_names_and_may_hold_commas() {
        let patterns: Patterns = r"orders, logs-[0-9]{1,2} ,a\,b,".parse().unwrap();
        let names = ["orders", "orders2", "logs-12", "logs-123", "a,b", ""];
        assert_eq!(names.map(|it| patterns.matches(it)), [true, false, true, false, true, false]);
        assert!(!"".parse::<Patterns>().unwrap().matches(""));
        let refusal = "ok,a)|(b".parse::<Patterns>().unwrap_err();
        assert_eq!(refusal, "a)|(b is not a regular expression: unopened group");
    }

    #[test]
    fn a_quoted_expression_stays_one() {
        let quoted = ["orders", "a,b", " padded"].map(|it| Patterns::quote(it).unwrap());
        assert_eq!(quoted, ["orders", "(?:a,b)", "(?: padded)"]);
        assert!(Patterns::quote("[(]").unwrap_err().contains("lone bracket"));
    }

    #[test]
    fn a_name_tells_which_clusters_it_has_been_in() {
        let naming = Naming::Prefixed(".".into());
        let names = ["west.orders", "hub.west.orders", "orders.west", "northwest.orders"];
        assert_eq!(names.map(|it| naming.has_been_in("west", it)), [true, true, false, false]);
        assert!(!Naming::Identical.has_been_in("west", "west.orders"));
    }
}
