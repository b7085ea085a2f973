//! `kcat`, which in Debian brings an old librdkafka.

use std::fmt::Display;

use crate::process;

/// `arguments` are separated by spaces.
#[track_caller]
pub fn run(bootstrap: impl Display, arguments: &str, input: &str) -> String {
    let mut kcat = process::command("kcat");
    kcat.args(["-q", "-b", &bootstrap.to_string()]).args(arguments.split(' '));
    process::run(&mut kcat, input)
}

/// Writes a record for each line.
#[track_caller]
pub fn produce(bootstrap: impl Display, topic: &str, lines: &str) {
    run(bootstrap, &format!("-P -t {topic}"), lines);
}

/// Reads the whole topic, a line for each record.
#[track_caller]
pub fn consume(bootstrap: impl Display, topic: &str) -> String {
    run(bootstrap, &format!("-C -e -t {topic} -X fetch.wait.max.ms=10"), "")
}
