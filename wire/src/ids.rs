//! The protocol's identifiers and positions, each a type of its own.
//!
//! Where Kafka sends -1 for "none", messages hold an `Option` of one of these.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use crate::codec::{DecodeError, Decoder, Encoder, Wire};

macro_rules! numbers {
    ($($(#[$doc:meta])* $name:ident($number:ty);)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub $number);

        impl $name {
            /// Reads Kafka's encoding, in which a negative number means "none".
            pub fn from_wire(number: $number) -> Option<Self> {
                (number >= 0).then_some(Self(number))
            }

            /// Kafka's encoding, in which -1 means "none".
            pub fn to_wire(value: Option<Self>) -> $number {
                value.map_or(-1, |value| value.0)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl Wire for $name {
            fn encode(&self, output: &mut Encoder) {
                self.0.encode(output);
            }

            fn decode(input: &mut Decoder) -> Result<Self, DecodeError> {
                <$number>::decode(input).map(Self)
            }
        }

        impl Wire for Option<$name> {
            fn encode(&self, output: &mut Encoder) {
                $name::to_wire(*self).encode(output);
            }

            fn decode(input: &mut Decoder) -> Result<Self, DecodeError> {
                <$number>::decode(input).map($name::from_wire)
            }
        }

        #[cfg(test)]
        impl crate::codec::sample::Sample for $name {
            fn sample(source: &mut crate::codec::sample::Source) -> Self {
                Self(source.any::<$number>() & <$number>::MAX)
            }
        }
    )*};
}

numbers! {
    /// A broker or controller.
    NodeId(i32);
    /// One registration of a node; it rises each time the node starts.
    BrokerEpoch(i64);
    /// One term of one partition's leader.
    LeaderEpoch(i32);
    /// A record's position in its partition.
    Offset(i64);
    /// An idempotent producer.
    ProducerId(i64);
    /// Milliseconds since the Unix epoch.
    Timestamp(i64);
}

impl Add<i64> for Offset {
    type Output = Self;

    fn add(self, records: i64) -> Self {
        Self(self.0.saturating_add(records))
    }
}

impl Sub for Offset {
    type Output = i64;

    fn sub(self, earlier: Self) -> i64 {
        self.0.saturating_sub(earlier.0)
    }
}

impl Timestamp {
    /// How long after `earlier` this is; zero if it is not after it.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0).max(0).unsigned_abs())
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        let since_epoch = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        Self(i64::try_from(since_epoch.as_millis()).unwrap_or(i64::MAX))
    }
}

#[derive(Debug, thiserror::Error, PartialEq, Eq)]
#[error("{0:?} is not an id: expected 16 bytes, written as 22 characters of URL-safe base64")]
pub struct InvalidId(String);

macro_rules! uuids {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub [u8; 16]);

        impl $name {
            /// A fresh id. Its text never starts with `-`, which tools would take for a flag.
            pub fn random(rng: &mut impl rand::Rng) -> Self {
                let mut bytes: [u8; 16] = rng.random();
                bytes[0] &= 0x7f;
                Self(bytes)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str(&URL_SAFE_NO_PAD.encode(self.0))
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl TryFrom<&[u8]> for $name {
            type Error = InvalidId;

            fn try_from(bytes: &[u8]) -> Result<Self, InvalidId> {
                bytes.try_into().map(Self).map_err(|_| InvalidId(URL_SAFE_NO_PAD.encode(bytes)))
            }
        }

        impl FromStr for $name {
            type Err = InvalidId;

            fn from_str(text: &str) -> Result<Self, InvalidId> {
                let bytes = URL_SAFE_NO_PAD.decode(text).map_err(|_| InvalidId(text.to_owned()))?;
                Self::try_from(bytes.as_slice())
            }
        }

        impl Wire for $name {
            fn encode(&self, output: &mut Encoder) {
                output.put(&self.0);
            }

            fn decode(input: &mut Decoder) -> Result<Self, DecodeError> {
                input.array().map(Self)
            }
        }

        /// All zeros means "none".
        impl Wire for Option<$name> {
            fn encode(&self, output: &mut Encoder) {
                self.unwrap_or_default().encode(output);
            }

            fn decode(input: &mut Decoder) -> Result<Self, DecodeError> {
                $name::decode(input).map(|id| (id != $name::default()).then_some(id))
            }
        }

        #[cfg(test)]
        impl crate::codec::sample::Sample for $name {
            fn sample(source: &mut crate::codec::sample::Source) -> Self {
                Self::random(&mut source.rng)
            }
        }
    )*};
}

uuids! {
    /// A cluster, from when it forms.
    ClusterId;
    /// A data directory. A wiped disk gets a new one.
    DirectoryId;
    /// A topic. One that is deleted and made again gets a new id.
    TopicId;
}

/// One partition of one topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PartitionId {
    pub topic: TopicId,
    pub index: i32,
}

impl fmt::Display for PartitionId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}-{}", self.topic, self.index)
    }
}
