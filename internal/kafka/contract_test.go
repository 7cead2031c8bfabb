package kafka

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/weirstream/weir/internal/broker/brokertest"
	"github.com/weirstream/weir/internal/kafka/kafkatest"
)

func TestContract(t *testing.T) {
	t.Parallel()
	brokertest.Run(t, connector(kafkatest.Start(t), &logBook{}))
}

func TestContractOnThreeBrokersWithOldTransactions(t *testing.T) {
	t.Parallel()
	brokertest.Run(t, connector(kafkatest.Fake(t, kfake.NumBrokers(3), oldTransactions()), &logBook{}))
}
