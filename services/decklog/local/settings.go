package local

// settings are passed on the command line, so that they follow the binary and
// no file in the data directory can weaken them.
var settings = []string{
	"cluster_name=decklog",
	"listen_addresses=",
	"port=" + port,
	"unix_socket_directories=" + socketDirectory,

	// An acknowledged write must survive a power cut.
	"fsync=on",
	"synchronous_commit=on",
	"full_page_writes=on",

	// Reads are served from decklog's memory, so Postgres caches little more
	// than the end of the log and its indexes.
	"shared_buffers=32MB",
	"maintenance_work_mem=32MB",
	"max_connections=50",
	"autovacuum_max_workers=2",
	"max_logical_replication_workers=0",

	// The default would be 1 MB here, less than one large batch.
	"wal_buffers=4MB",
	// Rare checkpoints spare the commits their full-page images. The price is
	// up to this much to replay after a crash.
	"max_wal_size=1GB",
	"checkpoint_timeout=15min",

	// Every query is short. Compiling it or starting workers costs more than it saves.
	"jit=off",
	"max_parallel_workers_per_gather=0",

	"log_checkpoints=off",
}
