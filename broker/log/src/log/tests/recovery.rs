use std::fs;
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::*;

fn overwrite(path: &Path, position: u64, bytes: &[u8]) {
    fs::File::options().write(true).open(path).unwrap().write_all_at(bytes, position).unwrap();
}

fn shorten(path: &Path, size: u64) {
    fs::File::options().write(true).open(path).unwrap().set_len(size).unwrap();
}

#[test]
fn a_torn_tail_is_cut_wherever_it_ends() {
    for size in (800..1000).step_by(7) {
        let mut rig = Rig::filled();
        let whole = rig.contents();
        shorten(&rig.files("log")[2], size);
        assert_eq!(rig.reopen().clean_stop, None);
        let batches = 20 + size as usize / 100;
        assert_eq!(rig.contents(), whole[..batches * 100]);
        // The producer's retry of the lost batch is new again.
        rig.append(&batch(Some(batches as i32), &[1]), 0);
        assert_eq!(rig.log.end(), Offset(batches as i64 + 1));
    }
}

#[test]
fn nothing_is_scanned_after_a_clean_stop() {
    let mut rig = Rig::filled();
    rig.stop_cleanly();
    // Any scan would trip over these.
    rig.files("log").iter().for_each(|path| overwrite(path, 180, b"?"));
    let recovered = rig.reopen();
    assert_eq!((recovered.clean_stop, recovered.damaged), (Some(BrokerEpoch(9)), vec![]));
    assert_eq!((rig.log.end(), rig.log.synced()), (Offset(30), Offset(30)));
    assert_eq!(rig.append(&batch(Some(25), &[1]), 0).base_offset, Offset(25));
}

#[test]
fn missing_or_damaged_side_files_are_rebuilt() {
    let damages: [fn(&Path); 3] = [
        |path| fs::remove_file(path).unwrap(),
        |path| shorten(path, 3),
        |path| overwrite(path, 28, &[9; 4]),
    ];
    for (extension, damages) in
        [("index", &damages[..]), ("timeindex", &damages[..2]), ("snapshot", &damages[..])]
    {
        for damage in damages {
            let mut rig = Rig::filled();
            rig.stop_cleanly();
            let (path, whole) = (rig.files(extension).pop().unwrap(), rig.contents());
            let intact = fs::read(&path).unwrap();
            damage(&path);
            assert_eq!(rig.reopen().damaged, []);
            rig.stop_cleanly();
            assert_eq!((rig.contents(), fs::read(&path).unwrap()), (whole, intact), "{extension}");
        }
    }
}

#[test]
fn a_log_that_is_shorter_than_at_its_clean_stop_is_reported() {
    let mut rig = Rig::filled();
    rig.stop_cleanly();
    shorten(&rig.files("log")[2], 500);
    assert_eq!(rig.reopen().damaged, [ID]);
    assert_eq!(rig.log.end(), Offset(25));
    rig.append(&batch(Some(25), &[1]), 0);
    assert_eq!(rig.log.end(), Offset(26));

    rig.stop_cleanly();
    fs::remove_dir_all(rig.directory.path().join("orders-0")).unwrap();
    assert_eq!(rig.store.recover(small_config(), 1, NOW).unwrap().damaged, [ID]);
}

#[test]
fn what_follows_damage_is_kept_aside() {
    let mut rig = Rig::filled();
    overwrite(&rig.files("log")[1], 580, b"?");
    let on_disk: Vec<_> =
        rig.files("log").iter().flat_map(|path| fs::read(path).unwrap()).collect();
    rig.reopen();
    assert_eq!(rig.log.end(), Offset(15));
    let aside = rig.files("damaged").into_iter().flat_map(|path| fs::read(path).unwrap());
    assert_eq!(rig.contents().into_iter().chain(aside).collect::<Vec<_>>(), on_disk);
}

#[test]
fn a_log_of_unknown_topic_is_set_aside() {
    let rig = Rig::filled();
    shorten(&rig.files("metadata")[0], 0);
    assert!(rig.store.recover(small_config(), 1, NOW).unwrap().logs.is_empty());
    assert!(
        rig.directory
            .path()
            .join(format!("orders-0.{NOW}-stray/00000000000000000020.log"))
            .exists()
    );
}
