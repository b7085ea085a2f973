//! Client settings, as Kafka's tools take them.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{anyhow, bail};
use itertools::Itertools;
use klamm_client::ClientConfig;

use super::input::read_verbatim;
use super::{Bootstrap, read_properties};

/// Each part of a tool takes out the keys that it honours, so what is left has no effect.
pub(crate) struct Settings(BTreeMap<String, String>);

impl Settings {
    /// `pairs` beat the file, and a later pair beats an earlier one.
    pub(crate) fn read(file: Option<&Path>, pairs: &[(String, String)]) -> anyhow::Result<Self> {
        let mut settings = file.map(read_properties).transpose()?.unwrap_or_default();
        settings.extend(pairs.iter().cloned());
        Ok(Self(settings))
    }

    /// Like [`read`](Self::read), for settings such as separators, in which white space counts.
    pub(crate) fn read_verbatim(
        file: Option<&Path>,
        pairs: &[(String, String)],
    ) -> anyhow::Result<Self> {
        let mut settings = file.map(read_verbatim).transpose()?.unwrap_or_default();
        settings.extend(pairs.iter().cloned());
        Ok(Self(settings))
    }

    pub(crate) fn take<T: FromStr<Err: Display>>(
        &mut self,
        key: &str,
    ) -> anyhow::Result<Option<T>> {
        let parse = |value: String| {
            value.parse().map_err(|problem| anyhow!("{key}={value} is not valid: {problem}"))
        };
        self.0.remove(key).map(parse).transpose()
    }

    pub(crate) fn take_millis(&mut self, key: &str) -> anyhow::Result<Option<Duration>> {
        Ok(self.take(key)?.map(Duration::from_millis))
    }

    /// One of some words, in either case.
    pub(crate) fn take_choice<T: Copy>(
        &mut self,
        key: &str,
        choices: &[(&str, T)],
    ) -> anyhow::Result<Option<T>> {
        let Some(value) = self.0.remove(key) else { return Ok(None) };
        match choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(value.trim())) {
            Some(&(_, choice)) => Ok(Some(choice)),
            None => {
                let words = choices.iter().map(|(word, _)| word).join(", ");
                bail!("{key}={value} is not valid: expected one of {words}")
            }
        }
    }

    pub(crate) fn take_bool(&mut self, key: &str) -> anyhow::Result<Option<bool>> {
        self.take_choice(key, &[("true", true), ("false", false)])
    }

    /// Takes the settings that every kind of client has.
    pub(crate) fn client_config(
        &mut self,
        bootstrap: &Bootstrap,
        default_client_id: &str,
    ) -> anyhow::Result<ClientConfig> {
        let mut config = ClientConfig::new(bootstrap.addresses(self)?, default_client_id);
        config.configure(&mut self.0)?;
        Ok(config)
    }

    pub(crate) fn warn_of_unused(self) {
        if !self.0.is_empty() {
            let keys = self.0.keys().map(|key| key.escape_debug()).join(", ");
            tracing::warn!("these settings have no effect here: {keys}");
        }
    }
}
