package host

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"github.com/weirstream/weir/codec/yson"
	"github.com/weirstream/weir/companion/internal/flowpb"
)

// connect waits for the script to serve, and for its first answer.
func (p *process) connect(ctx context.Context) error {
	port, err := p.awaitPort(ctx)
	if err != nil {
		return err
	}
	// A dialer of our own passes proxies by. It dials once: when the process is gone, its port may be anyone's.
	var hasDialed atomic.Bool
	dial := func(ctx context.Context, address string) (net.Conn, error) {
		if hasDialed.Swap(true) {
			return nil, errors.New("the connection was closed")
		}
		return new(net.Dialer).DialContext(ctx, "tcp4", address)
	}
	const window = 16 << 20
	p.connection, err = grpc.NewClient("passthrough:///127.0.0.1:"+strconv.Itoa(port),
		grpc.WithContextDialer(dial), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithIdleTimeout(0),
		// Windows that adapt cost a ping with each answer.
		grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(window),
		grpc.WithMaxHeaderListSize(1<<20), // for tracebacks
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	if err != nil {
		return err
	}
	return p.probe(ctx)
}

func (p *process) hangUp() {
	if p.connection != nil {
		_ = p.connection.Close() // it fails only the second time
	}
}

func (p *process) invoke(ctx context.Context, method string, request, response any) error {
	err := p.connection.Invoke(metadata.AppendToOutgoingContext(ctx, "weir-token", p.token), method, request, response)
	p.lastAnswer = time.Now()
	return err
}

// probe checks the health of the process, and learns its computations.
func (p *process) probe(ctx context.Context) error {
	var response flowpb.InfoResponse
	if err := p.invoke(ctx, flowpb.InfoMethod, new(flowpb.InfoRequest), &response); err != nil {
		return err
	}
	type info struct{ Computations map[string]any }
	var got info
	if err := yson.Text[info]().Decode(response.Payload, &got); err != nil {
		return fmt.Errorf("its list of computations cannot be read: %w", err)
	}
	p.computations = slices.Sorted(maps.Keys(got.Computations))
	return nil
}

// process sends a batch, and sends it again with its job if the process does not have that yet.
func (p *process) process(ctx context.Context, job *flowpb.Job, request *flowpb.BatchRequest) (*flowpb.Results, error) {
	var response flowpb.BatchResponse
	for _, request.Job = range []*flowpb.Job{nil, job} {
		request.RequestId = &flowpb.Guid{First: new(rand.Uint64()), Second: new(rand.Uint64())}
		if err := p.invoke(ctx, flowpb.BatchMethod, request, &response); err != nil {
			return nil, err
		}
		if response.GetStatus() != flowpb.Status_JOB_NOT_FOUND {
			break
		}
	}
	if response.GetStatus() != flowpb.Status_OK {
		return nil, fmt.Errorf("it answered %v", response.GetStatus())
	}
	return response.Results, nil
}
