//! The keys of `server.properties`. A node reads them once, when it starts, unless they are `live`,
//! or live `everywhere` at once.

use crate::Kind::{Bool, Int, List, ListOf, Long, OneOf, Password, Rate, Text};
use crate::{Key, Mechanism, Protocol, Scope, topic_keys};

const RACK_AWARE_SELECTOR: &str = "org.apache.kafka.common.replica.RackAwareReplicaSelector";
/// The one value of [`AUTHORIZER_CLASS_NAME`].
pub const STANDARD_AUTHORIZER: &str = "org.apache.kafka.metadata.authorizer.StandardAuthorizer";

macro_rules! keys {
    (@scope) => { Scope::Start };
    (@scope live) => { Scope::Broker };
    (@scope everywhere) => { Scope::Cluster };
    ($($constant:ident = $name:literal $($live:ident)?, $kind:expr, $default:expr, $doc:literal;)*) => {
        $(#[doc = $doc] pub const $constant: Key =
            Key { name: $name, kind: $kind, default: $default, scope: keys!(@scope $($live)?), doc: $doc };)*

        /// The keys that are not defaults for a topic's settings.
        pub(crate) const OWN: &[Key] = &[$($constant),*];
    };
}

keys! {
    NODE_ID = "node.id", Int(0), Some("1"),
        "This node's id, unique in the cluster.";
    BROKER_ID = "broker.id", Int(0), None,
        "Another name for `node.id`.";
    CLUSTER_ID = "cluster.id", Text, None,
        "The cluster that this node must belong to. With it set, the node never forms a new one.";
    PROCESS_ROLES = "process.roles", ListOf(&["broker", "controller"]), Some("broker,controller"),
        "A broker holds partitions and serves clients. A controller may vote in the quorum.";
    INTER_BROKER_PROTOCOL_VERSION = "inter.broker.protocol.version", Text, None,
        "The [protocol level](upgrades.md) of a new cluster. Unset: the highest that this release has.";
    BROKER_RACK = "broker.rack", Text, None,
        "The node's rack or zone. A partition's replicas go to different racks where they can.";
    LOG_DIRS = "log.dirs", List, None,
        "The data directories, usually one for each disk. See [disks.md](disks.md).";
    LOG_DIR = "log.dir", List, Some("klamm-data"),
        "The data directory, if `log.dirs` is not set.";
    METADATA_LOG_DIR = "metadata.log.dir", Text, None,
        "The directory of the metadata log. Unset: the first data directory.";

    LISTENERS = "listeners", List, Some("PLAINTEXT://127.0.0.1:9092"),
        "Where to listen, as `NAME://HOST:PORT`. An empty host is every interface; port 0 is any free port.";
    ADVERTISED_LISTENERS = "advertised.listeners", List, None,
        "Where others reach each listener, if not at the address in `listeners`.";
    LISTENER_SECURITY_PROTOCOL_MAP = "listener.security.protocol.map", List, None,
        "Each listener's protocol, as `NAME:PROTOCOL`. Once one listener is secure, all must be listed, unless they are named for their protocol.";
    INTER_BROKER_LISTENER_NAME = "inter.broker.listener.name", Text, None,
        "The listener that followers fetch from. Unset: the one that `security.inter.broker.protocol` names, or else the first.";
    INTER_BROKER_EXTRA_LISTENER_NAME = "inter.broker.extra.listener.name", Text, None,
        "A second listener that other brokers may come in on, while they [move from one to the other](security.md#between-nodes).";
    SECURITY_INTER_BROKER_PROTOCOL = "security.inter.broker.protocol", OneOf(Protocol::NAMES), Some("PLAINTEXT"),
        "Picks the listener with that protocol, if `inter.broker.listener.name` is not set.";
    CONTROLLER_LISTENER_NAMES = "controller.listener.names", List, Some("CONTROLLER"),
        "The listener for the quorum's traffic. A node that has none takes a free port beside its inter-broker listener.";
    METRICS_LISTENER = "metrics.listener", Text, None,
        "`HOST:PORT` for `/healthz`, `/readyz` and `/metrics`. See [monitoring.md](monitoring.md).";
    METRICS_DETAIL = "metrics.detail" live, OneOf(&["partition", "topic"]), Some("partition"),
        "With `topic`, no series has the label `partition`: sizes and lag are added up for each topic.";

    SSL_KEYSTORE_TYPE = "ssl.keystore.type", OneOf(&["PEM"]), Some("PEM"),
        "The format of the key and its certificates.";
    SSL_KEYSTORE_LOCATION = "ssl.keystore.location", Text, None,
        "A file with this node's certificate, then any intermediate ones, and its key, not encrypted.";
    SSL_KEYSTORE_KEY_LOCATION = "ssl.keystore.key.location", Text, None,
        "The key's file, if it is not in `ssl.keystore.location`.";
    SSL_KEYSTORE_CERTIFICATE_CHAIN = "ssl.keystore.certificate.chain", Password, None,
        "The certificates themselves, in place of a file.";
    SSL_KEYSTORE_KEY = "ssl.keystore.key", Password, None,
        "The key itself, in place of a file.";
    SSL_TRUSTSTORE_TYPE = "ssl.truststore.type", OneOf(&["PEM"]), Some("PEM"),
        "The format of the trusted certificates.";
    SSL_TRUSTSTORE_LOCATION = "ssl.truststore.location", Text, None,
        "A file with the CAs that vouch for clients and for other nodes. Unset: no client certificate is valid, and nodes are checked against the system's CAs.";
    SSL_TRUSTSTORE_CERTIFICATES = "ssl.truststore.certificates", Password, None,
        "Those CAs themselves, in place of a file.";
    SSL_CLIENT_AUTH = "ssl.client.auth", OneOf(&["none", "requested", "required"]), Some("none"),
        "Whether clients show a certificate. A `SASL_SSL` listener heeds only its own prefixed key.";
    SSL_PRINCIPAL_MAPPING_RULES = "ssl.principal.mapping.rules", Text, Some("DEFAULT"),
        "How a certificate's subject becomes a user's name: `RULE:PATTERN/REPLACEMENT/[LU]` or `DEFAULT`, with commas between.";
    SSL_ENABLED_PROTOCOLS = "ssl.enabled.protocols", ListOf(&["TLSv1.2", "TLSv1.3"]), Some("TLSv1.2,TLSv1.3"),
        "The versions of TLS.";
    SSL_PROTOCOL = "ssl.protocol", OneOf(&["TLS", "TLSv1.2", "TLSv1.3"]), Some("TLSv1.3"),
        "`TLSv1.2` turns the later version off.";
    SSL_ENDPOINT_IDENTIFICATION_ALGORITHM = "ssl.endpoint.identification.algorithm", OneOf(&["https", "HTTPS", ""]), Some("https"),
        "If empty, another node's certificate need not name its host.";
    SASL_ENABLED_MECHANISMS = "sasl.enabled.mechanisms", ListOf(Mechanism::NAMES), Some("SCRAM-SHA-256,SCRAM-SHA-512"),
        "How clients of a SASL listener may log in.";
    SASL_MECHANISM_INTER_BROKER_PROTOCOL = "sasl.mechanism.inter.broker.protocol", OneOf(Mechanism::NAMES), None,
        "How this broker logs in to the others. Unset: the first that the listener has.";
    SASL_JAAS_CONFIG = "sasl.jaas.config", Password, None,
        "This broker's login, and PLAIN's users. It counts only as `listener.name.NAME.MECHANISM.sasl.jaas.config`.";
    SASL_SERVER_MAX_RECEIVE_SIZE = "sasl.server.max.receive.size", Int(512), Some("4096"),
        "The largest request from a client that has yet to log in.";
    CONNECTIONS_MAX_REAUTH_MS = "connections.max.reauth.ms", Long(0), Some("0"),
        "How soon a client must log in again on the same connection. 0 is never.";
    CONNECTION_FAILED_AUTHENTICATION_DELAY_MS = "connection.failed.authentication.delay.ms", Int(0), Some("100"),
        "How long a client waits to learn that its login has failed.";

    CONTROLLER_QUORUM_VOTERS = "controller.quorum.voters", List, None,
        "The controllers that may form a new cluster, as `ID@HOST:PORT`. They are seeds too.";
    CONTROLLER_QUORUM_BOOTSTRAP_SERVERS = "controller.quorum.bootstrap.servers", List, None,
        "Seeds: controller listeners at which to find the cluster, as `HOST:PORT`.";
    BROKER_HEARTBEAT_INTERVAL_MS = "broker.heartbeat.interval.ms", Int(10), Some("500"),
        "How often a node tells the controller that it is alive.";
    BROKER_SESSION_TIMEOUT_MS = "broker.session.timeout.ms", Int(100), Some("3000"),
        "How long the controller waits for a heartbeat before it fences a node.";
    CONTROLLED_SHUTDOWN_ENABLE = "controlled.shutdown.enable", Bool, Some("true"),
        "Whether a stopping broker hands over its leaderships first.";
    CONTROLLED_SHUTDOWN_WAIT_MS = "controlled.shutdown.wait.ms", Long(0), Some("0"),
        "How long it first goes on serving, while a partition would fall below its minimum ISR without it and has a replica that is catching up.";
    AUTO_LEADER_REBALANCE_ENABLE = "auto.leader.rebalance.enable", Bool, Some("true"),
        "Whether the controller returns leadership to each partition's first replica.";
    LEADER_IMBALANCE_CHECK_INTERVAL_SECONDS = "leader.imbalance.check.interval.seconds", Long(1), Some("300"),
        "How often it does so.";

    AUTO_CREATE_TOPICS_ENABLE = "auto.create.topics.enable", Bool, Some("true"),
        "Whether asking for an unknown topic's metadata creates it.";
    DELETE_TOPIC_ENABLE = "delete.topic.enable", Bool, Some("true"),
        "Whether topics can be deleted. The controller's value counts.";
    NUM_PARTITIONS = "num.partitions", Int(1), Some("1"),
        "The partitions of a topic created without a count.";
    DEFAULT_REPLICATION_FACTOR = "default.replication.factor" everywhere, Int(1), Some("1"),
        "The replicas of a topic created without a replication factor.";
    MAX_PARTITIONS = "max.partitions", Int(1), Some("200000"),
        "The most partitions in the cluster. The internal topics are created even beyond it. The controller's value counts.";

    AUTHORIZER_CLASS_NAME = "authorizer.class.name", OneOf(&[STANDARD_AUTHORIZER, ""]), None,
        "If set, the broker enforces [ACLs](access.md). Unset: every caller may do everything.";
    SUPER_USERS = "super.users", Text, None,
        "The principals that no ACL binds, with semicolons between them, as in `User:admin;User:CN=broker`. List the brokers' own.";
    ALLOW_EVERYONE_IF_NO_ACL_FOUND = "allow.everyone.if.no.acl.found", Bool, Some("false"),
        "Whether a resource that no ACL covers is open to everyone.";

    REPLICA_LAG_TIME_MAX_MS = "replica.lag.time.max.ms", Long(100), Some("30000"),
        "How long a follower may stay behind before it leaves the ISR.";
    REPLICA_FETCH_WAIT_MAX_MS = "replica.fetch.wait.max.ms", Int(1), Some("500"),
        "How long a follower's fetch waits for records.";
    REPLICA_FETCH_MAX_BYTES = "replica.fetch.max.bytes", Int(1), Some("1048576"),
        "How much a follower fetches of one partition at a time.";
    REPLICA_FETCH_RESPONSE_MAX_BYTES = "replica.fetch.response.max.bytes", Int(1), Some("10485760"),
        "How much a follower fetches in all at a time.";
    NUM_REPLICA_FETCHERS = "num.replica.fetchers" live, Int(1), Some("1"),
        "How many connections a follower fetches over from each leader. More than 64 count as 64.";
    LEADER_REPLICATION_THROTTLED_RATE = "leader.replication.throttled.rate" live, Long(0), None,
        "How many bytes a second a broker sends to followers outside the ISR, of all the replicas that are throttled as leaders. Unset: no limit.";
    FOLLOWER_REPLICATION_THROTTLED_RATE = "follower.replication.throttled.rate" live, Long(0), None,
        "How many bytes a second it fetches for those of its replicas that are outside the ISR and throttled as followers. Unset: no limit.";
    REPLICA_SELECTOR_CLASS = "replica.selector.class", OneOf(&[RACK_AWARE_SELECTOR]), None,
        "If set, a consumer with a `client.rack` reads from an in-sync replica in that rack. Unset: from the leader.";
    REPLICA_HIGH_WATERMARK_CHECKPOINT_INTERVAL_MS = "replica.high.watermark.checkpoint.interval.ms", Long(1), Some("5000"),
        "How often high watermarks are saved, if any has moved.";

    LOG_RETENTION_CHECK_INTERVAL_MS = "log.retention.check.interval.ms", Long(1), Some("300000"),
        "How often old segments are looked for.";
    LOG_CLEANER_BACKOFF_MS = "log.cleaner.backoff.ms" live, Long(0), Some("15000"),
        "How long the cleaner rests when no log needs compacting.";
    LOG_CLEANER_THREADS = "log.cleaner.threads" live, Int(1), Some("1"),
        "How many logs are compacted at once, up to 64. They share the buffer and the rate.";
    LOG_CLEANER_DEDUPE_BUFFER_SIZE = "log.cleaner.dedupe.buffer.size" live, Long(1024), Some("134217728"),
        "The most memory for keys, taken only while a log is compacted. The default holds 3.6 million; more take more passes.";
    LOG_CLEANER_IO_MAX_BYTES_PER_SECOND = "log.cleaner.io.max.bytes.per.second" live, Rate, Some("1.7976931348623157E308"),
        "How fast the cleaner may read and write. The default is no limit.";
    LOG_SCRUB_BYTES_PER_SECOND = "log.scrub.bytes.per.second", Long(1), Some("4194304"),
        "How fast logs are read in the background, to find damaged batches.";
    LOG_SCRUB_INTERVAL_MS = "log.scrub.interval.ms", Long(1), Some("86400000"),
        "The least time between the starts of two such readings. The first starts with the node.";
    LOG_IO_STALL_TIMEOUT_MS = "log.io.stall.timeout.ms", Long(100), Some("30000"),
        "How long one disk operation may take before its data directory goes offline. If that is the last one, or holds the metadata log, the broker gives up its leaderships meanwhile.";
    NUM_RECOVERY_THREADS_PER_DATA_DIR = "num.recovery.threads.per.data.dir" live, Int(1), None,
        "How many logs are opened or closed at once in each data directory. Unset: two for each core.";
    PRODUCER_ID_EXPIRATION_MS = "producer.id.expiration.ms" live, Int(1), Some("86400000"),
        "How long a partition remembers an idempotent producer that has stopped writing.";

    GROUP_MIN_SESSION_TIMEOUT_MS = "group.min.session.timeout.ms", Int(0), Some("6000"),
        "The shortest session timeout that a member of the classic protocol may ask for.";
    GROUP_MAX_SESSION_TIMEOUT_MS = "group.max.session.timeout.ms", Int(0), Some("1800000"),
        "The longest.";
    GROUP_INITIAL_REBALANCE_DELAY_MS = "group.initial.rebalance.delay.ms", Int(0), Some("3000"),
        "How long a classic group that was empty waits, after each new member, for another.";
    GROUP_MAX_SIZE = "group.max.size", Int(1), Some("2147483647"),
        "The most members of a classic group.";
    GROUP_CONSUMER_SESSION_TIMEOUT_MS = "group.consumer.session.timeout.ms", Int(1), Some("45000"),
        "How long a member of the consumer protocol may go without a heartbeat.";
    GROUP_CONSUMER_HEARTBEAT_INTERVAL_MS = "group.consumer.heartbeat.interval.ms", Int(1), Some("5000"),
        "How often it is told to send one.";
    GROUP_CONSUMER_MAX_SIZE = "group.consumer.max.size", Int(1), Some("2147483647"),
        "The most members of a consumer group.";
    GROUP_CONSUMER_ASSIGNORS = "group.consumer.assignors", ListOf(&["uniform", "range"]), Some("uniform,range"),
        "The assignors that members may ask for. The first serves groups that ask for none.";
    GROUP_CONSUMER_MIGRATION_POLICY = "group.consumer.migration.policy",
        OneOf(&["bidirectional", "upgrade", "downgrade", "disabled"]), Some("bidirectional"),
        "Whether a group with members may move to the consumer protocol, and back.";
    OFFSET_METADATA_MAX_BYTES = "offset.metadata.max.bytes", Int(0), Some("4096"),
        "The longest text that may be committed with an offset.";
    OFFSETS_COMMIT_TIMEOUT_MS = "offsets.commit.timeout.ms", Int(1), Some("5000"),
        "How long a coordinator's reply waits for its records to be replicated.";
    OFFSETS_RETENTION_MINUTES = "offsets.retention.minutes", Int(1), Some("10080"),
        "How long the offsets of a topic that a group no longer consumes are kept.";
    OFFSETS_RETENTION_CHECK_INTERVAL_MS = "offsets.retention.check.interval.ms", Long(1), Some("600000"),
        "How often expired offsets and groups are looked for.";
    OFFSETS_TOPIC_NUM_PARTITIONS = "offsets.topic.num.partitions", Int(1), Some("50"),
        "The partitions that `__consumer_offsets` is created with.";
    OFFSETS_TOPIC_REPLICATION_FACTOR = "offsets.topic.replication.factor" everywhere, Int(1), None,
        "Its replicas. Groups wait until there are that many brokers. Unset: 3, or 1 on a node that is given no voters or seeds.";
    OFFSETS_TOPIC_SEGMENT_BYTES = "offsets.topic.segment.bytes", Int(1048576), Some("104857600"),
        "Its `segment.bytes`.";

    TRANSACTION_MAX_TIMEOUT_MS = "transaction.max.timeout.ms", Int(1), Some("900000"),
        "The longest `transaction.timeout.ms` that a producer may ask for.";
    TRANSACTIONAL_ID_EXPIRATION_MS = "transactional.id.expiration.ms", Int(1), Some("604800000"),
        "How long a transactional id is kept after its last transaction.";
    TRANSACTION_PARTITION_VERIFICATION_ENABLE = "transaction.partition.verification.enable" live, Bool, Some("true"),
        "Whether a partition checks with the coordinator before a classic transaction's first write. Without that, a late write can leave a transaction hanging.";
    TRANSACTION_STATE_LOG_NUM_PARTITIONS = "transaction.state.log.num.partitions", Int(1), Some("50"),
        "The partitions that `__transaction_state` is created with.";
    TRANSACTION_STATE_LOG_REPLICATION_FACTOR = "transaction.state.log.replication.factor" everywhere, Int(1), None,
        "Its replicas. Transactions wait until there are that many brokers. Unset: 3, or 1 on a node that is given no voters or seeds.";
    TRANSACTION_STATE_LOG_MIN_ISR = "transaction.state.log.min.isr", Int(1), Some("2"),
        "Its `min.insync.replicas`.";
    TRANSACTION_STATE_LOG_SEGMENT_BYTES = "transaction.state.log.segment.bytes", Int(1048576), Some("104857600"),
        "Its `segment.bytes`.";

    MAX_CONNECTIONS = "max.connections", Int(0), Some("50000"),
        "The most connections from clients. A further one is closed at once.";
    MAX_CONNECTIONS_PER_IP = "max.connections.per.ip", Int(0), Some("10000"),
        "The most from one address.";
    MAX_CONNECTIONS_PER_IP_OVERRIDES = "max.connections.per.ip.overrides", List, None,
        "Other limits for some addresses, as `IP:COUNT`.";
    CONNECTIONS_MAX_IDLE_MS = "connections.max.idle.ms", Long(-1), Some("600000"),
        "How long a client may take to send its next request, or to read a reply. -1 is for ever.";
    CONNECTIONS_MAX_HANDSHAKE_MS = "connections.max.handshake.ms", Long(1), Some("10000"),
        "How long a client has for TLS and SASL together.";
    QUEUED_MAX_REQUEST_BYTES = "queued.max.request.bytes", Long(-1), Some("33554432"),
        "The memory for each listener's requests in flight. See [security.md](security.md#limits). -1 is no limit.";
    MESSAGE_MAX_DECOMPRESSED_BYTES = "message.max.decompressed.bytes", Int(1024), Some("33554432"),
        "The most that a produced batch may decompress to, up to 128 MiB.";
    SOCKET_REQUEST_MAX_BYTES = "socket.request.max.bytes", Int(1), Some("104857600"),
        "The largest request. A larger one closes its connection.";
    FETCH_MAX_BYTES = "fetch.max.bytes", Int(1024), Some("57671680"),
        "The most records that one fetch returns, unless its first batch is larger.";
    MAX_REQUEST_PARTITION_SIZE_LIMIT = "max.request.partition.size.limit", Int(1), Some("2000"),
        "The most partitions in one page of DescribeTopicPartitions.";
}

/// Every key that `server.properties` can hold, with the defaults for topics' settings.
pub fn all() -> impl Iterator<Item = &'static Key> {
    OWN.iter().chain(topic_keys::synonyms())
}

pub fn find(name: &str) -> Option<&'static Key> {
    all().find(|key| key.name == name)
}

/// Whether one listener may have a value of its own, as `listener.name.NAME.KEY`.
pub(crate) fn is_per_listener(key: &Key) -> bool {
    key.name.starts_with("ssl.")
        || [SASL_ENABLED_MECHANISMS, SASL_JAAS_CONFIG, CONNECTIONS_MAX_REAUTH_MS, MAX_CONNECTIONS]
            .contains(key)
}
