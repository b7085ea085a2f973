//! The one number that gates what nodes exchange and store.

use std::fmt;
use std::ops::RangeInclusive;

/// No node sends or writes anything above the level in force, which the metadata log holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ProtocolLevel(pub i16);

impl ProtocolLevel {
    /// The levels that this binary can serve.
    pub const SUPPORTED: RangeInclusive<Self> = Self(1)..=Self(1);
    /// The level's name among the features of ApiVersions.
    pub const FEATURE: &str = "protocol.version";
}

impl fmt::Display for ProtocolLevel {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}
