// Package config reads the gateway's one YAML file, and reports every fault in it with its line.
package config

import (
	"time"

	"gridgate/certs"
)

// Version is the only value of the version key so far.
const Version = 1

// Config is the whole file. Load fills in the defaults and makes every path absolute.
type Config struct {
	Version int `yaml:"version"`
	// Name is the site's published name. It defaults to Hostname.
	Name string `yaml:"name,omitempty"`
	// Hostname is the name in URLs and job contacts. It defaults to the host's own.
	Hostname   string `yaml:"hostname,omitempty"`
	DataDir    string `yaml:"data_dir,omitempty"`
	SessionDir string `yaml:"session_dir,omitempty"`
	SecretFile string `yaml:"secret_file,omitempty"`
	// Replica tells this process from the others that share its store. It defaults to the host's own name.
	Replica string `yaml:"replica,omitempty"`
	// User is the account that a gateway started as root becomes.
	User             string `yaml:"user,omitempty"`
	AllowSameAccount bool   `yaml:"allow_same_account,omitempty"`

	Store     Store        `yaml:"store,omitempty"`
	Listen    Listen       `yaml:"listen,omitempty"`
	Advertise Advertise    `yaml:"advertise,omitempty"`
	TLS       TLS          `yaml:"tls,omitempty"`
	Identity  certs.Policy `yaml:"identity,omitempty"`
	Outbound  Outbound     `yaml:"outbound,omitempty"`
	Staging   Staging      `yaml:"staging"`
	Limits    Limits       `yaml:"limits"`
	Broker    Broker       `yaml:"broker"`
	Retry     Retry        `yaml:"retry"`
	Log       Log          `yaml:"log,omitempty"`
	Backends  []Backend    `yaml:"backends,omitempty"`

	Reservations Reservations `yaml:"reservations"`
	Links        []Link       `yaml:"links,omitempty"`

	Discover []Discovery `yaml:"discover,omitempty"`

	Accounting Accounting `yaml:"accounting"`
	Audit      Audit      `yaml:"audit,omitempty"`
}

// Listen gives each listener its addresses. One with none is off.
type Listen struct {
	HTTPS []string `yaml:"https,omitempty"`
	GRAM  []string `yaml:"gram,omitempty"`
	LDAP  []string `yaml:"ldap,omitempty"`
	Ops   []string `yaml:"ops,omitempty"`
	// GRAMUserPorts is a range, FIRST-LAST, from which each user of jglobus gets a port for job contacts.
	GRAMUserPorts string `yaml:"gram_user_ports,omitempty"`
	// Proxies are the balancers whose PROXY protocol headers are believed.
	Proxies []Network `yaml:"proxies,omitempty"`
}

// Advertise gives the host:port at which clients reach a listener, where that is not its own.
type Advertise struct {
	HTTPS string `yaml:"https,omitempty"`
	GRAM  string `yaml:"gram,omitempty"`
	LDAP  string `yaml:"ldap,omitempty"`
}

// TLS names the host's credential and the trust directory.
type TLS struct {
	Cert    string `yaml:"cert,omitempty"`
	Key     string `yaml:"key,omitempty"`
	CADir   string `yaml:"ca_dir,omitempty"`
	VOMSDir string `yaml:"voms_dir,omitempty"`
}

// Outbound widens and narrows the addresses that the gateway dials on a user's word.
type Outbound struct {
	Allow []Network `yaml:"allow,omitempty"`
	Deny  []Network `yaml:"deny,omitempty"`
}

// Staging configures file transfers.
type Staging struct {
	LocalRoots []string `yaml:"local_roots"`
	Retries    int      `yaml:"retries"`
	// Transfers is how many files may be on their way at once, over all jobs.
	Transfers int `yaml:"transfers"`
	// KnownHosts lists the keys of SFTP servers.
	KnownHosts string `yaml:"known_hosts"`
	Cache      Cache  `yaml:"cache"`
}

// Cache keeps inputs that were fetched, for later jobs.
type Cache struct {
	// Size 0 turns it off.
	Size Size   `yaml:"size"`
	Dir  string `yaml:"dir,omitempty"`
}

// Limits bounds what clients can ask of the gateway.
type Limits struct {
	BodyBytes             Size     `yaml:"body_bytes"`
	Nesting               int      `yaml:"nesting"`
	DescriptionBytes      Size     `yaml:"description_bytes"`
	JobsPerRequest        int      `yaml:"jobs_per_request"`
	IDsPerQuery           int      `yaml:"ids_per_query"`
	JobsPerIdentity       int64    `yaml:"jobs_per_identity"`
	Jobs                  int64    `yaml:"jobs"`
	Handshake             Duration `yaml:"handshake"`
	Connections           int      `yaml:"connections"`
	ConnectionsPerAddress int      `yaml:"connections_per_address"`
	RequestsPerSecond     int      `yaml:"requests_per_second"`
	RequestBurst          int      `yaml:"request_burst"`
	ConcurrentBodyBytes   Size     `yaml:"concurrent_body_bytes"`
	StagedBytes           Size     `yaml:"staged_bytes"`
	MinFreeDisk           Size     `yaml:"min_free_disk"`
	UploadWait            Duration `yaml:"upload_wait"`
	KeepFinished          Duration `yaml:"keep_finished"`
}

// Retry says when the gateway gives up on a job's attempts, and on a backend.
type Retry struct {
	Moves         int      `yaml:"moves"`
	SetAsideAfter int      `yaml:"set_aside_after"`
	SetAsideFor   Duration `yaml:"set_aside_for"`
}

// Log shapes what the gateway writes to its standard error.
type Log struct {
	// Level is debug, info, warn or error.
	Level string `yaml:"level,omitempty"`
	// Format is text or json.
	Format string `yaml:"format,omitempty"`
}

// Default is the configuration before a file is read over it.
func Default() *Config {
	return &Config{
		DataDir: "data",
		Store:   Store{Type: Bolt, Lease: Duration(5 * time.Second)},
		Staging: Staging{LocalRoots: []string{"/tmp"}, Retries: 3, Transfers: 32, KnownHosts: "/etc/ssh/ssh_known_hosts", Cache: Cache{Size: 2 << 30}},
		Retry:   Retry{Moves: 3, SetAsideAfter: 3, SetAsideFor: Duration(5 * time.Minute)},
		Broker: Broker{
			Weights: Weights{1, 1, 1, 1}, HalfLife: Duration(day), Ageing: Duration(time.Hour),
			TicketTTL: Duration(time.Minute), OfferTimeout: Duration(5 * time.Second), MaxHolds: 16,
		},
		Accounting:   Accounting{Enabled: true, Keep: Duration(400 * day)},
		Reservations: defaultReservations,
		Log:          Log{Level: "info", Format: "text"},
		Limits: Limits{
			BodyBytes: 16 << 20, Nesting: 100, DescriptionBytes: 16 << 20,
			JobsPerRequest: 100_000, IDsPerQuery: 100_000, JobsPerIdentity: 200_000, Jobs: 2_000_000,
			Handshake: Duration(30 * time.Second), Connections: 8192, ConnectionsPerAddress: 1024,
			RequestsPerSecond: 100_000, RequestBurst: 100_000, ConcurrentBodyBytes: 16 << 20,
			StagedBytes: 100 << 30, MinFreeDisk: 1 << 30,
			UploadWait: Duration(time.Hour), KeepFinished: Duration(7 * day),
		},
	}
}
