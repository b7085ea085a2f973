//! Looking for batches that have changed on disk.

use std::ops::Range;
use std::sync::Arc;

use klamm_wire::Offset;
use klamm_wire::batch::Header;

use crate::aborts::Aborts;
use crate::gate::Permit;
use crate::scanner::{LONG_READS, Place, SHORT_READS, ScanError, Scanner};
use crate::segment::Segment;
use crate::{Epochs, File, Wait};

/// A stretch of a segment that cannot be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Damage {
    /// Empty if only the indexes are at fault.
    pub(crate) offsets: Range<Offset>,
    /// Where in the file the batch after it starts.
    pub(crate) resumes_at: u64,
}

/// A check of some batches of one segment. It waits for the disk.
pub struct Check {
    pub(crate) segment: Segment,
    pub(crate) epochs: Epochs,
    pub(crate) offsets: Range<Offset>,
    pub(crate) permit: Permit,
}

/// What a check has found, for [`Log::finish_check`](crate::Log::finish_check).
pub struct Checked {
    /// Where the next check should start.
    pub next: Offset,
    /// How much this one has read.
    pub bytes: u64,
    /// Each with its cause.
    pub(crate) found: Vec<(Damage, String)>,
    pub(crate) file: Arc<dyn File>,
    pub(crate) permit: Permit,
}

impl Checked {
    pub fn found_damage(&self) -> bool {
        !self.found.is_empty()
    }
}

impl Check {
    /// Reads about `max_bytes`, and at least one batch.
    ///
    /// Any failure to read counts as damage. If it passes, the repair needs no other replica.
    pub fn run(&self, max_bytes: u64) -> Checked {
        let (segment, from) = (&self.segment, self.offsets.start);
        let floor = segment.floor(from);
        let indexed = segment.look_up(from, u64::MAX, floor, Wait::Yes).map(|at| at.place());
        // Without its index a segment can be checked only as a whole.
        let (mut place, until, max_bytes) = match indexed {
            Ok(place) => (place, self.offsets.end.min(segment.end), max_bytes),
            Err(_) => (floor, segment.end, u64::MAX),
        };
        let (mut found, mut bytes) = (Vec::new(), 0);
        let mut scanner = segment.scan(place, LONG_READS, Wait::Yes);
        while place.offset < until && (place.offset <= from || bytes < max_bytes) {
            match sound_batch(&mut scanner, &self.epochs) {
                Ok(header) => {
                    scanner.skip(&header);
                    (place, bytes) = (scanner.place(), bytes + header.size as u64);
                }
                Err(cause) => {
                    let resume = self.next_sound_batch(place);
                    let offsets = place.offset..resume.offset;
                    found
                        .push((Damage { offsets, resumes_at: resume.position }, cause.to_string()));
                    (place, scanner) = (resume, segment.scan(resume, LONG_READS, Wait::Yes));
                }
            }
        }
        if let (Err(cause), []) = (indexed, &found[..]) {
            let damage = Damage { offsets: floor.offset..floor.offset, resumes_at: floor.position };
            found.push((damage, cause.to_string()));
        }
        // An index that cannot be read marks itself as lost.
        let _ =
            Aborts::of([segment].into_iter(), place.offset).among(&(from..place.offset), Wait::Yes);
        let (file, permit) = (segment.file.clone(), self.permit.clone());
        Checked { next: place.offset, bytes, found, file, permit }
    }

    /// Tries where the damaged batch's length leads, and then where the index does. It never
    /// searches the bytes: a record's value could pass for a batch. No CRC covers the offset of the
    /// batch that it finds, so whatever led there must vouch for that too.
    fn next_sound_batch(&self, damaged: Place) -> Place {
        let segment = &self.segment;
        let scan = |position| Scanner::at(&segment.file, position..segment.size, SHORT_READS);
        let sound_at = |position: u64| {
            let header = sound_batch(&mut scan(position.min(segment.size)), &self.epochs).ok()?;
            let place = Place { offset: header.base_offset, position };
            (damaged.offset < place.offset && place.offset < segment.end).then_some((place, header))
        };
        let by_length = || {
            let header = scan(damaged.position).peek().ok()??;
            let (next, _) = sound_at(damaged.position + header.size as u64)?;
            // Either of these may be what is damaged.
            let spans = [i64::from(header.last_offset_delta) + 1, header.record_count.into()];
            spans.contains(&(next.offset - damaged.offset)).then_some(next)
        };
        let by_index = || {
            let strides = [0].into_iter().chain((8..32).map(|power| 1 << power));
            let mut entries =
                strides.map_while(|stride| segment.indexed_after(damaged.position + stride));
            entries.find_map(|(position, last_offset)| {
                let (next, header) = sound_at(position)?;
                (header.last_offset() == last_offset).then_some(next)
            })
        };
        by_length()
            .or_else(by_index)
            .unwrap_or(Place { offset: segment.end, position: segment.size })
    }
}

/// The header of the scanner's next batch, if there is one and nothing about it has changed.
fn sound_batch(scanner: &mut Scanner, epochs: &Epochs) -> Result<Header, ScanError> {
    let header = scanner.expect()?;
    epochs.check(&header)?;
    scanner.load(header)?;
    Ok(header)
}
