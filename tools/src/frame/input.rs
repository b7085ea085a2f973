//! Files and values, as people write them.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, ensure};
use klamm_config::Properties;
use regex::Regex;
use serde::de::DeserializeOwned;

pub fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .ok_or("expected KEY=VALUE")
}

fn read_bytes(path: &Path) -> anyhow::Result<Vec<u8>> {
    std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

/// UTF-8, unless a byte order mark says otherwise.
pub(crate) fn read_text(path: &Path) -> anyhow::Result<String> {
    let bytes = read_bytes(path)?;
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_malformed, "{} is not {} text", path.display(), encoding.name());
    Ok(text.into_owned())
}

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> anyhow::Result<T> {
    serde_json::from_str(&read_text(path)?).with_context(|| path.display().to_string())
}

pub(crate) fn read_properties(path: &Path) -> anyhow::Result<BTreeMap<String, String>> {
    let bytes = read_bytes(path)?;
    Ok(Properties::parse(&path.to_string_lossy(), &bytes)?.into_pairs().collect())
}

/// Like [`read_properties`], for values in which white space counts.
pub(super) fn read_verbatim(path: &Path) -> anyhow::Result<BTreeMap<String, String>> {
    let bytes = read_bytes(path)?;
    Ok(Properties::parse_verbatim(&path.to_string_lossy(), &bytes)?.into_pairs().collect())
}

/// Such as `PT1H30M` or `P2D`.
pub(crate) fn iso_duration(text: &str) -> anyhow::Result<Duration> {
    let span = jiff::fmt::temporal::SpanParser::new().parse_span(text)?;
    Ok(span.to_duration(jiff::SpanRelativeTo::days_are_24_hours())?.try_into()?)
}

/// A regular expression that must match a whole name, as in Java.
#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    text: String,
    whole: Regex,
}

impl Pattern {
    /// As Kafka reads a list of topics: commas are alternatives; spaces and outer quotes go.
    pub(crate) fn of_topics(text: &str) -> Result<Self, String> {
        let pattern = text.replace(',', "|").replace(' ', "");
        Ok(Self { text: text.to_owned(), ..pattern.trim_matches(['"', '\'']).parse()? })
    }

    pub(crate) fn matches(&self, name: &str) -> bool {
        self.whole.is_match(name)
    }
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // Alone first, or `a)|(b` would pass.
        let whole = Regex::new(text).and_then(|_| Regex::new(&format!("^(?:{text})$")));
        let whole = whole.map_err(|error| {
            let account = error.to_string();
            let cause = account.rsplit("error: ").next().unwrap_or_default();
            format!("{text} is not a regular expression: {cause}")
        })?;
        Ok(Self { text: text.to_owned(), whole })
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.text.fmt(f)
    }
}
