use klamm_config::Properties;

use super::*;

const BASE: &str =
    "clusters = a, b\na.bootstrap.servers=a:1\nb.bootstrap.servers=b:1\na->b.enabled=true\n";

fn parse(lines: &str) -> Result<Config, ConfigError> {
    let properties = Properties::parse("test", [BASE, lines].concat().as_bytes()).unwrap();
    Config::parse(properties.into_pairs().collect())
}

impl Flow {
    /// From `a` to `b`.
    pub(crate) fn with(lines: &str) -> Self {
        parse(lines).unwrap().flows.remove(0)
    }
}

#[test]
fn a_flows_own_key_beats_the_files_and_the_rest_are_named() {
    let lines =
        "topics=x\nb->a.enabled=true\nb->a.topics=y\ntopics.blacklist=\ntasks.max=4\na->c.topics=z";
    let Config { flows, unused, .. } = parse(lines).unwrap();
    let taken = |flow: &Flow| (flow.to_string(), flow.takes("x"), flow.takes("y"));
    assert_eq!(
        Vec::from_iter(flows.iter().map(taken)),
        [("a->b".into(), true, false), ("b->a".into(), false, true)]
    );
    assert_eq!(unused, ["a->c.topics", "tasks.max"]);
}

#[test]
fn the_brokers_topics_and_those_that_came_from_the_target_are_never_taken() {
    let flow = Flow::with("topics.exclude=");
    let names = ["orders", "__klamm_canary", "__consumer_offsets", "b.orders", "c.b.orders"];
    assert_eq!(names.map(|it| flow.takes(it)), [true, true, false, false, false]);
    assert!(!Flow::with("").takes("__klamm_canary"));
}

#[test]
fn a_mistake_is_refused_with_its_key() {
    for (lines, cause) in [
        ("clusters=a", "expected two aliases"),
        ("a->b.enabled=false", "no flow is enabled, as by a->b.enabled=true"),
        ("a->b.state=promote", "a->b.state=promote is not valid: expected Mirroring or Promoted"),
        ("b->a.topics=(", "b->a.topics=( is not valid"),
        ("replication.policy.class=com.example.Own", "expected org.apache.kafka"),
        ("replication.policy.separator=/", "cannot be part of a topic's name"),
        ("bytes.per.second=0", "bytes.per.second=0 is not valid"),
        ("A.security.protocol=SSL", "A.security.protocol would have no effect"),
    ] {
        let error = parse(lines).err().unwrap().to_string();
        assert!(error.contains(cause), "{lines}: {error}");
    }
}

#[test]
fn security_is_never_left_out_in_silence() {
    for (lines, cause) in [
        ("a.consumer.security.protocol=SSL", "a.consumer.security.protocol would have no effect"),
        ("sasl.mechanism=PLAIN", "cluster a: "),
        ("a.client.properties.file=/no/such/file", "cannot read /no/such/file"),
        ("a.bootstrap.servers=", "cluster a: bootstrap.servers must be set"),
    ] {
        let error = Flow::with(lines).source.connect().err().unwrap().to_string();
        assert!(error.contains(cause), "{lines}: {error}");
    }
}

#[test]
fn a_key_belongs_to_the_longest_alias_that_it_starts_with() {
    let flow = Flow::with("clusters=a,a.x,b\na.x.bootstrap.servers=x:1\na.x.security.protocol=SSL");
    assert!(flow.source.connect().is_ok());
}
