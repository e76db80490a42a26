# Every setting, at its default. Name this file with --config or PROVTRACE_CONFIG; it is never read
# unasked. A variable such as PROVTRACE_BATCH_SIZE overrides a key here, and a flag overrides both.

# The exchanges to collect, by name or by a pattern such as 'scn-*'. A running collector notices
# additions. By default, just `scenario`.
scenarios:
  - default

# --- Where things are ---

# The folder of the default database and spool. By default, the user's data folder.
# home: ~/.local/share/provtrace

# sqlite:///path/to/file.db, dgraph://host:9080 or neo4j://user:password@host:7687.
# By default, provtrace.db in `home`.
# store: dgraph://localhost:9080

# A running `serve` or `api`. Commands then ask it, and need no store. With no broker set, jobs report to it.
# server: https://prov.example

# Where messages wait until they are delivered. By default, spool/ in `home`.
# spool: /shared/provtrace/spool

# RabbitMQ. With none, the spool is the whole transport.
# broker: amqp://user:password@localhost:5672

# The password of the user that `broker` names, as it is, for one that is awkward in a URL.
# Prefer PROVTRACE_BROKER_PASSWORD to writing it here.
# broker_password: a/b+c@d

# RabbitMQ's management API, which patterns in `scenarios` need. It takes the login in `broker`,
# unless it has its own.
# broker_management: http://localhost:15672

# --- Messages ---

# The exchange that this machine's messages go to.
scenario: default

# The zone of a time that names none.
timezone: UTC

# A larger body is rejected, and kept for `provtrace rejected retry`.
max_message_bytes: 8388608

# So is a message that names more entities than this. provtrace's own senders split a larger step.
max_message_entities: 200000

# Names that only look secret, whose values are then kept. Patterns like *_token work.
not_secret: []

# How many seconds to wait for the broker to connect or to confirm. `emit` waits as long for a server.
broker_timeout: 10

# --- The collector ---

# The durable queue. Collectors that share a store share a queue; a second store needs its own.
queue: provtrace

# Whether to create a named exchange that has never existed, as a durable topic exchange. Turn this
# off if its owner declares it in another way: the collector then waits for it.
create_exchanges: true

# A batch is committed when it has this many messages, about 20,000 ids and values or 2 MB,
# or when its first has waited this long.
batch_size: 1000
batch_seconds: 0.2

# json, text, or auto for text on a terminal and JSON elsewhere.
log_format: auto

# An exchange that gets the service's logs too, under the routing key provtrace.LEVEL.log.
# log_exchange: logs

# Prometheus metrics on a port of their own, at `host`. `serve` also has them at /metrics.
# metrics_port: 9464

# Listen for system log messages, by UDP and TCP. Anyone who can reach the port can add to the graph.
# syslog_port: 5514
syslog_host: 127.0.0.1

# A file of rules for `harvest`, and for system log lines that are not provenance messages.
# rules: /etc/provtrace/rules.yaml

# HTTP look-ups that fill in what messages left out. See docs/sources.md.
registries: []

# --- Recording jobs ---

# Who the jobs are run for. By default, the login name.
# person: alice

# How long a finished job waits for the broker or server. After that, its messages are left for `provtrace flush`.
send_seconds: 2

# Whether files over 256 MiB get a checksum, once their step is recorded.
checksum_large_files: true

# Whether to watch which files a job reads and writes. If not, only declared files are recorded.
watch: true

# Paths to record although they look like the system's or private, and paths to leave out. A folder means all that is
# in it, globs work, and a pattern with no slash is a name in any folder: [/usr/share/dict], ["*.tmp", ~/scratch]
watched_paths: []
unwatched_paths: []

# Environment variables to record, besides a few such as OMP_NUM_THREADS. Patterns like QUDA_* work.
recorded_variables: []

# Commands that leave no trace, by name, and exceptions to that. `a` also governs `a:b`.
without_provenance: []
with_provenance: []

# --- The API ---

host: 127.0.0.1
port: 8000

# For a client, the token to show to `server`. For a server, one shared token that may read and send,
# besides those from `provtrace token add`. Prefer PROVTRACE_TOKEN to writing it here.
# token: a-long-random-string

# Let anyone read and send without a token, though the address is not loopback or named tokens exist.
# `token` and `require_token` override this.
allow_anonymous: false

# Never serve without a token, even on loopback with a store that has none, such as a restored one.
# Set this behind a proxy.
require_token: false

# Names that the Host header may have, besides loopback's. On an address other than loopback, IP
# addresses and names without a dot, such as a container's, need no entry.
allowed_hosts: []

# Sites whose pages may call the API from a browser (CORS), such as https://portal.example.
allowed_origins: []

# Limits on one query: how it is written, how many nodes it returns, and how many its walks pass.
max_query_depth: 20
max_query_aliases: 100
max_query_tokens: 5000
max_query_nodes: 200000
max_query_visits: 10000000

# How long the server works on one query or page.
max_query_seconds: 60
