package kafka

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstream/weir/internal/broker"
	"github.com/weirstream/weir/internal/kafka/kafkatest"
	"github.com/weirstream/weir/spec"
)

func TestCheckNamesEveryMistake(t *testing.T) {
	brokers, absent, empty := []string{"localhost:9092", "[::1]:9092"}, filepath.Join(t.TempDir(), "absent"), writeFile(t, "\n")
	if err := Check(spec.Kafka{Brokers: brokers, InstanceID: "worker-0", TLS: spec.TLS{Enabled: true}}); err != nil {
		t.Errorf("good settings gave %v", err)
	}
	for _, test := range []struct {
		settings spec.Kafka
		want     []string
	}{
		{spec.Kafka{}, []string{"kafka.brokers is empty"}},
		{
			spec.Kafka{Brokers: []string{"host", "kafka://host:9092", "host:0", "me:" + password + "@host:9092"}, InstanceID: "a b", Replication: -2, SessionTimeout: 10},
			[]string{`"host" is not HOST:PORT`, `"kafka://host:9092"`, `"host:0"`, "entry 4", "kafka.instance_id", "kafka.replication", "kafka.session_timeout"},
		},
		{
			spec.Kafka{Brokers: brokers, TLS: spec.TLS{CAFile: absent, CertFile: absent}, SASL: spec.SASL{Mechanism: "gssapi"}},
			[]string{"kafka.tls.ca_file", "kafka.tls.key_file is missing", "kafka.sasl.mechanism", "kafka.sasl.user", "kafka.sasl.password is missing"},
		},
		{
			spec.Kafka{Brokers: brokers, TLS: spec.TLS{CAFile: empty, CertFile: empty, KeyFile: empty}, SASL: spec.SASL{User: user, Password: password, PasswordFile: empty}},
			[]string{"holds no certificate", "kafka.tls.cert_file and kafka.tls.key_file", "kafka.sasl.mechanism is missing", "both set"},
		},
		{
			spec.Kafka{Brokers: brokers, TLS: spec.TLS{KeyFile: empty}, SASL: spec.SASL{Mechanism: "plain", User: user, PasswordFile: empty}},
			[]string{"kafka.tls.cert_file is missing", "is empty"},
		},
	} {
		err := Check(test.settings)
		if err == nil {
			t.Fatalf("got no error, want %q", test.want)
		}
		lines := strings.Split(err.Error(), "\n")
		if len(lines) != len(test.want) || strings.Contains(err.Error(), password) {
			t.Fatalf("got:\n%v\nwant %q and no password", err, test.want)
		}
		for i, line := range lines {
			wantError(t, errors.New(line), test.want[i])
		}
	}
}

// deadAddress accepts connections and drops them. A closed port might be given to another test.
func deadAddress(t *testing.T) string {
	listener := listen(t)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	return listener.Addr().String()
}

func TestBrokersThatDoNotAnswerAreNamedInTime(t *testing.T) {
	t.Parallel()
	silent, dead := listen(t).Addr().String(), deadAddress(t)
	settings := settingsFor([]string{silent, dead})
	settings.ConnectTimeout = 500 * time.Millisecond
	start := time.Now()
	_, err := Connect(t.Context(), settings, slog.New(slog.DiscardHandler))
	wantError(t, err, "no Kafka broker answered within 500ms", silent, dead, "kafka.brokers")
	if took := time.Since(start); took < settings.ConnectTimeout || took > 5*time.Second {
		t.Errorf("it took %s", took)
	}

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Connect(ctx, settings, slog.New(slog.DiscardHandler)); !errors.Is(err, context.Canceled) {
		t.Errorf("a start that was interrupted gave %v", err)
	}
}

func TestAnAdvertisedAddressThatDoesNotAnswerIsNamed(t *testing.T) {
	t.Parallel()
	cluster, silent := kafkatest.Fake(t), listen(t).Addr().(*net.TCPAddr)
	cluster.Fake.ControlKey(kmsg.Metadata.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.Fake.KeepControl()
		response := request.ResponseKind().(*kmsg.MetadataResponse)
		response.Brokers = []kmsg.MetadataResponseBroker{{Host: silent.IP.String(), Port: int32(silent.Port)}}
		return response, nil, true
	})
	settings := settingsFor(cluster.Brokers)
	settings.ConnectTimeout = 2 * time.Second
	_, err := Connect(t.Context(), settings, slog.New(slog.DiscardHandler))
	wantError(t, err, silent.String(), "advertised.listeners")
}

func TestOneLiveBrokerInTheListIsEnough(t *testing.T) {
	t.Parallel()
	w := newWorker(newRig(t, kafkatest.Start(t), func(s *spec.Kafka) { s.Brokers = []string{deadAddress(t), s.Brokers[0], deadAddress(t)} }))
	w.Must(w.commit("a"))
	w.wantCommitted("a")
}

func TestTheLossOfOneBrokerIsRiddenOut(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Fake(t, kfake.NumBrokers(3))
	w := newWorker(newRig(t, cluster))
	cursor := w.Open(w.first, 0)
	w.Must(w.commit("before"))
	w.WantValues(w.ReadTo(cursor, 1), "before")
	w.Must(cluster.Fake.RemoveNode(cluster.Fake.LeaderFor(w.first.Topic, 0)))
	// If it was the coordinator, the transaction's end may be the first to find its connection dead.
	if err := w.commit("after"); err != nil {
		w.wantDoubt(err)
		w.Must(w.commit("after"))
	}
	w.WantValues(w.ReadTo(cursor, w.Offset(w.first, broker.Newest)), "after")
}

func TestAnOutageIsWaitedOutAndLoggedOnce(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Fake(t)
	var isDown atomic.Bool
	cluster.Fake.Control(func(kmsg.Request) (kmsg.Response, error, bool) {
		cluster.Fake.KeepControl()
		return nil, errHangUp, isDown.Load()
	})
	testOutage(newRig(t, cluster, longSession), func() { isDown.Store(true) }, func() { isDown.Store(false) })
}

func TestARealBrokersCrashIsWaitedOutAndLoggedOnce(t *testing.T) {
	t.Parallel()
	private := kafkatest.Private(t)
	testOutage(newRig(t, private.Cluster, longSession), private.Kill, private.Start)
}

func longSession(s *spec.Kafka) { s.SessionTimeout = 30 * time.Second }

func testOutage(r rig, stop, start func()) {
	w := newWorker(r)
	cursor := w.Open(w.first, 0)
	w.Must(w.commit("before"))
	w.WantValues(w.ReadTo(cursor, 2), "before")
	w.Await("calm", func() bool { return w.Client.Trouble() == nil })
	starts, ends := w.log.count("held up by Kafka"), w.log.count("working again")

	stop()
	wait := w.start(w.Ctx, "during")
	w.Await("trouble", func() bool { return w.Client.Trouble() != nil })
	ctx, cancel := context.WithTimeout(w.Ctx, outageAfter/2)
	defer cancel()
	if _, err := w.Client.Describe(ctx, w.first.Topic); !errors.Is(err, context.DeadlineExceeded) {
		w.Errorf("a call with little time gave %v", err)
	}
	start()
	w.Must(wait())
	w.WantValues(w.ReadTo(cursor, w.Offset(w.first, broker.Newest)), "during")
	w.Await("the trouble to end", func() bool { return w.Client.Trouble() == nil })
	if w.log.count("held up by Kafka") != starts+1 || w.log.count("working again") != ends+1 {
		w.Errorf("the log is:\n%s", w.log)
	}
}

func TestCloseEndsWhatIsWaitingOutAnOutage(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Fake(t)
	w := newWorker(newRig(t, cluster))
	cursor := w.Open(w.first, 0)
	cluster.Fake.Control(func(kmsg.Request) (kmsg.Response, error, bool) {
		cluster.Fake.KeepControl()
		return nil, errHangUp, true
	})
	wait, described := w.start(w.Ctx, "a"), make(chan error)
	go func() {
		_, err := w.Client.Describe(w.Ctx, w.first.Topic)
		described <- err
	}()
	w.Await("trouble", func() bool { return w.Client.Trouble() != nil })
	w.Client.Close()
	w.wantDoubt(wait())
	wantError(t, <-described, "closed")
	wantError(t, w.ReadError(cursor), "closed")
}
