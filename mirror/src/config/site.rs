//! How to reach one of a file's clusters.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::Path;
use std::time::Duration;

use klamm_client::{Admin, ClientConfig, Cluster};
use klamm_config::{Overrides, Properties};
use klamm_wire::{Address, Str};
use tracing::warn;

use super::{ConfigError, File, keys};

const SECURITY: [&str; 3] = ["security.", "ssl.", "sasl."];

/// Nothing is read or checked until it is [connected](Self::connect), so a failover needs none of the
/// source's files.
#[derive(Clone)]
pub struct Site {
    pub alias: Str,
    settings: Overrides,
}

impl Site {
    /// As in MirrorMaker 2, a key about security that names no cluster is for all of them.
    pub(super) fn take(file: &mut File, alias: &str, all: &BTreeSet<&str>) -> Self {
        let (prefix, mut shared, mut own) =
            (format!("{alias}."), Overrides::new(), Overrides::new());
        // An alias may have dots, and so start with another.
        let owner = |name: &str| {
            all.iter().rfind(|it| name.strip_prefix(**it).is_some_and(|key| key.starts_with('.')))
        };
        for (name, value) in &file.settings {
            match name.strip_prefix(&prefix).filter(|_| owner(name) == Some(&alias)) {
                Some(key) if !key.contains("->") => own.insert(key.to_owned(), value.clone()),
                _ if is_security(name) => shared.insert(name.clone(), value.clone()),
                _ => continue,
            };
            file.used.insert(name.clone());
        }
        shared.append(&mut own);
        Self { alias: alias.into(), settings: shared }
    }

    /// With the patience that the settings give.
    pub fn connect(&self) -> Result<Admin, ConfigError> {
        Ok(Cluster::new(self.client_config()?).into())
    }

    /// For a caller with a loop of its own: each call is tried once.
    pub fn connect_impatiently(&self) -> Result<Admin, ConfigError> {
        Ok(Cluster::new(ClientConfig { patience: Duration::ZERO, ..self.client_config()? }).into())
    }

    fn client_config(&self) -> Result<ClientConfig, ConfigError> {
        let mut own = self.settings.clone();
        let included = own.remove(keys::CLIENT_FILE).map(|path| self.include(Path::new(&path)));
        let mut settings = included.transpose()?.unwrap_or_default();
        settings.append(&mut own);

        let list = settings.remove(keys::BOOTSTRAP_SERVERS).unwrap_or_default();
        let bootstrap = Address::parse_list(&list).map_err(|error| self.error(error))?;
        if bootstrap.is_empty() {
            return Err(self.error(format_args!("{} must be set", keys::BOOTSTRAP_SERVERS)));
        }
        let mut config = ClientConfig::new(bootstrap, "klamm-mirror");
        config.configure(&mut settings).map_err(|error| self.error(error))?;
        let unused = Vec::from_iter(settings.keys().map(|key| format!("{}.{key}", self.alias)));
        refuse_unused_security(
            unused.iter().filter(|key| !is_security(&key[self.alias.len() + 1..])),
        )?;
        if !unused.is_empty() {
            warn!("these settings have no effect here: {}", unused.join(", "));
        }
        Ok(config)
    }

    /// The files that it names lie beside it, unless their paths are absolute.
    fn include(&self, path: &Path) -> Result<Overrides, ConfigError> {
        let bytes = std::fs::read(path)
            .map_err(|error| self.error(format_args!("cannot read {}: {error}", path.display())))?;
        let properties = Properties::parse(&path.to_string_lossy(), &bytes);
        let pairs = properties.map_err(|error| self.error(error))?.into_pairs();
        let beside = |name| path.parent().unwrap_or(path).join(name).to_string_lossy().into_owned();
        let located = pairs.map(|(key, value)| match key.ends_with(".location") {
            true => (key, beside(value)),
            false => (key, value),
        });
        Ok(located.collect())
    }

    fn error(&self, problem: impl Display) -> ConfigError {
        ConfigError::Other(format!("cluster {}: {problem}", self.alias))
    }
}

fn is_security(key: &str) -> bool {
    SECURITY.iter().any(|prefix| key.starts_with(prefix))
}

/// Whoever has asked for security, under a misspelt alias or for one kind of client, must not get less.
pub(super) fn refuse_unused_security<'a>(
    unused: impl IntoIterator<Item = &'a String>,
) -> Result<(), ConfigError> {
    let asks = |key: &&String| SECURITY.iter().any(|part| key.contains(&format!(".{part}")));
    unused.into_iter().find(asks).map_or(Ok(()), |key| {
        Err(ConfigError::Other(format!(
            "{} would have no effect: a setting about security comes right after a cluster's alias",
            key.escape_debug()
        )))
    })
}
