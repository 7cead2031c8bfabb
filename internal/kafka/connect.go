package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstream/weir/internal/broker"
	"github.com/weirstream/weir/spec"
)

const (
	redialPause = 200 * time.Millisecond
	// probeTimeout bounds each experiment that looks for the reason why a broker hung up.
	probeTimeout = 2 * time.Second
)

// Connect returns a client once a broker has answered. The settings have their defaults filled in.
//
// It gives up after the connect timeout, or at once if the brokers' TLS or login does not match the
// settings. From then on the client waits out outages.
func Connect(ctx context.Context, settings spec.Kafka, logger *slog.Logger) (broker.Admin, error) {
	security, err := load(settings)
	if err != nil {
		return nil, err
	}
	limited, cancel := context.WithTimeout(ctx, settings.ConnectTimeout)
	defer cancel()

	advice := "check kafka.brokers, and that the brokers are running"
	seed, advertised, err := security.greetAny(limited, settings.Brokers)
	if err == nil {
		advice = "kafka.brokers answered, but gave this as the cluster's address: check the brokers' advertised.listeners"
		_, _, err = security.greetAny(limited, advertised)
	}
	switch {
	case ctx.Err() != nil:
		return nil, fmt.Errorf("connecting to Kafka: %w", ctx.Err())
	case isTransient(err):
		return nil, fmt.Errorf("no Kafka broker answered within %s (%v): %s", settings.ConnectTimeout, err, advice)
	case err != nil:
		return nil, err
	}
	c, err := newClient(settings, security, seed, logger)
	if err != nil {
		return nil, err
	}
	return c, nil
}

// greetAny tries all the addresses until one answers, and returns it with those that it advertises.
func (s security) greetAny(ctx context.Context, addresses []string) (answered string, advertised []string, err error) {
	type result struct {
		address    string
		advertised []string
		err        error
	}
	var greeters sync.WaitGroup
	defer greeters.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make(chan result, len(addresses))
	for _, address := range addresses {
		greeters.Go(func() {
			advertised, err := s.greet(ctx, address)
			results <- result{address, advertised, err}
		})
	}
	var silences []string
	for range addresses {
		r := <-results
		if !isTransient(r.err) {
			return r.address, r.advertised, r.err
		}
		silences = append(silences, r.err.Error())
	}
	return "", nil, transient{errors.New(strings.Join(silences, "; "))}
}

// greet tries one address until it answers, proves to be set up otherwise than we are, or time is up.
func (s security) greet(ctx context.Context, address string) ([]string, error) {
	var last error
	var suspected string
	for {
		advertised, err := s.listBrokers(ctx, address)
		if err == nil {
			return advertised, nil
		}
		if ctx.Err() != nil {
			return nil, transient{fmt.Errorf("%s: %v", address, cmp.Or(last, errors.New("no answer")))}
		}
		last = err
		if dial, ok := errors.AsType[*net.OpError](err); ok {
			last = dial.Err // The rest repeats the address.
		}
		mismatch := mismatchIn(err)
		if mismatch == "" && isHangUp(err) {
			// A broker that is starting hangs up too, so the login is blamed only the second time.
			found := s.probe(ctx, address)
			if found == suspected || found == needsTLS || found == lacksTLS {
				mismatch = found
			}
			suspected = found
		}
		if mismatch != "" {
			return nil, fmt.Errorf("the Kafka broker at %s %s", address, mismatch)
		}
		sleep(ctx, redialPause)
	}
}

func (s security) listBrokers(ctx context.Context, address string) ([]string, error) {
	var watcher sync.WaitGroup
	defer watcher.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if s.tls != nil {
		// A plaintext broker may take a TLS greeting for the start of a long request, and wait for the rest.
		watcher.Go(func() {
			if sleep(ctx, time.Second); ctx.Err() == nil && ping(ctx, address, nil) == nil {
				cancel(errPlaintext)
			}
		})
	}
	response, err := s.askOnce(ctx, address, brokersRequest())
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	var advertised []string
	for _, b := range response.(*kmsg.MetadataResponse).Brokers {
		advertised = append(advertised, net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port))))
	}
	if len(advertised) == 0 {
		return nil, errors.New("it knows of no running broker")
	}
	return advertised, nil
}

func (s security) askOnce(ctx context.Context, address string, request kmsg.Request, options ...kgo.Opt) (kmsg.Response, error) {
	conn, err := s.open(address, options...)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return conn.SeedBrokers()[0].Request(ctx, request)
}

const (
	needsTLS   = "expects TLS: set kafka.tls.enabled, or use its plaintext port"
	lacksTLS   = "does not use TLS on that port: remove kafka.tls, or use its TLS port"
	needsLogin = "expects a login: set kafka.sasl.mechanism, kafka.sasl.user and kafka.sasl.password"
	badLogin   = "refused the login: check kafka.sasl.user, the password and kafka.sasl.mechanism"
)

var errPlaintext = errors.New("the broker answers without TLS")

// mismatchIn says what is wrong with the settings, if the error alone shows it.
func mismatchIn(err error) string {
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Sprintf("has a certificate that is not trusted (%v): check kafka.tls.ca_file and kafka.tls.server_name", untrusted.Err)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok || errors.Is(err, errPlaintext) {
		return lacksTLS
	}
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
		return fmt.Sprintf("refused the TLS connection (%v): check kafka.tls.cert_file and kafka.tls.key_file", alert.Err)
	}
	switch {
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		return badLogin
	case errors.Is(err, kerr.UnsupportedSaslMechanism):
		return "does not offer that way to log in: check kafka.sasl.mechanism"
	case errors.Is(err, kerr.IllegalSaslState):
		return "takes no login on that port: remove kafka.sasl, or use its SASL port"
	case strings.Contains(err.Error(), "tls alert record"): // franz-go has no type for this.
		return needsTLS
	}
	return ""
}

// isHangUp says whether a connection was made, and then broken by the other side.
func isHangUp(err error) bool {
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		return failed.Op != "dial" && !failed.Timeout()
	}
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

// probe finds out why a broker hangs up, by trying it with no login, with and without TLS.
func (s security) probe(ctx context.Context, address string) string {
	switch err := ping(ctx, address, s.tls); {
	case err == nil && s.login == nil:
		return needsLogin
	case err == nil:
		return badLogin
	case s.tls != nil:
		if ping(ctx, address, nil) == nil {
			return lacksTLS
		}
	default:
		// A complaint about a certificate shows as well as an answer that the port speaks TLS.
		err := ping(ctx, address, &tls.Config{MinVersion: tls.VersionTLS12})
		if err == nil || mismatchIn(err) != "" && mismatchIn(err) != lacksTLS {
			return needsTLS
		}
	}
	return ""
}

// ping asks the one question that needs no login, and so sends no password.
func ping(ctx context.Context, address string, config *tls.Config) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	// franz-go opens each connection with that question, and a broker that wants a login hangs up
	// when it is asked again. So any answer counts.
	var answers answerWatch
	_, err := security{tls: config}.askOnce(ctx, address, kmsg.NewPtrApiVersionsRequest(), kgo.WithHooks(&answers))
	if answers.hasSeenOne.Load() {
		return nil
	}
	return err
}

type answerWatch struct{ hasSeenOne atomic.Bool }

// OnBrokerE2E implements [kgo.HookBrokerE2E].
func (w *answerWatch) OnBrokerE2E(_ kgo.BrokerMetadata, _ int16, exchange kgo.BrokerE2E) {
	if exchange.Err() == nil {
		w.hasSeenOne.Store(true)
	}
}
