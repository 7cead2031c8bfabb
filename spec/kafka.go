package spec

import (
	"log/slog"
	"time"
)

// Kafka is the settings of a run on a cluster.
type Kafka struct {
	// Brokers lists some of the brokers, as HOST:PORT. With any, the run is one worker of a cluster.
	Brokers []string `yaml:"brokers"`
	TLS     TLS      `yaml:"tls"`
	SASL    SASL     `yaml:"sasl"`
	// InstanceID makes the worker a static member, whose tasks wait for it during a restart.
	InstanceID string `yaml:"instance_id"`
	// Replication is that of the topics which Weir makes. The default is 3, brokers allowing, or theirs if that is more.
	Replication int `yaml:"replication" max:"32767"`

	// ConnectTimeout is how long a start waits for a first answer. Default 10 s.
	ConnectTimeout time.Duration `yaml:"connect_timeout" default:"10s"`
	// SessionTimeout is how long a worker may be silent before its tasks move. Default 10 s.
	SessionTimeout time.Duration `yaml:"session_timeout" default:"10s"`
	// TransactionTimeout is how long a commit may take before the brokers abort it. One that takes
	// longer is written again, with more time. Default 4 s.
	TransactionTimeout time.Duration `yaml:"transaction_timeout" default:"4s"`
}

// TLS is how connections are encrypted. Setting any field turns it on.
type TLS struct {
	Enabled bool `yaml:"enabled"`
	// CAFile holds the certificates to trust, in place of the system's.
	CAFile string `yaml:"ca_file"`
	// CertFile and KeyFile hold the client's own certificate.
	CertFile string `yaml:"cert_file"`
	KeyFile  string `yaml:"key_file"`
	// ServerName is the name that the brokers' certificates must have, in place of their hosts'.
	ServerName string `yaml:"server_name"`
}

// SASL is how a worker logs in.
type SASL struct {
	// Mechanism is plain, scram-sha-256 or scram-sha-512.
	Mechanism string `yaml:"mechanism"`
	User      string `yaml:"user"`
	Password  Secret `yaml:"password"`
	// PasswordFile holds the password. It is read for each new connection, so it can be rotated.
	PasswordFile string `yaml:"password_file"`
}

// A Secret is a string that does not show when it is printed or logged.
type Secret string

const hidden = "(hidden)"

func (Secret) String() string { return hidden }

// GoString hides the secret from %#v.
func (Secret) GoString() string { return hidden }

// LogValue implements [slog.LogValuer].
func (Secret) LogValue() slog.Value { return slog.StringValue(hidden) }
