// Package throwaway runs a Kafka broker in this process, with its records in memory. It is for tests
// and trials: it is not durable, and lets anyone in, so it listens on loopback only.
package throwaway

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
)

// AnyPort is the address for a broker that chooses its own port.
var AnyPort = netip.MustParseAddrPort("127.0.0.1:0")

// A Broker is a cluster of one.
type Broker struct{ *kfake.Cluster }

// ParseAddress reads HOST:PORT, where the host is a loopback address, "localhost" or empty.
// It looks no name up, since a name could stand for any interface.
func ParseAddress(address string) (netip.AddrPort, error) {
	host, portText, err := net.SplitHostPort(address)
	if err != nil {
		return netip.AddrPort{}, errors.New("it is not HOST:PORT, as in 127.0.0.1:9092")
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return netip.AddrPort{}, errors.New("the port must be a number from 0 to 65535")
	}
	if host == "" || host == "localhost" {
		host = "127.0.0.1"
	}
	ip, err := netip.ParseAddr(host)
	if err != nil || !ip.IsLoopback() {
		return netip.AddrPort{}, fmt.Errorf("this broker lets anyone in, so it listens on loopback only, as in 127.0.0.1:%d", port)
	}
	return netip.AddrPortFrom(ip, uint16(port)), nil
}

// Start starts a broker. The options override its defaults.
func Start(address netip.AddrPort, options ...kfake.Opt) (*Broker, error) {
	defaults := []kfake.Opt{
		kfake.NumBrokers(1),
		kfake.ListenFn(func(network, _ string) (net.Listener, error) { return net.Listen(network, address.String()) }),
		// Tests set short timeouts, so that a fault costs little time.
		kfake.GroupMinSessionTimeout(100 * time.Millisecond),
	}
	cluster, err := kfake.NewCluster(append(defaults, options...)...)
	if err != nil {
		return nil, err
	}
	return &Broker{cluster}, nil
}

// Address returns where the broker listens, as HOST:PORT.
func (b *Broker) Address() string { return b.ListenAddrs()[0] }

// AddTopic makes a topic that keeps records of any age, so that old event times can be their timestamps.
func (b *Broker) AddTopic(name string, partitions int) error {
	return b.CreateTopic(name, int32(partitions), map[string]string{"retention.ms": "-1"})
}
