//! Damage below the recovery point: finding it, reading around it, and repairing it.

use std::fs;

use super::compaction::LATER;
use super::*;
use crate::{Progress, TruncateError};

impl Rig {
    fn flushed() -> Self {
        let mut rig = Self::filled();
        rig.stop_cleanly();
        rig
    }

    pub(super) fn flip(&self, segment: usize, position: usize, mask: u8) {
        let path = &self.files("log")[segment];
        let mut bytes = fs::read(path).unwrap();
        bytes[position] ^= mask;
        fs::write(path, bytes).unwrap();
    }

    /// Returns each damaged stretch.
    pub(super) fn scrub(&mut self) -> Vec<(i64, i64)> {
        let mut left = self.log.start()..self.log.end();
        while let Some(checked) = self.log.check(left.clone()).map(|check| check.run(250)) {
            self.log.finish_check(&checked);
            left.start = checked.next;
        }
        self.log.damage().map(|offsets| (offsets.start.0, offsets.end.0)).collect()
    }

    fn try_read(&self, offset: i64) -> std::io::Result<bytes::Bytes> {
        self.log.read(Offset(offset)..self.log.end()).run(UNLIMITED, Wait::Yes)?.load(Wait::Yes)
    }

    /// Tries once to repair the first damage. Returns the offsets that it has asked `other` for.
    pub(super) fn repair(&mut self, other: &Self) -> Result<Vec<i64>, Progress> {
        let (offset, mut asked) = (self.log.damage().next().unwrap().start, Vec::new());
        let mut job = self.log.begin_repair(offset).unwrap().unwrap_or_else(|| {
            self.flush();
            self.log.begin_repair(offset).unwrap().unwrap()
        });
        loop {
            match self.finish(&mut job) {
                Progress::Needs(offset) => {
                    asked.push(offset.0);
                    let batches = other.try_read(offset.0).unwrap_or_default();
                    job.supply(batches, other.log.compacted()).unwrap_or_else(|_| job.give_up());
                }
                Progress::Done => return Ok(asked),
                stopped => return Err(stopped),
            }
        }
    }
}

#[test]
fn a_cold_read_checks_every_piece_of_a_large_batch() {
    let mut rig = Rig::new(TopicConfig::default());
    let large = batch(None, &[1; 10_000]);
    for batch in [&batch(None, &[1]), &large, &large, &batch(None, &[1])] {
        rig.append(batch, 0);
    }
    let slice = rig.log.read(Offset(0)..rig.log.end()).run(UNLIMITED, Wait::Yes).unwrap();
    assert!(large.len() > 2 * crate::scanner::LONG_READS && slice.cache(Wait::Yes).is_ok());
    for position in (200..slice.length).step_by(50_000).chain([slice.length - 1]) {
        rig.flip(0, position, 1);
        assert!(slice.cache(Wait::Yes).is_err(), "byte {position}");
        rig.flip(0, position, 1);
    }
}

#[test]
fn any_byte_of_a_batch_is_found_and_repaired_from_a_replica_that_is_damaged_elsewhere() {
    let (whole, mut other) = (Rig::filled().contents(), Rig::flushed());
    other.flip(1, 780, 1);
    assert_eq!(other.scrub(), [(17, 18)]);
    for (byte, mask) in (0..Header::SIZE + 3).zip([0x01, 0x80, 0x10].into_iter().cycle()) {
        let mut rig = Rig::flushed();
        rig.flip(1, 300 + byte, mask);
        assert_eq!(rig.scrub(), [(13, 14)], "byte {byte}");
        assert_eq!(rig.try_read(10).unwrap(), whole[1000..1300]);
        assert!(rig.try_read(13).is_err() && rig.log.search(Timestamp(14)).run().is_err());
        assert_eq!(rig.try_read(14).unwrap(), whole[1400..2000]);

        assert_eq!(rig.repair(&other), Ok(vec![13]));
        assert_eq!((rig.scrub(), rig.contents()), (vec![], whole.clone()));
    }
}

#[test]
fn a_read_never_passes_over_a_batch_for_its_damaged_offset() {
    for byte in [7, 26] {
        let rig = Rig::flushed();
        rig.flip(1, 300 + byte, 4);
        assert!(rig.try_read(13).is_err());
    }
}

#[test]
fn a_check_never_resumes_at_a_batch_whose_offset_is_damaged_too() {
    // In the body, so that the batch's length leads on, and in that length, so that the index does.
    for (first, byte) in (1..5).flat_map(|first| [(first, 80), (first, 9)]) {
        let (mut rig, whole) = (Rig::flushed(), Rig::filled().contents());
        rig.flip(0, 100 * first + byte, 1);
        rig.flip(0, 100 * (first + 1) + 7, if first < 3 { 4 } else { 2 });
        rig.scrub();
        for offset in (0..10).filter(|&offset| !rig.log.is_damaged_at(Offset(offset))) {
            assert_eq!(rig.try_read(offset).unwrap()[..100], whole[100 * offset as usize..][..100]);
        }
        assert!(rig.log.is_damaged_at(Offset(first as i64 + 1)));
    }
}

#[test]
fn a_cut_that_goes_by_damage_below_the_start_is_refused_and_not_fatal() {
    let mut rig = Rig::flushed();
    rig.log.raise_start(Offset(1));
    rig.flip(0, 16, 8);
    assert!(matches!(rig.log.truncate(Offset(1), NOW), Err(TruncateError::Damaged)));
    rig.log.set_aside(Offset(1), NOW).unwrap();
    assert_eq!(rig.log.end(), Offset(0));
}

#[test]
fn the_active_segment_is_sealed_and_repaired() {
    let (mut rig, other) = (Rig::filled(), Rig::filled());
    rig.flip(2, 990, 1);
    assert_eq!((rig.scrub(), rig.repair(&other)), (vec![(29, 30)], Ok(vec![29])));
    rig.reopen();
    assert_eq!(rig.contents(), other.contents());
}

#[test]
fn a_log_goes_on_after_missing_segments_and_gets_them_back() {
    for (missing, hole) in [(0..1, (0, 10)), (1..2, (10, 20)), (0..2, (0, 20))] {
        let (mut rig, other) = (Rig::flushed(), Rig::filled());
        rig.files("log")[missing].iter().for_each(|path| fs::remove_file(path).unwrap());
        assert_eq!(rig.reopen().damaged, [ID]);
        assert_eq!(
            (rig.log.start(), rig.log.end(), rig.scrub()),
            (Offset(0), Offset(30), vec![hole])
        );
        assert_eq!(rig.try_read(20).unwrap(), other.contents()[2000..]);

        rig.repair(&other).unwrap();
        rig.reopen();
        assert_eq!((rig.contents(), rig.files("log").len()), (other.contents(), 3));
    }
}

#[test]
fn a_lost_index_is_rebuilt_without_another_replica() {
    let mut rig = Rig::flushed();
    let path = &rig.files("index")[1];
    let intact = fs::read(path).unwrap();
    fs::write(path, []).unwrap();
    assert_eq!((rig.scrub(), rig.repair(&Rig::compacted())), (vec![(10, 10)], Ok(vec![])));
    assert_eq!(fs::read(path).unwrap(), intact);
}

#[test]
fn a_batch_of_another_epoch_is_no_replacement_and_nothing_is_removed() {
    let (mut rig, mut other) = (Rig::flushed(), Rig::new(small_config()));
    (0..30).for_each(|time| _ = other.append(&batch(None, &[time]), 1));
    rig.flip(1, 380, 1);
    let on_disk = |rig: &Rig| -> Vec<_> {
        rig.files("log").iter().map(|path| fs::read(path).unwrap()).collect()
    };
    let before = on_disk(&rig);
    rig.scrub();
    assert!(rig.repair(&other).is_err());
    assert_eq!((on_disk(&rig), rig.files("cleaned").len()), (before, 0));

    // Deleting the records up to there is the way out.
    rig.log.raise_start(Offset(14));
    assert_eq!((rig.repair(&other), rig.scrub()), (Ok(vec![]), vec![]));
    rig.reopen();
    assert_eq!((rig.log.start(), rig.contents().len(), rig.scrub()), (Offset(14), 1600, vec![]));
}

#[test]
fn a_truncation_does_not_go_by_a_damaged_header() {
    let mut rig = Rig::flushed();
    rig.flip(1, 426, 64);
    assert!(matches!(rig.log.truncate(Offset(15), NOW), Err(TruncateError::Damaged)));
    assert_eq!(rig.log.end(), Offset(30));
    rig.log.set_aside(Offset(15), NOW).unwrap();
    assert_eq!((rig.log.end(), rig.files("damaged").len(), rig.scrub()), (Offset(14), 2, vec![]));
}

#[test]
fn a_repair_does_not_bring_back_a_deleted_key() {
    let [mut rig, mut other] = [(); 2].map(|()| {
        let mut rig = Rig::compacted();
        rig.write(&["a=1 b=1", "c=1"]);
        rig.write(&["a="]);
        rig
    });
    assert!(rig.clean(NOW) && rig.clean(LATER));
    rig.flip(0, 65, 1);
    assert_eq!(rig.scrub(), [(0, 2)]);
    assert!(rig.repair(&other).is_err());
    // The next attempt takes the tombstone as well.
    rig.repair(&other).unwrap();
    assert_eq!(rig.records(), "0:a=1 1:b=1 2:c=1 3:a=");

    assert!(other.clean(NOW) && other.clean(LATER));
    rig.flip(0, rig.contents().len() - 2, 1);
    assert_eq!(rig.scrub(), [(3, 4)]);
    assert!(rig.repair(&other).is_err());
    rig.repair(&other).unwrap();
    assert_eq!(rig.records(), "1:b=1 2:c=1");
}
