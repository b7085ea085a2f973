//! LZ4's frame, as far as Kafka's consumers read it: one frame, of independent blocks.
//!
//! The library's own reader of frames accepts more than that, and they would be stuck at such a batch.
//! It also clears 64 KiB or more for each frame, which takes longer than a small batch does.

use std::io::{self, Write};

use lz4_flex::block::{DecompressError, decompress_into};
use lz4_flex::frame::{BlockMode, BlockSize, FrameEncoder, FrameInfo};
use twox_hash::XxHash32;

use super::compression::make_room;

const MAGIC: [u8; 4] = [0x04, 0x22, 0x4d, 0x18];
const CONTENT_CHECKSUM: u8 = 1 << 2;
const CONTENT_SIZE: u8 = 1 << 3;
const BLOCK_CHECKSUMS: u8 = 1 << 4;
/// All the other flags: version 1, independent blocks, and no dictionary.
const REQUIRED_FLAGS: u8 = 1 << 6 | 1 << 5;
const END_MARK: u32 = 0;
const UNCOMPRESSED: u32 = 1 << 31;
/// A block that grows by more is decompressed again, with so many times the room.
const USUAL_RATIO: usize = 8;

pub(super) fn compress(input: &[u8]) -> io::Result<Vec<u8>> {
    let frame = FrameInfo::new().block_mode(BlockMode::Independent).block_size(BlockSize::Max64KB);
    let mut encoder = FrameEncoder::with_frame_info(frame, Vec::new());
    encoder.write_all(input)?;
    Ok(encoder.finish()?)
}

/// `output` must be empty.
pub(super) fn decompress(mut input: &[u8], output: &mut Vec<u8>, limit: usize) -> io::Result<()> {
    let input = &mut input;
    let Descriptor { flags, block_bytes, content_bytes } = Descriptor::parse(input)?;
    while let size = u32::from_le_bytes(take(input)?)
        && size != END_MARK
    {
        let block = input.split_off(..(size & !UNCOMPRESSED) as usize);
        let block = block.ok_or(io::ErrorKind::UnexpectedEof)?;
        require(block.len() <= block_bytes, "has a block that is too large")?;
        if flags & BLOCK_CHECKSUMS != 0 {
            check_sum(block, input)?;
        }
        let start = output.len();
        match size & UNCOMPRESSED {
            0 => decompress_block(block, output, block_bytes).map_err(io::Error::other)?,
            _ => output.extend_from_slice(block),
        }
        require(output.len() > start, "has an empty block")?;
        make_room(output, output.len(), limit)?;
    }
    if flags & CONTENT_CHECKSUM != 0 {
        check_sum(output, input)?;
    }
    require(content_bytes.is_none_or(|it| it == output.len() as u64), "misstates its size")?;
    require(input.is_empty(), "ends before its batch")
}

struct Descriptor {
    flags: u8,
    /// The most that a block may hold.
    block_bytes: usize,
    content_bytes: Option<u64>,
}

impl Descriptor {
    fn parse(input: &mut &[u8]) -> io::Result<Self> {
        require(take(input)? == MAGIC, "lacks its magic number")?;
        let (whole, [flags, block_size]) = (*input, take(input)?);
        let others = flags & !(CONTENT_CHECKSUM | CONTENT_SIZE | BLOCK_CHECKSUMS);
        require(others == REQUIRED_FLAGS, "needs independent blocks, and no dictionary")?;
        require(matches!(block_size, 0x40 | 0x50 | 0x60 | 0x70), "has no valid size of blocks")?;
        let content_bytes = (flags & CONTENT_SIZE != 0).then(|| take(input)).transpose()?;
        let [_, sum, ..] = XxHash32::oneshot(0, &whole[..whole.len() - input.len()]).to_le_bytes();
        require(take(input)? == [sum], "fails a checksum")?;
        let block_bytes = 256 << (2 * (block_size >> 4));
        Ok(Self { flags, block_bytes, content_bytes: content_bytes.map(u64::from_le_bytes) })
    }
}

/// The room that it clears grows with what the block yields, whatever the frame claims.
fn decompress_block(
    block: &[u8],
    output: &mut Vec<u8>,
    most: usize,
) -> Result<(), DecompressError> {
    let (start, mut room) = (output.len(), block.len().max(1));
    loop {
        room = most.min(USUAL_RATIO * room);
        output.resize(start + room, 0);
        match decompress_into(block, &mut output[start..]) {
            Err(DecompressError::OutputTooSmall { .. }) if room < most => {}
            outcome => return outcome.map(|length| output.truncate(start + length)),
        }
    }
}

fn check_sum(covered: &[u8], input: &mut &[u8]) -> io::Result<()> {
    require(take(input)? == XxHash32::oneshot(0, covered).to_le_bytes(), "fails a checksum")
}

fn take<const BYTES: usize>(input: &mut &[u8]) -> io::Result<[u8; BYTES]> {
    let (taken, rest) = input.split_first_chunk().ok_or(io::ErrorKind::UnexpectedEof)?;
    *input = rest;
    Ok(*taken)
}

fn require(holds: bool, otherwise: &str) -> io::Result<()> {
    if holds { Ok(()) } else { Err(io::Error::other(format!("the lz4 frame {otherwise}"))) }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use lz4_flex::frame::FrameDecoder;
    use proptest::prelude::*;
    use proptest::sample::{Index, select};

    use super::*;

    fn ours(frame: &[u8]) -> Option<Vec<u8>> {
        let mut output = Vec::new();
        decompress(frame, &mut output, 1 << 30).ok().map(|()| output)
    }

    #[test]
    fn a_claimed_size_of_blocks_reserves_nothing() {
        let options = FrameInfo::new().block_size(BlockSize::Max4MB);
        let mut encoder = FrameEncoder::with_frame_info(options, Vec::new());
        encoder.write_all(&[7; 1000]).unwrap();
        let output = ours(&encoder.finish().unwrap()).unwrap();
        assert!(output.len() == 1000 && output.capacity() < 16_000);
    }

    proptest! {
        #[test]
        fn it_reads_what_the_library_writes_and_nothing_that_the_library_refuses(
            runs in prop::collection::vec((any::<u8>(), prop_oneof![9 => 1..3usize, 1 => 1..40_000usize]), 1..60),
            size in select(vec![BlockSize::Max64KB, BlockSize::Max256KB, BlockSize::Max1MB, BlockSize::Max4MB]),
            [sums_blocks, sums_content, states_size] in any::<[bool; 3]>(),
            (place, is_early, bit) in (any::<Index>(), any::<bool>(), 0..8),
        ) {
            let content = Vec::from_iter(runs.into_iter().flat_map(|(byte, count)| vec![byte; count]));
            let options = FrameInfo::new()
                .block_size(size)
                .block_checksums(sums_blocks)
                .content_checksum(sums_content)
                .content_size(states_size.then_some(content.len() as u64));
            let mut encoder = FrameEncoder::with_frame_info(options, Vec::new());
            encoder.write_all(&content).unwrap();
            let mut frame = encoder.finish().unwrap();
            prop_assert_eq!(ours(&frame), Some(content));

            let place = place.index(if is_early { frame.len().min(20) } else { frame.len() });
            frame[place] ^= 1u8 << bit;
            if let Some(read) = ours(&frame) {
                let mut theirs = Vec::new();
                FrameDecoder::new(&frame[..]).read_to_end(&mut theirs).unwrap();
                prop_assert_eq!(read, theirs);
            }
        }
    }
}
