//! How far each log had come, as a text file: a line with the format's version, a broker epoch and
//! the number of logs, and then a line for each log.

use std::collections::BTreeMap;
use std::fmt::Write;

use klamm_wire::{BrokerEpoch, Offset, PartitionId};

/// How far one log had come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    pub start: Offset,
    pub high_watermark: Offset,
    pub end: Offset,
}

pub(crate) type Positions = BTreeMap<PartitionId, Position>;

pub(crate) fn encode(epoch: Option<BrokerEpoch>, positions: &Positions) -> String {
    let mut text = format!("0 {} {}\n", BrokerEpoch::to_wire(epoch), positions.len());
    for (PartitionId { topic, index }, Position { start, high_watermark, end }) in positions {
        let _infallible = writeln!(text, "{topic} {index} {start} {high_watermark} {end}");
    }
    text
}

pub(crate) fn decode(bytes: &[u8]) -> Option<(Option<BrokerEpoch>, Positions)> {
    let mut lines = str::from_utf8(bytes).ok()?.strip_prefix("0 ")?.strip_suffix('\n')?.lines();
    let (epoch, count) = lines.next()?.split_once(' ')?;
    let epoch = BrokerEpoch::from_wire(epoch.parse().ok()?);
    let positions: Positions = lines.map(decode_line).collect::<Option<_>>()?;
    (count.parse() == Ok(positions.len())).then_some((epoch, positions))
}

fn decode_line(line: &str) -> Option<(PartitionId, Position)> {
    let mut words = line.split(' ');
    let id = PartitionId { topic: words.next()?.parse().ok()?, index: words.next()?.parse().ok()? };
    let mut offset = || words.next()?.parse().ok().map(Offset);
    Some((id, Position { start: offset()?, high_watermark: offset()?, end: offset()? }))
}
