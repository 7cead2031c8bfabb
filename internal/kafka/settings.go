package kafka

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/weirstream/weir/spec"
)

const dialTimeout = 5 * time.Second

// Check reports every mistake in the settings, one a line. It reads the files that they name, and
// does not use the network.
func Check(settings spec.Kafka) error {
	_, err := load(settings)
	return err
}

// security is how a connection is set up. Either part may be nil.
type security struct {
	tls   *tls.Config
	login sasl.Mechanism
}

func load(settings spec.Kafka) (security, error) {
	var problems []error
	if len(settings.Brokers) == 0 {
		problems = append(problems, errors.New("kafka.brokers is empty: list at least one broker, as HOST:PORT"))
	}
	for i, address := range settings.Brokers {
		if !isAddress(address) {
			shown := strconv.Quote(address)
			if strings.Contains(address, "@") { // It may hold a password.
				shown = fmt.Sprintf("entry %d", i+1)
			}
			problems = append(problems, fmt.Errorf("kafka.brokers: %s is not HOST:PORT, such as localhost:9092", shown))
		}
	}
	if id := settings.InstanceID; id != "" && !isName(id) {
		problems = append(problems, fmt.Errorf("kafka.instance_id: %q is not a name that Kafka takes: use up to 249 letters, digits, dots, dashes and underscores", id))
	}
	if n := settings.Replication; n < 0 || n > 32767 {
		problems = append(problems, fmt.Errorf("kafka.replication: %d is not a number of copies: leave it out to use the brokers' default", n))
	}
	for _, timeout := range []struct {
		key   string
		value time.Duration
	}{
		{"connect_timeout", settings.ConnectTimeout},
		{"session_timeout", settings.SessionTimeout},
		{"transaction_timeout", settings.TransactionTimeout},
	} {
		// Zero stands for a default that is not filled in yet.
		if timeout.value != 0 && (timeout.value < 100*time.Millisecond || timeout.value > 24*time.Hour) {
			problems = append(problems, fmt.Errorf("kafka.%s: %s is not between 100ms and 24h", timeout.key, timeout.value))
		}
	}
	config, tlsErr := loadTLS(settings.TLS)
	login, loginErr := loadLogin(settings.SASL)
	return security{config, login}, errors.Join(append(problems, tlsErr, loginErr)...)
}

func isAddress(address string) bool {
	host, port, err := net.SplitHostPort(address)
	if err != nil || host == "" || strings.ContainsAny(host, "/@, ") {
		return false
	}
	number, err := strconv.ParseUint(port, 10, 16)
	return err == nil && number > 0
}

func isName(name string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	return len(name) <= 249 && name != "." && name != ".." && strings.Trim(name, allowed) == ""
}

func loadTLS(settings spec.TLS) (*tls.Config, error) {
	if settings == (spec.TLS{}) {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: settings.ServerName}
	var problems []error
	if settings.CAFile != "" {
		config.RootCAs = x509.NewCertPool()
		if text, err := os.ReadFile(settings.CAFile); err != nil {
			problems = append(problems, fmt.Errorf("kafka.tls.ca_file: %w", err))
		} else if !config.RootCAs.AppendCertsFromPEM(text) {
			problems = append(problems, fmt.Errorf("kafka.tls.ca_file: %s holds no certificate in PEM form", settings.CAFile))
		}
	}
	switch {
	case settings.CertFile == "" && settings.KeyFile == "":
	case settings.KeyFile == "":
		problems = append(problems, errors.New("kafka.tls.key_file is missing: kafka.tls.cert_file needs its private key"))
	case settings.CertFile == "":
		problems = append(problems, errors.New("kafka.tls.cert_file is missing: kafka.tls.key_file needs its certificate"))
	default:
		// Certificates are renewed on disk while a worker runs, so each connection reads them afresh.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			pair, err := tls.LoadX509KeyPair(settings.CertFile, settings.KeyFile)
			if err != nil {
				return nil, fmt.Errorf("kafka.tls.cert_file and kafka.tls.key_file must be a certificate and its unencrypted key, in PEM form: %w", err)
			}
			return &pair, nil
		}
		_, err := config.GetClientCertificate(nil)
		problems = append(problems, err)
	}
	return config, errors.Join(problems...)
}

func loadLogin(settings spec.SASL) (sasl.Mechanism, error) {
	if settings == (spec.SASL{}) {
		return nil, nil
	}
	scramLogin := func(context.Context) (scram.Auth, error) {
		password, err := readPassword(settings)
		return scram.Auth{User: settings.User, Pass: password}, err
	}
	var login sasl.Mechanism
	var problems []error
	switch strings.ToLower(settings.Mechanism) {
	case "plain":
		login = plain.Plain(func(context.Context) (plain.Auth, error) {
			password, err := readPassword(settings)
			return plain.Auth{User: settings.User, Pass: password}, err
		})
	case "scram-sha-256":
		login = scram.Sha256(scramLogin)
	case "scram-sha-512":
		login = scram.Sha512(scramLogin)
	case "":
		problems = append(problems, errors.New("kafka.sasl.mechanism is missing: use plain, scram-sha-256 or scram-sha-512"))
	default:
		problems = append(problems, fmt.Errorf("kafka.sasl.mechanism: %q is not supported: use plain, scram-sha-256 or scram-sha-512", settings.Mechanism))
	}
	if settings.User == "" {
		problems = append(problems, errors.New("kafka.sasl.user is missing"))
	}
	_, err := readPassword(settings)
	return login, errors.Join(append(problems, err)...)
}

func readPassword(settings spec.SASL) (string, error) {
	switch {
	case settings.Password != "" && settings.PasswordFile != "":
		return "", errors.New("kafka.sasl.password and kafka.sasl.password_file are both set: keep one")
	case settings.Password != "":
		return string(settings.Password), nil
	case settings.PasswordFile == "":
		return "", errors.New("kafka.sasl.password is missing: set it or kafka.sasl.password_file")
	}
	text, err := os.ReadFile(settings.PasswordFile)
	if err != nil {
		return "", fmt.Errorf("kafka.sasl.password_file: %w", err)
	}
	password := strings.TrimRight(string(text), "\r\n")
	if password == "" {
		return "", fmt.Errorf("kafka.sasl.password_file: %s is empty", settings.PasswordFile)
	}
	return password, nil
}

// Security returns the options with which another client connects and logs in as a worker does.
func Security(settings spec.Kafka) ([]kgo.Opt, error) {
	s, err := load(settings)
	return s.options(), err
}

func (s security) options() (options []kgo.Opt) {
	if s.tls != nil {
		options = append(options, kgo.DialTLSConfig(s.tls))
	}
	if s.login != nil {
		options = append(options, kgo.SASL(s.login))
	}
	return options
}

func (s security) open(seed string, extra ...kgo.Opt) (*kgo.Client, error) {
	options := []kgo.Opt{
		kgo.SeedBrokers(seed),
		// The process ID tells workers apart in the brokers' logs and in a group's description.
		kgo.ClientID("weir-" + strconv.Itoa(os.Getpid())),
		kgo.DialTimeout(dialTimeout),
		kgo.RequestRetries(0),
		kgo.DisableClientMetrics(),
		kgo.MaxVersions(versions(nil)),
	}
	conn, err := kgo.NewClient(slices.Concat(options, s.options(), extra)...)
	if err != nil {
		return nil, fmt.Errorf("setting up the Kafka client: %w", err)
	}
	return conn, nil
}

// versions returns the highest version of each request that may be sent, with some held lower still.
func versions(limits map[kmsg.Key]int16) *kversion.Versions {
	highest := kversion.Stable()
	// Later versions of these two know a topic by its ID alone.
	highest.SetMaxKeyVersion(kmsg.TxnOffsetCommit.Int16(), 5)
	highest.SetMaxKeyVersion(kmsg.OffsetFetch.Int16(), 9)
	for key, limit := range limits {
		highest.SetMaxKeyVersion(key.Int16(), limit)
	}
	return highest
}
