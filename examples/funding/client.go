package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"strings"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/tracing"
)

// API is what the pipeline needs of the service, and all that a fake must have.
type API interface {
	Funding(ctx context.Context, company Company) (Funding, error)
}

// Config is resources.funding-api in the spec.
type Config struct{ URL string }

// Validate is called before the run starts.
func (c Config) Validate() error {
	u, err := url.Parse(c.URL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.ContainsAny(c.URL, "?#") {
		return errors.New("url must be the service's address, with no query: add --set resources.funding-api.url=http://HOST:PORT")
	}
	return nil
}

type client struct {
	prefix string
	http   *http.Client
}

func openClient(_ context.Context, config Config) (API, error) {
	// The step's concurrency bounds the connections, so all can be kept. By default only two would be.
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = 0, math.MaxInt
	return &client{strings.TrimRight(config.URL, "/") + "/funding/", &http.Client{Transport: tracing.Transport(transport)}}, nil
}

// Close is called when the run ends.
func (c *client) Close() { c.http.CloseIdleConnections() }

func (c *client) Funding(ctx context.Context, company Company) (Funding, error) {
	status, body, err := c.get(ctx, c.prefix+url.PathEscape(company.ID))
	switch {
	case err != nil:
		return Funding{}, weir.Retryable(err)
	case status == http.StatusNotFound:
		weir.CallLogger(ctx).Debug("the service does not know the company", "company_id", company.ID)
		return Funding{company.ID, 0}, nil
	case status == http.StatusTooManyRequests || status >= 500:
		return Funding{}, weir.Retryable(fmt.Errorf("the service answered with status %d", status))
	case status != http.StatusOK:
		return Funding{}, fmt.Errorf("the service answered with status %d", status)
	case len(body) > mostBytes:
		return Funding{}, fmt.Errorf("the service's answer is over %d bytes", mostBytes)
	}
	var answer struct{ Amount *int64 }
	if err := json.Unmarshal(body, &answer); err != nil || answer.Amount == nil {
		return Funding{}, fmt.Errorf("the service's answer has no whole amount: %.100q", body)
	}
	return Funding{company.ID, *answer.Amount}, nil
}

const mostBytes = 1 << 20

// get reads the body whatever the status is, since only then can the connection be used again.
func (c *client) get(ctx context.Context, address string) (status int, body []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return 0, nil, err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return 0, nil, err
	}
	body, err = io.ReadAll(io.LimitReader(response.Body, mostBytes+1))
	return response.StatusCode, body, errors.Join(err, response.Body.Close())
}
