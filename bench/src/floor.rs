//! Runs `floor.c`: the CPU that moving the bytes costs, with no broker in the way.

use anyhow::{Context, Result};

use crate::figures::Sample;
use crate::process::output;
use crate::site::Site;
use crate::workloads::bulk::{PRODUCE_CPU, TAIL_CPU, WARM_CPU};

pub(crate) fn run(site: &Site) -> Result<[Sample; 3]> {
    let printed = output(&mut site.floor())?;
    let (produce, consume) = printed.split_once(' ').context("the floor gave no two figures")?;
    let (produce, consume): (f64, f64) = (produce.parse()?, consume.parse()?);
    Ok([(&PRODUCE_CPU, produce), (&WARM_CPU, consume), (&TAIL_CPU, consume)])
}
