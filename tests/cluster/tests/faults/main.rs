//! Real brokers whose machines, networks and disks fail.
//!
//! Each test runs in a [`sandbox`], and builds a [`lab`] there. `schedule` goes through every
//! [`fault`] in a seeded order while [`workloads`] run, and then [`beyond`] the promise. `disk_trouble`
//! and `deposed` have what a schedule would meet only by luck, `log_dirs` a node with two disks, and
//! `mixed` nodes of two releases.
//!
//! It needs root, and the programs that `scripts/test faults` installs.

#![cfg(test)]

mod beyond;
mod deposed;
mod disk;
mod disk_trouble;
mod fault;
mod journal;
mod lab;
mod log_dirs;
mod mixed;
mod network;
mod sandbox;
mod schedule;
mod workloads;
