//! A log whose process dies at every possible step, with and without a power loss after it.

use std::error::Error;

use klamm_config::TopicConfig;
use klamm_log::{Limit, Log, Wait};
use klamm_simulation::disk::SimulatedDisk;
use klamm_wire::batch::{Batch, BatchBuilder, Header, ProducerStamp, Validated};
use klamm_wire::{LeaderEpoch, Offset, ProducerId, Timestamp};
use rand::SeedableRng;
use rand::rngs::StdRng;

use crate::rewrites::{ID, store};

const NOW: Timestamp = Timestamp(1);

#[derive(Clone, Copy, Debug)]
enum Step {
    /// So many batches, in an epoch of their own.
    Append(usize),
    Flush,
    Checkpoint,
    Truncate(i64),
    DropBelow(i64),
    Restart(i64),
}

/// Segments hold four batches, so this rolls, and cuts inside and across segments and snapshots.
const SCRIPT: &[Step] = {
    use Step::*;
    &[
        Append(3),
        Flush,
        Append(7),
        Flush,
        Truncate(9),
        Append(4),
        Checkpoint,
        Flush,
        Truncate(6),
        Append(5),
        Flush,
        DropBelow(8),
        Flush,
        Append(2),
        Restart(40),
        Append(5),
        Checkpoint,
        Flush,
    ]
};

fn config() -> TopicConfig {
    TopicConfig { segment_bytes: 300, index_interval_bytes: 0, ..TopicConfig::default() }
}

fn append(log: &mut Log, epoch: i32) -> Result<Header, Box<dyn Error>> {
    let offset = log.end();
    let producer = ProducerStamp { id: ProducerId(1), epoch: 0, base_sequence: offset.0 as i32 };
    let bytes = BatchBuilder::default()
        .producer(producer)
        .record(Timestamp(offset.0 + 1), None, Some(&[epoch as u8]), &[])
        .build();
    let batch = Batch::parse(&bytes)?;
    let stored = log.append(
        Validated { header: batch.header, body: batch.body() },
        LeaderEpoch(epoch),
        NOW,
    )?;
    assert_eq!(stored.base_offset, offset, "the log remembers a batch that it does not have");
    Ok(Header { base_offset: offset, leader_epoch: Some(LeaderEpoch(epoch)), ..batch.header })
}

fn take(
    step: Step,
    epoch: i32,
    log: &mut Log,
    batches: &mut Vec<Header>,
) -> Result<(), Box<dyn Error>> {
    match step {
        Step::Append(count) => {
            (0..count).try_for_each(|_| append(log, epoch).map(|header| batches.push(header)))?
        }
        Step::Flush => {
            let flush = log.begin_flush();
            flush.run()?;
            log.finish_flush(&flush);
        }
        Step::Checkpoint => log.checkpoint()?,
        Step::Truncate(end) => {
            batches.retain(|header| header.base_offset.0 < end);
            log.truncate(Offset(end), NOW)?;
        }
        Step::DropBelow(start) => log.raise_start(Offset(start)),
        Step::Restart(start) => {
            batches.clear();
            log.restart_at(Offset(start))?;
        }
    }
    Ok(())
}

/// What a log may be after its process has died.
#[derive(Default)]
struct Expectation {
    /// It is a run of batches from one of these: the log as it is, or as it was before a cut that is not durable.
    versions: Vec<Vec<Header>>,
    /// It has these after a crash.
    written: Vec<Header>,
    /// It has these after a power loss too.
    synced: Vec<Header>,
}

fn run_script(disk: &SimulatedDisk) -> Expectation {
    let mut expected = Expectation::default();
    let Ok(mut log) = store(disk).create("t", ID, config()) else { return expected };
    let mut batches = Vec::new();
    for (epoch, &step) in (0..).zip(SCRIPT) {
        let outcome = take(step, epoch, &mut log, &mut batches);
        if matches!(step, Step::Flush) && outcome.is_ok() {
            expected.versions.clear();
        }
        expected.versions.push(batches.clone());
        expected.written =
            batches.iter().filter(|header| header.base_offset >= log.start()).copied().collect();
        expected.synced = expected
            .written
            .iter()
            .filter(|header| header.base_offset < log.synced())
            .copied()
            .collect();
        if outcome.is_err() {
            break;
        }
    }
    expected
}

fn check_recovery(
    disk: &SimulatedDisk,
    versions: &[Vec<Header>],
    required: &[Header],
    steps: usize,
) {
    let Some((mut log, _)) = store(disk).recover(config(), 1, NOW).unwrap().logs.pop() else {
        return assert_eq!(required, [], "after {steps} steps");
    };
    let read = |offset| {
        let slice = log
            .read(offset..log.end())
            .run(Limit { bytes: 0, at_least_one_batch: true }, Wait::Yes)
            .unwrap();
        let bytes = slice.load(Wait::Yes).unwrap();
        let batch = Batch::parse(&bytes).unwrap();
        batch.check_crc().unwrap();
        assert_eq!(log.epochs().at(offset), batch.header.leader_epoch, "after {steps} steps");
        assert_eq!(
            log.search(Timestamp(offset.0 + 1)).run().unwrap().unwrap().offset,
            offset,
            "after {steps} steps"
        );
        batch.header
    };
    let found: Vec<_> = (log.start().0..log.end().0).map(Offset).map(read).collect();
    let is_part = |version: &Vec<Header>| found.iter().all(|header| version.contains(header));
    assert!(
        found.is_empty() || versions.iter().any(is_part),
        "after {steps} steps, the log is a mix: {found:?}"
    );
    assert!(
        required.iter().all(|header| found.contains(header)),
        "after {steps} steps, the log is only {found:?}"
    );
    append(&mut log, 100).unwrap();
}

#[test]
fn a_crash_at_any_step_recovers_to_a_prefix() {
    let mut rng = StdRng::seed_from_u64(0);
    for steps in 0.. {
        let disk = SimulatedDisk::default();
        disk.die_after(steps);
        let expected = run_script(&disk);
        check_recovery(&disk.after_crash(), &expected.versions, &expected.written, steps);
        for _ in 0..4 {
            check_recovery(
                &disk.after_power_loss(&mut rng),
                &expected.versions,
                &expected.synced,
                steps,
            );
        }
        if !disk.has_died() {
            return assert!(steps > 2000, "the script ran only {steps} steps");
        }
    }
}
