package kafka

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/weirstream/weir/internal/kafka/kafkatest"
)

const (
	user     = "worker"
	password = "s3cret-word"
)

// secured is a broker's three ports: one that is open, one that wants TLS and a client's
// certificate, and one that wants a login and checks permissions.
type secured struct {
	open, tls, login string
	// identity is a file with the key and the certificate that both sides use and trust.
	identity string
	// admin may do anything behind the login port.
	admin *kgo.Client
}

func startSecured(t *testing.T) secured {
	s := secured{identity: writeIdentity(t)}
	if os.Getenv(kafkatest.BrokersVariable) != "" {
		s.startReal(t)
		return s
	}
	pair, err := tls.LoadX509KeyPair(s.identity, s.identity)
	if err != nil {
		t.Fatal(err)
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(pair.Leaf)
	s.open = kafkatest.Fake(t).List()
	s.tls = kafkatest.Fake(t, kfake.TLS(&tls.Config{Certificates: []tls.Certificate{pair}, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert})).List()
	login := kafkatest.Fake(t, kfake.EnableSASL(), kfake.EnableACLs(), kfake.Superuser("PLAIN", "admin", "admin"),
		kfake.User("PLAIN", user, password), kfake.User("SCRAM-SHA-256", user, password), kfake.User("SCRAM-SHA-512", user, password))
	s.login, s.admin = login.List(), login.Client(kgo.SASL(plain.Auth{User: "admin", Pass: "admin"}.AsMechanism()))
	return s
}

func (s *secured) startReal(t *testing.T) {
	addresses := freeAddresses(t, 4)
	s.open, s.tls, s.login = addresses[0], addresses[1], addresses[2]
	listeners := "PLAINTEXT://" + s.open + ",SSL://" + s.tls + ",SASL_PLAINTEXT://" + s.login
	const module, scram = ".sasl.jaas.config=org.apache.kafka.common.security.", "scram.ScramLoginModule required;"
	kafkatest.Private(t,
		"listeners="+listeners+",CONTROLLER://"+addresses[3], "advertised.listeners="+listeners, "controller.quorum.voters=1@"+addresses[3],
		"listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT",
		"ssl.keystore.type=PEM", "ssl.keystore.location="+s.identity,
		"ssl.truststore.type=PEM", "ssl.truststore.location="+s.identity, "ssl.client.auth=required",
		"sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
		"listener.name.sasl_plaintext.plain"+module+"plain.PlainLoginModule required user_"+user+`="`+password+`";`,
		"listener.name.sasl_plaintext.scram-sha-256"+module+scram, "listener.name.sasl_plaintext.scram-sha-512"+module+scram,
		"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users=User:ANONYMOUS;User:CN=weir")
	var err error
	if s.admin, err = kgo.NewClient(kgo.SeedBrokers(s.open)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.admin.Close)
	admin := kadm.NewClient(s.admin)
	for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
		if _, err := admin.AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{{User: user, Mechanism: mechanism, Iterations: 4096, Password: password}}); err != nil {
			t.Fatal(err)
		}
	}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if users, _ := admin.DescribeUserSCRAMs(t.Context(), user); len(users[user].CredInfos) == 2 {
			return
		}
	}
	t.Fatal("the broker has not learned the passwords")
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func freeAddresses(t *testing.T, n int) (addresses []string) {
	for range n {
		listener := listen(t)
		defer func() { _ = listener.Close() }()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses
}

func writeIdentity(t *testing.T) string {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "weir"}, DNSNames: []string{"broker.test"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	text.Write(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))
	text.Write(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))
	return writeFile(t, text.String())
}

func writeFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
