package postgrestest

import (
	"bytes"
	"io"
	"net"
	"sync"
	"sync/atomic"
)

// A Gate stands between clients and the server. It holds back the first statement that has some markers in
// it, from the last of them on, as if the client had been paused while it sent that.
type Gate struct {
	// Schema has the URLs that lead through the gate.
	*Schema
	// Held is closed when the statement has come, and Answered when the server has had it and replied.
	Held, Answered chan struct{}

	markers []string
	isUsed  atomic.Bool
	open    chan struct{}
	release func()
}

// Gate returns a gate that listens on loopback.
func (s *Schema) Gate(markers ...string) *Gate {
	s.t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		s.t.Fatal(err)
	}
	through := *s
	through.url = withParameters(s.url, "sslmode=disable")
	through.url.Host = listener.Addr().String()
	g := &Gate{Schema: &through, Held: make(chan struct{}), Answered: make(chan struct{}), markers: markers, open: make(chan struct{})}
	g.release = sync.OnceFunc(func() { close(g.open) })
	s.t.Cleanup(func() {
		_ = listener.Close()
		g.Release()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go g.serve(client, s.url.Host)
		}
	}()
	return g
}

// Release lets the statement through, even if its client has gone.
func (g *Gate) Release() { g.release() }

// cut returns where the last marker is, or -1 if any is lacking.
func (g *Gate) cut(data []byte) (at int) {
	for i := 0; i < len(g.markers) && at >= 0; i++ {
		at = bytes.Index(data, []byte(g.markers[i]))
	}
	return at
}

func (g *Gate) serve(client net.Conn, address string) {
	defer func() { _ = client.Close() }()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()
	var isReleased atomic.Bool
	go func() {
		_, _ = io.Copy(writerFunc(func(data []byte) (int, error) {
			if at := g.cut(data); at >= 0 && !g.isUsed.Swap(true) {
				_, _ = server.Write(data[:at])
				close(g.Held)
				<-g.open
				isReleased.Store(true)
				n, err := server.Write(data[at:])
				return at + n, err
			}
			return server.Write(data)
		}), client)
		_ = server.(*net.TCPConn).CloseWrite()
	}()
	_, _ = io.Copy(writerFunc(func(data []byte) (int, error) {
		const readyForQuery = "Z\x00\x00\x00\x05"
		if bytes.Contains(data, []byte(readyForQuery)) && isReleased.Swap(false) {
			close(g.Answered)
		}
		_, _ = client.Write(data) // the server is heard out all the same
		return len(data), nil
	}), server)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }
