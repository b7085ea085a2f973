//! One record inside a batch.

use super::{Header, TimestampType};
use crate::Offset;

/// A view of one record.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    pub offset: Offset,
    /// Milliseconds since the Unix epoch; -1 if the producer gave none.
    pub timestamp: i64,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    encoded_headers: &'a [u8],
}

/// A record header's name and value.
pub(super) type RecordHeader<'a> = (&'a [u8], Option<&'a [u8]>);

impl<'a> Record<'a> {
    /// Takes one record off the front of `input`, having checked every length in it.
    #[inline]
    pub(super) fn parse(input: &mut &'a [u8], batch: &Header) -> Option<Self> {
        let record = &mut sized(input)??;
        let _attributes = record.split_off_first()?;
        let created = batch.base_timestamp.wrapping_add(varint::<64>(record)?);
        let offset = batch.base_offset + varint::<32>(record)?;
        let (key, value) = (sized(record)?, sized(record)?);
        let header_count = u32::try_from(varint::<32>(record)?).ok()?;
        let encoded_headers = *record;
        for _ in 0..header_count {
            header(record)?;
        }
        let timestamp = match batch.timestamp_type() {
            TimestampType::CreateTime => created,
            TimestampType::LogAppendTime => batch.max_timestamp?.0,
        };
        record.is_empty().then_some(Self { offset, timestamp, key, value, encoded_headers })
    }

    pub fn headers(&self) -> impl Iterator<Item = RecordHeader<'a>> {
        let mut input = self.encoded_headers;
        std::iter::from_fn(move || header(&mut input))
    }
}

fn header<'a>(input: &mut &'a [u8]) -> Option<RecordHeader<'a>> {
    Some((sized(input)??, sized(input)?))
}

/// Bytes after their length. The outer `None` is malformed input, the inner one is null.
#[inline]
fn sized<'a>(input: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    match usize::try_from(varint::<32>(input)?) {
        Ok(length) => input.split_off(..length).map(Some),
        Err(_) => Some(None),
    }
}

/// A zigzag varint. Java's consumer fails on one that is longer than its type needs.
#[inline]
fn varint<const BITS: u32>(input: &mut &[u8]) -> Option<i64> {
    let mut zigzag = 0u64;
    for shift in (0..BITS).step_by(7) {
        let byte = *input.split_off_first()?;
        zigzag |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            let fits = zigzag.unbounded_shr(BITS) == 0;
            return fits.then_some((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64));
        }
    }
    None
}
