//! The text of the identity file.

use std::fmt;
use std::str::FromStr;

use klamm_wire::{ClusterId, DirectoryId, NodeId};

/// Of the whole data directory. It rises only with the protocol level.
pub(super) const FORMAT: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Identity {
    pub(super) node: NodeId,
    pub(super) directory: DirectoryId,
    pub(super) cluster: Option<ClusterId>,
}

pub(super) enum Unreadable {
    NewerFormat(u32),
    Key(&'static str),
}

impl FromStr for Identity {
    type Err = Unreadable;

    fn from_str(text: &str) -> Result<Self, Unreadable> {
        // The format comes first, because a newer one may have other keys.
        let format = required(text, "format")?;
        if format > FORMAT {
            return Err(Unreadable::NewerFormat(format));
        }
        Ok(Self {
            node: NodeId(required(text, "node.id")?),
            directory: required(text, "directory.id")?,
            cluster: optional(text, "cluster.id")?,
        })
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "format={FORMAT}")?;
        writeln!(f, "node.id={}", self.node)?;
        writeln!(f, "directory.id={}", self.directory)?;
        self.cluster.map_or(Ok(()), |cluster| writeln!(f, "cluster.id={cluster}"))
    }
}

fn optional<T: FromStr>(text: &str, key: &'static str) -> Result<Option<T>, Unreadable> {
    let value = text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('='));
    value.map(str::parse).transpose().map_err(|_| Unreadable::Key(key))
}

fn required<T: FromStr>(text: &str, key: &'static str) -> Result<T, Unreadable> {
    optional(text, key)?.ok_or(Unreadable::Key(key))
}
