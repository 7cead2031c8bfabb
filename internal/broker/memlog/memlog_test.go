package memlog_test

import (
	"testing"
	"time"

	"github.com/weirstream/weir/internal/broker"
	"github.com/weirstream/weir/internal/broker/brokertest"
	"github.com/weirstream/weir/internal/broker/memlog"
)

func TestTheLogKeepsTheContractOfKafka(t *testing.T) {
	log := &memlog.Log{Now: time.Now}
	brokertest.Run(t, func(*testing.T) broker.Client { return log })
}
