//! What to say about a key that is in neither table.

use crate::prefix::Prefixed;
use crate::{node_keys, topic_keys};

/// Apache Kafka's other keys, one to a line.
const UNUSED_NODE_KEYS: &str = include_str!("unused_node_keys.txt");
const UNUSED_TOPIC_KEYS: &str = include_str!("unused_topic_keys.txt");

const SECURITY_PREFIXES: &[&str] = &[
    "allow.everyone.",
    "authorizer.",
    "delegation.token.",
    "listener.name.",
    "principal.",
    "sasl.",
    "security.",
    "ssl.",
    "super.users",
];

/// Longer than any key, and short enough to compare with all of them at once.
const MAX_COMPARED_CHARACTERS: usize = 100;

/// Reads as the end of a sentence that starts with the key.
#[derive(Clone, Debug, thiserror::Error, PartialEq, Eq)]
pub enum Unknown {
    #[error("is a key of Apache Kafka that Klamm does not use")]
    Unused,
    #[error(
        "names a release of Apache Kafka; here it takes a protocol level, and is best left unset. \
         A new cluster starts at the highest level. See docs/upgrades.md"
    )]
    KafkaRelease,
    #[error(
        "makes no difference: records are always stored in format 2, that of Kafka 0.11 and later"
    )]
    MessageFormat,
    #[error("is not a known key; did you mean {nearest}?")]
    Misspelt { nearest: &'static str },
    #[error("asks for security that Klamm does not support; see docs/security.md for what it does")]
    Security,
    #[error("is for {0}, which is not in use")]
    Needless(&'static str),
    #[error("names a listener that is in neither `listeners` nor listener.security.protocol.map")]
    NoSuchListener,
    #[error("must be all in lower case")]
    UpperCase,
    #[error("must name a listener and a mechanism:\n{instead}")]
    Unprefixed { instead: &'static str },
    #[error("is from before Kafka 4. Write instead:\n{instead}")]
    Retired { instead: &'static str },
}

impl Unknown {
    pub fn node_key(name: &str) -> Self {
        match name {
            "zookeeper.connect" => Self::Retired {
                instead: "  process.roles=broker,controller\n  \
                    listeners=PLAINTEXT://:9092,CONTROLLER://:9093\n  \
                    controller.quorum.voters=1@HOST1:9093,2@HOST2:9093,3@HOST3:9093",
            },
            "host.name" | "port" => Self::Retired { instead: "  listeners=PLAINTEXT://HOST:PORT" },
            "advertised.host.name" | "advertised.port" => {
                Self::Retired { instead: "  advertised.listeners=PLAINTEXT://HOST:PORT" }
            }
            "log.message.format.version" => Self::MessageFormat,
            _ if Prefixed::parse(&name.to_lowercase()).is_some() => Self::UpperCase,
            _ if SECURITY_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) => Self::Security,
            _ => Self::among(name, node_keys::all().map(|key| key.name), UNUSED_NODE_KEYS),
        }
    }

    pub fn topic_key(name: &str) -> Self {
        Self::among(name, topic_keys::ALL.iter().map(|key| key.key.name), UNUSED_TOPIC_KEYS)
    }

    /// Whether a node must not start with such a key: it would not be the node that was asked for.
    pub(crate) fn is_fatal(&self) -> bool {
        matches!(
            self,
            Self::Security
                | Self::UpperCase
                | Self::NoSuchListener
                | Self::Unprefixed { .. }
                | Self::Retired { .. }
        )
    }

    fn among(name: &str, used: impl Iterator<Item = &'static str>, unused: &'static str) -> Self {
        if unused.lines().any(|key| key == name) {
            return Self::Unused;
        }
        let name: String = name.chars().take(MAX_COMPARED_CHARACTERS).collect();
        let nearest = used.chain(unused.lines()).min_by_key(|key| strsim::osa_distance(&name, key));
        Self::Misspelt { nearest: nearest.unwrap_or_default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_is_both_used_and_unused() {
        assert_eq!(UNUSED_NODE_KEYS.lines().find_map(node_keys::find), None);
        assert_eq!(UNUSED_TOPIC_KEYS.lines().find_map(topic_keys::find), None);
    }
}
