//! A mirror's file, which has the keys of MirrorMaker 2's.

pub mod keys;
mod site;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::num::NonZero;
use std::str::FromStr;
use std::time::Duration;

use klamm_config::Overrides;
use klamm_wire::{Address, topic_name};

pub use self::site::Site;
use crate::{Naming, Patterns, Selection};

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("{key}={} is not valid: {problem}", value.escape_debug())]
    Value { key: String, value: String, problem: String },
    #[error("{0}")]
    Other(String),
}

pub struct Config {
    /// Those that are enabled. There is at least one.
    pub flows: Vec<Flow>,
    pub metrics_listener: Option<Address>,
    /// The keys that have no effect.
    pub unused: Vec<String>,
}

/// Where a flow is to end up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    Mirroring,
    /// Once the source is quiet, and nothing lags.
    Promoted,
    /// At once.
    FailedOver,
}

/// One direction between two clusters.
#[derive(Clone)]
pub struct Flow {
    pub source: Site,
    pub target: Site,
    pub naming: Naming,
    pub topics: Selection,
    /// Narrows the topics further, for one command.
    pub only: Option<Patterns>,
    pub groups: Selection,
    pub goal: Goal,
    /// The source's topics that are to be promoted ahead of the rest.
    pub promoted: Patterns,
    /// How long the source's end offsets must stand still before a promotion.
    pub quiet: Duration,
    /// Whether a copy that does not fit its source may be cut until it does.
    pub truncates: bool,
    pub replication_factor: Option<i16>,
    /// The topics' settings that are not copied.
    pub unsynced_configs: Patterns,
    /// For all workers together.
    pub bytes_per_second: Option<NonZero<u64>>,
    /// For all of one worker's fetches together.
    pub fetch_bytes: usize,
    pub topics_interval: Duration,
    pub configs_interval: Duration,
    pub offsets_interval: Duration,
}

impl Config {
    pub fn parse(settings: Overrides) -> Result<Self, ConfigError> {
        let mut file = File { settings, used: BTreeSet::new() };
        let clusters: String = file.get("", keys::CLUSTERS)?.unwrap_or_default();
        let aliases = BTreeSet::from_iter(clusters.split(',').map(str::trim));
        if aliases.len() < 2 || aliases.iter().any(|alias| topic_name::validate(alias).is_err()) {
            let problem = "expected two aliases or more, of letters, digits, '.', '_' and '-'";
            return Err(invalid(keys::CLUSTERS, &clusters, problem));
        }
        let sites =
            Vec::from_iter(aliases.iter().map(|alias| Site::take(&mut file, alias, &aliases)));
        let mut flows = Vec::new();
        for (source, target) in sites.iter().flat_map(|one| sites.iter().map(move |it| (one, it))) {
            if source.alias != target.alias {
                flows.extend(Flow::take(&mut file, source, target)?);
            }
        }
        let metrics_listener = file.get("", keys::METRICS_LISTENER)?;

        let unused = Vec::from_iter(file.settings.into_keys().filter(|it| !file.used.contains(it)));
        site::refuse_unused_security(&unused)?;
        if flows.is_empty() {
            let example = format!("{}->{}.{}", sites[0].alias, sites[1].alias, keys::ENABLED);
            return Err(ConfigError::Other(format!("no flow is enabled, as by {example}=true")));
        }
        Ok(Self { flows, metrics_listener, unused })
    }
}

impl Flow {
    /// `None` unless it is enabled. Its keys are checked either way.
    fn take(file: &mut File, source: &Site, target: &Site) -> Result<Option<Self>, ConfigError> {
        use keys::*;
        let prefix = &format!("{}->{}.", source.alias, target.alias);
        let mut patterns = |key, default: &str| match file.get(prefix, key)? {
            Some(patterns) => Ok(patterns),
            None => default.parse().map_err(ConfigError::Other),
        };
        let (topics, mut groups) = (
            Selection {
                include: patterns(TOPICS, ".*")?,
                exclude: patterns(TOPICS_EXCLUDE, UNMIRRORED_TOPICS)?,
            },
            Selection {
                include: patterns(GROUPS, ".*")?,
                exclude: patterns(GROUPS_EXCLUDE, UNMIRRORED_GROUPS)?,
            },
        );
        let (promoted, mut unsynced_configs) =
            (patterns(TOPICS_PROMOTED, "")?, patterns(CONFIGS_EXCLUDE, "")?);
        if file.choose(prefix, SYNCS_OFFSETS, BOOLEANS)? == Some(false) {
            groups.include = Patterns::default();
        }
        if file.choose(prefix, SYNCS_CONFIGS, BOOLEANS)? == Some(false) {
            unsynced_configs = ".*".parse().map_err(ConfigError::Other)?;
        }
        let separator = file.get::<String>(prefix, SEPARATOR)?.unwrap_or_else(|| ".".to_owned());
        if topic_name::validate(&format!("a{separator}")).is_err() || separator.is_empty() {
            return Err(invalid(SEPARATOR, &separator, "it cannot be part of a topic's name"));
        }
        let policies = [(DEFAULT_POLICY, false), (IDENTITY_POLICY, true)];
        let goals = [
            ("Mirroring", Goal::Mirroring),
            ("Promoted", Goal::Promoted),
            ("FailedOver", Goal::FailedOver),
        ];
        let flow = Self {
            source: source.clone(),
            target: target.clone(),
            naming: match file.choose(prefix, POLICY, &policies)? {
                Some(true) => Naming::Identical,
                _ => Naming::Prefixed(separator),
            },
            topics,
            only: None,
            groups,
            goal: file.choose(prefix, STATE, &goals)?.unwrap_or(Goal::Mirroring),
            promoted,
            quiet: file.seconds(prefix, QUIET, 10)?,
            truncates: file.choose(
                prefix,
                ON_DIVERGENCE,
                &[("Stop", false), ("Truncate", true)],
            )? == Some(true),
            replication_factor: file.get(prefix, REPLICATION_FACTOR)?.filter(|&it| it != -1),
            unsynced_configs,
            bytes_per_second: file.number(prefix, BYTES_PER_SECOND)?,
            fetch_bytes: file.number(prefix, FETCH_BYTES)?.map_or(10 << 20, NonZero::get),
            topics_interval: file.seconds(prefix, TOPICS_INTERVAL, 10)?,
            configs_interval: file.seconds(prefix, CONFIGS_INTERVAL, 60)?,
            offsets_interval: file.seconds(prefix, OFFSETS_INTERVAL, 10)?,
        };
        Ok((file.choose(prefix, ENABLED, BOOLEANS)? == Some(true)).then_some(flow))
    }

    /// Whether it mirrors the source's topic of this name.
    pub fn takes(&self, topic: &str) -> bool {
        self.topics.takes(topic)
            && self.only.as_ref().is_none_or(|only| only.matches(topic))
            && !topic_name::is_internal(topic)
            && !self.naming.has_been_in(&self.target.alias, topic)
    }

    pub(crate) fn promotes(&self, topic: &str) -> bool {
        self.goal != Goal::Mirroring || self.promoted.matches(topic)
    }
}

impl Display for Flow {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}->{}", self.source.alias, self.target.alias)
    }
}

const BOOLEANS: &[(&str, bool)] = &[("true", true), ("false", false)];

struct File {
    settings: Overrides,
    used: BTreeSet<String>,
}

impl File {
    /// The key under `prefix`, or else alone. Returns its whole name, and its value.
    fn find(&mut self, prefix: &str, key: &str) -> Option<(String, String)> {
        // MirrorMaker 2's older name for a list of exclusions.
        let older = key.strip_suffix(".exclude").map(|list| format!("{list}.blacklist"));
        let names = Vec::from_iter([prefix, ""].into_iter().flat_map(|prefix| {
            [Some(key), older.as_deref()].into_iter().flatten().map(move |it| [prefix, it].concat())
        }));
        self.used.extend(names.clone());
        names.into_iter().find_map(|name| Some((name.clone(), self.settings.get(&name)?.clone())))
    }

    fn get<T: FromStr<Err: Display>>(
        &mut self,
        prefix: &str,
        key: &str,
    ) -> Result<Option<T>, ConfigError> {
        let parse = |(key, value): (String, String)| {
            value.parse().map_err(|problem| invalid(&key, &value, problem))
        };
        self.find(prefix, key).map(parse).transpose()
    }

    fn number<T: FromStr>(&mut self, prefix: &str, key: &str) -> Result<Option<T>, ConfigError> {
        let parse = |(key, value): (String, String)| {
            value.parse().map_err(|_| invalid(&key, &value, "expected a whole number above 0"))
        };
        self.find(prefix, key).map(parse).transpose()
    }

    fn seconds(&mut self, prefix: &str, key: &str, default: u32) -> Result<Duration, ConfigError> {
        Ok(Duration::from_secs(self.number(prefix, key)?.map_or(default, NonZero::get).into()))
    }

    fn choose<T: Copy>(
        &mut self,
        prefix: &str,
        key: &str,
        choices: &[(&str, T)],
    ) -> Result<Option<T>, ConfigError> {
        let Some((key, value)) = self.find(prefix, key) else { return Ok(None) };
        let chosen = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(&value));
        let words = Vec::from_iter(choices.iter().map(|&(word, _)| word)).join(" or ");
        chosen
            .map(|&(_, it)| Some(it))
            .ok_or_else(|| invalid(&key, &value, format!("expected {words}")))
    }
}

fn invalid(key: &str, value: &str, problem: impl Display) -> ConfigError {
    ConfigError::Value {
        key: key.to_owned(),
        value: value.to_owned(),
        problem: problem.to_string(),
    }
}
