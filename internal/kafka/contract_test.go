package kafka

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstream/weir/internal/broker/brokertest"
	"github.com/weirstream/weir/internal/kafka/kafkatest"
)

func TestContract(t *testing.T) {
	t.Parallel()
	brokertest.Run(t, connector(kafkatest.Start(t), &logBook{}))
}

func TestContractOnARealBrokerWithOldTransactions(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Private(t).Cluster
	downgrade := kmsg.NewPtrUpdateFeaturesRequest()
	const safeDowngrade = 2
	downgrade.FeatureUpdates = []kmsg.UpdateFeaturesRequestFeatureUpdate{{Feature: "transaction.version", MaxVersionLevel: 1, UpgradeType: safeDowngrade}}
	r := newRig(t, cluster)
	_, err := downgrade.RequestWith(r.Ctx, cluster.Client())
	r.Must(err)
	r.Await("the downgrade", func() bool {
		isNew, err := r.internals().hasNewTransactions(r.Ctx)
		r.Must(err)
		return !isNew
	})
	brokertest.Run(t, connector(cluster, &logBook{}))
}

func TestContractOnThreeBrokersWithOldTransactions(t *testing.T) {
	t.Parallel()
	brokertest.Run(t, connector(kafkatest.Fake(t, kfake.NumBrokers(3), oldTransactions()), &logBook{}))
}
