package guard_test

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"github.com/weirstream/weir/internal/guard"
)

var ok = http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})

func TestWhoIsLetIn(t *testing.T) {
	const here, away = "127.0.0.1:8080", "192.0.2.1:8080"
	for name, c := range map[string]struct {
		token, method, remote, local, host, header string
		public, private                            int
	}{
		"this machine":           {public: 200, private: 200},
		"by name":                {host: "LocalHost:9", public: 200, private: 200},
		"IPv6":                   {remote: "[::1]:5", local: "[::1]:8080", host: "[::1]:8080", public: 200, private: 200},
		"foreign host":           {host: "evil.example", public: 403, private: 403},
		"host that looks local":  {host: "127.0.0.1.evil.example:80", public: 403, private: 403},
		"foreign host and token": {token: "t", host: "evil.example", header: "Authorization: Bearer t", public: 403, private: 403},
		"another machine":        {remote: away, local: away, public: 200, private: 403},
		"through a mesh":         {remote: "127.0.0.6:5", local: away, host: away, public: 200, private: 403},
		"through a proxy":        {header: "X-Forwarded-For: 192.0.2.1", public: 200, private: 403},
		"empty token given":      {remote: away, local: away, header: "Authorization: Bearer ", public: 200, private: 403},
		"token not given":        {token: "t", remote: away, local: away, public: 200, private: 401},
		"token not given here":   {token: "t", public: 200, private: 401},
		"wrong token":            {token: "t", remote: away, local: away, header: "Authorization: Bearer tt", public: 200, private: 401},
		"bearer":                 {token: "t", remote: away, local: away, host: "pod.example", header: "Authorization: bearer t", public: 200, private: 200},
		"basic":                  {token: "t", remote: away, local: away, header: "Authorization: Basic dTp0", public: 200, private: 200},
		"post":                   {method: "POST", public: 200, private: 200},
		"post by another site":   {method: "POST", header: "Sec-Fetch-Site: cross-site", public: 200, private: 403},
	} {
		local := net.TCPAddrFromAddrPort(netip.MustParseAddrPort(cmp.Or(c.local, here)))
		r := httptest.NewRequestWithContext(context.WithValue(t.Context(), http.LocalAddrContextKey, local), c.method, "/", nil)
		r.RemoteAddr, r.Host = cmp.Or(c.remote, here), cmp.Or(c.host, here)
		if key, value, found := strings.Cut(c.header, ": "); found {
			r.Header.Set(key, value)
		}
		public, private := httptest.NewRecorder(), httptest.NewRecorder()
		guard.Public(ok).ServeHTTP(public, r)
		guard.Private(c.token, ok).ServeHTTP(private, r)
		if public.Code != c.public || private.Code != c.private {
			t.Errorf("%s: public gives %d and private %d, want %d and %d", name, public.Code, private.Code, c.public, c.private)
		}
	}
}

func TestAddresses(t *testing.T) {
	for address, isLocal := range map[string]bool{"127.0.0.1:0": true, "localhost:80": true, "[::1]:80": true, ":80": false, "0.0.0.0:80": false, "pod:80": false} {
		if err := guard.CheckAddress(address); err != nil || guard.IsLocal(address) != isLocal {
			t.Errorf("%s: error %v, and IsLocal is not %v", address, err, isLocal)
		}
	}
	for _, address := range []string{"", "8080", "localhost", "localhost:", "http://localhost:80", ":70000"} {
		if guard.CheckAddress(address) == nil {
			t.Errorf("%q is accepted", address)
		}
	}
}

func TestServer(t *testing.T) {
	server, err := guard.Listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	server.Serve(guard.Private("", ok), slog.New(slog.DiscardHandler))
	response, err := http.Get(server.URL())
	if err != nil || response.Body.Close() != nil || response.StatusCode != http.StatusOK {
		t.Fatal(response, err)
	}
	if _, err := guard.Listen(strings.TrimPrefix(server.URL(), "http://")); err == nil || !strings.Contains(err.Error(), "choose another address") {
		t.Errorf("a second server on the address: %v", err)
	}
}
