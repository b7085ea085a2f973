//! The four codecs, in the framings that Kafka's clients use.

use std::cell::{Cell, RefCell};
use std::io::{self, Read, Write};

use zstd::zstd_safe::{DCtx, ResetDirective};

use super::{BatchError, lz4};

/// The most that one batch may decompress to.
pub const MAX_DECOMPRESSED_BYTES: usize = 128 << 20;
/// A thread keeps a scratch buffer up to this size for its next batch.
const MAX_KEPT_BYTES: usize = 4 << 20;

/// Starts snappy as Java frames it. Two version numbers follow, then blocks with their lengths.
const XERIAL_MAGIC: &[u8] = b"\x82SNAPPY\0";
const XERIAL_VERSIONS: [u8; 8] = [0, 0, 0, 1, 0, 0, 0, 1];
const XERIAL_BLOCK_BYTES: usize = 32 << 10;
/// No snappy element yields more than 64 bytes, and those take at least three.
const MAX_SNAPPY_RATIO: usize = 22;

thread_local! {
    static SCRATCH: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
    static ZSTD: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Compression {
    #[default]
    None = 0,
    Gzip = 1,
    Snappy = 2,
    Lz4 = 3,
    Zstd = 4,
}

impl Compression {
    pub const ALL: [Self; 5] = [Self::None, Self::Gzip, Self::Snappy, Self::Lz4, Self::Zstd];

    /// As a producer's `compression.type` has it.
    pub fn name(self) -> &'static str {
        ["none", "gzip", "snappy", "lz4", "zstd"][self as usize]
    }

    /// Lends `read` the decompressed form of `input`, if that has at most `limit` bytes.
    pub(super) fn with_decompressed<T>(
        self,
        input: &[u8],
        limit: usize,
        read: impl FnOnce(&[u8]) -> T,
    ) -> Result<T, BatchError> {
        let decompress = match self {
            Self::None => return Ok(read(input)),
            Self::Gzip => gunzip,
            Self::Snappy => unsnappy,
            Self::Lz4 => lz4::decompress,
            Self::Zstd => unzstd,
        };
        let mut output = SCRATCH.take();
        output.clear();
        decompress(input, &mut output, limit).map_err(|error| match error.kind() {
            io::ErrorKind::FileTooLarge => BatchError::DecompressedTooLarge(limit),
            _ => BatchError::Decompression(error.to_string()),
        })?;
        let result = read(&output);
        if output.capacity() <= MAX_KEPT_BYTES {
            SCRATCH.set(output);
        }
        Ok(result)
    }

    pub(super) fn compress(self, input: Vec<u8>) -> Vec<u8> {
        let compressed = match self {
            Self::None => return input,
            Self::Gzip => gzip(&input),
            Self::Snappy => snappy(&input),
            Self::Lz4 => lz4::compress(&input),
            Self::Zstd => zstd::bulk::compress(&input, zstd::DEFAULT_COMPRESSION_LEVEL),
        };
        compressed.expect("compressing from memory to memory cannot fail")
    }
}

fn read_bounded(decoder: impl Read, output: &mut Vec<u8>, limit: usize) -> io::Result<()> {
    let mut decoder = decoder.take(limit as u64 + 1);
    if (&mut decoder).take(MAX_KEPT_BYTES as u64).read_to_end(output)? == MAX_KEPT_BYTES {
        make_room(output, limit, limit)?;
        decoder.read_to_end(output)?;
    }
    make_room(output, output.len(), limit)
}

/// A large output gets all that it may need at once. Only what it fills becomes resident, whereas
/// growing by steps would leave the allocator with as much again.
pub(super) fn make_room(output: &mut Vec<u8>, needed: usize, limit: usize) -> io::Result<()> {
    if needed > limit {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    if needed > MAX_KEPT_BYTES {
        output.reserve_exact((limit + 1).saturating_sub(output.len()));
    }
    Ok(())
}

fn gunzip(input: &[u8], output: &mut Vec<u8>, limit: usize) -> io::Result<()> {
    read_bounded(flate2::bufread::MultiGzDecoder::new(input), output, limit)
}

fn unzstd(input: &[u8], output: &mut Vec<u8>, limit: usize) -> io::Result<()> {
    ZSTD.with_borrow_mut(|context| {
        // The previous batch may have failed in the middle of a frame.
        context.reset(ResetDirective::SessionOnly).map_err(|_| io::ErrorKind::Other)?;
        let outcome = read_bounded(zstd::Decoder::with_context(input, context), output, limit);
        // It has a window as large as the frame asked for, and as full as the output was.
        if output.len() > MAX_KEPT_BYTES {
            *context = DCtx::create();
        }
        outcome
    })
}

/// Java sends framed blocks; librdkafka sends one bare block.
fn unsnappy(input: &[u8], output: &mut Vec<u8>, limit: usize) -> io::Result<()> {
    let Some(mut rest) = input.strip_prefix(XERIAL_MAGIC) else {
        return unsnappy_block(input, output, limit);
    };
    rest.read_exact(&mut [0; XERIAL_VERSIONS.len()])?;
    while !rest.is_empty() {
        let mut length = [0; 4];
        rest.read_exact(&mut length)?;
        let block = rest.split_off(..u32::from_be_bytes(length) as usize);
        unsnappy_block(block.ok_or(io::ErrorKind::UnexpectedEof)?, output, limit)?;
    }
    Ok(())
}

fn unsnappy_block(block: &[u8], output: &mut Vec<u8>, limit: usize) -> io::Result<()> {
    let (start, claimed) = (output.len(), snap::raw::decompress_len(block)?);
    if claimed > block.len() * MAX_SNAPPY_RATIO {
        return Err(io::Error::other("a snappy block claims more than it can hold"));
    }
    make_room(output, start + claimed, limit)?;
    output.resize(start + claimed, 0);
    snap::raw::Decoder::new().decompress(block, &mut output[start..])?;
    Ok(())
}

fn gzip(input: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(input)?;
    encoder.finish()
}

fn snappy(input: &[u8]) -> io::Result<Vec<u8>> {
    let mut output = [XERIAL_MAGIC, &XERIAL_VERSIONS].concat();
    let mut encoder = snap::raw::Encoder::new();
    for block in input.chunks(XERIAL_BLOCK_BYTES) {
        let block = encoder.compress_vec(block)?;
        output.extend((block.len() as u32).to_be_bytes());
        output.extend(block);
    }
    Ok(output)
}
