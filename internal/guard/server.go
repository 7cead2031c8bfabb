package guard

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// CheckAddress reports what is wrong with the form of an address to listen on.
func CheckAddress(address string) error {
	_, port, err := net.SplitHostPort(address)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		return errors.New("write HOST:PORT, as in 127.0.0.1:8080 for this machine or :8080 for all")
	}
	return nil
}

// IsLocal reports whether only this machine can reach an address to listen on.
func IsLocal(address string) bool {
	return isLoopback(address) || strings.EqualFold(hostOf(address), "localhost")
}

// A Server answers HTTP on an address.
type Server struct {
	server   *http.Server
	listener net.Listener
	done     chan struct{}
}

// Listen takes an address. Callers wait there until [Server.Serve].
func Listen(address string) (*Server, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s (%w): choose another address", address, err)
	}
	return &Server{listener: listener}, nil
}

// URL is where the server is, with the port that the system chose for port 0.
func (s *Server) URL() string { return "http://" + s.listener.Addr().String() }

// Serve starts to answer, and returns. The handler must guard itself, with [Public] or [Private].
func (s *Server) Serve(handler http.Handler, logger *slog.Logger) {
	// There is no write timeout, because a CPU profile takes as long as its caller asks.
	s.server = &http.Server{
		Handler: handler, ErrorLog: slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
	}
	s.done = make(chan struct{})
	go func() {
		defer close(s.done)
		if err := s.server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
			logger.Error("the HTTP server has stopped", "error", err)
		}
	}()
}

// Close frees the address. Requests in progress get a second to finish.
func (s *Server) Close() {
	if s.server == nil {
		_ = s.listener.Close() // nothing was accepted
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if s.server.Shutdown(ctx) != nil {
		_ = s.server.Close() // it only repeats the listener's error
	}
	<-s.done
}
