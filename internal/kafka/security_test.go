package kafka

import (
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstream/weir/internal/broker"
	"github.com/weirstream/weir/internal/broker/brokertest"
	"github.com/weirstream/weir/internal/kafka/kafkatest"
	"github.com/weirstream/weir/spec"
)

func TestSecuredBroker(t *testing.T) {
	t.Parallel()
	s := startSecured(t)
	t.Run("Connect", s.testConnect)
	t.Run("Permissions", s.testPermissions)
}

func (s secured) testConnect(t *testing.T) {
	t.Parallel()
	mutual := spec.TLS{CAFile: s.identity, CertFile: s.identity, KeyFile: s.identity}
	named, misnamed := mutual, mutual
	named.ServerName, misnamed.ServerName = "broker.test", "other.test"
	login := func(mechanism, password string) spec.SASL {
		return spec.SASL{Mechanism: mechanism, User: user, Password: spec.Secret(password)}
	}
	for name, test := range map[string]struct {
		address string
		tls     spec.TLS
		sasl    spec.SASL
		want    string
	}{
		"client certificate":    {address: s.tls, tls: mutual},
		"server name":           {address: s.tls, tls: named},
		"plain":                 {address: s.login, sasl: login("plain", password)},
		"scram-sha-256":         {address: s.login, sasl: login("scram-sha-256", password)},
		"password file":         {address: s.login, sasl: spec.SASL{Mechanism: "SCRAM-SHA-512", User: user, PasswordFile: writeFile(t, password+"\n")}},
		"TLS missing":           {address: s.tls, want: needsTLS},
		"TLS not offered":       {address: s.open, tls: mutual, want: lacksTLS},
		"TLS on the login port": {address: s.login, tls: mutual, sasl: login("plain", password), want: lacksTLS},
		"untrusted broker":      {address: s.tls, tls: spec.TLS{CAFile: writeIdentity(t)}, want: "kafka.tls.ca_file"},
		"wrong server name":     {address: s.tls, tls: misnamed, want: "not other.test"},
		"no client certificate": {address: s.tls, tls: spec.TLS{CAFile: s.identity}, want: "kafka.tls.cert_file"},
		"login missing":         {address: s.login, want: needsLogin},
		"login not offered":     {address: s.open, sasl: login("plain", password), want: "kafka.sasl"},
		"wrong plain password":  {address: s.login, sasl: login("plain", password+"!"), want: badLogin},
		"wrong scram password":  {address: s.login, sasl: login("scram-sha-512", password+"!"), want: badLogin},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			settings, log := settingsFor([]string{test.address}), &logBook{}
			settings.TLS, settings.SASL = test.tls, test.sasl
			start := time.Now()
			c, err := Connect(t.Context(), settings, slog.New(slog.NewTextHandler(log, nil)))
			if test.want == "" {
				if err != nil {
					t.Fatal(err)
				}
				defer c.Close()
				_, err = c.Offsets(t.Context(), "absent", broker.Newest)
				wantError(t, err, `topic "absent"`) // The broker has answered.
				return
			}
			t.Log(err)
			wantError(t, err, test.address, test.want)
			if took := time.Since(start); took >= settings.ConnectTimeout {
				t.Errorf("the mismatch took %s to show", took)
			}
			if strings.Contains(err.Error()+log.String(), password) {
				t.Error("the password shows")
			}
		})
	}
}

// A grant is a permission on the resource whose name ends in a suffix.
type grant struct {
	operation kmsg.ACLOperation
	resource  kmsg.ACLResourceType
	suffix    string
	// denial is how its lack shows, with %s for the resource.
	denial string
}

var workersGrants = []grant{
	{kmsg.ACLOperationCreate, kmsg.ACLResourceTypeTopic, ".own", `denied Create on topic "%s"`},
	{kmsg.ACLOperationRead, kmsg.ACLResourceTypeTopic, ".own", `denied Read on topic "%s"`},
	{kmsg.ACLOperationWrite, kmsg.ACLResourceTypeTopic, ".own", `denied Write on topic "%s"`},
	{kmsg.ACLOperationDelete, kmsg.ACLResourceTypeTopic, ".own", `denied Delete on topic "%s"`},
	{kmsg.ACLOperationDescribeConfigs, kmsg.ACLResourceTypeTopic, ".own", `assuming that it has Kafka's default settings" topic=%s`},
	{kmsg.ACLOperationRead, kmsg.ACLResourceTypeTopic, ".source", `denied Describe on topic "%s"`},
	{kmsg.ACLOperationWrite, kmsg.ACLResourceTypeTopic, ".sink", `denied Describe on topic "%s"`},
	{kmsg.ACLOperationRead, kmsg.ACLResourceTypeGroup, ".group", `denied Read on group "%s"`},
	{kmsg.ACLOperationWrite, kmsg.ACLResourceTypeTransactionalId, ".worker", `denied Write on transactional ID "%s"`},
}

// testPermissions shows that the grants are enough, and that the lack of each is named.
func (s secured) testPermissions(t *testing.T) {
	t.Parallel()
	work := func(t *testing.T, grants []grant) (prefix string, log *logBook, err error) {
		r := newRig(t, &kafkatest.Cluster{Brokers: []string{s.login}}, func(settings *spec.Kafka) {
			settings.SASL = spec.SASL{Mechanism: "plain", User: user, Password: password}
		})
		prefix = rand.Text()
		s.prepare(r, prefix, grants)
		return prefix, r.log, doAWorkersWork(r, prefix)
	}
	t.Run("all", func(t *testing.T) {
		t.Parallel()
		if _, _, err := work(t, workersGrants); err != nil {
			t.Fatal(err)
		}
	})
	for i, lacking := range workersGrants {
		t.Run(fmt.Sprint("no ", lacking.operation, " on ", lacking.suffix), func(t *testing.T) {
			t.Parallel()
			prefix, log, err := work(t, slices.Delete(slices.Clone(workersGrants), i, i+1))
			want := fmt.Sprintf(lacking.denial, prefix+lacking.suffix)
			if lacking.operation != kmsg.ACLOperationDescribeConfigs {
				wantError(t, err, want)
			} else if err != nil || log.count(want) != 1 {
				t.Errorf("the error is %v, and the log:\n%s", err, log)
			}
		})
	}
}

func (s secured) prepare(r rig, prefix string, grants []grant) {
	topics := kmsg.NewPtrCreateTopicsRequest()
	for _, suffix := range []string{".source", ".sink"} {
		topics.Topics = append(topics.Topics, kmsg.CreateTopicsRequestTopic{Topic: prefix + suffix, NumPartitions: 1, ReplicationFactor: 1})
	}
	_, err := topics.RequestWith(r.Ctx, s.admin)
	r.Must(err)
	acls := kmsg.NewPtrCreateACLsRequest()
	for _, g := range grants {
		acls.Creations = append(acls.Creations, kmsg.CreateACLsRequestCreation{
			ResourceType: g.resource, ResourceName: prefix + g.suffix, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
			Principal: "User:" + user, Host: "*", Operation: g.operation, PermissionType: kmsg.ACLPermissionTypeAllow,
		})
	}
	_, err = acls.RequestWith(r.Ctx, s.admin)
	r.Must(err)
	r.Await("the broker to learn the permissions", func() bool {
		all := &kmsg.DescribeACLsRequest{ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
			Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny}
		response, err := all.RequestWith(r.Ctx, s.admin)
		r.Must(err)
		known := 0
		for _, resource := range response.Resources {
			if strings.HasPrefix(resource.ResourceName, prefix) {
				known += len(resource.ACLs)
			}
		}
		return known == len(grants)
	})
}

// doAWorkersWork makes every kind of call, and returns the first error.
func doAWorkersWork(r rig, prefix string) (err error) {
	own, source, sink := broker.Partition{Topic: prefix + ".own"}, broker.Partition{Topic: prefix + ".source"}, broker.Partition{Topic: prefix + ".sink"}
	for _, p := range []broker.Partition{own, source, sink} {
		if err := r.Client.Create(r.Ctx, broker.NewTopic{Name: p.Topic, Partitions: 1}); err != nil {
			return err
		}
	}
	if err := r.Client.Append(r.Ctx, brokertest.Records(own, "a")[0]); err != nil {
		return err
	}
	cursor := r.Open(own, 0)
	r.Await("a record", func() bool {
		err = cursor.Read(1, skipRecord)
		return err != nil || cursor.Position() == 1
	})
	if err != nil {
		return err
	}

	membership := brokertest.Membership(own.Topic, 0)
	membership.Group, membership.TransactionID = prefix+".group", prefix+".worker"
	m, err := r.Client.Join(r.Ctx, membership)
	if err != nil {
		return err
	}
	var leases []broker.Lease
	r.Await("a lease", func() bool {
		leases, err = m.Leases()
		return err != nil || len(leases) > 0
	})
	if err != nil {
		return err
	}
	records := append(brokertest.Records(own, "b"), brokertest.Records(sink, "c")...)
	transaction := &broker.Transaction{Leases: leases, Records: slices.Values(records), Offsets: map[broker.Partition]broker.Offset{own: {}, source: {}}}
	if _, err := m.Commit(r.Ctx, transaction); err != nil {
		return err
	}
	if _, err := r.Client.Committed(r.Ctx, membership.Group); err != nil {
		return err
	}
	return r.Client.Purge(r.Ctx, map[broker.Partition]int64{own: 1})
}

func TestAPermissionThatIsTakenAwayEndsACommit(t *testing.T) {
	withEitherProtocol(t, func(t *testing.T, cluster *kafkatest.Cluster) {
		w := newWorker(newRig(t, cluster))
		deny := func(key kmsg.Key, denial *kerr.Error, want string) {
			refuse(cluster, key, denial)
			wantError(t, w.commit("denied"), want)
		}
		deny(kmsg.Produce, kerr.TopicAuthorizationFailed, `Write on topic "`+w.first.Topic)
		deny(kmsg.Produce, kerr.ClusterAuthorizationFailed, "permission on the cluster")
		deny(kmsg.TxnOffsetCommit, kerr.TopicAuthorizationFailed, `Read on topic "`+w.first.Topic)
		deny(kmsg.TxnOffsetCommit, kerr.GroupAuthorizationFailed, `Read on group "`+w.first.Topic)
		if isOld(t) {
			deny(kmsg.AddPartitionsToTxn, kerr.TopicAuthorizationFailed, `Write on topic "`+w.first.Topic)
		}
		refuse(cluster, kmsg.InitProducerID, kerr.TransactionalIDAuthorizationFailed)
		deny(kmsg.EndTxn, kerr.TransactionalIDAuthorizationFailed, "Write on transactional ID")
	})
}

func TestThePasswordFileIsReadForEachConnection(t *testing.T) {
	t.Parallel()
	path := writeFile(t, password)
	cluster := kafkatest.Fake(t, kfake.EnableSASL(), kfake.Superuser("PLAIN", user, password))
	r := newRig(t, cluster, func(s *spec.Kafka) { s.SASL = spec.SASL{Mechanism: "plain", User: user, PasswordFile: path} })
	log := broker.Partition{Topic: r.Topic(1)}
	r.Append(log, "a")

	r.Must(os.WriteFile(path, []byte("outdated-word"), 0o600))
	cursor := r.Open(log, 0) // It needs a new connection.
	r.Await("trouble", func() bool { return r.Client.Trouble() != nil })
	r.Must(os.WriteFile(path, []byte(password), 0o600))
	r.WantValues(r.ReadTo(cursor, 1), "a")
	if r.log.count(password)+r.log.count("outdated-word") > 0 {
		t.Errorf("a password shows in the log:\n%s", r.log)
	}
}
