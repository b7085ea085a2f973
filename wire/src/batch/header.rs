//! The fixed start of a batch.

use bytes::{Buf, BufMut};

use super::{BatchError, Checksum, Compression};
use crate::{LeaderEpoch, Offset, ProducerId, Timestamp};

const MAGIC: i8 = 2;
const MAGIC_POSITION: usize = 16;
/// The base offset and the length, which the length does not count.
const PREFIX: usize = 12;
pub(super) const CRC_START: usize = 21;

const COMPRESSION_BITS: i16 = 0b111;
const LOG_APPEND_TIME: i16 = 1 << 3;
pub(super) const TRANSACTIONAL: i16 = 1 << 4;
pub(super) const CONTROL: i16 = 1 << 5;
const DELETE_HORIZON: i16 = 1 << 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimestampType {
    /// Each record keeps the time that its producer gave it.
    CreateTime,
    /// Every record has the batch's maximum timestamp, which the leader set.
    LogAppendTime,
}

impl TimestampType {
    pub fn name(self) -> &'static str {
        match self {
            Self::CreateTime => "CreateTime",
            Self::LogAppendTime => "LogAppendTime",
        }
    }
}

/// Which idempotent producer sent a batch, and where the batch falls in its sequence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProducerStamp {
    pub id: ProducerId,
    pub epoch: i16,
    pub base_sequence: i32,
}

impl ProducerStamp {
    /// For a batch that a coordinator writes in the producer's name.
    pub fn unsequenced(id: ProducerId, epoch: i16) -> Self {
        Self { id, epoch, base_sequence: -1 }
    }

    /// That of the batch's first record.
    pub fn sequence(&self) -> Option<i32> {
        (self.base_sequence >= 0).then_some(self.base_sequence)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub base_offset: Offset,
    /// The whole batch's size in bytes, this header included.
    pub size: usize,
    pub leader_epoch: Option<LeaderEpoch>,
    pub crc: u32,
    pub attributes: i16,
    pub last_offset_delta: i32,
    /// What the records' timestamps are relative to.
    pub base_timestamp: i64,
    pub max_timestamp: Option<Timestamp>,
    pub producer: Option<ProducerStamp>,
    pub record_count: i32,
}

impl Header {
    pub const SIZE: usize = 61;

    /// The header at the start of `input`. The rest of the batch need not be there.
    pub fn parse(input: &[u8]) -> Result<Self, BatchError> {
        // The older formats have their version in the same place, but a shorter header.
        let magic = *input.get(MAGIC_POSITION).ok_or(BatchError::Truncated)? as i8;
        if magic != MAGIC {
            return Err(BatchError::Magic(magic));
        }
        let mut input = input.get(..Self::SIZE).ok_or(BatchError::Truncated)?;
        let (base_offset, length) = (Offset(input.get_i64()), input.get_i32());
        let size = usize::try_from(length).map_or(0, |length| PREFIX + length);
        if size < Self::SIZE {
            return Err(BatchError::Length(length));
        }
        let leader_epoch = LeaderEpoch::from_wire(input.get_i32());
        input.advance(size_of_val(&MAGIC));
        Ok(Self {
            base_offset,
            size,
            leader_epoch,
            crc: input.get_u32(),
            attributes: input.get_i16(),
            last_offset_delta: input.get_i32(),
            base_timestamp: input.get_i64(),
            max_timestamp: Timestamp::from_wire(input.get_i64()),
            producer: {
                let (id, epoch, base_sequence) =
                    (input.get_i64(), input.get_i16(), input.get_i32());
                ProducerId::from_wire(id).map(|id| ProducerStamp { id, epoch, base_sequence })
            },
            record_count: input.get_i32(),
        })
    }

    pub fn to_bytes(&self) -> [u8; Self::SIZE] {
        let mut bytes = [0; Self::SIZE];
        let mut output = &mut bytes[..];
        output.put_i64(self.base_offset.0);
        output.put_i32((self.size - PREFIX) as i32);
        output.put_i32(LeaderEpoch::to_wire(self.leader_epoch));
        output.put_i8(MAGIC);
        output.put_u32(self.crc);
        output.put_i16(self.attributes);
        output.put_i32(self.last_offset_delta);
        output.put_i64(self.base_timestamp);
        output.put_i64(Timestamp::to_wire(self.max_timestamp));
        output.put_i64(self.producer.map_or(-1, |producer| producer.id.0));
        output.put_i16(self.producer.map_or(-1, |producer| producer.epoch));
        output.put_i32(self.producer.map_or(-1, |producer| producer.base_sequence));
        output.put_i32(self.record_count);
        bytes
    }

    /// Sets the CRC for this header followed by `body`.
    pub fn seal(&mut self, body: &[u8]) {
        let mut checksum = Checksum::new(&self.to_bytes());
        checksum.add(body);
        self.crc = checksum.value();
    }

    pub fn last_offset(&self) -> Offset {
        self.base_offset + self.last_offset_delta.into()
    }

    /// The offset after this batch.
    pub fn end_offset(&self) -> Offset {
        self.last_offset() + 1
    }

    pub fn compression(&self) -> Result<Compression, BatchError> {
        let id = self.attributes & COMPRESSION_BITS;
        let known = Compression::ALL.into_iter().find(|compression| *compression as i16 == id);
        known.ok_or(BatchError::UnknownCompression(id))
    }

    pub(super) fn set_compression(&mut self, compression: Compression) {
        self.attributes = self.attributes & !COMPRESSION_BITS | compression as i16;
    }

    /// When compaction may remove the batch's tombstones; `None` until it has first met them.
    pub fn delete_horizon(&self) -> Option<Timestamp> {
        (self.attributes & DELETE_HORIZON != 0).then_some(Timestamp(self.base_timestamp))
    }

    pub(super) fn set_delete_horizon(&mut self, horizon: Option<Timestamp>) {
        self.attributes &= !DELETE_HORIZON;
        if let Some(horizon) = horizon {
            (self.attributes, self.base_timestamp) = (self.attributes | DELETE_HORIZON, horizon.0);
        }
    }

    pub fn timestamp_type(&self) -> TimestampType {
        match self.attributes & LOG_APPEND_TIME {
            0 => TimestampType::CreateTime,
            _ => TimestampType::LogAppendTime,
        }
    }

    pub(super) fn set_log_append_time(&mut self, now: Timestamp) {
        self.attributes |= LOG_APPEND_TIME;
        self.max_timestamp = Some(now);
    }

    pub fn is_transactional(&self) -> bool {
        self.attributes & TRANSACTIONAL != 0
    }

    pub fn is_control(&self) -> bool {
        self.attributes & CONTROL != 0
    }

    /// Whether it is a control batch that compaction has not emptied.
    pub fn is_marker(&self) -> bool {
        self.is_control() && self.record_count > 0
    }

    /// Drops the marks that only a broker may make. A batch copied from another cluster has them.
    pub(super) fn clear_broker_attributes(&mut self) {
        self.attributes &= !(LOG_APPEND_TIME | DELETE_HORIZON);
    }
}
