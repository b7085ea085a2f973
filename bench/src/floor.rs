//! Runs `floor.c`: the CPU that moving the bytes costs, with no broker in the way.

use anyhow::{Context, Result};

use crate::figures::Sample;
use crate::process::output;
use crate::site::Site;
use crate::workloads::bulk::{CONSUME_CPU, PRODUCE_CPU};

pub(crate) fn run(site: &Site) -> Result<[Sample; 2]> {
    let printed = output(&mut site.floor())?;
    let (produce, consume) = printed.split_once(' ').context("the floor gave no two figures")?;
    Ok([(&PRODUCE_CPU, produce.parse()?), (&CONSUME_CPU, consume.parse()?)])
}
